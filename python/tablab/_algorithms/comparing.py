"""Elementwise tests and choices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from tablab._algorithms.primitives import A, Primitives


def isclose(a: A, b: A, rtol: A | float, atol: A | float, equal_nan: bool) -> A:
    """Of floating or complex numbers."""
    error = abs(a - b)
    close = (a == b) | ((error <= abs(b * rtol) + atol) & (error < math.inf))
    return close | ((a != a) & (b != b)) if equal_nan else close


def nan_to_num(
    ops: Primitives[A], a: A, largest: float, nan: float, posinf: float | None, neginf: float | None
) -> A:
    above, below = largest if posinf is None else posinf, -largest if neginf is None else neginf
    return select(ops, [a != a, a >= math.inf, a <= -math.inf], [nan, above, below], a)


def select(ops: Primitives[A], masks: Sequence[A], choices: Sequence[A | float], default: A) -> A:
    """The choice of the first mask that holds."""
    for mask, choice in reversed(list(zip(masks, choices, strict=True))):
        default = ops.where(mask, choice, default)
    return default
