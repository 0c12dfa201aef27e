"""Checks that libraries write in a form which PyTorch's compiler can follow."""

from __future__ import annotations

from collections.abc import Callable

from tablab.torch._tensor import Tensor

_Message = Callable[[], object] | None


def _check_with(error_type: type[Exception], cond: bool, message: _Message = None) -> None:
    if not isinstance(cond, bool):
        raise TypeError(f"cond must be a bool, but got {type(cond)}")
    if not cond:
        raise error_type(str(message()) if message else "Expected cond to be True, but got False.")


def _check(cond: bool, message: _Message = None) -> None:
    _check_with(RuntimeError, cond, message)


def _check_tensor_all_with(
    error_type: type[Exception], cond: Tensor, message: _Message = None
) -> None:
    _check_with(error_type, cond.is_meta or bool(cond.all()), message)


def _check_tensor_all(cond: Tensor, message: _Message = None) -> None:
    _check_tensor_all_with(RuntimeError, cond, message)
