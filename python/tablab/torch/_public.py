"""Lists the public ops, for those who intercept them."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Iterator
from functools import cache
from types import FunctionType

import tablab.torch as torch
from tablab.torch._interception import Op
from tablab.torch._registry import EXPORTED
from tablab.torch._tensor import Tensor

_NAMESPACES = ("nn.functional", "linalg", "fft", "special")
# They make a tensor's Python object, or are no work on tensors.
_NOT_OPS = {
    *("__init__", "__iter__", "as_subclass", "_engine_array", "_number"),
    *("_assert", "broadcast_shapes", "cond", "from_numpy", "frombuffer", "typename"),
}
# They tell something about a tensor, or belong to autograd.
_NOT_COMPUTING = {
    *("size", "stride", "storage_offset", "dim", "numel", "element_size", "get_device", "__len__"),
    *("is_floating_point", "is_complex", "is_signed", "is_contiguous", "data_ptr", "result_type"),
    *("item", "tolist", "numpy", "__array__", "__dlpack__", "storage", "untyped_storage"),
    *("__bool__", "__int__", "__float__", "__complex__", "__index__", "__repr__", "__format__"),
    *("__reduce_ex__", "__deepcopy__", "requires_grad_", "retain_grad", "register_hook"),
    *("register_post_accumulate_grad_hook", "backward", "grad"),
}


@cache
def computing_ops() -> list[Op]:
    """Those that a function transform must see."""
    names = public_ops().items()
    return [each for each, name in names if name.rpartition(".")[2] not in _NOT_COMPUTING]


@cache
def public_ops() -> dict[Op, str]:
    """Each function and method, with the name that users know it by."""
    names: dict[Op, str] = {}
    for name, function in _candidates():
        if isinstance(function, FunctionType):
            names.setdefault(function, name)
    return names


def _candidates() -> Iterator[tuple[str, object]]:
    for name in (*EXPORTED, "is_complex", "is_floating_point", "numel"):
        # An in-place function is also the method, and goes by that name.
        if name not in _NOT_OPS and not (name.endswith("_") and name in vars(Tensor)):
            yield f"torch.{name}", getattr(torch, name)
    for name, member in vars(Tensor).items():
        if name not in _NOT_OPS:
            yield f"torch.Tensor.{name}", member
    for path in _NAMESPACES:
        module = importlib.import_module(f"tablab.torch.{path}")
        for name in getattr(module, "__all__", None) or list(vars(module)):
            member = getattr(module, name)
            # A package only gathers its functions. A single file also imports helpers.
            is_own = hasattr(module, "__path__") or inspect.getmodule(member) is module
            if is_own and not name.startswith("_"):
                yield f"torch.{path}.{name}", member
    for name in torch._LAZY["nn._top_level"]:
        yield f"torch.{name}", getattr(torch, name)
    for name in ("backward", "grad"):
        yield f"torch.autograd.{name}", getattr(torch.autograd, name)


def public_properties() -> dict[str, property]:
    members = vars(Tensor).items()
    return {name: each for name, each in members if isinstance(each, property) and name[0] != "_"}
