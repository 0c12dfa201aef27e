"""Statistics of every element of an array: by NumPy on the host, and by reductions on the GPU."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

import tablab.torch as torch
from tablab._engine.dtypes import Values
from tablab.debug._values import CHUNK
from tablab.torch._tensor import Tensor

BINS = 32
_INFINITY_BITS = 0x7F800000


class Summary(NamedTuple):
    """Everything from `min` on describes the finite values, and is absent if there are none."""

    nan_count: int = 0
    inf_count: int = 0
    zero_count: int = 0
    subnormal_count: int = 0
    first_nonfinite: int | None = None
    min: Any = None
    max: Any = None
    mean: float | None = None
    std: float | None = None
    histogram: tuple[int, ...] = ()


def _power_of_two_below(size: float) -> float:
    """Dividing by this brings values near one without rounding them, so squares cannot overflow."""
    return math.ldexp(1, math.frexp(size)[1] - 1) if size else 1.0


def on_host(values: Values, tiny: float) -> Summary:
    flat = values.reshape(-1)
    with np.errstate(all="ignore"):
        nans, finite = np.isnan(flat), np.isfinite(flat)
        good = (
            np.abs(flat[finite].astype(np.complex128)) if flat.dtype.kind == "c" else flat[finite]
        )
        nan_count = int(np.count_nonzero(nans))
        zero_count = good.size - int(np.count_nonzero(good))
        counts = (
            nan_count,
            flat.size - good.size - nan_count,
            zero_count,
            int(np.count_nonzero(np.abs(good) < tiny)) - zero_count if tiny else 0,
            int(finite.argmin()) if good.size < flat.size else None,
        )
        if not good.size:
            return Summary(*counts)
        if good.dtype.kind == "f":
            low, high = float(good.min()), float(good.max())
            origin, scale = 0, _power_of_two_below(max(-low, high))
            scaled = good.astype(np.float64) / scale
        else:
            low, high = int(good.min()), int(good.max())
            # Differences of 64-bit integers are exact where the integers, as floats, are not.
            origin, scale = low, 1.0
            scaled = (good.astype(np.uint64) - np.uint64(low % 2**64)).astype(np.float64)
        start, span = scaled.min(), np.ptp(scaled)
        bins = np.minimum((scaled - start) / (span or 1) * BINS, BINS - 1).astype(np.intp)
        histogram = tuple(np.bincount(bins, minlength=BINS).tolist())
        mean, std = origin + float(scaled.mean()) * scale, float(scaled.std()) * scale
    return Summary(*counts, low, high, mean, std, histogram)


def _magnitude_bits(chunk: Tensor) -> Tensor:
    """Bits are compared because a shader may treat NaN as absent and subnormals as zero."""
    return chunk.float().view(torch.int32) & 0x7FFFFFFF


def _count_floats(chunk: Tensor, tiny_bits: int) -> tuple[Tensor, Tensor]:
    bits = _magnitude_bits(chunk)
    finite = bits < _INFINITY_BITS
    kinds = (
        bits > _INFINITY_BITS,
        bits == _INFINITY_BITS,
        bits == 0,
        (bits > 0) & (bits < tiny_bits),
    )
    places = torch.arange(len(chunk), dtype=torch.int32, device=chunk.device)
    counts = [kind.sum(dtype=torch.int32) for kind in kinds]
    counts.append(places.masked_fill(finite, CHUNK).amin())
    # Ordering by bits keeps subnormal extremes too.
    keys = torch.where(chunk.float().view(torch.int32) < 0, -bits, bits)
    extremes = [
        keys.masked_fill(~finite, _INFINITY_BITS).amin(),
        keys.masked_fill(~finite, -_INFINITY_BITS).amax(),
    ]
    return torch.stack(counts), torch.stack(extremes)


def _count_integers(chunk: Tensor) -> tuple[Tensor, Tensor]:
    counts = torch.tensor([0, 0, 0, 0, CHUNK], dtype=torch.int32, device=chunk.device)
    counts[2] = (chunk == 0).sum(dtype=torch.int32)
    return counts, torch.stack([chunk.long().amin(), chunk.long().amax()])


def _from_key(key: int) -> float:
    return math.copysign(float(np.int32(abs(key)).view(np.float32)), key)


def on_gpu(flat: Tensor, tiny: float) -> Summary:
    """Two passes: the first finds the range that the second needs for its histogram."""
    chunks = flat.split(CHUNK)
    is_float = flat.is_floating_point()
    tiny_bits = int(np.float32(tiny).view(np.int32))
    found = [
        _count_floats(chunk, tiny_bits) if is_float else _count_integers(chunk) for chunk in chunks
    ]
    rows = torch.stack([torch.cat([part.long() for part in pair]) for pair in found]).tolist()
    nans, infs, zeros, subnormals, firsts, lows, highs = zip(*rows, strict=True)
    first = next((CHUNK * n + place for n, place in enumerate(firsts) if place < CHUNK), None)
    counts = (sum(nans), sum(infs), sum(zeros), sum(subnormals), first)
    sizes = [len(chunk) - nan - inf for chunk, nan, inf in zip(chunks, nans, infs, strict=True)]
    if not sum(sizes):
        return Summary(*counts)

    low: Any = _from_key(min(lows)) if is_float else min(lows)
    high: Any = _from_key(max(highs)) if is_float else max(highs)
    if is_float:
        # Values far from zero and close together keep their precision when shifted.
        origin = min(max(0.0, low), high)
        scale = min(max(_power_of_two_below(max(origin - low, high - origin)), 2.0**-126), 2.0**126)
    else:
        origin, scale = (low if high - low < 2**63 else 0), 1.0
    bounds = ((low - origin) / scale, (high - origin) / scale)
    moments = [
        _moments(chunk, size, origin, scale, bounds)
        for chunk, size in zip(chunks, sizes, strict=True)
    ]
    table = np.array(torch.stack(moments).tolist())
    mean = float(np.average(table[:, 0], weights=sizes))
    variance = np.average(table[:, 1] + (table[:, 0] - mean) ** 2, weights=sizes)
    histogram = tuple(int(count) for count in table[:, 2:].sum(0))
    return Summary(
        *counts, low, high, origin + mean * scale, math.sqrt(variance) * scale, histogram
    )


def _moments(
    chunk: Tensor, size: int, origin: Any, scale: float, bounds: tuple[float, float]
) -> Tensor:
    """The mean, the variance and the histogram of `(chunk - origin) / scale`."""
    if chunk.is_floating_point():
        skipped = _magnitude_bits(chunk) >= _INFINITY_BITS
        values = ((chunk.float() - origin) * (1 / scale)).masked_fill(skipped, 0)
    else:
        skipped = torch.zeros((), dtype=torch.bool, device=chunk.device)
        values = (chunk.long() - origin).float()
    mean = values.sum() / max(size, 1)
    deviations = (values - mean).masked_fill(skipped, 0)
    # Scaled down first, since squares of 64-bit integers would overflow their sum.
    variance = (deviations * (deviations / max(size, 1))).sum()
    low, high = bounds
    bins = ((values - low) * (BINS / (high - low or 1))).clamp(0, BINS - 1).int()
    counts = torch.zeros(BINS + 1, dtype=torch.int32, device=chunk.device)
    counts = counts.index_add(0, bins.masked_fill(skipped, BINS), torch.ones_like(bins))
    return torch.cat([torch.stack([mean, variance]), counts[:BINS].float()])
