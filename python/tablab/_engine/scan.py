"""Running sums, products and extremes along one dimension."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, elementwise, fallback, meta, tape, transfer, tuning
from tablab._engine.array import Array
from tablab._engine.compiler import registers
from tablab._engine.compiler.kernels import IDENTITIES
from tablab._engine.layout import Layout, dense
from tablab._engine.operation_trials import has_kernel
from tablab._engine.operations import OPERATIONS
from tablab._engine.replays import replayed
from tablab._engine.steps import RoutineStep

_CHUNK = 64
_ITEMS_PER_LANE = 4


def scan(name: str, array: Array, dim: int) -> Array:
    """Accumulate with "add", "mul", "maximum", "minimum" or "add_shifted". The dtype stays."""
    layout = array.layout
    if not layout.size:
        return elementwise.clone(array)
    if not (layout.resident and has_kernel(OPERATIONS[name], layout.dtype)):
        return _on_host(name, array, dim)
    array = elementwise.contiguous(array, dtypes.widened(layout.dtype))
    operands = [array]
    if layout.shape[dim] > _chunking(array.layout, dim)[1]:
        totals = tape.record_routine(_step(name, array.layout, dim, True), array)[0]
        operands.append(scan(name, totals, 1))
    result = tape.record_routine(_step(name, array.layout, dim, False), *operands)[0]
    return elementwise.convert(result, layout.dtype)


def _chunking(layout: Layout, dim: int) -> tuple[int, int]:
    """How many threads share a chunk, and its length."""
    length = layout.shape[dim]
    if length <= _CHUNK or layout.strides[dim] != 1:
        return 1, _CHUNK
    wanted = tuning.power_of_two_above(-(-length // _ITEMS_PER_LANE))
    lanes = min(wanted, _gpu.get_device().workgroup_size)
    return lanes, lanes * _ITEMS_PER_LANE


@replayed
def _step(name: str, layout: Layout, dim: int, totals: bool) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    length, inner = layout.shape[dim], prod(layout.shape[dim + 1 :])
    lanes, chunk = _chunking(layout, dim)
    chunks = -(-length // chunk)
    per_chunk = dense((prod(layout.shape[:dim]), chunks, inner), layout.dtype, True)
    register = layout.dtype.register
    element = registers.TYPES[register]
    inputs = {"x": (layout, element)}
    if chunks > 1 and not totals:
        inputs["carries"] = per_chunk, element
    return RoutineStep(
        f"scan_{name}",
        "engine/scan" if lanes == 1 else "engine/scan_rows",
        inputs=inputs,
        outputs={
            "out": (per_chunk if totals else dense(layout.shape, layout.dtype, True), element)
        },
        workgroups=-(-per_chunk.size * lanes // threads),
        constants={
            "threads": threads,
            "register": element,
            "identity": IDENTITIES[name][register],
            "combine": OPERATIONS[name].wgsl[register],
            "share": _ITEMS_PER_LANE,
            "totals": totals,
            "carried": "carries" in inputs,
        },
        parameters={
            "tasks": per_chunk.size,
            "inner": inner,
            "length": length,
            "chunks": chunks,
            "chunk": chunk,
            "lanes": lanes,
        },
    )


@dtypes.quietly
def _on_host(name: str, array: Array, dim: int) -> Array:
    layout = array.layout
    if layout.gpu:
        fallback.note(f"scan_{name}", layout.dtype)
    if meta.is_meta(array):
        return meta.make(dense(layout.shape, layout.dtype, False))
    ufunc: Any = OPERATIONS[name].numpy
    working = np.float64 if layout.dtype.is_floating_point else layout.dtype.working
    if isinstance(ufunc, np.ufunc):
        result = ufunc.accumulate(elementwise.values(array), dim, working)
    else:
        result = np.array(elementwise.values(array), working)
        lines = np.moveaxis(result, dim, 0)
        for doublings in range((len(lines) - 1).bit_length()):
            lines[1 << doublings :] = ufunc(lines[: -1 << doublings], lines[1 << doublings :])
    return transfer.from_values(result, layout.dtype, layout.gpu)
