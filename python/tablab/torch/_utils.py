"""PyTorch's private helpers. Pickles call most of them, so their names are the file format."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any

import tablab.torch as torch
from tablab.torch import _device
from tablab.torch._graph import user_level
from tablab.torch._lazy import set_lazy
from tablab.torch._tensor import Tensor
from tablab.torch.storage import TypedStorage


def _rebuild_tensor(
    storage: TypedStorage, offset: int, size: Sequence[int], stride: Sequence[int]
) -> Tensor:
    return storage.view(offset, size, stride)


def _rebuild_tensor_v2(
    storage: TypedStorage,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
    requires_grad: bool,
    hooks: Any,
    metadata: dict[str, bool] | None = None,
) -> Tensor:
    tensor = storage.view(offset, size, stride)
    # PyTorch stores a conjugate or a negation as a flag beside the values.
    if metadata and metadata.get("conj" if tensor.is_complex() else "neg"):
        set_lazy(tensor, True)
    return tensor.requires_grad_(requires_grad)


def _rebuild_tensor_v3(
    storage: TypedStorage,
    offset: int,
    size: Sequence[int],
    stride: Sequence[int],
    requires_grad: bool,
    hooks: Any,
    dtype: Any,
    metadata: dict[str, bool] | None = None,
) -> Tensor:
    typed = TypedStorage(storage.elements.view(dtype))
    return _rebuild_tensor_v2(typed, offset, size, stride, requires_grad, hooks, metadata)


def _rebuild_meta_tensor_no_storage(
    dtype: Any, size: Sequence[int], stride: Sequence[int], requires_grad: bool
) -> Tensor:
    blank = torch.empty_strided(size, stride, dtype=dtype, device="meta")
    return blank.requires_grad_(requires_grad)


def _get_layout(name: str) -> _device.layout:
    for layout in (_device.sparse_coo, _device.sparse_csr, _device.sparse_csc):
        if name == repr(layout):
            return layout
    raise NotImplementedError(f"The file needs the layout {name}, which tablab does not have")


def _rebuild_sparse_tensor(layout: _device.layout, data: Sequence[Any]) -> Tensor:
    if layout is _device.sparse_coo:
        return torch.sparse_coo_tensor(*data[:3], is_coalesced=len(data) > 3 and data[3])
    is_by_rows = layout is _device.sparse_csr
    return (torch.sparse_csr_tensor if is_by_rows else torch.sparse_csc_tensor)(*data)


def _with_attributes(tensor: Tensor, attributes: dict[str, Any] | None) -> Tensor:
    vars(tensor).update(attributes or {})
    return tensor


def _rebuild_parameter(data: Tensor, requires_grad: bool, hooks: Any) -> Tensor:
    parameter: Tensor = torch.nn.Parameter(data, requires_grad)
    return parameter


def _rebuild_parameter_with_state(
    data: Tensor, requires_grad: bool, hooks: Any, attributes: dict[str, Any]
) -> Tensor:
    return _with_attributes(_rebuild_parameter(data, requires_grad, hooks), attributes)


def _rebuild_from_type_v2(
    rebuild: Callable[..., Tensor], kind: type, arguments: Sequence[Any], state: Any
) -> Tensor:
    data = rebuild(*arguments)
    made: Tensor = Tensor._make_subclass(kind, data, data.requires_grad)
    if (restore := getattr(kind, "__setstate__", None)) is None:
        return _with_attributes(made, state)
    try:
        restore(made, state)
    except Exception as error:
        if not isinstance(state, dict):
            raise
        # Older files of tablab hold the attributes, whatever `__getstate__` would have given.
        warnings.warn(
            f"{kind.__name__}.__setstate__ raised {error!r}, so the saved items became attributes",
            stacklevel=user_level(),
        )
        return _with_attributes(made, state)
    return made


def _flatten_dense_tensors(tensors: Sequence[Tensor]) -> Tensor:
    flat = [each.contiguous().view(-1) for each in tensors]
    return flat[0] if len(flat) == 1 else torch.cat(flat)


def _unflatten_dense_tensors(flat: Tensor, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    ends = accumulate(each.numel() for each in tensors)
    pairs = zip(tensors, ends, strict=True)
    return tuple(flat[end - each.numel() : end].view(each.shape) for each, end in pairs)
