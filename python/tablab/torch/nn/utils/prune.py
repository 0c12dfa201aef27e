"""Pruning: `<name>` becomes `<name>_orig` times `<name>_mask`, anew before each `forward`."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules.module import Module


def _count(amount: Any, available: int) -> int:
    """A whole number is a count, and a float is a share."""
    is_count = isinstance(amount, numbers.Integral)
    if not 0 <= amount <= (available if is_count else 1):
        raise ValueError(
            f"amount={amount} should be a share from 0 to 1, or a count up to the {available} "
            "that are left to prune"
        )
    return int(amount if is_count else round(amount * available))


def _without(mask: Tensor, places: Tensor, dim: int | None = None) -> Tensor:
    return (mask.flatten() if dim is None else mask).index_fill(dim or 0, places, 0).view_as(mask)


class BasePruningMethod:
    """Subclasses define `compute_mask`. On a tensor that is already pruned it sees only what is
    left: single elements, whole channels along `dim` if "structured", or everything if "global".
    """

    PRUNING_TYPE: ClassVar[str]
    _tensor_name: str
    dim: int

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        raise NotImplementedError

    def apply_mask(self, module: Module) -> Tensor:
        original: Tensor = getattr(module, f"{self._tensor_name}_orig")
        mask: Tensor = getattr(module, f"{self._tensor_name}_mask")
        return mask.to(original.dtype) * original

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self._tensor_name, self.apply_mask(module))

    def prune(
        self, t: Tensor, default_mask: Tensor | None = None, importance_scores: Tensor | None = None
    ) -> Tensor:
        """A pruned copy of the tensor."""
        scores = t if importance_scores is None else importance_scores
        mask = torch.ones_like(t) if default_mask is None else default_mask
        return t * self.compute_mask(scores, mask)

    def _narrowed_mask(self, scores: Tensor, mask: Tensor) -> Tensor:
        left: Any = ...
        if self.PRUNING_TYPE == "unstructured":
            left = mask == 1
        elif self.PRUNING_TYPE == "structured":
            has_any = mask.movedim(self.dim, 0).flatten(1).any(1)
            left = (*[slice(None)] * (self.dim % mask.ndim), has_any)
        narrowed = mask.clone()
        narrowed[left] = self.compute_mask(scores[left], mask[left]).to(mask.dtype)
        return narrowed

    @classmethod
    def apply(
        cls,
        module: Module,
        name: str,
        *args: Any,
        importance_scores: Tensor | None = None,
        **kwargs: Any,
    ) -> BasePruningMethod:
        method: BasePruningMethod = cls(*args, **kwargs)
        current = getattr(module, name)
        method._tensor_name = name
        scores = (current if importance_scores is None else importance_scores).detach()
        if scores.shape != current.shape:
            raise AssertionError(f"importance_scores should have the shape {current.shape}")
        if (key := _hook_key(module, name)) is None:
            mask = method.compute_mask(scores, torch.ones_like(current))
            delattr(module, name)
            module.register_parameter(f"{name}_orig", current)
        else:
            mask = method._narrowed_mask(scores, getattr(module, f"{name}_mask"))
            earlier = module._forward_pre_hooks.pop(key)
            is_chain = isinstance(earlier, PruningContainer)
            method = PruningContainer(*(earlier if is_chain else [earlier]), method)
        module.register_buffer(f"{name}_mask", mask)
        method(module, ())
        module.register_forward_pre_hook(method)
        return method


class PruningContainer(BasePruningMethod):
    """The methods that have pruned one tensor, in order."""

    def __init__(self, *args: BasePruningMethod) -> None:
        self._pruning_methods: tuple[BasePruningMethod, ...] = ()
        if args:
            self._tensor_name = args[0]._tensor_name
        for method in args:
            self.add_pruning_method(method)

    def add_pruning_method(self, method: BasePruningMethod) -> None:
        if not isinstance(method, BasePruningMethod):
            raise TypeError(f"{type(method)} is not a BasePruningMethod subclass")
        if method._tensor_name != self._tensor_name:
            raise ValueError(f"Can only add pruning methods that act on '{self._tensor_name}'")
        self._pruning_methods += (method,)

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        """The last method's mask for what `default_mask` leaves."""
        return self[-1]._narrowed_mask(t, default_mask)

    def __len__(self) -> int:
        return len(self._pruning_methods)

    def __iter__(self) -> Iterator[BasePruningMethod]:
        return iter(self._pruning_methods)

    def __getitem__(self, idx: int) -> BasePruningMethod:
        return self._pruning_methods[idx]


