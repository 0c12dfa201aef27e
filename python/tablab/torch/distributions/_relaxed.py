"""Differentiable stand-ins for discrete samples (Maddison et al., 2017; Jang et al., 2017)."""

from __future__ import annotations

import math
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.bernoulli import Trial
from tablab.torch.distributions.categorical import OverClasses
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.transformed_distribution import TransformedDistribution
from tablab.torch.distributions.transforms import ExpTransform, SigmoidTransform, Transform
from tablab.torch.distributions.utils import clamp_probs, probs_to_logits

__all__ = ["RelaxedBernoulli", "RelaxedOneHotCategorical"]


class _InLogarithms(Distribution):
    """It comes before the base class that takes `probs` and `logits`."""

    has_rsample = True
    _unbatched = ("temperature",)

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        self.temperature = temperature
        super().__init__(probs, logits, validate_args)


class LogitRelaxedBernoulli(_InLogarithms, Trial):
    """The logit of a `RelaxedBernoulli`, which does not round to 0 or 1."""

    support = constraints.real

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        uniform = self.probs.new_empty(self._extended_shape(sample_shape)).uniform_()
        odds = probs_to_logits(uniform, True) + probs_to_logits(self.probs, True)
        return odds / self.temperature

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        noise = self.logits - value * self.temperature
        return noise - 2 * torch.nn.functional.softplus(noise) + _log(self.temperature)


class ExpRelaxedCategorical(_InLogarithms, OverClasses):
    """The logarithm of a `RelaxedOneHotCategorical`, which does not underflow."""

    support = constraints.real_vector

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        uniform = self.logits.new_empty(self._extended_shape(sample_shape)).uniform_()
        gumbel = -(-clamp_probs(uniform).log()).log()
        return torch.log_softmax((self.logits + gumbel) / self.temperature, -1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        classes: int = self._num_events
        normaliser = math.lgamma(classes) + (classes - 1) * _log(self.temperature)
        return (self.logits - value * self.temperature).log_softmax(-1).sum(-1) + normaliser


class _Relaxed(TransformedDistribution):
    _base: type[_InLogarithms]
    _transform: type[Transform]

    def __init__(
        self,
        temperature: Tensor | float,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        base = self._base(temperature, probs, logits, validate_args)
        super().__init__(base, self._transform(), validate_args)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "base_dist" not in state:
            # A stored one may hold its parameters itself. The first was the one given.
            given = next(name for name in state if name in ("probs", "logits"))
            checks = state.get("_validate_args")
            made = type(self)(state["temperature"], validate_args=checks, **{given: state[given]})
            state = {**state, **vars(made)}
        vars(self).update(state)

    def __getattr__(self, name: str) -> Tensor:
        if name not in ("temperature", "probs", "logits"):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        value: Tensor = getattr(self.base_dist, name)
        return value


class RelaxedBernoulli(_Relaxed):
    """A differentiable `Bernoulli`, which it nears as `temperature` falls."""

    _base, _transform = LogitRelaxedBernoulli, SigmoidTransform
    arg_constraints = Trial.arg_constraints
    support = constraints.unit_interval


class RelaxedOneHotCategorical(_Relaxed):
    """A differentiable `OneHotCategorical`, which it nears as `temperature` falls."""

    _base, _transform = ExpRelaxedCategorical, ExpTransform
    arg_constraints = OverClasses.arg_constraints
    support = constraints.simplex


def _log(temperature: Tensor | float) -> Tensor | float:
    return temperature.log() if isinstance(temperature, Tensor) else math.log(temperature)
