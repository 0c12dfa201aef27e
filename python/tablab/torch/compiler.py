"""`torch.compile`. The engine fuses and caches all code, so this runs the function as it is."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tablab.torch.nn import Module

_OPTIONS = ("fullgraph", "dynamic", "backend", "mode", "options", "disable", "name")


class OptimizedModule(Module):
    """PyTorch's wrapper puts "_orig_mod." before each checkpoint key, and programs rely on it."""

    def __init__(self, module: Module) -> None:
        super().__init__()
        self._orig_mod = module
        vars(self)["training"] = module.training

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._orig_mod(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        wrapped = vars(self).get("_modules", {}).get("_orig_mod")
        if wrapped is None:
            raise AttributeError(name)
        return wrapped if name == "_orig_mod" else getattr(wrapped, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if (
            name == "_orig_mod"
            or name in vars(self)
            or "_orig_mod" not in vars(self).get("_modules", {})
        ):
            super().__setattr__(name, value)
        else:
            setattr(self._orig_mod, name, value)


def compile(model: Callable[..., Any] | None = None, **options: Any) -> Any:
    """The model or function, to be run as it is: all code is fused here."""
    if unknown := set(options) - set(_OPTIONS):
        raise TypeError(f"compile() got an unexpected keyword argument {unknown.pop()!r}")
    if callable(options.get("backend")):
        raise NotImplementedError("tablab captures no graph, so it cannot call a custom backend")
    if model is None:
        return functools.partial(compile, **options)
    wraps = isinstance(model, Module) and not options.get("disable")
    return OptimizedModule(model) if wraps else model  # type: ignore[arg-type]


def disable(fn: Any = None, recursive: bool = True, *, reason: str | None = None) -> Any:
    return disable if fn is None else fn


def allow_in_graph(fn: Any) -> Any:
    return fn


assume_constant_result = allow_in_graph


def is_compiling() -> bool:
    return False


is_dynamo_compiling = is_exporting = is_compiling


def reset() -> None:
    """Nothing was compiled, so there is nothing to forget."""


def cudagraph_mark_step_begin() -> None:
    """Results are never overwritten by a later step, so steps need no marking."""
