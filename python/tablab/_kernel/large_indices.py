"""What NumPy cannot do with 32-bit indices. packaging/large_indices.wat calls these."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Sequence, Sized
from typing import TYPE_CHECKING, Literal

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    Mode = Literal["raise", "wrap", "clip"]
    Order = Literal["C", "F"]
    Shape = int | Sequence[int]

_NO_AXIS = -(2**31)


def in_range(indices: ArrayLike, source: Sized, axis: int, wraps: bool) -> NDArray[np.int64]:
    """Wraps or clips the indices for `take`, `put` and `choose`."""
    if not isinstance(source, np.ndarray):
        length = len(source)
    else:
        length = source.size if axis == _NO_AXIS or not source.ndim else source.shape[axis]
    return _within(np.asarray(indices, np.int64), max(length, 1), "wrap" if wraps else "clip")


def ravel_multi_index(
    multi_index: Sequence[ArrayLike],
    dims: Shape,
    mode: Mode | Sequence[Mode] = "raise",
    order: Order = "C",
) -> NDArray[np.int64] | None:
    lengths = _lengths(dims)
    if not _needs_64_bits(lengths, multi_index):
        return None
    # NumPy checks all but the sizes.
    samples = [np.zeros(1, np.asarray(each).dtype) for each in multi_index]
    np.ravel_multi_index(samples, [1] * len(lengths), mode, order)  # type: ignore[arg-type]
    modes = mode if isinstance(mode, (list, tuple)) else [mode] * len(lengths)
    axes = list(zip(multi_index, lengths, modes, strict=True))
    flat = np.zeros((), np.int64)
    for places, length, own_mode in reversed(axes) if order == "F" else axes:
        flat = flat * length + _within(np.asarray(places).astype(np.int64), length, own_mode)
    return flat


def unravel_index(
    indices: ArrayLike, shape: Shape, order: Order = "C"
) -> tuple[NDArray[np.int64], ...] | None:
    lengths = _lengths(shape)
    if not _needs_64_bits(lengths, [indices]):
        return None
    np.unravel_index(np.zeros(1, np.asarray(indices).dtype), 1, order)
    rest = _within(np.asarray(indices).astype(np.int64), math.prod(lengths), "raise")
    step = 1 if order == "F" else -1
    coordinates = []
    for length in lengths[::step]:
        rest, places = np.divmod(rest, length)
        coordinates.append(places)
    return tuple(coordinates[::step])


def _lengths(shape: Shape) -> list[int]:
    return [operator.index(length) for length in np.ravel(shape)]


def _needs_64_bits(lengths: list[int], indices: Sequence[ArrayLike]) -> bool:
    size = math.prod(lengths)
    if min(lengths, default=0) < 1 or size >= 2**63:
        return False
    return size > sys.maxsize or any(np.any(np.abs(each) > sys.maxsize) for each in indices)


def _within(places: NDArray[np.int64], length: int, mode: object) -> NDArray[np.int64]:
    if mode in ("wrap", 1):
        return places % length
    if mode in ("clip", 0):
        return places.clip(0, length - 1)
    if (outside := places[(places < 0) | (places >= length)]).size:
        raise ValueError(f"index {outside[0]} is out of bounds for size {length}")
    return places
