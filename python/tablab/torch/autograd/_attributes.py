"""The attributes and methods of a tensor that belong to autograd."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

from tablab._engine.dtypes import FLOATING
from tablab.torch._graph import Edge, HookHandle, Leaf, Node, edge_of
from tablab.torch._lazy import set_lazy
from tablab.torch._registry import attribute, op
from tablab.torch._tensor import Tensor, same_memory
from tablab.torch.autograd import _backward, _shown

_method = op(function=False)


def _requires_grad(tensor: Tensor) -> bool:
    """Whether autograd records the ops on it."""
    return tensor._watched and edge_of(tensor) is not None


def _grad_fn(tensor: Tensor) -> Node | None:
    edge = edge_of(tensor)
    return None if edge is None or isinstance(edge[0], Leaf) else edge[0]


@_method
def requires_grad_(input: Tensor, requires_grad: bool = True) -> Tensor:
    """Choose whether autograd records the ops on this leaf."""
    if bool(requires_grad) == _requires_grad(input):
        return input
    if not requires_grad:
        if _grad_fn(input) is not None:
            raise RuntimeError(
                "you can only change requires_grad flags of leaf variables. To use a computed "
                "variable in a subgraph that doesn't require differentiation, use var.detach()."
            )
        assert input._edge is not None
        if input._edge[0].hooks is not None:
            _frozen_leaves[input] = input._edge[0]
        input._edge, input._watched = None, False
    elif input.dtype.category < FLOATING:
        raise RuntimeError("only Tensors of floating point and complex dtype can require gradients")
    else:
        leaf = _frozen_leaves.pop(input, None) or Leaf(input)
        input._edge, input._watched, input._base = (leaf, 0, input._stored.layout), True, None
    return input


class _ByIdentity:
    """Keeps a frozen parameter's hooks until it requires grad again."""

    def __init__(self) -> None:
        self._nodes: dict[int, Node] = {}

    def __setitem__(self, tensor: Tensor, node: Node) -> None:
        self._nodes[id(tensor)] = node
        weakref.finalize(tensor, self._nodes.pop, id(tensor), None)

    def pop(self, tensor: Tensor, default: None) -> Node | None:
        return self._nodes.pop(id(tensor), default)


_frozen_leaves = _ByIdentity()


def _set_requires_grad(tensor: Tensor, requires_grad: bool) -> None:
    requires_grad_(tensor, requires_grad)


def _grad(tensor: Tensor) -> Tensor | None:
    """The sum of the gradients that backward passes have brought it, or None."""
    return tensor._grad


def _set_grad(tensor: Tensor, grad: Tensor | None) -> None:
    if grad is not None:
        if not isinstance(grad, Tensor):
            raise TypeError(f"assigned grad expected to be a Tensor or None, not {type(grad)}")
        for what in ("shape", "dtype", "device"):
            if getattr(grad, what) != getattr(tensor, what):
                raise RuntimeError(
                    f"attempting to assign a gradient with {what} '{getattr(grad, what)}' to a "
                    f"tensor with {what} '{getattr(tensor, what)}'"
                )
    tensor._grad = grad


def _data(tensor: Tensor) -> Tensor:
    """The same memory, out of autograd's sight. Prefer `detach`."""
    alias = same_memory(tensor)
    alias._unversioned = True
    return alias


def _set_data(tensor: Tensor, data: Tensor) -> None:
    if not isinstance(data, Tensor):
        raise TypeError(f"Variable data has to be a tensor, but got {type(data).__name__}")
    edge = edge_of(tensor)
    if edge is not None and data.dtype.category < FLOATING:
        raise RuntimeError("data set to a tensor that requires gradients must be floating point")
    tensor._stored, tensor._base, tensor._watched = data._stored, None, edge is not None
    if tensor._is_lazy is not data._is_lazy:
        set_lazy(tensor, data._is_lazy)
    if edge is not None and isinstance(edge[0], Leaf):
        tensor._edge = edge[0], 0, data._stored.layout


@op()
def detach(input: Tensor) -> Tensor:
    """The same memory, cut off from the graph."""
    alias, base = same_memory(input), input._base
    if (input if base is None else base)._unversioned:
        alias._unversioned = True
    return alias


@_method
def detach_(input: Tensor) -> Tensor:
    """Cut this tensor off from the graph, in place."""
    if input._base is not None:
        raise RuntimeError("Can't detach views in-place. Use detach() instead.")
    input._edge, input._watched = None, False
    return input


@_method
def backward(
    input: Tensor,
    gradient: Tensor | None = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Add this tensor's gradient to the `.grad` of each leaf that it depends on."""
    _backward.backward(input, gradient, retain_graph, create_graph, inputs)


def _required_edge(tensor: Tensor, action: str) -> Edge:
    edge = edge_of(tensor)
    if edge is None:
        raise RuntimeError(f"cannot {action} on a tensor that doesn't require gradient")
    return edge


@_method
def register_hook(input: Tensor, hook: Callable[[Tensor], Tensor | None]) -> HookHandle:
    """Call `hook` with this tensor's gradient. What it returns replaces that."""
    node, index, _ = _required_edge(input, "register a hook")
    return HookHandle(node.attached().on_tensor.setdefault(index, {}), hook)


@_method
def register_post_accumulate_grad_hook(input: Tensor, hook: Callable[[Tensor], None]) -> HookHandle:
    """Call `hook` with this leaf once its `.grad` has been updated."""
    node = _required_edge(input, "register a hook")[0]
    if not isinstance(node, Leaf):
        raise RuntimeError("post accumulate grad hooks cannot be registered on non-leaf tensors")
    return node.register_hook(hook)


@_method
def retain_grad(input: Tensor) -> None:
    """Make backward fill the `.grad` of this tensor, although it is no leaf."""
    node, index, _ = _required_edge(input, "retain_grad")
    if not isinstance(node, Leaf):
        node.attached().retained[index] = weakref.ref(input)


@attribute
def retains_grad(tensor: Tensor) -> bool:
    """Whether `retain_grad` was called on it."""
    edge = edge_of(tensor)
    return edge is not None and edge[0].hooks is not None and edge[1] in edge[0].hooks.retained


@attribute
def grad_fn(tensor: Tensor) -> Node | None:
    """The step of the backward pass for the op that made it, or None for a leaf."""
    node = _grad_fn(tensor)
    return None if node is None else _shown.shown(node)


@attribute
def is_leaf(tensor: Tensor) -> bool:
    """Whether it comes from no recorded op. Only leaves get a `.grad` by default."""
    return _grad_fn(tensor) is None


@attribute
def output_nr(tensor: Tensor) -> int:
    """Which of its op's results it is."""
    return (edge_of(tensor) or (None, 0))[1]


for _name, _property in {
    "requires_grad": property(_requires_grad, _set_requires_grad),
    "grad": property(_grad, _set_grad, lambda tensor: _set_grad(tensor, None)),
    "data": property(_data, _set_data),
}.items():
    setattr(Tensor, _name, _property)
