"""What torchvision has compiled, and its fast paths here. See packaging/torch_libraries.py."""

from __future__ import annotations

import importlib

from tablab.torch import ops

# For each compiled library, its name under `torch.ops` and the module that takes its place.
_LIBRARIES = {"_C": ("torchvision", "operators"), "image": ("image", "images")}


def load_library(name: str) -> None:
    namespace, module = _LIBRARIES[name]
    setattr(ops, namespace, importlib.import_module(f"{__name__}.{module}"))
