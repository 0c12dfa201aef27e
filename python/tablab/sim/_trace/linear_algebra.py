"""The products and solves that a model may take of its states."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from tablab._algorithms import einsum as summation
from tablab._algorithms import products
from tablab.sim._errors import refusal
from tablab.sim._trace.array import FUNCTIONS, Traced, apply, concrete, varies
from tablab.sim._trace.functions import concatenate, provides, traced
from tablab.sim._trace.primitives import TRACED


@provides("dot")
def _dot(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    if b.ndim > 2:
        raise refusal("`np.dot` takes vectors and matrices in a model.", "Use `@` or `np.einsum`.")
    return a @ b if a.ndim and b.ndim else a * b


@provides("tensordot", varying_only=True)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = traced(a), traced(b)
    return products.tensordot(TRACED, a, b, *products.paired_axes(axes, a.ndim, b.ndim))


@provides("inner", varying_only=True)
def _inner(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    return _tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@provides("kron", varying_only=True)
def _kron(a: Any, b: Any) -> Any:
    return products.kron(traced(a), traced(b))


@provides("matrix_power", varying_only=True)
def _matrix_power(a: Traced, n: int) -> Any:
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ValueError(f"np.linalg.matrix_power needs square matrices, got shape {a.shape}")
    if n == 0:
        return TRACED.broadcast(traced(np.eye(a.shape[-1])), a.shape)
    return products.matrix_power(a if n > 0 else _solve(a, np.eye(len(a))), abs(n))


@provides("multi_dot", varying_only=True)
def _multi_dot(arrays: Sequence[Any]) -> Any:
    return reduce(_dot, arrays)


@provides("cross")
def _cross(a: Any, b: Any, *, axis: int = -1) -> Traced:
    u, v = (FUNCTIONS["moveaxis"](operand, axis, -1) for operand in (a, b))
    rank = max(u.ndim, v.ndim)
    u, v = (each[(None,) * (rank - each.ndim)] for each in (u, v))
    return traced(FUNCTIONS["moveaxis"](products.cross(TRACED, u, v, rank - 1), -1, axis))


@provides("einsum")
def _einsum(*args: Any, optimize: Any = False) -> Traced:
    is_spelled = isinstance(args[0], str)
    equation, operands = (args[0], args[1:]) if is_spelled else summation.from_sublists(args)
    return summation.einsum(TRACED, equation, [traced(operand) for operand in operands])


@provides("solve")
def _solve(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    if not varies((a, b)):
        return np.linalg.solve(concrete(a), concrete(b))
    size = len(a)
    if a.shape != (size, size) or b.ndim > 2 or len(b) != size:
        raise ValueError(f"np.linalg.solve: shapes {a.shape} and {b.shape} do not fit")
    if not varies(a):
        return np.linalg.inv(concrete(a)) @ b
    return _eliminate(concatenate([a, b.reshape(size, -1)], 1))[0][:, size:].reshape(b.shape)


@provides("det", varying_only=True)
def _det(a: Any) -> Any:
    a = traced(a)
    if a.shape != (len(a), len(a)):
        raise ValueError(f"np.linalg.det takes one square matrix in a model, got shape {a.shape}")
    return _eliminate(a)[1]


def _eliminate(matrix: Traced) -> tuple[Traced, Any]:
    """Gauss-Jordan elimination and the determinant, with the pivoting written as choices."""
    rows, determinant = list(matrix), traced(1.0)
    for k in range(len(rows)):
        for i in range(k + 1, len(rows)):
            swap = partial(apply, "where", abs(rows[i][k]) > abs(rows[k][k]))
            rows[k], rows[i] = swap(rows[i], rows[k]), swap(rows[k], rows[i])
            determinant = swap(-determinant, determinant)
        # The rows are NaN after a pivot of zero.
        determinant = apply("scale", determinant, rows[k][k])
        pivot = rows[k] / rows[k][k]
        rows = [pivot if i == k else row - row[k] * pivot for i, row in enumerate(rows)]
    return traced(rows), determinant


provides("vdot", varying_only=True)(lambda a, b: traced(a).reshape(-1) @ traced(b).reshape(-1))
FUNCTIONS.update(
    outer=lambda a, b: traced(a).reshape(-1, 1) * traced(b).reshape(-1),
    trace=lambda a: FUNCTIONS["diagonal"](a).sum(-1),
    inv=lambda a: _solve(a, np.eye(len(a))),
)
