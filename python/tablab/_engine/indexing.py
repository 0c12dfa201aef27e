"""Reading and writing at indices that are data: the root of gather, scatter and fancy indexing.

Both primitives see the array through a `Selection`. Element i of the selection is the array's
element at `sum(i * strides)`, moved along each indexed dimension by that index array's value at i.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from tablab._engine import (
    dtypes,
    elementwise,
    fallback,
    meta,
    residence,
    steps,
    tape,
    transfer,
    views,
)
from tablab._engine.array import PINNED, Array, allocate
from tablab._engine.dtypes import Values
from tablab._engine.elementwise import apply
from tablab._engine.forms import OPAQUE
from tablab._engine.layout import Layout, Shape, broadcast_shapes, dense, reach
from tablab._engine.memo import memoize
from tablab._engine.operations import LOAD, OPERATIONS, STORE
from tablab._engine.precision import may_round
from tablab._engine.replays import replayed
from tablab._engine.scan import scan
from tablab._engine.simd import gathers

_FEW_INDICES = 128
# The most memory that a result may hold in vain, to save a wait.
_SPARE_BYTES = 8 << 20
_layout_of = attrgetter("layout")
_loop = memoize(gathers.prepare)


class Selection(NamedTuple):
    """Each of `indices` broadcasts to `shape`. With `wrap`, negative ones count from the end."""

    shape: Shape
    dims: Shape
    indices: Sequence[Array]
    # The dimension of the array that each of the selection's dimensions walks along, if any.
    walks: tuple[int | None, ...]
    wrap: bool
    # The indices are the engine's own, and so need no check.
    trusted: bool = False


def along(layout: Layout, dim: int, index: Array, wrap: bool = False) -> Selection:
    """As gather and scatter select: `index` has the result's shape."""
    walks = (*range(dim), None, *range(dim + 1, layout.ndim))
    return Selection(index.layout.shape, (dim,), [index], walks, wrap)


def fancy(layout: Layout, dims: Shape, indices: Sequence[Array], wrap: bool = True) -> Selection:
    """As NumPy selects with integer arrays for the sorted `dims`, and `:` for the rest."""
    shape, walks, aligned = _fancy_form(layout.shape, dims, *map(_layout_of, indices))
    if aligned:
        indices = [Array(i.storage, aligned[n], i.offset) for n, i in enumerate(indices)]
    return Selection(shape, dims, indices, walks, wrap)


@memoize
def _fancy_form(
    sizes: Shape, dims: Shape, *indices: Layout
) -> tuple[Shape, tuple[int | None, ...], list[Layout]]:
    """The selection's shape and walks, and other layouts for the indices if they need them."""
    try:
        middle = broadcast_shapes(*[index.shape for index in indices])
    except RuntimeError:
        shapes = ", ".join(str(list(index.shape)) for index in indices)
        raise IndexError(
            f"shape mismatch: indexing tensors could not be broadcast together with shapes {shapes}"
        ) from None
    others = [dim for dim in range(len(sizes)) if dim not in dims]
    place = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0
    before, after = others[:place], others[place:]
    shape = (*(sizes[d] for d in before), *middle, *(sizes[d] for d in after))
    ones = (1,) * len(after)
    aligned = [views.reshaped(index, index.shape + ones) or index for index in indices if after]
    return shape, (*before, *[None] * len(middle), *after), aligned


def take(array: Array, selection: Selection) -> Array:
    layout = array.layout
    shape, dims, indices, walks, wrap, _ = selection
    output = dense(shape, layout.dtype, layout.gpu)
    if not output.size:
        return transfer.empty_for(output, [array])
    if layout.resident:
        return _load(array, _positions(array, selection))
    if meta.is_meta(array):
        return meta.make(output)
    if residence.offload.is_on and (done := _attempt(_take, selection, array)):
        return done
    if loop := _loop("take", shape, dims, walks, wrap, layout, output, *map(_layout_of, indices)):
        result = allocate(output)
        if loop.run(loop.table, array, result, *indices):
            return result
    memory, key = _host_key(array.memory(), selection)
    return transfer.from_memory(np.asarray(memory[key]).reshape(shape), output)


