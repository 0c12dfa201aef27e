"""Dropout. On "cpu" the masks come from PyTorch's random stream."""

from __future__ import annotations

import warnings
from collections.abc import Sequence

import tablab.torch as torch
from tablab.torch._graph import user_level
from tablab.torch._ops import gpu_random
from tablab.torch._ops.derivatives import DROPOUT
from tablab.torch._tensor import Tensor

__all__ = [
    "alpha_dropout",
    "dropout",
    "dropout1d",
    "dropout2d",
    "dropout3d",
    "feature_alpha_dropout",
]

# The value at which SELU saturates, negated.
_SELU_FLOOR = 1.7580993408473766


def _is_active(input: Tensor, p: float, training: bool) -> bool:
    if not 0.0 <= p <= 1.0:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    return bool(training and p > 0 and input.numel())


def _keep_mask(input: Tensor, p: float, shape: Sequence[int] | None) -> Tensor:
    """Nonzero with probability `1 - p`, for each element or in the given shape."""
    if input.is_cuda:
        return gpu_random.uniform(tuple(input.shape if shape is None else shape)) >= p
    return (torch.empty_like(input) if shape is None else input.new_empty(shape)).bernoulli_(1 - p)


def _drop(input: Tensor, p: float, inplace: bool, shape: Sequence[int] | None = None) -> Tensor:
    if p == 1:
        return input.mul_(0) if inplace else input * 0
    keep = _keep_mask(input, p, shape)
    scale = 1 / (1 - p)
    if inplace:
        return input.mul_(keep).mul_(scale)
    is_plain = input.is_cuda and input.is_floating_point()
    return DROPOUT.call(input, keep, scale) if is_plain else input * keep * scale


def _channel_shape(input: Tensor, leading: int = 2) -> tuple[int, ...]:
    if input.ndim < leading:
        raise RuntimeError("Feature dropout requires at least 2 dimensions in the input")
    return (*input.shape[:leading], *(1,) * (input.ndim - leading))


def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p` and scale the rest to keep the mean."""
    return _drop(input, p, inplace) if _is_active(input, p, training) else input


def dropout1d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero whole channels of sequences."""
    if input.ndim not in (2, 3):
        raise RuntimeError(
            f"dropout1d: Expected 2D or 3D input, but received a {input.ndim}D input."
        )
    if not _is_active(input, p, training):
        return input
    return _drop(input, p, inplace, _channel_shape(input, input.ndim - 1))


def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero whole channels of images. The first two dimensions are always batch and channel."""
    if input.ndim != 4:
        warnings.warn(
            f"dropout2d: Received a {input.ndim}-D input, "
            "and will drop along its first two dimensions.",
            stacklevel=user_level(),
        )
    if not _is_active(input, p, training):
        return input
    return _drop(input, p, inplace, _channel_shape(input))


def dropout3d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """Zero whole channels of volumes."""
    if not _is_active(input, p, training):
        return input
    return _drop(input, p, inplace, _channel_shape(input, 2 if input.ndim == 5 else 1))


def _alpha_drop(input: Tensor, p: float, inplace: bool, shape: Sequence[int] | None) -> Tensor:
    if p == 1:
        return _drop(input, p, inplace)
    keep = _keep_mask(input, p, shape).to(input.dtype)
    scale = ((_SELU_FLOOR**2 * p + 1) * (1 - p)) ** -0.5
    shift = (keep - 1) * (_SELU_FLOOR * scale) + _SELU_FLOOR * scale * p
    return input.mul_(keep * scale).add_(shift) if inplace else input * (keep * scale) + shift


def alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """Dropout that keeps the zero mean and unit variance of SELU activations."""
    return _alpha_drop(input, p, inplace, None) if _is_active(input, p, training) else input


def feature_alpha_dropout(
    input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False
) -> Tensor:
    """`alpha_dropout` of whole channels."""
    if not _is_active(input, p, training):
        return input
    return _alpha_drop(input, p, inplace, _channel_shape(input))
