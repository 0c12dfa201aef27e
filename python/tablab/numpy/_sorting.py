"""Sorting, searching and sets."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from tablab._algorithms import searching
from tablab._engine import sorting
from tablab.numpy import _creation, _mixed
from tablab.numpy._array import asnumpy, finished, ndarray, wrap
from tablab.numpy._creation import as_real, asarray
from tablab.numpy._dispatch import NoFormError, implements
from tablab.numpy._indexing import take_along_axis
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._timestamps import EXACT_INTEGERS
from tablab.numpy._types import COMPLEX64, INT64
from tablab.numpy._views import ravel

_KINDS = (None, "quicksort", "mergesort", "heapsort", "stable")


@implements(np.argsort)
def argsort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    """Always stable, which serves every `kind`."""
    source = ravel(a) if axis is None else asarray(a)
    if kind not in _KINDS or not source.ndim:
        raise NoFormError
    if source.dtype == COMPLEX64:
        source = source.astype(np.complex128)
    dim = normalize_axis_index(axis or 0, source.ndim)
    return wrap(sorting.argsort(source._array, dim, bool(descending)))


@implements(np.sort)
def sort(
    a: ArrayLike,
    axis: int | None = -1,
    kind: str | None = None,
    *,
    stable: bool | None = None,
    descending: bool = False,
) -> ndarray:
    return take_along_axis(a, argsort(a, axis, kind, descending=descending), axis)


def _partitioned(sorter: Callable[..., ndarray]) -> Callable[..., ndarray]:
    """A full sort is a partition at every place."""

    def form(a: ArrayLike, kth: ArrayLike, axis: int | None = -1) -> ndarray:
        result = sorter(a, axis)
        length = result.shape[axis or 0]
        places = asnumpy(kth)
        if places.dtype.kind not in "iu" or ((places < -length) | (places >= length)).any():
            raise NoFormError
        return result

    return form


implements(np.partition)(_partitioned(sort))
implements(np.argpartition)(_partitioned(argsort))


@implements(np.searchsorted)
def searchsorted(a: ArrayLike, v: ArrayLike, side: str = "left", sorter: Any = None) -> ndarray:
    a = asarray(a)
    if v.__class__ is float and a.dtype.kind != "f" and abs(v) < EXACT_INTEGERS / 2:
        v = _mixed.read_bound(v)
    table, values = map(as_real, _creation.promoted(a, v))
    if table.ndim != 1 or side not in ("left", "right"):
        raise NoFormError
    if sorter is not None:
        table = table[sorter]
    return finished(searching.searchsorted(ARRAYS, table, values, side == "right").astype(INT64))


@implements(np.isin)
def isin(
    element: ArrayLike, test_elements: ArrayLike, assume_unique: bool = False, invert: bool = False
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


@implements(np.unique)
def unique(
    ar: ArrayLike,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    source, wanted = as_real(ar), searching.Wanted(return_index, return_inverse, return_counts)
    dim = None if axis is None else normalize_axis_index(axis, source.ndim)
    joins_nan = equal_nan and (dim is None or source.ndim == 1)
    return searching.unique(ARRAYS, source, dim, wanted, True, joins_nan)


@implements(np.unique_all)
def unique_all(x: ArrayLike, /) -> UniqueAllResult:
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


@implements(np.unique_counts)
def unique_counts(x: ArrayLike, /) -> UniqueCountsResult:
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


@implements(np.unique_inverse)
def unique_inverse(x: ArrayLike, /) -> UniqueInverseResult:
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


implements(np.unique_values)(lambda x, /: unique(x, equal_nan=False))
