"""The Bernoulli distribution."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.distribution import Shape, _FromProbsOrLogits
from tablab.torch.distributions.utils import broadcast_all


def log_likelihood(logits: Tensor, successes: Tensor) -> Tensor:
    """Of one trial, in which `successes` may be a fraction."""
    cross_entropy = torch.nn.functional.binary_cross_entropy_with_logits
    logits, successes = broadcast_all(logits, successes)
    loss: Tensor = cross_entropy(logits, successes, reduction="none")
    return -loss


class Trial(_FromProbsOrLogits):
    """A distribution whose parameter is the chance of one success."""

    arg_constraints: ClassVar = {"probs": constraints.unit_interval, "logits": constraints.real}

    def __init__(
        self, probs: Any = None, logits: Any = None, validate_args: bool | None = None
    ) -> None:
        name, value = self._choose(probs, logits)
        (parameter,) = broadcast_all(value)
        setattr(self, name, parameter)
        super().__init__(parameter.shape, validate_args=validate_args)


class Bernoulli(Trial):
    """1 with the probability `probs`, and else 0."""

    support = constraints.boolean
    has_enumerate_support = True

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def mode(self) -> Tensor:
        return (self.probs > 0.5).to(self.probs.dtype).masked_fill(self.probs == 0.5, math.nan)

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.probs.detach().expand(self._extended_shape(sample_shape)).bernoulli()

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return log_likelihood(self.logits, value)

    def entropy(self) -> Tensor:
        return -log_likelihood(self.logits, self.probs)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        return self._count_up(2, self.probs.dtype, expand)
