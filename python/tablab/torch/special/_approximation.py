"""Special functions as plain arithmetic, so that they run and fuse on the GPU.

No coefficient is tabulated: each series is fitted on first use to a slow, exact NumPy formula.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._composed.support import widen, with_slopes
from tablab.torch._tensor import Tensor

_FITTED_DEGREE = 63


def is_double(x: Tensor) -> bool:
    return bool(x.dtype == torch.float64)


def polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """Horner's rule. The constant term comes first."""
    total = x * coefficients[-1] + coefficients[-2]
    for coefficient in reversed(coefficients[:-2]):
        total = total * x + coefficient
    return total


class Fitted:
    """A smooth function on an interval, as a Chebyshev series as long as the dtype needs."""

    def __init__(self, exact: Callable[[Any], Any], low: float, high: float) -> None:
        self._exact, self._low, self._high = exact, low, high

    @functools.cached_property
    def _coefficients(self) -> Any:
        count = _FITTED_DEGREE + 1
        angles = np.pi * (np.arange(count) + 0.5) / count
        nodes = self._low + (np.cos(angles) + 1) * (self._high - self._low) / 2
        with np.errstate(under="ignore", over="ignore"):
            values = self._exact(nodes)
        coefficients = np.cos(np.outer(np.arange(count), angles)) @ values * (2 / count)
        coefficients[0] /= 2
        return coefficients

    def __call__(self, x: Tensor) -> Tensor:
        sizes = np.abs(self._coefficients)
        is_needed = sizes > sizes.max() * (4e-15 if is_double(x) else 1e-8)
        terms: list[float] = self._coefficients[
            : max(np.flatnonzero(is_needed)[-1] + 1, 3)
        ].tolist()
        doubled = (x - (self._low + self._high) / 2) * (4 / (self._high - self._low))
        # Clenshaw's recurrence.
        current = doubled * terms[-1] + terms[-2]
        previous: Tensor | float = terms[-1]
        for term in reversed(terms[1:-2]):
            current, previous = doubled * current - previous + term, current
        return doubled * 0.5 * current - previous + terms[0]


def most_precise(x: Tensor) -> Tensor:
    """The CPU has double precision to spare for intermediate values."""
    return x.double() if x.device.type == "cpu" else x


def evaluate(
    name: str,
    formula: Callable[[Tensor], Tensor],
    input: Tensor,
    slope: Callable[[Tensor, Tensor], Tensor] | None = None,
) -> Tensor:
    """Apply a formula. Its derivative is slope(x, result); without one it has no gradient."""
    if input.is_complex():
        raise NotImplementedError(f"{name} is not implemented for complex tensors")
    x, dtype = widen(input)
    with torch.no_grad():
        result = formula(most_precise(x)).to(x.dtype)
    if slope is not None:
        result = with_slopes(f"{name}Backward0", result, (x, slope))
    return result.to(dtype)
