"""The cache of compiled shaders."""

from __future__ import annotations

from collections.abc import Callable as _Callable

from tablab import _gpu
from tablab._gpu.pipelines import PipelineEvent, PipelineStats

__all__ = ["PipelineEvent", "PipelineStats", "clear", "stats", "subscribe", "warmup"]


def stats() -> PipelineStats:
    device = _gpu.find_device()
    if device is None:
        return PipelineStats(0, 0, 0, 0, 0, 0, 0, 0.0)
    device.flush_deferred()
    return device.pipelines.stats()


def warmup() -> int:
    """Start compiling common kernels in the background, and return how many they are."""
    if _gpu.find_device() is None:
        return 0
    from tablab._engine.warmup import warm_up

    return warm_up()


def clear() -> None:
    """Free every compiled shader. Each is compiled again when it is next needed."""
    device = _gpu.find_device()
    if device is not None:
        device.flush_deferred()
        device.pipelines.shrink(0)
        device.submit()


def subscribe(listener: _Callable[[PipelineEvent], object]) -> _Callable[[], None]:
    """Call `listener` on each hit, miss, compile, eviction and error. Returns how to stop.

    "compiled" and "error" arrive at the next wait for the GPU.
    """
    return _gpu.get_device().pipelines.subscribe(listener)
