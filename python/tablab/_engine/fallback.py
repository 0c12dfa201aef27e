"""Counts the GPU work that NumPy had to do, and says so once for each cause."""

from __future__ import annotations

import sys
import warnings
from collections import Counter

from tablab._engine.dtypes import DType, complex64, complex128, float32, float64


class FallbackWarning(UserWarning):
    """An operation on GPU data ran on the CPU."""


_INTERNAL = ("tablab.", "numpy.", "contextlib")

counts: Counter[str] = Counter()
_explained: set[str] = set()
# The user's opt-in, made by `tablab.numpy.set_float64`.
narrows_float64 = False


def narrowed(dtype: DType, gpu: bool) -> DType:
    """What `dtype` becomes on that device."""
    narrows = narrows_float64 and gpu
    return {float64: float32, complex128: complex64}.get(dtype, dtype) if narrows else dtype


def note(name: str, *dtypes: DType) -> None:
    counts[name] += 1
    missing = next((dtype.name for dtype in dtypes if not dtype.register), None)
    if (missing or name) in _explained:
        return
    _explained.add(missing or name)
    if missing is None:
        message = f"{name} has no GPU kernel for these inputs, so it runs on the CPU."
    else:
        message = f"WebGPU has no {missing}, so {name} and other ops on it run exactly, on the CPU."
    if missing == "float64":
        message += (
            ' Convert with .float() or .astype("float32"), or opt in to narrowing: '
            'tablab.numpy.set_float64("float32").'
        )
    warnings.warn(message, FallbackWarning, stacklevel=_level_of_the_caller())


def _level_of_the_caller() -> int:
    """The warning points at the user's line, however deep in this package it arose."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith(_INTERNAL):
        frame, level = frame.f_back, level + 1
    return level
