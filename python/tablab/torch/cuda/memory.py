"""GPU memory: "allocated" is what tensors hold, and "reserved" adds the pool's spare buffers."""

from __future__ import annotations

from typing import Any

from tablab import _gpu
from tablab._gpu.errors import format_bytes as _format_bytes


def _figure(name: str) -> int:
    device = _gpu.current_device()
    if device is None:
        return 0
    device.flush_deferred()
    return int(getattr(device.pool, name))


def memory_allocated(device: Any = None) -> int:
    """The bytes that tensors hold on the GPU."""
    return _figure("bytes_in_use")


def max_memory_allocated(device: Any = None) -> int:
    """The most bytes that tensors have held on the GPU at once."""
    return _figure("peak_bytes_in_use")


def memory_reserved(device: Any = None) -> int:
    """The bytes that tensors and the buffer pool hold on the GPU."""
    return _figure("bytes_held")


def max_memory_reserved(device: Any = None) -> int:
    """The most bytes that tensors and the buffer pool have held at once."""
    return _figure("peak_bytes_held")


def memory_stats(device: Any = None) -> dict[str, int]:
    """The current and peak use of GPU memory, by PyTorch's keys."""
    return {
        "allocated_bytes.all.current": memory_allocated(),
        "allocated_bytes.all.peak": max_memory_allocated(),
        "reserved_bytes.all.current": memory_reserved(),
        "reserved_bytes.all.peak": max_memory_reserved(),
    }


def memory_summary(device: Any = None, abbreviated: bool = False) -> str:
    """The use of GPU memory, as text."""
    return "\n".join(f"{name}: {_format_bytes(count)}" for name, count in memory_stats().items())


def reset_peak_memory_stats(device: Any = None) -> None:
    """Start measuring the peaks of memory anew."""
    if (found := _gpu.current_device()) is not None:
        found.flush_deferred()
        found.pool.peak_bytes_in_use = found.pool.bytes_in_use
        found.pool.peak_bytes_held = found.pool.bytes_held


def empty_cache() -> None:
    """Give the GPU buffers that no tensor uses back to the browser."""
    if (device := _gpu.current_device()) is not None:
        device.flush_deferred()
        device.pool.trim()
        device.submit()
