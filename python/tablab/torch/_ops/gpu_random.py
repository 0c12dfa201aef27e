"""The GPU's own random numbers."""

from __future__ import annotations

from array import array

import numpy as np

from tablab._engine import transfer
from tablab._engine.layout import Shape
from tablab._engine.random import Stream as Stream
from tablab.torch._tensor import Tensor, wrap

_default = Stream()


def uniform(shape: Shape, stream: Stream | None = None) -> Tensor:
    return wrap((stream or _default).uniform(tuple(shape)))


def normal(shape: Shape, stream: Stream | None = None) -> Tensor:
    return wrap((stream or _default).normal(tuple(shape)))


def bits(shape: Shape, stream: Stream | None = None) -> Tensor:
    return wrap((stream or _default).bits(tuple(shape)))


def reserve() -> array[int]:
    return _default.reserve()


def manual_seed(seed: int) -> None:
    _default.seed, _default.draws = seed % 2**64, 0


def swap_stream(stream: Stream) -> Stream:
    """Make this the default, and give the one that was."""
    global _default
    before, _default = _default, stream
    return before


def initial_seed() -> int:
    return _default.seed


def get_state(stream: Stream | None = None) -> Tensor:
    """16 bytes: the seed, and the number of draws since."""
    stream = stream or _default
    return wrap(transfer.share(np.array([stream.seed, stream.draws], "<u8").view(np.uint8)))


def set_state(state: Tensor, stream: Stream | None = None) -> None:
    if state.nbytes != 16:
        raise RuntimeError(f"a GPU generator's state has 16 bytes, not {state.nbytes}")
    stream = stream or _default
    stream.seed, stream.draws = np.frombuffer(state.cpu().numpy().tobytes(), "<u8").tolist()
