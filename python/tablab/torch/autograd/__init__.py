"""Automatic differentiation."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from tablab.torch._tensor import Tensor as _Tensor
from tablab.torch.autograd import _attributes  # noqa: F401 - it attaches `grad` and the like
from tablab.torch.autograd import _shown as _shown
from tablab.torch.autograd._backward import backward, grad
from tablab.torch.autograd.function import Function
from tablab.torch.autograd.grad_mode import (
    detect_anomaly,
    enable_grad,
    inference_mode,
    no_grad,
    set_detect_anomaly,
    set_grad_enabled,
)

__all__ = [
    "Function",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "grad",
    "inference_mode",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
]


class _VariableType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, _Tensor)


class Variable(metaclass=_VariableType):
    """Old code wraps tensors in this. It gives a plain tensor."""

    def __new__(cls, data: _Tensor, requires_grad: bool = False, volatile: bool = False) -> Any:
        if not isinstance(data, _Tensor):
            raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
        return data.detach().requires_grad_(requires_grad)


def _load(name: str) -> Any:
    if name in ("forward_ad", "functional", "graph", "profiler"):
        return importlib.import_module(f"{__name__}.{name}")
    if name in ("gradcheck", "gradgradcheck"):
        module = importlib.import_module(f"{__name__}.gradcheck")
        globals().update(gradcheck=module.gradcheck, gradgradcheck=module.gradgradcheck)
        return globals()[name]
    raise AttributeError(f"tablab's torch.autograd has no '{name}'")


# A type checker would take any name for right if it saw `__getattr__`.
if TYPE_CHECKING:
    from tablab.torch.autograd import forward_ad as forward_ad
    from tablab.torch.autograd import functional as functional
    from tablab.torch.autograd import graph as graph
    from tablab.torch.autograd import profiler as profiler
    from tablab.torch.autograd.gradcheck import gradcheck as gradcheck
    from tablab.torch.autograd.gradcheck import gradgradcheck as gradgradcheck
else:
    __getattr__ = _load
