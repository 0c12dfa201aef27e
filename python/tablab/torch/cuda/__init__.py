"""The GPU, under the name that PyTorch programs use for it."""

from __future__ import annotations

import importlib
import sys
import time
from contextlib import AbstractContextManager, nullcontext
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from tablab import _gpu, gpu
from tablab._gpu.errors import OutOfMemoryError as OutOfMemoryError
from tablab.torch._absent import absent_class as _absent_class
from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch._device import resolve as _resolve
from tablab.torch._ops import gpu_random as _random
from tablab.torch._ops.creation import legacy_types as _legacy_types
from tablab.torch._registry import renamed as _renamed
from tablab.torch._tensor import Tensor
from tablab.torch.cuda.memory import empty_cache as empty_cache
from tablab.torch.cuda.memory import max_memory_allocated as max_memory_allocated
from tablab.torch.cuda.memory import max_memory_reserved as max_memory_reserved
from tablab.torch.cuda.memory import memory_allocated as memory_allocated
from tablab.torch.cuda.memory import memory_reserved as memory_reserved
from tablab.torch.cuda.memory import memory_stats as memory_stats
from tablab.torch.cuda.memory import memory_summary as memory_summary
from tablab.torch.cuda.memory import reset_peak_memory_stats as reset_peak_memory_stats

globals().update(_legacy_types("torch.cuda", True))

# Their older names.
memory_cached = _renamed(memory_reserved, "memory_cached")
max_memory_cached = _renamed(max_memory_reserved, "max_memory_cached")
reset_max_memory_allocated = _renamed(reset_peak_memory_stats, "reset_max_memory_allocated")
reset_max_memory_cached = _renamed(reset_peak_memory_stats, "reset_max_memory_cached")


def is_available() -> bool:
    """Whether there is a GPU to use."""
    return gpu.is_available()


def is_initialized() -> bool:
    """Whether the GPU has been opened."""
    return _gpu.current_device() is not None


def init() -> None:
    """Open the GPU now, and not at its first use."""
    _gpu.get_device()


def device_count() -> int:
    """1 where there is a GPU, and else 0."""
    return int(is_available())


def current_device() -> int:
    """0, the number of the one GPU."""
    init()
    return 0


def set_device(device: Any) -> None:
    """Choose the GPU. There is only number 0."""
    _resolve(device)


def device(device: Any) -> AbstractContextManager[None]:
    """A context that chooses the GPU. There is only number 0."""
    set_device(device)
    return nullcontext()


def synchronize(device: Any = None) -> None:
    """Wait until the GPU has done all the work given to it."""
    gpu.synchronize()


def get_device_name(device: Any = None) -> str:
    """The GPU's name, as far as the browser tells it."""
    return _gpu.get_device().adapter.name


def get_device_capability(device: Any = None) -> tuple[int, int]:
    """No CUDA feature level applies."""
    return 0, 0


def get_device_properties(device: Any = None) -> SimpleNamespace:
    """WebGPU hides the hardware: `total_memory` is the largest buffer's, and 0 is for unknown."""
    largest = _gpu.get_device().max_buffer_bytes
    unknown = dict.fromkeys(("major", "minor", "memory_bus_width", "memory_clock_rate"), 0)
    return SimpleNamespace(name=get_device_name(), total_memory=largest, **unknown)


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """Whether bfloat16 tensors work on the GPU."""
    return including_emulation and is_available()


def mem_get_info(device: Any = None) -> tuple[int, int]:
    """Free and total bytes. WebGPU tells neither, so the total is the largest buffer's size."""
    total = _gpu.get_device().max_buffer_bytes
    return max(total - memory_allocated(), 0), total


def set_per_process_memory_fraction(fraction: float, device: object = None) -> None:
    """Has no effect: the browser decides how much memory a tab gets."""


def ipc_collect() -> None:
    """No memory is shared with another process."""


def is_current_stream_capturing() -> bool:
    """False, since there are no CUDA graphs."""
    return False


def manual_seed(seed: int) -> None:
    """Seed the GPU's generator."""
    _random.manual_seed(int(seed))


manual_seed_all = _renamed(manual_seed, "manual_seed_all")


def initial_seed() -> int:
    """The seed that the GPU's generator started from."""
    return _random.initial_seed()


def get_rng_state(device: Any = "cuda") -> Tensor:
    """The state of the GPU's generator, as bytes in a tensor."""
    return _random.get_state()


def set_rng_state(new_state: Tensor, device: Any = "cuda") -> None:
    """Restore the GPU's generator from `get_rng_state`."""
    _random.set_state(new_state)


def get_rng_state_all() -> list[Tensor]:
    """A list with the one GPU's `get_rng_state`."""
    return [get_rng_state() for _ in range(device_count())]


def set_rng_state_all(new_states: list[Tensor]) -> None:
    """Restore the GPU's generator from `get_rng_state_all`."""
    for number, state in enumerate(new_states):
        set_rng_state(state, number)


class Event:
    """Recording one waits for the GPU, so the time between two covers the work between them."""

    def __init__(self, enable_timing: bool = False, blocking: bool = False) -> None:
        self._seconds: float | None = None

    def record(self, stream: Any = None) -> None:
        synchronize()
        self._seconds = time.perf_counter()

    def synchronize(self) -> None:
        pass

    def query(self) -> bool:
        return True

    def elapsed_time(self, end_event: Event) -> float:
        if self._seconds is None or end_event._seconds is None:
            raise RuntimeError("Both events must be recorded before calculating elapsed time.")
        return (end_event._seconds - self._seconds) * 1000


class Stream:
    """WebGPU has one queue, so all streams are the same and work runs in program order."""

    def __init__(self, device: Any = None, priority: int = 0) -> None:
        pass

    def synchronize(self) -> None:
        synchronize()

    def wait_stream(self, stream: Stream) -> None:
        pass


def current_stream(device: Any = None) -> Stream:
    """The one stream, in which all GPU work runs in order."""
    return Stream()


default_stream = _renamed(current_stream, "default_stream")
CUDAGraph = graph = _absent_class(
    "CUDAGraph", "tablab has no CUDA graphs. It replays repeated work by itself"
)


class StreamContext(nullcontext[None]):
    def __init__(self, stream: Stream | None) -> None:
        super().__init__()


stream = StreamContext


def _load(name: str) -> Any:
    if name in ("amp", "sparse"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module 'torch.cuda' has no attribute '{name}' in tablab")


if TYPE_CHECKING:
    from tablab.torch.cuda import amp as amp
else:
    __getattr__ = _load


_add_submodules(__name__, {"random": sys.modules[__name__]})
