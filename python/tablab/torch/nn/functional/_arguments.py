"""Argument handling shared by the functions of this package."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab.torch._tensor import Tensor


def per_axis(value: Any, rank: int, name: str) -> tuple[int, ...]:
    """One integer for each spatial axis, from one integer or a sequence of them."""
    if type(value) is tuple and len(value) == rank:
        return value
    if not isinstance(value, list | tuple):
        return (operator.index(value),) * rank
    if len(value) not in (1, rank):
        raise RuntimeError(
            f"{name} must be a single int or a tuple of {rank} ints, but got {value}"
        )
    return tuple(value) * (rank // len(value))


def is_batched(input: Tensor, rank: int, name: str, error: type[Exception] = RuntimeError) -> bool:
    """Whether `input` has a batch axis before its channels and `rank` spatial axes."""
    if input.ndim == rank + 2:
        return True
    if input.ndim == rank + 1:
        return False
    raise error(
        f"Expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input to {name}{rank}d, "
        f"but got input of size: {list(input.shape)}"
    )


def table(values: NDArray[Any], like: Tensor) -> Tensor:
    """A constant beside `like`: indices as int64, masks as bool, weights in its dtype."""
    dtype = {"b": torch.bool, "f": like.dtype}.get(values.dtype.kind, torch.int64)
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=like.device)


def along(values: Tensor, dim: int, ndim: int) -> Tensor:
    """A vector shaped to broadcast along `dim` of a tensor with `ndim` dimensions."""
    return values.reshape(values.shape[0], *(1,) * (ndim - 1 - dim % ndim))


def widened(input: Tensor) -> Tensor:
    """Half types as float32, so that a chain of ops rounds once, at its end."""
    dtype = input.dtype
    return input.float() if dtype is torch.float16 or dtype is torch.bfloat16 else input


def require_floating(input: Tensor, name: str) -> None:
    if not (input.is_floating_point() or input.is_complex()):
        raise NotImplementedError(f'"{name}" is not implemented for {input.dtype}')


def apply(function: Callable[[Tensor], Tensor], input: Tensor, inplace: bool = False) -> Tensor:
    """An elementwise `function` of `input`, rounded once, and written back if `inplace`."""
    wide = widened(input)
    if not inplace:
        return function(input) if wide is input else function(wide).to(input.dtype)
    # The backward pass needs the values that are about to be overwritten.
    return input.copy_(function(wide.clone() if wide.requires_grad else wide))
