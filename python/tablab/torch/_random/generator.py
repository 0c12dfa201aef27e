"""Generators, and the default one of each device."""

from __future__ import annotations

import operator
import os
import struct
from typing import Any

import numpy as np
from tablab.torch._device import device as Device
from tablab.torch._ops import gpu_random
from tablab.torch._tensor import Tensor

import tablab.torch as torch
from tablab.torch._random.mersenne import Mersenne

# What PyTorch gives a generator that was never seeded.
_FIRST_SEED = 67280421310721
# The seed and a counter, as in CUDA's state.
_GPU_STATE = struct.Struct("<QQ")


def _unsigned(seed: Any) -> int:
    seed = operator.index(seed)
    if not -(1 << 63) <= seed < 1 << 64:
        raise ValueError(f"Overflow when unpacking the seed {seed}, which needs over 64 bits")
    return int(seed % (1 << 64))


def fresh_seed() -> int:
    return int.from_bytes(os.urandom(8))


def _as_tensor(state: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(state, np.uint8).copy())


def gpu_state(stream: gpu_random.Stream | None = None) -> Tensor:
    return _as_tensor(_GPU_STATE.pack(*gpu_random.get_state(stream)))


def set_gpu_state(state: Tensor, stream: gpu_random.Stream | None = None) -> None:
    if state.nbytes != _GPU_STATE.size:
        raise RuntimeError(f"Expected an RNG state of size {_GPU_STATE.size}, got {state.nbytes}")
    seed, draws = _GPU_STATE.unpack(state.cpu().numpy().tobytes())
    gpu_random.set_state((seed, draws), stream)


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
        if self.device.type == "cpu":
            return _as_tensor(self._started().state())
        return gpu_state(self._started())

    def set_state(self, new_state: Tensor) -> Generator:
        if not isinstance(new_state, Tensor) or new_state.dtype is not torch.uint8:
            raise TypeError("RNG state must be a torch.ByteTensor")
        if self.device.type == "cpu":
            self._started().restore(new_state.cpu().numpy().tobytes())
        else:
            set_gpu_state(new_state, self._started())
        self._seed = self._stream.seed
        return self

    def clone_state(self) -> Generator:
        return Generator(self.device).set_state(self.get_state())

    def __reduce__(self) -> tuple[Any, ...]:
        return Generator, (self.device,), (self._seed, None, self.get_state())

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.set_state(state[2])


default_generator = Generator().manual_seed(fresh_seed())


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
