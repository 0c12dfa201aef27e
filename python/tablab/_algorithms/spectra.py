"""The sizes and the scale of a Fourier transform, from the arguments that users give."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import NamedTuple

_SHARES = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}


class Transform(NamedTuple):
    """The input is trimmed or padded to `taken`, and the signal has `lengths`."""

    taken: list[int]
    lengths: list[int]
    sign: int
    scale: float


def gives_real(kind: str) -> bool:
    return kind in ("irfft", "hfft")


def takes_real(kind: str) -> bool:
    return kind in ("rfft", "ihfft")


def describe(
    kind: str,
    given: Sequence[int],
    wanted: Sequence[int | None],
    norm: str | None,
    error: type[Exception],
) -> Transform:
    """`kind` is the name of the function for one axis, and `given` the sizes of the axes."""
    lengths = [
        size if n is None else operator.index(n) for size, n in zip(given, wanted, strict=True)
    ]
    if gives_real(kind) and wanted[-1] is None:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if any(length < 1 for length in lengths):
        raise error(f"Invalid number of data points ({min(lengths)}) specified")
    if norm not in _SHARES:
        raise error(f'Invalid normalization mode: "{norm}". Use "backward", "ortho" or "forward".')
    taken = [*lengths[:-1], lengths[-1] // 2 + 1] if gives_real(kind) else lengths
    sign = 1 if kind.startswith("i") else -1
    share = 1 - _SHARES[norm] if sign > 0 else _SHARES[norm]
    return Transform(taken, lengths, sign, 1 / math.prod(lengths) ** share)
