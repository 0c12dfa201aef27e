"""Elementwise functions that are compositions of the engine's. Each fuses into one kernel."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from tablab._algorithms import comparing
from tablab._engine import elementwise
from tablab.numpy import _creation
from tablab.numpy._array import ndarray, wrap
from tablab.numpy._creation import as_number, as_real, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._indexing import where
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._types import BOOL, FLOAT32, HELD_AS
from tablab.numpy._ufuncs import composes, form_of, primitive


@implements(np.select)
def select(condlist: Any, choicelist: Any, default: Any = 0) -> ndarray:
    masks = [asarray(each) for each in condlist]
    if not 0 < len(masks) == len(choicelist) or any(mask.dtype != BOOL for mask in masks):
        raise NoGpuFormError
    result, *choices = _creation.promoted(default, *choicelist)
    return comparing.select(ARRAYS, masks, choices, result)


implements(np.isposinf)(lambda x: as_real(x) == math.inf)
implements(np.isneginf)(lambda x: as_real(x) == -math.inf)


@implements(np.clip)
def clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    source = result = as_real(a)
    low, high = a_min if min is None else min, a_max if max is None else max
    if source.dtype.kind in "iu":
        limits = np.iinfo(source.dtype)
        low = None if low.__class__ is int and low <= limits.min else low
        high = None if high.__class__ is int and high >= limits.max else high
    for function, bound in ((np.maximum, low), (np.minimum, high)):
        result = result if bound is None else form_of(function)(result, bound)
    return result.copy() if result is source else result


@implements(np.round, np.around)
def round_to(a: Any, decimals: int = 0) -> ndarray:
    a = as_real(a)
    if a.dtype.kind in "iu" and decimals >= 0:
        return _creation.duplicate(a)
    if a.dtype.kind != "f" or (decimals and a.dtype != FLOAT32) or abs(decimals) > 30:
        raise NoGpuFormError
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return primitive("round", a * scale) / scale
    return primitive("round", a / scale) * scale if decimals else primitive("round", a)


@implements(np.nan_to_num)
def nan_to_num(x: Any, *, nan: float = 0.0, posinf: Any = None, neginf: Any = None) -> ndarray:
    x = as_real(x)
    if x.dtype.kind != "f":
        return _creation.duplicate(x)
    largest = float(np.finfo(x.dtype).max)
    return asarray(comparing.nan_to_num(ARRAYS, x, largest, nan, posinf, neginf), x.dtype)


@implements(np.isclose)
def isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> ndarray:
    first, second = map(as_number, _creation.promoted(a, b))
    if first.dtype.kind not in "fc":
        raise NoGpuFormError
    return comparing.isclose(first, second, rtol, atol, equal_nan)


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@implements(np.array_equal)
def array_equal(a1: Any, a2: Any, equal_nan: bool = False) -> bool:
    a, b = as_number(a1), as_number(a2)
    if a.shape != b.shape:
        return False
    return bool(((a == b) | ((a != a) & (b != b)) if equal_nan else a == b).all())


@implements(np.angle)
def angle(z: Any, deg: bool = False) -> ndarray:
    z = _creation.as_inexact(z)
    radians = primitive("atan2", z.imag, z.real)
    return radians * (180 / math.pi) if deg else radians


@implements(np.sinc)
def sinc(x: Any) -> ndarray:
    y = as_real(_creation.as_inexact(x)) * math.pi
    return where(y == 0, 1, primitive("sin", y) / y)


def _in_float32(form: Callable[..., ndarray]) -> Callable[..., ndarray]:
    """Half precision is rounded once, at the end."""
    return lambda *xs: asarray(form(*(asarray(x, FLOAT32) for x in xs)), xs[0].dtype)


def _log_add_exp(a: ndarray, b: ndarray, base: float = math.e) -> ndarray:
    scale = math.log(base)
    excess = primitive("log1p", primitive("exp", abs(a - b) * -scale)) / scale
    return where(a == b, a + math.log(2, base), primitive("maximum", a, b) + excess)


def _cube_root(x: ndarray) -> ndarray:
    rough = abs(x) ** (1 / 3)
    refined = rough + (abs(x) / (rough * rough) - rough) / 3
    return where((x == 0) | ~primitive("isfinite", x), x, primitive("copysign", refined, x))


_FLOAT_FORMS: dict[np.ufunc, Callable[..., ndarray]] = {
    np.log10: lambda x: primitive("log", x) / math.log(10),
    np.exp2: lambda x: 2.0**x,
    np.cbrt: _cube_root,
    np.logaddexp: _log_add_exp,
    np.logaddexp2: lambda a, b: _log_add_exp(a, b, 2),
    np.deg2rad: lambda x: x * (math.pi / 180),
    np.radians: lambda x: x * (math.pi / 180),
    np.rad2deg: lambda x: x * (180 / math.pi),
    np.degrees: lambda x: x * (180 / math.pi),
    np.heaviside: lambda x, middle: where(x == 0, middle, where(x < 0, 0, primitive("sign", x))),
}
for _function, _form in _FLOAT_FORMS.items():
    composes(_function, "f")(_in_float32(_form))

composes(np.fmax, "biuf")(lambda a, b: where((a >= b) | (b != b), a, b))
composes(np.fmin, "biuf")(lambda a, b: where((a <= b) | (b != b), a, b))
composes(np.divmod, "iuf")(lambda a, b: (a // b, a % b))
composes(np.reciprocal, "iu")(lambda x: where(abs(x) == 1, x, 0))
composes(np.logical_and, "biufc")(lambda a, b: asarray(a, BOOL) & asarray(b, BOOL))
composes(np.logical_or, "biufc")(lambda a, b: asarray(a, BOOL) | asarray(b, BOOL))
composes(np.logical_xor, "biufc")(lambda a, b: asarray(a, BOOL) ^ asarray(b, BOOL))


def _integer_division(name: str) -> Callable[[ndarray, ndarray], ndarray]:
    """NumPy gives 0 for a zero divisor, where the engine raises."""
    return lambda a, b: where(b == 0, 0, primitive(name, a, where(b == 0, 1, b)))


for _function in (np.floor_divide, np.remainder, np.fmod):
    composes(_function, "iu")(_integer_division(_function.__name__))


@composes(np.power, "iu")
def _integer_power(base: ndarray, exponent: ndarray) -> ndarray:
    if (exponent < 0).any():
        raise ValueError("Integers to negative integer powers are not allowed.")
    return primitive("pow", base, exponent)


composes(np.absolute, "c")(lambda z: wrap(elementwise.apply("abs", z._array, to=HELD_AS[FLOAT32])))
composes(np.log10, "c")(_FLOAT_FORMS[np.log10])
composes(np.exp2, "c")(_FLOAT_FORMS[np.exp2])
