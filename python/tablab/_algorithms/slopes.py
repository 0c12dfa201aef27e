"""The derivatives of the smooth functions of one operand, for autograd and for traced models."""

from __future__ import annotations

import math
from collections.abc import Callable

from tablab._algorithms.primitives import A

ERF_SLOPE = 2 / math.sqrt(math.pi)


def chain_rules(
    function: Callable[[str], Callable[[A], A]],
) -> dict[str, Callable[[A, A], A]]:
    """Each multiplies a rate `g` by the slope. It names the operand `a` or the result `y`,
    whichever it needs. `function` gives the front end's function of a name."""
    cos, cosh, exp, rsqrt, sin, sinh = map(function, ("cos", "cosh", "exp", "rsqrt", "sin", "sinh"))
    return {
        "sqrt": lambda g, y: g / (2 * y),
        "exp": lambda g, y: g * y,
        "expm1": lambda g, y: g * (y + 1),
        "log": lambda g, a: g / a,
        "log1p": lambda g, a: g / (a + 1),
        "sin": lambda g, a: g * cos(a),
        "cos": lambda g, a: g * -sin(a),
        "tan": lambda g, y: g * (1 + y * y),
        "asin": lambda g, a: g * rsqrt(1 - a * a),
        "acos": lambda g, a: g * -rsqrt(1 - a * a),
        "atan": lambda g, a: g / (a * a + 1),
        "sinh": lambda g, a: g * cosh(a),
        "cosh": lambda g, a: g * sinh(a),
        "tanh": lambda g, y: g * (1 - y * y),
        "asinh": lambda g, a: g * rsqrt(a * a + 1),
        # One root of the product would have the wrong sign for a negative real part. Adding 1
        # would lose the sign of a zero imaginary part, which picks the side of the branch cut.
        "acosh": lambda g, a: g * rsqrt(a - 1) * rsqrt(a - (-1)),
        "atanh": lambda g, a: g / (1 - a * a),
        "sigmoid": lambda g, y: g * (1 - y) * y,
        "erf": lambda g, a: g * ERF_SLOPE * exp(-a * a),
        "erfc": lambda g, a: g * -ERF_SLOPE * exp(-a * a),
    }
