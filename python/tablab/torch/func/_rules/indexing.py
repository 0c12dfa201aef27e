"""Batching rules for reading and writing at indices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._algorithms.keys import Packed
from tablab._engine import dtypes
from tablab._engine.elementwise import as_element
from tablab._engine.indexing import Selection
from tablab._engine.layout import broadcast_shapes
from tablab.torch._batched import Level
from tablab.torch._graph import Unbatchable
from tablab.torch._ops import gathering, subscripts
from tablab.torch._tensor import Tensor
from tablab.torch.func._batching import aligned, ragged, rule, shifted

_MASKS = (dtypes.bool_, dtypes.uint8)


def _for_each_row(selection: Selection, size: int) -> Selection:
    return selection._replace(
        shape=(size, *selection.shape),
        dims=tuple(dim + 1 for dim in selection.dims),
        walks=(0, *(None if dim is None else dim + 1 for dim in selection.walks)),
    )


@rule(gathering.take)
def _take(level: Level, input: Tensor, selection: Selection, name: str) -> Tensor:
    return level.wrap(gathering.take(level.rows(input), _for_each_row(selection, level.size), name))


@rule(gathering.put)
def _put(
    level: Level, input: Tensor, selection: Selection, values: Tensor, *rest: Any, **options: Any
) -> Tensor:
    rows, values = level.written(input), aligned(level.rows(values), len(selection.shape))
    gathering.put(rows, _for_each_row(selection, level.size), values, *rest, **options)
    return input


def _vectors(level: Level, *values: Any) -> list[Any]:
    """These ops take a tensor with no dimensions as a vector."""
    return [aligned(level.rows(each), 1) if isinstance(each, Tensor) else each for each in values]


def _axis(dim: int, input: Tensor) -> int:
    return shifted(dim, input if input.ndim else input.view(1))


@rule("gather")
def _gather(level: Level, input: Tensor, dim: int, index: Tensor, **options: Any) -> Tensor:
    rows, indices = _vectors(level, input, index)
    return level.wrap(rows.gather(_axis(dim, input), indices)).view(index.shape)


@rule(gathering.scatter_)
def _scatter(
    level: Level, input: Tensor, dim: int, index: Tensor, src: Any = None, **options: Any
) -> Tensor:
    level.written(input)
    rows, indices, source = _vectors(level, input, index, src)
    gathering.scatter_(rows, _axis(dim, input), indices, source, **options)
    return input


@rule("_scatter_extreme")
def _scatter_extreme(
    level: Level, input: Tensor, dim: int, index: Tensor, src: Any, reduce: str
) -> Tensor:
    rows, indices, source = _vectors(level, input, index, src)
    result = gathering._scatter_extreme(rows, _axis(dim, input), indices, source, reduce)
    return level.wrap(result).view(input.shape)


def _along(index: Tensor, dim: int, shape: Sequence[int]) -> Tensor:
    """An index of slices as one of elements."""
    if index.ndim > 1:
        raise IndexError("Index is supposed to be a vector")
    sizes = [index.numel() if each == dim else 1 for each in range(len(shape))]
    return index.view(sizes).expand(*shape[:dim], index.numel(), *shape[dim + 1 :])


@rule("index_select")
def _index_select(level: Level, input: Tensor, dim: int, index: Tensor) -> Tensor:
    dim = shifted(dim, input)
    if level.has(index):
        return input.gather(dim - 1, _along(index, dim - 1, input.shape))
    return level.wrap(level.rows(input).index_select(dim, index))


@rule(gathering.index_add_)
def _index_add(
    level: Level, input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1
) -> Tensor:
    rows, dim = level.written(input), shifted(dim, input)
    if not level.has(index):
        rows.index_add_(dim, index, level.rows(source), alpha=alpha)
        return input
    indices = _along(index, dim - 1, input.shape)
    if source.shape != indices.shape:
        raise Unbatchable("vmap: this form of index_add_ has no batching rule")
    scaled = source if alpha == 1 else source * as_element(alpha, source.dtype)
    return input.scatter_add_(dim - 1, indices, scaled)


@rule("nonzero")
def _nonzero(level: Level, input: Tensor, **options: Any) -> Tensor:
    raise Unbatchable(*ragged().args)


@rule(subscripts.normalized)
def _index_item(level: Level, item: Any) -> Any:
    return item if isinstance(item, Tensor) else NotImplemented


@rule(subscripts.basic_view)
def _basic_view(level: Level, input: Tensor, key: Packed) -> Tensor:
    return level.wrap(subscripts.basic_view(level.rows(input), (subscripts.PACKED_WHOLE, *key)))


def _integer_indices(view: Tensor, tensors: dict[int, Tensor]) -> dict[int, Tensor]:
    indices: dict[int, Tensor] = {}
    for dim, tensor in tensors.items():
        if tensor.dtype in _MASKS:
            subscripts.check_mask(view, dim, tensor)
            indices.update(enumerate(tensor.nonzero(as_tuple=True), dim))
        else:
            indices[dim] = tensor
    return indices


class _Key:
    """Indexes a batch with the indexed dimensions moved to the front of each sample."""

    def __init__(self, level: Level, view: Tensor, tensors: dict[int, Tensor]) -> None:
        indices = _integer_indices(view, tensors)
        dims = list(indices)
        self.rank = max(each.ndim for each in indices.values())
        self.order = [*dims, *(dim for dim in range(view.ndim) if dim not in dims)]
        self.place = dims[0] if dims[-1] - dims[0] == len(dims) - 1 else 0
        self.items = [
            aligned(level.rows(each), self.rank) if level.has(each) else each
            for each in indices.values()
        ]
        self.samples = aligned(torch.arange(level.size, device=view.device), self.rank)
        middle = broadcast_shapes(*[each._layout.shape for each in indices.values()])
        self.shape = (*middle, *(view.shape[dim] for dim in self.order[len(dims) :]))
        # From that shape to the one in which the indices stand where their dimensions were.
        ends = self.rank + self.place, len(self.shape)
        self.final_order = [*range(self.rank, ends[0]), *range(self.rank), *range(*ends)]


@rule("__getitem__")
def _getitem(level: Level, input: Tensor, key: Any) -> Tensor:
    view, tensors = subscripts.parse(input, key)
    if not tensors:
        return view
    if any(level.has(each) and each.dtype in _MASKS for each in tensors.values()):
        raise ragged()
    at = _Key(level, view, tensors)
    source, has_rows = level.unwrap(view.permute(at.order))
    picked = source[(at.samples, *at.items) if has_rows else tuple(at.items)]
    return level.wrap(picked).permute(at.final_order)


@rule(subscripts.assign)
def _assign(
    level: Level, view: Tensor, tensors: dict[int, Tensor], value: Any, accumulate: bool
) -> Any:
    level.written(view)
    masks = [each for each in tensors.values() if each.dtype in _MASKS]
    if len(masks) == len(tensors) == 1 and not accumulate and not getattr(value, "ndim", 0):
        return NotImplemented
    at = _Key(level, view, tensors)
    if isinstance(value, Tensor):
        shape = [at.shape[dim] for dim in at.final_order]
        order = [at.final_order.index(dim) for dim in range(len(shape))]
        value = value if value.ndim else value.to(view)
        value = level.rows(subscripts.fitted(value, shape).expand(shape).permute(order))
    items = dict(enumerate((at.samples, *at.items)))
    subscripts.assign(level.rows(view.permute(at.order)), items, value, accumulate)
    return None
