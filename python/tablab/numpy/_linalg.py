"""Norms, and NumPy's ways of calling the engine's factorizations."""

from __future__ import annotations

import math
import operator
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from tablab._algorithms import products
from tablab._engine import linalg as routines
from tablab._engine.linalg.matrices import suits
from tablab.numpy import _creation, _products
from tablab.numpy._array import ndarray, wrap
from tablab.numpy._creation import as_inexact, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._indexing import where
from tablab.numpy._reductions import axes_of, largest, smallest, total
from tablab.numpy._types import FLOAT32
from tablab.numpy._views import broadcast_to, expand_dims, moveaxis

_EPSILON = float(np.finfo(np.float32).eps)


class EighResult(NamedTuple):
    eigenvalues: ndarray
    eigenvectors: ndarray


class QRResult(NamedTuple):
    Q: ndarray
    R: ndarray


class SVDResult(NamedTuple):
    U: ndarray
    S: ndarray
    Vh: ndarray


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
    if ord in ("nuc", 2, -2):
        values = svdvals(x)[..., None]
        return {"nuc": total, 2: largest, -2: smallest}[ord](values, (-2, -1), keepdims=keepdims)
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
    return products.chain([asarray(each) for each in arrays])


@implements(np.linalg.matrix_power)
def matrix_power(a: Any, n: int) -> ndarray:
    base = _creation.as_number(a)
    if base.ndim < 2 or base.shape[-1] != base.shape[-2]:
        raise NoGpuFormError
    if operator.index(n) < 0:
        base = inv(base)
    if n == 0:
        return broadcast_to(_creation.eye(base.shape[-1], dtype=base.dtype), base.shape).copy()
    return products.matrix_power(base, abs(n))


def _matrix(a: Any, takes_complex: bool = False) -> ndarray:
    """NumPy raises its own errors for the shapes that this refuses."""
    matrix = as_inexact(a)
    if matrix.ndim < 2 or not suits(matrix._array.layout, takes_complex):
        raise NoGpuFormError
    return matrix


def _square(a: Any, takes_complex: bool = False) -> ndarray:
    matrix = _matrix(a, takes_complex)
    if matrix.shape[-1] != matrix.shape[-2]:
        raise NoGpuFormError
    return matrix


def _right_side(a: ndarray, b: Any) -> ndarray:
    right = _creation.promoted(a, as_inexact(b))[1]
    right = _matrix(right[:, None] if right.ndim == 1 else right, a.dtype.kind == "c")
    if right.shape[-2] != a.shape[-2]:
        raise NoGpuFormError
    return right


@implements(np.linalg.solve)
def solve(a: Any, b: Any) -> ndarray:
    a, b = _creation.promoted(as_inexact(a), as_inexact(b))
    a = _square(a, takes_complex=True)
    right = _right_side(a, b)
    np.broadcast_shapes(a.shape[:-2], right.shape[:-2])
    x, status = map(wrap, routines.solve(a._array, right._array))
    if status.any():
        raise np.linalg.LinAlgError("Singular matrix")
    return x[..., 0] if b.ndim == 1 else x


@implements(np.linalg.inv)
def inv(a: Any) -> ndarray:
    return solve(a, _creation.eye(_square(a, takes_complex=True).shape[-1]))


@implements(np.linalg.slogdet)
def slogdet(a: Any) -> SlogdetResult:
    return SlogdetResult(*map(wrap, routines.determinant(_square(a)._array)[1:]))


@implements(np.linalg.det)
def det(a: Any) -> ndarray:
    return wrap(routines.determinant(_square(a)._array)[0])


@implements(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> ndarray:
    a = _square(a, takes_complex=True)
    if upper:
        return asarray(cholesky(a.mT).mT)
    lower, status = map(wrap, routines.cholesky(a._array))
    if status.any():
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return lower


@implements(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> QRResult | ndarray:
    if mode not in ("reduced", "complete", "r"):
        raise NoGpuFormError
    factors = QRResult(*map(wrap, routines.qr(_matrix(a)._array, complete=mode == "complete")))
    return factors.R if mode == "r" else factors


def _is_upper(triangle: str) -> bool:
    if triangle.upper() not in ("L", "U"):
        raise NoGpuFormError
    return triangle.upper() == "U"


@implements(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    return EighResult(*map(wrap, routines.eigh(_square(a)._array, upper=_is_upper(UPLO))))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> ndarray:
    return wrap(routines.eigvalsh(_square(a, takes_complex=True)._array, upper=_is_upper(UPLO)))


@implements(np.linalg.svd)
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True) -> SVDResult | ndarray:
    return _svd(a, bool(full_matrices)) if compute_uv else svdvals(a)


def _svd(a: Any, complete: bool = False) -> SVDResult:
    return SVDResult(*map(wrap, routines.svd(_matrix(a)._array, complete=complete)))


@implements(np.linalg.svdvals)
def svdvals(x: Any, /) -> ndarray:
    return wrap(routines.svdvals(_matrix(x, takes_complex=True)._array))


def _inverted(values: ndarray, cutoff: float) -> ndarray:
    """Singular values up to this share of the largest count as zero."""
    return where(values > values[..., :1] * float(cutoff), 1 / values, 0)


def _rank_cutoff(a: Any) -> float:
    return float(max(np.shape(a)[-2:], default=0) * _EPSILON)


@implements(np.linalg.pinv)
def pinv(a: Any, rcond: float | None = None, *, rtol: float | EllipsisType | None = ...) -> ndarray:
    if rtol is not ...:
        if rcond is not None:
            raise NoGpuFormError
        rcond = _rank_cutoff(a) if rtol is None else rtol
    if rcond is not None and np.ndim(rcond):
        raise NoGpuFormError
    u, values, vh = _svd(a)
    # NumPy factors in float64, where its cutoff of 1e-15 is likewise a few rounding errors.
    inverses = _inverted(values, 4 * _EPSILON if rcond is None else rcond)
    return asarray((vh.mT * inverses[..., None, :]) @ u.mT)


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    a, b = _matrix(a), as_inexact(b)
    right = _right_side(a, b)
    if a.ndim != 2 or right.ndim != 2:
        raise NoGpuFormError
    u, values, vh = _svd(a)
    inverses = _inverted(values, 4 * _EPSILON if rcond is None or rcond < 0 else rcond)
    x, rank = vh.mT @ (inverses[:, None] * (u.mT @ right)), total(inverses != 0, dtype=np.int32)
    has_residuals = a.shape[0] > a.shape[1] and rank == a.shape[1]
    residuals = total((a @ x - right) ** 2, 0) if has_residuals else _creation.zeros(0, FLOAT32)
    return x[:, 0] if b.ndim == 1 else x, residuals, rank, values


@implements(np.linalg.matrix_rank)
def matrix_rank(A: Any, tol: float | None = None, *, rtol: float | None = None) -> ndarray:
    limits = [each for each in (tol, rtol) if each is not None]
    if len(limits) > 1 or any(map(np.ndim, limits)):
        raise NoGpuFormError
    values, share = svdvals(A), _rank_cutoff(A) if rtol is None else float(rtol)
    cutoff = values[..., :1] * share if tol is None else float(tol)
    return total(values > cutoff, -1)
