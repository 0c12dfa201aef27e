"""The distribution of a function of a sample."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions._combined import Independent
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.normal import Normal
from tablab.torch.distributions.transforms import (
    AffineTransform,
    ComposeTransform,
    ExpTransform,
    PowerTransform,
    Transform,
)
from tablab.torch.distributions.utils import _sum_rightmost


def _parameter_shapes(transform: Transform) -> list[Any]:
    if isinstance(transform, ComposeTransform):
        return [shape for part in transform.parts for shape in _parameter_shapes(part)]
    if isinstance(transform, AffineTransform):
        return [getattr(value, "shape", ()) for value in (transform.loc, transform.scale)]
    if isinstance(transform, PowerTransform):
        return [transform.exponent.shape]
    return _parameter_shapes(transform._forward) if hasattr(transform, "_forward") else []


class TransformedDistribution(Distribution):
    """The transforms must keep the shape of an event."""

    def __init__(
        self,
        base_distribution: Distribution,
        transforms: Transform | Sequence[Transform],
        validate_args: bool | None = None,
    ) -> None:
        self.transforms = [transforms] if isinstance(transforms, Transform) else list(transforms)
        self._chain = ComposeTransform(self.transforms)
        base = base_distribution
        shape: Any = torch.broadcast_shapes(base._extended_shape(), *_parameter_shapes(self._chain))
        if shape != base._extended_shape():
            base = base.expand(shape[: len(shape) - len(base.event_shape)])
        if self._chain.event_dim > len(base.event_shape):
            base = Independent(base, self._chain.event_dim - len(base.event_shape))
        self.base_dist = base
        self.has_rsample = base.has_rsample
        super().__init__(base.batch_shape, base.event_shape, validate_args)

    @property
    def support(self) -> constraints.Constraint | None:
        return self._chain.codomain if self.transforms else self.base_dist.support

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        with torch.no_grad():
            return self._chain(self.base_dist.sample(sample_shape))

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        return self._chain(self.base_dist.rsample(sample_shape))

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        stretch: Tensor | float = 0
        for transform in reversed(self.transforms):
            source = transform.inv(value)
            change = transform.log_abs_det_jacobian(source, value)
            stretch = stretch + _sum_rightmost(change, len(self.event_shape) - transform.event_dim)
            value = source
        return self.base_dist.log_prob(value) - stretch

    def _oriented(self, share: Tensor) -> Tensor:
        """A falling map swaps the tails."""
        sign = self._chain.sign
        return share if isinstance(sign, int | float) and sign == 1 else (share - 0.5) * sign + 0.5

    def cdf(self, value: Tensor) -> Tensor:
        return self._oriented(self.base_dist.cdf(self._chain.inv(value)))

    def icdf(self, value: Tensor) -> Tensor:
        return self._chain(self.base_dist.icdf(self._oriented(value)))


class LogNormal(TransformedDistribution):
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
