"""Helpers for writing distributions."""

from __future__ import annotations

import numbers
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor


def broadcast_all(*values: Any) -> tuple[Tensor, ...]:
    """Numbers become tensors like the first tensor among the values."""
    like = next((value for value in values if isinstance(value, Tensor)), None)
    for value in values:
        if not isinstance(value, Tensor | numbers.Real):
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


def _sum_rightmost(value: Tensor, dims: int) -> Tensor:
    return value.sum(tuple(range(-dims, 0))) if dims else value
