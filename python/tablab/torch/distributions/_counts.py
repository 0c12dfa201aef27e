"""Distributions of counts."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions._gamma import Gamma
from tablab.torch.distributions.bernoulli import Trial, log_likelihood
from tablab.torch.distributions.categorical import OverClasses
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.utils import broadcast_all

__all__ = ["Binomial", "Geometric", "Multinomial", "NegativeBinomial", "Poisson"]


def _log_factorial(count: Tensor) -> Tensor:
    return torch.lgamma(count + 1)


class Poisson(Distribution):
    """The number of events in an interval that has `rate` of them on average."""

    arg_constraints: ClassVar = {"rate": constraints.nonnegative}
    support = constraints.nonnegative_integer

    def __init__(self, rate: Any, validate_args: bool | None = None) -> None:
        (self.rate,) = broadcast_all(rate)
        super().__init__(self.rate.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.rate

    @property
    def variance(self) -> Tensor:
        return self.rate

    @property
    def mode(self) -> Tensor:
        return self.rate.floor()

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return torch.poisson(self.rate.detach().expand(self._extended_shape(sample_shape)))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return torch.xlogy(value, self.rate) - self.rate - _log_factorial(value)


class Geometric(Trial):
    """The number of failures before the first success."""

    support = constraints.nonnegative_integer

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        super().__init__(probs, logits, validate_args)
        if self._validate_args and probs is not None:
            self._require("parameter probs", self.probs, constraints.positive)

    @property
    def mean(self) -> Tensor:
        return 1 / self.probs - 1

    @property
    def variance(self) -> Tensor:
        return self.mean / self.probs

    @property
    def mode(self) -> Tensor:
        return torch.zeros_like(self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        probs = self.probs.detach()
        blank = probs.new_empty(self._extended_shape(sample_shape))
        return (
            blank.uniform_(torch.finfo(probs.dtype).tiny, 1).log() / torch.log1p(-probs)
        ).floor()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        failing = torch.where((value == 0) & (self.probs == 1), 0, self.probs)
        return value * torch.log1p(-failing) + self.probs.log()

    def entropy(self) -> Tensor:
        return -log_likelihood(self.logits, self.probs) / self.probs


class _Trials(Trial):
    def __init__(
        self,
        total_count: Any = 1,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        name, value = self._choose(probs, logits)
        parameter, count = broadcast_all(value, total_count)
        self.total_count = count.to(parameter.dtype)
        super().__init__(**{name: parameter}, validate_args=validate_args)


class NegativeBinomial(_Trials):
    """The number of successes before `total_count` failures."""

    arg_constraints: ClassVar = {
        "total_count": constraints.nonnegative,
        "probs": constraints.half_open_interval(0.0, 1.0),
        "logits": constraints.real,
    }
    support = constraints.nonnegative_integer

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.logits.exp()

    @property
    def variance(self) -> Tensor:
        return self.mean / (-self.logits).sigmoid()

    @property
    def mode(self) -> Tensor:
        return ((self.total_count - 1) * self.logits.exp()).floor().clamp(min=0)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        rates = Gamma(self.total_count, (-self.logits).exp(), validate_args=False)
        return torch.poisson(rates.sample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        failures, log_sigmoid = self.total_count, torch.nn.functional.logsigmoid
        orders = torch.lgamma(failures + value) - torch.lgamma(failures) - _log_factorial(value)
        one_order = failures * log_sigmoid(-self.logits) + value * log_sigmoid(self.logits)
        return orders.masked_fill(failures + value == 0, 0) + one_order


class Binomial(_Trials):
    """The number of successes in `total_count` independent trials."""

    arg_constraints: ClassVar = {
        "total_count": constraints.nonnegative_integer,
        **Trial.arg_constraints,
    }
    has_enumerate_support = True

    @property
    def support(self) -> constraints.Constraint:
        return constraints.integer_interval(0, self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * self._failure_chance()

    def _failure_chance(self) -> Tensor:
        """Near 1, a probability has lost the digits that its logit still has."""
        return (
            (-self.logits).sigmoid() if self._param is vars(self).get("logits") else 1 - self.probs
        )

    @property
    def mode(self) -> Tensor:
        return ((self.total_count + 1) * self.probs).floor().minimum(self.total_count)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        shape, is_likely = self._extended_shape(sample_shape), self.probs > 0.5
        with torch.no_grad():
            chance = torch.where(is_likely, self._failure_chance(), self.probs)
            rarer = torch.binomial(self.total_count.expand(shape), chance.expand(shape))
            return torch.where(is_likely, self.total_count - rarer, rarer)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        failures = self.total_count - value
        orders = _log_factorial(self.total_count) - _log_factorial(value) - _log_factorial(failures)
        log_sigmoid = torch.nn.functional.logsigmoid
        return orders + value * log_sigmoid(self.logits) + failures * log_sigmoid(-self.logits)

    def entropy(self) -> Tensor:
        logarithms = self.log_prob(self.enumerate_support(False))
        return -(logarithms.exp() * logarithms).sum(0)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.total_count.min() != (count := int(self.total_count.max())):
            raise NotImplementedError("enumerate_support needs one total_count for the whole batch")
        return self._count_up(count + 1, self.total_count.dtype, expand)


class Multinomial(OverClasses):
    """How often each category comes up in `total_count` draws."""

    def __init__(
        self,
        total_count: int = 1,
        probs: Any = None,
        logits: Any = None,
        validate_args: bool | None = None,
    ) -> None:
        if not isinstance(total_count, int):
            raise NotImplementedError("inhomogeneous total_count is not supported")
        self.total_count = total_count
        super().__init__(probs, logits, validate_args)

    @property
    def support(self) -> constraints.Constraint:
        return constraints.multinomial(self.total_count)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.mean * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        picks = self._classes((self.total_count, *sample_shape)).movedim(0, -1)
        counts = self.probs.new_zeros(self._extended_shape(sample_shape))
        return counts.scatter_add_(-1, picks, counts.new_ones(picks.shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        logits = torch.where((value == 0) & self.logits.isinf(), 0, self.logits)
        return _log_factorial(value.sum(-1)) + (value * logits - _log_factorial(value)).sum(-1)

    def entropy(self) -> Tensor:
        """Each class's count alone is binomial, which gives the mean of its log factorial."""
        alone = Binomial(self.total_count, self.probs, validate_args=False)
        counts = alone.enumerate_support(False)
        repeats = (alone.log_prob(counts).exp() * _log_factorial(counts)).sum((0, -1))
        orders = math.lgamma(self.total_count + 1) - repeats
        return self.total_count * self._class_entropy() - orders
