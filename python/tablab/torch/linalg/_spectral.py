"""Eigenvalues, singular values, and what is built on them."""

from __future__ import annotations

import importlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._algorithms.matrices import DOUBT, balanced_inverse, pseudo_inverse
from tablab._engine import linalg as routines
from tablab.torch._assertions import raise_if
from tablab.torch._graph import mode, record
from tablab.torch._primitives import TENSORS
from tablab.torch._registry import result_tuple
from tablab.torch._tensor import Tensor
from tablab.torch.linalg._factorizations import qr
from tablab.torch.linalg._solvers import is_vector_case, solve, solve_triangular
from tablab.torch.linalg._support import (
    diagonal_of,
    factor,
    factor_on_host,
    identity_like,
    or_zeros,
    require_matrix,
    require_square,
    takes_none,
)

_Eigh = result_tuple("linalg_eigh", "eigenvalues", "eigenvectors")
_Eig = result_tuple("linalg_eig", "eigenvalues", "eigenvectors")
_SVD = result_tuple("linalg_svd", "U", "S", "Vh")
_Lstsq = result_tuple("linalg_lstsq", "solution", "residuals", "rank", "singular_values")

_Tolerance = Tensor | float | None


def _over_gaps(numerators: Tensor, values: Tensor) -> Tensor:
    """numerators[i, j] / (values[j] - values[i]), with a zero diagonal.

    A zero numerator gives zero, so vectors that the loss does not use may have equal values.
    """
    gaps = values.unsqueeze(-2) - values.unsqueeze(-1)
    is_diagonal = torch.eye(gaps.shape[-1], dtype=torch.bool, device=gaps.device)
    is_idle = is_diagonal | ((numerators == 0) & (gaps == 0))
    return (numerators / gaps.masked_fill(is_idle, 1)).masked_fill(is_idle, 0)


def _skew(A: Tensor) -> Tensor:
    return (A - A.mH) / 2


def _require_free_phase(name: str, *turns: Tensor) -> None:
    """A complex vector's phase is arbitrary, so a loss that feels it has no gradient."""
    if turns[0].is_complex() and turns[0].numel() and not mode.transforms:
        twist = torch.stack([diagonal_of(each).imag for each in turns]).sum(0)
        problem = f"{name}: the loss depends on the vectors' phases, so it is ill-defined"
        raise_if(twist.abs() > 0.01 * (1 + turns[0].abs().amax(-2)), problem)


@takes_none
def _eigh_rule(grads: Any, needs: Sequence[bool], values: Tensor, V: Tensor) -> tuple[Tensor]:
    inner = or_zeros(grads[0], values).diag_embed().to(V.dtype)
    if grads[1] is not None:
        _require_free_phase("linalg_eigh_backward", turn := V.mH @ grads[1])
        inner = inner + _over_gaps(_skew(turn), values)
    return (V @ inner @ V.mH,)


def _is_upper(name: str, A: Tensor, UPLO: str) -> bool:
    require_square(name, A)
    if UPLO.upper() not in ("L", "U"):
        raise RuntimeError(f"Expected UPLO argument to be 'L' or 'U', but got {UPLO}")
    return UPLO.upper() == "U"


def eigh(A: Tensor, UPLO: str = "L") -> Any:
    """The rising eigenvalues of a Hermitian matrix, and its eigenvectors as columns."""
    routine = partial(routines.eigh, upper=_is_upper("linalg.eigh", A, UPLO))
    results = factor("linalg.eigh", routine, partial(np.linalg.eigh, UPLO=UPLO), A)
    return _Eigh(record(results, "LinalgEighBackward0", (A,), _eigh_rule, results))


def _needs_vectors(A: Tensor) -> bool:
    return bool(A.requires_grad and torch.is_grad_enabled())


def eigvalsh(A: Tensor, UPLO: str = "L") -> Any:
    """The rising eigenvalues of a Hermitian matrix."""
    if _needs_vectors(A):
        return eigh(A, UPLO)[0]
    routine = partial(routines.eigvalsh, upper=_is_upper("linalg.eigvalsh", A, UPLO))
    return factor("linalg.eigvalsh", routine, partial(np.linalg.eigvalsh, UPLO=UPLO), A)


