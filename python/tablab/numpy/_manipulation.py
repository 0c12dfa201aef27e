"""Joining, repeating and rearranging arrays."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab.numpy import _creation, _views
from tablab.numpy._array import FORMS, ndarray
from tablab.numpy._creation import as_shape, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._indexing import fill_diagonal, take
from tablab.numpy._pointwise import where
from tablab.numpy._types import BOOL, DEFAULTS, INT64, promote
from tablab.numpy._views import broadcast_to, expand_dims, ravel


def along(axis: int, start: int | None, stop: int | None) -> tuple[slice, ...]:
    return (*[slice(None)] * axis, slice(start, stop))


@implements(np.concatenate)
def concatenate(arrays: Sequence[Any], /, axis: int | None = 0) -> ndarray:
    pieces = [ravel(each) if axis is None else asarray(each) for each in arrays]
    if not pieces:
        raise ValueError("need at least one array to concatenate")
    if not pieces[0].ndim:
        raise ValueError("zero-dimensional arrays cannot be concatenated")
    pieces = _creation.promoted(*pieces)
    dim = normalize_axis_index(axis or 0, pieces[0].ndim)
    shapes = [piece.shape for piece in pieces]
    if len({(len(shape), shape[:dim], shape[dim + 1 :]) for shape in shapes}) > 1:
        raise ValueError(f"arrays of shapes {shapes} cannot be concatenated along axis {dim}")
    length = sum(shape[dim] for shape in shapes)
    result = _creation.empty((*shapes[0][:dim], length, *shapes[0][dim + 1 :]), pieces[0].dtype)
    start = 0
    for piece in pieces:
        result[along(dim, start, start + piece.shape[dim])] = piece
        start += piece.shape[dim]
    return result


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0) -> ndarray:
    pieces = [asarray(each) for each in arrays]
    if len({piece.shape for piece in pieces}) > 1:
        raise ValueError("all input arrays must have the same shape")
    return concatenate([expand_dims(piece, axis) for piece in pieces], axis)


@implements(np.hstack)
def hstack(tup: Sequence[Any]) -> ndarray:
    pieces = [FORMS[np.atleast_1d](each) for each in tup]
    return concatenate(pieces, int(any(piece.ndim > 1 for piece in pieces)))


@implements(np.vstack)
def vstack(tup: Sequence[Any]) -> ndarray:
    return concatenate([FORMS[np.atleast_2d](each) for each in tup])


@implements(np.dstack)
def dstack(tup: Sequence[Any]) -> ndarray:
    return concatenate([FORMS[np.atleast_3d](each) for each in tup], 2)


@implements(np.column_stack)
def column_stack(tup: Sequence[Any]) -> ndarray:
    pieces = map(asarray, tup)
    return concatenate([each.reshape(-1, 1) if each.ndim < 2 else each for each in pieces], 1)


@implements(np.append)
def append(arr: Any, values: Any, axis: int | None = None) -> ndarray:
    return concatenate([arr, values], axis)


@implements(np.tile)
def tile(A: Any, reps: Any) -> ndarray:
    a, counts = asarray(A), as_shape(reps)
    counts = (1,) * (a.ndim - len(counts)) + counts
    sizes = (1,) * (len(counts) - a.ndim) + a.shape
    pairs = list(zip(counts, sizes, strict=True))
    spread = a.reshape([n for size in sizes for n in (1, size)])
    tiled = broadcast_to(spread, [n for pair in pairs for n in pair])
    return tiled.copy().reshape([count * size for count, size in pairs])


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
    before, size, after = source.shape[:dim], source.shape[dim], source.shape[dim + 1 :]
    spread = broadcast_to(expand_dims(source, dim + 1), (*before, size, *as_shape(repeats), *after))
    return spread.copy().reshape((*before, size * repeats, *after))


@implements(np.roll)
def roll(a: Any, shift: Any, axis: Any = None) -> ndarray:
    result = source = asarray(a)
    if axis is None:
        return roll(ravel(source), shift, 0).reshape(source.shape)
    dims = normalize_axis_tuple(axis, source.ndim, allow_duplicate=True)
    for step, dim in np.broadcast(np.asarray(shift), dims):
        cut = -int(step) % max(source.shape[dim], 1)
        result = concatenate([result[along(dim, cut, None)], result[along(dim, 0, cut)]], dim)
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
    result = source = asarray(array)
    if isinstance(pad_width, dict) or np.ndim(constant_values) or not source.ndim:
        raise NoGpuFormError
    widths = [as_shape(pair) for pair in np.broadcast_to(pad_width, (source.ndim, 2))]
    pairs = list(zip(source.shape, widths, strict=True))
    if mode == "constant":
        shape = [size + sum(width) for size, width in pairs]
        result = _creation.full(shape, constant_values, source.dtype)
        result[tuple(slice(before, before + size) for size, (before, _) in pairs)] = source
        return result
    if mode not in ("edge", "wrap", "reflect", "symmetric") or constant_values:
        raise NoGpuFormError
    pad_indices: Any = np.pad
    for dim, (size, width) in enumerate(pairs):
        result = take(result, pad_indices(np.arange(size), width, mode), dim)
    return result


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


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> ndarray:
    result = asarray(a)
    if n == 0:
        return result
    if operator.index(n) < 0 or not result.ndim:
        raise NoGpuFormError
    dim = normalize_axis_index(axis, result.ndim)
    edge = (*result.shape[:dim], 1, *result.shape[dim + 1 :])
    pieces = [asarray(each) for each in (prepend, result, append) if each is not None]
    if len(pieces) > 1:
        result = concatenate([x if x.ndim else broadcast_to(x, edge) for x in pieces], dim)
    for _ in range(n):
        later, earlier = result[along(dim, 1, None)], result[along(dim, None, -1)]
        result = later != earlier if result.dtype == BOOL else later - earlier
    return result


@implements(np.copyto)
def copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    if not isinstance(dst, ndarray):
        raise NoGpuFormError
    source = asarray(src, promote(dst.dtype, type(src)) if type(src) in DEFAULTS else None)
    if not np.can_cast(source.dtype, dst.dtype, "same_kind"):
        raise NoGpuFormError
    dst[...] = source if where is True else FORMS[np.where](where, asarray(source, dst.dtype), dst)
