"""The older linear algebra that lives in torch itself, such as torch.svd."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._engine import linalg as routines
from tablab.torch._graph import record
from tablab.torch._registry import result_tuple
from tablab.torch._tensor import Tensor
from tablab.torch.linalg import _factorizations, _functions, _solvers, _spectral
from tablab.torch.linalg._solvers import solve_triangular
from tablab.torch.linalg._support import factor, identity_like, require_matrix

_Geqrf = result_tuple("geqrf", "a", "tau")
_LUUnpack = result_tuple("lu_unpack", "P", "L", "U")
_QR = result_tuple("qr", "Q", "R")
_SVD = result_tuple("svd", "U", "S", "V")
_TriangularSolve = result_tuple("triangular_solve", "solution", "cloned_coefficient")


def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    return _factorizations.cholesky(input, upper=upper)


def _cholesky_solve_rule(grad: Tensor, needs: Any, L: Tensor, X: Tensor) -> tuple[Tensor, Tensor]:
    """As in PyTorch, this is the gradient for a full matrix L, not only for its lower triangle."""
    grad_b = cholesky_solve(grad, L)
    outer = grad_b @ X.mH
    return grad_b, -(outer + outer.mH) @ L


def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    L = input2.mH if upper else input2
    with torch.no_grad():
        X = solve_triangular(L.mH, solve_triangular(L, input, upper=False), upper=True)
    return record(X, "CholeskySolveBackward0", (input, L), _cholesky_solve_rule, (L, X))


def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    return cholesky_solve(identity_like(input), input, upper)


def chain_matmul(*matrices: Tensor) -> Tensor:
    return matrices[0].clone() if len(matrices) == 1 else _functions.multi_dot(matrices)


def logdet(input: Tensor) -> Tensor:
    sign, magnitude = _solvers.slogdet(input)
    result: Tensor = (
        magnitude + sign.log() if input.is_complex() else magnitude.masked_fill(sign < 0, math.nan)
    )
    return result


def geqrf(input: Tensor) -> Any:
    def on_host(matrices: Any) -> tuple[Any, Any]:
        transposed, tau = np.linalg.qr(matrices, "raw")
        return transposed.mT, tau

    require_matrix("geqrf", input)
    return _Geqrf(factor("geqrf", routines.reflectors, on_host, input))


def ormqr(
    input: Tensor, tau: Tensor, other: Tensor, left: bool = True, transpose: bool = False
) -> Tensor:
    if left:
        return _factorizations.apply_reflectors(input, tau, other, transpose)
    return _factorizations.apply_reflectors(input, tau, other.mH, not transpose).mH


def qr(input: Tensor, some: bool = True) -> Any:
    return _QR(_factorizations.qr(input, "reduced" if some else "complete"))


def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> Any:
    return tuple(_factorizations.lu_factor_ex(A, pivot=pivot))[: 3 if get_infos else 2]


def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    return _factorizations.lu_solve(LU_data, LU_pivots, b)


def lu_unpack(
    LU_data: Tensor, LU_pivots: Tensor, unpack_data: bool = True, unpack_pivots: bool = True
) -> Any:
    if unpack_pivots:
        _factorizations.check_pivots(LU_data, LU_pivots)
    nothing = LU_data.new_empty(0)
    P = _factorizations.permutation_matrix(LU_data, LU_pivots) if unpack_pivots else nothing
    return _LUUnpack((P, *(_factorizations.triangles(LU_data) if unpack_data else [nothing] * 2)))


def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    return _spectral.pinv(input, rcond)


def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    matrix = A.mT if transpose else A
    X = solve_triangular(matrix, b, upper=upper != transpose, unitriangular=unitriangular)
    return _TriangularSolve((X, A.expand(*X.shape[:-2], -1, -1).clone()))


def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    if compute_uv:
        U, S, Vh = _spectral.svd(input, full_matrices=not some)
        return _SVD((U, S, Vh.mH.contiguous()))
    U, V = (input.new_zeros((*input.shape[:-2], size, size)) for size in input.shape[-2:])
    return _SVD((U, _spectral.svdvals(input), V))


def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Randomized subspace iteration (Halko, Martinsson and Tropp, 2009)."""
    A = A if M is None else A - M
    is_wide = A.shape[-2] < A.shape[-1]
    A = A.mH if is_wide else A
    probes = torch.randn(A.shape[-1], 6 if q is None else q, dtype=A.dtype, device=A.device)
    basis = _factorizations.qr(A @ probes)[0]
    for _ in range(2 if niter is None else niter):
        basis = _factorizations.qr(A @ _factorizations.qr(A.mH @ basis)[0])[0]
    U, S, V = svd(basis.mH @ A)
    return (V, S, basis @ U) if is_wide else (basis @ U, S, V)


def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    limit = min(A.shape[-2:])
    q = min(6, limit) if q is None else q
    if not 0 <= q <= limit or niter < 0:
        raise ValueError(f"q(={q}) must be between 0 and {limit}, and niter(={niter}) at least 0")
    return svd_lowrank(A, q, niter, A.mean(-2, keepdim=True) if center else None)
