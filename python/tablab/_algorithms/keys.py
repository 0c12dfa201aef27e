"""The keys of `array[key]`. Integers, slices and None are basic items, which make a view."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, TypeVar

BasicItem = int | slice | None
# A slice is its three bounds.
Packed = tuple[int | tuple[int | None, ...] | EllipsisType | None, ...]
_Index = TypeVar("_Index")

WHOLE = slice(None)


def pack_if_plain(items: Sequence[Any]) -> Packed | None:
    """Basic items and ellipses as a cache's key. None unless all their numbers are Python's own.

    `True` equals 1, and a tensor as a bound can change. A slice itself is slow to compare.
    """
    key = []
    for item in items:
        if item.__class__ is slice:
            item = start, stop, step = item.start, item.stop, item.step
            if (
                (start is not None and start.__class__ is not int)
                or (stop is not None and stop.__class__ is not int)
                or (step is not None and step.__class__ is not int)
            ):
                return None
        elif item.__class__ is not int and item is not None and item is not ...:
            return None
        key.append(item)
    return tuple(key)


def pack(items: Sequence[BasicItem | EllipsisType]) -> Packed:
    """As `pack_if_plain`, where the bounds of slices may be any integers."""
    return tuple([_bounds(item) if isinstance(item, slice) else item for item in items])


def _bounds(item: slice) -> tuple[int | None, ...]:
    bounds = item.start, item.stop, item.step
    try:
        return tuple([None if each is None else operator.index(each) for each in bounds])
    except TypeError:
        raise TypeError(
            "slice indices must be integers or None or have an __index__ method"
        ) from None


def unpack(key: Packed) -> tuple[Any, ...]:
    return tuple([slice(*item) if isinstance(item, tuple) else item for item in key])


def split(
    items: Sequence[Any], ndim: int, rank_of: Callable[[_Index], int]
) -> tuple[list[BasicItem], dict[int, _Index]]:
    """The basic items, with no ellipsis left, and the index arrays by the axis of their view.

    `rank_of` gives the axes that an index array covers. One that covers none gets a new axis.
    """
    spare = ndim
    for item in items:
        if item is not None and item is not ...:
            spare -= 1 if item.__class__ in (int, slice) else rank_of(item)
    if spare < 0:
        raise IndexError(f"too many indices for array of dimension {ndim}: got {ndim - spare}")
    basic: list[BasicItem] = []
    indices = {}
    axis = 0
    for item in items:
        if item is ...:
            basic += [WHOLE] * spare
            axis, spare = axis + spare, 0
        elif item is None or item.__class__ in (int, slice):
            basic.append(item)
            axis += item.__class__ is not int
        else:
            indices[axis], rank = item, rank_of(item)
            basic += [WHOLE] * rank if rank else [None]
            axis += rank or 1
    return basic, indices


def place(
    shape: Sequence[int], strides: Sequence[int], items: Sequence[BasicItem]
) -> tuple[tuple[int, ...], tuple[int, ...], list[int]]:
    """The view's shape and strides, and where it starts along each axis that has an item."""
    sizes, steps = [], []
    starts: list[int] = []
    for item in items:
        axis = len(starts)
        if item is None:
            sizes.append(1)
            steps.append(shape[axis] * strides[axis] if axis < len(shape) else 1)
        elif isinstance(item, slice):
            start, stop, step = item.indices(shape[axis])
            starts.append(start)
            sizes.append(len(range(start, stop, step)))
            steps.append(strides[axis] * step)
        elif -shape[axis] <= item < shape[axis]:
            starts.append(item % shape[axis])
        else:
            raise IndexError(
                f"index {item} is out of bounds for dimension {axis} with size {shape[axis]}"
            )
    return (*sizes, *shape[len(starts) :]), (*steps, *strides[len(starts) :]), starts
