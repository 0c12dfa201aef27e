"""Sums, products and extremes over any set of dimensions."""

from __future__ import annotations

from collections.abc import Callable
from math import prod
from typing import Any

import numpy as np

from tablab import _gpu
from tablab._engine import (
    composite,
    dtypes,
    elementwise,
    fallback,
    meta,
    residence,
    steps,
    tape,
    transfer,
    tuning,
    views,
)
from tablab._engine.array import Array
from tablab._engine.dtypes import DType
from tablab._engine.elementwise import apply
from tablab._engine.layout import Layout, Shape, collapse, dense, memory_order
from tablab._engine.operation_trials import has_kernel
from tablab._engine.operations import OPERATIONS, Operation
from tablab._engine.replays import replayed
from tablab._engine.simd import sums
from tablab._engine.sizes import untraced

# A thread adds few enough numbers in a row that rounding errors stay small.
_MAX_STEPS_PER_THREAD = 128
_STEPS_WORTH_A_THREAD = 8
# With this many elements for each thread, four columns at a time still keep all threads busy.
_PLENTY_PER_THREAD = 4 * _STEPS_WORTH_A_THREAD


def reduce(
    name: str,
    array: Array,
    dims: Shape,
    keep: bool = False,
    dtype: DType | None = None,
    divisor: float | None = None,
) -> Array:
    """Combine along sorted `dims` with "add", "mul", "maximum" or "minimum", then divide.

    Elements are converted to `dtype` first, and half types accumulate in float32.
    """
    layout = array.layout
    return _reducer(name, layout, dims, bool(keep), dtype or layout.dtype, divisor)(array)


def arg_extreme(name: str, array: Array, dim: int) -> tuple[Array, Array]:
    """The "maximum" or "minimum" along `dim` and its first index (int64). Both keep `dim`."""
    extreme, index = _extreme_finder(name, array.layout, dim)(array)
    return extreme, index


@replayed
def _extreme_finder(name: str, layout: Layout, dim: int) -> Callable[[Array], tuple[Array, Array]]:
    return composite.prepare(lambda array: _find_extreme(name, array, dim), layout)


def _find_extreme(name: str, array: Array, dim: int) -> tuple[Array, Array]:
    layout = array.layout
    if residence.offload.is_on and (done := residence.attempt(arg_extreme, name, array, dim)):
        return done[0], done[1]
    extreme = reduce(name, array, (dim,), True)
    if not layout.resident:
        values = elementwise.values(array)
        indices = (values.argmax if name == "maximum" else values.argmin)(dim, keepdims=True)
        return extreme, transfer.from_values(indices, dtypes.int64, layout.gpu)
    array = elementwise.contiguous(array)
    place = elementwise.positions_along(layout, dim)
    if layout.dtype.itemsize <= 4 and 8 * layout.size <= _gpu.get_device().max_buffer_bytes:
        ranked = apply(f"ranked_for_{name}", array, place)
        return extreme, reduce("place_of_least", ranked, (dim,), True)
    found = apply("bitwise_or", apply("eq", array, extreme), apply("isnan", array))
    candidates = apply("where", found, place, layout.shape[dim], dtype=dtypes.int32)
    return extreme, elementwise.convert(reduce("minimum", candidates, (dim,), True), dtypes.int64)


@replayed
def _reducer(
    name: str, layout: Layout, dims: Shape, keep: bool, dtype: DType, divisor: float | None
) -> Callable[[Array], Array]:
    sizes = [1 if dim in dims else size for dim, size in enumerate(layout.shape)]
    shape = tuple(size for dim, size in enumerate(sizes) if keep or dim not in dims)
    output = dense(shape, dtype, layout.gpu)
    if not layout.size:
        identity = float(name == "mul") if divisor is None else float("nan")
        return elementwise.constant(output, identity)
    if not (layout.resident and has_kernel(OPERATIONS[name], dtype)):
        return _host_reducer(OPERATIONS[name], layout, dims, output, divisor)
    if dtype is not layout.dtype and dtype.itemsize < 4:
        return lambda x: reduce(name, elementwise.convert(x, dtype), dims, keep, dtype, divisor)
    return _gpu_reducer(OPERATIONS[name], layout, dims, output, divisor)


