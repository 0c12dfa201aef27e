"""Functions known by their samples or coefficients: slopes, areas and values in between."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab.numpy import _creation
from tablab.numpy._array import finished, ndarray
from tablab.numpy._creation import as_inexact, as_number, as_real, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._manipulation import along, concatenate, diff
from tablab.numpy._pointwise import where
from tablab.numpy._sorting import searchsorted
from tablab.numpy._types import FLOAT32


@implements(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    """On evenly spaced samples."""
    f = as_inexact(f)
    dims = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    steps = spacings * len(dims) if len(spacings) == 1 else spacings or (1,) * len(dims)
    is_even = len(steps) == len(dims) and not any(map(np.ndim, steps))
    if not is_even or edge_order != 1 or min((f.shape[dim] for dim in dims), default=0) < 2:
        raise NoGpuFormError

    def slope(dim: int, step: Any) -> ndarray:
        step = step.item() if isinstance(step, np.generic) else step
        middle = (f[along(dim, 2, None)] - f[along(dim, None, -2)]) / (2 * step)
        first, last = (diff(f[along(dim, *ends)], 1, dim) / step for ends in ((0, 2), (-2, None)))
        return asarray(concatenate([first, middle, last], dim), f.dtype)

    slopes = tuple(map(slope, dims, steps))
    return slopes if len(slopes) > 1 else slopes[0]


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> ndarray:
    y = as_number(y)
    dim = normalize_axis_index(axis, y.ndim)
    if x is not None:
        x = as_number(x)
        dx = diff(x)[(..., *[None] * (y.ndim - dim - 1))] if x.ndim == 1 else diff(x, 1, axis)
    areas: ndarray = dx * (y[along(dim, 1, None)] + y[along(dim, None, -1)]) / 2.0
    return areas.sum(axis)


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> ndarray:
    operands = [as_real(each) for each in (x, xp, fp)]
    x, knots, values = operands
    # Large integers would merge as float32.
    has_wide_integers = knots.dtype.kind != "f" and knots.itemsize > 2 and x.dtype.kind != "f"
    if knots.ndim != 1 or knots.shape != values.shape or knots.size < 2 or has_wide_integers:
        raise NoGpuFormError
    x, knots, values = (asarray(each, FLOAT32) for each in operands)
    upper = searchsorted(knots, x, "right").clip(1, knots.size - 1)
    start, low, high = knots[upper - 1], values[upper - 1], values[upper]
    share = (x - start) / (knots[upper] - start)
    between = (high - low) * share + low
    # Beside an infinite value, only the sum from the other end is a number.
    between = where(between == between, between, (high - low) * (share - 1) + high)
    result = where((x == start) | ((low == high) & (x == x)), low, between)
    result = where(x == knots[-1], values[-1], result)
    result = where(x < knots[0], values[0] if left is None else asarray(left, FLOAT32), result)
    return where(x > knots[-1], values[-1] if right is None else asarray(right, FLOAT32), result)


@implements(np.polyval)
def polyval(p: Any, x: Any) -> ndarray:
    if isinstance(x, np.poly1d):
        raise NoGpuFormError
    coefficients, x = as_number(p), as_number(x)
    result = _creation.zeros_like(x)
    for coefficient in coefficients:
        result = result * x + coefficient
    return finished(result)
