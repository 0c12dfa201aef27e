"""What libraries use of PyTorch's compiled core."""

from __future__ import annotations

from types import SimpleNamespace

from tablab.torch._absent import absent_class
from tablab.torch._ops.conversion import parse_to
from tablab.torch._tensor import Tensor, disabled_torch_function
from tablab.torch._torch_function import DisableTorchFunction as DisableTorchFunction
from tablab.torch._torch_function import (
    DisableTorchFunctionSubclass as DisableTorchFunctionSubclass,
)
from tablab.torch._torch_function import has_mode, is_enabled

TensorBase = _TensorBase = Tensor
_disabled_torch_function_impl = disabled_torch_function
_is_torch_function_enabled = is_enabled
_is_torch_function_mode_enabled = has_mode
PyTorchFileReader = absent_class("PyTorchFileReader", "tablab reads files only with torch.load")
# The metaclass of Tensor.
_TensorMeta = type
_nn = SimpleNamespace(_parse_to=parse_to)


def _log_api_usage_once(event: str) -> None:
    """Nothing is logged."""


def _get_tracing_state() -> None:
    """Nothing is traced."""
