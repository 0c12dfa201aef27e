"""The normal distribution of vectors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.distributions import constraints
from tablab.torch.distributions.distribution import Distribution, Shape
from tablab.torch.distributions.normal import HALF_LOG_TWO_PI


def _inverse(lower: Tensor) -> Tensor:
    identity = torch.eye(lower.shape[-1], dtype=lower.dtype, device=lower.device)
    return torch.linalg.solve_triangular(lower, identity, upper=False)


class NormalVectors(Distribution):
    """What holds however the covariance is stored."""

    has_rsample = True
    support = constraints.real_vector
    loc: Tensor

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    def _whitened_square(self, columns: Tensor) -> Tensor:
        """The sum of squared Mahalanobis lengths of the columns."""
        raise NotImplementedError

    def _precision_diagonal(self) -> Tensor:
        raise NotImplementedError

    def _spread_under(self, other: NormalVectors) -> Tensor:
        """The trace of the other's precision times this covariance."""
        raise NotImplementedError

    def _log_normaliser(self) -> Tensor:
        raise NotImplementedError

    def log_prob(self, value: Tensor) -> Tensor:
        self._validate_sample(value)
        squares = self._whitened_square((value - self.loc).unsqueeze(-1))
        return -0.5 * squares - self._log_normaliser()

    def entropy(self) -> Tensor:
        return self._log_normaliser() + int(self.event_shape[0]) / 2


class _FromFactor:
    """A matrix that was not given. It is not kept, since the factor may be trained in place."""

    def __init__(self, derive: Callable[[Tensor], Tensor]) -> None:
        self._derive = derive

    def __get__(self, instance: MultivariateNormal | None, owner: type) -> Tensor:
        if instance is None:
            return self  # type: ignore[return-value]
        return self._derive(instance._factor).expand((*instance.batch_shape, -1, -1))


class MultivariateNormal(NormalVectors):
    """A Gaussian vector. Give one of the three matrices."""

    arg_constraints: ClassVar = {
        "loc": constraints.real_vector,
        "covariance_matrix": constraints.positive_definite,
        "precision_matrix": constraints.positive_definite,
        "scale_tril": constraints.lower_cholesky,
    }
    covariance_matrix = _FromFactor(lambda factor: factor @ factor.mT)
    precision_matrix = _FromFactor(lambda factor: torch.cholesky_inverse(factor))
    scale_tril = _FromFactor(lambda factor: factor)
    _unbatched = ("_unbroadcasted_scale_tril",)

    def __init__(
        self,
        loc: Tensor,
        covariance_matrix: Tensor | None = None,
        precision_matrix: Tensor | None = None,
        scale_tril: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        forms = {
            "covariance_matrix": covariance_matrix,
            "precision_matrix": precision_matrix,
            "scale_tril": scale_tril,
        }
        given = [(name, matrix) for name, matrix in forms.items() if matrix is not None]
        if len(given) != 1:
            raise ValueError(f"Exactly one of {', '.join(forms)} may be specified.")
        name, matrix = given[0]
        if loc.dim() < 1 or matrix.dim() < 2:
            raise ValueError(f"loc must be at least one-dimensional, and {name} two-dimensional")
        batch_shape: Any = torch.broadcast_shapes(loc.shape[:-1], matrix.shape[:-2])
        self.loc = loc.expand((*batch_shape, -1))
        setattr(self, name, matrix.expand((*batch_shape, -1, -1)))
        super().__init__(batch_shape, loc.shape[-1:], validate_args)
        if precision_matrix is not None:
            # Inverting first would lose twice the digits, and with them definiteness.
            matrix = _inverse(torch.linalg.cholesky(matrix.flip(-2, -1)).flip(-2, -1).mT)
        elif covariance_matrix is not None:
            matrix = torch.linalg.cholesky(matrix)
        # Subclasses read it by PyTorch's name, or make it a property.
        self._unbroadcasted_scale_tril = matrix

    @property
    def _factor(self) -> Tensor:
        return self._unbroadcasted_scale_tril

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_factor" in state:  # Its name in older pickles.
            self._unbroadcasted_scale_tril = vars(self).pop("_factor")

    @property
    def variance(self) -> Tensor:
        return (self._factor**2).sum(-1).expand(self._extended_shape())

    def rsample(self, sample_shape: Shape = ()) -> Tensor:
        noise = self.loc.new_empty(self._extended_shape(sample_shape)).normal_()
        return self.loc + (self._factor @ noise.unsqueeze(-1)).squeeze(-1)

    def _whitened_square(self, columns: Tensor) -> Tensor:
        factor = self._factor.to(torch.result_type(self._factor, columns))
        columns = columns.to(factor.dtype)
        if columns.numel() <= factor.numel():
            whitened = torch.linalg.solve_triangular(factor, columns, upper=False)
        else:
            # One inverse serves every sample, where a solve would be repeated for each.
            with torch.autocast(factor.device.type, enabled=False):
                whitened = _inverse(factor) @ columns
        return whitened.square().sum((-2, -1))

    def _log_normaliser(self) -> Tensor:
        logarithms = self._factor.diagonal(0, -2, -1).log()
        return (logarithms + HALF_LOG_TWO_PI).sum(-1).expand(self.batch_shape)

    def _precision_diagonal(self) -> Tensor:
        return self.precision_matrix.diagonal(0, -2, -1)

    def _spread_under(self, other: NormalVectors) -> Tensor:
        return other._whitened_square(self.scale_tril)
