"""`tensor[key]`, to read and to assign. Integers, slices, None and ... make a view first."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence, Set, Sized
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._algorithms import keys
from tablab._engine import dtypes, indexing, views
from tablab._engine.array import Array
from tablab._engine.indexing import Selection
from tablab._engine.layout import Layout
from tablab._engine.memo import memoize
from tablab.torch._mutation import name_write
from tablab.torch._ops.gathering import is_source_for, put, take
from tablab.torch._ops.views import part_of, select
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor

_NAMES: dict[type, str] = {
    int: "SelectBackward0",
    slice: "SliceBackward0",
    type(None): "UnsqueezeBackward0",
}
(PACKED_WHOLE,) = keys.pack([keys.WHOLE])
_MASK_DTYPES = (dtypes.bool_, dtypes.uint8)
_LONGEST_LIST_AS_TUPLE = 31
_NOT_NUMBERS = (Tensor, slice, list, tuple, np.ndarray, type(None), type(...))


def _items(key: Any) -> tuple[Any, ...]:
    """A short list that holds more than plain numbers counts as a tuple, as in PyTorch."""
    if isinstance(key, tuple):
        return key
    is_short_list = isinstance(key, list) and len(key) <= _LONGEST_LIST_AS_TUPLE
    is_several = is_short_list and any(isinstance(item, _NOT_NUMBERS) for item in key)
    return tuple(key) if is_several else (key,)


def normalized(item: Any) -> Any:
    """An int, a slice, None, ..., or an index tensor."""
    if item.__class__ in (int, slice) or item is None or item is ...:
        return item
    if isinstance(item, Tensor):
        if item.dtype in _MASK_DTYPES or item.ndim:
            return item
        # It picks a view, so as in PyTorch it is read, even from the GPU.
        return operator.index(item) if item.dtype.category == dtypes.INTEGER else item
    if isinstance(item, Sized) and not isinstance(item, (Sequence, np.ndarray, Mapping, Set)):
        item = list(item)  # type: ignore[call-overload]
    if isinstance(item, (bool, np.bool_, Sequence, np.ndarray)) and not isinstance(item, str):
        item = torch.tensor(item, device="cpu")
        return normalized(item) if item.numel() or item.dtype is dtypes.bool_ else item.long()
    try:
        return operator.index(item)
    except TypeError:
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), None and long or byte Variables are "
            f"valid indices (got {type(item).__name__})"
        ) from None


def _dims_used(index: Tensor) -> int:
    return index.ndim if index.dtype in _MASK_DTYPES else 1


def basic_view(input: Tensor, key: keys.Packed) -> Tensor:
    """Dimensions past the key's items stay whole."""
    array = input._stored
    layout, offset, name = _placed(array.layout, array.offset, key)
    return part_of(input, Array(array.storage, layout, offset), name, basic_view, key)


@memoize
def _placed(whole: Layout, offset: int, key: keys.Packed) -> tuple[Layout, int, str]:
    """The view's layout and offset, and the name of its gradient."""
    items = keys.unpack(key)
    basic = _split(items, whole.ndim)[0] if ... in items or len(items) > whole.ndim else items
    shape, strides, starts = keys.place(whole.shape, whole.strides, basic)
    offset += sum(map(operator.mul, starts, whole.strides))
    # PyTorch makes a view for each item but `:`, and the last of them shows.
    name = "SliceBackward0" if items == (keys.WHOLE,) else "AliasBackward0"
    for item in basic:
        if item != keys.WHOLE:
            name = _NAMES[item.__class__]
        if item.__class__ is slice and (item.step or 0) < 0:
            raise ValueError("step must be greater than zero")
    return views.layout_at(whole, shape, strides, offset), offset, name


def parse(input: Tensor, key: Any) -> tuple[Tensor, dict[int, Tensor]]:
    """The view that the basic items give, and the index tensors by the view's dimensions."""
    given = _items(key)
    if (packed := keys.pack_if_plain(given)) is not None:
        return basic_view(input, packed), {}
    basic, tensors = _split([normalized(each) for each in given], input.ndim)
    packed = keys.pack(basic)
    if tensors and packed.count(PACKED_WHOLE) == len(packed):
        return input, tensors
    return basic_view(input, packed), tensors


def _split(items: Sequence[Any], ndim: int) -> tuple[list[keys.BasicItem], dict[int, Tensor]]:
    try:
        return keys.split(items, ndim, _dims_used)
    except IndexError:
        raise IndexError(f"too many indices for tensor of dimension {ndim}") from None


