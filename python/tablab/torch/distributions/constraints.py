"""The sets in which parameters and samples must lie."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor


class Constraint:
    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        """Whether each event lies in the set."""
        raise NotImplementedError


class _Test(Constraint):
    def __init__(
        self, label: str, test: Callable[[Tensor], Any], event_dim: int = 0, discrete: bool = False
    ) -> None:
        self._label = label
        self._test = test
        self.event_dim = event_dim
        self.is_discrete = discrete

    def check(self, value: Tensor) -> Tensor:
        passed: Tensor = self._test(value)
        return passed

    def __repr__(self) -> str:
        return self._label


def greater_than(lower_bound: Any) -> Constraint:
    return _Test(f"GreaterThan(lower_bound={lower_bound})", lambda x: x > lower_bound)


def greater_than_eq(lower_bound: Any) -> Constraint:
    return _Test(f"GreaterThanEq(lower_bound={lower_bound})", lambda x: x >= lower_bound)


def less_than(upper_bound: Any) -> Constraint:
    return _Test(f"LessThan(upper_bound={upper_bound})", lambda x: x < upper_bound)


def _bounds(lower: Any, upper: Any) -> str:
    """Tensors are not spelled out, since that would read the GPU."""
    lower, upper = ("tensor" if isinstance(end, Tensor) else end for end in (lower, upper))
    return f"(lower_bound={lower}, upper_bound={upper})"


def interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    label = "Interval" + _bounds(lower_bound, upper_bound)
    return _Test(label, lambda x: (x >= lower_bound) & (x <= upper_bound))


def half_open_interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    label = "HalfOpenInterval" + _bounds(lower_bound, upper_bound)
    return _Test(label, lambda x: (x >= lower_bound) & (x < upper_bound))


def integer_interval(lower_bound: Any, upper_bound: Any) -> Constraint:
    label = "IntegerInterval" + _bounds(lower_bound, upper_bound)
    return _Test(
        label, lambda x: (x % 1 == 0) & (x >= lower_bound) & (x <= upper_bound), discrete=True
    )


def independent(base_constraint: Constraint, reinterpreted_batch_ndims: int) -> Constraint:
    def test(value: Tensor) -> Tensor:
        passed = base_constraint.check(value)
        for _ in range(reinterpreted_batch_ndims):
            passed = passed.all(-1)
        return passed

    label = f"IndependentConstraint({base_constraint}, {reinterpreted_batch_ndims})"
    event_dim = base_constraint.event_dim + reinterpreted_batch_ndims
    return _Test(label, test, event_dim, base_constraint.is_discrete)


def _is_lower_cholesky(matrix: Tensor) -> Any:
    return (matrix.tril() == matrix).all(-1).all(-1) & (matrix.diagonal(0, -2, -1) > 0).all(-1)


def _is_positive_definite(matrix: Tensor) -> Any:
    symmetric = torch.isclose(matrix, matrix.mT, atol=1e-6).all(-1).all(-1)
    return symmetric & (torch.linalg.cholesky_ex(matrix.detach())[1] == 0)


real = _Test("Real()", lambda x: ~x.isnan())
real_vector = independent(real, 1)
positive = greater_than(0.0)
nonnegative = greater_than_eq(0.0)
unit_interval = interval(0.0, 1.0)
boolean = _Test("Boolean()", lambda x: (x == 0) | (x == 1), discrete=True)
nonnegative_integer = integer_interval(0, float("inf"))
positive_integer = integer_interval(1, float("inf"))
simplex = _Test("Simplex()", lambda x: (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < 1e-6), 1)
one_hot = _Test("OneHot()", lambda x: boolean.check(x).all(-1) & (x.sum(-1) == 1), 1, True)
lower_cholesky = _Test("LowerCholesky()", _is_lower_cholesky, 2)
positive_definite = _Test("PositiveDefinite()", _is_positive_definite, 2)
