"""What rewritten models call. Paths that join at the end of each branch stay few."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from types import CellType
from typing import NamedTuple

from tablab.sim._trace import branches, build
from tablab.sim._trace.array import Traced, lift, python_number
from tablab.sim._trace.memory import Changes, Memory, is_same
from tablab.sim._trace.node import Node, literal
from tablab.sim._trace.python_values import python_numbers
from tablab.sim._trace.reach import NUMBERS
from tablab.sim._trace.tables import Row
from tablab.sim._trace.tables import Table as Table


class _Path(NamedTuple):
    result: object
    changes: Changes


class _UnlikeError(Exception):
    """Two paths leave values that no `where` can stand for, such as two strings."""


def decided(value: object) -> object:
    """For `flag is True`, where the flag may have become a traced number."""
    return bool(value) if isinstance(value, Traced) and value.size == 1 else value


def merged(arm: Callable[..., object], *args: object) -> object:
    """Runs every path through `arm`, and leaves a `where` for each thing in which they differ."""
    memory = Memory([arm, *args])
    if memory.has_iterator:
        # One path would use up the items of the next.
        return arm(*args)
    existing = {id(holder) for holder in memory.holders}

    def run() -> _Path:
        return _Path(arm(*args), memory.undo())

    def join(condition: Node, first: _Path, second: _Path) -> _Path:
        choose = _Join(condition, existing).choose
        changes = {}
        for i in first.changes | second.changes:
            a, b = (path.changes.get(i, memory.before[i]) for path in (first, second))
            is_half_set = isinstance(memory.holders[i], CellType) and not (a and b)
            changes[i] = [_where_set(condition, a, b)] if is_half_set and (a or b) else choose(a, b)
        return _Path(choose(first.result, second.result), changes)

    try:
        result, changes = branches.every_path(run, join)
    except branches.ForkError:
        # The paths stay apart, as part of those of the whole model.
        memory.undo()
        return arm(*args)
    memory.apply(changes)
    return result


def _where_set(condition: Node, first: list[object], second: list[object]) -> object:
    (value,) = first or second
    if type(value) not in NUMBERS and not (isinstance(value, Traced) and not value.shape):
        return value
    arms = [lift(value), literal(math.nan)]
    return Traced(build.elementwise("where", condition, *(arms if first else arms[::-1])))


class _Join:
    """Of two paths. `existing` has the ids of what was there before them."""

    def __init__(self, condition: Node, existing: set[int]) -> None:
        self._condition, self._existing = condition, existing
        # Two names for one new object must stay so. The values are kept so that no id is reused.
        self._chosen: dict[tuple[int, int], tuple[object, object, object]] = {}
        self._owners: dict[int, Traced] = {}

    def choose(self, a: object, b: object) -> object:
        if is_same(a, b):
            return a
        if (key := (id(a), id(b))) not in self._chosen:
            self._chosen[key] = self._merged(a, b), a, b
        return self._chosen[key][0]

    def _merged(self, a: object, b: object) -> object:
        if isinstance(a, Node) and isinstance(b, Node):
            return build.elementwise("where", self._condition, a, b)
        for value in (a, b):
            # A copy would not follow later writes to an array that has another name.
            owner = value.base if isinstance(value, Traced) and value.shape else value
            if id(owner) in self._existing and (not isinstance(value, Traced) or value.shape):
                raise _UnlikeError
        if Row in (type(a), type(b)) and isinstance(a, list) and isinstance(b, list):
            return Row(self.choose(*pair) for pair in zip(a, b, strict=True))
        if type(a) is type(b) and isinstance(a, (list, tuple)) and type(a) in (list, tuple):
            return type(a)(self.choose(*pair) for pair in zip(a, b, strict=True))  # type: ignore[call-overload]
        if type(a) is type(b) is dict and list(a) == list(b):
            return {key: self.choose(a[key], b[key]) for key in a}
        if not all(type(value) in (Traced, *NUMBERS) for value in (a, b)):
            raise _UnlikeError
        # Python's True adds as 1, and NumPy's as a truth value.
        nodes = [lift(operator.pos(value) if type(value) is bool else value) for value in (a, b)]
        if nodes[0].shape != nodes[1].shape:
            raise _UnlikeError
        result = Traced(build.elementwise("where", self._condition, *nodes))
        for value, node in zip((a, b), nodes, strict=True):
            if type(value) is int or node in python_numbers:
                python_number(result)
            elif isinstance(value, Traced) and value.shape:
                self._note_owner(value.base, result)
        return result

    def _note_owner(self, owner: Traced, result: Traced) -> None:
        """A write to a merged array would not reach the others that were views of one owner."""
        first = self._owners.setdefault(id(owner), result)
        if first is not result:
            anchor = first.copy() if first.base is first else first.base
            first.tie_to(anchor)
            result.tie_to(anchor)
