"""What a sparse Jacobian's pattern allows: few evaluations to fill it, and a narrow band."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from tablab.sim._trace.node import Array

# With a row this long, every column needs an evaluation of its own anyway.
_FULL_ROW = 0.25


class Structure:
    """The columns of one colour share no row, so one evaluation gives them all."""

    def __init__(self, size: int, rows: Array, columns: Array) -> None:
        self.size = size
        diagonal = np.arange(size, dtype=np.int64)
        keys = np.union1d(rows.astype(np.int64) * size + columns, diagonal * (size + 1))
        self._keys = keys
        self.rows, self.columns = (keys // size).astype(np.intp), (keys % size).astype(np.intp)
        self.is_dense = np.bincount(self.rows).max() > _FULL_ROW * size
        self.colours = np.arange(size) if self.is_dense else self._coloured()

    @classmethod
    def full(cls, size: int) -> Structure:
        return cls(size, *np.indices((size, size)).reshape(2, -1))

    def find(self, rows: Array, columns: Array) -> Array:
        """The numbers of these entries."""
        return np.searchsorted(self._keys, rows.astype(np.int64) * self.size + columns)

    def has(self, rows: Array, columns: Array) -> bool:
        found = np.minimum(self.find(rows, columns), len(self.rows) - 1)
        return bool(((self.rows[found] == rows) & (self.columns[found] == columns)).all())

    @cached_property
    def places(self) -> Array:
        """Each state's place in an order that keeps neighbours close (Cuthill and McKee, 1969)."""
        both = np.concatenate([self.rows, self.columns]), np.concatenate([self.columns, self.rows])
        neighbours = _lists(self.size, *both)
        seen = [False] * self.size
        order: list[int] = []
        for start in sorted(range(self.size), key=lambda state: len(neighbours[state])):
            if not seen[start]:
                # The second search starts from the far end of the first.
                for state in (reached := _breadth_first(start, neighbours, seen)):
                    seen[state] = False
                order += _breadth_first(reached[-1], neighbours, seen)
        candidates = (np.arange(self.size), np.argsort(order))
        return min(candidates, key=self._width)

    @cached_property
    def bandwidth(self) -> int:
        return self.size if self.is_dense else self._width(self.places)

    def _width(self, places: Array) -> int:
        return int(abs(places[self.rows] - places[self.columns]).max())

    def _coloured(self) -> Array:
        taken, colours = [0] * self.size, []
        for rows in _lists(self.size, self.columns, self.rows):
            used = 0
            for row in rows:
                used |= taken[row]
            free = ~used & (used + 1)
            for row in rows:
                taken[row] |= free
            colours.append(free.bit_length() - 1)
        return np.array(colours, np.intp)


def _lists(size: int, owners: Array, items: Array) -> list[list[int]]:
    ordered = items[np.argsort(owners, kind="stable")].tolist()
    ends = np.bincount(owners, minlength=size).cumsum().tolist()
    return [ordered[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _breadth_first(start: int, neighbours: list[list[int]], seen: list[bool]) -> list[int]:
    reached, seen[start] = [start], True
    for state in reached:
        for other in neighbours[state]:
            if not seen[other]:
                seen[other] = True
                reached.append(other)
    return reached
