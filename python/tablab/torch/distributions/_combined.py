"""Distributions made of a batch of others."""

from __future__ import annotations

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.categorical import Categorical
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.utils import _sum_rightmost

__all__ = ["Independent", "MixtureSameFamily"]


class Independent(Distribution):
    """Treats the last batch dimensions of a distribution as one event."""

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        shape = base_distribution._extended_shape()
        rank = len(base_distribution.batch_shape) - reinterpreted_batch_ndims
        if rank < 0:
            raise ValueError(
                "Expected reinterpreted_batch_ndims <= len(base_distribution.batch_shape)"
            )
        self.base_dist = base_distribution
        self.reinterpreted_batch_ndims = reinterpreted_batch_ndims
        self.has_rsample = base_distribution.has_rsample
        self.has_enumerate_support = (
            base_distribution.has_enumerate_support and not reinterpreted_batch_ndims
        )
        super().__init__(shape[:rank], shape[rank:], validate_args)

    @property
    def support(self) -> constraints.Constraint | None:
        support = self.base_dist.support
        return support and constraints.independent(support, self.reinterpreted_batch_ndims)

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def mode(self) -> Tensor:
        return self.base_dist.mode

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return _sum_rightmost(self.base_dist.log_prob(value), self.reinterpreted_batch_ndims)

    def entropy(self) -> Tensor:
        return _sum_rightmost(self.base_dist.entropy(), self.reinterpreted_batch_ndims)

    def enumerate_support(self, expand: bool = True) -> Tensor:
        if self.reinterpreted_batch_ndims:
            raise NotImplementedError("Enumeration over cartesian product is not implemented")
        return self.base_dist.enumerate_support(expand)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_dist}, {self.reinterpreted_batch_ndims})"


class MixtureSameFamily(Distribution):
    """The last batch dimension of the components is the one that is mixed."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        component_distribution: Distribution,
        validate_args: bool | None = None,
    ) -> None:
        *own_shape, count = component_distribution.batch_shape
        if not isinstance(mixture_distribution, Categorical):
            raise ValueError("The mixture distribution needs to be a Categorical")
        if mixture_distribution.param_shape[-1] != count:
            raise ValueError(f"The mixture needs one weight for each of the {count} components")
        batch_shape = torch.broadcast_shapes(own_shape, mixture_distribution.batch_shape)
        if batch_shape != component_distribution.batch_shape[:-1]:
            component_distribution = component_distribution.expand((*batch_shape, count))
        self.mixture_distribution = mixture_distribution.expand(batch_shape)
        self.component_distribution = component_distribution
        super().__init__(batch_shape, component_distribution.event_shape, validate_args)

    def __repr__(self) -> str:
        parts = f"{self.mixture_distribution},\n  {self.component_distribution}"
        return f"MixtureSameFamily(\n  {parts})"

    @property
    def support(self) -> constraints.Constraint | None:
        support = self.component_distribution.support
        return support and constraints.MixtureSameFamilyConstraint(support)

    @property
    def _mixed_dim(self) -> int:
        return -1 - len(self.event_shape)

    def _over_events(self, values: Tensor) -> Tensor:
        return values.reshape((*values.shape, *[1] * len(self.event_shape)))

    def _average(self, values: Tensor) -> Tensor:
        return (self._over_events(self.mixture_distribution.probs) * values).sum(self._mixed_dim)

    @property
    def mean(self) -> Tensor:
        return self._average(self.component_distribution.mean)

    @property
    def variance(self) -> Tensor:
        offsets = self.component_distribution.mean - self.mean.unsqueeze(self._mixed_dim)
        return self._average(self.component_distribution.variance + offsets**2)

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        picks = self.mixture_distribution.sample(sample_shape).unsqueeze(-1)
        index = self._over_events(picks).expand((*picks.shape, *self.event_shape))
        candidates = self.component_distribution.sample(sample_shape)
        return candidates.gather(self._mixed_dim, index).squeeze(self._mixed_dim)

    def log_prob(self, value: Tensor) -> Tensor:
        each = self.component_distribution.log_prob(value.unsqueeze(self._mixed_dim))
        return (each + self.mixture_distribution.logits.log_softmax(-1)).logsumexp(-1)

    def cdf(self, value: Tensor) -> Tensor:
        return self._average(self.component_distribution.cdf(value.unsqueeze(self._mixed_dim)))
