"""Families whose samples are powers or exponentials of a simpler sample."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions._gamma import Beta, Exponential, Gamma
from tablab.torch.distributions.transformed_distribution import TransformedDistribution
from tablab.torch.distributions.transforms import AffineTransform, ExpTransform, PowerTransform
from tablab.torch.distributions.uniform import Uniform
from tablab.torch.distributions.utils import broadcast_all

__all__ = ["InverseGamma", "Kumaraswamy", "Pareto", "Weibull"]


class _WithMoments(TransformedDistribution):
    def _moment(self, order: int) -> Tensor:
        raise NotImplementedError

    @property
    def mean(self) -> Tensor:
        return self._moment(1)

    @property
    def variance(self) -> Tensor:
        return self._moment(2) - self._moment(1) ** 2


class Weibull(_WithMoments):
    """A lifetime whose hazard is a power of time."""

    arg_constraints: ClassVar = dict.fromkeys(("scale", "concentration"), constraints.positive)
    support = constraints.positive

    def __init__(self, scale: Any, concentration: Any, validate_args: bool | None = None) -> None:
        self.scale, self.concentration = broadcast_all(scale, concentration)
        steps = [PowerTransform(1 / self.concentration), AffineTransform(0, self.scale)]
        super().__init__(Exponential(torch.ones_like(self.scale), False), steps, validate_args)

    def _moment(self, order: int) -> Tensor:
        return self.scale**order * torch.lgamma(1 + order / self.concentration).exp()

    @property
    def mode(self) -> Tensor:
        return self.scale * (1 - 1 / self.concentration) ** (1 / self.concentration)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return (1 - 1 / shape) * np.euler_gamma + (self.scale / shape).log() + 1


class Pareto(TransformedDistribution):
    """A power law above `scale`, with the exponent `alpha`."""

    arg_constraints: ClassVar = dict.fromkeys(("alpha", "scale"), constraints.positive)

    def __init__(self, scale: Any, alpha: Any, validate_args: bool | None = None) -> None:
        self.scale, self.alpha = broadcast_all(scale, alpha)
        steps = [ExpTransform(), AffineTransform(0, self.scale)]
        super().__init__(Exponential(self.alpha, False), steps, validate_args)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.greater_than_eq(self.scale)

    @property
    def mean(self) -> Tensor:
        return self.scale * self.alpha / (self.alpha - 1).clamp(min=0)

    @property
    def variance(self) -> Tensor:
        return self.mean**2 / (self.alpha * (self.alpha - 2).clamp(min=0))

    @property
    def mode(self) -> Tensor:
        return self.scale

    def entropy(self) -> Tensor:
        return (self.scale / self.alpha).log() + 1 / self.alpha + 1


class InverseGamma(TransformedDistribution):
    """The reciprocal of `Gamma(concentration, rate)`."""

    arg_constraints = Gamma.arg_constraints

    def __init__(self, concentration: Any, rate: Any, validate_args: bool | None = None) -> None:
        gamma = Gamma(concentration, rate, False)
        self.concentration, self.rate = gamma.concentration, gamma.rate
        super().__init__(gamma, PowerTransform(self.rate.new_full((), -1)), validate_args)

    @property
    def mean(self) -> Tensor:
        return torch.where(self.concentration > 1, self.rate / (self.concentration - 1), math.inf)

    @property
    def variance(self) -> Tensor:
        shape = self.concentration
        return torch.where(shape > 2, self.mean**2 / (shape - 2), math.inf)

    @property
    def mode(self) -> Tensor:
        return self.rate / (self.concentration + 1)

    def entropy(self) -> Tensor:
        shape = self.concentration
        return shape + self.rate.log() + torch.lgamma(shape) - (1 + shape) * torch.digamma(shape)


class Kumaraswamy(_WithMoments):
    """Like `Beta`, but with a closed form for its CDF."""

    arg_constraints = Beta.arg_constraints
    support = constraints.unit_interval

    def __init__(
        self,
        concentration1: Tensor | float,
        concentration0: Tensor | float,
        validate_args: bool | None = None,
    ) -> None:
        self.concentration1, self.concentration0 = a, b = broadcast_all(
            concentration1, concentration0
        )
        steps = [PowerTransform(1 / b), AffineTransform(1.0, -1.0), PowerTransform(1 / a)]
        super().__init__(Uniform(torch.zeros_like(a), 1, False), steps, validate_args)

    def _moment(self, order: int) -> Tensor:
        first, b = 1 + order / self.concentration1, self.concentration0
        return b * (first.lgamma() + b.lgamma() - (first + b).lgamma()).exp()

    @property
    def mode(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return (((a - 1) / (a * b - 1)) ** (1 / a)).masked_fill((a < 1) | (b < 1), math.nan)

    def entropy(self) -> Tensor:
        a, b = self.concentration1, self.concentration0
        return 1 - 1 / b + (1 - 1 / a) * ((b + 1).digamma() + np.euler_gamma) - (a * b).log()
