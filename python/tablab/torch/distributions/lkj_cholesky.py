"""Cholesky factors of random correlation matrices (Lewandowski, Kurowicka and Joe, 2009)."""

from __future__ import annotations

import math
from typing import ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.utils import broadcast_all


class LKJCholesky(Distribution):
    """The Cholesky factor of a random correlation matrix."""

    arg_constraints: ClassVar = {"concentration": constraints.positive}
    support = constraints.corr_cholesky

    def __init__(
        self, dim: int, concentration: Tensor | float = 1.0, validate_args: bool | None = None
    ) -> None:
        if dim < 2:
            raise ValueError(f"Expected dim to be an integer greater than or equal to 2: {dim}")
        self.dim = dim
        (self.concentration,) = broadcast_all(concentration)
        super().__init__(self.concentration.shape, (dim, dim), validate_args)

    def _row_shapes(self) -> Tensor:
        """Row i's squared diagonal element is Beta(this, i / 2)."""
        later_rows = torch.arange(self.dim - 1, -1, -1, device=self.concentration.device)
        return self.concentration.unsqueeze(-1) + later_rows / 2

    def sample(self, sample_shape: Shape = ()) -> Tensor:
        """The rows of Bartlett's factor of a Wishart sample, scaled to unit length."""
        shape = self._extended_shape(sample_shape)
        squares = 2 * torch._standard_gamma(self._row_shapes().detach().expand(shape[:-1]))
        rows = squares.new_empty(shape).normal_().tril(-1) + squares.sqrt().diag_embed()
        return rows / rows.norm(dim=-1, keepdim=True)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        shapes = self._row_shapes()[..., 1:]
        halves = torch.arange(1, self.dim, dtype=shapes.dtype, device=shapes.device) / 2
        normalisers = halves * math.log(math.pi) + shapes.lgamma() - (shapes + halves).lgamma()
        return (2 * (shapes - 1) * value.diagonal(0, -2, -1)[..., 1:].log() - normalisers).sum(-1)
