"""Stands symbols in for a kernel's sizes, so that its text is written once for all of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from tablab._engine.layout import Shape

_LARGEST_FIXED_SIZE = 16
# What a walk's form has in place of a number that is known only at run time.
_FOURFOLD, _OTHER = "fourfold", "other"


class Symbol:
    """The word at `place` among a launch's numbers.

    All that it tells is whether four divides it. Code that asked for more would write text that is
    wrong for other sizes, and so it raises.
    """

    __slots__ = ("_is_fourfold", "is_float", "place")

    def __init__(self, place: int, is_fourfold: bool | None = None, is_float: bool = False) -> None:
        self.place = place
        self.is_float = is_float
        self._is_fourfold = is_fourfold

    def __mod__(self, divisor: int) -> int:
        assert divisor == 4 and self._is_fourfold is not None
        return 0 if self._is_fourfold else 1


@dataclass(frozen=True, eq=False)
class WalkForm:
    """Equal forms are one object, so they make cheap keys."""

    sizes: tuple[object, ...]
    strides: tuple[object, ...]


_walk_form = lru_cache(4096)(WalkForm)


class Walk(NamedTuple):
    """Sizes and strides, parted into the form that a kernel has and the numbers that fill it."""

    form: WalkForm
    numbers: tuple[int, ...]


@lru_cache(4096)
def walk(sizes: Shape, strides: tuple[int | Shape, ...], fixed: bool = False) -> Walk:
    """Strides of 0 and 1 belong to the form, as do small `fixed` sizes."""
    numbers: list[int] = []

    def hide(value: int) -> str:
        numbers.append(value)
        return _OTHER if value % 4 else _FOURFOLD

    def of_stride(stride: int | Shape) -> object:
        if isinstance(stride, tuple):
            return tuple(map(of_stride, stride))
        return stride if stride in (0, 1) else hide(stride)

    kept = tuple([size if fixed and size <= _LARGEST_FIXED_SIZE else hide(size) for size in sizes])
    return Walk(_walk_form(kept, tuple(map(of_stride, strides))), tuple(numbers))


def filled(form: Any, places: Iterator[int]) -> Any:
    """A walk's form, with a symbol for each of its numbers."""
    if isinstance(form, WalkForm):
        return filled(form.sizes, places), filled(form.strides, places)
    if isinstance(form, tuple):
        return tuple([filled(each, places) for each in form])
    return Symbol(next(places), form is _FOURFOLD) if isinstance(form, str) else form


@lru_cache(8192)
def token(*traits: object) -> object:
    """One object for equal traits, which is quicker to look up than they are."""
    return object()


def equalities(values: list[Any]) -> tuple[int, ...]:
    """For each value, the place of the first that is equal to it."""
    firsts: dict[object, int] = {}
    return tuple(map(firsts.setdefault, values, count()))
