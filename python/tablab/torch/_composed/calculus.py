"""Finite differences and the trapezoid rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._algorithms import calculus
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.support import Dims, reduced_dims, widen
from tablab.torch._facade import one_op
from tablab.torch._primitives import TENSORS
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor


@op()
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """The differences between neighbours along `dim`, taken `n` times."""
    if input.ndim == 0:
        raise RuntimeError("diff expects input to be at least one-dimensional")
    result = calculus.diff(TENSORS, input, wrap_dim(dim, input.ndim), n, prepend, append)
    return input.clone() if result is input else result


def _trapezoid_areas(y: Tensor, x: Tensor | None, dx: Any, dim: int) -> tuple[Tensor, int]:
    if y.dtype == torch.bool or (x is not None and x.dtype == torch.bool):
        raise RuntimeError("trapezoid: received a bool input, but bool is not supported")
    if x is not None and dx is not None:
        raise TypeError("trapezoid: give x or dx, not both")
    dim = wrap_dim(dim, y.ndim)
    if x is not None and x.ndim == 1 and len(x) != y.shape[dim]:
        raise RuntimeError("trapezoid: There must be one `x` value for each sample point")
    if x is not None and x.ndim != 1:
        x = x.reshape((1,) * (y.ndim - x.ndim) + tuple(x.shape))
    return calculus.doubled_areas(TENSORS, y, x, 1 if dx is None else dx, dim), dim


@op(method=False, aliases=("trapz",))
@one_op(rounds_once=True)
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: int = -1) -> Tensor:
    """The integral along `dim`, by the trapezoid rule."""
    doubled, dim = _trapezoid_areas(y, x, dx, dim)
    return doubled.sum(dim) / 2


@op(method=False)
@one_op(rounds_once=True)
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: int = -1
) -> Tensor:
    """The running integral along `dim`, by the trapezoid rule."""
    doubled, dim = _trapezoid_areas(y, x, dx, dim)
    return doubled.cumsum(dim) / 2


def _derivative(values: Tensor, spacing: Any, dim: int, edge_order: int) -> Tensor:
    values, dtype = widen(values)
    if not isinstance(spacing, Tensor):
        spacing = float(spacing)
    elif spacing.ndim:
        spacing, dtype = widen(spacing)[0], torch.promote_types(dtype, spacing.dtype)
    return calculus.gradient(TENSORS, values, spacing, dim, edge_order).to(dtype).contiguous()


@op(method=False)
def gradient(
    input: Tensor, *, spacing: Any = None, dim: Dims = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    """The slope of sampled values along each dimension, by central differences."""
    dims = reduced_dims(dim, input.ndim)
    if not isinstance(spacing, Sequence):
        spacing = [1 if spacing is None else spacing] * len(dims)
    if len(spacing) != len(dims):
        raise RuntimeError(f"torch.gradient expected {len(dims)} spacings, but got {len(spacing)}")
    pairs = zip(spacing, dims, strict=True)
    return tuple(_derivative(input, step, each, edge_order) for step, each in pairs)
