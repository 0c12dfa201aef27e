"""Families that shift and stretch one standard shape."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.utils import broadcast_all

__all__ = ["Cauchy", "Gumbel", "HalfCauchy", "HalfNormal", "Laplace"]


class LocationScale(Distribution):
    """Subclasses describe the shape at location 0 and scale 1."""

    has_rsample = True
    arg_constraints: ClassVar = {"loc": constraints.real, "scale": constraints.positive}
    support: Any = constraints.real
    _standard_mean = 0.0
    _standard_variance: float
    _standard_entropy: float

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, validate_args=validate_args)

    def _fill(self, blank: Tensor) -> Tensor:
        raise NotImplementedError

    def _log_density(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _cumulative(self, z: Tensor) -> Tensor:
        raise NotImplementedError

    def _quantile(self, p: Tensor) -> Tensor:
        raise NotImplementedError

    @property
    def mean(self) -> Tensor:
        return self.loc + self.scale * self._standard_mean if self._standard_mean else self.loc

    @property
    def mode(self) -> Tensor:
        return self.loc

    @property
    def variance(self) -> Tensor:
        return self.scale**2 * self._standard_variance

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return (
            self.loc
            + self._fill(self.loc.new_empty(self._extended_shape(sample_shape))) * self.scale
        )

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._log_density((value - self.loc) / self.scale) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self._cumulative((value - self.loc) / self.scale)

    def icdf(self, value: Tensor) -> Tensor:
        return self.loc + self.scale * self._quantile(value)

    def entropy(self) -> Tensor:
        return self.scale.log() + self._standard_entropy


class Laplace(LocationScale):
    """A density that falls exponentially on both sides of `loc`."""

    _standard_variance = 2.0
    _standard_entropy = 1 + math.log(2)

    def _fill(self, blank: Tensor) -> Tensor:
        signed = blank.uniform_(torch.finfo(blank.dtype).eps - 1, 1)
        return -signed.sign() * torch.log1p(-signed.abs())

    def _log_density(self, z: Tensor) -> Tensor:
        return -z.abs() - math.log(2)

    def _cumulative(self, z: Tensor) -> Tensor:
        return 0.5 - 0.5 * z.sign() * torch.expm1(-z.abs())

    def _quantile(self, p: Tensor) -> Tensor:
        return -(p - 0.5).sign() * torch.log1p(-2 * (p - 0.5).abs())


class Cauchy(LocationScale):
    """A bell with the median `loc`, and tails too heavy for a mean."""

    _standard_mean = math.nan
    _standard_variance = math.inf
    _standard_entropy = math.log(4 * math.pi)

    def _fill(self, blank: Tensor) -> Tensor:
        return blank.cauchy_()

    def _log_density(self, z: Tensor) -> Tensor:
        return -torch.log1p(z**2) - math.log(math.pi)

    def _cumulative(self, z: Tensor) -> Tensor:
        return z.atan() / math.pi + 0.5

    def _quantile(self, p: Tensor) -> Tensor:
        return torch.tan(math.pi * (p - 0.5))


class Gumbel(LocationScale):
    """The limit of the largest of many samples, with the mode `loc`."""

    _standard_mean = np.euler_gamma
    _standard_variance = math.pi**2 / 6
    _standard_entropy = 1 + np.euler_gamma

    def _fill(self, blank: Tensor) -> Tensor:
        limits = torch.finfo(blank.dtype)
        return self._quantile(blank.uniform_() * (1 - limits.eps) + limits.tiny)

    def _log_density(self, z: Tensor) -> Tensor:
        return -z - torch.exp(-z)

    def _cumulative(self, z: Tensor) -> Tensor:
        return torch.exp(-torch.exp(-z))

    def _quantile(self, p: Tensor) -> Tensor:
        return -torch.log(-p.log())


class _Folded(LocationScale):
    """The magnitude of a sample that is centred on zero."""

    arg_constraints: ClassVar = {"scale": constraints.positive}
    support = constraints.nonnegative
    _unfolded: Callable[..., Distribution]

    def __init__(self, scale: Any, validate_args: bool | None = None) -> None:
        super().__init__(0.0, scale, validate_args)

    @property
    def base_dist(self) -> Distribution:
        """The one that is folded."""
        return self._unfolded(self.loc, self.scale, validate_args=False)


class HalfNormal(_Folded):
    """The magnitude of `Normal(0, scale)`."""

    _unfolded = staticmethod(lambda *args, **kwargs: torch.distributions.Normal(*args, **kwargs))
    _standard_mean = math.sqrt(2 / math.pi)
    _standard_variance = 1 - 2 / math.pi
    _standard_entropy = 0.5 + 0.5 * math.log(math.pi / 2)

    def _fill(self, blank: Tensor) -> Tensor:
        return blank.normal_().abs()

    def _log_density(self, z: Tensor) -> Tensor:
        return (-(z**2) / 2 + 0.5 * math.log(2 / math.pi)).masked_fill(z < 0, -math.inf)

    def _cumulative(self, z: Tensor) -> Tensor:
        return torch.erf(z / math.sqrt(2))

    def _quantile(self, p: Tensor) -> Tensor:
        return torch.erfinv(p) * math.sqrt(2)


class HalfCauchy(_Folded):
    """The magnitude of `Cauchy(0, scale)`."""

    _unfolded = Cauchy
    _standard_mean = _standard_variance = math.inf
    _standard_entropy = math.log(2 * math.pi)

    def _fill(self, blank: Tensor) -> Tensor:
        return blank.cauchy_().abs()

    def _log_density(self, z: Tensor) -> Tensor:
        return (math.log(2 / math.pi) - torch.log1p(z**2)).masked_fill(z < 0, -math.inf)

    def _cumulative(self, z: Tensor) -> Tensor:
        return z.atan() * (2 / math.pi)

    def _quantile(self, p: Tensor) -> Tensor:
        return torch.tan(p * (math.pi / 2))
