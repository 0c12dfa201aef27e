"""The normal distribution."""

from __future__ import annotations

import math

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions._location_scale import LocationScale

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


class Normal(LocationScale):
    """A Gaussian with the mean `loc` and the standard deviation `scale`."""

    _standard_variance = 1.0
    _standard_entropy = 0.5 + HALF_LOG_TWO_PI

    @property
    def stddev(self) -> Tensor:
        return self.scale

    def _fill(self, blank: Tensor) -> Tensor:
        return blank.normal_()

    def _log_density(self, z: Tensor) -> Tensor:
        return -0.5 * z**2 - HALF_LOG_TWO_PI

    def _cumulative(self, z: Tensor) -> Tensor:
        return 0.5 * (1 + torch.erf(z / math.sqrt(2)))

    def _quantile(self, p: Tensor) -> Tensor:
        return torch.erfinv(2 * p - 1) * math.sqrt(2)
