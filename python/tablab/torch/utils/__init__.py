"""Data loading, checkpointing and hook handles. Each loads on first use."""

from __future__ import annotations

import importlib
import importlib.util
from types import ModuleType


def __getattr__(name: str) -> ModuleType:
    if importlib.util.find_spec(f"{__name__}.{name}") is None:
        raise AttributeError(f"tablab does not have torch.utils.{name}")
    return importlib.import_module(f"{__name__}.{name}")
