"""Stable sorting along one dimension. NaN sorts above every number."""

from __future__ import annotations

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, elementwise, fallback, tape, transfer, views
from tablab._engine.array import Array
from tablab._engine.compiler import registers
from tablab._engine.elementwise import apply
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.steps import RoutineStep

_FIRST_RUN = 16
_RUNS_PER_MERGE = 4
# From this length of run, a search for each element costs more than merging pairs tile by tile.
_LONG_RUN = 1024
_KEYS_PER_THREAD = 4


def argsort(array: Array, dim: int, descending: bool = False) -> Array:
    """The int64 indices that sort `dim`. Equal elements keep their order."""
    layout = array.layout
    if not (layout.resident and layout.size):
        return _on_host(array, dim, descending)
    keys = views.move_to_end(array, dim)
    if layout.dtype.is_floating_point:
        keys = apply("sort_key", keys)
    keys = elementwise.contiguous(keys, dtypes.widened(keys.layout.dtype))
    if descending:
        keys = apply("bitwise_not", keys)
    state = tape.record_routine(_step(keys.layout, 0), keys)
    run = _FIRST_RUN
    while run < layout.shape[dim]:
        is_long = run >= _LONG_RUN
        step = (_tiled_merge if is_long else _step)(state[0].layout, run)
        state = tape.record_routine(step, *state)
        run *= 2 if is_long else _RUNS_PER_MERGE
    return elementwise.contiguous(views.move_from_end(state[1], dim), dtypes.int64)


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
        order = np.argsort(values, dim, kind="stable")
    return transfer.from_values(order, dtypes.int64, layout.gpu)
