"""Switches for what autograd records. Each is a context manager and a decorator."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Generator, Mapping
from functools import wraps
from types import MappingProxyType
from typing import Any, Self, TypeVar, cast, overload

from tablab._engine import array
from tablab.torch._graph import mode as _mode
from tablab.torch.autograd import _anomaly

_Function = TypeVar("_Function", bound=Callable[..., Any])


class _Switch:
    _settings: Mapping[str, bool]

    def __enter__(self) -> None:
        self._before = _mode.enabled, _mode.anomaly
        for name, value in self._settings.items():
            setattr(_mode, name, value)
        if _mode.anomaly != self._before[1]:
            _anomaly.listen(_mode.anomaly)

    def __exit__(self, *exception: object) -> None:
        if _mode.anomaly != self._before[1]:
            _anomaly.listen(self._before[1])
        _mode.enabled, _mode.anomaly = self._before

    def __call__(self, function: _Function) -> _Function:
        kind = _Switch if isinstance(self, _ImmediateSwitch) else type(self)

        def fresh() -> _Switch:
            switch: _Switch = object.__new__(kind)
            switch._settings = self._settings
            return switch

        def call(*arguments: Any, **options: Any) -> Any:
            with fresh():
                return function(*arguments, **options)

        def generate(*arguments: Any, **options: Any) -> Generator[Any, Any, Any]:
            steps = function(*arguments, **options)
            resume, sent = steps.send, None
            while True:
                try:
                    with fresh():
                        item = resume(sent)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, sent = steps.send, (yield item)
                except BaseException as error:
                    resume, sent = steps.throw, error

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(_Function, wraps(function)(wrapper))


class _PlainSwitch(_Switch):
    """It has nothing to choose, and so also decorates without brackets."""

    @overload
    def __new__(cls) -> Self: ...

    @overload
    def __new__(cls, function: _Function) -> _Function: ...  # type: ignore[misc]

    def __new__(cls, function: Any = None) -> Any:
        return super().__new__(cls) if function is None else cls()(function)


class no_grad(_PlainSwitch):
    """Inside it, ops are not recorded for backward."""

    _settings = MappingProxyType({"enabled": False})


class enable_grad(_PlainSwitch):
    """Inside it, ops are recorded for backward, even within `no_grad`."""

    _settings = MappingProxyType({"enabled": True})


class inference_mode(_Switch):
    """As `no_grad`. Tensors made here say `is_inference()`, and can still be used anywhere."""

    def __new__(cls, mode: Any = True) -> Any:
        return cls()(mode) if callable(mode) else super().__new__(cls)

    def __init__(self, mode: Any = True) -> None:
        self._settings = {"enabled": not mode}

    def __enter__(self) -> None:
        super().__enter__()
        self._was_on, array.in_inference_mode = array.in_inference_mode, not _mode.enabled

    def __exit__(self, *exception: object) -> None:
        array.in_inference_mode = self._was_on
        super().__exit__()


class detect_anomaly(_Switch):
    """Names the op and the line that make a NaN: forward in a warning, backward in an error."""

    def __init__(self, check_nan: bool = True) -> None:
        self._settings = {"anomaly": check_nan}


class _ImmediateSwitch(_Switch):
    """Takes effect when it is made, so that it also works as a plain call."""

    def __init__(self, **settings: bool) -> None:
        self._settings = settings
        super().__enter__()

    def __enter__(self) -> None:
        for name, value in self._settings.items():
            setattr(_mode, name, value)

    def __call__(self, function: _Function) -> _Function:
        self.__exit__()
        return super().__call__(function)


class set_grad_enabled(_ImmediateSwitch):
    """Chooses whether ops are recorded for backward, from now on or inside a `with`."""

    def __init__(self, mode: bool) -> None:
        super().__init__(enabled=bool(mode))


class set_detect_anomaly(_ImmediateSwitch):
    """Turns `detect_anomaly` on or off, from now on or inside a `with`."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        super().__init__(anomaly=mode and check_nan)


def is_grad_enabled() -> bool:
    """Whether ops are being recorded for backward."""
    return _mode.enabled


def is_inference_mode_enabled() -> bool:
    """Whether `inference_mode` is on."""
    return array.in_inference_mode


def is_anomaly_enabled() -> bool:
    """Whether `detect_anomaly` is on."""
    return _mode.anomaly
