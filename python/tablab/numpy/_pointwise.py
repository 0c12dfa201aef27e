"""The ufuncs and elementwise functions that take more than one of the engine's operations."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tablab._algorithms import formulas, special
from tablab._algorithms.numpy_api import choosing, linear
from tablab._algorithms.special.approximation import Math
from tablab._engine import elementwise
from tablab._engine import matmul as engine_matmul
from tablab.numpy import _creation
from tablab.numpy._array import finished, ndarray, wrap
from tablab.numpy._creation import as_number, as_real, asarray
from tablab.numpy._dispatch import NoFormError, implements
from tablab.numpy._indexing import where
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._types import BOOL, FLOAT32, HELD_AS, INT32
from tablab.numpy._ufuncs import composes, form_of, primitive
from tablab.numpy._views import broadcast_arrays

_MATH = Math(ARRAYS, is_double=False)
# SciPy's ufuncs that are one of the engine's operations.
_SCIPY_NAMES = {
    **{"erf": "erf", "erfc": "erfc", "expit": "sigmoid"},
    **{"gammainc": "igamma", "gammaincc": "igammac"},
}

implements(np.isposinf)(lambda x: as_real(x) == math.inf)
implements(np.isneginf)(lambda x: as_real(x) == -math.inf)


@implements(np.round, np.around)
def round_to(a: ArrayLike, decimals: int = 0) -> ndarray:
    a = as_real(a)
    if a.dtype.kind in "iu" and decimals >= 0:
        return finished(a.copy())
    if a.dtype.kind != "f" or (decimals and a.dtype != FLOAT32) or abs(decimals) > 30:
        raise NoFormError
    scale = 10.0 ** abs(decimals)
    if decimals > 0:
        return primitive("round", a * scale) / scale
    return primitive("round", a / scale) * scale if decimals else primitive("round", a)


@implements(np.allclose)
def allclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> bool:
    return bool(choosing.isclose(ARRAYS, a, b, rtol, atol, equal_nan).all())


@implements(np.array_equal)
def array_equal(a1: ArrayLike, a2: ArrayLike, equal_nan: bool = False) -> bool:
    a, b = as_number(a1), as_number(a2)
    if a.shape != b.shape:
        return False
    return bool(((a == b) | ((a != a) & (b != b)) if equal_nan else a == b).all())


@implements(np.angle)
def angle(z: ArrayLike, deg: bool = False) -> ndarray:
    z = _creation.as_inexact(z)
    radians = primitive("atan2", z.imag, z.real)
    return radians * (180 / math.pi) if deg else radians


def _in_float32(form: Callable[..., ndarray]) -> Callable[..., ndarray]:
    """Half precision is rounded once, at the end."""

    def run(*xs: ndarray) -> ndarray:
        if xs[0].dtype == FLOAT32:
            return form(ARRAYS, *xs)
        return form(ARRAYS, *(asarray(x, FLOAT32) for x in xs)).astype(xs[0].dtype)

    return run


def _log10(ops: object, x: ndarray) -> ndarray:
    """Taken from the nearest power of ten, so that `floor` of it counts digits rightly."""
    decade = primitive("round", primitive("log", x) / math.log(10)).clip(-37, 37)
    return decade + primitive("log", x / 10.0**decade) / math.log(10)


for _name, _form in {**choosing.FLOAT_UFUNCS, "log10": _log10}.items():
    composes(_name, "f")(_in_float32(_form))
for _name in ("log10", "exp2"):
    composes(_name, "c")(partial(choosing.FLOAT_UFUNCS[_name], ARRAYS))
# SciPy's ufuncs hand their calls to an array as NumPy's do.
for _name, _form in special.UFUNCS.items():
    composes(_name, "f")(partial(_form, _MATH))
for _name, _operation in _SCIPY_NAMES.items():
    composes(_name, "f")(partial(primitive, _operation))
composes("fmax", "biuf")(partial(formulas.fmax, ARRAYS))
composes("fmin", "biuf")(partial(formulas.fmin, ARRAYS))
composes("gcd", "iu")(lambda a, b: formulas.gcd(ARRAYS, *broadcast_arrays(a, b)))
composes("lcm", "iu")(lambda a, b: formulas.lcm(ARRAYS, *broadcast_arrays(a, b)))
composes("divmod", "iuf")(lambda a, b: (a // b, a % b))
composes("reciprocal", "iu")(lambda x: where(abs(x) == 1, x, 0))
composes("logical_and", "biufc")(lambda a, b: asarray(a, BOOL) & asarray(b, BOOL))
composes("logical_or", "biufc")(lambda a, b: asarray(a, BOOL) | asarray(b, BOOL))
composes("logical_xor", "biufc")(lambda a, b: asarray(a, BOOL) ^ asarray(b, BOOL))


def _integer_division(name: str) -> Callable[[ndarray, ndarray], ndarray]:
    """NumPy gives 0 for a zero divisor, where the engine raises."""
    return lambda a, b: where(b == 0, 0, primitive(name, a, where(b == 0, 1, b)))


for _name in ("floor_divide", "remainder", "fmod"):
    composes(_name, "iu")(_integer_division(_name))


@composes("power", "iu")
def _integer_power(base: ndarray, exponent: ndarray) -> ndarray:
    if (exponent < 0).any():
        raise ValueError("Integers to negative integer powers are not allowed.")
    return primitive("pow", base, exponent)


composes("absolute", "c")(lambda z: wrap(elementwise.apply("abs", z._array, to=HELD_AS[FLOAT32])))
composes("vecdot", "biufc")(partial(linear.vecdot, ARRAYS))
implements(np.linalg.matmul)(lambda x1, x2, /: form_of(np.matmul)(x1, x2))


@composes("matmul", "biufc")
def matmul(a: ndarray, b: ndarray) -> ndarray:
    """Of operands that have one dtype."""
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} are not aligned")
    if b.ndim == 1:
        return finished(matmul(a, b[:, None])[..., 0])
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    if a.shape[:-2] != b.shape[:-2]:
        np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if a.dtype == BOOL:
        return matmul(a.astype(INT32), b.astype(INT32)).astype(BOOL)
    return wrap(engine_matmul.matmul(a._array, b._array))
