"""Order statistics, counts and covariance."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tablab._algorithms import statistics
from tablab._algorithms.numpy_api.primitives import Axes, axes_of, count_of
from tablab._algorithms.primitives import reduced_shape
from tablab._engine.dtypes import Values
from tablab._engine.layout import Shape
from tablab.numpy import _creation, _types
from tablab.numpy._array import asnumpy, finished, ndarray, on_cpu
from tablab.numpy._creation import as_inexact, as_real, asarray
from tablab.numpy._dispatch import NoFormError, implements
from tablab.numpy._joining import concatenate, stack
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._sorting import sort
from tablab.numpy._types import FLOAT32, INT32, INT64, DType
from tablab.numpy._views import moveaxis, ravel

_RANK_UNIT = 2**32


def _sorted_rows(a: ArrayLike, q: Any, axis: Axes, keepdims: bool) -> tuple[ndarray, Values, Shape]:
    """A row for each result, the levels as a vector, and the shape of their quantiles."""
    a, levels = as_real(as_inexact(a)), asnumpy(q).astype(np.float64)
    dims = axes_of(a, axis)
    count = count_of(a, dims)
    is_valid = ((levels >= 0) & (levels <= 1)).all()
    if not (count and is_valid and levels.size) or levels.ndim > 1 or a.dtype != FLOAT32:
        raise NoFormError
    gathered = moveaxis(a, dims, range(-len(dims), 0))
    rows = sort(gathered.reshape((*gathered.shape[: a.ndim - len(dims)], count)))
    return rows, levels.reshape(-1), (*levels.shape, *reduced_shape(a.shape, dims, keepdims))


@implements(np.quantile)
def quantile(
    a: ArrayLike, q: ArrayLike, axis: Axes = None, *, method: str = "linear", keepdims: bool = False
) -> ndarray:
    # NumPy's other methods give the elements' own dtype.
    if method != "linear" and (
        method not in statistics.QUANTILE_METHODS or asarray(a).dtype != FLOAT32
    ):
        raise NoFormError
    rows, levels, shape = _sorted_rows(a, q, axis, keepdims)
    whole, fraction = np.divmod(levels * (rows.shape[-1] - 1), 1)
    ranks = _vector(whole, INT32), _vector(fraction, FLOAT32)
    found = statistics.quantiles(ARRAYS, rows, *ranks, method, spreads_nan=True)
    return finished(ARRAYS.in_c_order(found).reshape(shape))


@implements(np.nanquantile)
def nanquantile(a: ArrayLike, q: Any, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    rows, levels, shape = _sorted_rows(a, q, axis, keepdims)
    # The ranks are in fixed point, since float32 would round those of a long row.
    last = ((rows == rows).sum(-1, keepdims=True) - 1).clip(0)
    ranks = last * _vector(np.rint(levels * _RANK_UNIT), INT64)
    whole, fraction = (ranks // _RANK_UNIT).astype(INT32), (ranks % _RANK_UNIT).astype(FLOAT32)
    found = statistics.quantiles(ARRAYS, rows, whole, fraction / _RANK_UNIT, "linear", False)
    return finished(found.reshape(shape))


def _vector(values: Values, dtype: DType) -> ndarray:
    """One number needs no upload."""
    return _creation.full(1, values.item(), dtype) if values.size == 1 else asarray(values, dtype)


@implements(np.percentile)
def percentile(
    a: ArrayLike, q: ArrayLike, axis: Any = None, *, method: str = "linear", keepdims: bool = False
) -> ndarray:
    return quantile(a, asnumpy(q) / np.float64(100), axis, method=method, keepdims=keepdims)


@implements(np.median)
def median(a: ArrayLike, axis: Axes | None = None, *, keepdims: bool = False) -> ndarray:
    return quantile(a, 0.5, axis, keepdims=keepdims)


@implements(np.nanpercentile)
def nanpercentile(a: ArrayLike, q: Any, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    return nanquantile(a, asnumpy(q) / np.float64(100), axis, keepdims=keepdims)


@implements(np.nanmedian)
def nanmedian(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    return nanquantile(a, 0.5, axis, keepdims=keepdims)


@implements(np.bincount)
def bincount(x: ArrayLike, /, weights: ArrayLike | None = None, minlength: int = 0) -> ndarray:
    x = as_real(x)
    if x.ndim != 1 or x.dtype.kind == "f" or not x.size or minlength < 0:
        raise NoFormError
    amounts = None if weights is None else asarray(as_real(as_inexact(weights)), FLOAT32)
    if getattr(amounts, "shape", x.shape) != x.shape:
        raise NoFormError
    return statistics.bincount(ARRAYS, asarray(x, INT64), amounts, minlength)


@implements(np.histogram)
def histogram(
    a: Any, bins: Any = 10, range: Any = None, density: bool | None = None, weights: Any = None
) -> tuple[ndarray, ndarray]:
    values = ravel(as_real(a))
    if isinstance(bins, str) or not values.size:
        raise NoFormError
    amounts = None if weights is None else as_real(weights)
    if amounts is not None and (amounts.dtype, amounts.shape) != (FLOAT32, np.shape(a)):
        raise NoFormError
    if np.ndim(bins):
        edges = bounds = as_real(bins)
        if edges.ndim != 1 or edges.size < 2 or (edges[1:] < edges[:-1]).any():
            raise NoFormError
    else:
        # NumPy checks the range, and chooses the edges from the extremes alone.
        is_whole = values.dtype.kind in "iu"
        stand_in = np.zeros(1, values.dtype if is_whole else FLOAT32)
        extremes = stack([values.min(), values.max()]) if range is None else stand_in
        exact = np.histogram_bin_edges(asnumpy(extremes), operator.index(bins), range)
        if is_whole:
            values, edges = as_inexact(values), asarray(exact, FLOAT32)
            bounds = asarray(_in_float32(exact))
        else:
            edges = bounds = as_real(exact)
    # Where one is a float and the other is not, integers past 2**24 would be rounded.
    if (values.dtype.kind == "f") != (edges.dtype.kind == "f") and values.dtype != FLOAT32:
        raise NoFormError
    amounts = None if amounts is None else ravel(amounts)
    return statistics.histogram(ARRAYS, [values], [bounds], amounts, bool(density)), edges


@implements(np.histogram2d)
def histogram2d(
    x: Any, y: Any, bins: Any = 10, range: Any = None, density: bool = False, weights: Any = None
) -> tuple[ndarray, ...]:
    columns = [as_real(each) for each in (x, y, weights) if each is not None]
    if {(each.dtype, each.shape) for each in columns} != {(FLOAT32, (columns[0].size or -1,))}:
        raise NoFormError
    # NumPy checks the arguments, and chooses the edges from the extremes alone.
    ends = stack([end for each in columns[:2] for end in (each.min(), each.max())]).get()
    _, *edges = np.histogram2d(ends[:2], ends[2:], on_cpu(bins), on_cpu(range))
    bounds = [asarray(_in_float32(each)) for each in edges]
    amounts = None if weights is None else columns[2]
    counts = statistics.histogram(ARRAYS, columns[:2], bounds, amounts, bool(density))
    shown = (asarray(each, _types.by_default(each.dtype, ())) for each in edges)
    return asarray(counts, FLOAT32), *shown


def _in_float32(edges: Values) -> Values:
    """Edges that put each float32 in the bin that these do. The last one is inside its bin."""
    rounded = edges.astype(np.float32)
    inward = np.append(np.full(len(edges) - 1, np.inf), -np.inf).astype(np.float32)
    is_outside = np.where(inward > 0, rounded < edges, rounded > edges)
    return np.where(is_outside, np.nextafter(rounded, inward), rounded)


@implements(np.cov)
def cov(
    m: ArrayLike, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None
) -> ndarray:
    samples = [as_real(as_inexact(each)) for each in (m, y) if each is not None]
    is_plain = all(each.ndim in (1, 2) and each.size for each in samples)
    if not is_plain or not isinstance(ddof, (int, type(None))):
        raise NoFormError
    rows = [x[None] if x.ndim == 1 else x if rowvar else x.transpose() for x in samples]
    # NumPy versions differ on which way round a single row goes.
    if not rowvar and any(each.shape[0] == 1 for each in samples):
        raise NoFormError
    correction = int(not bias) if ddof is None else ddof
    variables = asarray(concatenate(rows), FLOAT32)
    # Far from zero, one mean loses too much to rounding. The covariance takes off a second.
    variables = variables - variables.mean(1, keepdims=True)
    return statistics.covariance(ARRAYS, variables, correction, None, None).squeeze()


@implements(np.corrcoef)
def corrcoef(x: ArrayLike, y: ArrayLike | None = None, rowvar: bool = True) -> ndarray:
    return statistics.correlation(ARRAYS, cov(x, y, rowvar)).clip(-1, 1)
