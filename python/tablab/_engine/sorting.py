"""Stable sorting along one dimension. NaN sorts above every number."""

from __future__ import annotations

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, elementwise, fallback, indexing, tape, transfer, views
from tablab._engine.array import Array
from tablab._engine.compiler import registers
from tablab._engine.elementwise import apply
from tablab._engine.layout import Layout, dense
from tablab._engine.replays import replayed
from tablab._engine.steps import RoutineStep

_FIRST_RUN = 16
_RUNS_PER_MERGE = 4
# From this length of run, a search for each element costs more than merging pairs tile by tile.
_LONG_RUN = 1024
_KEYS_PER_THREAD = 4
# A selection pays from this length, and keeps at most one key of so many.
_SHORTEST_SELECTED, _KEYS_FOR_EACH_KEPT = 512, 8
# One workgroup takes a span, which grows with the count that it keeps.
_SHORTEST_SPAN, _MOST_SELECTED = 4096, 8192


def argsort(array: Array, dim: int, descending: bool = False) -> Array:
    """The int64 indices that sort `dim`. Equal elements keep their order."""
    layout = array.layout
    if not (layout.resident and layout.size):
        return _on_host(array, dim, descending)
    order = _order(_keys(array, dim, descending))
    return elementwise.contiguous(views.move_from_end(order, dim), dtypes.int64)


def first_sorted(array: Array, dim: int, descending: bool, count: int) -> Array:
    """The first `count` indices of `argsort`. A few of many are selected, and only they sorted."""
    layout = array.layout
    enough = max(count * _KEYS_FOR_EACH_KEPT, _SHORTEST_SELECTED)
    is_few = 0 < count <= _MOST_SELECTED and layout.shape[dim] >= enough
    if not (layout.resident and layout.size and is_few):
        order = argsort(array, dim, descending)
        return elementwise.contiguous(views.narrow(order, dim, 0, count))
    kept = [_keys(array, dim, descending)]
    while kept[0].layout.shape[-1] > count:
        kept = tape.record_routine(_selection(kept[0].layout, count, len(kept) == 1), *kept)
    keys, indices = kept
    selection = indexing.along(indices.layout, layout.ndim - 1, _order(keys))
    order = indexing.take(indices, selection._replace(trusted=True))
    return elementwise.contiguous(views.move_from_end(order, dim), dtypes.int64)


def _keys(array: Array, dim: int, descending: bool) -> Array:
    """Contiguous rows of integers, to be sorted upward."""
    keys = views.move_to_end(array, dim)
    if array.layout.dtype.is_floating_point:
        keys = apply("sort_key", keys)
    keys = elementwise.contiguous(keys, dtypes.widened(keys.layout.dtype))
    return apply("bitwise_not", keys) if descending else keys


def _order(keys: Array) -> Array:
    state = tape.record_routine(_step(keys.layout, 0), keys)
    run = _FIRST_RUN
    while run < keys.layout.shape[-1]:
        is_long = run >= _LONG_RUN
        step = (_tiled_merge if is_long else _step)(state[0].layout, run)
        state = tape.record_routine(step, *state)
        run *= 2 if is_long else _RUNS_PER_MERGE
    return state[1]


@replayed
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


@replayed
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


@replayed
def _selection(keys: Layout, count: int, is_first: bool) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    element = registers.TYPES[keys.dtype.register]
    *outer, length = keys.shape
    span = max(count * _KEYS_FOR_EACH_KEPT, _SHORTEST_SPAN)
    spans = max(length // span, 1)
    shape = (*outer, spans * count)
    indices = dense(keys.shape, dtypes.int32, True), "u32"
    return RoutineStep(
        "select",
        "engine/select",
        inputs={"keys": (keys, element), **({} if is_first else {"indices": indices})},
        outputs={
            "kept_keys": (dense(shape, keys.dtype, True), element),
            "kept_indices": (dense(shape, dtypes.int32, True), "u32"),
        },
        workgroups=keys.size // length * spans,
        constants={"threads": threads, "register": element, "first_pass": is_first},
        parameters={"length": length, "count": count, "span": span, "spans": spans},
        work=200 * keys.size,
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
