"""What all transforms share. Each one draws its parameters, and then applies them."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np

from tablab.torch._random.generator import cpu_stream
from tablab.torch.nn import Module

# Returned by `_draw` to leave the input as it is.
UNCHANGED = object()


def chance(probability: float) -> bool:
    """The same draw as `torch.rand(1) < probability`, without making tensors."""
    return bool(cpu_stream(None).single() < probability)


def uniform(low: float, high: float) -> float:
    start = np.float32(low)
    width = np.float32(high) - start
    return float(np.float32(float(cpu_stream(None).single()) * float(width) + float(start)))


def below(limit: int) -> int:
    return cpu_stream(None).integer(0, limit)


class Transform(Module):
    def forward(self, img: Any) -> Any:
        drawn = self._draw(img)
        return img if drawn is UNCHANGED else self._transform(img, drawn)

    def _draw(self, image: Any) -> Any:
        return None

    def _transform(self, image: Any, drawn: Any) -> Any:
        raise NotImplementedError

    def extra_repr(self) -> str:
        names = inspect.signature(type(self).__init__).parameters
        return ", ".join(f"{name}={vars(self)[name]}" for name in names if name in vars(self))


class Sometimes(Transform):
    def __init__(self, p: float = 0.5) -> None:
        super().__init__()
        if not 0 <= p <= 1:
            raise ValueError("`p` should be a floating point value in the interval [0.0, 1.0].")
        self.p = p

    def _draw(self, image: Any) -> Any:
        return None if chance(self.p) else UNCHANGED
