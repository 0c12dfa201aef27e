"""The base class of transforms, their inverses and chains, and those of single numbers."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import tablab.torch as torch
from tablab._engine.layout import broadcast_shapes
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.utils import _sum_rightmost, broadcast_all

__all__ = [
    "AbsTransform",
    "AffineTransform",
    "ComposeTransform",
    "CumulativeDistributionTransform",
    "ExpTransform",
    "PowerTransform",
    "SigmoidTransform",
    "SoftplusTransform",
    "TanhTransform",
    "Transform",
    "identity_transform",
]


def _softplus(x: Tensor) -> Tensor:
    result: Tensor = torch.nn.functional.softplus(x)
    return result


def _are_equal(a: object, b: object) -> bool:
    if isinstance(a, Tensor) and isinstance(b, Tensor):
        return a is b or bool(torch.equal(a, b))
    return not isinstance(a, Tensor) and not isinstance(b, Tensor) and a == b


class Transform:
    """With `cache_size=1` it remembers its last pair, so inverting a sample is exact."""

    bijective = True
    domain: constraints.Constraint = constraints.real
    codomain: constraints.Constraint = constraints.real
    _cached_x_y: tuple[Any, Any] = (None, None)

    def __init__(self, cache_size: int = 0) -> None:
        self._start_cache(cache_size)
        super().__init__()  # A flow is also a Module.

    def _start_cache(self, cache_size: int) -> None:
        if cache_size not in (0, 1):
            raise ValueError("cache_size must be 0 or 1")
        self._cache_size, self._cached_x_y = cache_size, (None, None)

    @property
    def event_dim(self) -> int:
        return self.codomain.event_dim

    @property
    def sign(self) -> Tensor | float:
        """Whether the map rises or falls."""
        raise NotImplementedError

    @property
    def inv(self) -> Transform:
        return _Inverse(self)

    def with_cache(self, cache_size: int = 1) -> Self:
        if cache_size == self._cache_size:
            return self
        cached = copy.copy(self)
        cached._start_cache(cache_size)
        return cached

    def forward_shape(self, shape: Shape) -> Shape:
        """The shape of the result for an input of this shape."""
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        return shape

    def __call__(self, x: Tensor) -> Tensor:
        y: Tensor = self._cached_x_y[1] if x is self._cached_x_y[0] else self._call(x)
        self._cached_x_y = (x, y) if self._cache_size else self._cached_x_y
        return y

    def _inv_call(self, y: Tensor) -> Tensor:
        x: Tensor = self._cached_x_y[0] if y is self._cached_x_y[1] else self._inverse(y)
        self._cached_x_y = (x, y) if self._cache_size else self._cached_x_y
        return x

    def _call(self, x: Tensor) -> Tensor:
        raise NotImplementedError

    def _inverse(self, y: Tensor) -> Tensor:
        raise NotImplementedError

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        """Of one class, with equal settings. Those of a program's own class are unknown."""
        if type(other) is not type(self) or not type(self).__module__.startswith(__package__):
            return self is other
        settings = vars(self).keys() - {"_cache_size", "_cached_x_y", "domain", "codomain"}
        return all(_are_equal(vars(self)[key], vars(other).get(key)) for key in settings)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


