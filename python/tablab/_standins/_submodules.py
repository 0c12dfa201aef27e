"""Lets a package import each of its submodules only when it is first named."""

from __future__ import annotations

import importlib
import pkgutil
import sys
from collections.abc import Callable
from types import ModuleType


def on_demand(package: str) -> tuple[Callable[[str], ModuleType], Callable[[], list[str]]]:
    """The package's `__getattr__` and `__dir__`."""
    module = sys.modules[package]

    def public() -> set[str]:
        return {each.name for each in pkgutil.iter_modules(module.__path__) if each.name[0] != "_"}

    def load(name: str) -> ModuleType:
        if name.startswith("_") or name not in public():
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return importlib.import_module(f"{package}.{name}")

    return load, lambda: sorted({*vars(module), *public()})
