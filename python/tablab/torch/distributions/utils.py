"""Helpers for writing distributions."""

from __future__ import annotations

import functools
import math
import numbers
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._engine.dtypes import DType
from tablab.torch._tensor import Tensor


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Numbers become tensors like the first tensor among the values."""
    like = next((value for value in values if isinstance(value, Tensor)), None)
    for value in values:
        if not isinstance(value, (Tensor, numbers.Real)):
            raise ValueError("Input arguments must all be numbers or tensors.")
    dtype = torch.get_default_dtype() if like is None else like.dtype
    device = None if like is None else like.device
    tensors = [
        v if isinstance(v, Tensor) else torch.full((), v, dtype=dtype, device=device)
        for v in values
    ]
    return tuple(torch.broadcast_tensors(*tensors))


def clamp_probs(probs: Tensor) -> Tensor:
    eps = torch.finfo(probs.dtype).eps
    return probs.clamp(min=eps, max=1 - eps)


def logits_to_probs(logits: Tensor, is_binary: bool = False) -> Tensor:
    return logits.sigmoid() if is_binary else logits.softmax(-1)


def probs_to_logits(probs: Tensor, is_binary: bool = False) -> Tensor:
    probs = clamp_probs(probs)
    return probs.log() - torch.log1p(-probs) if is_binary else probs.log()


def _standard_normal(shape: Sequence[int], dtype: DType, device: torch.device | str) -> Tensor:
    return torch.randn(shape, dtype=dtype, device=device)


def _sum_rightmost(value: Tensor, dims: int) -> Tensor:
    return value.sum(tuple(range(-dims, 0))) if dims else value


def tril_matrix_to_vec(mat: Tensor, diag: int = 0) -> Tensor:
    """The elements on and below a diagonal, row by row."""
    rows, columns = torch.tril_indices(mat.shape[-2], mat.shape[-1], diag, device=mat.device)
    return mat[..., rows, columns]


def vec_to_tril_matrix(vec: Tensor, diag: int = 0) -> Tensor:
    """The square matrix that `tril_matrix_to_vec` would make this vector of."""
    count = vec.shape[-1]
    length = (math.isqrt(1 + 8 * count) - 1) // 2
    for side in range(max(length - diag, 0), length + abs(diag) + 1):
        rows, columns = torch.tril_indices(side, side, diag, device=vec.device)
        if len(rows) == count:
            matrix = vec.new_zeros((*vec.shape[:-1], side, side))
            matrix[..., rows, columns] = vec
            return matrix
    raise ValueError(f"{count} elements do not fill a lower triangle up to diagonal {diag}")


class lazy_property(functools.cached_property[Any]):
    """Computed once, with its gradient even if first asked for while sampling."""

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        with torch.enable_grad():
            return super().__get__(instance, owner)
