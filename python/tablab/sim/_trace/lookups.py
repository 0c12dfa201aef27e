"""Positions that depend on the time or the state: indexing by them, and searching for them."""

from __future__ import annotations

import math
from functools import partial, reduce
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tablab._algorithms import searching
from tablab._algorithms.numpy_api.primitives import Forms
from tablab._algorithms.primitives import move_axis
from tablab.sim._errors import refusal
from tablab.sim._trace.array import Traced, apply, as_int, concrete, lift, traced, varies
from tablab.sim._trace.node import literal
from tablab.sim._trace.primitives import TRACED


def _fixed(value: object) -> Traced:
    return Traced(literal(value))


def _or_nan(is_inside: Traced, values: Traced) -> Traced:
    checked = apply("where", is_inside, values, _fixed(math.nan))
    return as_int(checked) if values.node.is_int else checked


def _has_arrays(key: tuple[object, ...]) -> bool:
    return any(getattr(item, "ndim", isinstance(item, list)) for item in key)


def _positions(shape: tuple[int, ...], key: tuple[object, ...]) -> tuple[Traced, Traced]:
    """The places in the flattened array, and whether the indices are within its bounds."""
    moving = [lift(item) for item in key if varies(item)]
    has_arrays = _has_arrays(key)
    is_odd = any(
        item is None or item is ... or (has_arrays and type(item) is slice) for item in key
    )
    if is_odd or len(key) > len(shape) or any(node.is_bool for node in moving):
        raise refusal(
            "A model can index by whole numbers that vary, but not in this way.",
            "Write `np.where(mask, a, b)` for a mask.",
        )
    offset, checks, rest = _fixed(0), [], []
    for axis, item in enumerate(key):
        is_moving = varies(item) or (has_arrays and lift(item).shape)
        rest.append(0 if is_moving else concrete(item))
        if is_moving:
            index, size = traced(item), shape[axis]
            index = apply("where", index < _fixed(0), index + _fixed(size), index)
            checks.append((index >= _fixed(0)) & (index < _fixed(size)))
            offset = offset + index * _fixed(math.prod(shape[axis + 1 :]))
    is_inside = reduce(partial(apply, "logical_and"), checks)
    corner = np.arange(math.prod(shape)).reshape(shape)[tuple(rest)]
    spread = (..., *[None] * corner.ndim)
    return apply("where", is_inside, offset, _fixed(0))[spread] + _fixed(corner), is_inside[spread]


def read(table: Traced, key: tuple[object, ...]) -> Traced:
    """Past the end of a table there is NaN, which fails the members that get there."""
    positions, is_inside = _positions(table.shape, key)

    def look_up(now: Traced) -> Traced:
        found = TRACED.gather(now, positions)
        return found if found.node.is_bool else _or_nan(is_inside, found)

    if _has_arrays(key):
        return look_up(table)
    # A row is a view, as it is at a fixed index.
    first = tuple(0 if varies(item) else concrete(item) for item in key)
    return table.follower(look_up, itemgetter(first))


def write(array: Traced, key: tuple[object, ...], value: Traced) -> None:
    positions, is_inside = _positions(array.shape, key)
    if positions.shape or value.size != 1:
        raise refusal("A model can set one element at a varying index.", "Use `np.where`.")
    is_chosen = _fixed(np.arange(array.size).reshape(array.shape)) == positions
    written = apply("where", is_chosen, value.reshape(()), array)
    array.overwrite(_or_nan(is_inside, written).node)


def _searchsorted(a: Any, v: Any, side: str = "left") -> Traced:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', got {side!r}")
    below = searching.last_below(TRACED, traced(a), traced(v), side == "right", -1, len(a) - 1)
    return as_int(below + _fixed(1))


def _place_of(extreme: str, a: Traced, axis: int | None = None) -> Traced:
    a = a.flatten() if axis is None else a
    rows = move_axis(TRACED, a, normalize_axis_index(axis or 0, a.ndim), a.ndim - 1)
    is_best, length = rows == TRACED.extreme(extreme, rows, [-1], True), rows.shape[-1]
    places = apply("where", is_best, _fixed(range(length)), _fixed(length))
    return as_int(TRACED.extreme("minimum", places, [-1], False))


FUNCTIONS: Forms = {
    "searchsorted": _searchsorted,
    "argmin": partial(_place_of, "minimum"),
    "argmax": partial(_place_of, "maximum"),
}
