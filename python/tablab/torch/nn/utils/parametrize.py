"""Computing a module's tensor from other tensors each time it is read."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Iterator, Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules.container import ModuleDict, ModuleList
from tablab.torch.nn.modules.module import Module
from tablab.torch.nn.parameter import Parameter

# One entry for each open `cached()` block; the outermost holds the values.
_caches: list[dict[tuple[int, str], Tensor]] = []


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Within this block, compute each parametrized tensor only once."""
    _caches.append({})
    try:
        yield
    finally:
        _caches.pop()


class ParametrizationList(ModuleList):
    """The chain of parametrizations of one tensor, and the original tensors that feed it."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        super().__init__(modules)
        self.unsafe = unsafe
        sources = self._invert(original, required=False)
        self.is_tensor = isinstance(sources, Tensor)
        self.ntensors = 1 if self.is_tensor else len(sources)
        if self.is_tensor:
            # The same object stays registered, so that an optimizer that holds it keeps working.
            original.data = sources
            sources = [original]
        elif isinstance(original, Parameter):
            sources = [Parameter(source, original.requires_grad) for source in sources]
        for name, source in zip(self._names(), sources, strict=True):
            _register(self, name, source)

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def _invert(self, value: Any, required: bool) -> Any:
        with torch.no_grad():
            for module in reversed(list(self)):
                if hasattr(module, "right_inverse"):
                    with contextlib.suppress(*([] if required else [NotImplementedError])):
                        value = module.right_inverse(value)
                elif required:
                    raise RuntimeError(
                        f"parametrization {type(module).__name__} does not implement right_inverse."
                    )
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the originals so that the chain gives `value`."""
        sources = self._invert(value, required=True)
        for name, source in zip(
            self._names(), [sources] if self.is_tensor else sources, strict=True
        ):
            getattr(self, name).data = source

    def forward(self) -> Any:
        first, *others = self
        value = first(*(getattr(self, name) for name in self._names()))
        for module in others:
            value = module(value)
        return value


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _own_class(base: type[Module]) -> type[Module]:
    """A subclass for one module, to carry the properties that compute its tensors."""

    def refuse_pickling(self: Module) -> None:
        raise RuntimeError(
            "Serialization of parametrized modules is only supported through state_dict()."
        )

    def deep_copy(self: Module, memo: dict[int, Any]) -> Module:
        properties = {name: _computed(name) for name in self.parametrizations}
        kind = _own_class(base)
        for name, value in properties.items():
            setattr(kind, name, value)
        duplicate = memo[id(self)] = object.__new__(kind)
        duplicate.__setstate__(copy.deepcopy(base.__getstate__(self), memo))
        return duplicate

    members = {"__getstate__": refuse_pickling, "__deepcopy__": deep_copy}
    return type(f"Parametrized{base.__name__}", (base,), members)


def _computed(name: str) -> property:
    def read(module: Module) -> Any:
        if not _caches:
            return module.parametrizations[name]()
        key = (id(module), name)
        if key not in _caches[0]:
            _caches[0][key] = module.parametrizations[name]()
        return _caches[0][key]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _check_unchanged(name: str, expected: tuple[Any, Any], result: Tensor) -> None:
    if (result.shape, result.dtype) != expected:
        raise ValueError(
            f"A parametrization may not change the shape or dtype of '{name}' unless unsafe=True: "
            f"{expected} became {(result.shape, result.dtype)}"
        )


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """Make `module.<tensor_name>` the output of `parametrization` on its present value."""
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            value = getattr(module, tensor_name)
            _check_unchanged(tensor_name, (value.shape, value.dtype), parametrization(value))
        module.parametrizations[tensor_name].append(parametrization)
        return module
    if tensor_name not in module._parameters and tensor_name not in module._buffers:
        raise ValueError(
            f"Module '{module}' does not have a parameter or a buffer with name '{tensor_name}'"
        )
    original = getattr(module, tensor_name)
    expected = (original.shape, original.dtype)
    chain = ParametrizationList([parametrization], original, unsafe)
    if not unsafe:
        _check_unchanged(tensor_name, expected, chain())
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.__class__ = _own_class(type(module))
        module.parametrizations = ModuleDict()
    setattr(type(module), tensor_name, _computed(tensor_name))
    module.parametrizations[tensor_name] = chain
    return module


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the named tensor, or any tensor, of `module` is parametrized."""
    chains = getattr(module, "parametrizations", None)
    if not isinstance(chains, ModuleDict):
        return False
    return len(chains) > 0 if tensor_name is None else tensor_name in chains


def remove_parametrizations(
    module: Module, tensor_name: str, leave_parametrized: bool = True
) -> Module:
    """Make the tensor a plain one again, holding its computed value or else its original one."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"Module {module} does not have a parametrization on {tensor_name}")
    chain = module.parametrizations[tensor_name]
    if chain.is_tensor:
        tensor = chain.original
        if leave_parametrized:
            tensor.data = getattr(module, tensor_name).detach()
    elif leave_parametrized:
        tensor = getattr(module, tensor_name)
        tensor = Parameter(tensor) if tensor.requires_grad else tensor
    else:
        raise ValueError(
            "Cannot leave unparametrized a tensor that is computed from several tensors."
        )
    delattr(type(module), tensor_name)
    del module.parametrizations[tensor_name]
    _register(module, tensor_name, tensor)
    if not is_parametrized(module):
        del module.parametrizations
        module.__class__ = type(module).__bases__[0]
    return module


def type_before_parametrizations(module: Module) -> type:
    """The class that `module` had before it was parametrized."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)
