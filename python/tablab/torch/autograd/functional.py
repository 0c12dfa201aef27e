"""torch.autograd.functional."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.func._derivatives import forward_jacobian
from tablab.torch.func._products import batched_rows, pull_back, push_forward, single_rows

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

_Function = Callable[..., Any]


def _tensors(value: Any, what: str) -> tuple[Tensor, ...]:
    tensors = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(each, Tensor) for each in tensors):
        raise TypeError(f"The {what} must be either a Tensor or a tuple of Tensors")
    return tensors


def _like(template: Any, items: Sequence[Any]) -> Any:
    return tuple(items) if isinstance(template, tuple) else items[0]


class _Call:
    def __init__(self, func: _Function, inputs: Any, create_graph: bool) -> None:
        with torch.enable_grad():
            self.inputs = [
                each.view(each.shape)
                if create_graph and each.requires_grad
                else each.detach().requires_grad_()
                for each in _tensors(inputs, "inputs")
            ]
            self.result = func(*self.inputs)
        self.outputs = _tensors(self.result, "outputs of the user-provided function")
        self.value = _like(self.result, [t if create_graph else t.detach() for t in self.outputs])

    def gradient(self, strict: bool) -> list[Tensor]:
        if not isinstance(self.result, Tensor) or self.result.numel() != 1:
            raise RuntimeError("The function should return a single Tensor with a single element")
        with torch.enable_grad():
            return pull_back(
                self.outputs, self.inputs, [torch.ones_like(self.result)], True, strict
            )


def _vectors(v: Any, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
    if v is None:
        if len(tensors) != 1 or tensors[0].numel() != 1:
            raise RuntimeError("The vector v can only be None for a Tensor with a single element")
        return [torch.ones_like(tensors[0])]
    vectors = _tensors(v, "vector v")
    if [each.shape for each in vectors] != [each.shape for each in tensors]:
        raise RuntimeError(f"v has invalid size: should be {[each.shape for each in tensors]}")
    return vectors


def vjp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """A function's value, and `v` times its Jacobian."""
    call = _Call(func, inputs, create_graph)
    found = pull_back(call.outputs, call.inputs, _vectors(v, call.outputs), create_graph, strict)
    return call.value, _like(inputs, found)


def jvp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """A function's value, and its Jacobian times `v`, by two backward passes."""
    call = _Call(func, inputs, create_graph)
    product = push_forward(call.outputs, call.inputs, create_graph, strict)
    return call.value, _like(call.result, product(_vectors(v, call.inputs)))


def vhp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """A scalar function's value, and `v` times its Hessian."""
    call = _Call(func, inputs, create_graph)
    vectors = _vectors(v, call.inputs)
    found = pull_back(call.gradient(strict), call.inputs, vectors, create_graph, strict)
    return call.value, _like(inputs, found)


def hvp(
    func: _Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """A scalar function's value, and its Hessian times `v`."""
    call = _Call(func, inputs, create_graph)
    product = push_forward(call.gradient(strict), call.inputs, create_graph, strict)
    return call.value, _like(inputs, product(_vectors(v, call.inputs)))


def _is_forward(strategy: str) -> bool:
    if strategy not in ("forward-mode", "reverse-mode"):
        raise ValueError('Expected strategy to be either "forward-mode" or "reverse-mode".')
    return strategy == "forward-mode"


@torch.enable_grad()
def _blocks(
    outputs: Sequence[Tensor], call: _Call, create_graph: bool, strict: bool, vectorize: bool
) -> list[list[Tensor]]:
    if vectorize and not strict:
        return batched_rows(outputs, call.inputs, create_graph)
    return single_rows(outputs, call.inputs, create_graph, strict)


def jacobian(
    func: _Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The derivative of each output element by each input element."""
    if _is_forward(strategy) and not strict:
        tensors = _tensors(inputs, "inputs")
        numbers = tuple(range(len(tensors))) if isinstance(inputs, tuple) else 0
        with torch.enable_grad():
            return forward_jacobian(func, tensors, numbers, randomness="same")
    call = _Call(func, inputs, create_graph)
    blocks = _blocks(call.outputs, call, create_graph, strict, vectorize)
    return _like(call.result, [_like(inputs, row) for row in blocks])


def hessian(
    func: _Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a scalar function at `inputs`."""
    call, forward = _Call(func, inputs, create_graph), _is_forward(outer_jacobian_strategy)
    blocks = _blocks(call.gradient(strict), call, create_graph, strict, vectorize or forward)
    return _like(inputs, [_like(inputs, row) for row in blocks])
