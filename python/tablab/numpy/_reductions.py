"""Sums, extremes and their running forms, over any axes."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._engine import elementwise, reduction, scan
from tablab._engine.layout import Shape
from tablab.numpy import _creation, _types, _views
from tablab.numpy._array import finished, ndarray, wrap
from tablab.numpy._creation import as_number, as_real, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements, on_host
from tablab.numpy._indexing import where
from tablab.numpy._joining import concatenate
from tablab.numpy._types import BOOL, FLOAT32, HELD_AS, INT64, ON_GPU, REAL_ON_GPU, DType

_UINT64 = np.dtype(np.uint64)


def axes_of(a: ndarray, axis: Any) -> Shape:
    if axis.__class__ is int:
        return (normalize_axis_index(axis, a.ndim),)
    return tuple(range(a.ndim) if axis is None else sorted(normalize_axis_tuple(axis, a.ndim)))


def count_of(a: ndarray, axis: Any) -> int:
    return math.prod(map(a.shape.__getitem__, axes_of(a, axis)))


def _reduce(
    name: str, a: ndarray, axis: Any, keepdims: bool, dtype: DType, divisor: float | None = None
) -> ndarray:
    if dtype == _UINT64 and a.dtype.kind != "f":
        return finished(_reduce(name, a, axis, keepdims, INT64).astype(dtype))
    if dtype not in ON_GPU or (a.dtype.kind == "c") > (dtype.kind == "c"):
        raise NoGpuFormError
    source, dims = as_number(a)._array, axes_of(a, axis)
    if not dims:
        return wrap(elementwise.clone(source, HELD_AS[dtype]))
    return wrap(reduction.reduce(name, source, dims, bool(keepdims), HELD_AS[dtype], divisor))


def _accumulator(a: ndarray, dtype: Any) -> DType:
    if dtype is not None:
        return _types.resolve(dtype)
    return {"b": INT64, "i": INT64, "u": _UINT64}.get(a.dtype.kind, a.dtype)


@implements(np.sum)
def total(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
    a = as_number(a)
    return _reduce("add", a, axis, keepdims, _accumulator(a, dtype))


@implements(np.prod)
def product(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
    a = as_number(a)
    return _reduce("mul", a, axis, keepdims, _accumulator(a, dtype))


@implements(np.mean)
def mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
    a = _creation.as_inexact(a) if dtype is None else as_number(a)
    wanted = _accumulator(a, dtype)
    if wanted.kind not in "fc":
        raise NoGpuFormError
    return _reduce("add", a, axis, keepdims, wanted, float(count_of(a, axis)))


@implements(np.var)
def var(
    a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False, correction: Any = None
) -> ndarray:
    if ddof and correction is not None:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    a = _creation.as_inexact(a)
    wide = asarray(a, FLOAT32) if a.dtype.kind == "f" else a
    spread = wide - mean(wide, axis, keepdims=True)
    squares = spread * spread if a.dtype.kind == "f" else spread.real**2 + spread.imag**2
    freedom = max(count_of(a, axis) - (correction or ddof), 0)
    variance = total(squares, axis, keepdims=keepdims) / float(freedom)
    return finished(asarray(variance, a.real.dtype))


@implements(np.std)
def std(
    a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False, correction: Any = None
) -> ndarray:
    return var(a, axis, ddof=ddof, keepdims=keepdims, correction=correction) ** 0.5


def _extreme(name: str) -> Callable[..., ndarray]:
    def form(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
        a = as_real(a)
        if not count_of(a, axis):
            raise ValueError(f"zero-size array to reduction operation {name} which has no identity")
        return _reduce(name, a, axis, keepdims, a.dtype)

    return form


largest = implements(np.max, np.amax)(_extreme("maximum"))
smallest = implements(np.min, np.amin)(_extreme("minimum"))


@implements(np.ptp)
def ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    return largest(a, axis, keepdims=keepdims) - smallest(a, axis, keepdims=keepdims)


def _place_of_extreme(name: str) -> Callable[..., ndarray]:
    def form(a: Any, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
        a = as_real(a)
        source = _views.ravel(a) if axis is None or not a.ndim else a
        dim = normalize_axis_index(axis or 0, source.ndim)
        if not source.shape[dim]:
            raise ValueError(f"attempt to get arg{name[:3]} of an empty sequence")
        places = wrap(reduction.arg_extreme(name, source._array, dim)[1])
        if axis is None or not a.ndim:
            return finished(places.reshape((1,) * a.ndim if keepdims else ()))
        return finished(places if keepdims else places.squeeze(dim))

    return form


implements(np.argmax)(_place_of_extreme("maximum"))
implements(np.argmin)(_place_of_extreme("minimum"))


@implements(np.all)
def every(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    return _reduce("mul", asarray(as_number(a), BOOL), axis, keepdims, BOOL)


@implements(np.any)
def some(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    return _reduce("maximum", asarray(as_number(a), BOOL), axis, keepdims, BOOL)


@implements(np.count_nonzero)
def count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    return total(asarray(as_number(a), BOOL), axis, keepdims=keepdims)


@implements(np.nansum)
def nansum(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
    a = as_number(a)
    return total(where(a != a, False, a), axis, dtype, keepdims=keepdims)


@implements(np.nanmean)
def nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
    a = as_real(_creation.as_inexact(a))
    sums = nansum(a, axis, FLOAT32, keepdims=keepdims)
    return finished(asarray(sums / total(a == a, axis, keepdims=keepdims), a.dtype))


@implements(np.nanvar)
def nanvar(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> ndarray:
    a = as_real(_creation.as_inexact(a))
    wide = asarray(a, FLOAT32)
    spread = where(a == a, wide - nanmean(wide, axis, keepdims=True), 0)
    freedom = total(a == a, axis, keepdims=keepdims) - ddof
    variance = total(spread * spread, axis, keepdims=keepdims) / freedom
    return finished(asarray(where(freedom > 0, variance, math.nan), a.dtype))


@implements(np.nanstd)
def nanstd(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> ndarray:
    return nanvar(a, axis, ddof=ddof, keepdims=keepdims) ** 0.5


def _ignoring_nan(extreme: Callable[..., ndarray], stand_in: float) -> Callable[..., ndarray]:
    def form(a: Any, axis: Any = None, *, keepdims: bool = False) -> ndarray:
        a = as_real(a)
        if a.dtype.kind != "f":
            return extreme(a, axis, keepdims=keepdims)
        found = extreme(where(a != a, stand_in, a), axis, keepdims=keepdims)
        return where(some(a == a, axis, keepdims=keepdims), found, math.nan)

    return form


implements(np.nanmax)(_ignoring_nan(largest, -math.inf))
implements(np.nanmin)(_ignoring_nan(smallest, math.inf))


def accumulate(name: str, a: ndarray, axis: int) -> Any:
    if a.dtype not in (ON_GPU if name in ("add", "mul") else REAL_ON_GPU):
        return on_host(getattr(np, name).accumulate, a, axis)
    return wrap(scan.scan(name, a._array, normalize_axis_index(axis, a.ndim)))


def _running(name: str) -> Callable[..., ndarray]:
    def form(a: Any, axis: int | None = None, dtype: Any = None) -> ndarray:
        source = as_number(a)
        source = _views.ravel(source) if axis is None or not source.ndim else source
        wanted = _accumulator(source, dtype)
        wide = as_number(asarray(source, INT64 if wanted == _UINT64 else wanted))
        return asarray(accumulate(name, wide, axis or 0), wanted)

    return form


def _cumulative(name: str, identity: int) -> Callable[..., ndarray]:
    def form(
        x: Any, /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
    ) -> ndarray:
        if axis is None and asarray(x).ndim > 1:
            raise ValueError("For arrays which have more than one dimension ``axis`` is required.")
        result = _running(name)(x, axis, dtype)
        if not include_initial:
            return result
        shape = list(result.shape)
        shape[axis or 0] = 1
        first = _creation.full(shape, identity, result.dtype)
        return concatenate([first, result], axis or 0)

    return form


implements(np.cumsum)(_running("add"))
implements(np.cumprod)(_running("mul"))
implements(np.cumulative_sum)(_cumulative("add", 0))
implements(np.cumulative_prod)(_cumulative("mul", 1))
