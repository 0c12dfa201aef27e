"""NumPy's ways of calling the engine's factorizations."""

from __future__ import annotations

import math
from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from tablab._algorithms import matrices
from tablab._engine import linalg as routines
from tablab._engine.linalg.matrices import suits
from tablab.numpy import _creation
from tablab.numpy._array import ndarray, wrap
from tablab.numpy._creation import as_inexact, asarray
from tablab.numpy._dispatch import NoFormError, implements
from tablab.numpy._indexing import where
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._reductions import total
from tablab.numpy._types import FLOAT32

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


def _matrix(a: ArrayLike) -> ndarray:
    """NumPy raises its own errors for the shapes that this refuses."""
    matrix = as_inexact(a)
    if matrix.ndim < 2 or not suits(matrix._array.layout):
        raise NoFormError
    return matrix


def _square(a: ArrayLike) -> ndarray:
    matrix = _matrix(a)
    if matrix.shape[-1] != matrix.shape[-2]:
        raise NoFormError
    return matrix


def _mirrored(a: ArrayLike) -> ndarray:
    """The Hermitian matrix with this lower triangle, which is all that NumPy reads."""
    a = _square(a)
    offsets = _creation.positions(a.shape[-2:], (-1, 1))
    return where(offsets < 0, a, where(offsets > 0, ARRAYS.adjoint(a), a.real))


def _right_side(a: ndarray, b: ArrayLike) -> ndarray:
    right = _creation.promoted(a, as_inexact(b))[1]
    right = _matrix(right[:, None] if right.ndim == 1 else right)
    if right.shape[-2] != a.shape[-2]:
        raise NoFormError
    return right


@implements(np.linalg.solve)
def solve(a: ArrayLike, b: ArrayLike) -> ndarray:
    a, b = _creation.promoted(as_inexact(a), as_inexact(b))
    a = _square(a)
    right = _right_side(a, b)
    np.broadcast_shapes(a.shape[:-2], right.shape[:-2])
    x, status = map(wrap, routines.solve(a._array, right._array))
    if status.any():
        raise np.linalg.LinAlgError("Singular matrix")
    return x[..., 0] if b.ndim == 1 else x


@implements(np.linalg.inv)
def inv(a: ArrayLike) -> ndarray:
    return solve(a, _creation.eye(_square(a).shape[-1]))


@implements(np.linalg.slogdet)
def slogdet(a: ArrayLike) -> SlogdetResult:
    return SlogdetResult(*map(wrap, routines.determinant(_square(a)._array)[1:]))


@implements(np.linalg.det)
def det(a: ArrayLike) -> ndarray:
    return wrap(routines.determinant(_square(a)._array)[0])


@implements(np.linalg.cholesky)
def cholesky(a: ArrayLike, /, *, upper: bool = False) -> ndarray:
    a = _square(a)
    if upper:
        return asarray(cholesky(a.mT).mT, order="C")
    lower, status = map(wrap, routines.cholesky(a._array))
    if status.any():
        raise np.linalg.LinAlgError("Matrix is not positive definite")
    return lower


@implements(np.linalg.qr)
def qr(a: ArrayLike, mode: str = "reduced") -> QRResult | ndarray:
    if mode not in ("reduced", "complete", "r"):
        raise NoFormError
    return _qr(a).R if mode == "r" else _qr(a, mode == "complete")


def _qr(a: ArrayLike, complete: bool = False) -> QRResult:
    return QRResult(*map(wrap, routines.qr(_matrix(a)._array, complete=complete)))


def _is_upper(triangle: str) -> bool:
    if triangle.upper() not in ("L", "U"):
        raise NoFormError
    return triangle.upper() == "U"


@implements(np.linalg.eigh)
def eigh(a: ArrayLike, UPLO: str = "L") -> EighResult:
    return EighResult(*map(wrap, routines.eigh(_square(a)._array, upper=_is_upper(UPLO))))


@implements(np.linalg.eigvalsh)
def eigvalsh(a: ArrayLike, UPLO: str = "L") -> ndarray:
    return wrap(routines.eigvalsh(_square(a)._array, upper=_is_upper(UPLO)))


