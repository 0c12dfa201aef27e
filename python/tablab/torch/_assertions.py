"""Checks of values: ours, and those that libraries write for PyTorch's compiler to follow."""

from __future__ import annotations

from collections.abc import Callable

from tablab._engine import checks
from tablab.torch._tensor import Tensor, wrap

_Message = Callable[[], object] | None


def raise_if(
    failed: Tensor,
    message: str,
    error_type: type[Exception] = RuntimeError,
    number: Tensor | int = 0,
) -> Tensor:
    """Raise if any element is true: at once on the CPU, and by the next read on the GPU.

    `{}` in the message stands for `number` at such an element. The result equals `failed`, and
    after a failure whatever was computed from it raises again.
    """
    detail = number._array if isinstance(number, Tensor) else number
    return wrap(checks.raise_if(failed._array, error_type, message, detail))


def _assert_async(input: Tensor, assert_msg: str = "") -> None:
    if input.numel() != 1:
        raise RuntimeError(f"Boolean value of a Tensor with {input.numel()} values is ambiguous")
    raise_if(input == 0, assert_msg or "Expected Tensor with single nonzero value, but got zero")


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
