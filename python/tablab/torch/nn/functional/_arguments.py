"""Argument handling shared by the functions of this package."""

from __future__ import annotations

import inspect
import operator
from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab.torch._batched import physical
from tablab.torch._checks import shape_argument
from tablab.torch._facade import not_a_tensor
from tablab.torch._graph import edge_of
from tablab.torch._tensor import Tensor, widened

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def with_rank(
    function: Callable[Concatenate[int, _Arguments], _Result], rank: int
) -> Callable[_Arguments, _Result]:
    """`conv2d` from `conv`, whose first argument is the number of spatial axes."""

    def call(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return function(rank, *args, **kwargs)

    signature = inspect.signature(function)
    vars(call)["__signature__"] = signature.replace(parameters=[*signature.parameters.values()][1:])
    call.__name__ = call.__qualname__ = f"{function.__name__}{rank}d"
    call.__module__, call.__doc__ = function.__module__, function.__doc__
    return call


def per_axis(value: Any, rank: int, name: str) -> tuple[int, ...]:
    """One integer for each spatial axis, from one integer or a sequence of them."""
    if type(value) is tuple and len(value) == rank:
        return shape_argument(value)
    if not isinstance(value, (list, tuple)):
        return (operator.index(value),) * rank
    if len(value) not in (1, rank):
        raise RuntimeError(
            f"{name} must be a single int or a tuple of {rank} ints, but got {value}"
        )
    return shape_argument(value) * (rank // len(value))


def require_tensor(input: object, name: str) -> None:
    """For first layers, where arrays and lists arrive, and which are too hot for `one_op`."""
    if not isinstance(input, Tensor):
        raise not_a_tensor(name, "input", input)


def is_batched(input: Tensor, rank: int, name: str, error: type[Exception] = RuntimeError) -> bool:
    """Whether `input` has a batch axis before its channels and `rank` spatial axes."""
    require_tensor(input, name)
    if input.ndim == rank + 2:
        return True
    if input.ndim == rank + 1:
        return False
    raise error(
        f"Expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input to {name}{rank}d, "
        f"but got input of size: {list(input.shape)}"
    )


def table(values: NDArray[Any], like: Tensor) -> Tensor:
    """A constant beside `like`: indices as int64, masks as bool, weights in its dtype."""
    dtype = {"b": torch.bool, "f": like.dtype}.get(values.dtype.kind, torch.int64)
    return torch.tensor(np.ascontiguousarray(values), dtype=dtype, device=like.device)


def require_floating(input: Tensor, name: str) -> None:
    if not (input.is_floating_point() or input.is_complex()):
        raise NotImplementedError(f'"{name}" is not implemented for {input.dtype}')


def apply(function: Callable[[Tensor], Tensor], input: Tensor, inplace: bool = False) -> Tensor:
    """An elementwise `function` of `input`, rounded once, and written back if `inplace`."""
    wide, edge = widened(input), edge_of(physical(input))
    if inplace:
        # The backward pass needs the values that are about to be overwritten.
        result = input.copy_(function(wide.clone() if wide.requires_grad else wide))
    else:
        result = function(input) if wide is input else function(wide).to(input.dtype)
    if result._edge is not None and result._edge is not edge and physical(result)._base is None:
        result._edge[0].shown_edges = [edge]
    return result
