"""Sums, products, extremes and their running forms."""

from __future__ import annotations

import builtins
import math
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._algorithms.primitives import reduced_shape
from tablab._engine import dtypes, elementwise
from tablab._engine.dtypes import FLOATING
from tablab._engine.layout import Layout, Shape
from tablab._engine.memo import memoize
from tablab._engine.reduction import arg_extreme, reduce
from tablab._engine.scan import scan
from tablab.torch._checks import wrap_dim, wrap_dims
from tablab.torch._dtypes import as_dtype, scalar_name, summed_dtype
from tablab.torch._graph import mode, record
from tablab.torch._registry import op, result_tuple
from tablab.torch._tensor import Tensor, wrap


def _reduced_dims(input: Tensor, dim: Any) -> Shape:
    """Sorted. None and an empty list both mean all."""
    ndim = input._array.layout.ndim
    if dim.__class__ is int and ndim and -ndim <= dim < ndim:
        return (dim % ndim,)
    dims = () if dim is None else wrap_dims(dim, ndim)
    return tuple(sorted(dims)) if dims and ndim else tuple(range(ndim))


def _kept(tensor: Tensor, shape: Shape, dims: Shape) -> Tensor:
    """A reduction's result or gradient, in a shape that broadcasts against its input."""
    if tensor.ndim in (0, len(shape)):
        return tensor
    return tensor.reshape(reduced_shape(shape, dims, True))


def _sum_backward(
    grad: Tensor, needs: Sequence[bool], shape: Shape, dims: Shape, count: int | None
) -> Tensor:
    spread = _kept(grad, shape, dims).expand(shape)
    return spread if count is None else spread / count


