"""Quantiles, counts and covariance."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tablab._algorithms.calculus import diff
from tablab._algorithms.primitives import A, DataPrimitives, along
from tablab._algorithms.searching import last_below

QUANTILE_METHODS = ("linear", "lower", "higher", "midpoint", "nearest")


def quantiles(
    ops: DataPrimitives[A], ordered: A, whole: A, fraction: A, method: str, spreads_nan: bool
) -> A:
    """The values of sorted rows at the ranks `whole + fraction`, whose axis comes first.

    The front ends work out the ranks, since PyTorch rounds them to the rows' dtype.
    """
    last = ordered.shape[-1] - 1
    whole = ops.broadcast(whole, (*ordered.shape[:-1], whole.shape[-1]))
    if spreads_nan:
        has_nan = ordered[..., last:] != ordered[..., last:]
        whole, fraction = ops.where(has_nan, last, whole), ops.where(has_nan, 0, fraction)

    def at(takes_next: A | int) -> A:
        return ops.gather(ordered, ops.advance(whole, takes_next, last))

    if method == "nearest":
        result = at((fraction > 0.5) | ((fraction >= 0.5) & (whole % 2 > 0)))
    elif method in ("lower", "higher"):
        result = at(0 if method == "lower" else fraction > 0)
    else:
        result = ops.lerp(at(0), at(fraction > 0), fraction if method == "linear" else 0.5)
    return ops.permute(result, [result.ndim - 1, *range(result.ndim - 1)])


def bincount(ops: DataPrimitives[A], numbers: A, weights: A | None, least_length: int) -> A:
    """Of a vector of integers that is not empty."""
    lowest, highest = ops.extremes(numbers)
    if lowest < 0:
        raise ops.error("bincount only supports 1-d non-negative integral inputs.")
    return ops.totals(numbers, weights, max(int(highest) + 1, least_length))


def histogram(
    ops: DataPrimitives[A],
    coordinates: Sequence[A],
    edges: Sequence[A],
    weights: A | None,
    density: bool,
) -> A:
    """Of points, given as one vector for each coordinate. A last bin includes its upper edge."""
    shape = [each.shape[0] - 1 for each in edges]
    places, outside = ops.full(coordinates[0], coordinates[0].shape, 0), math.prod(shape)
    for values, bounds, count in zip(coordinates, edges, shape, strict=True):
        is_inside = (values >= bounds[:1]) & (values <= bounds[-1:]) & (places < outside)
        bins = last_below(ops, bounds, values, True, 0, count - 1)
        places = ops.where(is_inside, places * count + bins, outside)
    counts = ops.totals(places, weights, outside + 1)[:outside].reshape(shape)
    if density:
        counts = counts / ops.sum(counts, range(len(shape)))
        for axis, bounds in enumerate(edges):
            counts = counts / along(diff(ops, bounds, 0), axis, len(shape))
    return counts


def covariance(
    ops: DataPrimitives[A], rows: A, correction: float, frequencies: A | None, trust: A | None
) -> A:
    """Of variables that each have a row. Both kinds of weights are for the columns."""
    weights = (
        frequencies if trust is None else trust if frequencies is None else frequencies * trust
    )
    if weights is None:
        count = rows.shape[1]
        centred = rows - ops.sum(rows, [1])[:, None] / count
        return centred @ ops.adjoint(centred) / float(max(count - correction, 0))
    total = ops.sum(weights, [0])
    lost = correction if trust is None else ops.sum(weights * trust, [0]) * correction / total
    centred = rows - ops.sum(rows * weights, [1])[:, None] / total
    scatter = centred @ ops.cast(ops.adjoint(centred * weights), centred)
    return scatter / ops.where(total > lost, total - lost, 0)


def correlation(ops: DataPrimitives[A], covariances: A) -> A:
    if not covariances.ndim:
        return covariances / covariances
    deviations = abs(ops.diagonal(covariances, 0, 1)) ** 0.5
    return covariances / deviations[:, None] / deviations
