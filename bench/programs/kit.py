"""What programs share. peers/kit.js makes the same data and digests for JavaScript."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_PERIOD = 1_000_003
_DIGEST_SAMPLES = 256


def digest(values: Any) -> list[float]:
    """Entries spread from first to last, and the mean magnitude of all."""
    flat = np.asarray(values).reshape(-1)
    count = min(flat.size, _DIGEST_SAMPLES)
    picked = [flat[i * (flat.size - 1) // max(count - 1, 1)] for i in range(count)]
    blocks = range(0, flat.size, _PERIOD)
    total = sum(
        float(np.abs(flat[start : start + _PERIOD]).sum(dtype=np.float64)) for start in blocks
    )
    return [*map(float, picked), total / flat.size]


@dataclass(frozen=True)
class Trial:
    """A program that is ready to run.

    `step` does the work once. What it returns is kept until `wait` has returned, so a lazy
    runtime cannot drop the work. `wait` blocks until the GPU is done, if `step` does not.
    `result` turns the first step's output into the numbers that are checked.
    `notes` gives further figures after the timing. With `times_itself`, `step` returns seconds.
    """

    step: Callable[[], Any]
    wait: Callable[[], object] = lambda: None
    result: Callable[[Any], Sequence[float]] = digest
    notes: Callable[[], Mapping[str, float]] = dict
    times_itself: bool = False


@functools.cache
def _table() -> np.ndarray:
    bits = np.arange(_PERIOD, dtype=np.uint32)
    for multiplier in (0x9E3779B1, 0x85EBCA6B, 0xC2B2AE35):
        bits *= np.uint32(multiplier)
        bits ^= bits >> np.uint32(15)
    return (bits >> np.uint32(8)).astype(np.float32) / np.float32(1 << 23) - np.float32(1)


def uniform(name: str, shape: Sequence[int], scale: float = 1, offset: float = 0) -> np.ndarray:
    """float32 values within `offset` ± `scale`, seeded by `name`, with a long prime period."""
    start = functools.reduce(lambda seed, letter: (seed * 131 + ord(letter)) % _PERIOD, name, 0)
    count = math.prod(shape)
    period = np.roll(_table(), -start)[:count] * np.float32(scale) + np.float32(offset)
    return np.resize(period, count).reshape(shape)


def integers(name: str, shape: Sequence[int], high: int) -> np.ndarray:
    return ((uniform(name, shape).astype(np.float64) + 1) / 2 * high).astype(np.int64)


def parameter(name: str, shape: Sequence[int]) -> np.ndarray:
    """A starting value: matrices and filters scaled by fan-in, gains of one, small biases."""
    if len(shape) > 1:
        return uniform(name, shape, 1 / math.sqrt(math.prod(shape[1:])))
    return uniform(name, shape, 0.01, 1 if name.endswith("weight") else 0)
