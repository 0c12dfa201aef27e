"""The continuous Bernoulli distribution (Loaiza-Ganem and Cunningham, 2019)."""

from __future__ import annotations

from collections.abc import Callable

import tablab.torch as torch
from tablab._algorithms.formulas import polynomial
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.bernoulli import Trial
from tablab.torch.distributions.distribution import Shape
from tablab.torch.distributions.utils import probs_to_logits

__all__ = ["ContinuousBernoulli"]

# Below this size of the logits, the closed forms cancel digits, and their series take over.
_SMALL = 0.3


class ContinuousBernoulli(Trial):
    """On [0, 1], a density that is proportional to exp(logits * x). `lims` changes nothing."""

    has_rsample = True
    support = constraints.unit_interval

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        lims: tuple[float, float] = (0.499, 0.501),
        validate_args: bool | None = None,
    ) -> None:
        super().__init__(probs, logits, validate_args)

    def _either(self, closed: Callable[[Tensor], Tensor], *series: float) -> Tensor:
        """An even function of the logits, with its series in their square."""
        is_small = self.logits.abs() < _SMALL
        near = polynomial(self.logits.masked_fill(~is_small, 0).square(), series)
        return torch.where(is_small, near, closed(self.logits.abs().masked_fill(is_small, 1)))

    def _log_normaliser(self) -> Tensor:
        series = 0, 1 / 24, -1 / 2880, 1 / 181440, -1 / 9676800
        return self.logits / 2 + self._either(lambda x: x / 2 + (-(-x).expm1() / x).log(), *series)

    @property
    def mean(self) -> Tensor:
        series = 1 / 12, -1 / 720, 1 / 30240, -1 / 1209600
        slope = self._either(lambda x: (0.5 / (x / 2).tanh() - 1 / x) / x, *series)
        return 0.5 + self.logits * slope

    @property
    def variance(self) -> Tensor:
        series = 1 / 12, -1 / 240, 1 / 6048, -1 / 172800, 1 / 5322240
        return self._either(lambda x: x**-2 - (-x).exp() / (-x).expm1().square(), *series)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.icdf(self.probs.new_empty(self._extended_shape(sample_shape)).uniform_())

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        return self.logits * value - self._log_normaliser()

    def _bounded_logits(self) -> tuple[Tensor, Tensor, Tensor]:
        """The logits, where they are next to zero, and the logits with 1 in those places."""
        logits = probs_to_logits(self.probs, True)
        is_flat = logits.abs() < torch.finfo(logits.dtype).eps ** 0.5
        return logits, is_flat, logits.masked_fill(is_flat, 1)

    def cdf(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        x, (logits, is_flat, safe) = value.clamp(0, 1), self._bounded_logits()
        return torch.where(is_flat, x - logits * x * (1 - x) / 2, (safe * x).expm1() / safe.expm1())

    def icdf(self, value: Tensor) -> Tensor:
        logits, is_flat, safe = self._bounded_logits()
        near = value + logits * value * (1 - value) / 2
        return torch.where(is_flat, near, (value * safe.expm1()).log1p() / safe)

    def entropy(self) -> Tensor:
        return self._log_normaliser() - self.logits * self.mean
