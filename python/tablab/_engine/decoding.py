"""Appending to a key-value cache and attending to it, one token after another.

The cache has a new length each time, and a new shape is a miss in the plan cache. These kernels
take the length as data, so that one plan serves many tokens.
"""

from __future__ import annotations

from array import array
from collections.abc import Callable
from math import prod

from tablab import _gpu
from tablab._engine import dtypes, tape, tuning
from tablab._engine.array import Array
from tablab._engine.compiler.registers import QUADS
from tablab._engine.dtypes import DType
from tablab._engine.factors import pattern
from tablab._engine.layout import UNALIGNED, Layout, Shape, dense, strided
from tablab._engine.memo import memoize
from tablab._engine.sources import rows_are_quads
from tablab._engine.steps import RoutineStep
from tablab._gpu.pool import size_class

# Up to here a result's buffer is rounded up to a power of two, and beyond it by an eighth.
_DOUBLING_BYTES = 4 << 20
# With more queries the tiled product is faster, since they share each key that it reads.
_MOST_QUERIES = 4


def appender(
    old: Layout, added: Layout, output: Layout, dim: int
) -> Callable[[Array, Array], Array] | None:
    """Joins such arrays along `dim`, or None if they do not suit."""
    dtype = output.dtype
    if not (output.resident and old.contiguous and old.dtype is added.dtype):
        return None
    if not 0 < added.size <= old.size or output.nbytes > _gpu.get_device().max_buffer_bytes // 2:
        return None
    old_run, new_run = prod(old.shape[dim:]), prod(added.shape[dim:])
    in_fours = dtype.itemsize <= 4 and old_run % 4 == new_run % 4 == 0
    width = 4 if in_fours and old.shift != UNALIGNED and rows_are_quads(added) else 1
    if dtype.itemsize * width < 4:
        return None
    room = output.nbytes
    room = tuning.power_of_two_above(room) if room <= _DOUBLING_BYTES else size_class(room)
    step = _append_step(_anything(old), added, room // dtype.itemsize, width)
    numbers = array("q", [old.size // old_run, old_run // width, new_run // width])

    def run(first: Array, second: Array) -> Array:
        result = tape.record(step, first, second, numbers)
        result.layout, result.storage.nbytes = output, output.nbytes
        return result

    return run


def attender(
    query: Layout, key: Layout, value: Layout, scale: float
) -> Callable[[Array, Array, Array], Array] | None:
    """Unmasked attention for such arrays of 3 or 4 dimensions, or None if they do not suit.

    Neighbouring heads of the query may share a head of the key. The result is float32.
    """
    suits = (
        query.ndim in (3, 4)
        and query.shape[-2] <= _MOST_QUERIES
        and (key.ndim, key.shape[:-3]) == (query.ndim, query.shape[:-3])
        and query.dtype in QUADS
        and key.shape[:-1] == value.shape[:-1]
        and query.shape[-1] == key.shape[-1]
        and all(
            each.resident and each.size and each.dtype is query.dtype and rows_are_quads(each)
            for each in (query, key, value)
        )
        and query.shape[-3] % key.shape[-3] == 0
        and value.shape[-1] <= 4 * _gpu.get_device().workgroup_size
    )
    if not suits:
        return None
    step = _attend_step(
        query, _anything(key), _anything(value), key.shape[-3], value.shape[-1], scale
    )
    numbers = array("q", [key.shape[-2], *(0, *key.strides)[-4:-1], *(0, *value.strides)[-4:-1]])
    return lambda q, k, v: tape.record(step, q, k, v, numbers)


def _anything(layout: Layout) -> Layout:
    """Stands for an input of any shape: a routine knows only its type, and if it has an offset."""
    return strided((), (), layout.dtype, True, layout.shift)


def _element(dtype: DType, width: int) -> str:
    return {4: "u32", 8: "vec2<u32>", 16: "vec4<u32>"}[dtype.itemsize * width]


@memoize
def _append_step(old: Layout, added: Layout, room: int, width: int) -> RoutineStep:
    threads, element = _gpu.get_device().workgroup_size, _element(old.dtype, width)
    return RoutineStep(
        "append",
        "engine/append",
        inputs={"old": (old, element), "added": (added, element)},
        outputs={"out": (dense((room,), old.dtype, True), element)},
        numbers=("runs", "old_run", "new_run"),
        workgroups=-(-room // (width * threads)),
        constants={"threads": threads, "width": width},
        parameters={},
        patterns={"added_index": pattern(added.shape, added.strides)},
    )


@memoize
def _attend_step(
    query: Layout, key: Layout, value: Layout, key_heads: int, width: int, scale: float
) -> RoutineStep:
    rows: Shape = query.shape[:-1]
    quads, widen = QUADS[query.dtype]
    strides = [f"{side}_{axis}" for side in ("key", "value") for axis in ("batch", "head", "row")]
    return RoutineStep(
        "attend",
        "engine/attend",
        inputs={"query": (query, quads), "key": (key, quads), "value": (value, quads)},
        outputs={"out": (dense((*rows, width), dtypes.float32, True), "f32")},
        numbers=("keys", *strides),
        workgroups=prod(rows),
        constants={"threads": _gpu.get_device().workgroup_size, "widen": widen},
        parameters={
            "heads": rows[-2],
            "heads_per_key": rows[-2] // key_heads,
            "queries": rows[-1],
            "depth": query.shape[-1] // 4,
            "quads": width // 4,
            "scale": scale,
        },
        patterns={"query_index": pattern(rows, query.strides[:-1])},
        emit_width=4,
    )
