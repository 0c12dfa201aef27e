"""Weight and spectral normalisation, and orthogonality, as parametrizations."""

from __future__ import annotations

from typing import Any, cast

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules.module import Module
from tablab.torch.nn.utils import _weight_math
from tablab.torch.nn.utils.parametrize import register_parametrization


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return weight_v * (weight_g / _weight_math.norm_except(weight_v, self.dim))

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _weight_math.norm_except(weight, self.dim), weight


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Learn a weight's length and direction separately."""

    def accept_hook_style_keys(state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        for index, suffix in enumerate("gv"):
            if (key := f"{prefix}{name}_{suffix}") in state_dict:
                state_dict[f"{prefix}parametrizations.{name}.original{index}"] = state_dict.pop(key)

    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module._register_load_state_dict_pre_hook(accept_hook_style_keys)
    return module


class _SpectralNorm(Module):
    def __init__(self, weight: Tensor, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__()
        self.n_power_iterations = _weight_math.check_iterations(n_power_iterations)
        self.dim = dim
        self.eps = eps
        if weight.ndim > 1:
            matrix = _weight_math.as_matrix(weight.detach(), dim)
            left, right = _weight_math.random_directions(matrix, eps)
            self.register_buffer("_u", left)
            self.register_buffer("_v", right)
            self._iterate(matrix, 15)

    def _iterate(self, matrix: Tensor, count: int) -> None:
        for _ in range(count):
            _weight_math.align(self._u, matrix, self._v, self.eps)
            _weight_math.align(self._v, matrix.t(), self._u, self.eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return weight / _weight_math.norm_except(weight, None).clamp(min=self.eps)
        matrix = _weight_math.as_matrix(weight, self.dim)
        if self.training:
            self._iterate(matrix, self.n_power_iterations)
        return weight / _weight_math.singular_value(matrix, self._u, self._v)

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """Divide a weight by its largest singular value, found by power iteration."""
    dim = _weight_math.output_dim(module, dim)
    return register_parametrization(
        module, name, _SpectralNorm(getattr(module, name), n_power_iterations, dim, eps)
    )


class _Orthogonal(Module):
    """Maps a tall matrix's lower triangle to orthonormal columns, and a wide one's likewise."""

    def __init__(self, weight: Tensor, orthogonal_map: str, use_trivialization: bool) -> None:
        super().__init__()
        if weight.is_complex() and orthogonal_map == "householder":
            raise ValueError("The householder parametrization does not support complex tensors.")
        self.shape, self.orthogonal_map = weight.shape, orthogonal_map
        if use_trivialization:
            self.register_buffer("base", None)

    def forward(self, X: Tensor) -> Tensor:
        is_wide = X.shape[-2] < X.shape[-1]
        Q = self._columns(X.mT if is_wide else X)
        Q = self.base @ Q if hasattr(self, "base") else Q
        return Q.mT if is_wide else Q

    def _columns(self, X: Tensor) -> Tensor:
        rows, columns = X.shape[-2:]
        Q: Tensor
        if self.orthogonal_map == "householder":
            below = X.tril(-1)
            Q = torch.linalg.householder_product(below, 2 / (1 + below.square().sum(-2)))
            # The diagonal holds each column's sign, and is not learned.
            return Q * X.diagonal(0, -2, -1).int().unsqueeze(-2)
        lower = torch.cat([X.tril(), X.new_zeros((*X.shape[:-1], rows - columns))], -1)
        skew = lower - lower.mH
        if self.orthogonal_map == "matrix_exp":
            Q = torch.linalg.matrix_exp(skew)
        else:
            identity = torch.eye(rows, dtype=X.dtype, device=X.device)
            Q = torch.linalg.solve(identity - skew / 2, identity + skew / 2)
        return Q[..., :columns]

    def right_inverse(self, Q: Tensor) -> Tensor:
        if Q.shape != self.shape:
            raise ValueError(f"Expected a matrix or batch of matrices of shape {self.shape}")
        is_wide = Q.shape[-2] < Q.shape[-1]
        tall = Q.mT if is_wide else Q
        rows, columns = tall.shape[-2:]
        if not hasattr(self, "base"):
            if self.orthogonal_map != "householder":
                raise NotImplementedError("Assigning to this map needs use_trivialization=True")
            packed, weights = torch.geqrf(tall)
            signs = packed.diagonal(0, -2, -1)
            signs.copy_(torch.where(weights == 0, -signs.sign(), signs.sign()))
            return cast(Tensor, packed.mT if is_wide else packed)
        extra = torch.randn((*tall.shape[:-1], rows - columns), dtype=Q.dtype, device=Q.device)
        base, R = torch.linalg.qr(torch.cat([tall, extra], -1))
        signs = R.diagonal(0, -2, -1).sgn()
        self.base = base * signs.masked_fill(signs == 0, 1).unsqueeze(-2)
        return -torch.eye(*Q.shape[-2:], dtype=Q.dtype, device=Q.device).expand(Q.shape)


def orthogonal(
    module: Module,
    name: str = "weight",
    orthogonal_map: str | None = None,
    *,
    use_trivialization: bool = True,
) -> Module:
    """Keep a weight's columns orthonormal, or its rows if it is wide."""
    weight = getattr(module, name, None)
    if not isinstance(weight, Tensor) or weight.ndim < 2:
        raise ValueError(f"Module '{module}' has no matrix with name '{name}'")
    if orthogonal_map is None:
        is_square = weight.shape[-2] == weight.shape[-1]
        orthogonal_map = "matrix_exp" if is_square or weight.is_complex() else "householder"
    if orthogonal_map not in ("matrix_exp", "cayley", "householder"):
        raise ValueError('orthogonal_map has to be one of "matrix_exp", "cayley", "householder"')
    parametrization = _Orthogonal(weight, orthogonal_map, use_trivialization)
    return register_parametrization(module, name, parametrization, unsafe=True)
