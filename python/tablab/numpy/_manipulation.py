"""Repeating, padding and rearranging arrays."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._algorithms import rearranging
from tablab.numpy import _creation, _indexing, _views
from tablab.numpy._array import ndarray
from tablab.numpy._creation import as_shape, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._indexing import fill_diagonal, take, where
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._types import DEFAULTS, INT64, promote
from tablab.numpy._views import broadcast_to, ravel


@implements(np.tile)
def tile(A: Any, reps: Any) -> ndarray:
    return rearranging.tile(ARRAYS, asarray(A), as_shape(reps))


@implements(np.repeat)
def repeat(a: Any, repeats: Any, axis: int | None = None) -> ndarray:
    source = ravel(a) if axis is None or not asarray(a).ndim else asarray(a)
    dim = normalize_axis_index(axis or 0, source.ndim)
    if not isinstance(repeats, int | np.integer):
        counts = broadcast_to(asarray(repeats), source.shape[dim])
        if counts.dtype.kind not in "biu" or (counts < 0).any():
            raise NoGpuFormError
        ends = asarray(counts, INT64).cumsum()
        places = _creation.arange(int(ends[-1]) if ends.size else 0)
        return take(source, ends.searchsorted(places, side="right"), dim)
    return rearranging.repeat(ARRAYS, source, as_shape(repeats)[0], dim)


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> ndarray:
    source = asarray(a)
    shifts, axes = rearranging.paired_shifts(np.asarray(shift), axis, source.ndim)
    result = rearranging.roll(ARRAYS, source, shifts, axes)
    return result.copy() if result is source else result


@implements(np.fft.fftshift)
def fftshift(x: Any, axes: Any = None, *, _sign: int = 1) -> ndarray:
    x = asarray(x)
    dims = range(x.ndim) if axes is None else normalize_axis_tuple(axes, x.ndim, None, True)
    return roll(x, [_sign * (x.shape[dim] // 2) for dim in dims], tuple(dims))


@implements(np.fft.ifftshift)
def ifftshift(x: Any, axes: Any = None) -> ndarray:
    return fftshift(x, axes, _sign=-1)


@implements(np.pad)
def pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> ndarray:
    source = asarray(array)
    if isinstance(pad_width, dict) or np.ndim(constant_values) or not source.ndim:
        raise NoGpuFormError
    widths = [as_shape(pair) for pair in np.broadcast_to(pad_width, (source.ndim, 2))]
    pairs = list(zip(source.shape, widths, strict=True))
    if mode == "constant":
        shape = [size + sum(width) for size, width in pairs]
        result = _creation.full(shape, constant_values, source.dtype)
        result[tuple(slice(before, before + size) for size, (before, _) in pairs)] = source
        return result
    if mode not in rearranging.PADDING_MODES or constant_values:
        raise NoGpuFormError
    result = rearranging.pad(ARRAYS, source, mode, widths)
    return result.copy() if result is source else result


def _diagonal_offsets(m: Any) -> tuple[ndarray, ndarray]:
    m = asarray(m)
    if m.ndim < 2:
        raise NoGpuFormError
    return m, _creation.positions(m.shape, (*[0] * (m.ndim - 2), -1, 1))


@implements(np.tril)
def tril(m: Any, k: int = 0) -> ndarray:
    matrix, offsets = _diagonal_offsets(m)
    return where(offsets <= k, matrix, False)


@implements(np.triu)
def triu(m: Any, k: int = 0) -> ndarray:
    matrix, offsets = _diagonal_offsets(m)
    return where(offsets >= k, matrix, False)


@implements(np.diag)
def diag(v: Any, k: int = 0) -> ndarray:
    v = asarray(v)
    if v.ndim == 2:
        return asarray(v).diagonal(k)
    if v.ndim != 1:
        raise ValueError("Input must be 1- or 2-d.")
    result = _creation.zeros((len(v) + abs(k),) * 2, v.dtype)
    fill_diagonal(result[max(-k, 0) :, max(k, 0) :], v)
    return result


@implements(np.meshgrid)
def meshgrid(*xi: Any, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> Any:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    dims = list(range(len(xi)))
    if indexing == "xy":
        dims[:2] = reversed(dims[:2])
    shapes = [[-1 if other == dim else 1 for other in range(len(xi))] for dim in dims]
    grids = [asarray(x).reshape(shape) for x, shape in zip(xi, shapes, strict=True)]
    grids = grids if sparse else list(_views.broadcast_arrays(*grids))
    return tuple(grid.copy() if copy else grid for grid in grids)


@implements(np.copyto)
def copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    if not isinstance(dst, ndarray):
        raise NoGpuFormError
    source = asarray(src, promote(dst.dtype, type(src)) if type(src) in DEFAULTS else None)
    if not np.can_cast(source.dtype, dst.dtype, "same_kind"):
        raise NoGpuFormError
    dst[...] = source if where is True else _indexing.where(where, asarray(source, dst.dtype), dst)
