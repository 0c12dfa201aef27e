"""The normal distribution's counterpart on a circle."""

from __future__ import annotations

import math
from typing import ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor, widened
from tablab.torch.distributions import constraints
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.utils import broadcast_all
from tablab.torch.special import i0e, i1e


class VonMises(Distribution):
    """An angle around `loc`, the closer the greater `concentration` is."""

    arg_constraints: ClassVar = {"loc": constraints.real, "concentration": constraints.positive}
    support = constraints.real

    def __init__(
        self, loc: Tensor | float, concentration: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.concentration = broadcast_all(loc, concentration)
        super().__init__(self.loc.shape, validate_args=validate_args)

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def variance(self) -> Tensor:
        """The circular variance."""
        ratio: Tensor = i1e(self.concentration) / i0e(self.concentration)
        return 1 - ratio

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """Best and Fisher's rejection (1979), by half angles, which keeps small ones exact."""
        shape, kappa = self._extended_shape(sample_shape), self.concentration.detach()
        kappa = widened(kappa) if kappa.is_cuda else kappa.double()
        margin = 0.5 + 0.25 / (kappa.hypot(kappa.new_full((), 0.5)) + kappa)
        spread = (margin / (margin + 2 * kappa)).sqrt()
        angles, is_done = kappa.new_full(shape, math.nan), spread.isnan()
        while True:
            place, level, side = kappa.new_empty((3, *shape)).uniform_()
            half = (spread * (place * (math.pi / 2)).tan().abs()).atan()
            height = margin + 2 * kappa * half.sin().square()
            is_accepted = ~((height / level).log() + 1 < height)
            angles = torch.where(is_accepted, 2 * half.copysign(side - 0.5), angles)
            is_done = is_done | is_accepted
            if is_done.all():
                turned = (angles + self.loc.detach() + math.pi) % (2 * math.pi) - math.pi
                return turned.to(self.loc.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        normaliser: Tensor = (2 * math.pi * i0e(self.concentration)).log()
        return -2 * self.concentration * ((value - self.loc) / 2).sin().square() - normaliser
