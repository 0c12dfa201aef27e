"""Variance and covariance."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab._algorithms import statistics
from tablab._engine import composite
from tablab._engine.array import Array
from tablab._engine.layout import Layout
from tablab._engine.replays import replayed
from tablab.torch._composed.support import drop_dims, is_inexact, reduced_dims, widen, working_dtype
from tablab.torch._facade import one_op
from tablab.torch._graph import mode, record, user_level
from tablab.torch._primitives import TENSORS
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap, wrap_each

# Powers of two, which scale without rounding. They keep float32's squares and their sums in range.
_LARGE, _SMALL, _SHIFT = 2.0**44, 2.0**-24, 2.0**76


def _moments(
    x: Tensor, dims: tuple[int, ...], freedom: float, is_root: bool
) -> tuple[Tensor, Tensor]:
    """The variance or its root, and the mean, without gradients."""
    scale = None
    if x.dtype in (torch.float32, torch.complex64) and x.numel():
        if x.is_cuda:
            peak = x.abs().amax(dims, keepdim=True)
            scale = torch.ones_like(peak).masked_fill(peak > _LARGE, 1 / _SHIFT)
            scale = scale.masked_fill(peak < _SMALL, _SHIFT)
            x = x * scale
        else:
            x = x.to(torch.promote_types(x.dtype, torch.float64))
    mean = x.mean(dims, keepdim=True)
    centred = (x - mean).abs() if x.is_complex() else x - mean
    spread = centred.square().sum(dims, keepdim=True) / freedom
    spread = spread.sqrt() if is_root else spread
    if scale is None:
        return spread, mean
    return (spread / scale if is_root else spread / scale / scale), mean / scale


@replayed
def _moments_at_once(
    layout: Layout, dims: tuple[int, ...], freedom: float, is_root: bool
) -> Callable[[Array], list[Array]]:
    return composite.prepare(
        lambda array: [each._array for each in _moments(wrap(array), dims, freedom, is_root)],
        layout,
    )


def _spread_rule(
    grad: Tensor,
    needs: Sequence[bool],
    x: Tensor,
    root: Tensor | None,
    dims: tuple[int, ...],
    freedom: float,
) -> tuple[Tensor]:
    """The slope of std is zero where std is."""
    centred = x - x.mean(dims, keepdim=True)
    slope = centred * 2 if root is None else centred / root.masked_fill(root == 0, math.inf)
    return (grad * (slope / freedom),)


def _mean_rule(grad: Tensor, needs: Sequence[bool], shape: Sequence[int]) -> tuple[Tensor]:
    return ((grad * (grad.numel() / max(math.prod(shape), 1))).expand(shape),)


def _spread_and_mean(
    name: str,
    input: Tensor,
    dim: Any,
    unbiased: bool | None,
    keepdim: bool,
    correction: float | None,
) -> Tensor | tuple[Tensor, Tensor]:
    if not is_inexact(input.dtype):
        raise RuntimeError(f"{name} only supports floating point and complex dtypes")
    if isinstance(dim, bool):
        dim, unbiased = None, dim
    if unbiased is not None and correction is not None:
        raise TypeError(f"{name}(): give unbiased or correction, not both")
    correction = int(unbiased is None or unbiased) if correction is None else correction
    x, dtype = widen(input)
    dims = reduced_dims(dim, x.ndim)
    freedom = math.prod(x.shape[each] for each in dims) - correction
    if freedom <= 0:
        warnings.warn(f"{name}(): degrees of freedom is <= 0.", stacklevel=user_level())
    freedom, is_root = max(freedom, 0), name.startswith("std")
    with torch.no_grad():
        if mode.transforms or not x.is_cuda:
            spread, mean = _moments(x, dims, freedom, is_root)
        else:
            array = x._array
            moments = _moments_at_once(array.layout, dims, float(freedom), is_root)
            spread, mean = wrap_each(moments(array))
        spread, mean = spread.to(x.dtype.to_real()), mean.to(x.dtype)
    saved = x, spread if is_root else None, dims, freedom
    record(spread, "StdBackward0" if is_root else "VarBackward0", (x,), _spread_rule, saved)
    spread = drop_dims(spread, dims, keepdim).to(dtype.to_real())
    if not name.endswith("mean"):
        return spread
    record(mean, "MeanBackward1", (x,), _mean_rule, (x.shape,))
    return spread, drop_dims(mean, dims, keepdim).to(dtype)


def _publish(name: str) -> None:
    def function(
        input: Tensor,
        dim: Any = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Any:
        return _spread_and_mean(name, input, dim, unbiased, keepdim, correction)

    function.__name__ = function.__qualname__ = name
    label = {"var": "VarBackward0", "std": "StdBackward0"}.get(name, "")
    op(method=not name.endswith("mean"))(one_op(label)(function))


for _name in ("var", "std", "var_mean", "std_mean"):
    _publish(_name)


def _check_weights(name: str, weights: Tensor, count: int, is_floating: bool) -> None:
    if weights.ndim > 1 or weights.numel() != count:
        raise RuntimeError(f"cov(): expected {name} to be a vector of {count} weights")
    if weights.is_floating_point() != is_floating:
        kind = "floating point" if is_floating else "integral"
        raise RuntimeError(f"cov(): expected {name} to have {kind} dtype")
    if (weights < 0).any():
        raise RuntimeError(f"cov(): {name} cannot be negative")


@op()
def cov(
    input: Tensor,
    *,
    correction: int = 1,
    fweights: Tensor | None = None,
    aweights: Tensor | None = None,
) -> Tensor:
    """The covariance matrix of variables that are the rows of `input`."""
    if input.ndim > 2 or input.dtype == torch.bool:
        raise RuntimeError("cov(): expected a numeric input with two or fewer dimensions")
    x, dtype = widen(torch.atleast_2d(input))
    for name, given in (("fweights", fweights), ("aweights", aweights)):
        if given is not None:
            _check_weights(name, given, x.shape[1], is_floating=name == "aweights")
            dtype = torch.promote_types(dtype, given.dtype)
    wide = working_dtype(dtype.to_real())
    weights = [each if each is None else each.flatten().to(wide) for each in (fweights, aweights)]
    return statistics.covariance(TENSORS, x, correction, *weights).squeeze().to(dtype)


@op()
def corrcoef(input: Tensor) -> Tensor:
    """The correlation matrix of variables that are the rows of `input`."""
    x, dtype = widen(input)
    result = statistics.correlation(TENSORS, cov(x))
    return (result if result.is_complex() else result.clamp(-1, 1)).to(dtype)
