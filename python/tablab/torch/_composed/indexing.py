"""Reading and writing chosen elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._algorithms import searching
from tablab._algorithms.primitives import along
from tablab._engine.layout import broadcast_shapes, with_size
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.shapes import slice_along
from tablab.torch._composed.support import (
    DType,
    Operand,
    as_tuple,
    copy_of,
    is_inexact,
    working_dtype,
)
from tablab.torch._graph import mode, record
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor


def _from_the_start(index: Tensor, length: int) -> Tensor:
    return torch.where(index < 0, index + length, index)


def _require_mask(name: str, mask: Tensor) -> None:
    if mask.dtype != torch.bool:
        raise RuntimeError(f"{name}: expected BoolTensor for mask, but got {mask.dtype}")


@op()
def take(input: Tensor, index: Tensor) -> Tensor:
    """The elements at these positions of the flattened tensor."""
    if index.dtype not in (torch.int64, torch.int32):
        raise RuntimeError(f"take(): Expected a long tensor for index, but got {index.dtype}")
    return input.flatten()[index.flatten()].view(index.shape)


@op(inplace=True)
def put(input: Tensor, index: Tensor, source: Tensor, accumulate: bool = False) -> Tensor:
    """A copy with `source` written, or added, at these positions of the flattened tensor."""
    if index.numel() != source.numel():
        raise IndexError("put_(): Expected source and index to have the same number of elements")
    flat = input.flatten().index_put((index.flatten(),), source.flatten(), accumulate)
    return flat.view(input.shape)


@op()
def take_along_dim(input: Tensor, indices: Tensor, dim: int | None = None) -> Tensor:
    """As `gather`, with indices that broadcast, such as `argsort` gives."""
    if dim is None:
        return take(input, indices.flatten())
    if input.ndim != indices.ndim:
        raise RuntimeError("torch.take_along_dim(): input and indices should have the same rank")
    dim = wrap_dim(dim, input.ndim)
    others = broadcast_shapes(with_size(input.shape, dim, 1), with_size(indices.shape, dim, 1))
    shape = with_size(others, dim, -1)
    return input.expand(shape).gather(dim, _from_the_start(indices, input.shape[dim]).expand(shape))


@op()
def masked_select(input: Tensor, mask: Tensor) -> Tensor:
    """A vector of the elements where `mask` is true. It waits for the GPU."""
    _require_mask("masked_select", mask)
    values, mask = torch.broadcast_tensors(input, mask)
    return values.flatten()[mask.flatten()]


@op(inplace=True)
def masked_scatter(input: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    """A copy with the elements of `source`, in turn, wherever `mask` is true."""
    _require_mask("masked_scatter", mask)
    if input.dtype != source.dtype:
        raise RuntimeError("masked_scatter: expected self and source to have same dtypes")
    values, mask = torch.broadcast_tensors(input, mask)
    slots = mask.flatten().nonzero().flatten()
    if len(slots) > source.numel():
        raise RuntimeError("Number of elements of source < number of ones in mask")
    return values.flatten().scatter(0, slots, source.flatten()[: len(slots)]).view(values.shape)


def _spread_index(name: str, input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """An index of whole slices, as an index of elements for scatter."""
    if index.ndim > 1:
        raise IndexError(f"{name}(): Index is supposed to be a vector, but got dim {index.ndim}")
    if source.shape != with_size(input.shape, dim, index.numel()):
        raise RuntimeError(
            f"{name}(): {index.numel()} slices of {list(input.shape)} along dimension {dim} do not "
            f"have the source's shape {list(source.shape)}"
        )
    return along(index.long(), dim, source.ndim).expand(source.shape)


@op(inplace=True)
def index_copy(input: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    """A copy with the slices of `source` written along `dim`, at the places in `index`."""
    target, source = torch.atleast_1d(input), torch.atleast_1d(source)
    dim = wrap_dim(dim, target.ndim)
    spread = _spread_index("index_copy_", target, dim, index, source)
    return target.scatter(dim, spread, source).view(input.shape)


@op(inplace=True)
def index_fill(input: Tensor, dim: int, index: Tensor, value: Operand) -> Tensor:
    """A copy with `value` in the slices along `dim` that `index` names."""
    if index.ndim > 1:
        raise RuntimeError("Index has to be a vector/scalar")
    target = torch.atleast_1d(input)
    dim = wrap_dim(dim, target.ndim)
    is_chosen = target.new_zeros(target.shape[dim], dtype=torch.bool)
    is_chosen[index.flatten()] = True
    return target.masked_fill(along(is_chosen, dim, target.ndim), value).view(input.shape)


@op(inplace=True)
def index_reduce(
    input: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    """As `index_add`, combining by "prod", "mean", "amax" or "amin"."""
    target, source = torch.atleast_1d(input), torch.atleast_1d(source)
    dim = wrap_dim(dim, target.ndim)
    spread = _spread_index("index_reduce_", target, dim, index, source)
    reduced = scatter_reduce(target, dim, spread, source, reduce, include_self=include_self)
    return reduced.view(input.shape)


def identity_of(reduce: str, dtype: DType) -> float:
    if reduce not in ("amax", "amin"):
        return int(reduce == "prod")
    if dtype == torch.bool:
        return reduce == "amin"
    if is_inexact(dtype):
        return math.inf if reduce == "amin" else -math.inf
    limits = torch.iinfo(dtype)
    return int(limits.max if reduce == "amin" else limits.min)


def _extreme_rule(
    grad: Tensor, needs: Any, start: Tensor, src: Tensor, result: Tensor, dim: int, index: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradient is shared evenly among the values that tie."""
    start_wins = (start == result).to(grad.dtype)
    src_wins = (src == result.gather(dim, index)).to(grad.dtype)
    share = grad / start_wins.scatter_add(dim, index, src_wins)
    return share * start_wins, share.gather(dim, index) * src_wins


