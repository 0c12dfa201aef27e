"""The numbers that transforms draw through one-element tensors, without making the tensors."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

import tablab.torch as torch
from tablab.torch._random.generator import cpu_stream


def _is_single() -> bool:
    """Other dtypes take other bits of the stream."""
    return torch.get_default_dtype() is torch.float32


def fraction() -> np.float32 | float:
    """`torch.rand(1)`. Like the tensor, it rounds a Python float that it is compared with."""
    return np.float32(cpu_stream(None).single()) if _is_single() else float(torch.rand(1))


def uniform(low: float, high: float) -> float:
    """`torch.empty(1).uniform_(low, high)`."""
    if not (_is_single() and low <= high):
        return float(torch.empty(1).uniform_(low, high))
    start = np.float32(low)
    width = np.float32(high) - start
    return float(np.float32(float(cpu_stream(None).single()) * float(width) + float(start)))


def below(limit: int) -> int:
    """`torch.randint(limit, ())`."""
    return cpu_stream(None).integer(0, limit) if limit > 0 else int(torch.randint(limit, ()))


def logs(values: Sequence[float]) -> list[float]:
    return list(np.log(np.array(values, np.float32 if _is_single() else float)).tolist())


def exp(value: float) -> float:
    return float(np.exp(np.float32(value) if _is_single() else value))
