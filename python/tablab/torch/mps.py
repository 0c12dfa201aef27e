"""The GPU, under the name that programs written on a Mac use for it."""

from tablab.torch.cuda import (
    device_count,
    empty_cache,
    get_device_properties,
    get_rng_state,
    is_available,
    manual_seed,
    set_per_process_memory_fraction,
    set_rng_state,
    synchronize,
)
from tablab.torch.cuda import memory_allocated as current_allocated_memory
from tablab.torch.cuda import memory_reserved as driver_allocated_memory

__all__ = [
    "current_allocated_memory",
    "device_count",
    "driver_allocated_memory",
    "empty_cache",
    "get_rng_state",
    "is_available",
    "manual_seed",
    "recommended_max_memory",
    "set_per_process_memory_fraction",
    "set_rng_state",
    "synchronize",
]


def recommended_max_memory() -> int:
    """The size of the largest buffer, which is all that WebGPU tells."""
    return int(get_device_properties().total_memory)
