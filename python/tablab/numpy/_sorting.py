"""Sorting, searching and sets."""

from __future__ import annotations

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tablab._algorithms import searching
from tablab._engine import sorting
from tablab.numpy import _creation, _mixed
from tablab.numpy._array import asnumpy, finished, ndarray, wrap
from tablab.numpy._creation import as_real, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._indexing import take_along_axis
from tablab.numpy._precision import EXACT_INTEGERS
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._types import COMPLEX64, INT64
from tablab.numpy._views import moveaxis, ravel

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


@implements(np.argsort)
def argsort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    """Always stable, which serves every `kind`."""
    source = ravel(a) if axis is None else asarray(a)
    if kind not in _KINDS or not source.ndim:
        raise NoGpuFormError
    if source.dtype == COMPLEX64:
        source = source.astype(np.complex128)
    dim = normalize_axis_index(axis or 0, source.ndim)
    return wrap(sorting.argsort(source._array, dim, bool(descending)))


@implements(np.sort)
def sort(
    a: Any,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    return take_along_axis(a, argsort(a, axis, kind, descending=descending), axis)


def _partitioned(sorter: Callable[..., ndarray]) -> Callable[..., ndarray]:
    """A full sort is a partition at every place."""

    def form(a: Any, kth: Any, axis: int | None = -1) -> ndarray:
        result = sorter(a, axis)
        length = result.shape[axis or 0]
        places = asnumpy(kth)
        if places.dtype.kind not in "iu" or ((places < -length) | (places >= length)).any():
            raise NoGpuFormError
        return result

    return form


implements(np.partition)(_partitioned(sort))
implements(np.argpartition)(_partitioned(argsort))


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> ndarray:
    a = asarray(a)
    if v.__class__ is float and a.dtype.kind != "f" and abs(v) < EXACT_INTEGERS / 2:
        v = _mixed.read_bound(v)
    table, values = map(as_real, _creation.promoted(a, v))
    if table.ndim != 1 or side not in ("left", "right"):
        raise NoGpuFormError
    if sorter is not None:
        table = table[sorter]
    return finished(searching.searchsorted(ARRAYS, table, values, side == "right").astype(INT64))


@implements(np.isin)
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> ndarray:
    values, candidates = map(as_real, _creation.promoted(element, test_elements))
    found = searching.isin(ARRAYS, values, ravel(candidates))
    return ~found if invert else found


class UniqueAllResult(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCountsResult(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverseResult(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


def _unique(x: Any, equal_nan: bool, axis: int | None = None) -> UniqueAllResult:
    """Parts that the caller drops are never computed."""
    source = as_real(x)
    if axis is None or source.ndim == 1:
        normalize_axis_index(axis or 0, 1)
        runs = searching.Runs(ARRAYS, ravel(source), True, equal_nan)
        values, inverse = runs.values, runs.inverse().reshape(source.shape)
    else:
        runs = searching.Runs(ARRAYS, moveaxis(source, axis, 0), True, False)
        values, inverse = moveaxis(runs.values, 0, axis), runs.inverse()
    return UniqueAllResult(values, runs.first_places(), inverse, runs.lengths())


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    wanted = (True, return_index, return_inverse, return_counts)
    results = tuple(compress(_unique(ar, equal_nan, axis), wanted))
    return results if len(results) > 1 else results[0]


@implements(np.unique_all)
def unique_all(x: Any, /) -> UniqueAllResult:
    return _unique(x, False)


@implements(np.unique_values)
def unique_values(x: Any, /) -> ndarray:
    return _unique(x, False).values


@implements(np.unique_counts)
def unique_counts(x: Any, /) -> UniqueCountsResult:
    found = _unique(x, False)
    return UniqueCountsResult(found.values, found.counts)


@implements(np.unique_inverse)
def unique_inverse(x: Any, /) -> UniqueInverseResult:
    found = _unique(x, False)
    return UniqueInverseResult(found.values, found.inverse_indices)
