"""Stands symbols in for a kernel's numbers, so that its text is written once for all sizes."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from itertools import count
from typing import Any

from tablab._engine.forms import FOURFOLD, HIDDEN, PARAMETERS, SIZE, Form


class Symbol:
    """The number at `place` among those of a group's `node`.

    At most it tells whether four divides it. Code that asked for more would write text that is
    wrong for other sizes, and so it raises.
    """

    __slots__ = ("_mark", "is_float", "node", "place")

    def __init__(self, node: int, place: int, mark: str = HIDDEN, is_float: bool = False) -> None:
        self.node = node
        self.place = place
        self.is_float = is_float
        self._mark = mark

    def __mod__(self, divisor: int) -> int:
        assert divisor == 4 and self._mark != HIDDEN
        return 0 if self._mark == FOURFOLD else 1


def with_symbols(forms: Sequence[Form], alike: Sequence[int]) -> Iterator[Form]:
    """Copies with a symbol for each hidden number. Accesses that are `alike` share theirs."""
    size = Symbol(0, SIZE, forms[0].size)
    walks: list[tuple[Any, Any]] = []
    for node, form in enumerate(forms):
        accesses = []
        for access, span in zip(form.accesses, form.spans, strict=True):
            walks.append(_filled((access.sizes, access.strides), node, count(span.start)))
            sizes, strides = walks[alike[len(walks) - 1]]
            accesses.append(access._replace(sizes=sizes, strides=strides))
        places = count(PARAMETERS + len(form.parameters))
        bare = copy.copy(form)
        bare.size = size
        bare.reads = tuple(accesses[: len(form.reads)])
        bare.writes = tuple(accesses[len(form.reads) :])
        bare.patterns = tuple([_filled(each, node, places) for each in form.patterns])
        yield bare


def parameters_of(form: Form, node: int) -> dict[str, Symbol]:
    named = enumerate(zip(form.parameters, form.floats, strict=True), PARAMETERS)
    return {name: Symbol(node, place, HIDDEN, is_float) for place, (name, is_float) in named}


def _filled(marks: Any, node: int, places: Iterator[int]) -> Any:
    if isinstance(marks, tuple):
        return tuple.__new__(type(marks), [_filled(each, node, places) for each in marks])
    return Symbol(node, next(places), marks) if isinstance(marks, str) else marks
