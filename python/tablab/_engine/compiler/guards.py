"""Answers the compiler's questions about a tape's numbers, and notes which ones it compared."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from tablab._engine.compiler.nodes import Places

# A node's place on the tape, and a place among its form's `compared`.
Value = tuple[int, int]


class Comparer:
    def __init__(self, places: Places, numbers: list[int]) -> None:
        self.answers: dict[tuple[Value, Value], bool] = {}
        self.equal: list[tuple[int, int]] = []
        self.unequal: list[tuple[int, int]] = []
        self._forms, self._starts, self._numbers = places.parts, places.starts, numbers

    def same(self, first: Value, second: Value) -> bool:
        answer = self.answers.get((first, second))
        if answer is None:
            answer = self.answers[first, second] = self._compare(first, second)
        return answer

    def walks_alike(self, nodes: Iterable[int]) -> tuple[int, ...]:
        """For each access of these nodes, the place of the first with the same sizes and strides.

        A kernel shares the parameters of such accesses. Others may come to be equal with no harm.
        """
        firsts: dict[object, tuple[int, int]] = {}
        found: list[int] = []
        for node in nodes:
            form, start = self._forms[node], self._starts[node]
            for walk, span in zip(form.walks, form.spans, strict=True):
                own, end = start + span.start, start + span.stop
                place, other = firsts.setdefault((walk, *self._numbers[own:end]), (len(found), own))
                found.append(place)
                if other != own:
                    self.equal += zip(range(own, end), range(other, end), strict=False)
        return tuple(found)

    def _compare(self, first: Value, second: Value) -> bool:
        (kind, span), (other_kind, other_span) = (
            self._forms[first[0]].compared[first[1]],
            self._forms[second[0]].compared[second[1]],
        )
        if kind != other_kind:
            return False
        numbers, start, other = self._numbers, self._starts[first[0]], self._starts[second[0]]
        pairs = list(zip(map(start.__add__, span), map(other.__add__, other_span), strict=True))
        for pair in pairs:
            if numbers[pair[0]] != numbers[pair[1]]:
                self.unequal.append(pair)
                return False
        self.equal += pairs
        return True


class Guards:
    """Tells whether other numbers would have given the same answers."""

    def __init__(self, comparer: Comparer) -> None:
        equal = set(comparer.equal)
        pairs = np.array([*equal, *comparer.unequal], np.intp).reshape(-1, 2)
        self._firsts, self._seconds = pairs.T.copy()
        self._answers = b"\1" * len(equal) + bytes(len(comparer.unequal))

    def hold(self, numbers: NDArray[np.int64]) -> bool:
        return bool((numbers[self._firsts] == numbers[self._seconds]).tobytes() == self._answers)
