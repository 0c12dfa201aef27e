"""The ufuncs that a model may call: primitives of the graph, and others written with them."""

from __future__ import annotations

import math
import operator
from functools import partial, reduce
from typing import Any

from tablab.sim._trace import build
from tablab.sim._trace.array import UFUNCS, Traced, apply, lift, power
from tablab.sim._trace.evaluate import PREDICATES

_PRIMITIVES = (
    *("add", "subtract", "multiply", "divide", "floor_divide", "remainder", "fmod"),
    *("negative", "positive", "absolute", "sign", "copysign", "maximum", "minimum"),
    *("floor", "ceil", "rint", "trunc", "sqrt", "hypot", "exp", "expm1", "log", "log1p"),
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2"),
    *("sinh", "cosh", "tanh", "arcsinh", "arccosh", "arctanh", "erf", "erfc", "expit"),
    *PREDICATES,
)
_SHIFT = 8
_STIRLING = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156)


def _logaddexp(a: Any, b: Any) -> Any:
    gap = apply("absolute", apply("subtract", a, b))
    return apply("maximum", a, b) + apply("log1p", apply("exp", -gap))


def _ignoring_nan(op: str, a: Any, b: Any) -> Traced:
    return apply(
        "where", apply("isnan", a), b, apply("where", apply("isnan", b), a, apply(op, a, b))
    )


def _heaviside(x: Any, at_zero: Any) -> Traced:
    return apply("where", apply("equal", x, 0), at_zero, apply("maximum", apply("sign", x), 0))


def _log_gamma_of_positive(x: Traced) -> Any:
    """Stirling's series, at a point far enough to the right for float64."""
    z = x + _SHIFT
    # A chain of divisions takes SwiftShader minutes to compile.
    inverse = 1 / z
    series: Any = 0.0
    for coefficient in reversed(_STIRLING):
        series = series * (inverse * inverse) + coefficient
    # Each factor over z, so that neither the product nor the leading term is large.
    passed = reduce(operator.mul, [(x + k) * inverse for k in range(_SHIFT)])
    leading = (x - 0.5) * apply("log", z) - z + math.log(2 * math.pi) / 2
    return leading + series * inverse - apply("log", passed)


def _gamma_parts(x: Traced) -> tuple[Traced, Traced]:
    """The logarithm of its size, and its sign, with the reflection formula left of zero."""
    is_left = x < 0
    right = _log_gamma_of_positive(apply("where", is_left, 1 - x, x))
    sine = apply("sin", math.pi * (x % 2))
    size = apply("where", is_left, apply("log", math.pi / abs(sine)) - right, right)
    return size, apply("where", is_left, apply("sign", sine), 1.0)


def _gamma(x: Traced) -> Any:
    size, sign = _gamma_parts(x)
    return sign * apply("exp", size)


UFUNCS.update({name: partial(apply, name) for name in _PRIMITIVES})
UFUNCS.update(
    power=power,
    float_power=power,
    square=lambda x: x**2,
    reciprocal=lambda x: 1 / x,
    cbrt=lambda x: apply("copysign", abs(x) ** (1 / 3), x),
    fabs=abs,
    conjugate=lambda x: +x,
    exp2=lambda x: power(2, x),
    log2=lambda x: apply("log", x) / math.log(2),
    log10=lambda x: apply("log", x) / math.log(10),
    logaddexp=_logaddexp,
    deg2rad=lambda x: x * (math.pi / 180),
    radians=lambda x: x * (math.pi / 180),
    rad2deg=lambda x: x * (180 / math.pi),
    degrees=lambda x: x * (180 / math.pi),
    greater=lambda a, b: apply("less", b, a),
    greater_equal=lambda a, b: apply("less_equal", b, a),
    fmax=partial(_ignoring_nan, "maximum"),
    fmin=partial(_ignoring_nan, "minimum"),
    gamma=_gamma,
    gammaln=lambda x: _gamma_parts(x)[0],
    heaviside=_heaviside,
    exprel=lambda x: apply("where", x == 0, 1.0, apply("expm1", x) / x),
    logit=lambda x: apply("log", x / (1 - x)),
    xlogy=lambda x, y: apply("scale", x, apply("log", y)),
    invert=lambda x: ~x,
    bitwise_and=lambda a, b: Traced(lift(a)) & b,
    bitwise_or=lambda a, b: Traced(lift(a)) | b,
    bitwise_xor=lambda a, b: Traced(lift(a)) ^ b,
    matmul=lambda a, b: Traced(build.matmul(lift(a), lift(b))),
)