@takes_none
def _eig_rule(
    grads: Any, needs: Sequence[bool], values: Tensor, V: Tensor, is_complex: bool
) -> tuple[Tensor]:
    inner = or_zeros(grads[0], values).diag_embed()
    if grads[1] is not None:
        _require_free_phase("linalg_eig_backward", projected := V.mH @ grads[1])
        # Eigenvectors have unit length, so the part that would stretch them has no effect.
        projected = projected - V.mH @ (V * diagonal_of(projected).real.unsqueeze(-2))
        inner = inner + _over_gaps(projected, values.conj())
    grad = solve(V.mH, inner @ V.mH)
    return (grad if is_complex else grad.real,)


def _eig_on_host(is_single: bool, matrices: NDArray[np.inexact]) -> tuple[object, ...]:
    """The order and the signs follow LAPACK's rounding, so float32 must not be widened."""
    if is_single and np.isfinite(matrices).all():
        lapack = importlib.import_module("numpy.linalg._umath_linalg")
        return tuple(lapack.eig(matrices.astype(np.float32), signature="f->FF"))
    return tuple(each.astype(np.complex128) for each in np.linalg.eig(matrices))


def eig(A: Tensor) -> Any:
    """The complex eigenvalues of a square matrix, and its eigenvectors as columns."""
    require_square("linalg.eig", A)
    results = factor_on_host("linalg.eig", partial(_eig_on_host, A.dtype == torch.float32), A)
    return _Eig(record(results, "LinalgEigBackward0", (A,), _eig_rule, (*results, A.is_complex())))


def eigvals(A: Tensor) -> Any:
    """The complex eigenvalues of a square matrix."""
    return eig(A)[0]


@takes_none
def _svd_rule(grads: Any, needs: Sequence[bool], U: Tensor, S: Tensor, Vh: Tensor) -> tuple[Tensor]:
    rank = S.shape[-1]
    if grads[0] is None and grads[2] is None:
        return ((U[..., :rank] * grads[1].unsqueeze(-2)) @ Vh[..., :rank, :],)
    grad_u, grad_vh = or_zeros(grads[0], U)[..., :rank], or_zeros(grads[2], Vh)[..., :rank, :]
    U, Vh = U[..., :rank], Vh[..., :rank, :]
    rows, columns = S.unsqueeze(-1), S.unsqueeze(-2)
    turn_u, turn_v = U.mH @ grad_u, Vh @ grad_vh.mH
    _require_free_phase("svd_backward", turn_u, turn_v)
    inner = _over_gaps(2 * (_skew(turn_u) * columns + rows * _skew(turn_v)), S.square())
    diagonal = or_zeros(grads[1], S)
    if U.is_complex():
        diagonal = diagonal + diagonal_of(_skew(turn_u)) / S

    def over(values: Tensor, sizes: Tensor) -> Tensor:
        return values / torch.where((values == 0) & (sizes == 0), 1, sizes)

    grad = U @ (inner + diagonal.diag_embed()) @ Vh
    if U.shape[-2] > rank:
        grad = grad + over(grad_u - U @ turn_u, columns) @ Vh
    if Vh.shape[-1] > rank:
        grad = grad + U @ over(grad_vh - turn_v.mH @ Vh, rows)
    return (grad,)


def svd(A: Tensor, full_matrices: bool = True, *, driver: str | None = None) -> Any:
    """`U`, the falling singular values `S`, and `Vh`, with `U @ diag(S) @ Vh == A`."""
    require_matrix("linalg.svd", A)
    routine = partial(routines.svd, complete=full_matrices)
    results = factor("linalg.svd", routine, lambda a: np.linalg.svd(a, full_matrices), A)
    return _SVD(record(results, "LinalgSvdBackward0", (A,), _svd_rule, results))


def svdvals(A: Tensor, *, driver: str | None = None) -> Tensor:
    """The falling singular values."""
    require_matrix("linalg.svdvals", A)
    values: Tensor = (
        svd(A, False)[1]
        if _needs_vectors(A)
        else factor("linalg.svd", routines.svdvals, np.linalg.svdvals, A)
    )
    return values


def _is_significant(A: Tensor, sizes: Tensor, atol: _Tolerance, rtol: _Tolerance) -> Tensor:
    """Which singular values count as more than zero."""
    if sizes.shape[-1] == 0:
        return sizes > 0
    absolute = torch.as_tensor(0 if atol is None else atol, sizes.dtype, sizes.device)
    if rtol is None:
        rtol = (absolute <= 0).to(sizes.dtype) * (torch.finfo(sizes.dtype).eps * max(A.shape[-2:]))
    relative = torch.as_tensor(rtol, sizes.dtype, sizes.device)
    return sizes > torch.maximum(absolute, relative * sizes.amax(-1)).unsqueeze(-1)


