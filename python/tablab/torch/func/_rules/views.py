"""Batching rules for views, and for joining tensors."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import tablab.torch as torch
from tablab._engine.dtypes import DType
from tablab._engine.layout import Shape
from tablab.torch._batched import Batched, Level
from tablab.torch._checks import shape_argument, wrap_dim, wrap_dims
from tablab.torch._graph import Unbatchable
from tablab.torch._ops import joining, strided, views
from tablab.torch._tensor import Tensor
from tablab.torch.func._batching import aligned, declared, rule, shifted


@rule(views.reshaped)
def _reshaped(level: Level, input: Tensor, shape: Shape, name: str = "ViewBackward0") -> Tensor:
    return level.wrap(views.reshaped(level.rows(input), (level.size, *shape), name))


@rule("reshape")
def _reshape(level: Level, input: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    wanted = shape_argument(sizes if shape is None else [shape])
    return _reshaped(level, input, views.resolved(wanted, input.numel()))


@rule("view")
def _view(level: Level, input: Tensor, *sizes: Any, size: Any = None, dtype: Any = None) -> Tensor:
    if dtype is not None or (sizes and isinstance(sizes[0], DType)):
        return level.wrap(level.rows(input).view(dtype or sizes[0]))
    shape = views.resolved(shape_argument(sizes if size is None else [size]), input.numel())
    return level.wrap(level.rows(input).view(level.size, *shape))


@rule("flatten")
def _flatten(level: Level, input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    if not input.ndim:
        return input.view(1)
    return level.wrap(level.rows(input).flatten(shifted(start_dim, input), shifted(end_dim, input)))


@rule("permute")
def _permute(level: Level, input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    dims = shape_argument(order if dims is None else [dims])
    return level.wrap(level.rows(input).permute(0, *[shifted(dim, input) for dim in dims]))


@rule("transpose")
def _transpose(level: Level, input: Tensor, dim0: int, dim1: int) -> Tensor:
    first, second = (wrap_dim(dim, input.ndim) + bool(input.ndim) for dim in (dim0, dim1))
    return level.wrap(level.rows(input).transpose(first, second))


@rule("expand")
def _expand(level: Level, input: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    wanted = shape_argument(sizes if size is None else [size])
    shape = views.expanded_shape(input._layout.shape, wanted)
    return level.wrap(aligned(level.rows(input), len(shape)).expand(level.size, *shape))


@rule("squeeze")
def _squeeze(level: Level, input: Tensor, dim: Any = None, *more: int) -> Tensor:
    ndim = input.ndim
    dims = range(ndim) if dim is None else wrap_dims((dim, *more) if more else dim, ndim)
    return level.wrap(level.rows(input).squeeze([each + 1 for each in dims if ndim]))


@rule("unsqueeze")
def _unsqueeze(level: Level, input: Tensor, dim: int) -> Tensor:
    return level.wrap(level.rows(input).unsqueeze(wrap_dim(dim, input.ndim + 1) + 1))


def _reshape_itself(name: str, level: Level, input: Batched, *rest: Any, **options: Any) -> Tensor:
    input.rows = level.rows(declared(name)(input, *rest, **options))
    return input


for _name in ("squeeze", "unsqueeze", "transpose", "t"):
    rule(getattr(Tensor, f"{_name}_"))(partial(_reshape_itself, _name))


@rule("narrow")
def _narrow(level: Level, input: Tensor, dim: int, start: Any, length: int) -> Tensor:
    start, length = operator.index(start), operator.index(length)
    return level.wrap(level.rows(input).narrow(shifted(dim, input), start, length))


@rule("select")
def _select(level: Level, input: Tensor, dim: int, index: int) -> Tensor:
    index = operator.index(index)
    return level.wrap(level.rows(input).select(shifted(dim, input), index))


@rule("diagonal")
def _diagonal(level: Level, input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    dims = shifted(dim1, input), shifted(dim2, input)
    return level.wrap(level.rows(input).diagonal(offset, *dims))


@rule("unfold")
def _unfold(level: Level, input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    return level.wrap(level.rows(input).unfold(shifted(dimension, input), size, step))


@rule("split")
def _split(
    level: Level, input: Tensor, split_size_or_sections: Any = None, dim: int = 0, **named: Any
) -> tuple[Tensor, ...]:
    if not level.has(input):
        raise Unbatchable("vmap: the sizes of a split cannot differ between samples")
    parts = views.split(level.rows(input), split_size_or_sections, shifted(dim, input), **named)
    return tuple(map(level.wrap, parts))


@rule("unbind")
def _unbind(level: Level, input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    return tuple(map(level.wrap, level.rows(input).unbind(shifted(dim, input))))


@rule("flip")
def _flip(level: Level, input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    dims = wrap_dims(shape_argument(order if dims is None else [dims]), input.ndim)
    return level.wrap(level.rows(input).flip([dim + 1 for dim in dims if input.ndim]))


@rule("as_strided")
def _as_strided(
    level: Level, input: Tensor, size: Any, stride: Any, storage_offset: int | None = None
) -> Tensor:
    rows = level.rows(input)
    shape, strides = (
        (level.size, *shape_argument([size])),
        (rows.stride(0), *shape_argument([stride])),
    )
    return level.wrap(rows.as_strided(shape, strides, storage_offset))


@rule(strided.alias)
def _alias(level: Level, input: Tensor) -> Tensor:
    return level.wrap(strided.alias(level.rows(input)))


@rule(Tensor.as_subclass)
def _as_subclass(level: Level, input: Tensor, cls: type) -> Tensor:
    return level.wrap(level.rows(input).as_subclass(cls))


@rule("cat")
def _cat(level: Level, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    # An empty vector joins anything.
    parts = [each for each in tensors if each.shape != (0,)] or tensors
    return level.wrap(joining.cat([*map(level.rows, parts)], shifted(dim, parts[0])))


@rule("stack")
def _stack(level: Level, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    dim = wrap_dim(dim, tensors[0].ndim + 1) + 1
    return level.wrap(torch.stack([*map(level.rows, tensors)], dim))
