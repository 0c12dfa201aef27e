"""A method's table as WGSL expressions, for both kinds of kernel."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tablab.sim._device.lowering import text
from tablab.sim._methods import Method, Row, Table
from tablab.sim._problem import MAX_FACTOR, MIN_FACTOR, SAFETY, Ending

# Gives the name of one element of the slope of a stage.
Slopes = Callable[[int], str]


def _weighted(weights: Row, slope: Slopes, scale: str = "h") -> str:
    """`scale * sum(weights[j] * slope(j))`, with the first weight moved out of the sum.

    The product with `scale` is then shared by all states, as in a hand-written kernel.
    """
    used = [(j, weight) for j, weight in enumerate(weights) if weight]
    if not used:
        return "0.0"
    first = used[0][1]
    terms = [slope(j) if w == first else f"{text(w / first)} * {slope(j)}" for j, w in used]
    return f"({scale} * {text(float(first))}) * ({' + '.join(terms)})"


def _weighted_differences(weights: Row, slope: Slopes) -> str:
    """The same sum, for large weights of both signs.

    Rounded to float32 their total is off by a few ULP, which would make time run fast or slow.
    """
    terms = [f"{text(round(float(sum(weights)), 12))} * {slope(0)}"]
    terms += [f"{text(w)} * ({slope(j)} - {slope(0)})" for j, w in enumerate(weights) if j and w]
    return f"h * ({' + '.join(terms)})"


def _dense(table: Table, slope: Slopes) -> str:
    """The change at `fraction` of the step, over h.

    The weights are large and of both signs, so they are applied to differences of the slopes.
    """
    terms = [f"{_polynomial(np.sum(table.dense, 0).tolist())} * {slope(0)}"]
    for j, row in enumerate(table.dense):
        if j and any(row):
            terms.append(f"{_polynomial(row)} * ({slope(j)} - {slope(0)})")
    return " + ".join(terms)


def _polynomial(coefficients: Row) -> str:
    expression = "0.0"
    for coefficient in reversed(coefficients):
        expression = f"fraction * ({text(round(float(coefficient), 12))} + {expression})"
    return f"({expression})"


def template_values(method: Method, is_wide: bool) -> dict[str, object]:
    is_mixed = not method.rosenbrock and min(method.tables[0].b) < 0
    return {
        "method": method,
        "is_wide": is_wide,
        "endings": list(Ending),
        "safety": SAFETY,
        "min_factor": MIN_FACTOR,
        "max_factor": MAX_FACTOR,
        "weighted": _weighted_differences if is_mixed else _weighted,
        "dense": _dense,
        "text": text,
    }
