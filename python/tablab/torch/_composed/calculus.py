"""Finite differences and the trapezoid rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.support import Dims, along, reduced_dims, widen
from tablab.torch._facade import one_op
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor


def _neighbours(tensor: Tensor, dim: int) -> tuple[Tensor, Tensor]:
    """All but the last, and all but the first."""
    length = tensor.size(dim)
    count = max(length - 1, 0)
    return tensor.narrow(dim, 0, count), tensor.narrow(dim, length - count, count)


@op()
def diff(
    input: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    if input.ndim == 0:
        raise RuntimeError("diff expects input to be at least one-dimensional")
    if n < 0:
        raise RuntimeError(f"order must be non-negative but got {n}")
    if n == 0:
        return input.clone()
    if prepend is not None or append is not None:
        input = torch.cat([part for part in (prepend, input, append) if part is not None], dim)
    for _ in range(min(n, input.size(dim))):
        before, after = _neighbours(input, dim)
        input = after != before if input.dtype == torch.bool else after - before
    return input


def _trapezoid_areas(y: Tensor, x: Tensor | None, dx: Any, dim: int) -> tuple[Tensor, int]:
    if y.dtype == torch.bool or (x is not None and x.dtype == torch.bool):
        raise RuntimeError("trapezoid: received a bool input, but bool is not supported")
    if x is not None and dx is not None:
        raise TypeError("trapezoid: give x or dx, not both")
    dim = wrap_dim(dim, y.ndim)
    left, right = _neighbours(y, dim)
    if x is None:
        return (left + right) * (1 if dx is None else dx), dim
    if x.ndim == 1:
        if len(x) != y.shape[dim]:
            raise RuntimeError("trapezoid: There must be one `x` value for each sample point")
        x = along(x, dim, y.ndim)
    x = x.reshape((1,) * (y.ndim - x.ndim) + tuple(x.shape))
    return (left + right) * diff(x, dim=dim), dim


@op(method=False, aliases=("trapz",))
@one_op(rounds_once=True)
def trapezoid(y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: int = -1) -> Tensor:
    doubled, dim = _trapezoid_areas(y, x, dx, dim)
    return doubled.sum(dim) / 2


@op(method=False)
@one_op(rounds_once=True)
def cumulative_trapezoid(
    y: Tensor, x: Tensor | None = None, *, dx: Any = None, dim: int = -1
) -> Tensor:
    doubled, dim = _trapezoid_areas(y, x, dx, dim)
    return doubled.cumsum(dim) / 2


def _derivative(values: Tensor, spacing: Any, dim: int, edge_order: int) -> Tensor:
    """The slope of the parabola through each point and its two neighbours."""
    if values.shape[dim] <= edge_order:
        raise RuntimeError(
            "torch.gradient expected each dimension size to be at least edge_order+1"
        )
    values, dtype = widen(values.movedim(dim, -1))
    if isinstance(spacing, Tensor) and spacing.ndim:
        if spacing.shape != values.shape[-1:]:
            raise RuntimeError("torch.gradient expected one coordinate for each point")
        steps, dtype = diff(widen(spacing)[0]), torch.promote_types(dtype, spacing.dtype)
        before, after = _neighbours(steps, 0)
        weight = before / (before + after)
        first_weight, last_weight = weight[:1], 1 - weight[-1:]
    else:
        steps = spacing
        weight = first_weight = last_weight = 0.5  # type: ignore[assignment]
    slopes = diff(values) / steps
    bends = diff(slopes)
    first, last = slopes[..., :1], slopes[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * first_weight, last + bends[..., -1:] * last_weight
    return (
        torch.cat([first, slopes[..., :-1] + bends * weight, last], -1)
        .movedim(-1, dim)
        .to(dtype)
        .contiguous()
    )


@op(method=False)
def gradient(
    input: Tensor, *, spacing: Any = None, dim: Dims = None, edge_order: int = 1
) -> tuple[Tensor, ...]:
    if edge_order not in (1, 2):
        raise RuntimeError("torch.gradient only supports edge_order=1 and edge_order=2.")
    dims = reduced_dims(dim, input.ndim)
    if not isinstance(spacing, Sequence):
        spacing = [1 if spacing is None else spacing] * len(dims)
    if len(spacing) != len(dims):
        raise RuntimeError(f"torch.gradient expected {len(dims)} spacings, but got {len(spacing)}")
    pairs = zip(spacing, dims, strict=True)
    return tuple(_derivative(input, step, each, edge_order) for step, each in pairs)
