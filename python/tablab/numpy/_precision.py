"""Tells when float32, the default, would change an answer and not merely round it."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from tablab._engine import dtypes, elementwise, fallback, reduction
from tablab._engine.array import Array
from tablab.numpy._array import ndarray

# Up to here float32 holds every integer.
EXACT_INTEGERS = 2**24
# Below here, an error in the last place is small beside the 1 between two integers.
_SMALL_INTEGERS = 2**16
_MOST_SIZE_TO_SPREAD = 256
# Doubles that are this close differ by rounding alone, as 0.3 and 0.1 + 0.2 do.
_NOISE = 1e-14
_EVERYDAY_GAP = 1e-3


def is_wide_integer(kind: object) -> bool:
    return isinstance(kind, np.dtype) and kind.kind == "i" and kind.itemsize > 2


def has_large_integers(a: ndarray) -> bool:
    """Whether they need double precision, as timestamps do. This waits for the GPU."""
    if not (is_wide_integer(a.dtype) and a.size):
        return False
    rounded = elementwise.reshape(elementwise.convert(a._array, dtypes.float32), (a.size,))

    def extreme(name: str, values: Array) -> float:
        return float(
            elementwise.values(reduction.reduce(name, values, (0,), False, dtypes.float32))
        )

    size = extreme("maximum", elementwise.apply("abs", rounded))
    if not _SMALL_INTEGERS < size < EXACT_INTEGERS:
        return size >= EXACT_INTEGERS
    return size > _MOST_SIZE_TO_SPREAD * (extreme("maximum", rounded) - extreme("minimum", rounded))


def need_double(numbers: ArrayLike) -> bool:
    """Whether rounding these Python numbers would lose their whole digits, or their differences."""
    if fallback.narrows_float64:
        return False
    if isinstance(numbers, float) and 1e-30 < abs(numbers) <= EXACT_INTEGERS:
        return False
    exact = np.unique(np.asarray(numbers, np.float64))
    exact = exact[np.isfinite(exact)]
    with np.errstate(all="ignore"):
        single = exact.astype(np.float32)
        gaps = np.diff(exact)
        errors = abs(np.diff(single.astype(np.float64)) - gaps) / gaps
    if (np.isinf(single) | ((single == 0) & (exact != 0))).any():
        return True
    # A round number such as 3e10 comes back from float32 as it was written.
    is_large = (abs(exact) > EXACT_INTEGERS) & (abs(exact) < 2**53) & (single != exact)
    if any(float(str(np.float32(each))) != each for each in exact[is_large]):
        return True
    # Among many numbers, a few lie close by chance.
    is_real = gaps > _NOISE * abs(exact[1:])
    are_many_blurred = 3 * np.count_nonzero(is_real & (errors > 0.02)) > gaps.size
    return bool(are_many_blurred or (is_real & (errors > 0.25) & (gaps > _EVERYDAY_GAP)).any())
