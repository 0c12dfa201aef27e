"""Max pooling in one to three dimensions."""

from __future__ import annotations

from itertools import chain
from math import prod

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, elementwise, fallback, residence, tape, transfer
from tablab._engine.array import Array, allocate
from tablab._engine.convolution import Window, host_windows, window_walk
from tablab._engine.layout import Layout, dense
from tablab._engine.replays import replayed
from tablab._engine.simd import pooling as simd_pooling
from tablab._engine.simd.calls import kernel, packed, suits
from tablab._engine.steps import RoutineStep


def max_pool(images: Array, window: Window) -> tuple[Array, Array]:
    """Each window's largest value, and its int32 index within its [n, c] plane."""
    layout = images.layout
    if not (layout.resident and layout.dtype.is_floating_point and layout.size):
        offloads = residence.offload.is_on and layout.dtype is dtypes.float32
        done = offloads and residence.attempt(max_pool, images, window)
        return (done[0], done[1]) if done else _on_host(images, window)
    images = elementwise.convert(images, dtypes.float32)
    values, indices = tape.record_routine(_step(images.layout, window), images)
    return elementwise.convert(values, layout.dtype), indices


@replayed
def _step(images: Layout, window: Window) -> RoutineStep:
    shape = (*images.shape[:2], *window.outputs)
    added = 3 - len(window.kernel)
    taps, stride, spacing, outputs, bounds = (
        (1,) * added + each
        for each in (window.kernel, window.stride, window.spacing, window.outputs, images.shape[2:])
    )
    origin, spatial = (0,) * added + window.origin, (0,) * added + images.strides[2:]
    threads = _gpu.get_device().workgroup_size
    start = sum(each * step for each, step in zip(origin, spatial, strict=True))
    return RoutineStep(
        "max_pool",
        "engine/max_pool",
        inputs={"x": (images, "f32")},
        outputs={
            "values": (dense(shape, dtypes.float32, True), "f32"),
            "indices": (dense(shape, dtypes.int32, True), "u32"),
        },
        workgroups=-(-prod(shape) // threads),
        constants={"threads": threads},
        parameters={
            "size": prod(shape),
            "taps": prod(taps),
            "start": start,
            **{f"origin{dim}": each for dim, each in enumerate(origin)},
            **{f"bound{dim}": each for dim, each in enumerate(bounds)},
        },
        patterns={
            "window_corner": window_walk(shape[:2], images.strides[:2], outputs, stride, spatial),
            "window_tap": window_walk([], [], taps, spacing, spatial)._replace(fixed=True),
        },
    )


def _with_simd(images: Array, window: Window) -> tuple[Array, Array]:
    planes, sizes = images.layout.shape[:2], images.layout.shape[2:]
    values = allocate(dense((*planes, *window.outputs), dtypes.float32, False))
    indices = allocate(dense(values.layout.shape, dtypes.int32, False))
    axes = chain.from_iterable(zip(*window, sizes, strict=True))
    numbers = packed(prod(planes), 4 * prod(sizes), 4 * prod(window.outputs), *axes)
    kernel(simd_pooling.max_pool, len(sizes))(numbers, images, values, indices)
    return values, indices


@dtypes.quietly
def _on_host(images: Array, window: Window) -> tuple[Array, Array]:
    layout = images.layout
    if suits(images):
        return _with_simd(elementwise.contiguous(images), window)
    if layout.gpu and layout.size:
        fallback.note("max_pool", layout.dtype)
    values = elementwise.values(images)
    plane = np.arange(prod(layout.shape[2:]), dtype=np.int32).reshape(1, 1, *layout.shape[2:])
    candidates, places = host_windows(values, window, 0), host_windows(plane, window, -1)
    best = np.zeros((*layout.shape[:2], *window.outputs), values.dtype)
    winners = np.full(best.shape, -1, np.int32)
    for tap in np.ndindex(window.kernel):
        item, place = candidates[:, :, *tap], places[:, :, *tap]
        wins = ((item > best) | (item != item) | (winners < 0)) & (place >= 0)
        best, winners = np.where(wins, item, best), np.where(wins, place, winners)
    return (
        transfer.from_values(best, layout.dtype, layout.gpu),
        transfer.from_values(np.maximum(winners, 0), dtypes.int32, layout.gpu),
    )
