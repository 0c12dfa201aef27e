"""Weight and spectral normalisation as parametrizations."""

from __future__ import annotations

from typing import Any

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
