"""Lets a real array, a list or a tuple be indexed by a traced number."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from tablab.sim._trace import aliases, complex_numbers
from tablab.sim._trace.array import Traced, python_number, varies
from tablab.sim._trace.node import Node


class Row(list[Any]):
    """One of a table's lists. A change would have to reach the one that it stands for."""

    node: Node | None = None

    def _refuse(self, *args: object, **options: object) -> NoReturn:
        aliases.refuse_write()

    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = extend = insert = pop = remove = clear = sort = reverse = _refuse


class Table:
    def __init__(self, values: Sequence[object]) -> None:
        self._values = values

    def __getitem__(self, key: int) -> object:
        values = self._values
        if type(values) not in (np.ndarray, list, tuple, Row) or not varies(key):
            return values[key]
        if isinstance(values, np.ndarray):
            return complex_numbers.stand_in(values)[key]
        return _like(values[0], complex_numbers.stand_in(values)[key + 0])


def _like(example: object, found: Any) -> object:
    """In the form of one of the table's items, since lists and arrays differ in arithmetic."""
    if not isinstance(example, (list, tuple)):
        is_own = type(example) in (int, float, bool) and isinstance(found, Traced)
        return python_number(found) if is_own else found
    items = map(_like, example, found)
    if isinstance(example, tuple):
        return getattr(example, "_make", tuple)(items)
    row = Row(items)
    row.node = found.node if isinstance(found, Traced) else None
    return row
