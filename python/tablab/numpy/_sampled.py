"""Functions known by their samples or coefficients: slopes, areas and values in between."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._algorithms import calculus
from tablab.numpy import _creation
from tablab.numpy._array import finished, ndarray
from tablab.numpy._creation import as_inexact, as_number, as_real, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._indexing import where
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._sorting import searchsorted
from tablab.numpy._types import FLOAT32, INT64


@implements(np.diff)
def diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> ndarray:
    a = asarray(a)
    if not a.ndim:
        raise NoGpuFormError
    ends = [None if end is None else asarray(end) for end in (prepend, append)]
    return calculus.diff(ARRAYS, a, normalize_axis_index(axis, a.ndim), operator.index(n), *ends)


@implements(np.gradient)
def gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = as_inexact(f)
    dims = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    is_shared = len(spacings) < 2 and not any(map(np.ndim, spacings))
    steps = (spacings or (1,)) * len(dims) if is_shared else spacings
    if not dims or len(steps) != len(dims) or any(map(np.iscomplexobj, steps)):
        raise NoGpuFormError

    def slope(dim: int, step: Any) -> ndarray:
        spacing = as_number(step) if np.ndim(step) or isinstance(step, ndarray) else float(step)
        if isinstance(spacing, ndarray) and spacing.dtype.kind in "bu":
            spacing = asarray(spacing, INT64)
        return asarray(calculus.gradient(ARRAYS, f, spacing, dim, edge_order), f.dtype)

    slopes = tuple(map(slope, dims, steps))
    return slopes if len(slopes) > 1 else slopes[0]


@implements(np.trapezoid)
def trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> ndarray:
    y, x = as_number(y), None if x is None else as_number(x)
    if x is not None and x.ndim not in (1, y.ndim):
        raise NoGpuFormError
    doubled = calculus.doubled_areas(ARRAYS, y, x, dx, normalize_axis_index(axis, y.ndim))
    return (doubled / 2.0).sum(axis)


@implements(np.interp)
def interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> ndarray:
    operands = [as_real(each) for each in (x, xp, fp)]
    x, knots, values = operands
    if knots.ndim != 1 or knots.shape != values.shape or knots.size < 2:
        raise NoGpuFormError
    x, knots, values = (asarray(as_inexact(each), FLOAT32) for each in operands)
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
