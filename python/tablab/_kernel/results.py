"""Keeps `Out` from holding on to all the memory that cells have ever returned."""

from __future__ import annotations

import sys
from typing import Any

BUDGET_BYTES = 64 << 20
MAX_RESULTS = 500
# What an object may keep alive unseen, such as a figure or an autograd graph.
_OPAQUE_BYTES = 4 << 20
_PLAIN = (bool, int, float, complex, str, bytes, range, type(None))
_LARGEST_CONTAINER_TO_WALK = 1_000


class ResultBudget:
    """Drops the oldest entries of `Out`. The last three stay in `_`, `__` and `___` anyway."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._charges: dict[int, int] = {}

    def admit(self, number: int, result: object) -> None:
        self._charges[number] = _charge(result)
        while len(self._charges) > 1 and (
            len(self._charges) > MAX_RESULTS or sum(self._charges.values()) > BUDGET_BYTES
        ):
            oldest = next(iter(self._charges))
            del self._charges[oldest]
            self._shell.user_ns["_oh"].pop(oldest, None)
            for namespace in (self._shell.user_ns, self._shell.user_ns_hidden):
                namespace.pop(f"_{oldest}", None)


def _charge(value: Any, depth: int = 0) -> int:
    if type(value) in _PLAIN:
        return sys.getsizeof(value)
    if type(value) in (list, tuple, set, dict) and depth < 3:
        items = list(value.values() if isinstance(value, dict) else value)
        sample = items[:_LARGEST_CONTAINER_TO_WALK]
        sampled = sum(_charge(item, depth + 1) for item in sample)
        return sys.getsizeof(value) + sampled * len(items) // max(len(sample), 1)
    return max(_OPAQUE_BYTES, *map(_nbytes, (value, _attribute(value, "base"))), _weights(value))


def _weights(value: Any) -> int:
    torch_nn = sys.modules.get("tablab.torch.nn")
    if torch_nn is None or not isinstance(value, torch_nn.Module):
        return 0
    return sum(map(_nbytes, value.parameters()))


def _nbytes(value: object) -> int:
    size = _attribute(value, "nbytes")
    return size if isinstance(size, int) else 0


def _attribute(value: object, name: str) -> object:
    try:
        return getattr(value, name) if hasattr(type(value), name) else None
    except Exception:
        return None
