"""Batching rules for ops that work along dimensions: sums, extremes, scans and sorting."""

from __future__ import annotations

from functools import partial
from typing import Any

from tablab.torch._batched import Level
from tablab.torch._checks import wrap_dim, wrap_dims
from tablab.torch._graph import record
from tablab.torch._interception import Op
from tablab.torch._ops import neural, normalization, reductions
from tablab.torch._tensor import Tensor
from tablab.torch.func._batching import declared, rule, shifted


def _wrapped(level: Level, result: Any) -> Any:
    if isinstance(result, Tensor):
        return level.wrap(result)
    return type(result)([level.wrap(each) for each in result])


def _over_several(
    name: str, level: Level, input: Tensor, dim: Any = None, keepdim: bool = False, **options: Any
) -> Any:
    rows, ndim = level.rows(input), input.ndim
    dims = [each + 1 for each in (() if dim is None else wrap_dims(dim, ndim))]
    if not ndim or (dim is not None and not dims and name in ("any", "all")):
        return level.wrap(declared(name)(rows.unsqueeze(-1), -1, **options))
    return level.wrap(declared(name)(rows, dims or range(1, ndim + 1), keepdim, **options))


def _over_one(
    name: str, level: Level, input: Tensor, dim: Any = None, keepdim: bool = False, **options: Any
) -> Any:
    rows, function = level.rows(input), declared(name)
    if dim is not None and input.ndim:
        return _wrapped(level, function(rows, shifted(dim, input), keepdim, **options))
    wrap_dim(dim or 0, input.ndim)
    result = _wrapped(level, function(rows.reshape(level.size, input.numel()), 1, **options))
    return result.view([1] * input.ndim) if keepdim and input.ndim else result


def _extreme(
    name: str,
    level: Level,
    input: Tensor,
    dim: Any = None,
    keepdim: bool = False,
    other: Any = None,
) -> Any:
    if other is not None or isinstance(dim, Tensor):
        return NotImplemented
    if dim is not None:
        return _over_one(name, level, input, dim, keepdim)
    # Its gradient differs from that of `amax` where there is a NaN.
    result = declared(f"a{name}")(input.detach())
    saved = input, result, tuple(range(input.ndim)), True
    return record(result, f"{name.title()}Backward1", (input,), reductions._extreme_backward, saved)


for _name in ("sum", "mean", "amax", "amin", "any", "all"):
    rule(_name)(partial(_over_several, _name))
for _name in ("prod", "argmax", "argmin"):
    rule(_name)(partial(_over_one, _name))
for _name in ("max", "min"):
    rule(_name)(partial(_extreme, _name))


def _along(function: Op, level: Level, input: Tensor, dim: int, *rest: Any, **options: Any) -> Any:
    """For results that keep the dimension."""
    rows = level.rows(input)
    if input.ndim:
        return level.wrap(function(rows, shifted(dim, input), *rest, **options))
    wrap_dim(dim, 0)
    return level.wrap(function(rows.unsqueeze(1), 1, *rest, **options).squeeze(1))


for _function in (reductions.cumsum, reductions.cumprod, neural.band_sums):
    rule(_function)(partial(_along, _function))


def _named_along(function: Op, level: Level, name: str, *rest: Any, **options: Any) -> Any:
    return _along(partial(function, name), level, *rest, **options)


for _named in (reductions.running_extreme, normalization.softmax_of):
    rule(_named)(partial(_named_along, _named))


@rule("argsort")
def _argsort(level: Level, input: Tensor, dim: int = -1, *rest: Any, **options: Any) -> Any:
    return _along(declared("argsort"), level, input, dim, *rest, **options)


@rule("topk")
def _topk(level: Level, input: Tensor, k: int, dim: int = -1, *rest: Any, **options: Any) -> Any:
    return _wrapped(level, level.rows(input).topk(int(k), shifted(dim, input), *rest, **options))
