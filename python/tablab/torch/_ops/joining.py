"""Concatenation."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from tablab._engine import composite, decoding, elementwise, lists, residence, transfer, views
from tablab._engine.array import Array, NoDataError
from tablab._engine.dtypes import Values
from tablab._engine.layout import Layout, Shape, dense
from tablab._engine.memo import memoize
from tablab._engine.replays import replayed
from tablab.torch._checks import wrap_dim
from tablab.torch._dtypes import promote_types
from tablab.torch._graph import record
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap

# A longer list is seldom joined twice with the same shapes.
_FEW_PARTS = 8


def _unpacked(tensors: Sequence[Tensor], name: str) -> tuple[list[Array], list[Layout]]:
    if tensors.__class__ is not list and not isinstance(tensors, (list, tuple)):
        raise TypeError(
            f"{name}(): argument 'tensors' must be tuple of Tensors, not {type(tensors).__name__}"
        )
    if not tensors:
        raise RuntimeError(f"{name} expects a non-empty list of Tensors")
    arrays = [tensor._array for tensor in tensors if isinstance(tensor, Tensor)]
    if len(arrays) < len(tensors):
        place, given = next(each for each in enumerate(tensors) if not isinstance(each[1], Tensor))
        raise TypeError(
            f"expected Tensor as element {place} in argument 0, but got {type(given).__name__}"
        )
    return arrays, [array.layout for array in arrays]


def _memories(arrays: Sequence[Array]) -> list[Values] | None:
    """Of CPU arrays, unless one is on the GPU for now or has no values."""
    if residence.offload.is_on and residence.has_any_away(arrays):
        return None
    try:
        return [array.memory() for array in arrays]
    except NoDataError:
        return None


@op(method=False, aliases=["concat", "concatenate"])
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """The tensors joined end to end along a dimension that they have."""
    arrays, layouts = _unpacked(tensors, "cat")
    prepare = _remembered_joiner if len(arrays) <= _FEW_PARTS else _joiner
    join, dim, sizes = prepare(operator.index(dim), *layouts)
    result = wrap(join(*arrays))
    return record(result, "CatBackward0", tensors, _cat_backward, (dim, sizes))


def _cat_backward(grad: Tensor, needs: Sequence[bool], dim: int, sizes: list[int | None]) -> Any:
    parts = grad.split([size or 0 for size in sizes], dim)
    pairs = zip(parts, sizes, strict=True)
    return [grad.new_zeros(0) if size is None else part for part, size in pairs]


def _joiner(dim: int, *given: Layout) -> tuple[Callable[..., Array], int, list[int | None]]:
    """Also the dimension and the parts' sizes: None for an empty vector, which joins anything."""
    layouts = [layout for layout in given if layout.shape != (0,)] or given
    elementwise.check_one_device(layouts)
    first = layouts[0].shape
    dim = 0 if first == (0,) else wrap_dim(dim, len(first))
    before, after = first[:dim], first[dim + 1 :]
    for place, layout in enumerate(layouts):
        shape = layout.shape
        if not shape:
            raise RuntimeError(
                f"zero-dimensional tensor (at position {place}) cannot be concatenated"
            )
        if (len(shape), shape[:dim], shape[dim + 1 :]) != (len(first), before, after):
            raise RuntimeError(
                f"Sizes of tensors must match except in dimension {dim}. Expected {list(first)} "
                f"but got {list(shape)} for tensor number {place} in the list."
            )
    sizes = [None if layout.shape == (0,) else layout.shape[dim] for layout in given]
    dtype = reduce(promote_types, [layout.dtype for layout in given])
    output = dense((*before, sum(filter(None, sizes)), *after), dtype, layouts[0].gpu)

    def join(*parts: Array) -> Array:
        result, start = transfer.empty_for(output, parts), 0
        for part, size in zip(parts, sizes, strict=True):
            if size:
                elementwise.assign(views.narrow(result, dim, start, size), part)
                start += size
        return result

    def join_here(*parts: Array) -> Array:
        memories = _memories(parts)
        return (
            transfer.from_memory(np.concatenate(memories, dim), output)
            if memories
            else join(*parts)
        )

    if None not in sizes and not output.gpu and {layout.dtype for layout in given} == {dtype}:
        return join_here, dim, sizes
    if len(given) == len(layouts) == 2 and (
        append := decoding.appender(given[0], given[1], output, dim)
    ):
        return append, dim, sizes
    if len(given) > _FEW_PARTS and lists.can_join(given, output):
        return lambda *parts: lists.join(parts, output, dim), dim, sizes
    return composite.prepare(join, *given) if len(given) <= _FEW_PARTS else join, dim, sizes


_remembered_joiner = replayed(_joiner)


@op(method=False)
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Tensors of one shape, joined along a new dimension."""
    arrays, layouts = _unpacked(tensors, "stack")
    distinct = dict.fromkeys(layouts)
    for layout in distinct:
        if layout.shape != layouts[0].shape:
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(layouts[0].shape)} at "
                f"entry 0 and {list(layout.shape)} at entry {layouts.index(layout)}"
            )
    joined, dim, order = _stacked(len(arrays), operator.index(dim), *distinct)
    if order and (memories := _memories(arrays)):
        # Data loaders stack many small tensors, so this path makes no view for each.
        if joined.size and all(layout.contiguous for layout in distinct):
            shape = len(arrays), *layouts[0].shape
            rows = np.ndarray(shape, joined.dtype.stored, bytearray().join(memories))  # type: ignore[arg-type]
        else:
            rows = np.array(memories)
        result = transfer.from_memory(rows.transpose(order), joined)
    elif len(arrays) > _FEW_PARTS and lists.can_join(layouts, joined):
        result = lists.join(arrays, joined, dim)
    else:
        prepare = _remembered_stacker if len(arrays) <= _FEW_PARTS else _stacker
        result = prepare(joined, dim, *layouts)(*arrays)
    return record(wrap(result), "StackBackward0", tensors, lambda grad, _: grad.unbind(dim))


def _stacker(output: Layout, dim: int, *layouts: Layout) -> Callable[..., Array]:
    def join(*parts: Array) -> Array:
        result = transfer.empty_for(output, parts[:1])
        for place, part in enumerate(parts):
            elementwise.assign(views.select(result, dim, place), part)
        return result

    return composite.prepare(join, *layouts) if len(layouts) <= _FEW_PARTS else join


_remembered_stacker = replayed(_stacker)


@memoize
def _stacked(count: int, dim: int, *layouts: Layout) -> tuple[Layout, int, Shape | None]:
    """The result and its new dimension. Where NumPy can stack, also how to move that into place."""
    elementwise.check_one_device(layouts)
    shape, kinds = layouts[0].shape, {layout.dtype for layout in layouts}
    dim = wrap_dim(dim, len(shape) + 1)
    joined = dense(
        (*shape[:dim], count, *shape[dim:]), reduce(promote_types, kinds), layouts[0].gpu
    )
    order = (*range(1, dim + 1), 0, *range(dim + 1, joined.ndim))
    return joined, dim, None if joined.resident or len(kinds) > 1 else order