def check_mask(view: Tensor, dim: int, mask: Tensor) -> None:
    if mask.ndim and mask.shape != view.shape[dim : dim + mask.ndim]:
        raise IndexError(
            f"The shape of the mask {list(mask.shape)} does not match the shape of the indexed "
            f"tensor {list(view.shape)} at index {dim}"
        )


def _selection(view: Tensor, tensors: dict[int, Tensor]) -> Selection:
    indices: dict[int, Tensor] = {}
    for dim, tensor in tensors.items():
        if tensor.dtype in _MASK_DTYPES:
            check_mask(view, dim, tensor)
            indices.update(enumerate(tensor.nonzero(as_tuple=True), dim))
        elif tensor.dtype.category != dtypes.INTEGER:
            raise IndexError("tensors used as indices must be long, int, byte or bool tensors")
        elif tensor.is_cuda and not view.is_cuda and tensor.ndim:
            raise RuntimeError(
                "indices should be either on cpu or on the same device as the indexed tensor (cpu)"
            )
        else:
            indices[dim] = tensor
    arrays = [index._array for index in indices.values()]
    return indexing.fancy(view._array.layout, tuple(indices), arrays)


def _picks_rows(table: Layout, index: Layout) -> bool:
    return index.dtype is dtypes.int64 and index.gpu is table.gpu and index.ndim > 0 < table.ndim


@op(function=False, name="__getitem__")
def getitem(input: Tensor, key: Any) -> Tensor:
    if key.__class__ is int and input._stored.layout.ndim:
        return select(input, 0, key)
    if key.__class__ is Tensor and _picks_rows(input._stored.layout, key._array.layout):
        return take(
            input, indexing.fancy(input._array.layout, (0,), [key._array]), "IndexBackward0"
        )
    view, tensors = parse(input, key)
    return take(view, _selection(view, tensors), "IndexBackward0") if tensors else view


def fitted(values: Tensor, shape: Sequence[int]) -> Tensor:
    """Leading dimensions of size 1 may be dropped, as NumPy allows."""
    given = values.shape
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values[0]
    pairs = zip(reversed(values.shape), reversed(shape), strict=False)
    if values.ndim > len(shape) or any(size not in (1, full) for size, full in pairs):
        raise RuntimeError(
            f"shape mismatch: value tensor of shape {list(given)} cannot be broadcast to "
            f"indexing result of shape {list(shape)}"
        )
    return values


def assign(view: Tensor, tensors: dict[int, Tensor], value: Any, accumulate: bool) -> None:
    masks = [tensor for tensor in tensors.values() if tensor.dtype in _MASK_DTYPES]
    is_one_mask = len(masks) == len(tensors) == 1
    if is_one_mask and not accumulate and not getattr(value, "ndim", 0):
        # Filling needs no count of the mask, and so no wait for the GPU.
        ((dim, mask),) = tensors.items()
        check_mask(view, dim, mask)
        mask = mask.reshape((*mask.shape, *[1] * (view.ndim - dim - mask.ndim)))
        view.masked_fill_(mask.to(view.device, dtypes.bool_), value)
        name_write("IndexPutBackward0", view)
        return
    selection = _selection(view, tensors)
    if not isinstance(value, Tensor):
        value = view.new_full((), value)
    elif not is_source_for(value, view) and value.ndim:
        raise RuntimeError(
            "Index put requires the source and destination dtypes match, got "
            f"{view.dtype} for the destination and {value.dtype} for the source."
        )
    value = fitted(value, selection.shape).to(view)
    put(view, selection, value, "add" if accumulate else "", distinct=is_one_mask)


@op(function=False, name="__setitem__")
def setitem(input: Tensor, key: Any, value: Any) -> None:
    if isinstance(value, (np.ndarray, list, tuple)):
        raise TypeError(f"can't assign a {type(value).__name__} to a {input.type()}")
    view, tensors = parse(input, key)
    if tensors:
        assign(view, tensors, value, accumulate=False)
    elif isinstance(value, Tensor):
        view.copy_(fitted(value, view.shape))
    else:
        view.fill_(value)


def index_put_(
    input: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    tensors, dim = {}, 0
    for index in indices:
        if index is not None:
            tensors[dim] = index
        dim += 1 if index is None else _dims_used(index)
    if dim > input.ndim:
        raise IndexError(f"too many indices for tensor of dimension {input.ndim} (got {dim})")
    if not dim:
        raise IndexError("index_put needs at least one index with a dimension")
    assign(input, tensors, values, accumulate)
    return input


@op(inplace=index_put_)
def index_put(
    input: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    """A copy with `values` written, or added, at `input[indices]`."""
    return index_put_(input.clone(), indices, values, accumulate)
