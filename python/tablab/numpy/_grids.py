"""Arrays of coordinates, and the objects that build arrays when indexed."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from tablab._algorithms import rearranging
from tablab._engine.dtypes import Values
from tablab.numpy import _creation
from tablab.numpy._array import ndarray, on_cpu
from tablab.numpy._creation import as_shape, asarray
from tablab.numpy._dispatch import NoFormError, implements, lookup, on_host
from tablab.numpy._joining import concatenate, stack
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._types import FLOAT32, INT64, ShapeLike
from tablab.numpy._views import broadcast_arrays


@implements(np.indices)
def indices(dimensions: ShapeLike, dtype: DTypeLike = INT64, sparse: bool = False) -> Any:
    shape = as_shape(dimensions)
    if not shape:
        raise NoFormError
    axes = [_creation.arange(size).astype(dtype, copy=False) for size in shape]
    grids = rearranging.meshgrid(ARRAYS, axes, False, sparse)
    return grids if sparse else stack(grids)


@implements(np.fromfunction)
def fromfunction(function: Any, shape: ShapeLike, *, dtype: Any = FLOAT32, **options: Any) -> Any:
    return function(*indices(shape, dtype), **options)


class Builder:
    """Stands for one of NumPy's objects that take their arguments in square brackets."""

    def __init__(self, build: Callable[[Any], Any], original: Any) -> None:
        self._build = build
        self.__doc__ = original.__doc__

    def __getitem__(self, key: object) -> Any:
        return self._build(key)


def _by_numpy(maker: Any, key: object) -> Any:
    """NumPy computes a grid exactly, and it is rounded once."""
    ranges = key if isinstance(key, tuple) else (key,)
    bounds = [(each.start, each.stop, each.step) for each in ranges]
    given = [getattr(bound, "dtype", int) for triple in bounds for bound in triple]
    plain = [slice(*map(on_cpu, triple)) for triple in bounds]

    def uploaded(grid: Values) -> ndarray:
        return asarray(grid, _creation.dtype_of_table(grid, given))

    made = maker[tuple(plain) if isinstance(key, tuple) else plain[0]]
    return uploaded(made) if isinstance(made, np.ndarray) else tuple(map(uploaded, made))


_open_grid = functools.partial(_by_numpy, np.ogrid)


def _full_grid(key: object) -> Any:
    if not isinstance(key, tuple) or any(np.ndim(x.start) or np.ndim(x.stop) for x in key):
        return _by_numpy(np.mgrid, key)
    return stack(broadcast_arrays(*_open_grid(key)))


def _joiner(original: Any, join: Callable[[list[ndarray]], ndarray], most_dims: int) -> Builder:
    def build(key: object) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        items = tuple(_open_grid(each) if isinstance(each, slice) else each for each in items)
        if isinstance(items[0], str) or max(map(np.ndim, items)) > most_dims:
            return on_host(original.__getitem__, items)
        return join([lookup(np.atleast_1d)(each) for each in _creation.promoted(*items)])

    return Builder(build, original)


ogrid, mgrid = Builder(_open_grid, np.ogrid), Builder(_full_grid, np.mgrid)
r_, c_ = _joiner(np.r_, concatenate, 64), _joiner(np.c_, lookup(np.column_stack), 2)
