"""The numbers that transforms draw through one-element tensors, without making the tensors."""

from __future__ import annotations

import numpy as np

from tablab.torch._random.generator import cpu_stream


def chance(probability: float) -> bool:
    """`torch.rand(1) < probability`."""
    return bool(cpu_stream(None).single() < probability)


def uniform(low: float, high: float) -> float:
    """`torch.empty(1).uniform_(low, high)`."""
    start = np.float32(low)
    width = np.float32(high) - start
    return float(np.float32(float(cpu_stream(None).single()) * float(width) + float(start)))


def below(limit: int) -> int:
    """`torch.randint(limit, ())`."""
    return cpu_stream(None).integer(0, limit)
