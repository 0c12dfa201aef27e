"""Reductions and scans."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.support import (
    Dims,
    DType,
    drop_dims,
    positions,
    reduced_dims,
    require_inexact,
    widen,
)
from tablab.torch._facade import one_op
from tablab.torch._graph import record
from tablab.torch._ops.reductions import running_extreme
from tablab.torch._registry import op, result_tuple
from tablab.torch._tensor import Tensor

_Aminmax = result_tuple("aminmax", "min", "max")
_Cummax = result_tuple("cummax", "values", "indices")
_Cummin = result_tuple("cummin", "values", "indices")


@op()
def aminmax(input: Tensor, *, dim: int | None = None, keepdim: bool = False) -> Any:
    """The smallest and the largest value, over `dim` or everything."""
    dims = () if dim is None else dim
    return _Aminmax((input.amin(dims, keepdim), input.amax(dims, keepdim)))


@op()
def count_nonzero(input: Tensor, dim: Dims = None) -> Tensor:
    """How many elements are not zero, over `dim` or everything."""
    return (input != 0).sum(dim)


@op()
def nansum(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """As `sum`, leaving NaN out."""
    is_missing = input.isnan()
    if input.requires_grad:
        with torch.no_grad():
            kept = input.masked_fill(is_missing, 0)
        record(kept, "NansumBackward0", (input,), _nansum_rule, (is_missing,))
    else:
        kept = input.masked_fill(is_missing, 0)
    return kept.sum(dim, keepdim, dtype=dtype)


def _nansum_rule(grad: Tensor, needs: Sequence[bool], is_missing: Tensor) -> tuple[Tensor]:
    """As in PyTorch, the infinite gradient of an empty mean shows as NaN, and no tangent does."""
    return (torch.where(is_missing, grad.detach() * 0, grad),)


@op()
def nanmean(
    input: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: DType | None = None
) -> Tensor:
    """As `mean`, leaving NaN out."""
    require_inexact("nanmean()", input)
    x, dtype = widen(input if dtype is None else input.to(dtype))
    return (nansum(x, dim, keepdim) / (~x.isnan()).sum(dim, keepdim)).to(dtype)


@op()
@one_op("LogsumexpBackward0")
def logsumexp(input: Tensor, dim: Dims, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(input)))` over `dim`, without overflow."""
    x, dtype = widen(input)
    dims = reduced_dims(dim, x.ndim)
    if x.numel() == 0:
        return x.exp().sum(dims, keepdim).log().to(dtype)
    largest = x.detach().real.amax(dims, keepdim=True)
    shift = largest.masked_fill(largest.isinf(), 0)
    result = (x - shift).exp().sum(dims, keepdim=True).log() + shift
    return drop_dims(result, dims, keepdim).to(dtype)


def _running_extreme(input: Tensor, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    dim = wrap_dim(dim, input.ndim)
    if input.ndim == 0 or input.numel() == 0:
        return input.clone(), torch.zeros_like(input, dtype=torch.int64)
    x = input.detach()
    best = running_extreme("maximum" if largest else "minimum", x, dim)
    indices = running_extreme(
        "maximum", torch.where((x == best) | x.isnan(), positions(x, dim), 0), dim
    )
    return input.gather(dim, indices), indices


@op()
def cummax(input: Tensor, dim: int) -> Any:
    """The largest element so far along `dim`, and its index."""
    return _Cummax(_running_extreme(input, dim, largest=True))


@op()
def cummin(input: Tensor, dim: int) -> Any:
    """The smallest element so far along `dim`, and its index."""
    return _Cummin(_running_extreme(input, dim, largest=False))


def _shifted_sums(terms: Tensor, shift: Tensor, dim: int) -> Tensor:
    """The running sums of `terms * exp(shift)`, each over its `exp(shift)`, which never falls."""
    if terms.is_complex():
        return torch.complex(*[_shifted_sums(x, shift, dim) for x in (terms.real, terms.imag)])

    def rule(grad: Tensor, needs: Sequence[bool], shift: Tensor) -> tuple[Tensor]:
        return (_shifted_sums(grad.flip(dim), -shift.flip(dim), dim).flip(dim),)

    with torch.no_grad():
        sums = running_extreme("add_shifted", torch.complex(shift, terms), dim).imag.clone()
    return record(sums, "LogcumsumexpBackward0", (terms,), rule, (shift,))


def _turns(x: Tensor, principal: Tensor, dim: int) -> Tensor:
    """From the principal logarithms of running sums to PyTorch's, in multiples of 2 pi i.

    It adds one term at a time, and stays near the angle of the larger of that term and the sum.
    """
    place = positions(x, dim)
    # The first sum is its term, with no rounding to break a tie.
    size_before = torch.where(place == 0, x, principal).real.roll(1, dim)
    leads = (place == 0) | (x.real >= size_before)
    steps = (torch.where(leads, x, principal.roll(1, dim)) - principal).imag / (2 * math.pi)
    steps = steps.round().masked_fill(~principal.isfinite(), 0)
    total = steps.cumsum(dim)
    last_lead = running_extreme("maximum", torch.where(leads, place, 0), dim)
    return total - (total - steps).gather(dim, last_lead)


@op()
def logcumsumexp(input: Tensor, dim: int) -> Tensor:
    """`log(cumsum(exp(input)))` along `dim`, without overflow."""
    require_inexact("logcumsumexp", input)
    dim = wrap_dim(dim, input.ndim)
    if input.ndim == 0:
        return input.clone()
    x, dtype = widen(input)
    # Each partial sum is held relative to the largest value so far, so none overflows.
    limit = torch.finfo(x.dtype).max
    shift = running_extreme("maximum", x.detach().real, dim).clamp(-limit, limit)
    total = _shifted_sums((x - shift).exp(), shift, dim)
    result = (total.log() + shift).masked_fill(total == 0, -math.inf)
    if x.is_complex() and x.numel():
        result = result + _turns(x.detach(), result.detach(), dim) * (2j * math.pi)
    return result.to(dtype)