def put(
    array: Array, selection: Selection, values: Array, combine: str = "", distinct: bool = False
) -> None:
    """Write `values`, of the array's dtype, or `combine` them as a reduction would.

    Where plain writes meet, the last wins. `distinct` promises that none do, which saves a pass.
    """
    layout = array.layout
    array.storage.version += 1
    if not prod(selection.shape):
        return
    if values.storage is array.storage:
        values = elementwise.clone(values)
    if residence.offload.is_on and not layout.gpu and layout.dtype is dtypes.float32:
        function = partial(_put, combine, distinct)
        if _attempt(function, selection, array, values, written=array):
            return
    # Atomics cover one word, which is enough for eight bytes only in a sum.
    is_wide = layout.dtype.itemsize == 8 and combine not in ("", "add")
    if not layout.resident or is_wide or (combine == "mul" and not may_round("unordered")):
        _host_put(array, selection, values, combine)
        return
    if combine and layout.dtype.is_complex:
        for target, part in zip(views.parts(array), views.parts(values), strict=True):
            put(target, selection, part, combine, distinct)
        return
    if combine and layout.dtype.is_half:
        wide = elementwise.clone(array, dtypes.float32)
        put(wide, selection, elementwise.convert(values, dtypes.float32), combine)
        elementwise.assign(array, wide)
        return
    places = _positions(array, selection)
    if not (distinct or _cannot_collide(selection)):
        if not combine:
            places = _last_of_each(array, places)
        elif combine == "add" and layout.dtype is dtypes.float32 and not may_round("unordered"):
            values = _add_as_integers(array, places, values)
    _store(array, places, values, combine)


def nonzero(array: Array) -> Array:
    """The flat int64 positions of the nonzero elements. On the GPU this reads their count."""
    layout = array.layout
    if not (layout.resident and layout.size):
        found = np.flatnonzero(elementwise.values(array))
        return transfer.from_values(found, dtypes.int64, layout.gpu)
    flags = elementwise.reshape(elementwise.convert(array, dtypes.bool_), (layout.size,))
    counts = scan("add", elementwise.convert(flags, dtypes.int32), 0)
    total = _last_of(counts)
    result = transfer.empty(dense((total,), dtypes.int32, True))
    if total:
        places = _places_by_count(flags, counts)
        _store(result, places, elementwise.positions_along(flags.layout, 0), "")
    return elementwise.convert(result, dtypes.int64)


def compress(vector: Array, flags: Array) -> Array:
    """The elements whose flag is set. On the GPU this reads their count."""
    layout = vector.layout
    if not (layout.resident and 0 < layout.nbytes <= _SPARE_BYTES):
        return take(vector, along(layout, 0, nonzero(flags))._replace(trusted=True))
    # With room for every element, no work has to wait for the count.
    result = elementwise.full(dense(layout.shape, layout.dtype, True), 0)
    counts = scan("add", elementwise.convert(flags, dtypes.int32), 0)
    _store(result, _places_by_count(flags, counts), vector, "")
    return views.narrow(result, 0, 0, _last_of(counts))


def _places_by_count(flags: Array, counts: Array) -> Array:
    return apply("where", flags, apply("sub", counts, 1), -1, dtype=dtypes.int32)


def _last_of(counts: Array) -> int:
    return int(elementwise.values(views.select(counts, 0, counts.layout.size - 1)))


def coordinates(array: Array) -> list[Array]:
    """As `nonzero`, with a vector for each dimension. An array with none counts as having one."""
    layout = array.layout
    if not layout.resident:
        found = np.atleast_1d(elementwise.values(array)).nonzero()
        return [transfer.from_values(each, dtypes.int64, layout.gpu) for each in found]
    flat, columns = nonzero(array), []
    for size in reversed(layout.shape[1:]):
        columns.append(apply("remainder", flat, size))
        flat = apply("floor_divide", flat, size)
    return [flat, *reversed(columns)]


