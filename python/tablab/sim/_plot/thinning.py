"""Fewer samples of long curves, chosen so that what is drawn of them stays true."""

from __future__ import annotations

import numpy as np

from tablab.sim._trace.node import Array

_BUCKETS = 600
# How far a thinned curve may stray, as a share of its swing over some dozens of its points.
_TOLERANCE, _NEARBY = 0.01, 40


def in_buckets(curves: Array, buckets: int = _BUCKETS) -> Array:
    """(curves, buckets, samples of each). The last one is filled up with the last sample."""
    width = -(-curves.shape[1] // buckets)
    padded = np.pad(curves, ((0, 0), (0, -curves.shape[1] % width)), "edge")
    return padded.reshape(len(curves), -1, width)


def outline(curves: Array) -> Array:
    """Places that draw the same picture of the whole: each curve's extremes in each stretch."""
    count = curves.shape[1]
    if count <= 4 * _BUCKETS:
        return np.arange(count)
    buckets = in_buckets(np.nan_to_num(curves))
    starts = np.arange(0, count, buckets.shape[2])
    extremes = np.stack([buckets.argmin(2), buckets.argmax(2)]) + starts
    return np.unique(np.append(extremes.clip(0, count - 1), (0, count - 1)))


def faithful(t: Array, curves: Array, most: int) -> Array | None:
    """At most `most` places, between which straight lines follow every curve at any zoom."""
    count = len(t)
    if count <= most:
        return np.arange(count)
    # A fifth of the places is held back for corners and jumps, where every sample is kept.
    stride = -(-count * 5 // (most * 4 or 1))
    even = np.append(np.arange(0, count - 1, stride), count - 1)
    elapsed, buckets = np.abs(t - t[0]), max(len(even) // _NEARBY, 1)
    is_rough = np.zeros(count // stride + 1, bool)
    for curve in curves:
        with np.errstate(all="ignore"):
            error = np.abs(np.interp(elapsed, elapsed[even], curve[even]) - curve)
            nearby = in_buckets(np.nan_to_num(curve[None]), buckets)[0]
            # The last digits of a curve at rest are only rounding.
            allowed = _TOLERANCE * np.ptp(nearby, axis=1) + 1e-6 * np.abs(nearby).max(1)
            strays = np.isfinite(curve) & ~(error <= allowed.repeat(nearby.shape[1])[:count])
        is_rough[np.flatnonzero(strays) // stride] = True
    kept = np.union1d(even, np.flatnonzero(is_rough.repeat(stride)[:count]))
    return kept if len(kept) <= most else None
