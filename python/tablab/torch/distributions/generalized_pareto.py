"""The distribution of excesses over a high threshold."""

from __future__ import annotations

import math
from typing import ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.utils import broadcast_all


class GeneralizedPareto(Distribution):
    """The excess over a high threshold, with `concentration` for its tail's shape."""

    has_rsample = True
    arg_constraints: ClassVar = {
        "loc": constraints.real,
        "scale": constraints.positive,
        "concentration": constraints.real,
    }

    def __init__(
        self,
        loc: Tensor | float,
        scale: Tensor | float,
        concentration: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.loc, self.scale, self.concentration = broadcast_all(loc, scale, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def support(self) -> constraints.Constraint:
        end = torch.where(
            self.concentration < 0, self.loc - self.scale / self.concentration, math.inf
        )
        return constraints.interval(self.loc, end)

    @property
    def mean(self) -> Tensor:
        is_heavy = self.concentration >= 1
        excess = self.scale / (1 - self.concentration.masked_fill(is_heavy, 0))
        return (self.loc + excess).masked_fill(is_heavy, math.nan)

    @property
    def variance(self) -> Tensor:
        is_heavy = self.concentration >= 0.5
        shape = self.concentration.masked_fill(is_heavy, 0)
        return (self.scale**2 / ((1 - shape) ** 2 * (1 - 2 * shape))).masked_fill(
            is_heavy, math.nan
        )

    @property
    def mode(self) -> Tensor:
        return self.loc

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(self.loc.new_empty(self._extended_shape(sample_shape)).uniform_())

    def log_survival_function(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        z, shape = (value - self.loc) / self.scale, self.concentration
        safe = shape.masked_fill(shape == 0, 1)
        return -torch.where(shape == 0, z * (1 - shape * z / 2), (safe * z).log1p() / safe)

    def log_prob(self, value: Tensor) -> Tensor:
        return (1 + self.concentration) * self.log_survival_function(value) - self.scale.log()

    def cdf(self, value: Tensor) -> Tensor:
        return -self.log_survival_function(value).expm1()

    def log_cdf(self, value: Tensor) -> Tensor:
        return self.cdf(value).log()

    def icdf(self, value: Tensor) -> Tensor:
        z, shape = -(-value).log1p(), self.concentration
        safe = shape.masked_fill(shape == 0, 1)
        excess = torch.where(shape == 0, z * (1 + shape * z / 2), (safe * z).expm1() / safe)
        return self.loc + self.scale * excess

    def entropy(self) -> Tensor:
        return self.scale.log() + self.concentration + 1
