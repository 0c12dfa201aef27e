"""Products, sums and softmax of sparse tensors."""

from __future__ import annotations

import math
from collections.abc import Sequence

import tablab.torch as torch
from tablab.torch._checks import wrap_dim
from tablab.torch._graph import mode
from tablab.torch._tensor import Tensor, widened
from tablab.torch.sparse._gaps import also_through, without
from tablab.torch.sparse._tensors import SparseTensor, flat_places


def mm(mat1: Tensor, mat2: Tensor, reduce: str = "sum") -> Tensor:
    """A matrix product. Each row's terms may also give their "mean", "amax" or "amin"."""
    is_stack = mat1.dim() == mat2.dim() > 2 and mat1.shape[:-2] == mat2.shape[:-2]
    if is_stack and isinstance(mat1, SparseTensor) and not mat2._is_sparse and reduce == "sum":
        return mm(_block_diagonal(mat1), mat2.flatten(0, -2)).view(*mat1.shape[:-1], -1)
    if mat1.dim() != 2 or mat2.dim() != 2 or mat1.shape[1] != mat2.shape[0]:
        raise RuntimeError(
            f"mat1 and mat2 shapes cannot be multiplied ({list(mat1.shape)} and {list(mat2.shape)})"
        )
    if reduce != "sum" and (mat1.layout is not torch.sparse_csr or mat2._is_sparse):
        raise NotImplementedError(f"reduce='{reduce}' needs a CSR matrix times a dense one")
    if mat1.dtype is not mat2.dtype and not torch.is_autocast_enabled(mat1.device.type):
        raise RuntimeError(f"expected scalar type {mat1.dtype} but found {mat2.dtype}")
    if not isinstance(mat1, SparseTensor):
        return mm(mat2.t(), mat1.t()).t() if mat2._is_sparse else mat1 @ mat2
    if isinstance(mat2, SparseTensor):
        return _sparse_product(mat1, mat2)
    rows, columns = _rows_and_columns(mat1)
    terms = widened(mat2).index_select(0, columns) * mat1._entries[:, None]
    result = terms.new_zeros(len(mat1), mat2.shape[1])
    if reduce == "sum":
        return result.index_add_(0, rows, terms).to(mat2.dtype)
    rows = rows[:, None].expand(terms.shape)
    if reduce != "mean" and terms.requires_grad:
        # Of equal terms, only the first gets the gradient.
        best = result.scatter_reduce(0, rows, terms.detach(), reduce, include_self=False)
        numbers = torch.arange(len(terms), dtype=torch.int32, device=terms.device)[:, None]
        winners = torch.where(terms == best.gather(0, rows), numbers, len(terms))
        first = winners.new_full(best.shape, len(terms)).scatter_reduce(0, rows, winners, "amin")
        chosen = torch.constant_pad_nd(terms, (0, 0, 0, 1)).gather(0, first.long())
        return torch.where(best.isnan(), best, chosen).to(mat2.dtype)
    return result.scatter_reduce(0, rows, terms, reduce, include_self=False).to(mat2.dtype)


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, which unlike `mm` gives a gradient to the gaps too."""
    result, terms = mm(a, b), []
    if isinstance(a, SparseTensor) and a._gaps and mode.enabled:
        terms.append(a._gaps() @ b.to_dense())
    if isinstance(b, SparseTensor) and b._gaps and mode.enabled:
        terms.append(a.to_dense() @ b._gaps())
    if not terms:
        return result
    zeros = torch.add(*terms) if len(terms) > 1 else terms[0]
    if not isinstance(result, SparseTensor):
        return also_through(result, zeros)
    places = result._places
    result = result._with(also_through(result._entries, zeros[tuple(places)]))
    result._gaps = lambda: without(also_through(torch.zeros_like(zeros), zeros), places)
    return result


def _block_diagonal(stack: SparseTensor) -> SparseTensor:
    *batch, rows, columns = stack.shape
    matrices, count = flat_places(stack._places[:-2], batch), math.prod(batch)
    places = stack._places[-2:] + torch.stack([matrices * rows, matrices * columns])
    return SparseTensor(places, stack._entries, (count * rows, count * columns))


def _rows_and_columns(matrix: SparseTensor) -> tuple[Tensor, Tensor]:
    if matrix.dense_dim():
        raise NotImplementedError("a sparse product needs two sparse dimensions")
    return matrix._places[0], matrix._places[1]


def _sparse_product(a: SparseTensor, b: SparseTensor) -> Tensor:
    """Each entry of `a` meets all those in one row of `b`."""
    (rows, inner), b = _rows_and_columns(a), b.to_sparse_csr()
    starts = b.crow_indices().long()
    counts = starts.diff()[inner]
    left = counts.repeat_interleave()
    shifts = starts[inner] - (counts.cumsum(0) - counts)
    right = torch.arange(len(left), device=left.device) + shifts[left]
    places = torch.stack([rows[left], b._places[1][right]])
    terms = SparseTensor(places, a._entries[left] * b._entries[right], (len(a), b.shape[1]))
    return terms.coalesce().to_sparse(layout=a.layout)


def addmm(mat: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """beta * mat + alpha * (mat1 @ mat2)."""
    product = mm(mat1, mat2) * alpha
    return mat * beta + product if beta else product


def sampled_addmm(
    input: SparseTensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1
) -> Tensor:
    """beta * input + alpha * (mat1 @ mat2), only at the places where `input` has entries."""
    if input.layout is not torch.sparse_csr or input.dim() != 2:
        raise NotImplementedError("sampled_addmm needs a CSR matrix")
    if mat1.shape[1:] != mat2.shape[:1] or input.shape != (*mat1.shape[:1], *mat2.shape[1:]):
        shapes = ", ".join(str(list(each.shape)) for each in (input, mat1, mat2))
        raise RuntimeError(
            f"sampled_addmm needs shapes (m, n), (m, k) and (k, n), but got {shapes}"
        )
    rows, columns = _rows_and_columns(input)
    products = (mat1.index_select(0, rows) * mat2.t().index_select(0, columns)).sum(1) * alpha
    return input._with(input._entries * beta + products if beta else products)


def sum(input: SparseTensor, dim: int | list[int] | tuple[int, ...] | None = None) -> Tensor:
    """Dense if no sparse dimension is left."""
    if dim is None:
        return input._entries.sum()
    return sum_over(input.to_sparse(), dim, False)


def sum_over(input: SparseTensor, dim: int | Sequence[int], keepdim: bool) -> Tensor:
    dims = [wrap_dim(each, input.dim()) for each in ([dim] if isinstance(dim, int) else dim)]
    rank = input.sparse_dim()
    inner = [each - rank + 1 for each in dims if each >= rank]
    entries = input._entries.sum(inner, keepdim) if inner else input._entries
    kept = [each for each in range(rank) if keepdim or each not in dims]
    if not kept:
        return entries.sum(0)
    places = torch.stack([input._places[each] * (each not in dims) for each in kept])
    size = [*(1 if each in dims else input.shape[each] for each in kept), *entries.shape[1:]]
    return SparseTensor(places, entries, size).coalesce().to_sparse(layout=input.layout)


def log_softmax(input: SparseTensor, dim: int) -> SparseTensor:
    """Missing entries count as minus infinity, and stay missing."""
    input = input.to_sparse().coalesce()
    entries, rank, dim = input._entries, input.sparse_dim(), wrap_dim(dim, input.dim())
    if dim >= rank:
        return input._with(entries.log_softmax(dim - rank + 1))
    others = [each for each in range(rank) if each != dim]
    lines = flat_places(input._places[others], [input.shape[each] for each in others])
    distinct, groups = lines.unique(return_inverse=True)
    zeros = entries.new_zeros((len(distinct), *entries.shape[1:]))
    largest = zeros.index_reduce(0, groups, entries.detach(), "amax", include_self=False)
    entries = entries - largest[groups]
    return input._with(entries - zeros.index_add(0, groups, entries.exp()).log()[groups])


def softmax(input: SparseTensor, dim: int) -> SparseTensor:
    """Missing entries count as minus infinity, and stay missing."""
    logarithms = log_softmax(input, dim)
    return logarithms._with(logarithms._entries.exp())
