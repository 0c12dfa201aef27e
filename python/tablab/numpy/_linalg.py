"""Norms, and the factorisations that are a short loop of whole-array steps."""

from __future__ import annotations

import math
import operator
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from tablab.numpy import _creation, _products
from tablab.numpy._array import ndarray
from tablab.numpy._creation import as_inexact, asarray, positions_along
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._indexing import take_along_axis
from tablab.numpy._manipulation import concatenate, tril
from tablab.numpy._pointwise import where
from tablab.numpy._reductions import axes_of, largest, smallest, total
from tablab.numpy._types import FLOAT32
from tablab.numpy._ufuncs import primitive
from tablab.numpy._views import broadcast_to, expand_dims, moveaxis


class SlogdetResult(NamedTuple):
    sign: ndarray
    logabsdet: ndarray


@implements(np.linalg.vector_norm)
def vector_norm(x: Any, /, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> ndarray:
    sizes = abs(as_inexact(x))
    if isinstance(ord, str) or not sizes.size or sizes.dtype != FLOAT32:
        raise NoGpuFormError
    if abs(ord) == math.inf:
        return (largest if ord > 0 else smallest)(sizes, axis, keepdims=keepdims)
    if ord in (0, 1):
        return total(sizes if ord else sizes != 0, axis, sizes.dtype, keepdims=keepdims)
    return total(sizes ** float(ord), axis, keepdims=keepdims) ** (1 / float(ord))


@implements(np.linalg.matrix_norm)
def matrix_norm(x: Any, /, *, keepdims: bool = False, ord: Any = "fro") -> ndarray:
    x = as_inexact(x)
    if x.ndim < 2 or not x.size or ord not in ("fro", 1, -1, math.inf, -math.inf):
        raise NoGpuFormError
    if ord == "fro":
        return vector_norm(x, axis=(-2, -1), keepdims=keepdims)
    sums = total(abs(x), -2 if abs(ord) == 1 else -1, keepdims=True)
    return (largest if ord > 0 else smallest)(sums, (-2, -1), keepdims=keepdims)


@implements(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> ndarray:
    x = as_inexact(x)
    count = len(axes_of(x, axis))
    if count == 1 or (ord is None and axis is None):
        return vector_norm(x, axis=axis, keepdims=keepdims, ord=2 if ord is None else ord)
    if count != 2:
        raise NoGpuFormError
    dims = (0, 1) if axis is None else axis
    result = matrix_norm(moveaxis(x, dims, (-2, -1)), ord="fro" if ord is None else ord)
    return expand_dims(result, dims) if keepdims else result


@implements(np.linalg.trace)
def trace(x: Any, /, *, offset: int = 0, dtype: Any = None) -> ndarray:
    return _products.trace(x, offset, -2, -1, dtype)


@implements(np.linalg.multi_dot)
def multi_dot(arrays: Any) -> ndarray:
    if len(arrays) < 2 or any(asarray(each).ndim != 2 for each in arrays):
        raise NoGpuFormError
    return asarray(reduce(_products.dot, arrays))


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> ndarray:
    base = _creation.as_number(a)
    if base.ndim < 2 or base.shape[-1] != base.shape[-2]:
        raise NoGpuFormError
    if operator.index(n) < 0:
        base = inv(base)
    if n == 0:
        return broadcast_to(_creation.eye(base.shape[-1], dtype=base.dtype), base.shape).copy()
    result = base
    for bit in bin(abs(n))[3:]:
        result = result @ result @ base if bit == "1" else result @ result
    return result


def _square(a: Any) -> ndarray:
    """NumPy raises its own errors for the shapes that this refuses."""
    matrix = as_inexact(a)
    if matrix.dtype != FLOAT32 or matrix.ndim < 2 or not matrix.size:
        raise NoGpuFormError
    if matrix.shape[-1] != matrix.shape[-2]:
        raise NoGpuFormError
    return matrix


def _eliminate(work: ndarray) -> tuple[ndarray, ndarray]:
    """Gaussian elimination with partial pivoting on stacks of [A | B].

    Returns the triangular system and each determinant's sign from the row swaps. Masks keep every
    step the same shape, so all steps share their kernels.
    """
    rows = work.shape[-2]
    column_shape = (*work.shape[:-1], 1)
    sign = _creation.ones((*work.shape[:-2], 1, 1))
    for step in range(rows - 1):
        candidates = abs(work[..., step : step + 1])
        below = positions_along(column_shape, work.ndim - 2) >= step
        chosen = where(below, candidates, -1).argmax(-2, keepdims=True)
        pivot_row = take_along_axis(work, chosen, -2)
        row = positions_along(work.shape, work.ndim - 2)
        work = where(row == chosen, work[..., step : step + 1, :], work)
        pivot = pivot_row[..., step : step + 1]
        factors = where(pivot == 0, 0, work[..., step : step + 1] / pivot)
        work = where(row > step, work - factors * pivot_row, where(row == step, pivot_row, work))
        sign = where(chosen == step, sign, -sign)
    return work, sign[..., 0, 0]


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> ndarray:
    a, b = _creation.promoted(_square(a), as_inexact(b))
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    size = a.shape[-1]
    if b.dtype != FLOAT32 or b.ndim < 2 or b.shape[-2] != size or not b.size:
        raise NoGpuFormError
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    joined = concatenate([broadcast_to(each, (*batch, *each.shape[-2:])) for each in (a, b)], -1)
    work = _eliminate(joined)[0]
    if (work.diagonal(0, -2, -1) == 0).any():
        raise np.linalg.LinAlgError("Singular matrix")
    x = work[..., size:]
    for step in reversed(range(size)):
        column = work[..., step : step + 1]
        known = x[..., step : step + 1, :] / column[..., step : step + 1, :]
        row = positions_along(x.shape, x.ndim - 2)
        x = where(row < step, x - column * known, where(row == step, known, x))
    return x


@implements(np.linalg.inv)
def inv(a: Any) -> ndarray:
    return solve(a, _creation.eye(_square(a).shape[-1]))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> SlogdetResult:
    work, sign = _eliminate(_square(a))
    pivots = work.diagonal(0, -2, -1)
    logarithm = primitive("log", abs(pivots)).sum(-1)
    return SlogdetResult(sign * primitive("sign", pivots).prod(-1), logarithm)


@implements(np.linalg.det)
def det(a: Any) -> ndarray:
    work, sign = _eliminate(_square(a))
    pivots = work.diagonal(0, -2, -1)
    # The plain product is the more exact, but partial products of many pivots can leave the range.
    logarithms = primitive("log", abs(pivots))
    by_logarithms = primitive("sign", pivots).prod(-1) * primitive("exp", logarithms.sum(-1))
    return sign * where(abs(logarithms).sum(-1) < 80, pivots.prod(-1), by_logarithms)


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> ndarray:
    if upper:
        return asarray(cholesky(_square(a).mT).mT)
    work = tril(_square(a))
    for step in range(work.shape[-1]):
        column = work[..., step : step + 1]
        column = column / column[..., step : step + 1, :] ** 0.5
        place = positions_along(work.shape, work.ndim - 1)
        work = where(place > step, work - column * column.mT, where(place == step, column, work))
    if not (work.diagonal(0, -2, -1) > 0).all():
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return tril(work)
