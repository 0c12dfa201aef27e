"""The ufuncs that a model may call: primitives of the graph, and others written with them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from functools import partial

from tablab._algorithms import formulas, special
from tablab._algorithms.numpy_api import choosing, linear
from tablab._algorithms.numpy_api.primitives import Forms, by_name
from tablab._algorithms.special.approximation import Math
from tablab._algorithms.special.gamma import gamma
from tablab.sim._trace.array import Traced, apply, lift, matmul, power, traced, with_literals
from tablab.sim._trace.evaluate import PREDICATES
from tablab.sim._trace.primitives import TRACED

_PRIMITIVES = (
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "fmod"),
    *("negative", "absolute", "sign", "copysign", "maximum", "minimum"),
    *("floor", "ceil", "rint", "trunc", "sqrt", "hypot", "exp", "expm1", "log", "log1p"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "erf", "erfc", "expit"),
    *PREDICATES,
)
# A trace may be run in float64.
_MATH = Math(TRACED, is_double=True)


def _on_floats(form: Callable[..., Traced], *operands: object) -> Traced:
    return form(TRACED, *map(TRACED.as_inexact, operands))


def _promoting(form: Callable[..., Traced], *operands: object) -> Traced:
    return form(TRACED, *TRACED.promoted(*operands))


_PROMOTING = by_name(formulas.fmax, formulas.fmin, linear.vecdot)
_SPECIAL: Forms = {**special.UFUNCS, "gamma": gamma}
# Their Newton steps, at double precision, take SwiftShader minutes to compile.
del _SPECIAL["erfinv"], _SPECIAL["ndtri"]
UFUNCS: Forms = {
    **{name: partial(apply, name) for name in _PRIMITIVES},
    **{name: partial(_on_floats, form) for name, form in choosing.FLOAT_UFUNCS.items()},
    **{name: partial(_promoting, form) for name, form in _PROMOTING.items()},
    **{name: partial(with_literals, partial(form, _MATH)) for name, form in _SPECIAL.items()},
    "power": power,
    "float_power": lambda base, exponent: TRACED.as_inexact(power(base, exponent)),
    "square": lambda x: x**2,
    "reciprocal": lambda x: TRACED.cast(1 / x, x) if lift(x).is_int else 1 / x,
    "fabs": lambda x: abs(TRACED.as_inexact(x)),
    **dict.fromkeys(("positive", "conjugate"), lambda x: +traced(x)),
    "log2": lambda x: apply("log", x) / math.log(2),
    "greater": lambda a, b: apply("less", b, a),
    "greater_equal": lambda a, b: apply("less_equal", b, a),
    "xlogy": lambda x, y: apply("scale", x, apply("log", y)),
    "invert": operator.invert,
    "bitwise_and": lambda a, b: traced(a) & b,
    "bitwise_or": lambda a, b: traced(a) | b,
    "bitwise_xor": lambda a, b: traced(a) ^ b,
    "matmul": matmul,
}
