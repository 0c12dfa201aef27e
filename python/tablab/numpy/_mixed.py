"""Ufuncs of integers and floats together. NumPy computes them in float64, and we in float32."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from tablab.numpy._array import host_view, ndarray
from tablab.numpy._creation import common_dtype
from tablab.numpy._dispatch import NoFormError
from tablab.numpy._indexing import where
from tablab.numpy._precision import LARGE, check_kept_apart, has_timestamps, is_dwarfed, need_double
from tablab.numpy._timestamps import Timestamps, is_wide_integer
from tablab.numpy._types import FLOAT32, FLOAT64, INT64, REAL_ON_GPU, DType, is_narrowed

Operand = ndarray | complex

COMPARISONS = {np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal}
SHIFTS = {np.add, np.subtract}
ARITHMETIC = {*SHIFTS, np.multiply, np.divide, np.fabs}
# These keep a large number's last digits, or turn on them.
OF_LAST_DIGITS = {*SHIFTS, np.remainder, np.fmod}
# A rounded operand gives these another answer, and not a rounded one.
NEED_EVERY_DIGIT = {
    *(np.remainder, np.fmod, np.floor_divide, np.divmod, np.rint, np.sin, np.cos, np.tan),
    *(np.maximum, np.minimum, np.fmax, np.fmin),
    # Programs ask whether these are whole, or take their floor to count digits.
    *(np.sqrt, np.cbrt, np.log2, np.log10),
}
# Added in place, these push values out of reach, as in a mask, and are meant to swamp them.
SENTINELS = frozenset(sign * 10**power for sign in (1, -1) for power in range(7, 19))
_LARGEST = 2.0**62


def rounds_integers(kinds: Sequence[DType | type]) -> bool:
    if len(kinds) == 1:
        return is_wide_integer(kinds[0])
    return is_narrowed(*kinds)


def unless_large(plan: Callable[..., ndarray]) -> Callable[..., ndarray]:
    def run(*operands: Operand) -> ndarray:
        # The float stands for the result of a function that has one operand.
        if common_dtype((*operands, 0.0)) == FLOAT64:
            raise NoFormError
        return plan(*operands)

    return run


def unless_timestamps(plan: Callable[..., ndarray]) -> Callable[..., ndarray]:
    def run(*operands: Operand) -> ndarray:
        if any(isinstance(each, ndarray) and has_timestamps(each) for each in operands):
            raise NoFormError
        return plan(*operands)

    return run


def noting_timestamps(read: Callable[[int], int]) -> Callable[[int], int]:
    """For a Python integer to add to others."""

    def run(number: int) -> int:
        if -LARGE < number < LARGE:
            return number
        Timestamps.note(number, number)
        return read(number)

    return run


def dtype_beside_offset(a: Operand, b: Operand) -> DType | None:
    """For float32 and a large Python number: double, if either would lose its last digits."""
    array, number = (a, b) if isinstance(a, ndarray) else (b, a)
    if not (isinstance(number, (int, float)) and _is_offset(number)):
        return None
    if not (isinstance(array, ndarray) and array.dtype == FLOAT32):
        return None
    return FLOAT64 if need_double(number) or is_dwarfed(array, number) else FLOAT32


def check_narrowing(result: ndarray, target: object, operands: Sequence[object]) -> None:
    """Before a sum that was widened for its digits' sake goes into an array that exists."""
    if result.dtype == FLOAT64 and isinstance(target, ndarray) and target.dtype == FLOAT32:
        is_given = any(getattr(each, "dtype", FLOAT32) == FLOAT64 for each in operands)
        if not is_given:
            check_kept_apart(target, host_view(result))


def _is_offset(number: float) -> bool:
    return LARGE <= abs(number) < _LARGEST


def read_offset(number: float) -> float:
    """A Python number for float32 to add, compare or divide by. A large one needs a closer look."""
    if not -LARGE < number < LARGE and _is_offset(number):
        raise NoFormError
    return float(number)


def read_bound(number: float) -> float:
    """A float32 that compares with every integer as this Python float does."""
    number = read_offset(number)
    return math.floor(number) + 0.5 if abs(number) < LARGE and number % 1 else number


def comparable(a: Operand, b: Operand) -> Sequence[Operand]:
    """Operands that compare in float32 as these do exactly."""
    if _is_integer(b) and not _is_integer(a):
        return comparable(b, a)[::-1]
    if not (isinstance(a, ndarray) and _is_integer(a)):
        return a, b
    if isinstance(b, float) and _is_offset(b):
        whole = math.floor(b)
        return a.astype(INT64).clip(whole - 1, whole + 1) - whole, b - whole
    if isinstance(b, ndarray) and b.dtype == FLOAT32 and is_wide_integer(a.dtype):
        # Rounding can only make a tie, and then the float is a whole number.
        rounded = a.astype(FLOAT32)
        is_tie = (rounded == b) & (abs(b) < _LARGEST)
        excess = (a - where(is_tie, b, 0).astype(INT64)).astype(FLOAT32)
        return where(is_tie, excess, rounded), where(is_tie, 0, b)
    return a, b


def _is_integer(operand: Operand) -> bool:
    return (
        isinstance(operand, ndarray) and operand.dtype in REAL_ON_GPU and operand.dtype.kind != "f"
    )
