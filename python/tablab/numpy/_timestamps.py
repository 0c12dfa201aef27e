"""Keeps watch for large integers that lie close together, which float32 would merge."""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

# Up to here float32 holds every integer.
EXACT_INTEGERS = 2**24
_SAMPLES = 16


class Timestamps:
    """Whether the program may have any. Until then, arithmetic that makes floats of integers need
    not wait for the GPU to look at them."""

    are_in_use = False
    # Each drops plans that were made on that footing.
    forgetters: ClassVar[list[Callable[[], None]]] = []

    @classmethod
    def look_for(cls, values: NDArray[np.generic]) -> None:
        if not cls.are_in_use and is_wide_integer(values.dtype) and values.size:
            samples = values.flat[:: values.size // _SAMPLES or 1].tolist()
            # Zeros often stand for missing times.
            if samples := [each for each in samples if each]:
                cls.note(min(samples), max(samples))

    @classmethod
    def note(cls, low: int, high: int) -> None:
        if not cls.are_in_use and are_like_timestamps(low, high):
            cls._expect()

    @classmethod
    def note_sharing(cls, dtype: object) -> None:
        """`torch` may write anything to memory that it shares, at any time."""
        if not cls.are_in_use and is_wide_integer(dtype):
            cls._expect()

    @classmethod
    def _expect(cls) -> None:
        cls.are_in_use = True
        for forget in cls.forgetters:
            forget()


def is_wide_integer(kind: object) -> bool:
    return isinstance(kind, np.dtype) and kind.kind == "i" and kind.itemsize > 2


def are_like_timestamps(low: float, high: float) -> bool:
    size = max(high, -low)
    return size >= EXACT_INTEGERS and 2 * (high - low) < size
