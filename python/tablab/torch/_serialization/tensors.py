"""Taking a tensor apart, in the terms that PyTorch's pickles use."""

from __future__ import annotations

import copy
from collections import OrderedDict
from typing import Any

import tablab.torch as torch
from tablab._engine.array import Array
from tablab.torch import _utils
from tablab.torch._lazy import plain_class
from tablab.torch._tensor import Tensor, wrap
from tablab.torch.storage import LEGACY_NAMES, TypedStorage


def _attributes(tensor: Tensor) -> dict[str, Any]:
    """What the user, or a subclass, has stored on the tensor."""
    return {name: value for name, value in vars(tensor).items() if name != "_unversioned"}


def _reduce_plain(tensor: Tensor) -> tuple[Any, tuple[Any, ...]]:
    if tensor.is_meta:
        layout = (tensor.dtype, tuple(tensor.shape), tensor.stride())
        return _utils._rebuild_meta_tensor_no_storage, (*layout, tensor.requires_grad)
    storage = TypedStorage.of(tensor)
    place = (tensor.storage_offset(), tuple(tensor.shape), tuple(tensor.stride()))
    rest: tuple[Any, ...] = (*place, tensor.requires_grad, OrderedDict())
    if tensor._is_lazy:
        rest += ({"conj" if tensor.is_complex() else "neg": True},)
    if tensor.dtype in LEGACY_NAMES:
        return _utils._rebuild_tensor_v2, (storage, *rest)
    return _utils._rebuild_tensor_v3, (storage, *rest, tensor.dtype)


def reduce_tensor(tensor: Tensor) -> tuple[Any, ...]:
    attributes, kind = _attributes(tensor), plain_class(type(tensor))
    if kind is Tensor and not attributes:
        return _reduce_plain(tensor)
    if kind is torch.nn.Parameter:
        parts: tuple[Any, ...] = (tensor.detach(), tensor.requires_grad, OrderedDict())
        if attributes:
            return _utils._rebuild_parameter_with_state, (*parts, attributes)
        return _utils._rebuild_parameter, parts
    rebuild, arguments = _reduce_plain(tensor)
    has_own_state = any("__getstate__" in vars(each) for each in kind.__mro__[:-1])
    state = tensor.__getstate__() if has_own_state else attributes
    return _utils._rebuild_from_type_v2, (rebuild, kind, arguments, state)


def deepcopy_tensor(tensor: Tensor, memo: dict[Any, Any]) -> Tensor:
    if not tensor.is_leaf:
        raise RuntimeError(
            "Only Tensors created explicitly by the user (graph leaves) support the deepcopy "
            "protocol at the moment. Call .detach() first."
        )
    is_parameter = isinstance(tensor, torch.nn.Parameter)
    if is_parameter or tensor._is_lazy:
        data = tensor.detach().clone()
    else:
        # Views of one storage stay views of one storage.
        array = tensor._array
        key = ("storage", id(array.storage), array.storage.nbytes % tensor.itemsize)
        if key not in memo:
            memo[key] = TypedStorage.of(tensor).clone().elements._array.storage, array
        data = wrap(Array(memo[key][0], array.layout, array.offset))
    duplicate: Tensor = Tensor._make_subclass(type(tensor), data, tensor.requires_grad)
    memo[id(tensor)] = duplicate
    if tensor.grad is not None and not is_parameter:
        duplicate.grad = copy.deepcopy(tensor.grad.detach(), memo)
    if attributes := _attributes(tensor):
        vars(duplicate).update(copy.deepcopy(attributes, memo))
    return duplicate