def matrix_rank(
    A: Tensor,
    tol: _Tolerance = None,
    hermitian: bool = False,
    *,
    atol: _Tolerance = None,
    rtol: _Tolerance = None,
) -> Tensor:
    """How many singular values lie above the tolerance."""
    if tol is not None:
        atol, rtol = tol, 0.0
    sizes = eigvalsh(A.detach()).abs() if hermitian else svdvals(A.detach())
    return _is_significant(A, sizes, atol, rtol).sum(-1)


def _pinv_rule(grad: Tensor, needs: Sequence[bool], A: Tensor, P: Tensor) -> tuple[Tensor]:
    """Golub and Pereyra's formula, which holds while the rank stays the same."""
    left, right = grad.mH @ P, P @ grad.mH
    outside_range = (left - A @ (P @ left)) @ P.mH
    outside_rows = P.mH @ (right - (right @ P) @ A)
    return (outside_range + outside_rows - P.mH @ grad @ P.mH,)


def pinv(
    A: Tensor,
    rcond: _Tolerance = None,
    hermitian: bool = False,
    *,
    atol: _Tolerance = None,
    rtol: _Tolerance = None,
) -> Tensor:
    """The Moore-Penrose pseudoinverse."""
    with torch.no_grad():
        if hermitian:
            S, U = eigh(A)
            Vh = U.mH
        else:
            U, S, Vh = svd(A, full_matrices=False)
        is_kept = _is_significant(A, S.abs(), atol, rtol if rcond is None else rcond)
        result: Tensor = pseudo_inverse(TENSORS, U, S, Vh, is_kept)
    return record(result, "LinalgPinvBackward0", (A,), _pinv_rule, (A, result))


def _by_inverse(A: Tensor, inverse: Tensor, B: Tensor) -> Tensor:
    """A second step takes back what rounding the inverse has cost."""
    X = inverse @ B
    return X + (inverse @ (B - A @ X)).detach()


def _least_squares(A: Tensor, B: Tensor) -> Tensor:
    """By QR, which needs full rank. Where R leaves that in doubt, by the SVD."""
    if not A.numel():
        return pinv(A) @ B
    is_tall, epsilon = A.shape[-2] >= A.shape[-1], torch.finfo(A.dtype).eps
    Q, R = qr(A if is_tall else A.mH)
    with torch.no_grad():
        # A small diagonal is not enough of a sign: large columns may differ by a small one.
        growth = solve_triangular(R / R.abs().amax(-2, True), identity_like(R), upper=True)
        is_sound = bool((growth.abs() < 1 / (DOUBT * epsilon)).all())
        if not is_sound:
            thin = partial(svd, full_matrices=False)
            P = balanced_inverse(TENSORS, A, epsilon, thin, qr)[0].resolve_conj()
    if not is_sound:
        return _by_inverse(A, record(P, "LinalgPinvBackward0", (A,), _pinv_rule, (A, P)), B)
    if is_tall:
        return solve_triangular(R, Q.mH @ B, upper=True)
    solution: Tensor = Q @ solve_triangular(R.mH, B, upper=False)
    return solution


def lstsq(A: Tensor, B: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """Every driver gives the minimum-norm solution; it only chooses which extras are filled."""
    require_matrix("linalg.lstsq", A)
    driver = driver or ("gelsy" if A.device.type == "cpu" else "gels")
    if driver not in ("gels", "gelsy", "gelsd", "gelss"):
        raise RuntimeError("torch.linalg.lstsq: `driver` must be one of gels, gelsy, gelsd, gelss")
    is_vector = is_vector_case(A, B)
    B = B.unsqueeze(-1) if is_vector else B
    rows, columns = A.shape[-2:]
    if B.shape[-2] != rows:
        raise RuntimeError("torch.linalg.lstsq: input.size(-2) should match other.size(-2)")
    X = _least_squares(A, B) if driver == "gels" else _by_inverse(A, pinv(A, rtol=rcond), B)
    residuals, sizes = X.real.flatten()[:0].clone(), A.real.new_empty(0)
    rank = A.new_empty(0, dtype=torch.int64)
    if driver != "gels":
        values = svdvals(A.detach())
        rank = _is_significant(A, values, None, rcond).sum(-1)
        sizes = sizes if driver == "gelsy" else values
    if rows > columns and driver != "gelsy" and (rank == columns).all():
        residuals = (A @ X - B).abs().square().sum(-2)
    return _Lstsq((X.squeeze(-1) if is_vector else X, residuals, rank, sizes))
