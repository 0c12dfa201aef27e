"""Any elementwise formula of float32 as one loop, over arrays of any strides."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from tablab._engine import dtypes, simd
from tablab._engine.dtypes import Values
from tablab._engine.layout import Layout, Shape, broadcast_strides, reach
from tablab._engine.simd import formulas, loops
from tablab._engine.simd.calls import Call, Kernel, kernel, packed
from tablab._engine.simd.lanes import Lanes, Mask

# It gives a value for each output.
Formula = Callable[..., Lanes | Sequence[Lanes]]
# Bytes are read as numbers.
_INPUT_TYPES = dtypes.float32, dtypes.bool_, dtypes.uint8
_OUTPUT_TYPES = dtypes.float32, dtypes.bool_


class Loop(NamedTuple):
    """`run(table, *outputs, *inputs)`. In place, it declines where a write would spoil a read."""

    run: Kernel
    table: bytes


def prepare(
    formula: Formula, outputs: Sequence[Layout], inputs: Sequence[Layout | type], in_place: bool
) -> Loop | None:
    """An input that is no layout is a number. None if NumPy must do the work."""
    arrays = [*outputs, *(kind for kind in inputs if isinstance(kind, Layout))]
    if not simd.IS_AVAILABLE or any(each.gpu or each.dtype not in _INPUT_TYPES for each in arrays):
        return None
    if any(each.dtype not in _OUTPUT_TYPES for each in outputs):
        return None
    shape = outputs[0].shape
    strides = [
        tuple([stride * each.dtype.itemsize for stride in broadcast_strides(each, shape)])
        for each in arrays
    ]
    order = sorted(range(len(shape)), key=lambda dim: -abs(strides[0][dim]))
    nest, numbers = loops.plan(shape, strides, order)
    if in_place:
        for layout, own in zip(arrays, strides, strict=True):
            lowest, highest = reach(shape, own)
            numbers += lowest, highest + layout.dtype.itemsize, strides.index(own)
    sizes = [kind.dtype.itemsize if isinstance(kind, Layout) else 0 for kind in (*outputs, *inputs)]
    run = _compiled(formula, nest, tuple(sizes), len(outputs), in_place)
    return run and Loop(run, packed(*numbers))


@functools.cache
def _compiled(*variant: object) -> Kernel | None:
    try:
        return kernel(_write, *variant)
    except TypeError:
        return None


def _write(
    call: Call, formula: Formula, nest: loops.Nest, sizes: Sequence[int], made: int, in_place: bool
) -> None:
    read = call.integers()
    operands = [
        call.array(size, n < made) if size else call.number() for n, size in enumerate(sizes)
    ]
    starts = [each for each in operands if not isinstance(each, Lanes)]
    visit = loops.rows(nest, read)
    if in_place:
        spans = [(start, start + read(), start + read(), read()) for start in starts]
        for place, (start, low, high, pattern) in enumerate(spans[:made]):
            for other, other_low, other_high, other_pattern in spans[place + 1 :]:
                is_different = start.differs(other) | pattern.differs(other_pattern)
                call.decline_if((low < other_high) & (other_low < high) & is_different)
    for row in visit(starts):
        for quad in loops.quads(row.length):
            places = zip(row.addresses, row.strides, strict=True)
            targets = [next(places) for _ in range(made)]
            loads = {4: quad.load, 1: quad.load_bytes}
            values = [
                loads[size](*next(places)) if size else operand
                for size, operand in zip(sizes[made:], operands[made:], strict=True)
            ]
            found = formula(*values)
            results = [found] if isinstance(found, Lanes) else found
            for size, result, target in zip(sizes, results, targets, strict=False):
                (quad.store if size == 4 else quad.store_truths)(as_numbers(result), *target)


def as_numbers(result: Lanes) -> Lanes:
    return result.as_numbers() if isinstance(result, Mask) else result


def contiguous(values: Values) -> Values:
    """As `np.ascontiguousarray`, which is slow where rows are short."""
    if not (simd.IS_AVAILABLE and values.dtype == np.float32) or values.flags.c_contiguous:
        return np.ascontiguousarray(values)
    result = np.empty(values.shape, np.float32)
    run, table = _copier(values.shape, values.strides, result.strides)
    run(table, values, result)
    return result


@functools.lru_cache(256)
def _copier(shape: Shape, *strides: Shape) -> Loop:
    nest, numbers = loops.plan(shape, strides, range(len(shape)))
    return Loop(kernel(_write_copy, nest), packed(*numbers))


def _write_copy(call: Call, nest: loops.Nest) -> None:
    for row in loops.rows(nest, call.integers())([call.values(), call.values()]):
        source, target = zip(row.addresses, row.strides, strict=True)
        for quad in loops.quads(row.length):
            quad.store(quad.load(*source), *target)


def accelerated(function: Callable[[Values], Values]) -> Callable[[Values], Values]:
    """In a browser, float32 goes to the formula of the same name."""
    if not simd.IS_AVAILABLE:
        return function
    formula = getattr(formulas, function.__name__)

    @functools.wraps(function)
    def call(x: Values) -> Values:
        if isinstance(x, Lanes):
            return formula(x)
        x = np.asarray(x)
        if x.dtype != np.float32:
            return function(x)
        result = x.copy("K")
        kernel(_write_for_values, formula)(result, result.size)
        return result

    return call


def _write_for_values(call: Call, formula: Callable[[Lanes], Lanes]) -> None:
    values = call.values()
    for quad in loops.quads(call.integer()):
        quad.store(formula(quad.load(values)), values)
