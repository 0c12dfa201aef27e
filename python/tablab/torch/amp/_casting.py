"""Casts the operands of each op that a program calls inside `autocast`.

Every op is intercepted, and the outermost decides: an op that PyTorch runs as one kernel may be
made of products and sums here, and those must not be cast.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any

import tablab.torch as torch
from tablab._engine.dtypes import DType, bfloat16, float16, float32
from tablab.torch import _mutation
from tablab.torch._graph import mode
from tablab.torch._interception import Interceptor, Op, Rank
from tablab.torch._public import public_ops
from tablab.torch._tensor import Tensor
from tablab.torch.amp._policies import POLICIES, Policy

_ELIGIBLE = float16, bfloat16, float32
# A weight that is used again and again is cast once, for as long as it stays the same.
weights: dict[Tensor, tuple[tuple[object, ...], Tensor]] = {}


@cache
def _policies() -> dict[Op, tuple[Policy | None, ...]]:
    names = {function: name.rpartition(".")[2] for function, name in public_ops().items()}
    names.update(dict.fromkeys(_recurrent_layers(), ""))
    return {op: _policies_of(name) for op, name in names.items()}


def _policies_of(name: str) -> tuple[Policy | None, ...]:
    return tuple(table.get(name) for table in POLICIES)


@cache
def _recurrent_layers() -> set[Op]:
    """They are single ops in PyTorch."""
    nn = torch.nn
    return {each.forward for each in (nn.RNNBase, nn.RNNCell, nn.LSTMCell, nn.GRUCell)}


def _tensors(values: Any) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        elif isinstance(value, (list, tuple)):
            yield from _tensors(value)


def _each(change: Callable[[Tensor], Tensor], value: Any) -> Any:
    if isinstance(value, Tensor):
        return change(value)
    if not isinstance(value, (list, tuple)):
        return value
    items = [_each(change, each) for each in value]
    return type(value)(*items) if hasattr(value, "_fields") else type(value)(items)


def cast(values: Any, dtype: DType, on_gpu: bool) -> Any:
    """The eligible tensors of that device in a nest of values."""

    def convert(x: Tensor) -> Tensor:
        if x.dtype is dtype or x.dtype not in _ELIGIBLE or x.is_cuda is not on_gpu:
            return x
        if not (x.__class__ is torch.nn.Parameter and mode.autocast.caches):
            return x.to(dtype)
        version = x._version, _mutation.unversioned_writes
        state = x._array, version, dtype, mode.enabled and x.requires_grad
        if x not in weights or weights[x][0] != state:
            weights[x] = state, x.to(dtype)
        return weights[x][1]

    return _each(convert, values)


def _call(function: Op, proceed: Op, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if mode.is_inside_op:
        return proceed(*arguments, **options)
    policies = _policies()[function]
    if function in _recurrent_layers():
        kinds = (_policies_of(kind.__name__) for kind in type(arguments[0]).__mro__)
        policies = next(filter(any, kinds), policies)
    if policies[0] is policies[1] is Policy.BY_PARTS:
        return proceed(*arguments, **options)
    mode.is_inside_op = True
    try:
        if not any(policies) or options.get("out") is not None or options.get("dtype"):
            return proceed(*arguments, **options)
        return _call_cast(policies, proceed, arguments, options)
    finally:
        mode.is_inside_op = False


def _pads_in_float32(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> bool:
    return mode == "replicate" or (mode == "reflect" and len(pad) < 6)


def _call_cast(
    policies: tuple[Policy | None, ...],
    proceed: Op,
    arguments: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    tensors = list(_tensors((*arguments, *options.values())))
    on_gpu = any(each.is_cuda for each in tensors)
    policy, half = policies[on_gpu], mode.autocast.halves[on_gpu]
    if policy is Policy.PADDING and not _pads_in_float32(*arguments, **options):
        policy = None
    if policy is None or not mode.autocast.enabled[on_gpu]:
        return proceed(*arguments, **options)
    if policy is Policy.BY_PARTS:
        mode.is_inside_op = False
        return proceed(*arguments, **options)
    if policy is Policy.REFUSED:
        raise RuntimeError(
            "binary_cross_entropy and BCELoss are unsafe to autocast, since a sigmoid saturates "
            "in a half type. Give the logits to binary_cross_entropy_with_logits or "
            "BCEWithLogitsLoss instead."
        )
    dtype = half if policy is Policy.HALF else float32
    if policy is Policy.WIDEST and all(each.dtype is not float32 for each in tensors):
        dtype = half
    if arguments and isinstance(arguments[0], torch.nn.Module):
        dtype = next(arguments[0].parameters()).dtype
    arguments, values = cast((arguments, list(options.values())), dtype, on_gpu)
    result = proceed(*arguments, **dict(zip(options, values, strict=True)))
    return cast(result, half, on_gpu) if policy is Policy.HALF_RESULTS else result


interceptor = Interceptor(Rank.AUTOCAST, _policies, _call)
