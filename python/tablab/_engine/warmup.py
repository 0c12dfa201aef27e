"""Compiles, ahead of use, the kernels that nearly every program starts with."""

from __future__ import annotations

from tablab import _gpu
from tablab._engine import (
    contraction,
    dtypes,
    elementwise,
    matmul,
    operation_trials,
    reduction,
    self_check,
    tape,
    tile_trials,
    transfer,
    views,
)
from tablab._engine.layout import dense

_SIDE = 256


def warm_up() -> int:
    """Start the compiles and return how many kernels there are. Nothing is dispatched."""
    tape.flush()
    x, y = (transfer.empty(dense((_SIDE, _SIDE), dtypes.float32, True)) for _ in range(2))
    programs = [
        lambda: elementwise.full(x.layout, 0.0),
        lambda: elementwise.apply("add", x, y),
        lambda: elementwise.apply("mul", x, y),
        lambda: elementwise.apply("mul", x, 2.0),
        lambda: elementwise.contiguous(views.swap(x, 0, 1)),
        lambda: reduction.reduce("add", x, (0, 1)),
        lambda: matmul.matmul(x, y),
    ]
    tape.flush()
    with self_check.postponed():
        shaders = {shader for program in programs for shader in tape.rehearse(program)}
        tile, _ = contraction.tiling(dtypes.float32, False, 1, _SIDE, _SIDE, _SIDE)
    shaders.update(tile_trials.shaders_for(tile) if tile else ())
    shaders.add(operation_trials.shader_for("f32"))
    device = _gpu.get_device()
    for shader in shaders:
        device.pipelines.prepare(shader)
    device.submit()
    return len(shaders)
