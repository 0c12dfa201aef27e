"""Finds NaNs in the forward pass for `detect_anomaly`.

It listens to Python's profiling events, so ops pay nothing for it while it is off, and it sees
those that autograd does not record. It warns instead of raising: PyTorch lets a forward NaN pass,
and programs may mask one out.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from types import FrameType
from typing import Any

import tablab.torch as torch
from tablab.torch._graph import user_line
from tablab.torch._tensor import Tensor

_PACKAGE = "tablab.torch."
# Code that calls ops on the user's behalf. What it calls is checked, op by op.
_CALLERS = ("nn.modules", "nn.parameter", "optim", "utils", "func", "amp", "autograd")
_NAMESPACES = [_PACKAGE + name for name in ("nn.functional", "linalg", "special")]
_BACKWARD_PASS = "tablab.torch.autograd._backward"


class NaNWarning(RuntimeWarning):
    """An op returned NaN under `detect_anomaly`."""


def _tensors(value: Any) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        if hasattr(value, "_array"):
            yield value
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _tensors(item)


def _has_nan(tensor: Tensor) -> bool:
    return (tensor.is_floating_point() or tensor.is_complex()) and bool(tensor.isnan().any())


def _name_of(frame: FrameType) -> str:
    """The op that a frame computes, or nothing for the wrappers and helpers around it."""
    if operation := getattr(frame.f_locals.get("self"), "operation", None):
        return str(operation.name)
    name = frame.f_code.co_name
    if name == "_filled":
        return "empty" if frame.f_locals["value"] is None else "full"
    in_namespace = frame.f_globals.get("__package__") in _NAMESPACES and not name.startswith("_")
    is_op = in_namespace or name in vars(torch) or name in vars(Tensor)
    return name if is_op and "<" not in frame.f_code.co_qualname else ""


class _Listener:
    def __init__(self) -> None:
        self.displaced = sys.getprofile()
        self.first = ""
        self._op: FrameType | None = None
        self._name = ""
        self._named_by: FrameType | None = None
        self._inputs: list[tuple[Tensor, int]] = []

    def __call__(self, frame: FrameType, event: str, result: Any) -> None:
        if event == "call":
            if self._op is None:
                self._enter(frame)
            elif not self._name:
                self._name, self._named_by = _name_of(frame), frame
        elif event == "return" and frame is self._named_by:
            # What returns no tensor was a query along the way, such as the default dtype.
            self._name, self._named_by = self._name if list(_tensors(result)) else "", None
        elif event == "return" and frame is self._op:
            inputs, self._op, self._inputs = self._inputs, None, []
            if frame.f_globals["__name__"] != _BACKWARD_PASS and "empty" not in self._name:
                self._check(result, inputs)

    def _enter(self, frame: FrameType) -> None:
        module = str(frame.f_globals.get("__name__"))
        is_op = module.startswith(_PACKAGE) and not module[len(_PACKAGE) :].startswith(_CALLERS)
        if is_op or module == _BACKWARD_PASS:
            self._op, self._name = frame, _name_of(frame)
            self._inputs = [
                (each, each._version) for each in _tensors(list(frame.f_locals.values()))
            ]

    def _check(self, result: Any, inputs: list[tuple[Tensor, int]]) -> None:
        untouched = [tensor for tensor, version in inputs if tensor._version == version]
        # Views compute nothing, and may show memory that has not been filled yet.
        viewed = {id(tensor._array.storage) for tensor in untouched}
        if not any(id(x._array.storage) not in viewed and _has_nan(x) for x in _tensors(result)):
            return
        inherited = any(map(_has_nan, untouched)) or (self.first and len(untouched) < len(inputs))
        if inherited and self.first:
            return
        what = "received NaN in its input" if inherited else "produced NaN"
        message = f"{self._name.strip('_') or 'an op'} {what} at {user_line()}"
        self.first = self.first or message
        # With no registry, in which Python would note the warning and never show it again.
        warnings.warn_explicit(message, NaNWarning, "torch.autograd.detect_anomaly", 0)


def listen(enabled: bool) -> None:
    current = sys.getprofile()
    if enabled and not isinstance(current, _Listener):
        sys.setprofile(_Listener())
    elif not enabled and isinstance(current, _Listener):
        sys.setprofile(current.displaced)


def first_forward_nan() -> str:
    """Where the forward pass first met NaN since detection was turned on, or nothing."""
    current = sys.getprofile()
    return current.first if isinstance(current, _Listener) else ""
