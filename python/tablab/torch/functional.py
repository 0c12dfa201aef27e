"""The module in which PyTorch defines some of `torch`'s functions. Programs import it in error."""

from typing import Any

import tablab.torch as _torch
from tablab.torch.nn import functional as F  # noqa: F401


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module 'torch.functional' has no attribute '{name}'")
    return getattr(_torch, name)
