"""The older weight and spectral normalisation, which recompute a weight before each `forward`."""

from __future__ import annotations

from typing import Any

from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules.module import Module
from tablab.torch.nn.parameter import Parameter
from tablab.torch.nn.utils import _weight_math


class _WeightHook:
    """Sets `module.<name>` from the tensors named `<name>_<suffix>`."""

    suffixes: tuple[str, ...]

    def __init__(self, name: str, dim: Any) -> None:
        self.name = name
        self.dim = dim

    def compute(self, module: Module, training: bool) -> Tensor:
        raise NotImplementedError

    def sources(self, module: Module) -> list[Tensor]:
        return [getattr(module, f"{self.name}_{suffix}") for suffix in self.suffixes]

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute(module, module.training))

    @classmethod
    def keys_on(cls, module: Module, name: str) -> list[int]:
        hooks = module._forward_pre_hooks.items()
        return [key for key, hook in hooks if isinstance(hook, cls) and hook.name == name]

    def take_weight(self, module: Module) -> Any:
        if self.keys_on(module, self.name):
            raise RuntimeError(
                f"Cannot register two {type(self).__name__} hooks on the same parameter {self.name}"
            )
        weight = module.get_parameter(self.name)
        delattr(module, self.name)
        module.register_forward_pre_hook(self)
        return weight

    @classmethod
    def remove_from(cls, module: Module, name: str) -> Module:
        if not (keys := cls.keys_on(module, name)):
            raise ValueError(f"{cls.__name__} of '{name}' not found in {module}")
        hook = module._forward_pre_hooks.pop(keys[0])
        setattr(module, name, Parameter(hook.compute(module, training=False).detach()))
        for suffix in cls.suffixes:
            delattr(module, f"{name}_{suffix}")
        return module


class WeightNorm(_WeightHook):
    suffixes = ("g", "v")

    def compute(self, module: Module, training: bool) -> Tensor:
        length, direction = self.sources(module)
        return direction * (length / _weight_math.norm_except(direction, self.dim))


class SpectralNorm(_WeightHook):
    suffixes = ("orig", "u", "v")

    def __init__(self, name: str, n_power_iterations: int, dim: int, eps: float) -> None:
        super().__init__(name, dim)
        self.n_power_iterations = _weight_math.check_iterations(n_power_iterations)
        self.eps = eps

    def compute(self, module: Module, training: bool) -> Tensor:
        weight, left, right = self.sources(module)
        matrix = _weight_math.as_matrix(weight, self.dim)
        for _ in range(self.n_power_iterations if training else 0):
            _weight_math.align(right, matrix.t(), left, self.eps)
            _weight_math.align(left, matrix, right, self.eps)
        return weight / _weight_math.singular_value(matrix, left, right)


def weight_norm(module: Module, name: str = "weight", dim: int | None = 0) -> Module:
    """Replace a weight by its length `<name>_g` and direction `<name>_v`."""
    hook = WeightNorm(name, dim)
    weight = hook.take_weight(module).detach()
    module.register_parameter(f"{name}_g", Parameter(_weight_math.norm_except(weight, dim)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook(module, ())
    return module


def spectral_norm(
    module: Module,
    name: str = "weight",
    n_power_iterations: int = 1,
    eps: float = 1e-12,
    dim: int | None = None,
) -> Module:
    """Divide a weight by its largest singular value, found by power iteration."""
    hook = SpectralNorm(name, n_power_iterations, _weight_math.output_dim(module, dim), eps)
    weight = hook.take_weight(module)
    left, right = _weight_math.random_directions(
        _weight_math.as_matrix(weight.detach(), hook.dim), eps
    )
    module.register_parameter(f"{name}_orig", weight)
    module.register_buffer(f"{name}_u", left)
    module.register_buffer(f"{name}_v", right)
    # Initialisers that run later reach the weight through this alias.
    setattr(module, name, weight.detach())
    return module


def remove_weight_norm(module: Module, name: str = "weight") -> Module:
    """Undo `weight_norm`, keeping the weight's present value."""
    return WeightNorm.remove_from(module, name)


def remove_spectral_norm(module: Module, name: str = "weight") -> Module:
    """Undo `spectral_norm`, keeping the weight's present value."""
    return SpectralNorm.remove_from(module, name)