class _Inverse(Transform):
    def __init__(self, forward: Transform) -> None:
        super().__init__()
        self._forward = forward
        self.domain, self.codomain = forward.codomain, forward.domain
        self.bijective = forward.bijective

    @property
    def inv(self) -> Transform:
        return self._forward

    def with_cache(self, cache_size: int = 1) -> Self:
        """Both directions must share the one cache."""
        return type(self)(self._forward.with_cache(cache_size))

    def forward_shape(self, shape: Shape) -> Shape:
        return self._forward.inverse_shape(shape)

    def inverse_shape(self, shape: Shape) -> Shape:
        return self._forward.forward_shape(shape)

    @property
    def sign(self) -> Tensor | float:
        return self._forward.sign

    def _call(self, x: Tensor) -> Tensor:
        return self._forward._inv_call(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self._forward(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -self._forward.log_abs_det_jacobian(y, x)


def _added_dims(transform: Transform) -> int:
    """How many more dimensions an event has after the transform."""
    return transform.codomain.event_dim - transform.domain.event_dim


def _with_event_dim(constraint: constraints.Constraint, rank: int) -> constraints.Constraint:
    more = rank - constraint.event_dim
    return constraints.independent(constraint, more) if more else constraint


class ComposeTransform(Transform):
    def __init__(self, parts: Sequence[Transform], cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.parts = [part.with_cache(cache_size) if cache_size else part for part in parts]
        self.bijective = all(part.bijective for part in parts)
        if parts:
            rank = 0
            for part in reversed(parts):
                rank = max(rank - _added_dims(part), part.domain.event_dim)
            self.domain = _with_event_dim(parts[0].domain, rank)
            self.codomain = _with_event_dim(parts[-1].codomain, rank + sum(map(_added_dims, parts)))

    def forward_shape(self, shape: Shape) -> Shape:
        for part in self.parts:
            shape = part.forward_shape(shape)
        return shape

    def inverse_shape(self, shape: Shape) -> Shape:
        for part in reversed(self.parts):
            shape = part.inverse_shape(shape)
        return shape

    @property
    def sign(self) -> Tensor | float:
        return math.prod(part.sign for part in self.parts)

    def _call(self, x: Tensor) -> Tensor:
        for part in self.parts:
            x = part(x)
        return x

    def _inverse(self, y: Tensor) -> Tensor:
        for part in reversed(self.parts):
            y = part._inv_call(y)
        return y

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        rank = self.domain.event_dim
        total = _sum_rightmost(torch.zeros_like(x), rank)
        for number, part in enumerate(self.parts, 1):
            following = y if number == len(self.parts) else part(x)
            change = part.log_abs_det_jacobian(x, following)
            total = total + _sum_rightmost(change, rank - part.domain.event_dim)
            x, rank = following, rank + _added_dims(part)
        return total


identity_transform = ComposeTransform([])


class AbsTransform(Transform):
    bijective = False
    codomain = constraints.positive

    def _call(self, x: Tensor) -> Tensor:
        return x.abs()

    def _inverse(self, y: Tensor) -> Tensor:
        return y


class CumulativeDistributionTransform(Transform):
    codomain = constraints.unit_interval
    sign = 1

    def __init__(self, distribution: Distribution, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.distribution = distribution
        self.domain = distribution.support or constraints.real

    def _call(self, x: Tensor) -> Tensor:
        return self.distribution.cdf(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return self.distribution.icdf(y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return self.distribution.log_prob(x)


class ExpTransform(Transform):
    codomain = constraints.positive
    sign = 1

    def _call(self, x: Tensor) -> Tensor:
        return x.exp()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return x


class PowerTransform(Transform):
    domain = codomain = constraints.positive

    def __init__(self, exponent: Any, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        (self.exponent,) = broadcast_all(exponent)

    @property
    def sign(self) -> Tensor | float:
        return self.exponent.sign()

    def _call(self, x: Tensor) -> Tensor:
        return x**self.exponent

    def _inverse(self, y: Tensor) -> Tensor:
        return y ** (1 / self.exponent)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return (self.exponent * y / x).abs().log()

    def forward_shape(self, shape: Shape) -> Shape:
        return torch.Size(broadcast_shapes(tuple(shape), self.exponent.shape))

    inverse_shape = forward_shape


class SoftplusTransform(Transform):
    codomain = constraints.positive
    sign = 1

    def _call(self, x: Tensor) -> Tensor:
        return _softplus(x)

    def _inverse(self, y: Tensor) -> Tensor:
        return y + (-torch.expm1(-y)).log()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -_softplus(-x)


class SigmoidTransform(Transform):
    codomain = constraints.unit_interval
    sign = 1

    def _inside(self, y: Tensor) -> Tensor:
        limits = torch.finfo(y.dtype)
        return y.clamp(limits.tiny, 1 - limits.eps)

    def _call(self, x: Tensor) -> Tensor:
        return self._inside(x.sigmoid())

    def _inverse(self, y: Tensor) -> Tensor:
        y = self._inside(y)
        return y.log() - torch.log1p(-y)

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        return -_softplus(x) - _softplus(-x)


class TanhTransform(Transform):
    codomain = constraints.interval(-1.0, 1.0)
    sign = 1

    def _call(self, x: Tensor) -> Tensor:
        return x.tanh()

    def _inverse(self, y: Tensor) -> Tensor:
        return y.atanh()

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        # log(1 - tanh(x)^2), in a form that stays finite for large x.
        return 2 * (math.log(2) - x - _softplus(-2 * x))


class AffineTransform(Transform):
    def __init__(self, loc: Any, scale: Any, event_dim: int = 0, cache_size: int = 0) -> None:
        super().__init__(cache_size)
        self.loc = loc
        self.scale = scale
        self.domain = self.codomain = _with_event_dim(constraints.real, event_dim)

    @property
    def sign(self) -> Tensor | float:
        return self.scale.sign() if isinstance(self.scale, Tensor) else math.copysign(1, self.scale)

    def _call(self, x: Tensor) -> Tensor:
        y: Tensor = x * self.scale + self.loc
        return y

    def _inverse(self, y: Tensor) -> Tensor:
        x: Tensor = (y - self.loc) / self.scale
        return x

    def log_abs_det_jacobian(self, x: Tensor, y: Tensor) -> Tensor:
        stretch = torch.ones_like(x) * self.scale
        return _sum_rightmost(stretch.abs().log(), self.event_dim)

    def forward_shape(self, shape: Shape) -> Shape:
        own = [getattr(each, "shape", ()) for each in (self.loc, self.scale)]
        return torch.Size(broadcast_shapes(tuple(shape), *own))

    inverse_shape = forward_shape
