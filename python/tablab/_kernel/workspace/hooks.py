"""Adapts a library when it is first imported, so that one which is never used costs nothing."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Callback = Callable[[Any], None]
Load = Callable[[Callback, ModuleType], None]


def after_import(name: str, callback: Callback) -> None:
    """Call `callback` with the module `name`: now if it is loaded, or else once it is."""
    if name in sys.modules:
        callback(sys.modules[name])
    else:

        def load(execute: Callback, module: ModuleType) -> None:
            execute(module)
            callback(module)

        around_import(name, load)


def around_import(name: str, load: Load) -> None:
    """Leave it to `load` to run the module's code, for which it gets a function and the module."""
    sys.meta_path.insert(0, _Watcher(name, load))


class _Watcher:
    def __init__(self, name: str, load: Load) -> None:
        self._name = name
        self._load = load
        self._is_searching = False

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec and spec.loader and spec.has_location:
            spec.loader = _Through(spec.loader, self._load)  # type: ignore[assignment]
        return spec


class _Through:
    def __init__(self, loader: Any, load: Load) -> None:
        self._loader = loader
        self._load = load

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._load(self._loader.exec_module, module)
