"""Repeating and copying arrays, and their triangles and diagonals."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from tablab._algorithms import rearranging
from tablab.numpy import _creation, _indexing
from tablab.numpy._array import ndarray
from tablab.numpy._creation import as_shape, asarray
from tablab.numpy._dispatch import NoFormError, implements
from tablab.numpy._indexing import fill_diagonal, take, where
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._types import DEFAULTS, INT64, ShapeLike, promote
from tablab.numpy._views import broadcast_to, ravel


@implements(np.tile)
def tile(A: ArrayLike, reps: ShapeLike) -> ndarray:
    return rearranging.tile(ARRAYS, asarray(A), as_shape(reps))


@implements(np.repeat)
def repeat(a: ArrayLike, repeats: ArrayLike, axis: int | None = None) -> ndarray:
    source = ravel(a) if axis is None or not asarray(a).ndim else asarray(a)
    dim = normalize_axis_index(axis or 0, source.ndim)
    if not isinstance(repeats, (int, np.integer)):
        counts = broadcast_to(asarray(repeats), source.shape[dim])
        if counts.dtype.kind not in "biu" or (counts < 0).any():
            raise NoFormError
        ends = asarray(counts, INT64).cumsum()
        places = _creation.arange(int(ends[-1]) if ends.size else 0)
        return take(source, ends.searchsorted(places, side="right"), dim)
    return rearranging.repeat(ARRAYS, source, as_shape(repeats)[0], dim)


def _diagonal_offsets(m: ArrayLike) -> tuple[ndarray, ndarray]:
    m = asarray(m)
    if m.ndim < 2:
        raise NoFormError
    return m, _creation.positions(m.shape, (*[0] * (m.ndim - 2), -1, 1))


@implements(np.tril)
def tril(m: ArrayLike, k: int = 0) -> ndarray:
    matrix, offsets = _diagonal_offsets(m)
    return where(offsets <= k, matrix, False)


@implements(np.triu)
def triu(m: ArrayLike, k: int = 0) -> ndarray:
    matrix, offsets = _diagonal_offsets(m)
    return where(offsets >= k, matrix, False)


@implements(np.diag)
def diag(v: ArrayLike, k: int = 0) -> ndarray:
    v = asarray(v)
    if v.ndim == 2:
        return asarray(v).diagonal(k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    result = _creation.zeros((len(v) + abs(k),) * 2, v.dtype)
    fill_diagonal(result[max(-k, 0) :, max(k, 0) :], v)
    return result


@implements(np.copyto)
def copyto(dst: Any, src: ArrayLike, *, where: Any = True) -> None:
    if not isinstance(dst, ndarray):
        raise NoFormError
    source = asarray(src, promote(dst.dtype, type(src)) if type(src) in DEFAULTS else None)
    if not np.can_cast(source.dtype, dst.dtype, "same_kind"):
        raise NoFormError
    dst[...] = source if where is True else _indexing.where(where, asarray(source, dst.dtype), dst)
