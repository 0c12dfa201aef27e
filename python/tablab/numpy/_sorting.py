"""Sorting, searching and sets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tablab._engine import indexing, sorting
from tablab.numpy import _creation
from tablab.numpy._array import asnumpy, ndarray, upload, wrap
from tablab.numpy._creation import as_real, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._indexing import flatnonzero, take_along_axis, where
from tablab.numpy._joining import concatenate
from tablab.numpy._types import BOOL, COMPLEX64, INT32, INT64
from tablab.numpy._views import ravel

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


def _precedes(a: ndarray, b: ndarray) -> ndarray:
    """In the order of sorting, where NaN is last."""
    return (a < b) | ((a == a) & (b != b)) if a.dtype.kind == "f" else a < b


@implements(np.searchsorted)
def searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> ndarray:
    table, values = map(as_real, _creation.promoted(asarray(a), v))
    if table.ndim != 1 or side not in ("left", "right"):
        raise NoGpuFormError
    if sorter is not None:
        table = table[sorter]
    # A binary search that settles one bit of every answer at a time.
    count = _creation.zeros(values.shape, INT32)
    for bit in reversed(range(len(table).bit_length())):
        tried = count + (1 << bit)
        last = table[tried.clip(max=len(table)) - 1]
        is_before = _precedes(last, values) if side == "left" else ~_precedes(values, last)
        count = where((tried <= len(table)) & is_before, tried, count)
    return wrap(count.astype(INT64)._array)


@implements(np.isin)
def isin(
    element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False
) -> ndarray:
    values, candidates = map(as_real, _creation.promoted(element, test_elements))
    if not candidates.size:
        return _creation.full(values.shape, bool(invert))
    table = sort(candidates, None)
    found: ndarray = table[searchsorted(table, values).clip(max=len(table) - 1)] == values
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


def _unique(x: Any, equal_nan: bool) -> UniqueAllResult:
    """Parts that the caller drops are never computed."""
    source = as_real(x)
    flat = ravel(source)
    order = argsort(flat)
    ordered = flat[order]
    is_new = _creation.ones(flat.shape, BOOL)
    later, earlier = ordered[1:], ordered[:-1]
    is_new[1:] = (later != earlier) & (earlier == earlier) if equal_nan else later != earlier
    starts = flatnonzero(is_new)
    inverse = _creation.empty(flat.shape, INT64)
    places = indexing.along(inverse._array.layout, 0, order._array)
    indexing.put(inverse._array, places, (is_new.cumsum() - 1)._array, distinct=True)
    counts = concatenate([starts[1:], upload(np.array([flat.size], INT64))])[: starts.size] - starts
    return UniqueAllResult(ordered[starts], order[starts], inverse.reshape(source.shape), counts)


@implements(np.unique)
def unique(
    ar: Any,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    *,
    equal_nan: bool = True,
) -> Any:
    wanted = (True, return_index, return_inverse, return_counts)
    results = tuple(part for part, keep in zip(_unique(ar, equal_nan), wanted, strict=True) if keep)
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