@op()
def sum(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The total over `dim`, or of everything."""
    layout, dims = input._array.layout, _reduced_dims(input, dim)
    dtype = summed_dtype(layout.dtype) if dtype is None else as_dtype(dtype)
    result = wrap(reduce("add", input._array, dims, keepdim, dtype))
    name = "SumBackward0" if dim is None else "SumBackward1"
    return record(result, name, (input,), _sum_backward, (layout.shape, dims, None))


@op()
def mean(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The average over `dim`, or of everything."""
    layout, dims = input._array.layout, _reduced_dims(input, dim)
    dtype = layout.dtype if dtype is None else as_dtype(dtype)
    if dtype.category < FLOATING:
        raise RuntimeError(
            "mean(): could not infer output dtype. Input dtype must be either a floating point or "
            f"complex dtype. Got: {scalar_name(dtype)}"
        )
    count = math.prod([layout.shape[each] for each in dims])
    result = wrap(reduce("add", input._array, dims, keepdim, dtype, float(count)))
    name = "MeanBackward0" if dim is None else "MeanBackward1"
    return record(result, name, (input,), _sum_backward, (layout.shape, dims, count))


def _exclusive_products(input: Tensor, dim: int) -> Tensor:
    ones = torch.ones_like(input.narrow(dim, 0, 1))
    return torch.cat([ones, input.narrow(dim, 0, input.shape[dim] - 1)], dim).cumprod(dim)


def _prod_backward(grad: Tensor, needs: Sequence[bool], input: Tensor, dims: Shape) -> Tensor:
    """The product of the others, with no division, so that zeros are right."""
    if not (dims and input.numel()):
        return _kept(grad, input.shape, dims).expand(input.shape)
    flat, dim = (input, dims[0]) if len(dims) == 1 else (input.flatten(), 0)
    others = _exclusive_products(flat, dim) * _exclusive_products(flat.flip(dim), dim).flip(dim)
    # PyTorch divides the product by the element, so a NaN's own gradient is NaN too.
    others = torch.where(input.isnan(), input, others.reshape(input.shape))
    return _kept(grad, input.shape, dims) * others.conj()


@op()
def prod(input: Tensor, dim: Any = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The product over `dim`, or of everything."""
    dims = _reduced_dims(input, None if dim is None else wrap_dim(dim, input.ndim))
    dtype = summed_dtype(input.dtype) if dtype is None else as_dtype(dtype)
    result = wrap(reduce("mul", input._array, dims, keepdim, dtype))
    name = "ProdBackward0" if dim is None else "ProdBackward1"
    return record(result, name, (input,), _prod_backward, (input, dims))


def _check_extreme(input: Tensor, dims: Shape, name: str, is_whole: bool) -> None:
    layout = input._layout
    if layout.dtype.is_complex:
        raise RuntimeError(f"{name}(): does not support complex input")
    if is_whole and not layout.size:
        error = IndexError if name.startswith("arg") else RuntimeError
        raise error(f"{name}(): Expected reduction dim to be specified for input.numel() == 0.")
    for dim in dims:
        if not layout.shape[dim]:
            raise IndexError(f"{name}(): Expected reduction dim {dim} to have non-zero size.")


def _extreme_backward(
    grad: Tensor, needs: Sequence[bool], input: Tensor, result: Tensor, dims: Shape, nan_wins: bool
) -> Tensor:
    """Where nothing wins, the gradient is NaN."""
    winners = input == _kept(result, input.shape, dims)
    winners = winners | input.isnan() if nan_wins else winners
    share = _kept(grad, input.shape, dims) / winners.sum(dims, True, dtype=grad.dtype)
    return torch.where(winners, share, 0) if nan_wins else share * winners


def _chosen_backward(
    grad: Tensor, needs: Sequence[bool], indices: Tensor, shape: Shape, dim: int
) -> Tensor:
    if not shape:
        return grad
    places = torch.arange(shape[dim], device=grad.device).view(-1, *[1] * (len(shape) - dim - 1))
    return torch.where(places == _kept(indices, shape, (dim,)), _kept(grad, shape, (dim,)), 0)


@memoize
def _reduced_shape(layout: Layout, dims: Shape, keepdim: bool) -> Shape:
    return tuple(reduced_shape(layout.shape, dims, keepdim))


def _publish_extreme(name: str, operation: str) -> None:
    def values(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
        return extreme(input, dim, keepdim, False)

    def extreme(input: Tensor, dim: Any, keepdim: bool, is_overall: bool) -> Tensor:
        dims = _reduced_dims(input, dim)
        _check_extreme(input, dims, f"a{name}", dim is None or dim == () or dim == [])
        result = wrap(reduce(operation, input._array, dims, keepdim))
        label = f"{name.title()}Backward1" if is_overall else f"A{name}Backward0"
        return record(result, label, (input,), _extreme_backward, (input, result, dims, is_overall))

    def both(input: Tensor, dim: Any, keepdim: bool) -> tuple[Tensor, Tensor]:
        dims = _reduced_dims(input, dim)
        _check_extreme(input, dims, f"arg{name}", dim is None)
        array = input._array
        if len(dims) != 1:
            array = elementwise.reshape(array, (array.layout.size,))
        best, places = arg_extreme(operation, array, dims[0] if len(dims) == 1 else 0)
        shape = _reduced_shape(input._layout, dims, bool(keepdim))
        return wrap(elementwise.reshape(best, shape)), wrap(elementwise.reshape(places, shape))

    def indices(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
        return both(input, dim, keepdim)[1]

    named = result_tuple(name, "values", "indices")

    def overloaded(input: Tensor, dim: Any = None, keepdim: bool = False, other: Any = None) -> Any:
        if other is not None or isinstance(dim, Tensor):
            return getattr(torch, operation)(input, dim if other is None else other)
        if dim is None:
            return extreme(input, None, False, True)
        dim = wrap_dim(dim, input.ndim)
        best, places = both(input, dim, keepdim)
        saved = places, input.shape, dim
        record(best, f"{name.title()}Backward0", (input,), _chosen_backward, saved)
        return named(best, places)

    op(name=f"a{name}")(values)
    op(name=f"arg{name}")(indices)
    op(name=name)(overloaded)


def _publish_truth(name: str, operation: str) -> None:
    def function(input: Tensor, dim: Any = None, keepdim: bool = False) -> Tensor:
        dims = () if dim == () or dim == [] else _reduced_dims(input, dim)
        if builtins.any(not input.shape[each] for each in dims):
            result = (sum(input.detach().bool(), dims, keepdim) == 0) == (name == "all")
        else:
            result = wrap(reduce(operation, input._array, dims, keepdim, dtypes.bool_))
        return result.byte() if input.dtype is dtypes.uint8 else result

    op(name=name)(function)


_publish_extreme("max", "maximum")
_publish_extreme("min", "minimum")
_publish_truth("any", "maximum")
_publish_truth("all", "minimum")


def _running(name: str, input: Tensor, dim: int, dtype: Any) -> tuple[Tensor, Tensor, int]:
    dim = wrap_dim(dim, input.ndim)
    input = input.to(summed_dtype(input.dtype) if dtype is None else dtype)
    array = scan(name, input._array, dim) if input.ndim else elementwise.clone(input._array)
    return input, wrap(array), dim


def _sums_from_the_end(input: Tensor, dim: int) -> Tensor:
    return cumsum(input.flip(dim), dim).flip(dim)


@op(inplace=True)
def cumsum(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running total along `dim`."""
    input, result, dim = _running("add", input, dim, dtype)
    return record(result, "CumsumBackward0", (input,), lambda g, _: _sums_from_the_end(g, dim))


def _weighted_tails(grad: Tensor, input: Tensor, dim: int) -> Tensor:
    """`s[i] = grad[i] + input[i + 1] * s[i + 1]`. It never divides, so its slopes hold at 0."""

    def ahead(values: Tensor, by: int) -> Tensor:
        rest = values.narrow(dim, by, values.shape[dim] - by)
        return torch.cat([rest, torch.zeros_like(values.narrow(dim, 0, by))], dim)

    factors, by = ahead(input, 1), 1
    while by < input.shape[dim]:
        grad, factors, by = grad + factors * ahead(grad, by), factors * ahead(factors, by), 2 * by
    return grad


def _cumprod_backward(
    grad: Tensor, needs: Sequence[bool], input: Tensor, result: Tensor, dim: int
) -> Tensor:
    """Before the first zero, divide. At it, leave it out of the products. After it, zero."""
    if not input.ndim or input.shape[dim] == 1:
        return grad
    input, result = input.conj_physical(), result.conj_physical()
    if mode.enabled and input.shape[dim]:
        return _exclusive_products(input, dim) * _weighted_tails(grad, input, dim)
    is_zero = input == 0
    zeros_so_far = cumsum(is_zero, dim)
    is_first = is_zero & (zeros_so_far == 1)
    without = cumprod(torch.where(is_first, 1, input), dim)
    before = _sums_from_the_end(grad * result, dim) / torch.where(is_zero, 1, input)
    return torch.where(is_first, _sums_from_the_end(grad * without, dim), before)


@op(inplace=True)
def cumprod(input: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running product along `dim`."""
    input, result, dim = _running("mul", input, dim, dtype)
    return record(result, "CumprodBackward0", (input,), _cumprod_backward, (input, result, dim))


def running_extreme(name: str, input: Tensor, dim: int) -> Tensor:
    """The running "maximum" or "minimum", or another scan of the engine, with no gradient."""
    return _running(name, input, dim, input.dtype)[1]