@implements(np.linalg.svd)
def svd(
    a: ArrayLike, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> SVDResult | ndarray:
    a = _mirrored(a) if hermitian else a
    return _svd(a, bool(full_matrices)) if compute_uv else svdvals(a)


def _svd(a: ArrayLike, complete: bool = False) -> SVDResult:
    return SVDResult(*map(wrap, routines.svd(_matrix(a)._array, complete=complete)))


@implements(np.linalg.svdvals)
def svdvals(x: ArrayLike, /) -> ndarray:
    return wrap(routines.svdvals(_matrix(x)._array))


@implements(np.linalg.cond)
def cond(x: ArrayLike, p: float | str | None = None) -> ndarray:
    def invert(a: ndarray) -> list[ndarray]:
        identity = _creation.eye(_square(a).shape[-1], dtype=a.dtype)
        return [wrap(each) for each in routines.solve(a._array, identity._array)]

    a, order = _matrix(x), 2 if p is None else p
    if order not in matrices.MATRIX_ORDERS:
        raise NoFormError
    ratio = matrices.condition(ARRAYS, a, order, svdvals, invert)
    return where((ratio != ratio) & (a == a).all((-2, -1)), math.inf, ratio)


def _is_significant(values: ndarray, cutoff: float) -> ndarray:
    """Singular values up to this share of the largest count as zero."""
    return values > values[..., :1] * float(cutoff)


def _rank_cutoff(a: ArrayLike) -> float:
    return float(max(np.shape(a)[-2:], default=0) * _EPSILON)


def _pseudo_inverse(a: ndarray, cutoff: float) -> tuple[ndarray, ndarray, ndarray]:
    """With the rank and the singular values."""
    u, values, vh = _svd(a)
    is_kept = _is_significant(values, cutoff)
    inverse = matrices.pseudo_inverse(ARRAYS, u, values, vh, is_kept)
    # NumPy factors in float64, so its usual cutoffs are finer than float32 can see.
    is_fine = cutoff < matrices.NOISE * _EPSILON
    if is_fine and not _is_significant(values, matrices.DOUBT * _EPSILON).all():
        balanced, is_seen = matrices.balanced_inverse(ARRAYS, a, _EPSILON, _svd, _qr)
        inverse = where((is_seen <= is_kept).all(-1)[..., None, None], balanced, inverse)
        is_kept = is_kept & is_seen
    return inverse, total(is_kept, -1, np.int32), values


@implements(np.linalg.pinv)
def pinv(
    a: Any,
    rcond: float | None = None,
    hermitian: bool = False,
    *,
    rtol: float | EllipsisType | None = ...,
) -> ndarray:
    if rtol is not ...:
        if rcond is not None:
            raise NoFormError
        rcond = _rank_cutoff(a) if rtol is None else rtol
    if rcond is not None and np.ndim(rcond):
        raise NoFormError
    matrix = _mirrored(a) if hermitian else _matrix(a)
    return _pseudo_inverse(matrix, 1e-15 if rcond is None else rcond)[0]


@implements(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    a, b = _creation.promoted(as_inexact(a), as_inexact(b))
    right = _right_side(_matrix(a), b)
    if a.ndim != 2 or right.ndim != 2:
        raise NoFormError
    cutoff = math.ulp(1) * max(a.shape) if rcond is None or rcond < 0 else rcond
    inverse, rank, values = _pseudo_inverse(a, cutoff)
    x = inverse @ right
    x = x + inverse @ (right - a @ x)  # Takes back what rounding the inverse has cost.
    has_residuals = a.shape[0] > a.shape[1] and rank == a.shape[1]
    residuals = total(abs(a @ x - right) ** 2, 0) if has_residuals else _creation.zeros(0, FLOAT32)
    return x[:, 0] if b.ndim == 1 else x, residuals, rank, values


@implements(np.linalg.matrix_rank)
def matrix_rank(
    A: ArrayLike, tol: float | None = None, hermitian: bool = False, *, rtol: float | None = None
) -> ndarray:
    limits = [each for each in (tol, rtol) if each is not None]
    # NumPy judges the rank of integers by float64's precision.
    if len(limits) > 1 or any(map(np.ndim, limits)) or asarray(A).dtype.kind not in "fc":
        raise NoFormError
    values = svdvals(_mirrored(A) if hermitian else A)
    share = _rank_cutoff(A) if rtol is None else float(rtol)
    return total(_is_significant(values, share) if tol is None else values > float(tol), -1)
