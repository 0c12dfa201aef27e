"""Ways to take over ops: function modes, and `__torch_function__` for a library's own functions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any, Self

from tablab.torch import _public, _torch_function
from tablab.torch._interception import Op as _Op

__all__ = [
    "BaseTorchFunctionMode",
    "TorchFunctionMode",
    "get_default_nowrap_functions",
    "handle_torch_function",
    "has_torch_function",
    "has_torch_function_unary",
    "has_torch_function_variadic",
    "is_tensor_like",
    "is_tensor_method_or_property",
    "resolve_name",
    "wrap_torch_function",
]


def has_torch_function(relevant_args: Iterable[object]) -> bool:
    """Whether a mode is active, or one of the arguments has a `__torch_function__` to call."""
    if _torch_function.has_mode():
        return True
    kinds = map(type, relevant_args)
    return _torch_function.is_enabled() and any(map(_torch_function.overrides, kinds))


def has_torch_function_variadic(*arguments: object) -> bool:
    """`has_torch_function` for separate arguments."""
    return has_torch_function(arguments)


def has_torch_function_unary(argument: object) -> bool:
    """`has_torch_function` for one argument."""
    return has_torch_function((argument,))


def handle_torch_function(
    public_api: _Op, relevant_args: Iterable[object], *args: Any, **kwargs: Any
) -> Any:
    """Give a call of `public_api` to the active mode, or to the arguments that override it."""
    takers = _torch_function.takers_among(relevant_args)
    return _torch_function.hand_over(public_api, takers, args, kwargs)


def wrap_torch_function(dispatcher: Callable[..., Iterable[object]]) -> Callable[[_Op], _Op]:
    """A decorator that lets a function be overridden, by the arguments that `dispatcher` gives."""

    def decorate(function: _Op) -> _Op:
        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            if has_torch_function(relevant := list(dispatcher(*args, **kwargs))):
                return handle_torch_function(call, relevant, *args, **kwargs)
            return function(*args, **kwargs)

        return call

    return decorate


def is_tensor_like(inp: object) -> bool:
    """Whether it is a tensor, or has a `__torch_function__`."""
    return hasattr(type(inp), "__torch_function__")


def resolve_name(f: _Op) -> str | None:
    """The full name of a function that a `__torch_function__` was given."""
    for name, member in _public.public_properties().items():
        if f == member.__get__:
            return f"torch.Tensor.{name}.__get__"
    return _public.public_ops().get(f)


def is_tensor_method_or_property(func: _Op) -> bool:
    """Whether a function that a `__torch_function__` was given belongs to `Tensor`."""
    return (resolve_name(func) or "").startswith("torch.Tensor.")


def get_default_nowrap_functions() -> set[_Op]:
    """The functions whose results a subclass leaves in their own class."""
    return _torch_function.unconverted()


class TorchFunctionMode:
    """Inside it, every op goes to `__torch_function__`, which runs with this mode off."""

    def __torch_function__(
        self,
        func: _Op,
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        raise NotImplementedError

    def __enter__(self) -> Self:
        _torch_function.interceptor.hold()
        _torch_function.modes.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _torch_function.modes.pop()
        _torch_function.interceptor.release()


class BaseTorchFunctionMode(TorchFunctionMode):
    """The mode that changes nothing."""

    def __torch_function__(
        self,
        func: _Op,
        types: Iterable[type],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return func(*args, **(kwargs or {}))