class Identity(BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        return default_mask


class _ByAmount(BasePruningMethod):
    PRUNING_TYPE = "unstructured"

    def __init__(self, amount: Any) -> None:
        self.amount = amount


class L1Unstructured(_ByAmount):
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        order = t.abs().flatten().argsort()
        return _without(default_mask, order[: _count(self.amount, t.numel())])


class RandomUnstructured(_ByAmount):
    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        count = _count(self.amount, t.numel())
        if not count:
            return default_mask
        return _without(default_mask, torch.rand_like(t).flatten().argsort(descending=True)[:count])


class _OverChannels(BasePruningMethod):
    PRUNING_TYPE = "structured"

    def __init__(self, amount: Any, dim: int = -1) -> None:
        self.amount = amount
        self.dim = dim

    def _worth(self, channels: Tensor) -> Tensor:
        raise NotImplementedError

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if t.ndim < 2:
            raise ValueError("Structured pruning can only be applied to multidimensional tensors.")
        count = _count(self.amount, t.shape[self.dim])
        if not count:
            return default_mask
        order = self._worth(t.movedim(self.dim, 0).flatten(1)).argsort()
        return _without(default_mask, order[:count], self.dim)


class RandomStructured(_OverChannels):
    def _worth(self, channels: Tensor) -> Tensor:
        return torch.rand(len(channels), device="cpu").to(channels.device)


class LnStructured(_OverChannels):
    def __init__(self, amount: Any, n: Any, dim: int = -1) -> None:
        super().__init__(amount, dim)
        self.n = n

    def _worth(self, channels: Tensor) -> Tensor:
        return channels.norm(self.n, 1)


class CustomFromMask(BasePruningMethod):
    PRUNING_TYPE = "global"

    def __init__(self, mask: Tensor) -> None:
        self.mask = mask

    def compute_mask(self, t: Tensor, default_mask: Tensor) -> Tensor:
        if self.mask.shape != default_mask.shape:
            raise AssertionError(f"the mask should have the shape {default_mask.shape}")
        return default_mask * self.mask.to(default_mask.dtype)


def _hook_key(module: Module, name: str) -> int | None:
    for key, hook in module._forward_pre_hooks.items():
        if isinstance(hook, BasePruningMethod) and hook._tensor_name == name:
            return key
    return None


def identity(module: Module, name: str) -> Module:
    Identity.apply(module, name)
    return module


def custom_from_mask(module: Module, name: str, mask: Tensor) -> Module:
    CustomFromMask.apply(module, name, mask)
    return module


def random_unstructured(module: Module, name: str, amount: Any) -> Module:
    RandomUnstructured.apply(module, name, amount)
    return module


def l1_unstructured(
    module: Module, name: str, amount: Any, importance_scores: Tensor | None = None
) -> Module:
    L1Unstructured.apply(module, name, amount, importance_scores=importance_scores)
    return module


def random_structured(module: Module, name: str, amount: Any, dim: int) -> Module:
    RandomStructured.apply(module, name, amount, dim)
    return module


def ln_structured(
    module: Module,
    name: str,
    amount: Any,
    n: Any,
    dim: int,
    importance_scores: Tensor | None = None,
) -> Module:
    LnStructured.apply(module, name, amount, n, dim, importance_scores=importance_scores)
    return module


def global_unstructured(
    parameters: Iterable[tuple[Module, str]],
    pruning_method: type[BasePruningMethod],
    importance_scores: dict[tuple[Module, str], Tensor] | None = None,
    **kwargs: Any,
) -> None:
    """Prune several tensors as if they were one."""
    if pruning_method.PRUNING_TYPE != "unstructured":
        raise TypeError('Only "unstructured" PRUNING_TYPE supported for the `pruning_method`.')
    tensors = {(module, name): getattr(module, name) for module, name in parameters}
    scores, masks = [], []
    for (module, name), tensor in tensors.items():
        scores.append((importance_scores or {}).get((module, name), tensor).detach().flatten())
        masks.append(getattr(module, f"{name}_mask", torch.ones_like(tensor)).flatten())
    joined = pruning_method(**kwargs)._narrowed_mask(torch.cat(scores), torch.cat(masks))
    parts = joined.split(list(map(len, masks)))
    for ((module, name), tensor), part in zip(tensors.items(), parts, strict=True):
        custom_from_mask(module, name, part.view_as(tensor))


def remove(module: Module, name: str) -> Module:
    """Make the pruning permanent, and `name` an ordinary parameter again."""
    if (key := _hook_key(module, name)) is None:
        raise ValueError(f"Parameter '{name}' of module {module} has to be pruned first")
    pruned = module._forward_pre_hooks.pop(key).apply_mask(module)
    parameter = module._parameters.pop(f"{name}_orig")
    parameter.data = pruned.detach()
    delattr(module, f"{name}_mask")
    setattr(module, name, parameter)
    return module


def is_pruned(module: Module) -> bool:
    hooks = (hook for each in module.modules() for hook in each._forward_pre_hooks.values())
    return any(isinstance(hook, BasePruningMethod) for hook in hooks)
