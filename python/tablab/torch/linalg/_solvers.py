"""Linear systems, inverses and determinants."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._engine import linalg as routines
from tablab.torch._graph import record
from tablab.torch._registry import result_tuple
from tablab.torch._tensor import Tensor
from tablab.torch.linalg import _algorithms
from tablab.torch.linalg._support import (
    factor,
    identity_like,
    raise_on_failure,
    require_square,
    require_system,
)

_SolveEx = result_tuple("linalg_solve_ex", "result", "info")
_InvEx = result_tuple("linalg_inv_ex", "inverse", "info")
_Slogdet = result_tuple("linalg_slogdet", "sign", "logabsdet")


def _solve_rule(grad: Tensor, needs: Sequence[bool], A: Tensor, X: Tensor) -> tuple[Any, ...]:
    grad_b = _solve(A.mH, grad)[0]
    return -grad_b @ X.mH if needs[0] else None, grad_b


def _solve(A: Tensor, B: Tensor) -> tuple[Tensor, Tensor]:
    X, info = factor("linalg.solve", routines.solve, _algorithms.solve, A, B)
    return record(X, "LinalgSolveExBackward0", (A, B), _solve_rule, (A, X)), info


def is_vector_case(A: Tensor, B: Tensor) -> bool:
    return bool(B.ndim == 1 or B.shape == A.shape[:-1])


def solve_ex(A: Tensor, B: Tensor, *, left: bool = True, check_errors: bool = False) -> Any:
    """As `solve`, with a status in place of an error, and so no wait for the GPU."""
    is_vector = is_vector_case(A, B)
    B = B.unsqueeze(-1) if is_vector else B
    require_system("linalg.solve", A, B, left)
    X, info = _solve(A, B) if left else _solve(A.mT, B.mT)
    if check_errors:
        problem = "The solver failed because the input matrix is singular."
        raise_on_failure("torch.linalg.solve", info, problem)
    X = X if left else X.mT
    return _SolveEx((X.squeeze(-1) if is_vector else X, info))


def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The `X` with `A @ X == B`."""
    result: Tensor = solve_ex(A, B, left=left, check_errors=True)[0]
    return result


def _inverse_rule(grad: Tensor, needs: Sequence[bool], inverse: Tensor) -> tuple[Tensor]:
    return (-inverse.mH @ grad @ inverse.mH,)


def inv_ex(A: Tensor, *, check_errors: bool = False) -> Any:
    """As `inv`, with a status in place of an error, and so no wait for the GPU."""
    require_square("linalg.inv", A)
    identity = identity_like(A).expand(A.shape)
    inverse, info = factor("linalg.inv", routines.solve, _algorithms.solve, A, identity)
    record(inverse, "LinalgInvExBackward0", (A,), _inverse_rule, (inverse,))
    if check_errors:
        problem = (
            "The diagonal element {} is zero, the inversion could not be completed because the "
            "input matrix is singular."
        )
        raise_on_failure("linalg.inv", info, problem)
    return _InvEx((inverse, info))


def inv(A: Tensor) -> Tensor:
    """The inverse of each square matrix. To apply it, `solve` is quicker and more exact."""
    inverse: Tensor = inv_ex(A, check_errors=True)[0]
    return inverse


def _triangular_rule(
    grad: Tensor, needs: Sequence[bool], A: Tensor, X: Tensor, upper: bool, unit: bool
) -> tuple[Any, ...]:
    grad_b = solve_triangular(A.mH, grad, upper=not upper, unitriangular=unit)
    if not needs[0]:
        return None, grad_b
    grad_a = -grad_b @ X.mH
    return grad_a.triu(int(unit)) if upper else grad_a.tril(-int(unit)), grad_b


def solve_triangular(
    A: Tensor, B: Tensor, *, upper: bool, left: bool = True, unitriangular: bool = False
) -> Tensor:
    """The `X` with `A @ X == B`, for a triangular `A`."""
    require_system("linalg.solve_triangular", A, B, left)
    if not left:
        return solve_triangular(A.mT, B.mT, upper=not upper, unitriangular=unitriangular).mT
    X: Tensor = factor(
        "linalg.solve_triangular",
        partial(routines.solve_triangular, upper=upper, unit=unitriangular),
        lambda a, b: _algorithms.substitute(a, b, upper, unitriangular),
        A,
        B,
    )
    saved = (A, X, upper, unitriangular)
    return record(X, "LinalgSolveTriangularBackward0", (A, B), _triangular_rule, saved)


def _cofactors(A: Tensor) -> Tensor:
    """det(A) * inv(A).mH by way of the SVD, which also holds for a singular A."""
    U, S, Vh = torch.linalg.svd(A)
    others = torch.where(identity_like(S.unsqueeze(-2)) == 1, 1, S.unsqueeze(-2)).prod(-1)
    sign = (det(U) * det(Vh)).conj()
    cofactors: Tensor = (U * (sign.unsqueeze(-1) * others).unsqueeze(-2)) @ Vh
    return cofactors


def _det_rule(grad: Tensor, needs: Sequence[bool], A: Tensor, result: Tensor) -> tuple[Tensor]:
    inverse, info = inv_ex(A)
    cofactors = (result[..., None, None] * inverse).mH
    if not (info == 0)._is_all_true():
        if torch.is_grad_enabled() and A.requires_grad:
            raise NotImplementedError("linalg.det has no second derivative at a singular matrix")
        cofactors = _cofactors(A)
    return (grad[..., None, None] * cofactors,)


def det(A: Tensor) -> Tensor:
    """The determinant of each square matrix."""
    require_square("linalg.det", A)
    result: Tensor = factor("linalg.det", lambda a: routines.determinant(a)[0], np.linalg.det, A)
    return record(result, "LinalgDetBackward0", (A,), _det_rule, (A, result))


def _slogdet_rule(grads: Any, needs: Sequence[bool], A: Tensor, sign: Tensor) -> tuple[Tensor]:
    grad_sign, weight = grads
    if A.is_complex():
        weight = weight + 1j * (grad_sign * sign.conj()).imag
    return (weight[..., None, None] * inv_ex(A)[0].mH,)


def slogdet(A: Tensor) -> Any:
    """The sign of the determinant, and the logarithm of its size."""
    require_square("linalg.slogdet", A)
    results = factor("linalg.slogdet", lambda a: routines.determinant(a)[1:], np.linalg.slogdet, A)
    return _Slogdet(record(results, "LinalgSlogdetBackward0", (A,), _slogdet_rule, (A, results[0])))


def tensorinv(A: Tensor, ind: int = 2) -> Tensor:
    """The inverse of `A` under `tensordot` over `ind` dimensions."""
    rows, columns = A.shape[:ind], A.shape[ind:]
    if ind <= 0 or math.prod(rows) != math.prod(columns):
        raise RuntimeError("tensorinv: expected ind > 0 and prod(shape[ind:]) == prod(shape[:ind])")
    return inv(A.reshape(math.prod(rows), math.prod(rows))).reshape((*columns, *rows))


def tensorsolve(A: Tensor, B: Tensor, dims: Sequence[int] | None = None) -> Tensor:
    """The `X` with `tensordot(A, X, X.ndim) == B`."""
    if dims is not None:
        A = A.movedim(tuple(dims), tuple(range(-len(dims), 0)))
    shape = A.shape[B.ndim :]
    if math.prod(shape) != B.numel():
        raise RuntimeError("tensorsolve: expected prod(A.shape[B.ndim:]) == prod(A.shape[:B.ndim])")
    return solve(A.reshape(B.numel(), B.numel()), B.flatten()).reshape(shape)
