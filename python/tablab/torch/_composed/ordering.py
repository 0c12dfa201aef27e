"""Order statistics: medians, quantiles and modes, all by way of a sort."""

from __future__ import annotations

import math
from typing import Any

import tablab.torch as torch
from tablab._algorithms import statistics
from tablab._algorithms.primitives import reduced_shape
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.support import positions
from tablab.torch._facade import shown_as
from tablab.torch._graph import record
from tablab.torch._primitives import TENSORS
from tablab.torch._registry import op, result_tuple
from tablab.torch._tensor import Tensor

_RESULTS = {
    name: result_tuple(name, "values", "indices")
    for name in ("kthvalue", "median", "nanmedian", "mode")
}


@op()
def msort(input: Tensor) -> Tensor:
    """The elements in order along the first dimension."""
    return input.sort(dim=0)[0]


def _sorted_along(name: str, input: Tensor, dim: int) -> tuple[Tensor, Tensor, int]:
    dim = wrap_dim(dim, input.ndim)
    x = torch.atleast_1d(input.detach())
    if x.shape[dim] == 0:
        raise IndexError(f"{name}(): Expected reduction dim {dim} to have non-zero size.")
    values, order = x.sort(dim=dim, stable=True)
    return values, order, dim


def _chosen(name: str, input: Tensor, indices: Tensor, dim: int, keepdim: bool) -> Any:
    values = torch.atleast_1d(input).gather(dim, indices)
    if input.ndim == 0 or not keepdim:
        values, indices = values.squeeze(dim), indices.squeeze(dim)
    label = f"{name.title()}Backward{int(name.endswith('median'))}"
    return _RESULTS[name]((shown_as(label, values, input), indices))


@op()
def kthvalue(input: Tensor, k: int, dim: int = -1, keepdim: bool = False) -> Any:
    """The `k`th smallest element along `dim`, counted from 1, and its index."""
    _, order, dim = _sorted_along("kthvalue", input, dim)
    if not 1 <= k <= order.shape[dim]:
        raise RuntimeError(f"kthvalue(): selected number k out of range for dimension {dim}")
    return _chosen("kthvalue", input, order.narrow(dim, k - 1, 1).contiguous(), dim, keepdim)


def _median(name: str, input: Tensor, dim: int | None, keepdim: bool) -> Any:
    if dim is None:
        return _median_of_all(name, input)
    values, order, dim = _sorted_along(name, input, dim)
    # NaN sorts last, so the count of numbers is also the place of the first NaN.
    count = (~values.isnan()).sum(dim, keepdim=True)
    rank = (count - 1).clamp(min=0) // 2
    if name == "median":
        rank = torch.where(count < values.shape[dim], count, rank)
    return _chosen(name, input, order.gather(dim, rank), dim, keepdim)


def _median_of_all(name: str, input: Tensor) -> Tensor:
    if input.numel() == 0:
        return input.sum() * math.nan if input.is_floating_point() else input.new_zeros(())
    value: Tensor = _median(name, input.detach().flatten(), 0, False)[0]
    if not input.requires_grad:
        return value
    # The gradient is shared evenly among the elements that equal the median.
    is_tied = (input == value) | (input.isnan() & value.isnan())
    label, count = f"{name.title()}Backward0", is_tied.sum()
    return record(value, label, (input,), lambda grad, _: torch.where(is_tied, grad / count, 0))


@op()
def median(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle element, or the lower of two. With `dim`, values and indices."""
    return _median("median", input, dim, keepdim)


@op()
def nanmedian(input: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """As `median`, leaving NaN out."""
    return _median("nanmedian", input, dim, keepdim)


@op()
def mode(input: Tensor, dim: int = -1, keepdim: bool = False) -> Any:
    """The commonest element along `dim`, and an index of it."""
    values, order, dim = _sorted_along("mode", input, dim)
    index = positions(values, dim)
    run_starts = torch.where(values != values.roll(1, dim), index, 0).cummax(dim)[0]
    end_of_longest = (index - run_starts).argmax(dim, keepdim=True)
    return _chosen("mode", input, order.gather(dim, end_of_longest), dim, keepdim)


def _quantile_levels(input: Tensor, q: Tensor | float) -> Tensor:
    if input.dtype not in (torch.float32, torch.float64):
        raise RuntimeError("quantile() input tensor must be either float or double dtype")
    if input.numel() == 0:
        raise RuntimeError("quantile() input tensor must be non-empty")
    if not isinstance(q, Tensor):
        if not 0 <= q <= 1:
            raise RuntimeError(f"quantile() q must be in the range [0, 1] but got {q}")
        return input.new_full((), q)
    if q.ndim > 1 or q.dtype != input.dtype:
        raise RuntimeError("quantile() q must be a scalar or 1D tensor of the input's dtype")
    if not ((q >= 0) & (q <= 1)).all():
        raise RuntimeError("quantile() q values must be in the range [0, 1]")
    return q


def _quantile(
    input: Tensor, q: Any, dim: int | None, keepdim: bool, interpolation: str, skips_nan: bool
) -> Tensor:
    levels = _quantile_levels(input, q)
    if dim is None or input.ndim == 0:
        rows, shape = input.flatten(), [1] * input.ndim if keepdim else []
    else:
        rows = input.movedim(dim, -1)
        shape = reduced_shape(input.shape, [dim % input.ndim], keepdim)
    if interpolation not in statistics.QUANTILE_METHODS:
        raise RuntimeError(
            "quantile() interpolation must be one of linear, lower, higher, midpoint or nearest, "
            f"but got {interpolation}"
        )
    rows = rows.sort(dim=-1)[0]
    ranks = levels.flatten() * ((~rows.isnan()).sum(-1, keepdim=True) - 1).clamp(min=0)
    found = statistics.quantiles(
        TENSORS, rows, ranks.long(), ranks.frac(), interpolation, spreads_nan=not skips_nan
    )
    return found.reshape((*levels.shape, *shape))


def _publish_quantile(name: str, skips_nan: bool) -> None:
    def function(
        input: Tensor,
        q: Tensor | float,
        dim: int | None = None,
        keepdim: bool = False,
        *,
        interpolation: str = "linear",
    ) -> Tensor:
        return _quantile(input, q, dim, keepdim, interpolation, skips_nan)

    op(name=name)(function)


_publish_quantile("quantile", skips_nan=False)
_publish_quantile("nanquantile", skips_nan=True)
