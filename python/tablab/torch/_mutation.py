"""In-place writes: the checks before them, and the rewriting of history after them."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import tablab.torch as torch
from tablab._engine import elementwise
from tablab._engine.array import Array, Operand
from tablab._engine.dtypes import DType
from tablab._engine.layout import is_dense
from tablab.torch import _lazy
from tablab.torch._dtypes import can_cast, scalar_name
from tablab.torch._graph import Leaf, edge_of, mode, user_level
from tablab.torch._tensor import Tensor

# The in-place ops that compute their result apart and then copy it, with the op that does so.
COMPUTED_FORMS: dict[Callable[..., Tensor], Callable[..., Tensor]] = {}
# Writes through `.data`, which no version shows.
unversioned_writes = 0


def begin_write(target: Tensor, sources: Iterable[Any] = ()) -> bool:
    """Check that `target` may be written, and say whether the write must enter the graph."""
    if not mode.enabled:
        return False
    base = target._base
    tracked = any(
        isinstance(each, Tensor) and each._watched and edge_of(each) for each in (target, *sources)
    )
    if base is not None and not target._watched and (tracked or base._edge is not None):
        raise RuntimeError(
            "A view was created in no_grad mode, or with another dtype, and is being modified "
            "inplace with grad mode enabled. Put both inside no_grad, or both outside it."
        )
    if tracked:
        for each, what in ((target, "a leaf"), (base, "a view of a leaf")):
            if each is not None and each._edge is not None and isinstance(each._edge[0], Leaf):
                raise RuntimeError(
                    f"{what} Variable that requires grad is being used in an in-place operation."
                )
    return tracked


def end_write(target: Tensor, array: Array) -> None:
    """`array`, which the target gave as its `_array`, has been written."""
    global unversioned_writes
    if target._is_lazy:
        _lazy.store(target, array)
    base = target._base
    if (target if base is None else base)._unversioned:
        target._stored.storage.version -= 1
        unversioned_writes += 1


def assign(target: Tensor, source: Operand) -> None:
    array = target._array
    elementwise.assign(array, source)
    end_write(target, array)


def adopt_history(target: Tensor, result: Tensor) -> None:
    """`target` now holds the values of `result`, so its gradient must go where that one's does."""
    edge = edge_of(result)
    if target._base is not None:
        torch._ops.strided.rewrite_base(target, edge)
        return
    old = target._edge
    if old and edge and (hooks := old[0].hooks) and (retained := hooks.retained.pop(old[1], None)):
        edge[0].attached().retained[edge[1]] = retained
    target._edge, target._watched = edge, edge is not None


def name_write(label: str, written: Tensor) -> Tensor:
    """Give the write that was just recorded, if one was, PyTorch's name."""
    if written._edge and mode.enabled and written._base is None:
        written._edge[0].label = label
    return written


def refuse_partial_overlap(target: Array, source: Array) -> None:
    """For arrays in one storage. As in PyTorch, only those without gaps are examined."""
    layouts = target.layout, source.layout
    if not all(layout.size and is_dense(layout) for layout in layouts):
        return
    first, second = (
        (start := array.offset * array.layout.dtype.itemsize, start + array.layout.nbytes)
        for array in (target, source)
    )
    is_same = first == second and layouts[0].strides == layouts[1].strides
    if not is_same and first[0] < second[1] and second[0] < first[1]:
        raise RuntimeError(
            "unsupported operation: some elements of the input tensor and the written-to tensor "
            "refer to a single memory location. Please clone() the tensor before performing the "
            "operation."
        )


def check_cast(result: DType, target: DType) -> None:
    if not can_cast(result, target):
        raise RuntimeError(
            f"result type {scalar_name(result)} can't be cast to the desired output type "
            f"{scalar_name(target)}"
        )


def in_place_form(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @wraps(function)
    def mutate(input: Tensor, *arguments: Any, **options: Any) -> Tensor:
        tracked = begin_write(input, (*arguments, *options.values()))
        if tracked:
            # What the function saves for backward must outlive the write.
            storage = input._stored.storage
            arguments = tuple(
                each.clone()
                if isinstance(each, Tensor) and each._stored.storage is storage
                else each
                for each in arguments
            )
        result = function(input.clone() if tracked else input, *arguments, **options)
        check_cast(result.dtype, input.dtype)
        if result.shape != input.shape:
            raise RuntimeError(
                f"output with shape {list(input.shape)} doesn't match the broadcast shape "
                f"{list(result.shape)}"
            )
        assign(input, result._array)
        if tracked:
            adopt_history(input, result.to(input.dtype))
        return input

    COMPUTED_FORMS[mutate] = function
    return mutate


def fill_out(out: Any, result: Any, name: str) -> Any:
    if not isinstance(result, Tensor):
        filled = [fill_out(each, value, name) for each, value in zip(out, result, strict=True)]
        return type(result)(filled)
    if mode.enabled and (result.requires_grad or out.requires_grad):
        raise RuntimeError(
            f"{name}(): functions with out=... arguments don't support automatic differentiation, "
            "but one of the arguments requires grad."
        )
    check_cast(result.dtype, out.dtype)
    if out.shape != result.shape:
        if out.numel():
            warnings.warn(
                f"An output with shape {list(out.shape)} was resized to {list(result.shape)}.",
                stacklevel=user_level(),
            )
        out.data = out.detach().resize_(result.shape)
    assign(out, result._array)
    return out
