"""Counting values into bins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._algorithms import statistics
from tablab.torch._composed.support import widen
from tablab.torch._primitives import TENSORS
from tablab.torch._registry import op, result_tuple
from tablab.torch._tensor import Tensor

_Histogram = result_tuple("histogram", "hist", "bin_edges")
_Histogramdd = result_tuple("histogramdd", "hist", "bin_edges")


@op()
def bincount(input: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each non-negative integer occurs, or the sum of its weights."""
    if input.ndim != 1 or (input.is_floating_point() and len(input)):
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    if minlength < 0:
        raise RuntimeError("minlength should be >= 0")
    if weights is not None and weights.shape != input.shape:
        raise RuntimeError("weights should be 1-d and have the same length as input")
    if len(input) == 0:
        return input.new_zeros(minlength, dtype=torch.int64)
    if weights is not None and weights.dtype != torch.float32:
        weights = weights.double()
    return statistics.bincount(TENSORS, input, weights, minlength)


def _outer_edges(values: Tensor, given: Sequence[float] | None, margin: float) -> Sequence[float]:
    if given is None:
        given = TENSORS.extremes(values) if values.numel() else (0, 1)
    low, high = given
    if not (math.isfinite(low) and math.isfinite(high) and low <= high):
        raise RuntimeError(f"the histogram's range [{low}, {high}] is not finite and increasing")
    return (low - margin, high + margin) if low == high else (low, high)


@op()
def histc(input: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """The counts of elements in equal bins between `min` and `max`."""
    if bins <= 0:
        raise RuntimeError(f"bins must be > 0, but got {bins}")
    x, _ = widen(input.detach().flatten())
    low, high = _outer_edges(x, None if min == max else (min, max), margin=1)
    is_inside = (x >= low) & (x <= high)
    slots = ((x.masked_fill(~is_inside, low) - low) * bins / (high - low)).long()
    counts = slots.new_zeros(bins).index_add_(0, slots.clamp(0, bins - 1), is_inside.long())
    return counts.to(input.dtype)


def _bin_edges(column: Tensor, bins: Any, outer: Sequence[float] | None) -> Tensor:
    if isinstance(bins, Tensor):
        if bins.ndim != 1 or len(bins) < 2:
            raise RuntimeError("torch.histogram: bins must be a vector of at least two edges")
        return bins.detach().clone()
    if bins <= 0:
        raise RuntimeError(f"torch.histogram(): bins must be > 0, but got {bins}")
    low, high = _outer_edges(column, outer, margin=0.5)
    return torch.linspace(low, high, bins + 1, dtype=column.dtype, device=column.device)


@op(method=False)
def histogramdd(
    input: Tensor,
    bins: Any,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Any:
    """The histogram of points with several coordinates, and the edges of its bins."""
    if input.ndim < 2:
        raise RuntimeError("torch.histogramdd: input tensor should have at least 2 dimensions")
    points = input.detach().flatten(0, -2)
    rank = points.shape[1]
    bins = bins if isinstance(bins, Sequence) else [bins] * rank
    if len(bins) != rank or (range is not None and len(range) != 2 * rank):
        raise RuntimeError(f"torch.histogramdd: bins and range must describe {rank} dimensions")
    columns = tuple(points.unbind(1))
    edges = tuple(
        _bin_edges(column, bins[dim], range and range[2 * dim : 2 * dim + 2])
        for dim, column in enumerate(columns)
    )
    weights = points.new_ones(len(points)) if weight is None else weight.detach().flatten()
    return _Histogramdd((statistics.histogram(TENSORS, columns, edges, weights, density), edges))


@op()
def histogram(input: Tensor, bins: Any = 100, **options: Any) -> Any:
    """histogram(input, bins, *, range=None, weight=None, density=False)"""
    counts, (edges,) = histogramdd(input.reshape(input.numel(), 1), [bins], **options)
    return _Histogram((counts, edges))
