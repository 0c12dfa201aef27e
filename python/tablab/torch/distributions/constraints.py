"""The sets in which parameters and samples must lie."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor

_Bound = Tensor | float


class Constraint:
    is_discrete = False
    event_dim = 0

    def check(self, value: Tensor) -> Tensor:
        """Whether each event lies in the set."""
        raise NotImplementedError

    def __repr__(self) -> str:
        """Tensors are not spelled out, since that would read the GPU."""
        name = "".join(word[:1].upper() + word[1:] for word in type(self).__name__.split("_"))
        shown = {key: "tensor" if isinstance(x, Tensor) else x for key, x in vars(self).items()}
        return f"{name}({', '.join(f'{key}={value}' for key, value in shown.items())})"


def _fixed(
    name: str, test: Callable[[Tensor], Tensor], event_dim: int = 0, discrete: bool = False
) -> Constraint:
    """A constraint with no settings. Libraries register, extend and pickle it by its class."""
    members = {"check": staticmethod(test), "event_dim": event_dim, "is_discrete": discrete}
    kind = globals()[f"_{name}"] = type(f"_{name}", (Constraint,), members)
    constraint: Constraint = kind()
    return constraint


class _Dependent(Constraint):
    """A set that depends on other parameters, and so cannot be checked alone."""

    def __init__(self, *, is_discrete: bool = False, event_dim: int = 0) -> None:
        self.is_discrete, self.event_dim = is_discrete, event_dim

    def __call__(self, *, is_discrete: bool = False, event_dim: int = 0) -> _Dependent:
        return _Dependent(is_discrete=is_discrete, event_dim=event_dim)

    def check(self, value: Tensor) -> Tensor:
        raise ValueError("Cannot determine validity of dependent constraint")


class _DependentProperty(property, Constraint):
    pass


def dependent_property(
    fn: Callable[[Any], Constraint] | None = None, *, is_discrete: bool = False, event_dim: int = 0
) -> Any:
    """A property whose value is a constraint, and which on the class is a dependent one."""
    if fn is None:
        return lambda fn: dependent_property(fn, is_discrete=is_discrete, event_dim=event_dim)
    made = _DependentProperty(fn)
    made.is_discrete, made.event_dim = is_discrete, event_dim
    return made


def is_dependent(constraint: object) -> bool:
    return isinstance(constraint, (_Dependent, _DependentProperty))


class greater_than(Constraint):
    def __init__(self, lower_bound: _Bound) -> None:
        self.lower_bound = lower_bound

    def check(self, value: Tensor) -> Tensor:
        return value > self.lower_bound


class greater_than_eq(greater_than):
    def check(self, value: Tensor) -> Tensor:
        return value >= self.lower_bound


class less_than(Constraint):
    def __init__(self, upper_bound: _Bound) -> None:
        self.upper_bound = upper_bound

    def check(self, value: Tensor) -> Tensor:
        return value < self.upper_bound


class interval(Constraint):
    def __init__(self, lower_bound: _Bound, upper_bound: _Bound) -> None:
        self.lower_bound, self.upper_bound = lower_bound, upper_bound

    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value <= self.upper_bound)


class half_open_interval(interval):
    def check(self, value: Tensor) -> Tensor:
        return (value >= self.lower_bound) & (value < self.upper_bound)


class integer_interval(interval):
    is_discrete = True

    def check(self, value: Tensor) -> Tensor:
        is_within = super().check(value)
        return (value % 1 == 0) & is_within if value.is_floating_point() else is_within


class multinomial(less_than):
    is_discrete, event_dim = True, 1

    def check(self, value: Tensor) -> Tensor:
        return (value >= 0).all(-1) & (value.sum(-1) <= self.upper_bound)


class independent(Constraint):
    def __init__(self, base_constraint: Constraint, reinterpreted_batch_ndims: int) -> None:
        self.base_constraint = base_constraint
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.event_dim = base_constraint.event_dim + reinterpreted_batch_ndims
        self.is_discrete = base_constraint.is_discrete

    def check(self, value: Tensor) -> Tensor:
        passed = self.base_constraint.check(value)
        for _ in range(self.reinterpreted_batch_ndims):
            passed = passed.all(-1)
        return passed

    def __repr__(self) -> str:
        return f"IndependentConstraint({self.base_constraint}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamilyConstraint(Constraint):
    """Within the set of every component."""

    def __init__(self, base_constraint: Constraint) -> None:
        self.base_constraint = base_constraint
        self.event_dim, self.is_discrete = base_constraint.event_dim, base_constraint.is_discrete

    def check(self, value: Tensor) -> Tensor:
        return self.base_constraint.check(value.unsqueeze(-1 - self.event_dim)).all(-1)


class stack(Constraint):
    """One constraint for each index along `dim`."""

    def __init__(self, cseq: Sequence[Constraint], dim: int = 0) -> None:
        self.cseq, self.dim = list(cseq), dim
        self.is_discrete = any(each.is_discrete for each in cseq)
        self.event_dim = max(each.event_dim for each in cseq)

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.unbind(self.dim), strict=True)
        return torch.stack([each.check(part) for each, part in pairs], self.dim)


class cat(stack):
    """One constraint for each stretch along `dim`."""

    def __init__(
        self, cseq: Sequence[Constraint], dim: int = 0, lengths: Sequence[int] | None = None
    ) -> None:
        super().__init__(cseq, dim)
        self.lengths = [1] * len(self.cseq) if lengths is None else list(lengths)

    def check(self, value: Tensor) -> Tensor:
        pairs = zip(self.cseq, value.split(self.lengths, self.dim), strict=True)
        return torch.cat([each.check(part) for each, part in pairs], self.dim)


def _is_square(matrix: Tensor) -> Tensor:
    verdict = matrix.shape[-2] == matrix.shape[-1]
    return matrix.new_full(matrix.shape[:-2], verdict, dtype=torch.bool)


def _is_symmetric(matrix: Tensor) -> Tensor:
    if matrix.shape[-2] != matrix.shape[-1]:
        return _is_square(matrix)
    return torch.isclose(matrix, matrix.mT, atol=1e-6).all((-2, -1))


def _is_lower_triangular(matrix: Tensor) -> Tensor:
    return (matrix.tril() == matrix).all((-2, -1))


def _is_lower_cholesky(matrix: Tensor) -> Tensor:
    return _is_lower_triangular(matrix) & (matrix.diagonal(0, -2, -1) > 0).all(-1)


def _is_correlation_cholesky(matrix: Tensor) -> Tensor:
    tolerance = 10 * matrix.shape[-1] * torch.finfo(matrix.dtype).eps
    has_unit_rows: Tensor = ((matrix.norm(dim=-1) - 1).abs() <= tolerance).all(-1)
    return _is_lower_cholesky(matrix) & has_unit_rows


def _is_positive_definite(matrix: Tensor) -> Tensor:
    verdict: Tensor = torch.linalg.cholesky_ex(matrix.detach())[1] == 0
    return _is_symmetric(matrix) & verdict


def _is_positive_semidefinite(matrix: Tensor) -> Tensor:
    verdict: Tensor = (torch.linalg.eigvalsh(matrix.detach()) >= 0).all(-1)
    return _is_symmetric(matrix) & verdict


dependent = _Dependent()
real = _fixed("Real", lambda x: x == x)
real_vector = independent(real, 1)
positive = greater_than(0.0)
nonnegative = greater_than_eq(0.0)
unit_interval = interval(0.0, 1.0)
boolean = _fixed("Boolean", lambda x: (x == 0) | (x == 1), discrete=True)
nonnegative_integer = integer_interval(0, float("inf"))
positive_integer = integer_interval(1, float("inf"))
simplex = _fixed("Simplex", lambda x: (x >= 0).all(-1) & ((x.sum(-1) - 1).abs() < 1e-6), 1)
one_hot = _fixed("OneHot", lambda x: boolean.check(x).all(-1) & (x.sum(-1) == 1), 1, True)
square = _fixed("Square", _is_square, 2)
symmetric = _fixed("Symmetric", _is_symmetric, 2)
lower_triangular = _fixed("LowerTriangular", _is_lower_triangular, 2)
lower_cholesky = _fixed("LowerCholesky", _is_lower_cholesky, 2)
corr_cholesky = _fixed("CorrCholesky", _is_correlation_cholesky, 2)
positive_definite = _fixed("PositiveDefinite", _is_positive_definite, 2)
positive_semidefinite = _fixed("PositiveSemidefinite", _is_positive_semidefinite, 2)

__all__ = [
    name
    for name, value in list(globals().items())
    if name[0] != "_" and getattr(value, "__module__", None) == __name__
]
