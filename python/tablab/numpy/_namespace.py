"""Finds what stands for each of NumPy's names."""

from __future__ import annotations

from types import ModuleType
from typing import Any

import numpy as np

from tablab.numpy._dispatch import lookup
from tablab.numpy._ufuncs import form_of


def counterpart(module: ModuleType, name: str, our_name: str) -> Any:
    """Our form of one of NumPy's functions. Its types and constants serve as they are."""
    if name.startswith("_") or not hasattr(module, name):
        raise AttributeError(f"module {our_name!r} has no attribute {name!r}")
    value = getattr(module, name)
    if isinstance(value, np.ufunc):
        return form_of(value)
    is_function = callable(value) and not isinstance(value, type)
    return lookup(value) if is_function or name in ("finfo", "iinfo") else value
