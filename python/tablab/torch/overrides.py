"""Ops here never pass through `__torch_function__`. Libraries may ask, and define modes."""

from __future__ import annotations

from typing import Any

from tablab.torch._absent import absent_function as _absent_function
from tablab.torch._tensor import Tensor


def has_torch_function(*arguments: Any) -> bool:
    return False


has_torch_function_unary = has_torch_function_variadic = has_torch_function
handle_torch_function = _absent_function("tablab never calls __torch_function__")


def is_tensor_like(inp: object) -> bool:
    return isinstance(inp, Tensor)


class TorchFunctionMode:
    __enter__ = __exit__ = handle_torch_function
