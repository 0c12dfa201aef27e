"""Custom operators that are written in Python. They are then found under `torch.ops`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

from tablab.torch import ops
from tablab.torch._tensor import Tensor
from tablab.torch.autograd.function import Function
from tablab.torch.utils._pytree import tree_leaves

_Function = Callable[..., Any]


class CustomOpDef:
    """To autograd the function is one step, with only the gradient that is registered for it."""

    def __init__(self, name: str, function: _Function, mutated: Iterable[str]) -> None:
        functools.update_wrapper(self, function)
        self._name, self._signature = name, inspect.signature(function)
        self._mutates = bool(mutated)
        self._kernels = {"any": function}
        self._backward: _Function = self._refuse_gradient
        self._setup_context: _Function = lambda **_: None
        self.default = self

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        bound = self._signature.bind(*arguments, **options)
        bound.apply_defaults()
        tensors = [each for each in tree_leaves(bound.args) if isinstance(each, Tensor)]
        if any(isinstance(each, (list, tuple)) for each in bound.args):
            listed = [t for t in tensors if not any(t is each for each in bound.args)]
            if any(tensor.requires_grad for tensor in listed):
                raise NotImplementedError(f"{self._name}: no gradient reaches a list of tensors")
        device = tensors[0].device.type if tensors else "cpu"
        kernel = self._kernels.get(device, self._kernels["any"])
        keywords = {"keyword_only_inputs": bound.kwargs} if bound.kwargs else {}

        def forward(ctx: Any, *inputs: Any) -> Any:
            output = kernel(*inputs, **bound.kwargs)
            self._setup_context(ctx=ctx, inputs=inputs, output=output, **keywords)
            return output

        members = {"forward": forward, "backward": self._backward}
        step: Any = type(self._name.replace("::", "_"), (Function,), members)
        return step.apply(*bound.args)

    def register_autograd(
        self, backward: _Function, /, *, setup_context: _Function | None = None
    ) -> None:
        if self._mutates:
            raise RuntimeError(f"Cannot register autograd formula for the mutating {self._name}")
        self._backward = backward
        self._setup_context = setup_context or self._setup_context

    def register_kernel(self, device_types: Any, fn: _Function | None = None, /) -> Any:
        if fn is None:
            return functools.partial(self.register_kernel, device_types)
        named = [device_types] if isinstance(device_types, str) else device_types or ["any"]
        self._kernels.update(dict.fromkeys(named, fn))
        return fn

    def register_fake(self, fn: _Function, /) -> _Function:
        return self.register_kernel("meta", fn)  # type: ignore[no-any-return]

    def _refuse_gradient(self, *_: Any) -> None:
        raise RuntimeError(
            f"Trying to backward through {self._name} but no autograd formula was registered. "
            "Please use register_autograd to add one."
        )


def custom_op(
    name: str, fn: _Function | None = None, /, *, mutates_args: Iterable[str], **for_compiler: Any
) -> Any:
    if fn is None:
        return functools.partial(custom_op, name, mutates_args=mutates_args)
    namespace, separator, own_name = name.partition("::")
    if not separator:
        raise ValueError(f'Expected the name to look like "namespace::name", got {name}')
    made = CustomOpDef(name, fn, mutates_args)
    setattr(vars(ops).setdefault(namespace, SimpleNamespace()), own_name, made)
    return made


def _find(op: str | CustomOpDef) -> CustomOpDef:
    if isinstance(op, CustomOpDef):
        return op
    namespace, _, name = op.partition("::")
    return getattr(getattr(ops, namespace), name)  # type: ignore[no-any-return]


def register_fake(op: str | CustomOpDef, func: _Function | None = None, /) -> Any:
    return _find(op).register_kernel("meta", func)


def register_autograd(
    op: str | CustomOpDef, backward: _Function, /, *, setup_context: _Function | None = None
) -> None:
    _find(op).register_autograd(backward, setup_context=setup_context)
