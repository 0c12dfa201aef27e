"""Concatenation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce

from tablab._engine import elementwise, transfer, views
from tablab._engine.layout import dense
from tablab.torch._checks import wrap_dim
from tablab.torch._dtypes import promote_types
from tablab.torch._graph import record
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap


def _checked(tensors: Sequence[Tensor], name: str) -> list[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(
            f"{name}(): argument 'tensors' must be tuple of Tensors, not {type(tensors).__name__}"
        )
    if not tensors:
        raise RuntimeError(f"{name} expects a non-empty list of Tensors")
    for place, tensor in enumerate(tensors):
        if not isinstance(tensor, Tensor):
            raise TypeError(
                f"expected Tensor as element {place} in argument 0, but got {type(tensor).__name__}"
            )
    return list(tensors)


@op(method=False, aliases=["concat", "concatenate"])
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    tensors = _checked(tensors, "cat")
    dtype = reduce(promote_types, [tensor.dtype for tensor in tensors])
    # An empty vector joins with anything.
    parts = [tensor for tensor in tensors if tensor._array.layout.shape != (0,)] or tensors
    layouts = [part._array.layout for part in parts]
    elementwise.check_one_device(layouts)
    first = layouts[0].shape
    dim = 0 if first == (0,) else wrap_dim(dim, len(first))
    for place, layout in enumerate(layouts):
        shape = layout.shape
        if not shape:
            raise RuntimeError(
                f"zero-dimensional tensor (at position {place}) cannot be concatenated"
            )
        if (len(shape), shape[:dim], shape[dim + 1 :]) != (
            len(first),
            first[:dim],
            first[dim + 1 :],
        ):
            raise RuntimeError(
                f"Sizes of tensors must match except in dimension {dim}. Expected {list(first)} "
                f"but got {list(shape)} for tensor number {place} in the list."
            )
    sizes = [layout.shape[dim] for layout in layouts]
    result = transfer.empty(
        dense((*first[:dim], sum(sizes), *first[dim + 1 :]), dtype, layouts[0].gpu)
    )
    start = 0
    for part, size in zip(parts, sizes, strict=True):
        elementwise.assign(views.narrow(result, dim, start, size), part._array)
        start += size
    skipped = [tensor for tensor in tensors if parts is not tensors and tensor.shape == (0,)]
    return record(
        wrap(result),
        "CatBackward0",
        parts + skipped,
        lambda grad, _, count: (*grad.split(sizes, dim), *[grad.new_zeros(0)] * count),
        (len(skipped),),
    )


@op(method=False)
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    tensors = _checked(tensors, "stack")
    layouts = [tensor._array.layout for tensor in tensors]
    elementwise.check_one_device(layouts)
    shape = layouts[0].shape
    dim = wrap_dim(dim, len(shape) + 1)
    for place, layout in enumerate(layouts):
        if layout.shape != shape:
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but got {list(shape)} at entry 0 "
                f"and {list(layout.shape)} at entry {place}"
            )
    kinds = {layout.dtype for layout in layouts}
    joined = dense(
        (*shape[:dim], len(tensors), *shape[dim:]), reduce(promote_types, kinds), layouts[0].gpu
    )
    result = transfer.empty(joined)
    if not joined.resident and len(kinds) == 1:
        # Data loaders stack many small tensors, so this path makes no view for each.
        rows = result.memory().transpose(dim, *range(dim), *range(dim + 1, joined.ndim))
        for place, tensor in enumerate(tensors):
            rows[place] = tensor._array.memory()
    else:
        for place, tensor in enumerate(tensors):
            elementwise.assign(views.select(result, dim, place), tensor._array)
    return record(wrap(result), "StackBackward0", tensors, lambda grad, _: grad.unbind(dim))
