"""A base class for distributions that are given by their natural parameters."""

from __future__ import annotations

from collections.abc import Sequence

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions.distribution import Distribution


class ExponentialFamily(Distribution):
    """The entropy and divergences follow from the gradient of the log normalizer."""

    @property
    def _natural_params(self) -> Sequence[Tensor]:
        raise NotImplementedError

    @property
    def _mean_carrier_measure(self) -> Tensor | float:
        raise NotImplementedError

    def _log_normalizer(self, *natural_params: Tensor) -> Tensor:
        raise NotImplementedError

    def _tangent(self, weights: Sequence[Tensor]) -> Tensor:
        """The log normalizer, plus its gradient times `weights`."""
        with torch.enable_grad():
            own = [
                each.clone() if each.requires_grad else each.detach().requires_grad_()
                for each in self._natural_params
            ]
            total = self._log_normalizer(*own)
            slopes = torch.autograd.grad(total.sum(), own, create_graph=True)
        for slope, weight in zip(slopes, weights, strict=True):
            event = tuple(range(len(self.batch_shape) - slope.ndim, 0))
            total = total + ((slope * weight).sum(event) if event else slope * weight)
        return total

    def entropy(self) -> Tensor:
        return self._tangent([-each for each in self._natural_params]) - self._mean_carrier_measure
