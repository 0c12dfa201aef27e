"""What Windows needs of code that saves files."""

from __future__ import annotations

import itertools
import sys
import time
from collections.abc import Callable

# Access denied, a sharing violation and a lock violation.
_IN_USE = (5, 32, 33)
_PAUSES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 0.8, 1.5)
_EXTENDED = "\\\\?\\"


def patiently(action: Callable[..., object], *paths: object) -> None:
    """Rename or remove. A virus scanner or an indexer holds a new file open for a moment."""
    for pause in itertools.chain(_PAUSES, [None]):
        try:
            action(*paths)
            return
        except PermissionError as error:
            if pause is None or getattr(error, "winerror", None) not in _IN_USE:
                raise
            time.sleep(pause)


def extended(absolute: str) -> str:
    """The form of a normalized path to which the limit of 260 characters does not apply."""
    if sys.platform != "win32" or absolute.startswith(_EXTENDED):
        return absolute
    return _EXTENDED + (f"UNC{absolute[1:]}" if absolute.startswith("\\\\") else absolute)
