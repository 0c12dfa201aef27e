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
from tablab.numpy._indexing import where
from tablab.numpy._joining import concatenate, stack
from tablab.numpy._sampled import diff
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
    amounts = None if weights is None else asarray(as_real(weights), FLOAT32)
    if low < 0 or getattr(amounts, "shape", x.shape) != x.shape:
        raise NoGpuFormError
    return _totals(asarray(x, INT64), max(high + 1, minlength), amounts)


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[ndarray, ndarray]:
    values = ravel(as_real(a))
    if isinstance(bins, str) or not values.size:
        raise NoGpuFormError
    amounts = 1 if weights is None else as_real(weights)
    if isinstance(amounts, ndarray) and (amounts.dtype, amounts.shape) != (FLOAT32, np.shape(a)):
        raise NoGpuFormError
    if np.ndim(bins):
        edges = as_real(bins)
        if edges.ndim != 1 or edges.size < 2 or (edges[1:] < edges[:-1]).any():
            raise NoGpuFormError
    else:
        # NumPy checks the range, and chooses the edges from the extremes alone.
        extremes = stack([values.min(), values.max()]) if range is None else np.zeros(1, FLOAT32)
        edges = as_real(np.histogram_bin_edges(asnumpy(extremes), operator.index(bins), range))
    # Where one is a float and the other is not, integers past 2**24 would be rounded.
    if (values.dtype.kind == "f") != (edges.dtype.kind == "f") and values.dtype != FLOAT32:
        raise NoGpuFormError
    places = where(values == edges[-1], edges.size - 1, searchsorted(edges, values, "right"))
    counts = _totals(places, edges.size + 1, None if weights is None else ravel(amounts))[1:-1]
    return (counts / counts.sum() / diff(edges) if density else counts), edges


def _totals(places: ndarray, count: int, weights: ndarray | None) -> ndarray:
    """How many of the places, or how much of their weight, fall on each of `count` numbers."""
    totals = _creation.zeros(count, INT32 if weights is None else FLOAT32)
    _indexing.combine_at(totals, places, 1 if weights is None else weights, "add")
    return totals.astype(INT64) if weights is None else totals


@implements(np.digitize)
def digitize(x: Any, bins: Any, right: bool = False) -> ndarray:
    edges = as_real(bins)
    if edges.ndim != 1 or not (edges[1:] >= edges[:-1]).all():
        raise NoGpuFormError
    return searchsorted(edges, x, "left" if right else "right")


@implements(np.cov)
def cov(
    m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> ndarray:
    samples = [as_real(each) for each in (m, y) if each is not None]
    is_plain = all(each.ndim in (1, 2) and each.size for each in samples)
    if not is_plain or not isinstance(ddof, int | None):
        raise NoGpuFormError
    rows = [x[None] if x.ndim == 1 else x if rowvar else x.transpose() for x in samples]
    # NumPy versions differ on which way round a single row goes.
    if not rowvar and any(each.shape[0] == 1 for each in samples):
        raise NoGpuFormError
    spread = asarray(concatenate(rows), FLOAT32)
    spread = spread - spread.mean(1, keepdims=True)
    freedom = max(spread.shape[1] - (int(not bias) if ddof is None else ddof), 0)
    return (spread @ spread.transpose() / float(freedom)).squeeze()


@implements(np.corrcoef)
def corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> ndarray:
    covariances = cov(x, y, rowvar)
    if not covariances.ndim:
        return covariances / covariances
    deviations = covariances.diagonal() ** 0.5
    return (covariances / deviations[:, None] / deviations).clip(-1, 1)
