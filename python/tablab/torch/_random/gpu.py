"""Draws on the GPU, from its own counter-based generator."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._ops import gpu_random
from tablab.torch._random.generator import Generator, gpu_stream
from tablab.torch._tensor import Tensor

_INT64_MAX = (1 << 63) - 1


def bits(shape: Sequence[int], generator: Generator | None) -> Tensor:
    return gpu_random.bits(tuple(shape), stream=gpu_stream(generator))


def uniform(shape: Sequence[int], dtype: Any, generator: Generator | None) -> Tensor:
    """Values in [0, 1), with enough bits for `dtype`: float64 for that, else float32."""
    if dtype is torch.float64:
        return (bits(shape, generator) & ((1 << 53) - 1)).double() * 2.0**-53
    return gpu_random.uniform(tuple(shape), stream=gpu_stream(generator))


def normal(shape: Sequence[int], dtype: Any, generator: Generator | None) -> Tensor:
    if dtype is torch.float64:
        radius = torch.sqrt(-2 * torch.log1p(-uniform(shape, dtype, generator)))
        return radius * torch.cos(2 * math.pi * uniform(shape, dtype, generator))
    return gpu_random.normal(tuple(shape), stream=gpu_stream(generator))


def integers(shape: Sequence[int], low: int, high: int, generator: Generator | None) -> Tensor:
    span = high - low
    draws = bits(shape, generator)
    if span <= _INT64_MAX:
        return (draws & _INT64_MAX) % span + low
    if span == 1 << 63:
        return (draws & _INT64_MAX) + low
    # Over half of all int64 values are in range, so a few redraws replace those that are not.
    while (outside := (draws < low) | (draws > high - 1)).any():
        draws = torch.where(outside, bits(shape, generator), draws)
    return draws
