"""Sums and extremes of float32 over any dimensions, read once in the order of memory."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tablab._engine import dtypes, simd
from tablab._engine.array import Array, allocate
from tablab._engine.layout import Layout, Shape, dense
from tablab._engine.simd import lanes, loops
from tablab._engine.simd.assembly import Int, repeat
from tablab._engine.simd.calls import Call, kernel, packed
from tablab._engine.simd.lanes import Doubles, Lanes
from tablab._engine.simd.loops import Quad, quads


class _Combination(NamedTuple):
    start: float
    of_lanes: Callable[[Lanes, Lanes], Lanes]
    # The number of the instruction for float64.
    of_doubles: int


_COMBINATIONS = {
    "add": _Combination(0.0, operator.add, 0xF0),
    "minimum": _Combination(math.inf, lanes.minimum, 0xF4),
    "maximum": _Combination(-math.inf, lanes.maximum, 0xF5),
}


def prepare(
    name: str, layout: Layout, dims: Shape, output: Layout, divisor: float | None
) -> Callable[[Array], Array] | None:
    """None if NumPy must do the work."""
    is_float32 = layout.dtype is output.dtype is dtypes.float32
    if not (simd.IS_AVAILABLE and is_float32 and name in _COMBINATIONS) or layout.gpu:
        return None
    kept = tuple([1 if dim in dims else size for dim, size in enumerate(layout.shape)])
    places = dense(kept, output.dtype, False).strides
    strides = (
        tuple([4 * stride for stride in layout.strides]),
        tuple([0 if dim in dims else 8 * stride for dim, stride in enumerate(places)]),
    )
    order = sorted(range(layout.ndim), key=lambda dim: -abs(layout.strides[dim]))
    nest, numbers = loops.plan(layout.shape, strides, order)
    combine, table = kernel(_write, name, nest), packed(output.size, *numbers)
    count, by = output.size, 1.0 if divisor is None else divisor

    def run(array: Array) -> Array:
        result = allocate(output)
        combine(table, array, np.empty(count), result, by)
        return result

    return run


def across(name: str, length: Int, term: Callable[[Quad], Lanes]) -> Doubles:
    """The terms of a row, combined. Sums go on in float64, so long rows lose no digits."""
    start, of_lanes, _ = _COMBINATIONS[name]
    total = Doubles.computed(lanes.doubles(start))

    def take(terms: Lanes) -> None:
        total.set(_combined(name, total, _combined(name, *terms.widened())))

    whole = length & -16
    for first in repeat(whole, 16):
        take(functools.reduce(of_lanes, [term(Quad(first + 4 * part)) for part in range(4)]))
    for quad in quads(length & 15):
        quad.first = quad.first + whole
        take(quad.once(term(quad)) if name == "add" else term(quad))
    return _combined(name, total, total.shuffled(2, 3, 0, 1))


def in_all_lanes(value: Doubles) -> Lanes:
    return value.narrowed().shuffled(0, 0, 0, 0)


def _combined(name: str, a: Doubles, b: Doubles) -> Doubles:
    return Doubles.computed(a, b, lanes.instruction(_COMBINATIONS[name].of_doubles))


def _write(call: Call, name: str, nest: loops.Nest) -> None:
    read = call.integers()
    source, totals, result, divisor = call.array(), call.values(), call.array(), call.double()
    count = read()
    for place in repeat(count):
        lanes.doubles(_COMBINATIONS[name].start).store_lane(0, totals + place * 8, 8)
    for row in loops.rows(nest, read)([source, totals]):
        _combine_row(name, row)
    for place in repeat(count):
        total = Doubles.load_to_all(totals + place * 8, 8) / divisor
        total.narrowed().store_lane(0, result + place * 4)


def _combine_row(name: str, row: loops.Row) -> None:
    (values, totals), (stride, spacing) = row.addresses, row.strides
    if spacing == 0:
        found = across(name, row.length, lambda quad: quad.load(values, stride))
        _combined(name, Doubles.load_to_all(totals, 8), found).store_lane(0, totals, 8)
        return
    for quad in quads(row.length):
        places = quad.places(totals, spacing)
        pairs = places[:2], places[2:]
        earlier = [Doubles.load_to_all(first, 8).with_lane(8, second, 8) for first, second in pairs]
        halves = quad.load(values, stride).widened()
        for (first, second), old, new in zip(pairs, earlier, halves, strict=True):
            total = _combined(name, old, new)
            total.store_lane(0, first, 8)
            total.store_lane(8, second, 8)
