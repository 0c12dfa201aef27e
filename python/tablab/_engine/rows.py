"""Softmax and normalisation along the last dimension, each one kernel."""

from __future__ import annotations

import numpy as np

from tablab import _gpu
from tablab._engine import (
    dtypes,
    elementwise,
    fallback,
    meta,
    residence,
    self_check,
    tape,
    transfer,
    tuning,
)
from tablab._engine.array import Array, allocate
from tablab._engine.layout import UNALIGNED, Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.replays import replayed
from tablab._engine.simd import rows as simd_rows
from tablab._engine.simd.calls import kernel, suits
from tablab._engine.steps import RoutineStep

_ITEMS_PER_THREAD = 4


def softmax(mode: str, array: Array) -> Array:
    """ "softmax", "log_softmax", or "masked_softmax", which gives zeros for a row of -inf."""
    layout = array.layout
    if not layout.size:
        return elementwise.clone(array)
    if not layout.resident:
        done = residence.offload.is_on and residence.attempt(softmax, mode, array)
        return done or _host_softmax(mode, array)
    return _gpu_softmax(mode, array) if is_sound(mode) else _host_softmax(mode, array)


@memoize
def is_sound(mode: str) -> bool:
    return self_check.passes(mode.replace("_", " "), lambda: _try_softmax(mode))


def _try_softmax(mode: str) -> bool:
    rows = [
        [0, 1, 2, 3],
        [-np.inf, 5, -np.inf, 4],
        [-np.inf] * 4,
        [np.nan, 0, 0, 0],
        [-3e38, 900, 0, 899],
    ]
    given = [transfer.from_values(np.array(rows), dtypes.float32, gpu) for gpu in (True, False)]
    found, expected = _gpu_softmax(mode, given[0]), _host_softmax(mode, given[1])
    return np.allclose(
        elementwise.values(found), elementwise.values(expected), 1e-4, equal_nan=True
    )


def _gpu_softmax(mode: str, array: Array) -> Array:
    wide = elementwise.contiguous(array, dtypes.float32)
    result = tape.record_routine(_step(mode, wide.layout, 0.0), wide)[0]
    return elementwise.convert(result, array.layout.dtype)


def normalize(array: Array, epsilon: float) -> list[Array]:
    """(x - mean) * scale, then the mean and the scale of each row. Half types give float32."""
    if not (array.layout.resident and array.layout.size):
        done = residence.offload.is_on and residence.attempt(normalize, array, epsilon)
        return done or _host_normalize(array, epsilon)
    array = elementwise.contiguous(array, dtypes.float32)
    return tape.record_routine(_step("normalize", array.layout, epsilon), array)


@replayed
def _step(mode: str, layout: Layout, epsilon: float) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    length = layout.shape[-1]
    rows = layout.size // length
    width = 4 if length % 4 == 0 and layout.shift != UNALIGNED else 1
    items = length // width
    lanes = min(threads, tuning.power_of_two_above(-(-items // _ITEMS_PER_THREAD)))
    outputs = {"out": (dense(layout.shape, dtypes.float32, True), "f32")}
    if mode == "normalize":
        statistic = dense((*layout.shape[:-1], 1), dtypes.float32, True), "f32"
        outputs.update(means=statistic, scales=statistic)
    return RoutineStep(
        mode,
        "engine/rows",
        inputs={"x": (layout, "Item")},
        outputs=outputs,
        workgroups=-(-rows // (threads // lanes)),
        constants={"mode": mode, "threads": threads, "width": width, "held": _ITEMS_PER_THREAD},
        parameters={
            "rows": rows,
            "items": items,
            "lanes": lanes,
            "length": 1.0 * length,
            "epsilon": float(epsilon),
        },
        emit_width=width,
    )


@dtypes.quietly
def _host_softmax(mode: str, array: Array) -> Array:
    layout = array.layout
    if meta.is_meta(array):
        return meta.make(dense(layout.shape, layout.dtype, False))
    if suits(array):
        length, output = layout.shape[-1], allocate(dense(layout.shape, layout.dtype, False))
        run = kernel(simd_rows.softmax, mode)
        run(layout.size // length, length, elementwise.contiguous(array), output)
        return output
    if layout.gpu:
        fallback.note(mode, layout.dtype)
    values = np.ascontiguousarray(elementwise.working_values(array))
    top = values.max(-1, keepdims=True)
    shifted = values - top
    weights = np.exp(shifted)
    total = weights.sum(-1, keepdims=True)
    result = shifted - np.log(total) if mode == "log_softmax" else weights / total
    if mode == "masked_softmax":
        result = np.where(top == -np.inf, 0, result)
    return transfer.from_values(result, layout.dtype, layout.gpu)


@dtypes.quietly
def _host_normalize(array: Array, epsilon: float) -> list[Array]:
    layout = array.layout
    *outer, length = layout.shape
    shapes = layout.shape, (*outer, 1), (*outer, 1)
    if meta.is_meta(array):
        return [meta.make(dense(shape, dtypes.widened(layout.dtype), False)) for shape in shapes]
    if suits(array):
        results = [allocate(dense(shape, layout.dtype, False)) for shape in shapes]
        sizes = layout.size // length, length, length
        kernel(simd_rows.normalize)(*sizes, epsilon, elementwise.contiguous(array), *results)
        return results
    if layout.gpu and layout.size:
        fallback.note("normalize", layout.dtype)
    values = np.ascontiguousarray(elementwise.working_values(array))
    mean = values.sum(-1, keepdims=True) / layout.shape[-1]
    centred = values - mean
    scale = 1 / np.sqrt((centred * centred).sum(-1, keepdims=True) / layout.shape[-1] + epsilon)
    dtype = dtypes.widened(layout.dtype)
    return [transfer.from_values(x, dtype, layout.gpu) for x in (centred * scale, mean, scale)]
