"""Joining arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tablab.numpy import _creation
from tablab.numpy._array import ndarray
from tablab.numpy._creation import asarray
from tablab.numpy._dispatch import implements
from tablab.numpy._views import expand_dims, ravel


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
        result[(*[slice(None)] * dim, slice(start, start + piece.shape[dim]))] = piece
        start += piece.shape[dim]
    return result


@implements(np.stack)
def stack(arrays: Sequence[Any], axis: int = 0) -> ndarray:
    pieces = [asarray(each) for each in arrays]
    if len({piece.shape for piece in pieces}) > 1:
        raise ValueError("all input arrays must have the same shape")
    return concatenate([expand_dims(piece, axis) for piece in pieces], axis)
