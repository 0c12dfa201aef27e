"""The distribution of a function of a sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions._combined import Independent
from tablab.torch.distributions._transform import _added_dims, _with_event_dim
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.normal import Normal
from tablab.torch.distributions.transforms import (
    ComposeTransform,
    ExpTransform,
    StickBreakingTransform,
    Transform,
)
from tablab.torch.distributions.utils import _sum_rightmost, broadcast_all

__all__ = ["LogNormal", "LogisticNormal", "TransformedDistribution"]


class TransformedDistribution(Distribution):
    """What the transforms, in order, make of another distribution's samples."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else list(transforms)
        base, chain = base_distribution, self._chain
        if len(base._extended_shape()) < chain.domain.event_dim:
            raise ValueError(
                f"base_distribution needs at least {chain.domain.event_dim} dimensions"
            )
        shape = chain.forward_shape(base._extended_shape())
        if (needed := chain.inverse_shape(shape)) != base._extended_shape():
            base = base.expand(needed[: len(needed) - len(base.event_shape)])
        if chain.domain.event_dim > len(base.event_shape):
            base = Independent(base, chain.domain.event_dim - len(base.event_shape))
        self.base_dist = base
        self.has_rsample = base.has_rsample
        rank = len(base.batch_shape)
        super().__init__(shape[:rank], shape[rank:], validate_args)

    @property
    def _chain(self) -> Transform:
        """Made anew, since flows add to `transforms` or replace them."""
        return ComposeTransform(self.transforms)

    @property
    def support(self) -> constraints.Constraint | None:
        if not self.transforms:
            return self.base_dist.support
        return _with_event_dim(self._chain.codomain, len(self.event_shape))

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with torch.no_grad():
            return self._chain(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._chain(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        stretch: Tensor | float = 0
        rank = len(self.event_shape)
        for transform in reversed(self.transforms):
            source = transform.inv(value)
            change = transform.log_abs_det_jacobian(source, value)
            stretch = stretch + _sum_rightmost(change, rank - transform.event_dim)
            value, rank = source, rank - _added_dims(transform)
        return self.base_dist.log_prob(value) - stretch

    def _oriented(self, share: Tensor) -> Tensor:
        """A falling map swaps the tails."""
        sign = self._chain.sign
        return share if isinstance(sign, (int, float)) and sign == 1 else (share - 0.5) * sign + 0.5

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(self._chain.inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self._chain(self.base_dist.icdf(self._oriented(value)))


class LogNormal(TransformedDistribution):
    """The exponential of `Normal(loc, scale)`."""

    arg_constraints = Normal.arg_constraints

    def __init__(self, loc: Any, scale: Any, validate_args: bool | None = None) -> None:
        normal = Normal(loc, scale, validate_args=False)
        self.loc, self.scale = normal.loc, normal.scale
        super().__init__(normal, ExpTransform(), validate_args)

    @property
    def mean(self) -> Tensor:
        return torch.exp(self.loc + self.scale**2 / 2)

    @property
    def mode(self) -> Tensor:
        return torch.exp(self.loc - self.scale**2)

    @property
    def variance(self) -> Tensor:
        return torch.expm1(self.scale**2) * self.mean**2

    def entropy(self) -> Tensor:
        return self.base_dist.entropy() + self.loc


class LogisticNormal(TransformedDistribution):
    """Normal vectors that break a stick into one more piece than they have elements."""

    arg_constraints = Normal.arg_constraints

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = map(torch.atleast_1d, broadcast_all(loc, scale))
        normal = Normal(self.loc, self.scale, validate_args=False)
        super().__init__(normal, StickBreakingTransform(), validate_args)
