"""Fewer samples of long curves, chosen so that what is drawn of them stays true."""

from __future__ import annotations

import numpy as np

from tablab.sim._trace.node import Array

_BUCKETS = 600
# How far a thinned curve may stray, as a share of its swing nearby.
_TOLERANCE = 0.01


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
    kept = np.append(np.arange(0, count - 1, -(-count // max(most - 1, 1))), count - 1)
    elapsed = np.abs(t - t[0])
    for curve in curves:
        with np.errstate(all="ignore"):
            error = np.abs(np.interp(elapsed, elapsed[kept], curve[kept]) - curve)
            nearby = in_buckets(curve[None])
            # The last digits of a curve at rest are only rounding.
            allowed = _TOLERANCE * np.ptp(nearby, axis=2) + 1e-6 * np.abs(nearby).max(2)
            if (in_buckets(error[None]).max(2) > allowed).any():
                return None
    return kept