def _product_rule(
    grad: Tensor, needs: Any, start: Tensor, src: Tensor, result: Tensor, dim: int, index: Tensor
) -> tuple[Tensor, Tensor]:
    """Each factor's slope is the product of the others, found without dividing by zero."""
    is_zero = src == 0
    nonzero = src.masked_fill(is_zero, 1)
    zeros = torch.zeros_like(start, dtype=torch.int32).scatter_add(dim, index, is_zero.int())
    product = _scatter_select(torch.ones_like(start), dim, index, nonzero, "prod")
    others = (grad * (start * product).conj()).gather(dim, index) / nonzero.conj()
    other_zeros, product = zeros.gather(dim, index) - is_zero.int(), product.conj()
    if not mode.enabled:
        return grad * product.masked_fill(zeros > 0, 0), others.masked_fill(other_zeros > 0, 0)
    # A lone zero stays a factor, since the next derivative by it is not zero.
    own = src.conj().masked_fill(~is_zero, 0)
    lone = torch.zeros_like(start).scatter_add(dim, index, own)
    product = product * torch.where(zeros == 1, lone, zeros == 0)
    others = others * torch.where(other_zeros == 1, lone.gather(dim, index) - own, other_zeros == 0)
    return grad * product, others


def _scatter_select(
    start: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, unused: Tensor | None = None
) -> Tensor:
    with torch.no_grad():
        result = torch._scatter_extreme(start, dim, index, src, reduce)
    rule = _product_rule if reduce == "prod" else _extreme_rule
    # An unused start holds an infinity, which must not tie with one in `src`.
    rival = start
    if unused is not None and reduce != "prod" and (start.requires_grad or src.requires_grad):
        rival = start.masked_fill(unused, math.nan)
    saved = (rival, src, result, dim, index)
    return record(result, "ScatterReduceBackward0", (start, src), rule, saved)


