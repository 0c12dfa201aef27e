"""Tensor ops as the primitives of `tablab._algorithms`, which thereby have gradients."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._algorithms.primitives import Primitives
from tablab.torch._tensor import Tensor


class _TensorPrimitives(Primitives[Tensor]):
    error = RuntimeError

    def is_bool(self, a: Tensor) -> bool:
        return a.dtype is torch.bool

    def cast(self, a: Tensor, like: Tensor) -> Tensor:
        return a.to(like.dtype)

    def permute(self, a: Tensor, axes: Sequence[int]) -> Tensor:
        return a.permute(axes)

    def broadcast(self, a: Tensor, shape: Sequence[int]) -> Tensor:
        return a.expand(shape)

    def diagonal(self, a: Tensor, first: int, second: int) -> Tensor:
        return a.diagonal(0, first, second)

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        return torch.cat(parts, axis)

    def take(self, a: Tensor, places: NDArray[np.intp], axis: int) -> Tensor:
        return a.index_select(axis, torch.tensor(places, dtype=torch.int64, device=a.device))

    def sum(self, a: Tensor, axes: Sequence[int]) -> Tensor:
        return a.sum(axes)

    def narrow(self, a: Tensor, axis: int, start: int, count: int) -> Tensor:
        return a.narrow(axis, start, count)

    def split(self, a: Tensor, axis: int, counts: Sequence[int]) -> Sequence[Tensor]:
        return tuple(a.split(counts, axis))


TENSORS = _TensorPrimitives()
