"""PyTorch has a file for nearly every class, and programs import by those paths."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from types import ModuleType


def add_submodules(package: str, paths: Mapping[str, ModuleType]) -> None:
    """Make `package.<path>` import as the module that has those names here."""
    for path, module in paths.items():
        sys.modules[f"{package}.{path}"] = module
        parent, _, name = f"{package}.{path}".rpartition(".")
        # Only a module with a search path can have others below it.
        vars(sys.modules[parent]).setdefault("__path__", [])
        setattr(sys.modules[parent], name, module)
