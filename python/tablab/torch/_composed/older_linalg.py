"""The older linear algebra that lives in torch itself, in terms of `torch.linalg`."""

from __future__ import annotations

import math
from typing import Any

import tablab.torch as torch
from tablab.torch._assertions import raise_if
from tablab.torch._graph import record
from tablab.torch._registry import op, result_tuple
from tablab.torch._tensor import Tensor

_QR = result_tuple("qr", "Q", "R")
_SVD = result_tuple("svd", "U", "S", "V")
_TriangularSolve = result_tuple("triangular_solve", "solution", "cloned_coefficient")


@op()
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """The older `linalg.cholesky`."""
    return torch.linalg.cholesky(input, upper=upper)


def _cholesky_solve_rule(grad: Tensor, needs: Any, L: Tensor, X: Tensor) -> tuple[Tensor, Tensor]:
    """As in PyTorch, this is the gradient for a full matrix L, not only for its lower triangle."""
    grad_b = cholesky_solve(grad, L)
    outer = grad_b @ X.mH
    return grad_b, -(outer + outer.mH) @ L


@op()
def cholesky_solve(input: Tensor, input2: Tensor, upper: bool = False) -> Tensor:
    """Solve for the right-hand side `input`, given the Cholesky factor `input2`."""
    L = input2.mH if upper else input2
    with torch.no_grad():
        halfway = torch.linalg.solve_triangular(L, input, upper=False)
        X = torch.linalg.solve_triangular(L.mH, halfway, upper=True)
    return record(X, "CholeskySolveBackward0", (input, L), _cholesky_solve_rule, (L, X))


@op()
def cholesky_inverse(input: Tensor, upper: bool = False) -> Tensor:
    """The inverse of a matrix, from its Cholesky factor."""
    problem = "cholesky_inverse: a diagonal element is zero, so the input matrix is singular."
    raise_if(input.diagonal(0, -2, -1) == 0, problem, torch.linalg.LinAlgError)
    identity = torch.eye(input.shape[-1], dtype=input.dtype, device=input.device)
    return cholesky_solve(identity, input, upper)


@op(method=False)
def chain_matmul(*matrices: Tensor) -> Tensor:
    """The product of several matrices, in the cheapest order."""
    return matrices[0].clone() if len(matrices) == 1 else torch.linalg.multi_dot(matrices)


@op()
def logdet(input: Tensor) -> Tensor:
    """The logarithm of the determinant, or NaN where that is negative."""
    sign, magnitude = torch.linalg.slogdet(input)
    result: Tensor = (
        magnitude + sign.log() if input.is_complex() else magnitude.masked_fill(sign < 0, math.nan)
    )
    return result


@op()
def qr(input: Tensor, some: bool = True) -> Any:
    """The older `linalg.qr`."""
    return _QR(torch.linalg.qr(input, "reduced" if some else "complete"))


@op()
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> Any:
    """The older `linalg.lu_factor`."""
    return tuple(torch.linalg.lu_factor_ex(A, pivot=pivot))[: 3 if get_infos else 2]


@op()
def lu_solve(b: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """The older `linalg.lu_solve`, with the right-hand side first."""
    return torch.linalg.lu_solve(LU_data, LU_pivots, b)


@op()
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """The older `linalg.pinv`."""
    return torch.linalg.pinv(input, rcond)


@op()
def triangular_solve(
    b: Tensor, A: Tensor, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    """The older `linalg.solve_triangular`, with the right-hand side first."""
    matrix = A.mT if transpose else A
    X = torch.linalg.solve_triangular(
        matrix, b, upper=upper != transpose, unitriangular=unitriangular
    )
    return _TriangularSolve((X, A.expand(*X.shape[:-2], -1, -1).clone()))


@op()
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    """The older `linalg.svd`, which gives `V` and not its transpose."""
    if compute_uv:
        U, S, Vh = torch.linalg.svd(input, full_matrices=not some)
        return _SVD((U, S, Vh.mH.contiguous()))
    U, V = (input.new_zeros((*input.shape[:-2], size, size)) for size in input.shape[-2:])
    return _SVD((U, torch.linalg.svdvals(input), V))


@op(method=False)
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The `q` largest singular values and their vectors, by a randomized method."""
    # Randomized subspace iteration (Halko, Martinsson and Tropp, 2009).
    A = A if M is None else A - M
    is_wide = A.shape[-2] < A.shape[-1]
    A = A.mH if is_wide else A
    probes = torch.randn(A.shape[-1], 6 if q is None else q, dtype=A.dtype, device=A.device)
    basis = torch.linalg.qr(A @ probes)[0]
    for _ in range(2 if niter is None else niter):
        basis = torch.linalg.qr(A @ torch.linalg.qr(A.mH @ basis)[0])[0]
    U, S, V = svd(basis.mH @ A)
    return (V, S, basis @ U) if is_wide else (basis @ U, S, V)


@op(method=False)
def lobpcg(
    A: Tensor,
    k: int | None = None,
    B: Tensor | None = None,
    X: Tensor | None = None,
    n: int | None = None,
    iK: Tensor | None = None,
    niter: int | None = None,
    tol: float | None = None,
    largest: bool | None = None,
    method: str | None = None,
    tracker: None = None,
    ortho_iparams: dict[str, int] | None = None,
    ortho_fparams: dict[str, float] | None = None,
    ortho_bparams: dict[str, bool] | None = None,
) -> tuple[Tensor, Tensor]:
    """The `k` largest or smallest eigenpairs of `A x = e B x`, found directly on dense matrices."""
    if tracker is not None:
        raise NotImplementedError("tablab's lobpcg does not iterate, so it has nothing to track")
    if k is None:
        k = 1 if X is None else X.shape[-1]
    if not 0 < k <= A.shape[-1]:
        raise ValueError(f"lobpcg cannot find {k} eigenpairs of a matrix of {A.shape[-1]} rows")
    A = A.to_dense()
    if B is not None:
        # With B = L L^T, it is an ordinary problem in L^T x.
        lower = torch.linalg.cholesky(B.to_dense())
        half = torch.linalg.solve_triangular(lower, A, upper=False)
        A = torch.linalg.solve_triangular(lower, half.mT, upper=False)
    values, vectors = torch.linalg.eigh((A + A.mT) / 2)
    if largest is None or largest:
        values, vectors = values.flip(-1), vectors.flip(-1)
    values, vectors = values[..., :k], vectors[..., :k]
    if B is not None:
        vectors = torch.linalg.solve_triangular(lower.mT, vectors, upper=True)
    return values, vectors


@op(method=False)
def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    """The `q` main components of a matrix's rows, by a randomized method."""
    limit = min(A.shape[-2:])
    q = min(6, limit) if q is None else q
    if not 0 <= q <= limit or niter < 0:
        raise ValueError(f"q(={q}) must be between 0 and {limit}, and niter(={niter}) at least 0")
    return svd_lowrank(A, q, niter, A.mean(-2, keepdim=True) if center else None)
