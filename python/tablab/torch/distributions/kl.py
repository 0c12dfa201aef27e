"""Kullback-Leibler divergences in closed form."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, TypeVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions._combined import Independent
from tablab.torch.distributions._counts import Binomial, Geometric, Poisson
from tablab.torch.distributions._gamma import Beta, Dirichlet, Exponential, Gamma, _log_beta
from tablab.torch.distributions._location_scale import Cauchy, HalfCauchy, HalfNormal, Laplace
from tablab.torch.distributions.bernoulli import Bernoulli, Trial
from tablab.torch.distributions.categorical import Categorical, OneHotCategorical
from tablab.torch.distributions.distribution import Distribution
from tablab.torch.distributions.exp_family import ExponentialFamily
from tablab.torch.distributions.multivariate_normal import NormalVectors
from tablab.torch.distributions.normal import Normal
from tablab.torch.distributions.transformed_distribution import LogNormal, TransformedDistribution
from tablab.torch.distributions.uniform import Uniform
from tablab.torch.distributions.utils import _sum_rightmost
from tablab.torch.distributions.wishart import Wishart

__all__ = ["kl_divergence", "register_kl"]

_Formula = TypeVar("_Formula", bound=Callable[[Any, Any], Tensor])
_formulas: dict[tuple[type, type], Callable[[Any, Any], Tensor]] = {}


def register_kl(type_p: type, type_q: type) -> Callable[[_Formula], _Formula]:
    def register(formula: _Formula) -> _Formula:
        _formulas[type_p, type_q] = formula
        return formula

    return register


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    for type_p in type(p).__mro__:
        for type_q in type(q).__mro__:
            if formula := _formulas.get((type_p, type_q)):
                return formula(p, q)
    raise NotImplementedError(
        f"No KL(p || q) is implemented for p type {type(p).__name__} and q type {type(q).__name__}"
    )


@register_kl(Normal, Normal)
@register_kl(LogNormal, LogNormal)
@register_kl(HalfNormal, HalfNormal)
def _normal(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale) ** 2
    return 0.5 * (ratio + ((p.loc - q.loc) / q.scale) ** 2 - 1 - ratio.log())


@register_kl(NormalVectors, NormalVectors)
def _multivariate_normal(p: NormalVectors, q: NormalVectors) -> Tensor:
    spread = p._spread_under(q) + q._whitened_square((p.loc - q.loc).unsqueeze(-1))
    return 0.5 * spread + q._log_normaliser() - p.entropy()


@register_kl(Laplace, Laplace)
def _laplace(p: Laplace, q: Laplace) -> Tensor:
    ratio, gap = p.scale / q.scale, (p.loc - q.loc).abs()
    return gap / q.scale + ratio * torch.exp(-gap / p.scale) - ratio.log() - 1


@register_kl(Uniform, Uniform)
def _uniform(p: Uniform, q: Uniform) -> Tensor:
    return (q.entropy() - p.entropy()).masked_fill((q.low > p.low) | (q.high < p.high), math.inf)


def _of_one_trial(p: Trial, q: Trial) -> Tensor:
    """By log ratios, since a difference of entropies would cancel all digits of a small chance."""
    log_sigmoid = torch.nn.functional.logsigmoid
    hit, miss = (log_sigmoid(sign * p.logits) - log_sigmoid(sign * q.logits) for sign in (1, -1))
    hit, miss = torch.where(p.probs == 0, 0, hit), torch.where(p.probs == 1, 0, miss)
    return p.probs * hit + (1 - p.probs) * miss


@register_kl(Bernoulli, Bernoulli)
def _bernoulli(p: Bernoulli, q: Bernoulli) -> Tensor:
    impossible = ((q.probs == 0) & (p.probs > 0)) | ((q.probs == 1) & (p.probs < 1))
    return _of_one_trial(p, q).masked_fill(impossible, math.inf)


@register_kl(Categorical, Categorical)
@register_kl(OneHotCategorical, OneHotCategorical)
def _categorical(p: Categorical, q: Categorical) -> Tensor:
    terms = p.probs * (p.logits - q.logits).masked_fill(p.probs == 0, 0)
    return terms.masked_fill((q.probs == 0) & (p.probs > 0), math.inf).sum(-1)


@register_kl(Poisson, Poisson)
def _poisson(p: Poisson, q: Poisson) -> Tensor:
    return p.rate * (p.rate.log() - q.rate.log()) + q.rate - p.rate


@register_kl(Exponential, Exponential)
def _exponential(p: Exponential, q: Exponential) -> Tensor:
    ratio = q.rate / p.rate
    return ratio - ratio.log() - 1


@register_kl(Gamma, Gamma)
def _gamma(p: Gamma, q: Gamma) -> Tensor:
    own, other = p.concentration, q.concentration
    shapes = (own - other) * torch.digamma(own) + torch.lgamma(other) - torch.lgamma(own)
    return shapes + other * torch.log(p.rate / q.rate) + own * (q.rate / p.rate - 1)


@register_kl(Dirichlet, Dirichlet)
def _dirichlet(p: Dirichlet, q: Dirichlet) -> Tensor:
    shift = ((p.concentration - q.concentration) * p._mean_log()).sum(-1)
    return shift + _log_beta(q.concentration) - _log_beta(p.concentration)


@register_kl(Beta, Beta)
def _beta(p: Beta, q: Beta) -> Tensor:
    """Either may be made of numbers, and so lie on the CPU."""
    place = (p if p.concentration1.dim() else q).concentration1.device
    return _dirichlet(*[Dirichlet(x._dirichlet.concentration.to(place), False) for x in (p, q)])


@register_kl(Independent, Independent)
def _independent(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise NotImplementedError("KL needs equal reinterpreted_batch_ndims")
    return _sum_rightmost(kl_divergence(p.base_dist, q.base_dist), p.reinterpreted_batch_ndims)


@register_kl(Wishart, Wishart)
def _wishart(p: Wishart, q: Wishart) -> Tensor:
    size = p._size
    gammas = torch.mvlgamma(q.df / 2, size) - torch.mvlgamma(p.df / 2, size)
    spread = p.df * (p._vectors._spread_under(q._vectors) - size) + (p.df - q.df) * p._digammas()
    return q.df * (q._log_scale() - p._log_scale()) + gammas + spread / 2


@register_kl(Cauchy, Cauchy)
@register_kl(HalfCauchy, HalfCauchy)
def _cauchy(p: Cauchy, q: Cauchy) -> Tensor:
    return (((p.scale + q.scale) ** 2 + (p.loc - q.loc) ** 2) / (4 * p.scale * q.scale)).log()


@register_kl(Geometric, Geometric)
def _geometric(p: Geometric, q: Geometric) -> Tensor:
    return -p.entropy() - (-q.probs).log1p() * p.mean - q.probs.log()


@register_kl(Binomial, Binomial)
def _binomial(p: Binomial, q: Binomial) -> Tensor:
    if (p.total_count < q.total_count).any():
        raise NotImplementedError("KL between Binomials where q.total_count > p.total_count")
    return (p.total_count * _of_one_trial(p, q)).masked_fill(
        p.total_count > q.total_count, math.inf
    )


@register_kl(TransformedDistribution, TransformedDistribution)
def _transformed(p: TransformedDistribution, q: TransformedDistribution) -> Tensor:
    if p.transforms != q.transforms or p.event_shape != q.event_shape:
        raise NotImplementedError("KL needs equal transforms and event shapes")
    return kl_divergence(p.base_dist, q.base_dist)


@register_kl(ExponentialFamily, ExponentialFamily)
def _exponential_family(p: ExponentialFamily, q: ExponentialFamily) -> Tensor:
    if type(p) is not type(q):
        raise NotImplementedError("KL between different exponential families")
    steps = [b - a for a, b in zip(p._natural_params, q._natural_params, strict=True)]
    return q._log_normalizer(*q._natural_params) - p._tangent(steps)
