"""The type of `torch.__version__`: a string that compares as a version, so 2.13 is above 2.2."""

from __future__ import annotations

import re
from typing import Any


def _release(version: Any) -> tuple[int, ...]:
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    found = re.match(r"\d+(\.\d+)*", text)
    numbers = [int(number) for number in found[0].split(".")] if found else []
    return (*numbers, 0, 0, 0)[:3]


class TorchVersion(str):
    __slots__ = ()

    def __lt__(self, other: Any) -> bool:
        return _release(self) < _release(other)

    def __ge__(self, other: Any) -> bool:
        return not self < other

    # The local part, "+tablab", puts it just above its own release.
    def __le__(self, other: Any) -> bool:
        return self < other or bool(self == other)

    def __gt__(self, other: Any) -> bool:
        return not self <= other
