"""Functions known by their samples or coefficients: slopes, areas and values in between."""

from __future__ import annotations

import numbers
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._algorithms import calculus, searching
from tablab._algorithms.numpy_api.primitives import (
    Axes,
    N,
    NoFormError,
    NumpyPrimitives,
    by_name,
    with_rank,
)
from tablab._algorithms.primitives import magnitude


def diff(
    ops: NumpyPrimitives[N],
    a: object,
    n: int = 1,
    axis: int = -1,
    prepend: object = None,
    append: object = None,
) -> N:
    x = ops.asarray(a)
    ends = [None if end is None else ops.asarray(end) for end in (prepend, append)]
    return calculus.diff(ops, x, normalize_axis_index(axis, x.ndim), operator.index(n), *ends)


def gradient(
    ops: NumpyPrimitives[N], f: object, *spacings: Any, axis: Axes = None, edge_order: int = 1
) -> N | tuple[N, ...]:
    a = ops.as_inexact(f)
    axes = range(a.ndim) if axis is None else normalize_axis_tuple(axis, a.ndim)
    steps = [_spacing(ops, each) for each in spacings] or [1.0]
    if len(steps) == 1 and not getattr(steps[0], "ndim", 0):
        steps *= len(axes)
    if not axes or len(steps) != len(axes):
        raise NoFormError
    slopes = tuple(
        ops.cast(calculus.gradient(ops, a, step, each, edge_order), a)
        for each, step in zip(axes, steps, strict=True)
    )
    return slopes if len(slopes) > 1 else slopes[0]


def _spacing(ops: NumpyPrimitives[N], step: Any) -> N | float:
    # A traced number would pass `isinstance`.
    if issubclass(type(step), numbers.Real):
        return float(step)
    given = ops.as_real(step)
    return given.astype(np.int64) if given.dtype.kind in "bu" else given


def trapezoid(
    ops: NumpyPrimitives[N], y: object, x: object = None, dx: float = 1.0, axis: int = -1
) -> N:
    heights, places = ops.as_number(y), None if x is None else ops.as_number(x)
    if places is not None and places.ndim not in (1, heights.ndim):
        raise NoFormError
    axis = normalize_axis_index(axis, heights.ndim)
    return (calculus.doubled_areas(ops, heights, places, dx, axis) / 2.0).sum(axis)


def interp(
    ops: NumpyPrimitives[N],
    x: object,
    xp: object,
    fp: object,
    left: object = None,
    right: object = None,
    period: float | None = None,
) -> N:
    at, knots, values = map(ops.as_float, (x, xp, fp))
    if knots.ndim != 1 or knots.shape != values.shape or not knots.size:
        raise ValueError("np.interp needs `xp` and `fp` to be 1-D, not empty and of one length")
    if period is not None:
        span = magnitude(ops.filled((), period, knots))
        if ops.read(span == 0):
            raise ValueError("period must be a non-zero value")
        phases: Any = knots % span
        order = np.argsort(phases)
        at, knots, values, left, right = at % span, phases[order], values[order], None, None
        knots = ops.concat([knots[-1:] - span, knots, knots[:1] + span], 0)
        values = ops.concat([values[-1:], values, values[:1]], 0)
    first = values[0] if left is None else ops.filled((), left, values)
    last = values[-1] if right is None else ops.filled((), right, values)
    inside = _between_knots(ops, at, knots, values) if knots.size > 1 else values[0]
    return ops.in_c_order(ops.where(at < knots[0], first, ops.where(at > knots[-1], last, inside)))


def _between_knots(ops: NumpyPrimitives[N], x: N, knots: N, values: N) -> N:
    below = searching.interval(ops, knots, x)
    places = below, ops.advance(below, 1, knots.size - 1)
    start, end, low, high = (ops.gather(each, at) for each in (knots, values) for at in places)
    share, rise = (x - start) / (end - start), high - low
    line = low + rise * share
    if ops.may_be_infinite(values):
        # Beside an infinite value, only the sum from the other end is a number.
        mended = ops.where((x == start) | (low == high), low, high + rise * (share - 1))
        line = ops.where(ops.apply("isnan", line) & ~ops.apply("isnan", x), mended, line)
    return ops.where(x >= end, high, line)


def digitize(ops: NumpyPrimitives[N], x: object, bins: object, right: bool = False) -> N:
    edges = ops.as_real(bins)
    if edges.ndim != 1 or not ops.read((edges[1:] >= edges[:-1]).all()):
        raise NoFormError
    return edges.searchsorted(x, "left" if right else "right")


def polyval(ops: NumpyPrimitives[N], p: object, x: object) -> N:
    if isinstance(x, np.poly1d):
        raise NoFormError
    coefficients, at = ops.as_number(p), ops.as_number(x)
    if not coefficients.ndim:
        raise TypeError("polyval needs a sequence of coefficients")
    result = ops.filled(at.shape, 0, at)
    for power in range(coefficients.shape[0]):
        result = result * at + coefficients[power]
    return ops.finished(result)


def convolve(ops: NumpyPrimitives[N], a: object, v: object, mode: str = "full") -> N:
    operands = [with_rank(each, 1) for each in ops.promoted(ops.as_number(a), ops.as_number(v))]
    signal, taps = sorted(operands, key=lambda each: -each.size)
    reach = taps.size - 1
    margins = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    if signal.ndim != 1 or taps.ndim != 1 or not taps.size or mode not in margins:
        raise NoFormError
    return ops.slide(signal, taps[::-1], margins[mode])


def correlate(ops: NumpyPrimitives[N], a: object, v: object, mode: str = "valid") -> N:
    signal, taps = ops.promoted(a, v)
    if signal.ndim != 1 or taps.ndim != 1 or taps.size > signal.size:
        raise NoFormError
    return convolve(ops, signal, (taps.conj() if ops.is_complex(taps) else taps)[::-1], mode)


FUNCTIONS = by_name(diff, gradient, trapezoid, interp, digitize, polyval, convolve, correlate)
