"""torch.masked's functions: reductions and normalisations over the elements that a mask keeps."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import tablab.torch as torch
from tablab.torch._absent import absent_class
from tablab.torch._composed.indexing import identity_of
from tablab.torch._composed.norms import vector_norm
from tablab.torch._composed.support import Dims, DType, is_inexact, reduced_dims, widen
from tablab.torch._tensor import Tensor

MaskedTensor = absent_class("MaskedTensor", "tablab has only the functions of torch.masked")
_Mask = Tensor | None


def _filled(input: Tensor, mask: _Mask, value: float, dtype: DType | None = None) -> Tensor:
    input = input if dtype is None else input.to(dtype)
    return input if mask is None else input.masked_fill(~mask.bool(), value)


def _ignoring(reduce: str, input: Tensor, mask: _Mask, dtype: DType | None) -> Tensor:
    return _filled(input, mask, identity_of(reduce, dtype or input.dtype), dtype)


def _count(input: Tensor, mask: _Mask, dim: Dims, keepdim: bool) -> Tensor:
    return _filled(torch.ones_like(input, dtype=torch.int32), mask, 0).sum(dim, keepdim)


def _reduction(
    body: Callable[[Tensor, Dims, bool, DType | None, _Mask], Tensor], name: str = ""
) -> Callable[..., Tensor]:
    """Gives it the signature that most of these have."""

    def reduce(
        input: Tensor,
        dim: Dims = None,
        *,
        keepdim: bool = False,
        dtype: DType | None = None,
        mask: _Mask = None,
    ) -> Tensor:
        return body(input, dim, bool(keepdim), dtype, mask)

    reduce.__name__ = reduce.__qualname__ = name or body.__name__
    reduce.__doc__ = f"`torch.{reduce.__name__}` of the elements where `mask` is true."
    return reduce


@_reduction
def sum(input: Tensor, dim: Dims, keepdim: bool, dtype: DType | None, mask: _Mask) -> Tensor:
    return _filled(input, mask, 0).sum(dim, keepdim, dtype=dtype)


@_reduction
def prod(input: Tensor, dim: Dims, keepdim: bool, dtype: DType | None, mask: _Mask) -> Tensor:
    result = _filled(input, mask, 1)
    for each in sorted(reduced_dims(dim, input.ndim), reverse=True) or [0]:
        result = result.prod(each, keepdim, dtype=dtype)
    return result


def cumsum(input: Tensor, dim: int, *, dtype: DType | None = None, mask: _Mask = None) -> Tensor:
    """The running total of the elements where `mask` is true."""
    return _filled(input, mask, 0).cumsum(dim, dtype=dtype or input.dtype)


def cumprod(input: Tensor, dim: int, *, dtype: DType | None = None, mask: _Mask = None) -> Tensor:
    """The running product of the elements where `mask` is true."""
    return _filled(input, mask, 1).cumprod(dim, dtype=dtype or input.dtype)


def _extreme(name: str, identity: str) -> Callable[..., Tensor]:
    def body(input: Tensor, dim: Dims, keepdim: bool, dtype: DType | None, mask: _Mask) -> Tensor:
        kept = _ignoring(identity, input, mask, dtype)
        found: Tensor = getattr(kept, name)(
            () if dim is None and name == identity else dim, keepdim
        )
        return found.to(kept.dtype)  # Indices too, in PyTorch.

    return _reduction(body, name)


amax = _extreme("amax", "amax")
amin = _extreme("amin", "amin")
argmax = _extreme("argmax", "amax")
argmin = _extreme("argmin", "amin")


@_reduction
def mean(input: Tensor, dim: Dims, keepdim: bool, dtype: DType | None, mask: _Mask) -> Tensor:
    if not is_inexact(dtype or input.dtype):
        raise ValueError("mean(): the dtype must be a floating point or complex one")
    x, dtype = widen(_filled(input, mask, 0, dtype))
    return (x.sum(dim, keepdim) / _count(x, mask, dim, keepdim)).to(dtype)


def median(
    input: Tensor,
    dim: int = -1,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: _Mask = None,
) -> Tensor:
    """The middle one of the elements where `mask` is true."""
    dtype = dtype or input.dtype
    result: Tensor = _filled(widen(input)[0], mask, math.nan).nanmedian(dim, keepdim)[0]
    if not is_inexact(dtype) and result.isnan().any():
        raise ValueError("masked median expects no fully masked out rows if dtype is not floating")
    return result.to(dtype)


@_reduction
def logsumexp(input: Tensor, dim: Dims, keepdim: bool, dtype: DType | None, mask: _Mask) -> Tensor:
    return _ignoring("amax", input, mask, dtype).logsumexp(dim, keepdim).to(dtype or input.dtype)


def logaddexp(
    input: Tensor,
    other: Tensor,
    *,
    dtype: DType | None = None,
    input_mask: _Mask = None,
    other_mask: _Mask = None,
) -> Tensor:
    """`torch.logaddexp`, leaving out the elements where a mask is false."""
    first = _ignoring("amax", input, input_mask, dtype)
    return first.logaddexp(_ignoring("amax", other, other_mask, dtype)).to(first.dtype)


def norm(
    input: Tensor,
    ord: float = 2.0,
    dim: Dims = None,
    *,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: _Mask = None,
) -> Tensor:
    """The `ord`-norm of the elements where `mask` is true."""
    kept = _filled(input, mask, math.inf if ord == -math.inf else 0)
    return vector_norm(kept, ord, dim, bool(keepdim), dtype=dtype)


def var(
    input: Tensor,
    dim: Dims = None,
    unbiased: bool | None = None,
    *,
    correction: float | None = None,
    keepdim: bool = False,
    dtype: DType | None = None,
    mask: _Mask = None,
) -> Tensor:
    """The variance of the elements where `mask` is true."""
    correction = int(unbiased is None or unbiased) if correction is None else correction
    x, natural = widen(input)
    centred = _filled(x - mean(x, dim, keepdim=True, mask=mask), mask, 0).abs()
    freedom = (_count(x, mask, dim, keepdim) - correction).clamp(min=0)
    return (centred.square().sum(dim, keepdim) / freedom).to(dtype or natural)


def std(input: Tensor, *args: Any, dtype: DType | None = None, **kwargs: Any) -> Tensor:
    """The standard deviation of the elements where `mask` is true."""
    x, natural = widen(input)
    return var(x, *args, **kwargs).sqrt().to(dtype or natural)


def softmax(input: Tensor, dim: int, *, dtype: DType | None = None, mask: _Mask = None) -> Tensor:
    """`torch.softmax` among the elements where `mask` is true."""
    return _ignoring("amax", input, mask, dtype).softmax(dim)


def log_softmax(
    input: Tensor, dim: int, *, dtype: DType | None = None, mask: _Mask = None
) -> Tensor:
    """`torch.log_softmax` among the elements where `mask` is true."""
    return _ignoring("amax", input, mask, dtype).log_softmax(dim)


def softmin(input: Tensor, dim: int, *, dtype: DType | None = None, mask: _Mask = None) -> Tensor:
    """`softmax` of the negated elements where `mask` is true."""
    return softmax(-input, dim, dtype=dtype, mask=mask)


def normalize(
    input: Tensor,
    ord: float,
    dim: int,
    *,
    eps: float = 1e-12,
    dtype: DType | None = None,
    mask: _Mask = None,
) -> Tensor:
    """The input over the `ord`-norm of its elements where `mask` is true."""
    lengths = norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    return _filled(input, mask, 0) / lengths.clamp(min=eps)
