"""Holds `google.colab`, and leaves the rest of the `google` namespace to real packages."""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType


class _RealPackages:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.rpartition(".")[0] != "google":
            return None
        return PathFinder.find_spec(name, [os.path.join(entry, "google") for entry in sys.path])


def __getattr__(name: str) -> ModuleType:
    """For `from google import protobuf`, which would look under this module's own name."""
    if not name.startswith("_") and name != "colab" and importlib.util.find_spec(f"google.{name}"):
        return importlib.import_module(f"google.{name}")
    raise AttributeError(f"module 'google' has no attribute '{name}'")


sys.meta_path.append(_RealPackages())
