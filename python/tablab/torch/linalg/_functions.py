"""Norms, products and functions of matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._algorithms import products
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.matrices import increasing_powers
from tablab.torch._composed.norms import vector_norm
from tablab.torch._composed.support import Dims, DType, as_tuple, drop_dims, widen
from tablab.torch._tensor import Tensor, widened
from tablab.torch.linalg._solvers import inv, inv_ex
from tablab.torch.linalg._spectral import svdvals
from tablab.torch.linalg._support import identity_like, require_matrix, require_square


def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """The norm of each matrix, Frobenius by default."""
    require_matrix("linalg.matrix_norm", A)
    dims = [wrap_dim(each, A.ndim) for each in dim]
    if len(dims) != 2 or dims[0] == dims[1]:
        raise RuntimeError(f"linalg.matrix_norm: dim must be two different dims. Got {dim}")
    if ord == "fro":
        return vector_norm(A, 2, dims, keepdim, dtype=dtype)
    if ord in ("nuc", 2, -2):
        values = svdvals(A.to(dtype or A.dtype).movedim(dims, (-2, -1)))
        order = 1 if isinstance(ord, str) else ord * math.inf
        result = _norm_of_sizes(values, order, -1).squeeze(-1)
        shape = [1 if each in dims else size for each, size in enumerate(A.shape)]
        return result.reshape(shape) if keepdim else result
    if isinstance(ord, str) or abs(ord) not in (1, math.inf):
        raise RuntimeError(f"linalg.matrix_norm: Order {ord} not supported.")
    summed, compared = dims if abs(ord) == 1 else reversed(dims)
    sums = vector_norm(A, 1, summed, keepdim=True, dtype=dtype)
    return drop_dims(_norm_of_sizes(sums, ord * math.inf, compared), dims, keepdim)


def _norm_of_sizes(sizes: Tensor, order: float, dim: int) -> Tensor:
    """The sum, the largest or the smallest of values that are not negative."""
    if order == 1 or (order > 0 and sizes.shape[dim] == 0):
        return sizes.sum(dim, keepdim=True)
    return sizes.amax(dim, keepdim=True) if order > 0 else sizes.amin(dim, keepdim=True)


def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: DType | None = None,
) -> Tensor:
    """A vector norm or a matrix norm, by the number of dimensions in `dim`."""
    dims = range(input.ndim) if dim is None else as_tuple(dim)
    if (ord is not None or dim is not None) and len(dims) not in (1, 2):
        raise RuntimeError(f"linalg.norm: expected 1 or 2 dims to reduce, but got {len(dims)}")
    if isinstance(ord, str) or (ord is not None and len(dims) == 2):
        return matrix_norm(input, ord, dims, keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


def cond(A: Tensor, p: float | str | None = None) -> Tensor:
    """The condition number: the norm of a matrix times that of its inverse."""
    if p in (None, 2, -2):
        values = svdvals(A)
        if values.shape[-1] == 0:
            return values.sum(-1)
        largest, smallest = values[..., 0], values[..., -1]
        return smallest / largest if p == -2 else largest / smallest
    assert p is not None
    inverse, info = inv_ex(A)
    return (matrix_norm(A, p) * matrix_norm(inverse, p)).masked_fill(info > 0, math.inf)


def matrix_power(A: Tensor, n: int) -> Tensor:
    """Each square matrix multiplied by itself `n` times. `n` may be negative."""
    if A.ndim < 2 or A.shape[-1] != A.shape[-2]:
        raise RuntimeError("linalg.matrix_power: A must be batches of square matrices")
    if n == 0:
        return A.clone().copy_(identity_like(A))
    return A.clone() if n == 1 else products.matrix_power(inv(A) if n < 0 else A, abs(n))


def matrix_exp(A: Tensor) -> Tensor:
    """Scale each matrix until its Taylor series converges fast, then square the result back."""
    require_square("linalg.matrix_exp", A)
    if A.numel() == 0:
        return A.clone()
    X, dtype = widen(A)
    if X.device.type == "cpu":
        X = X.to(torch.promote_types(X.dtype, torch.float64))
    sizes = matrix_norm(X.detach(), 1, keepdim=True)
    squarings = (sizes.log2().ceil() - 1).nan_to_num(0, 0, 0).clamp(min=0)
    X, identity = X * (-squarings).exp2(), identity_like(X)
    result = identity.expand(X.shape)
    for k in range(24 if X.dtype in (torch.float64, torch.complex128) else 15, 0, -1):
        result = identity + X @ result / k
    for step in range(int(squarings.max())):
        result = result @ torch.where(squarings > step, result, identity)
    return result.to(dtype)


def multi_dot(tensors: Sequence[Tensor]) -> Tensor:
    """Multiplies in the order that needs the fewest operations."""
    if len(tensors) < 2:
        raise RuntimeError(f"multi_dot(): expected at least 2 tensors but got {len(tensors)}")
    first, *middle, last = tensors
    if any(each.ndim != 2 for each in middle) or not {first.ndim, last.ndim} <= {1, 2}:
        raise RuntimeError("multi_dot(): the outer tensors must be 1D or 2D, and the others 2D")
    matrices = [torch.atleast_2d(first), *middle, last if last.ndim == 2 else last.unsqueeze(1)]
    return products.chain(matrices).view((*first.shape[:-1], *last.shape[1:]))


def vecdot(x: Tensor, y: Tensor, *, dim: int = -1) -> Tensor:
    """The dot products along `dim`, with the first tensor conjugated."""
    total = (widened(x).conj() * widened(y)).sum(dim)
    return total.to(torch.result_type(x, y)) if total.is_floating_point() else total


def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product of vectors of length 3 along `dim`."""
    return torch.cross(input, other, dim)


def diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A view of the diagonal of the last two dimensions."""
    return A.diagonal(offset, dim1, dim2)


def vander(x: Tensor, N: Any = None) -> Tensor:
    """The matrix whose columns are the rising powers of a vector."""
    x = torch.atleast_1d(x)
    return increasing_powers(x, x.shape[-1] if N is None else N)
