"""The GPU, under the name that programs written on a Mac use for it."""

from tablab.torch.cuda import device_count, empty_cache, is_available, manual_seed, synchronize
from tablab.torch.cuda import memory_allocated as current_allocated_memory

__all__ = [
    "current_allocated_memory",
    "device_count",
    "empty_cache",
    "is_available",
    "manual_seed",
    "synchronize",
]
