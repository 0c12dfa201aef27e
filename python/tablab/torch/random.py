"""Seeding, and saving the state of the default generators."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

from tablab.torch._ops import gpu_random
from tablab.torch._random.generator import Generator, default_generator, fresh_seed
from tablab.torch._tensor import Tensor


def manual_seed(seed: Any) -> Generator:
    """Seed both devices."""
    default_generator.manual_seed(int(seed))
    gpu_random.manual_seed(default_generator.initial_seed())
    return default_generator


def seed() -> int:
    """Seed the generators unpredictably, and give that seed."""
    return manual_seed(fresh_seed()).initial_seed()


def initial_seed() -> int:
    """The seed that the CPU's generator started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the CPU's generator, as bytes in a tensor."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Restore the CPU's generator from `get_rng_state`."""
    default_generator.set_state(new_state)


@contextlib.contextmanager
def fork_rng(
    devices: Any = None, enabled: bool = True, device_type: str = "cuda"
) -> Iterator[None]:
    """Put the generators back as they were. An empty `devices` leaves out the GPU's."""
    cpu_state, gpu_state = get_rng_state(), gpu_random.get_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(cpu_state)
            if devices is None or list(devices):
                gpu_random.set_state(gpu_state)
