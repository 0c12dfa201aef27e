"""Divergences between different families.

Each is p's mean of minus q's log density, less p's entropy. That takes only a few of p's moments.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions._counts import Binomial, Poisson
from tablab.torch.distributions._gamma import Beta, Exponential, Gamma, _log_beta
from tablab.torch.distributions._location_scale import Gumbel, Laplace
from tablab.torch.distributions._powers import Pareto
from tablab.torch.distributions.bernoulli import Bernoulli
from tablab.torch.distributions.continuous_bernoulli import ContinuousBernoulli
from tablab.torch.distributions.distribution import Distribution
from tablab.torch.distributions.kl import register_kl
from tablab.torch.distributions.normal import HALF_LOG_TWO_PI, Normal
from tablab.torch.distributions.uniform import Uniform

_CrossEntropy = Callable[[Any, Any], Tensor]
_ON_THE_UNIT_INTERVAL = Beta, ContinuousBernoulli
_ON_THE_LINE = Gumbel, Laplace, Normal


def _cross_entropy(of: tuple[type, ...], under: type) -> Callable[[_CrossEntropy], _CrossEntropy]:
    def register(formula: _CrossEntropy) -> _CrossEntropy:
        def divergence(p: Distribution, q: Distribution) -> Tensor:
            cross = formula(p, q)
            return torch.where(cross == math.inf, math.inf, cross - p.entropy())

        for family in of:
            register_kl(family, under)(divergence)
        return formula

    return register


def _within(result: Tensor, p: Distribution, low: Tensor | float, high: Tensor | float) -> Tensor:
    """Infinite where p reaches outside these bounds."""
    ends: Any = p.support
    is_outside = (ends.lower_bound < low) | (getattr(ends, "upper_bound", math.inf) > high)
    return torch.where(torch.as_tensor(is_outside, device=result.device), math.inf, result)


def _mean_log_between(low: Tensor, high: Tensor) -> Tensor:
    return (torch.xlogy(high, high) - torch.xlogy(low, low)) / (high - low) - 1


def _mean_log(p: Beta | Pareto | Uniform) -> Tensor:
    if isinstance(p, Beta):
        return p._dirichlet._mean_log()[..., 0]
    return (
        p.scale.log() + 1 / p.alpha if isinstance(p, Pareto) else _mean_log_between(p.low, p.high)
    )


def _log_mean_decay(p: Gamma | Gumbel | Normal | Uniform, rate: Tensor) -> Tensor:
    """The log of the mean of exp(-rate * (x - mean))."""
    if isinstance(p, Gamma):
        return rate * p.mean - p.concentration * (rate / p.rate).log1p()
    if isinstance(p, Gumbel):
        return (1 + rate * p.scale).lgamma() + rate * p.scale * np.euler_gamma
    if isinstance(p, Normal):
        return (rate * p.scale).square() / 2
    width = rate * (p.high - p.low)
    return width / 2 + (-(-width).expm1() / width).log()


@_cross_entropy((*_ON_THE_UNIT_INTERVAL, Gamma, Gumbel, Laplace, Pareto, Uniform), Normal)
def _normal(p: Distribution, q: Normal) -> Tensor:
    return (p.variance + (p.mean - q.loc) ** 2) / (2 * q.scale**2) + q.scale.log() + HALF_LOG_TWO_PI


@_cross_entropy((*_ON_THE_UNIT_INTERVAL, Pareto, Uniform), Exponential)
def _exponential(p: Distribution, q: Exponential) -> Tensor:
    return _within(q.rate * p.mean - q.rate.log(), p, 0, math.inf)


@_cross_entropy((Beta, Pareto, Uniform), Gamma)
def _gamma(p: Beta | Pareto | Uniform, q: Gamma) -> Tensor:
    normaliser = q.concentration.lgamma() - q.concentration * q.rate.log()
    result = normaliser + q.rate * p.mean - (q.concentration - 1) * _mean_log(p)
    return _within(result, p, 0, math.inf)


@_cross_entropy((Gamma, Gumbel, Normal, Uniform), Gumbel)
def _gumbel(p: Gamma | Gumbel | Normal | Uniform, q: Gumbel) -> Tensor:
    z = (p.mean - q.loc) / q.scale
    return q.scale.log() + z + (_log_mean_decay(p, 1 / q.scale) - z).exp()


@_cross_entropy((*_ON_THE_UNIT_INTERVAL, Uniform), ContinuousBernoulli)
def _continuous_bernoulli(p: Distribution, q: ContinuousBernoulli) -> Tensor:
    return _within(q._log_normaliser() - q.logits * p.mean, p, 0, 1)


@_cross_entropy(_ON_THE_UNIT_INTERVAL, Uniform)
def _uniform(p: Distribution, q: Uniform) -> Tensor:
    return _within(q.entropy(), p, q.low, q.high)


@_cross_entropy((Uniform,), Beta)
def _beta(p: Uniform, q: Beta) -> Tensor:
    ones = (q.concentration1 - 1) * _mean_log(p)
    zeros = (q.concentration0 - 1) * _mean_log_between(1 - p.high, 1 - p.low)
    return _within(_log_beta(q._dirichlet.concentration) - ones - zeros, p, 0, 1)


@_cross_entropy((Pareto, Uniform), Pareto)
def _pareto(p: Pareto | Uniform, q: Pareto) -> Tensor:
    result = (q.alpha + 1) * _mean_log(p) - q.alpha.log() - q.alpha * q.scale.log()
    return _within(result, p, q.scale, math.inf)


@_cross_entropy((Normal,), Laplace)
def _laplace(p: Normal, q: Laplace) -> Tensor:
    z = (p.loc - q.loc) / (p.scale * math.sqrt(2))
    distance = p.scale * math.sqrt(2) * ((-z.square()).exp() / math.sqrt(math.pi) + z * z.erf())
    return (2 * q.scale).log() + distance / q.scale


@_cross_entropy((Bernoulli,), Poisson)
def _poisson(p: Bernoulli, q: Poisson) -> Tensor:
    return q.rate - p.probs * q.rate.log()


def _infinite(p: Distribution, q: Distribution) -> Tensor:
    return torch.full_like(p.mean + q.mean, math.inf)


# Wherever p reaches outside q's support, whatever the parameters.
for _pair in (
    *product((Gamma, Pareto, *_ON_THE_LINE), (Uniform, *_ON_THE_UNIT_INTERVAL)),
    *product((Gamma, *_ON_THE_UNIT_INTERVAL, *_ON_THE_LINE), (Pareto,)),
    *product(_ON_THE_LINE, (Gamma,)),
    *product((Poisson,), (Bernoulli, Binomial)),
):
    register_kl(*_pair)(_infinite)