def _attempt(
    function: Callable[..., object],
    selection: Selection,
    *arrays: Array,
    written: Array | None = None,
) -> Array | None:
    """During an offload. A bad index must still raise at the call, so it is looked for here."""
    if not any(map(residence.is_away, arrays)):
        return None
    if not selection.trusted:
        for dim, index in zip(selection.dims, selection.indices, strict=True):
            _checked(index, arrays[0].layout.shape[dim], dim, selection.wrap)
    operands = selection._replace(indices=()), *arrays, *selection.indices
    return residence.attempt(function, *operands, written=written)  # type: ignore[no-any-return]


def _take(selection: Selection, array: Array, *indices: Array) -> Array:
    return take(array, selection._replace(indices=indices))


def _put(
    combine: str, distinct: bool, selection: Selection, array: Array, values: Array, *indices: Array
) -> None:
    put(array, selection._replace(indices=indices), values, combine, distinct)


def _cannot_collide(selection: Selection) -> bool:
    pairs = zip(selection.shape, selection.walks, strict=True)
    return all(size == 1 for size, walk in pairs if walk is None)


def _positions(array: Array, selection: Selection) -> Array:
    layout = array.layout
    strides = tuple(0 if dim is None else layout.strides[dim] for dim in selection.walks)
    places = elementwise.positions(selection.shape, strides, array.offset, True)
    name = (
        "index_trusted" if selection.trusted else "index" if selection.wrap else "index_unwrapped"
    )
    for dim, index in zip(selection.dims, selection.indices, strict=True):
        if not layout.shape[dim]:
            raise IndexError(f"index is out of bounds for dimension {dim} with size 0")
        if not index.layout.gpu:
            index = transfer.from_values(
                _checked(index, layout.shape[dim], dim, selection.wrap), dtypes.int32, True
            )
        places = apply(name, places, index, layout.shape[dim], layout.strides[dim])
    return places


def _last_of_each(array: Array, places: Array) -> Array:
    """The positions, with all but the last of any that are equal turned to -1, which is skipped."""
    lowest, highest = reach(array.layout.shape, array.layout.strides)
    winners = elementwise.full(dense((highest - lowest + 1,), dtypes.int32, True), 0)
    local = apply("sub", places, array.offset + lowest)
    turns = elementwise.positions(places.layout.shape, places.layout.strides, 0, True)
    _store(winners, local, turns, "maximum")
    return apply("where", apply("eq", _load(winners, local), turns), places, -1, dtype=dtypes.int32)


def _add_as_integers(array: Array, places: Array, values: Array) -> Array:
    """Add the finite values so that their order is no matter. The rest is left to the caller.

    Each is counted in units of 2**-38 of the power of two under the largest that goes to its place.
    """
    shape, strides = array.layout.shape, array.layout.strides
    lowest, highest = reach(shape, strides)
    span, local = (highest - lowest + 1,), apply("sub", places, array.offset + lowest)
    finite = apply("where", apply("isfinite", values), values, 0.0, dtype=dtypes.float32)
    powers = elementwise.full(dense(span, dtypes.float32, True), 2.0**-126)
    _store(powers, local, apply("minimum", apply("abs", finite), 2.0**125), "maximum")
    elementwise.update(
        "bitwise_and", views.reinterpret(powers, dtypes.int32, span, (1,), 0), -(2**23)
    )
    counts = apply("mul", apply("div", finite, _load(powers, local)), 2.0**38)
    totals = elementwise.full(dense(span, dtypes.int64, True), 0)
    _store(totals, local, elementwise.convert(counts, dtypes.int64), "add")
    sums = apply("mul", apply("mul", totals, 2.0**-38, dtype=dtypes.float32), powers)
    elementwise.update("add", array, views.restride(sums, shape, strides, -lowest))
    return apply("sub", values, finite)


def _whole(array: Array) -> Array:
    return views.restride(array, (), (), 0)


def _load(array: Array, places: Array) -> Array:
    whole = _whole(array)
    return tape.record(_load_step(whole.layout, places.layout), whole, places)


