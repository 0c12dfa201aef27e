"""The distribution of sample covariance matrices."""

from __future__ import annotations

import math
from typing import Any, ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions._gamma import Chi2
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.multivariate_normal import MultivariateNormal


class Wishart(Distribution):
    """The scatter matrix of `df` Gaussian vectors. Give one of the three matrices."""

    has_rsample = True
    arg_constraints: ClassVar = {"df": constraints.positive}
    support = constraints.positive_definite

    def __init__(
        self,
        df: Tensor | float,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = (covariance_matrix, precision_matrix, scale_tril)
        matrix = next((each for each in forms if each is not None), torch.empty(0))
        df = torch.as_tensor(df, dtype=matrix.dtype, device=matrix.device)
        batch_shape: Any = torch.broadcast_shapes(df.shape, matrix.shape[:-2])
        self.df: Tensor = df.expand(batch_shape)
        self._size: int = matrix.shape[-1]
        origin = matrix.new_zeros((*batch_shape, self._size))
        self._vectors = MultivariateNormal(origin, *forms, validate_args)
        if (df <= self._size - 1).any():
            raise ValueError(f"Value of df={df} expected to be greater than {self._size - 1}.")
        super().__init__(batch_shape, matrix.shape[-2:], validate_args)

    @property
    def covariance_matrix(self) -> Tensor:
        return self._vectors.covariance_matrix

    @property
    def precision_matrix(self) -> Tensor:
        return self._vectors.precision_matrix

    @property
    def scale_tril(self) -> Tensor:
        return self._vectors.scale_tril

    @property
    def mean(self) -> Tensor:
        return self.df[..., None, None] * self.covariance_matrix

    @property
    def mode(self) -> Tensor:
        excess = self.df - self._size - 1
        return excess.where(excess > 0, math.nan)[..., None, None] * self.covariance_matrix

    @property
    def variance(self) -> Tensor:
        covariance = self.covariance_matrix
        diagonal = covariance.diagonal(0, -2, -1)
        products = diagonal[..., :, None] * diagonal[..., None, :]
        return self.df[..., None, None] * (covariance**2 + products)

    def _falling_df(self) -> Tensor:
        return self.df[..., None] - torch.arange(self._size, device=self.df.device)

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        """By Bartlett's decomposition."""
        root = Chi2(self._falling_df(), validate_args=False).rsample(sample_shape).sqrt()
        triangle = root.diag_embed()
        rows, columns = torch.tril_indices(self._size, self._size, -1, device=root.device)
        triangle[..., rows, columns] = root.new_empty((*root.shape[:-1], len(rows))).normal_()
        factor = self.scale_tril @ triangle
        return factor @ factor.mT

    def _log_scale(self) -> Tensor:
        """Half the log-determinant of twice the covariance."""
        return (self.scale_tril.diagonal(0, -2, -1).log() + math.log(2) / 2).sum(-1)

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        trace = (self.precision_matrix * value.mT).sum((-2, -1))
        power = (self.df - self._size - 1) * value.logdet()
        normaliser = self.df * self._log_scale() + torch.mvlgamma(self.df / 2, self._size)
        return (power - trace) / 2 - normaliser

    def _digammas(self) -> Tensor:
        return (self._falling_df() / 2).digamma().sum(-1)

    def entropy(self) -> Tensor:
        return (
            (self._size + 1) * self._log_scale()
            + torch.mvlgamma(self.df / 2, self._size)
            + (self.df * self._size - (self.df - self._size - 1) * self._digammas()) / 2
        )
