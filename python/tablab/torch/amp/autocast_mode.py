"""Turns autocast on and off."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import tablab.torch as torch
from tablab._engine.dtypes import DType
from tablab.torch._graph import Autocast, mode, user_level
from tablab.torch.amp import _casting

_Value = TypeVar("_Value")
_Method = Callable[..., Any]


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` knows this kind of device."""
    return device_type in ("cpu", "cuda", "mps", "webgpu")


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """Whether ops on this kind of device are being cast."""
    return mode.autocast.enabled[device_type != "cpu"]


def get_autocast_dtype(device_type: str) -> DType:
    """The half type that `autocast` uses on this kind of device."""
    return mode.autocast.halves[device_type != "cpu"]


def get_autocast_gpu_dtype() -> DType:
    """The half type that `autocast` uses on the GPU."""
    return get_autocast_dtype("cuda")


def is_autocast_cache_enabled() -> bool:
    """Whether `autocast` keeps the weights that it has cast."""
    return mode.autocast.caches


def clear_autocast_cache() -> None:
    """Drop the weights that `autocast` has cast."""
    _casting.weights.clear()


@contextlib.contextmanager
def in_force(settings: Autocast) -> Iterator[None]:
    outer, was_inside_op, is_on = mode.autocast, mode.is_inside_op, any(settings.enabled)
    if is_on:
        _casting.interceptor.hold()
    mode.autocast, mode.is_inside_op = settings, False
    try:
        yield
    finally:
        mode.autocast, mode.is_inside_op = outer, was_inside_op
        if is_on:
            _casting.interceptor.release()
        if not any(outer.enabled):
            clear_autocast_cache()


def _with(pair: tuple[_Value, _Value], on_gpu: bool, value: _Value) -> tuple[_Value, _Value]:
    return (pair[0], value) if on_gpu else (value, pair[1])


class autocast(contextlib.ContextDecorator):
    """Inside it, products run in a half type, and ops that need range or digits in float32."""

    def __init__(
        self,
        device_type: str,
        dtype: DType | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"Expected `device_type` of type `str`, got: `{type(device_type)}`")
        if not is_autocast_available(device_type.partition(":")[0]):
            raise RuntimeError(
                f"User specified an unsupported autocast device_type '{device_type}'"
            )
        self.device = device_type.partition(":")[0]
        self.fast_dtype = dtype or get_autocast_dtype(self.device)
        # On the GPU, programs ask for float32 in order to undo an outer autocast.
        allowed = self.fast_dtype.is_half or (self.device != "cpu" and dtype is torch.float32)
        if enabled and not allowed:
            warnings.warn(
                f"autocast does not support {dtype}, and is turned off", stacklevel=user_level()
            )
        self._enabled, self._cache_enabled = bool(enabled and allowed), cache_enabled
        self._entered: list[contextlib.AbstractContextManager[None]] = []

    def __enter__(self) -> autocast:
        outer, on_gpu = mode.autocast, self.device != "cpu"
        settings = Autocast(
            _with(outer.enabled, on_gpu, self._enabled),
            _with(outer.halves, on_gpu, self.fast_dtype),
            outer.caches if self._cache_enabled is None else self._cache_enabled,
        )
        self._entered.append(in_force(settings))
        self._entered[-1].__enter__()
        return self

    def __exit__(self, *error: object) -> None:
        self._entered.pop().__exit__(None, None, None)


def custom_fwd(
    fwd: _Method | None = None, *, device_type: str = "cuda", cast_inputs: DType | None = None
) -> _Method:
    """For a `Function`'s forward. With `cast_inputs`, it runs on that type with autocast off."""
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, *arguments: Any, **options: Any) -> Any:
        is_on = is_autocast_enabled(device_type)
        ctx._dtype = get_autocast_dtype(device_type)
        ctx._fwd_used_autocast = is_on and cast_inputs is None
        if not is_on or cast_inputs is None:
            return fwd(ctx, *arguments, **options)
        with autocast(device_type, enabled=False):
            given = arguments, list(options.values())
            arguments, values = _casting.cast(given, cast_inputs, device_type != "cpu")
            return fwd(ctx, *arguments, **dict(zip(options, values, strict=True)))

    return forward


def custom_bwd(bwd: _Method | None = None, *, device_type: str = "cuda") -> _Method:
    """For a `Function`'s backward, which then runs with the autocast that its forward had."""
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, *arguments: Any, **options: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *arguments, **options)

    return backward
