"""Order statistics, weighted means and counts."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from tablab.numpy import _creation, _indexing, _reductions
from tablab.numpy._array import asnumpy, ndarray
from tablab.numpy._creation import as_inexact, as_real, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._manipulation import stack
from tablab.numpy._pointwise import where
from tablab.numpy._sorting import searchsorted, sort
from tablab.numpy._types import FLOAT32, INT32, INT64
from tablab.numpy._views import expand_dims, moveaxis, ravel


@implements(np.quantile)
def quantile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    a, levels = as_real(as_inexact(a)), asnumpy(q).astype(np.float64)
    dims, count = _reductions.axes_of(a, axis), _reductions.count_of(a, axis)
    is_valid = ((levels >= 0) & (levels <= 1)).all()
    if not (count and is_valid and levels.size) or levels.ndim > 1 or a.dtype != FLOAT32:
        raise NoGpuFormError
    gathered = moveaxis(a, dims, range(-len(dims), 0))
    ordered = sort(gathered.reshape((*gathered.shape[: a.ndim - len(dims)], count)))
    last = ordered[..., -1]

    def at(level: float) -> ndarray:
        place, fraction = divmod(level * (count - 1), 1)
        low, high = ordered[..., int(place)], ordered[..., min(int(place) + 1, count - 1)]
        between = low * (1 - fraction) + high * fraction if fraction else low
        result = where(last != last, math.nan, where(low == high, low, between))
        return expand_dims(result, dims) if keepdims else result

    return stack(list(map(at, levels.tolist()))) if levels.ndim else at(float(levels))


@implements(np.percentile)
def percentile(a: Any, q: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    return quantile(a, asnumpy(q) / np.float64(100), axis, keepdims=keepdims)


@implements(np.median)
def median(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    return quantile(a, 0.5, axis, keepdims=keepdims)


@implements(np.average)
def average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> ndarray:
    if weights is None:
        return _reductions.mean(a, axis, keepdims=keepdims)
    a, weights = as_inexact(a), as_inexact(weights)
    if weights.shape != a.shape:
        if not isinstance(axis, int) or weights.shape != (_reductions.count_of(a, axis),):
            raise NoGpuFormError
        weights = moveaxis(weights[(..., *[None] * (a.ndim - 1))], 0, axis)
    scale = _reductions.total(weights, axis, keepdims=keepdims)
    if (scale == 0).any():
        raise ZeroDivisionError("Weights sum to zero, can't be normalized")
    return _reductions.total(a * weights, axis, keepdims=keepdims) / scale


@implements(np.bincount)
def bincount(x: Any, /, weights: Any = None, minlength: int = 0) -> ndarray:
    x = as_real(x)
    if x.ndim != 1 or x.dtype.kind == "f" or not x.size or minlength < 0:
        raise NoGpuFormError
    low, high = stack([x.min(), x.max()]).tolist()
    amounts = 1 if weights is None else asarray(as_real(weights), FLOAT32)
    if low < 0 or getattr(amounts, "shape", x.shape) != x.shape:
        raise NoGpuFormError
    counts = _creation.zeros(max(high + 1, minlength), INT32 if weights is None else FLOAT32)
    _indexing.combine_at(counts, asarray(x, INT64), amounts, "add")
    return counts.astype(INT64) if weights is None else counts


@implements(np.histogram)
def histogram(a: Any, bins: Any = 10, range: Any = None) -> tuple[ndarray, ndarray]:
    values = ravel(as_real(a))
    if values.dtype != FLOAT32 or not isinstance(bins, int | np.integer) or not values.size:
        raise NoGpuFormError
    # NumPy checks the range, and chooses the edges from the extremes alone.
    extremes = (
        asnumpy(stack([values.min(), values.max()])) if range is None else np.zeros(1, FLOAT32)
    )
    host_edges = np.histogram_bin_edges(extremes, operator.index(bins), range)
    edges = _creation.as_real(host_edges)
    places = where(values == edges[-1], int(bins), searchsorted(edges, values, "right"))
    counts = _creation.zeros(bins + 2, INT32)
    _indexing.combine_at(counts, places, 1, "add")
    return counts[1:-1].astype(INT64), edges
