"""Tells when float32, the default, would change an answer and not merely round it."""

from __future__ import annotations

import weakref

import numpy as np
from numpy.typing import ArrayLike

from tablab._engine import dtypes, elementwise, fallback, reduction
from tablab.numpy._array import ndarray
from tablab.numpy._timestamps import EXACT_INTEGERS, are_like_timestamps, is_wide_integer

# From here on float32 has no halves.
LARGE = EXACT_INTEGERS // 2
# Below here, an error in the last place is small beside the 1 between two integers.
_SMALL_INTEGERS = 2**16
_MOST_SIZE_TO_SPREAD = 256
# Doubles that are this close differ by rounding alone, as 0.3 and 0.1 + 0.2 do.
_NOISE = 1e-14
_EVERYDAY_GAP = 1e-3
_BEYOND_INTEGERS = 1e30

# By the id of an array, the last large float that was written into it.
_last_written: dict[int, float] = {}


def _extremes(a: ndarray, skips_zeros: bool = False) -> tuple[float, float]:
    """This waits for the GPU."""
    rounded = elementwise.reshape(elementwise.convert(a._array, dtypes.float32), (a.size,))

    def extreme(name: str, neutral: float) -> float:
        values = rounded
        if skips_zeros:
            is_zero = elementwise.apply("eq", rounded, 0.0)
            values = elementwise.apply("where", is_zero, neutral, rounded, dtype=dtypes.float32)
        return float(
            elementwise.values(reduction.reduce(name, values, (0,), False, dtypes.float32))
        )

    return extreme("minimum", _BEYOND_INTEGERS), extreme("maximum", -_BEYOND_INTEGERS)


def has_large_integers(a: ndarray) -> bool:
    """Whether they need double precision, as timestamps do."""
    if not (is_wide_integer(a.dtype) and a.size):
        return False
    low, high = _extremes(a)
    size = max(high, -low)
    if not _SMALL_INTEGERS < size < EXACT_INTEGERS:
        return size >= EXACT_INTEGERS
    return size > _MOST_SIZE_TO_SPREAD * (high - low)


def has_timestamps(a: ndarray) -> bool:
    """Large integers that are spread wide, as hashes are, keep their differences in float32."""
    if fallback.narrows_float64 or not (is_wide_integer(a.dtype) and a.size):
        return False
    low, high = _extremes(a, skips_zeros=True)
    return low <= high and are_like_timestamps(low, high)


def is_dwarfed(a: ndarray, number: float) -> bool:
    """Whether a sum with this large number would keep few of the floats' digits, or none."""
    if fallback.narrows_float64 or not a.size:
        return False
    sizes = abs(a)
    return not ((sizes >= abs(number) / _MOST_SIZE_TO_SPREAD) & (sizes < np.inf)).any()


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


def check_kept_apart(target: ndarray, numbers: ArrayLike) -> None:
    """Before Python floats are written into float32. The last one before them counts too."""
    exact = np.asarray(numbers, np.float64)
    exact = exact[(abs(exact) >= LARGE) & (abs(exact) < 2**53)]
    if fallback.narrows_float64 or not exact.size:
        return
    last = exact[-1]
    exact = np.union1d(exact, _last_written.get(id(target), last))
    is_lost = (np.diff(exact.astype(np.float32)) == 0) & (np.diff(exact) > _EVERYDAY_GAP)
    if is_lost.any():
        low, high = exact[is_lost.argmax() :][:2]
        raise ValueError(
            f"{low} and {high} would be one number in this float32 array: make it with "
            "dtype=xp.float64, subtract a starting value first, or round them with np.float32"
        )
    if id(target) not in _last_written:
        weakref.finalize(target, _last_written.pop, id(target))
    _last_written[id(target)] = last
