"""Generators, and the default one of each device."""

from __future__ import annotations

import operator
import os
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._device import device as Device
from tablab.torch._ops import gpu_random
from tablab.torch._random.mersenne import Mersenne
from tablab.torch._tensor import Tensor

# What PyTorch gives a generator that was never seeded.
_FIRST_SEED = 67280421310721


def _unsigned(seed: Any) -> int:
    seed = operator.index(seed)
    if not -(1 << 63) <= seed < 1 << 64:
        raise ValueError(f"Overflow when unpacking the seed {seed}, which needs over 64 bits")
    return int(seed % (1 << 64))


def fresh_seed() -> int:
    return int.from_bytes(os.urandom(8))


class Generator:
    def __init__(self, device: Any = "cpu") -> None:
        self.device = Device(device)
        self.manual_seed(_FIRST_SEED)

    def manual_seed(self, seed: int) -> Generator:
        self._seed = _unsigned(seed)
        # Made on first use, which keeps numpy.random out of `import torch`.
        self._stream: Any = None
        return self

    def seed(self) -> int:
        return self.manual_seed(fresh_seed()).initial_seed()

    def initial_seed(self) -> int:
        return self._seed

    def _started(self) -> Any:
        if self._stream is None:
            self._stream = (Mersenne if self.device.type == "cpu" else gpu_random.Stream)(
                self._seed
            )
        return self._stream

    def _swap_stream(self, stream: Mersenne) -> Any:
        previous = self._started()
        self._stream, self._seed = stream, stream.seed
        return previous

    def get_state(self) -> Tensor:
        if self.device.type != "cpu":
            return gpu_random.get_state(stream=self._started())
        return torch.from_numpy(np.frombuffer(self._started().state(), np.uint8).copy())

    def set_state(self, new_state: Tensor) -> Generator:
        if not isinstance(new_state, Tensor) or new_state.dtype is not torch.uint8:
            raise TypeError("RNG state must be a torch.ByteTensor")
        if self.device.type == "cpu":
            self._started().restore(new_state.cpu().numpy().tobytes())
        else:
            gpu_random.set_state(new_state, stream=self._started())
        self._seed = self._stream.seed
        return self

    def clone_state(self) -> Generator:
        return Generator(self.device).set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self.device,), (self._seed, None, self.get_state())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.set_state(state[2])


default_generator: Generator = Generator().manual_seed(fresh_seed())


def _stream_of(generator: Generator, device_type: str) -> Any:
    if generator.device.type != device_type:
        raise RuntimeError(
            f"Expected a '{device_type}' device type for generator but found "
            f"'{generator.device.type}'"
        )
    return generator._started()


def cpu_stream(generator: Generator | None) -> Mersenne:
    stream: Mersenne = _stream_of(generator or default_generator, "cpu")
    return stream


def gpu_stream(generator: Generator | None) -> Any:
    return None if generator is None else _stream_of(generator, "cuda")
