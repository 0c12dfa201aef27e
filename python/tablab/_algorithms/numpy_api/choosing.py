"""Elementwise choices and tests, and the ufuncs that are made of others."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tablab._algorithms import comparing, formulas
from tablab._algorithms.numpy_api.primitives import Forms, N, NoFormError, NumpyPrimitives, by_name
from tablab._algorithms.primitives import magnitude


def select(
    ops: NumpyPrimitives[N],
    condlist: Sequence[object],
    choicelist: Sequence[object],
    default: object = 0,
) -> N:
    masks = [ops.asarray(each) for each in condlist]
    if not 0 < len(masks) == len(choicelist) or not all(map(ops.is_bool, masks)):
        raise NoFormError
    result, *choices = ops.promoted(default, *choicelist)
    return ops.in_c_order(comparing.select(ops, masks, choices, result))


def clip(
    ops: NumpyPrimitives[N],
    a: object,
    a_min: Any = None,
    a_max: Any = None,
    *,
    min: Any = None,
    max: Any = None,
) -> N:
    source = result = ops.as_real(a)
    low, high = a_min if min is None else min, a_max if max is None else max
    if source.dtype.kind in "iu":
        limits = np.iinfo(source.dtype.name)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    for name, bound in (("maximum", low), ("minimum", high)):
        result = result if bound is None else ops.apply(name, result, bound)
    return result.copy() if result is source else result


def nan_to_num(
    ops: NumpyPrimitives[N],
    x: object,
    *,
    nan: float = 0.0,
    posinf: float | None = None,
    neginf: float | None = None,
) -> N:
    a = ops.as_real(x)
    if a.dtype.kind != "f":
        return a.copy()
    # A trace may run in either precision, and so keeps to the narrower.
    largest = float(np.finfo(np.float16 if a.dtype == np.float16 else np.float32).max)
    return ops.cast(comparing.nan_to_num(ops, a, largest, nan, posinf, neginf), a)


def isclose(
    ops: NumpyPrimitives[N],
    a: object,
    b: object,
    rtol: float = 1e-5,
    atol: float = 1e-8,
    equal_nan: bool = False,
) -> N:
    first, second = ops.promoted(a, b)
    if first.dtype.kind not in "fc":
        raise NoFormError
    return comparing.isclose(ops, first, second, rtol, atol, equal_nan)


def sinc(ops: NumpyPrimitives[N], x: object) -> N:
    a = ops.as_inexact(x)
    return ops.finished(ops.cast(formulas.sinc(ops, ops.as_float(a)), a))


def _cube_root(ops: NumpyPrimitives[N], x: N) -> N:
    rough = (size := magnitude(x)) ** (1 / 3)
    refined = rough + (size / (rough * rough) - rough) / 3
    is_regular = (x != 0) & ops.apply("isfinite", x)
    return ops.apply("copysign", ops.where(is_regular, refined, rough), x)


def _heaviside(ops: NumpyPrimitives[N], x: N, at_zero: N) -> N:
    return ops.where(x == 0, at_zero, ops.apply("maximum", ops.apply("sign", x), 0))


FUNCTIONS = by_name(select, clip, nan_to_num, isclose, sinc)
# Their operands are floats of one dtype.
FLOAT_UFUNCS: Forms = {
    "log10": lambda ops, x: ops.apply("log", x) / math.log(10),
    "exp2": lambda ops, x: 2.0**x,
    "cbrt": _cube_root,
    "logaddexp": formulas.log_add,
    "logaddexp2": partial(formulas.log_add, base=2),
    "heaviside": _heaviside,
    **dict.fromkeys(("deg2rad", "radians"), lambda ops, x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda ops, x: x * (180 / math.pi)),
}
