"""Holds `google.colab`, and leaves the rest of the `google` namespace to real packages."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder


class _RealPackages:
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name.rpartition(".")[0] != "google":
            return None
        return PathFinder.find_spec(name, [os.path.join(entry, "google") for entry in sys.path])


sys.meta_path.append(_RealPackages())
