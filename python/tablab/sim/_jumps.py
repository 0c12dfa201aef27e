"""Tells a jump of a fit's tensors from an optimizer's small steps, since a jump needs an audit.

Values on the GPU are known only after a wait, so there are two signs. The host sees at once that a
tensor was written or replaced in a way that is new. Whoever has the values sees that one is far
larger or smaller than all that were audited.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from tablab.sim._tensors import leaf_of
from tablab.sim._trace.node import Array

if TYPE_CHECKING:
    from tablab.torch import Tensor

# A verdict holds within this factor. One that took a run in float64 was nearly the opposite.
_FAR, _FAR_IF_CLOSE = 4.0, 1.1
_LARGEST = float(np.finfo(np.float32).max)


class Writes:
    """An optimizer writes each leaf equally often in each of its steps."""

    def __init__(self) -> None:
        self._versions: dict[int, int] = {}
        # For each recent solve, how often each leaf was written before it. None is a new tensor.
        self.recent: deque[list[int | None]] = deque(maxlen=32)

    def are_usual(self, tensors: Iterable[Tensor]) -> bool:
        before, self._versions, recent = self._versions, {}, self.recent
        counts = []
        for tensor in tensors:
            leaf = tensor if id(tensor) in before else leaf_of(tensor)
            self._versions[key := id(leaf)] = version = leaf._version
            counts.append(version - before[key] if key in before else None)
        recent.appendleft(counts)
        # A step of the optimizer may take several solves.
        return len(recent) > 1 and (counts == recent[1] or recent.count(counts) > 2)


class Sizes:
    """`bounds` has the least and the most size that each row of a table may have, beside zero."""

    def __init__(self, height: int) -> None:
        self.bounds = np.tile([_LARGEST, 0.0], (height, 1))

    def hold(self, table: Array) -> bool:
        least, most = _range_of(table)
        return not ((least < self.bounds[:, 0]) | (most > self.bounds[:, 1])).any()

    def add(self, table: Array, was_close: bool) -> None:
        (least, most), far = _range_of(table), _FAR_IF_CLOSE if was_close else _FAR
        self.bounds[:, 0] = np.minimum(self.bounds[:, 0], least / far)
        self.bounds[:, 1] = np.maximum(self.bounds[:, 1], np.minimum(most * far, _LARGEST))


def _range_of(table: Array) -> Array:
    sizes = abs(table)
    least = sizes.min(1)
    if not (least > 0).all():
        least = sizes.min(1, where=sizes > 0, initial=np.inf)
    return np.array([least, np.fmax.reduce(sizes, 1, initial=0)], np.float64)
