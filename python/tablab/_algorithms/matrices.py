"""Norms, and what follows from a matrix's singular values."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from tablab._algorithms.primitives import A, DataPrimitives, Primitives, magnitude, reduced_shape

MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)
# In epsilons of the largest singular value: what rounding the input leaves of one that is zero,
# and what the long sums of a single factorization may.
NOISE, DOUBT = 4, 1024


def vector_norm(ops: Primitives[A], a: A, order: float, axes: Sequence[int], keepdims: bool) -> A:
    if order == 2:
        return ops.sum((magnitude(a) if ops.is_complex(a) else a) ** 2, axes, keepdims) ** 0.5
    sizes = magnitude(a)
    if math.isinf(order):
        return _extreme_size(ops, sizes, order, axes, keepdims)
    if order in (0, 1):
        return ops.sum(sizes if order else ops.cast(sizes != 0, sizes), axes, keepdims)
    return ops.sum(sizes**order, axes, keepdims) ** (1 / order)


def matrix_norm(
    ops: Primitives[A],
    a: A,
    order: float | str,
    axes: Sequence[int],
    keepdims: bool,
    singular_values: Callable[[A], A],
) -> A:
    """`order` is one of `MATRIX_ORDERS`."""
    if order == "fro":
        return vector_norm(ops, a, 2, axes, keepdims)
    if isinstance(order, str) or abs(order) == 2:
        others = [axis for axis in range(a.ndim) if axis not in axes]
        sizes, compared = singular_values(ops.permute(a, [*others, *axes])), len(others)
    else:
        summed, compared = axes if abs(order) == 1 else reversed(axes)
        sizes = ops.sum(magnitude(a), [summed], True)
    if isinstance(order, str):
        norm = ops.sum(sizes, [compared])
    else:
        norm = _extreme_size(ops, sizes, order, [compared], False)
    return norm.reshape(reduced_shape(a.shape, axes, keepdims))


def _extreme_size(ops: Primitives[A], sizes: A, order: float, axes: Sequence[int], kept: bool) -> A:
    """The largest for a positive order, and 0 if there is none. Or else the smallest."""
    if order > 0 and any(sizes.shape[axis] == 0 for axis in axes):
        return ops.sum(sizes, axes, kept)
    return ops.extreme("maximum" if order > 0 else "minimum", sizes, axes, kept)


def condition(
    ops: Primitives[A],
    a: A,
    order: float | str,
    singular_values: Callable[[A], A],
    invert: Callable[[A], Sequence[A]],
) -> A:
    """`invert` gives the inverse, and a status that is positive for a singular matrix."""
    if order in (2, -2):
        values = singular_values(a)
        largest, smallest = values[..., 0], values[..., -1]
        return largest / smallest if order == 2 else smallest / largest
    (inverse, status), axes = invert(a), (a.ndim - 2, a.ndim - 1)
    own, other = (matrix_norm(ops, m, order, axes, False, singular_values) for m in (a, inverse))
    return ops.where(status > 0, math.inf, own * other)


def pseudo_inverse(ops: DataPrimitives[A], u: A, values: A, vh: A, is_kept: A) -> A:
    """From a singular value decomposition, whose other values count as zero."""
    inverses = ops.where(is_kept, values**-1, 0)
    return (ops.adjoint(vh) * inverses[..., None, :]) @ ops.adjoint(u)


def balanced_inverse(
    ops: DataPrimitives[A],
    a: A,
    epsilon: float,
    svd: Callable[[A], Sequence[A]],
    qr: Callable[[A], Sequence[A]],
) -> tuple[A, A]:
    """The pseudoinverse, and which singular values count. No column is lost for its units."""
    if a.shape[-2] < a.shape[-1]:
        inverse, is_kept = balanced_inverse(ops, ops.adjoint(a), epsilon, svd, qr)
        return ops.adjoint(inverse), is_kept
    rows, noise = a.ndim - 2, NOISE * epsilon
    units = ops.extreme("maximum", magnitude(a), [rows], True)
    units = ops.where(units == 0, 1, units)
    # Once the columns are nearly orthogonal, the large ones leave no errors in the small.
    turn = svd(a / units)[2]
    u, values, vh = svd((a / units) @ ops.adjoint(turn))
    vh, limit = vh @ turn, noise * values[..., :1]
    inverse = pseudo_inverse(ops, u, values, vh / units, values > limit)
    # The shortest solution has no part in the null space, whose vectors come first here.
    is_null = ops.flip(values <= limit, rows)
    null = ops.where(is_null[..., None], ops.flip(vh, rows), 0)
    takes_part = vector_norm(ops, null, 2, [rows], True) > noise
    basis = qr(ops.adjoint(ops.where(takes_part, null / units, 0)))[0] * is_null[..., None, :]
    return inverse - basis @ (ops.adjoint(basis) @ inverse), values > limit
