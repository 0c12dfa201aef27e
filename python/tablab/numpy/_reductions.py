"""Sums, extremes and their running forms, over any axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike, DTypeLike

from tablab._algorithms.numpy_api.primitives import Axes, axes_of, count_of
from tablab._engine import elementwise, reduction, scan
from tablab._engine.layout import Shape
from tablab.numpy import _creation, _types, _views
from tablab.numpy._array import finished, ndarray, wrap
from tablab.numpy._creation import as_number, as_real, asarray
from tablab.numpy._dispatch import NoFormError, implements, on_host
from tablab.numpy._indexing import where
from tablab.numpy._joining import concatenate
from tablab.numpy._types import BOOL, HELD_AS, INT64, ON_GPU, REAL_ON_GPU, DType

_UINT64 = np.dtype(np.uint64)


def reduce(
    name: str, a: ndarray, dims: Shape, keepdims: bool, dtype: DType, count: int | None = None
) -> ndarray:
    """A sum is divided by `count`, if there is one."""
    if dtype == _UINT64 and a.dtype.kind != "f":
        return finished(reduce(name, a, dims, keepdims, INT64).astype(dtype))
    if dtype not in ON_GPU or (a.dtype.kind == "c") > (dtype.kind == "c"):
        raise NoFormError
    source, divisor = as_number(a)._array, None if count is None else float(count)
    if not dims:
        return wrap(elementwise.clone(source, HELD_AS[dtype]))
    return wrap(reduction.reduce(name, source, dims, bool(keepdims), HELD_AS[dtype], divisor))


def _accumulator(a: ndarray, dtype: DTypeLike) -> DType:
    if dtype is not None:
        return _types.resolve(dtype)
    return {"b": INT64, "i": INT64, "u": _UINT64}.get(a.dtype.kind, a.dtype)


@implements(np.sum)
def total(a: ArrayLike, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
    a = as_number(a)
    return reduce("add", a, axes_of(a, axis), keepdims, _accumulator(a, dtype))


@implements(np.prod)
def product(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
    a = as_number(a)
    return reduce("mul", a, axes_of(a, axis), keepdims, _accumulator(a, dtype))


@implements(np.mean)
def mean(a: ArrayLike, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> ndarray:
    a = _creation.as_inexact(a) if dtype is None else as_number(a)
    wanted = _accumulator(a, dtype)
    if wanted.kind not in "fc":
        raise NoFormError
    dims = axes_of(a, axis)
    return reduce("add", a, dims, keepdims, wanted, count_of(a, dims))


def extreme(name: str, a: ndarray, dims: Shape, keepdims: bool) -> ndarray:
    if not a.size and not count_of(a, dims):
        raise ValueError(f"zero-size array to reduction operation {name} which has no identity")
    return reduce(name, a, dims, keepdims, a.dtype)


def _extreme(name: str) -> Callable[..., ndarray]:
    def form(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
        a = as_real(a)
        return extreme(name, a, axes_of(a, axis), keepdims)

    return form


implements(np.max, np.amax)(_extreme("maximum"))
implements(np.min, np.amin)(_extreme("minimum"))


def _place_of_extreme(name: str) -> Callable[..., ndarray]:
    def form(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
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


def _skipping_nan(name: str, stand_in: float) -> Callable[..., ndarray]:
    def form(a: ArrayLike, axis: int | None = None, *, keepdims: bool = False) -> ndarray:
        a = as_real(a)
        if a.dtype.kind == "f":
            if some(every(a != a, axis)):
                raise NoFormError
            a = where(a != a, stand_in, a)
        return _place_of_extreme(name)(a, axis, keepdims=keepdims)

    return form


implements(np.nanargmax)(_skipping_nan("maximum", -np.inf))
implements(np.nanargmin)(_skipping_nan("minimum", np.inf))
implements(np.argmax)(_place_of_extreme("maximum"))
implements(np.argmin)(_place_of_extreme("minimum"))


@implements(np.all)
def every(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    flags = asarray(as_number(a), BOOL)
    return reduce("mul", flags, axes_of(flags, axis), keepdims, BOOL)


@implements(np.any)
def some(a: ArrayLike, axis: Axes = None, *, keepdims: bool = False) -> ndarray:
    flags = asarray(as_number(a), BOOL)
    return reduce("maximum", flags, axes_of(flags, axis), keepdims, BOOL)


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