def _store(array: Array, places: Array, values: Array, combine: str) -> None:
    values = views.expand(values, places.layout.shape)
    tape.record(_store_step(places.layout, values.layout, combine), places, values, _whole(array))


@replayed
def _load_step(source: Layout, places: Layout) -> steps.MapStep:
    output = dense(places.shape, source.dtype, True)
    reads = [steps.opaque(source), steps.direct(places, places.shape, places.strides)]
    return steps.MapStep(LOAD, source.dtype, places.size, reads, steps.linear(output), output)


@replayed
def _store_step(places: Layout, values: Layout, combine: str) -> steps.MapStep:
    reads = [steps.direct(each, each.shape, each.strides) for each in (places, values)]
    write = steps.unsized(OPAQUE, values.dtype)
    operation = OPERATIONS[combine] if combine else STORE
    return steps.MapStep(operation, values.dtype, places.size, reads, write, None)


def _checked(index: Array, size: int, dim: int, wrap: bool) -> Values:
    """Checked while still 64 bits wide: wasm NumPy would wrap a huge index into range."""
    values = elementwise.values(index)
    if values.size:
        # Python finds the extremes of a few numbers sooner than NumPy starts to.
        few = values.ravel().tolist() if values.size <= _FEW_INDICES else None
        for extreme in (min(few), max(few)) if few else (int(values.min()), int(values.max())):
            if not (-size if wrap else 0) <= extreme < size:
                raise IndexError(
                    f"index {extreme} is out of bounds for dimension {dim} with size {size}"
                )
    return values.astype(np.intp, copy=False)


def _host_key(memory: Values, selection: Selection) -> tuple[Values, tuple[Any, ...]]:
    """A NumPy index for the selection. Whole trailing dimensions stay slices, which is faster."""
    shape, walks = selection.shape, list(selection.walks)
    indices = [
        _checked(index, memory.shape[dim], dim, selection.wrap)
        for dim, index in zip(selection.dims, selection.indices, strict=True)
    ]
    count = memory.ndim
    while (
        walks
        and (walks[-1], shape[len(walks) - 1]) == (count - 1, memory.shape[count - 1])
        and all(index.ndim == 0 or index.shape[-1] == 1 for index in indices)
    ):
        indices = [index[..., 0] if index.ndim else index for index in indices]
        walks.pop()
        count -= 1
    key: list[Any] = [None] * count
    for dim, index in zip(selection.dims, indices, strict=True):
        wanted = shape[: len(walks)] or (1,)
        key[dim] = index if index.shape == wanted else np.broadcast_to(index, wanted)
    for place, walk in enumerate(walks):
        if walk is not None:
            key[walk] = np.arange(shape[place]).reshape(-1, *[1] * (len(walks) - place - 1))
    return memory, tuple(key)


@dtypes.quietly
def _host_put(array: Array, selection: Selection, values: Array, combine: str) -> None:
    layout = array.layout
    if meta.is_meta(array):
        return
    shape, dims, indices, walks, wrap, _ = selection
    layouts = layout, values.layout, *map(_layout_of, indices)
    loop = _loop(combine or "put", shape, dims, walks, wrap, *layouts)
    # Memory that NumPy lent may lie under two storages.
    is_apart = array.storage.copy is not PINNED or values.storage.copy is not PINNED
    is_apart = is_apart and all(index.storage is not array.storage for index in indices)
    if loop and is_apart and loop.run(loop.table, array, values, *indices):
        return
    if layout.gpu and combine:
        fallback.note(f"scatter_{combine}", layout.dtype)
    if not combine:
        memory, key = _host_key(array.memory(), selection)
        memory[key] = values.memory()
        return
    in_place = not (layout.resident or layout.dtype.is_half)
    target = array.memory() if in_place else np.array(elementwise.working_values(array))
    ufunc: Any = OPERATIONS[combine].numpy
    ufunc.at(*_host_key(target, selection), elementwise.working_values(values))
    if not in_place:
        elementwise.assign(array, transfer.from_values(target, layout.dtype, layout.gpu))
