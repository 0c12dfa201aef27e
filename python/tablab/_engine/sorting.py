"""Stable sorting along one dimension. NaN sorts above every number."""

from __future__ import annotations

from math import isqrt

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, elementwise, fallback, indexing, tape, transfer, tuning, views
from tablab._engine.array import Array
from tablab._engine.compiler import registers
from tablab._engine.elementwise import apply, reshape
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.reduction import reduce
from tablab._engine.steps import RoutineStep

_FIRST_RUN = 16
_RUNS_PER_MERGE = 4
# From this length of run, a search for each element costs more than merging pairs tile by tile.
_LONG_RUN = 1024
_KEYS_PER_THREAD = 4
# With fewer keys, the extra kernels of a selection cost more than a whole sort.
_MANY_KEYS = 1 << 19
_FEWEST_BLOCK_KEYS = 8


def argsort(array: Array, dim: int, descending: bool = False) -> Array:
    """The int64 indices that sort `dim`. Equal elements keep their order."""
    layout = array.layout
    if not (layout.resident and layout.size):
        return _on_host(array, dim, descending)
    order = _order(_keys(array, dim, descending))
    return elementwise.contiguous(views.move_from_end(order, dim), dtypes.int64)


def first_sorted(array: Array, dim: int, descending: bool, count: int) -> Array:
    """The first `count` indices of `argsort`.

    They all lie in the `count` blocks with the best keys, so only those blocks are sorted.
    """
    layout = array.layout
    length = layout.shape[dim]
    is_worth_it = layout.size >= _MANY_KEYS and 0 < count * _FEWEST_BLOCK_KEYS**2 <= length
    if not (layout.resident and is_worth_it):
        order = argsort(array, dim, descending)
        return elementwise.contiguous(views.narrow(order, dim, 0, count))
    block = tuning.power_of_two_above(isqrt(length // count))
    blocks = _in_blocks(_keys(array, dim, descending), block)
    last = layout.ndim - 1
    best = views.narrow(_order(reduce("minimum", blocks, (last + 1,))), last, 0, count)
    # Back in their own order, so that equal keys keep theirs.
    best = elementwise.contiguous(best)
    chosen = views.unsqueeze(_taken(best, last, _order(best)), last + 1)
    chosen = views.expand(chosen, (*best.layout.shape, block))
    places = apply(
        "add_scaled", elementwise.positions_along(chosen.layout, last + 1), chosen, block
    )
    flat = (*best.layout.shape[:-1], count * block)
    winners = views.narrow(_order(reshape(_taken(blocks, last, chosen), flat)), last, 0, count)
    order = _taken(reshape(places, flat), last, winners)
    return elementwise.contiguous(views.move_from_end(order, dim), dtypes.int64)


def _keys(array: Array, dim: int, descending: bool) -> Array:
    """Contiguous rows of integers, to be sorted upward."""
    keys = views.move_to_end(array, dim)
    if array.layout.dtype.is_floating_point:
        keys = apply("sort_key", keys)
    keys = elementwise.contiguous(keys, dtypes.widened(keys.layout.dtype))
    return apply("bitwise_not", keys) if descending else keys


def _in_blocks(keys: Array, block: int) -> Array:
    """Each row as a matrix, filled up with keys that come last."""
    (*outer, length), dtype = keys.layout.shape, keys.layout.dtype
    if spare := -length % block:
        padded = transfer.empty(dense((*outer, length + spare), dtype, True))
        elementwise.assign(views.narrow(padded, len(outer), 0, length), keys)
        filler = int(np.iinfo(dtype.stored).max)
        elementwise.assign(views.narrow(padded, len(outer), length, spare), filler)
        keys = padded
    return reshape(keys, (*outer, (length + spare) // block, block))


def _taken(array: Array, dim: int, index: Array) -> Array:
    return indexing.take(array, indexing.along(array.layout, dim, index)._replace(trusted=True))


def _order(keys: Array) -> Array:
    state = tape.record_routine(_step(keys.layout, 0), keys)
    run = _FIRST_RUN
    while run < keys.layout.shape[-1]:
        is_long = run >= _LONG_RUN
        step = (_tiled_merge if is_long else _step)(state[0].layout, run)
        state = tape.record_routine(step, *state)
        run *= 2 if is_long else _RUNS_PER_MERGE
    return state[1]


@memoize
def _step(keys: Layout, sorted_run: int) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    element = registers.TYPES[keys.dtype.register]
    indices = dense(keys.shape, dtypes.int32, True), "u32"
    run, length = sorted_run or _FIRST_RUN, keys.shape[-1]
    return RoutineStep(
        "sort",
        "engine/sort",
        inputs={"keys": (keys, element), **({"indices": indices} if sorted_run else {})},
        outputs={
            "sorted_keys": (dense(keys.shape, keys.dtype, True), element),
            "sorted_indices": indices,
        },
        workgroups=-(-keys.size // threads),
        constants={"threads": threads, "register": element, "first_pass": not sorted_run},
        parameters={"size": keys.size, "length": length, "run": run, "runs": -(-length // run)},
        work=200 * keys.size,
    )


@memoize
def _tiled_merge(keys: Layout, run: int) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    element = registers.TYPES[keys.dtype.register]
    indices = dense(keys.shape, dtypes.int32, True), "u32"
    length = keys.shape[-1]
    tiles = -(-length // (threads * _KEYS_PER_THREAD))
    return RoutineStep(
        "sort",
        "engine/sort_merge",
        inputs={"keys": (keys, element), "indices": indices},
        outputs={"sorted_keys": (keys, element), "sorted_indices": indices},
        workgroups=keys.size // length * tiles,
        constants={"threads": threads, "register": element, "share": _KEYS_PER_THREAD},
        parameters={"length": length, "run": run, "tiles": tiles},
        work=60 * keys.size,
    )


def _on_host(array: Array, dim: int, descending: bool) -> Array:
    layout = array.layout
    if layout.gpu and layout.size:
        fallback.note("sort", layout.dtype)
    values = elementwise.values(array)
    if descending:
        backward = np.argsort(np.flip(values, dim), dim, kind="stable")
        order = layout.shape[dim] - 1 - np.flip(backward, dim)
    else:
        order = values.argsort(dim, "stable")
    return transfer.from_values(order, dtypes.int64, layout.gpu)
