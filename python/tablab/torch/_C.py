"""What libraries use of PyTorch's compiled core."""

from __future__ import annotations

from types import SimpleNamespace

from tablab.torch._absent import absent_class
from tablab.torch._batched import Batched, Level
from tablab.torch._ops.conversion import parse_to
from tablab.torch._tensor import Tensor, disabled_torch_dispatch, disabled_torch_function
from tablab.torch._torch_function import DisableTorchFunction as DisableTorchFunction
from tablab.torch._torch_function import (
    DisableTorchFunctionSubclass as DisableTorchFunctionSubclass,
)
from tablab.torch._torch_function import has_mode, is_enabled

TensorBase = _TensorBase = Tensor
_disabled_torch_function_impl = disabled_torch_function
_disabled_torch_dispatch_impl = disabled_torch_dispatch
_is_torch_function_enabled = is_enabled
_is_torch_function_mode_enabled = has_mode
PyTorchFileReader = absent_class("PyTorchFileReader", "tablab reads files only with torch.load")
Value = absent_class("Value", "tablab has no TorchScript graphs")
# The metaclass of Tensor.
_TensorMeta = type
_nn = SimpleNamespace(_parse_to=parse_to)
# Programs pass this to get stacks, which here need only `with_stack`.
_profiler = SimpleNamespace(_ExperimentalConfig=SimpleNamespace)


def _log_api_usage_once(event: str) -> None:
    """Nothing is logged."""


def _get_tracing_state() -> None:
    """Nothing is traced."""


def _len_torch_dispatch_stack() -> int:
    """No `TorchDispatchMode` can be entered."""
    return 0


def _are_functorch_transforms_active() -> bool:
    """Of the transforms, only `vmap` has tensors that differ from plain ones."""
    return bool(Level.opened)


_functorch = SimpleNamespace(
    TransformType=SimpleNamespace(Vmap="Vmap"),
    get_interpreter_stack=lambda: [SimpleNamespace(key=lambda: "Vmap")] * len(Level.opened) or None,
    get_unwrapped=lambda tensor: tensor.rows,
    is_batchedtensor=lambda tensor: isinstance(tensor, Batched),
    is_functorch_wrapped_tensor=lambda tensor: isinstance(tensor, Batched),
    is_legacy_batchedtensor=lambda tensor: False,
)
