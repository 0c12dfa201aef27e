"""Products and norms."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._algorithms import einsum as summation
from tablab._algorithms import matrices, products
from tablab._algorithms.numpy_api.primitives import (
    Axes,
    N,
    NoFormError,
    NumpyPrimitives,
    axes_of,
    by_name,
    with_rank,
)
from tablab._algorithms.primitives import move_axis


def _factors(ops: NumpyPrimitives[N], *operands: object) -> list[N]:
    """Here a Python number has a dtype of its own, so a narrow array does not overflow."""
    factors = [ops.as_number(each) for each in operands]
    return factors if len({each.dtype for each in factors}) == 1 else ops.promoted(*factors)


def tensordot(ops: NumpyPrimitives[N], a: object, b: object, axes: Any = 2) -> N:
    x, y = _factors(ops, a, b)
    left, right = axes if isinstance(axes, Iterable) else (range(-axes, 0), range(axes))
    pairs = normalize_axis_tuple(left, x.ndim), normalize_axis_tuple(right, y.ndim)
    return ops.finished(products.tensordot(ops, x, y, *pairs))


def dot(ops: NumpyPrimitives[N], a: object, b: object) -> N:
    x, y = _factors(ops, a, b)
    if not (x.ndim and y.ndim):
        return x * y
    return x @ y if y.ndim <= 2 else tensordot(ops, x, y, (-1, -2))


def inner(ops: NumpyPrimitives[N], a: object, b: object, /) -> N:
    x, y = _factors(ops, a, b)
    return tensordot(ops, x, y, (-1, -1)) if x.ndim and y.ndim else x * y


def vecdot(ops: NumpyPrimitives[N], x1: object, x2: object, /, *, axis: int = -1) -> N:
    x, y = (_last(ops, each, axis) for each in ops.promoted(x1, x2))
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"vecdot: shapes {x.shape} and {y.shape} are not aligned")
    terms = (x.conj() if ops.is_complex(x) else x) * y
    return ops.cast(ops.sum(terms, [terms.ndim - 1]), terms)


def vdot(ops: NumpyPrimitives[N], a: object, b: object, /) -> N:
    return vecdot(ops, ops.asarray(a).ravel(), ops.asarray(b).ravel())


def outer(ops: NumpyPrimitives[N], a: object, b: object) -> N:
    return ops.asarray(a).reshape((-1, 1)) * ops.asarray(b).reshape((-1,))


def _outer_of_vectors(ops: NumpyPrimitives[N], x1: object, x2: object, /) -> N:
    x, y = ops.asarray(x1), ops.asarray(x2)
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return outer(ops, x, y)


def kron(ops: NumpyPrimitives[N], a: object, b: object) -> N:
    return products.kron(ops.as_number(a), ops.as_number(b))


def cross(ops: NumpyPrimitives[N], a: object, b: object, *, axis: int = -1) -> N:
    u, v = (_last(ops, each, axis) for each in ops.promoted(a, b))
    if u.shape[-1] != 3 or v.shape[-1] != 3:
        raise NoFormError
    rank = max(u.ndim, v.ndim)
    result = products.cross(ops, with_rank(u, rank), with_rank(v, rank), rank - 1)
    return move_axis(ops, result, rank - 1, normalize_axis_index(axis, rank))


def _last(ops: NumpyPrimitives[N], a: N, axis: int) -> N:
    return move_axis(ops, a, normalize_axis_index(axis, a.ndim), a.ndim - 1)


def einsum(ops: NumpyPrimitives[N], *args: Any, optimize: object = False) -> N:
    """The order of contraction is always optimised."""
    is_spelled = isinstance(args[0], str)
    equation, operands = (args[0], args[1:]) if is_spelled else summation.from_sublists(args)
    arrays = _factors(ops, *operands)
    # NumPy is the stricter, so it checks the call, on operands with one element each.
    np.einsum(equation, *(np.zeros((1,) * each.ndim) for each in arrays))
    result = summation.einsum(ops, equation, arrays)
    # Of one operand it may be a view.
    return ops.finished(ops.in_c_order(result) if len(arrays) > 1 else result)


def trace(
    ops: NumpyPrimitives[N],
    a: object,
    offset: int = 0,
    axis1: int = 0,
    axis2: int = 1,
    dtype: object = None,
) -> N:
    return ops.as_number(a).diagonal(offset, axis1, axis2).sum(-1, dtype)


def _trace_of_last(
    ops: NumpyPrimitives[N], x: object, /, *, offset: int = 0, dtype: object = None
) -> N:
    return trace(ops, x, offset, -2, -1, dtype)


def multi_dot(ops: NumpyPrimitives[N], arrays: Sequence[object]) -> N:
    factors = [ops.asarray(each) for each in arrays]
    if len(factors) == 2:
        return dot(ops, *factors)
    if not products.is_chain(factors):
        raise NoFormError
    return ops.finished(products.chain(factors))


def matrix_power(ops: NumpyPrimitives[N], a: Any, n: int) -> N:
    base = ops.as_number(a)
    if base.ndim < 2 or base.shape[-1] != base.shape[-2]:
        raise np.linalg.LinAlgError(f"matrix_power needs square matrices, got shape {base.shape}")
    if operator.index(n) == 0:
        return ops.filled(base.shape, np.identity(base.shape[-1], bool), base)
    return products.matrix_power(base if n > 0 else ops.asarray(np.linalg.inv(a)), abs(n))


def _normed(ops: NumpyPrimitives[N], x: object) -> N:
    a = ops.as_inexact(x)
    if a.dtype == np.float16:
        raise NoFormError
    return a


def vector_norm(
    ops: NumpyPrimitives[N],
    x: object,
    /,
    *,
    axis: Axes = None,
    keepdims: bool = False,
    ord: float | str | None = 2,
) -> N:
    if isinstance(ord, str):
        raise ValueError(f"Invalid norm order '{ord}' for vectors")
    a, order = _normed(ops, x), 2 if ord is None else float(ord)
    return matrices.vector_norm(ops, a, order, axes_of(a, axis), keepdims)


def matrix_norm(
    ops: NumpyPrimitives[N], x: object, /, *, keepdims: bool = False, ord: float | str = "fro"
) -> N:
    return norm(ops, x, ord, (-2, -1), keepdims)


def norm(
    ops: NumpyPrimitives[N],
    x: object,
    ord: float | str | None = None,
    axis: Axes = None,
    keepdims: bool = False,
) -> N:
    def singular_values(each: Any) -> N:
        return ops.asarray(np.linalg.svdvals(each))

    a = _normed(ops, x)
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    if len(axes) == 1 or (ord is None and (axis is None or len(axes) == 2)):
        return vector_norm(ops, a, axis=axis, keepdims=keepdims, ord=ord)
    if len(axes) != 2 or ord is None or ord not in matrices.MATRIX_ORDERS:
        raise NoFormError
    return ops.finished(matrices.matrix_norm(ops, a, ord, axes, keepdims, singular_values))


FUNCTIONS = {
    **by_name(tensordot, dot, inner, vdot, outer, kron, cross, einsum, trace),
    **by_name(tensordot, vecdot, cross, multi_dot, matrix_power, prefix="linalg."),
    **by_name(vector_norm, matrix_norm, norm, prefix="linalg."),
    "linalg.outer": _outer_of_vectors,
    "linalg.trace": _trace_of_last,
}
