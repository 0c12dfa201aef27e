"""The products and solves that a model may take of its states."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tablab.sim._errors import refusal
from tablab.sim._trace import build
from tablab.sim._trace.array import FUNCTIONS, Traced, apply, concrete, lift, varies
from tablab.sim._trace.functions import concatenate, provides, traced
from tablab.sim._trace.node import Node


@provides("dot")
def _dot(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    if b.ndim > 2:
        raise refusal("`np.dot` takes vectors and matrices in a model.", "Use `@` or `np.einsum`.")
    return a @ b if a.ndim and b.ndim else a * b


@provides("tensordot", varying_only=True)
def _tensordot(a: Any, b: Any, axes: Any = 2) -> Any:
    a, b = traced(a), traced(b)
    pairs = (range(-axes, 0), range(axes)) if isinstance(axes, int) else axes
    left, right = (
        normalize_axis_tuple(each, x.ndim) for each, x in zip(pairs, (a, b), strict=True)
    )
    letters = [chr(ord("a") + i) for i in range(a.ndim + b.ndim)]
    for i, j in zip(left, right, strict=True):
        letters[a.ndim + j] = letters[i]
    return _einsum("".join([*letters[: a.ndim], ",", *letters[a.ndim :]]), a, b)


@provides("inner", varying_only=True)
def _inner(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    return _tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else a * b


@provides("kron", varying_only=True)
def _kron(a: Any, b: Any) -> Any:
    rank = max(traced(a).ndim, traced(b).ndim)
    a, b = (traced(x)[(None,) * (rank - traced(x).ndim)] for x in (a, b))
    product = a[(slice(None), None) * rank] * b[(None, slice(None)) * rank]
    return product.reshape(np.multiply(a.shape, b.shape, dtype=int))


@provides("multi_dot", varying_only=True)
def _multi_dot(arrays: Sequence[Any]) -> Any:
    return reduce(_dot, arrays)


@provides("cross")
def _cross(a: Any, b: Any, *, axis: int = -1) -> Traced:
    u, v = (FUNCTIONS["moveaxis"](operand, axis, 0) for operand in (a, b))
    if len(u) != 3 or len(v) != 3:
        raise ValueError("np.cross needs vectors of three components")
    parts = [(u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2]).node for i in range(3)]
    return Traced(build.stack(parts, axis))


@provides("einsum")
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Traced:
    if "." in subscripts:
        raise refusal("`np.einsum` takes no `...` in a model.", "Name every axis.")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    every = sorted(set(inputs) - {","})
    kept = list(output) if arrow else [name for name in every if inputs.count(name) == 1]
    names = kept + [name for name in every if name not in kept]
    product: Node | None = None
    for term, node in zip(inputs.split(","), map(lift, operands), strict=True):
        sizes = dict(zip(term, node.shape, strict=True))
        shape = tuple(sizes.get(name, 1) for name in names)
        factor = build.view(node, shape, [(0, 1, names.index(name)) for name in term])
        product = factor if product is None else build.elementwise("multiply", product, factor)
    assert product is not None
    return Traced(build.reduce("add", product, range(len(kept), len(names)), False))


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