def _host_reducer(
    operation: Operation, layout: Layout, dims: Shape, output: Layout, divisor: float | None
) -> Callable[[Array], Array]:
    dtype = output.dtype
    ufunc: Any = operation.numpy
    working, keep = dtype.working, output.ndim == layout.ndim
    # NumPy sums pairwise only along the innermost run; elsewhere float32 would drift.
    if ufunc is np.add and working == np.float32 and not _is_innermost_run(layout, dims):
        working = np.dtype(np.float64)
    with_simd = sums.prepare(operation.name, layout, dims, output, divisor)

    def run(array: Array) -> Array:
        if residence.offload.is_on and dtype in (layout.dtype, dtypes.float32):
            settings = dims, keep, dtype, divisor
            if done := residence.attempt(reduce, operation.name, array, *settings):
                return done  # type: ignore[no-any-return]
        if with_simd and not meta.is_meta(array):
            return with_simd(array)
        if output.gpu:
            fallback.note(f"reduce_{operation.name}", array.layout.dtype, dtype)
        values = elementwise.values(array)
        if layout.dtype is not dtype:
            values = dtypes.decode(dtypes.encode(values, dtype), dtype)
        total = ufunc.reduce(values, dims, working, None, keep)
        total = total if divisor is None else total / divisor
        return transfer.from_memory(dtypes.encode(total, dtype), output)

    return meta.passing(output, dtypes.quietly(run))


def _is_innermost_run(layout: Layout, dims: Shape) -> bool:
    return layout.contiguous and dims == tuple(range(layout.ndim - len(dims), layout.ndim))


def _gpu_reducer(
    operation: Operation, layout: Layout, dims: Shape, output: Layout, divisor: float | None
) -> Callable[[Array], Array]:
    order = memory_order(layout.shape, [layout.strides])
    sizes = tuple(layout.shape[dim] for dim in order)
    geometry = _geometry(sizes, tuple(dim in dims for dim in order))
    read = steps.direct(layout, sizes, [layout.strides[dim] for dim in order])
    wide = dtypes.widened(output.dtype)
    # Results come out in the input's memory order.
    kept_order = tuple(dim for dim in order if dim not in dims)
    if output.ndim < layout.ndim:
        kept_order = tuple(map(sorted(kept_order).index, kept_order))
    else:
        kept_order += dims
    ordered = dense(output.shape, wide, True, kept_order)
    ordered = dense(output.shape, wide, True) if ordered.contiguous else ordered
    is_split = geometry.splits > 1
    first = dense((geometry.splits, output.size), wide, True) if is_split else ordered
    step = steps.ReduceStep(operation, layout.size, read, first, geometry, divisor)

    def run(array: Array) -> Array:
        result = tape.record(step, array)
        if is_split:
            total = reduce(operation.name, result, (0,), divisor=divisor)
            result = views.restride(total, ordered.shape, ordered.strides, 0)
        return elementwise.contiguous(result, output.dtype)

    return run


def _geometry(sizes: Shape, is_reduced: tuple[bool, ...]) -> steps.Geometry:
    flat = dense(sizes, dtypes.int32, True).strides

    def part(wanted: bool) -> tuple[Shape, Shape]:
        chosen = [dim for dim, reduced in enumerate(is_reduced) if reduced is wanted]
        return collapse([sizes[dim] for dim in chosen], [flat[dim] for dim in chosen])

    kept, reduced = part(False), part(True)
    outputs, length = prod(kept[0]), prod(reduced[0])
    innermost = length > 1 and reduced[1][-1] == 1
    stride = 4 if innermost and (outputs == 1 or reduced[0][-1] % 4 == 0) else 1
    is_plenty = prod(sizes) >= _PLENTY_PER_THREAD * tuning.current().busy_threads
    abreast = 4 if is_plenty and not innermost and kept[0][-1] % 4 == 0 else 1
    lanes, chunk = _share_out(outputs // abreast, -(-length // stride), innermost)
    width, chunk = stride * abreast, chunk * stride
    return steps.Geometry(kept, reduced, innermost, width, lanes, -(-length // chunk), chunk)


@untraced
def _share_out(teams: int, items: int, innermost: bool) -> tuple[int, int]:
    """The threads of a workgroup that share a team's items, and the items that it takes."""
    threads, wanted_threads = _gpu.get_device().workgroup_size, tuning.current().busy_threads
    # Threads to a team: enough to fill the GPU, if each still has some work.
    sharers = min(-(-wanted_threads // teams), -(-items // _STEPS_WORTH_A_THREAD))
    sharers = max(sharers, -(-items // _MAX_STEPS_PER_THREAD))
    if innermost:
        lanes = min(threads, tuning.power_of_two_above(max(sharers, min(items // 2, 32))))
    else:
        columns = min(tuning.power_of_two_above(teams), 32)
        lanes = min(threads // columns, tuning.power_of_two_above(sharers))
    # A second kernel costs more than a few more steps in this one.
    splits = 1 if items <= lanes * 4 * _STEPS_WORTH_A_THREAD else -(-sharers // lanes)
    return lanes, -(-items // (splits * lanes)) * lanes