@op(inplace=True)
def scatter_reduce(
    input: Tensor, dim: int, index: Tensor, src: Tensor, reduce: str, *, include_self: bool = True
) -> Tensor:
    """As `scatter`, combining by "sum", "prod", "mean", "amax" or "amin"."""
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if reduce not in ("sum", "prod", "mean", "amax", "amin"):
        raise RuntimeError(f"reduce must be either sum, prod, mean, amax or amin, got {reduce}")
    if input.dtype != src.dtype:
        raise RuntimeError("scatter(): Expected self.dtype to be equal to src.dtype")
    dtype = working_dtype(input.dtype)
    start, index, src = torch.atleast_1d(input.to(dtype), index, src.to(dtype))
    if index.numel() == 0:
        return input + src.flatten()[:0].sum().to(input.dtype)
    src = src[tuple(slice(size) for size in index.shape)]
    if reduce == "mean" or not include_self:
        ones = torch.ones_like(index, dtype=torch.int32)
        counts = torch.zeros_like(start, dtype=torch.int32).scatter_add(dim, index, ones)
    if not include_self:
        start = start.masked_fill(counts > 0, identity_of(reduce, dtype))
    if reduce in ("sum", "mean"):
        result = start.scatter_add(dim, index, src)
    else:
        unused = None if include_self else counts > 0
        result = _scatter_select(start, dim, index, src, reduce, unused)
    if reduce == "mean":
        divisor = counts + 1 if include_self else counts.clamp(min=1)
        result = torch.div(result, divisor, rounding_mode=None if is_inexact(dtype) else "floor")
    return result.to(input.dtype).view(input.shape)


def _replace(whole: Tensor, part: Tensor, src: Tensor) -> Tensor:
    if part.shape != src.shape:
        raise RuntimeError(
            "expected src to have a size equal to the slice of self. "
            f"src size = {list(src.shape)}, slice size = {list(part.shape)}"
        )
    part.copy_(src)
    return whole


@op()
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in place of the slice that `select` would give."""
    result = copy_of(input)
    return _replace(result, result.select(dim, index), src)


@op()
def slice_scatter(
    input: Tensor,
    src: Tensor,
    dim: int = 0,
    start: int | None = None,
    end: int | None = None,
    step: int = 1,
) -> Tensor:
    """A copy with `src` in place of `start:end:step` along `dim`."""
    result = copy_of(input)
    return _replace(result, slice_along(result, dim, slice(start, end, step)), src)


@op()
def diagonal_scatter(
    input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    """A copy with `src` in place of the view that `diagonal` would give."""
    result = copy_of(input)
    return _replace(result, result.diagonal(offset, dim1, dim2), src)


@op()
def as_strided_scatter(
    input: Tensor,
    src: Tensor,
    size: Sequence[int],
    stride: Sequence[int],
    storage_offset: int | None = None,
) -> Tensor:
    """A copy with `src` in place of the view that `as_strided` would give."""
    if input.storage_offset() or not input.is_contiguous():
        raise NotImplementedError("as_strided_scatter needs a contiguous input with no offset")
    result = copy_of(input)
    return _replace(result, result.as_strided(size, stride, storage_offset), src)


@op(method=False)
def fill(input: Tensor, value: Operand) -> Tensor:
    """A tensor like `input`, with `value` everywhere."""
    return input.clone().fill_(value)


@op(method=False)
def unravel_index(indices: Tensor, shape: int | Sequence[int]) -> tuple[Tensor, ...]:
    """Positions in a flattened tensor of this shape, as an index for each dimension."""
    if is_inexact(indices.dtype) or indices.dtype == torch.bool:
        raise TypeError(f"expected 'indices' to be integer dtype, but got {indices.dtype}")
    sizes = as_tuple(shape)
    if any(size < 0 for size in sizes):
        raise ValueError(f"'shape' cannot have negative values, but got {sizes}")
    return searching.unravel(indices.long() % math.prod(sizes), sizes) if sizes else ()
