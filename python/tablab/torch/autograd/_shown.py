"""A node as `grad_fn` shows it: of a class with PyTorch's name, with `_saved_` attributes."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import compress, zip_longest
from typing import Any, TypeVar

from tablab.torch._graph import Edge, Leaf, Node, Rule, Saved, needs_of
from tablab.torch._ops.derivatives import SQUARE
from tablab.torch._tensor import Tensor
from tablab.torch.autograd import _backward
from tablab.torch.autograd.function import UserRule

_Value = TypeVar("_Value")
_PREFIX = "_saved_"
_OPERANDS = ("self", "other", "tensor2", "value", "result")
# Their other operands are settings, which PyTorch does not count as inputs.
_OF_ONE_INPUT = ("Elu", "Softplus", "Hardtanh", "LeakyRelu", "NativeDropout")
# Which operands are inputs, where others are numbers, masks or indices.
_INPUTS = {
    **dict.fromkeys(("PowBackward0", "ClampBackward1", "NllLossBackward0"), (0,)),
    **dict.fromkeys(("ZeroBackward0", "FillBackward2"), (0,)),
    **dict.fromkeys(("RsubBackward1", "PowBackward2"), (1,)),
    "WhereBackward0": (1, 2),
    "MaskedFillBackward0": (2,),
}
# PyTorch's names for what each of these keeps, in its order here.
_SAVED_NAMES = {
    "AddmmBackward0": ("mat1", "mat2"),
    "BmmBackward0": ("self", "mat2"),
    "CatBackward0": ("dim",),
    "ConvolutionBackward0": ("input", "weight"),
    "CumprodBackward0": ("self", "result", "dim"),
    "EmbeddingBackward0": ("indices",),
    "LogSoftmaxBackward0": ("result", "dim"),
    "MaxBackward0": ("indices", "self_sym_sizes", "dim"),
    "MaxBackward1": ("self", "result"),
    "MeanBackward0": ("self_sym_sizes",),
    "MeanBackward1": ("self_sym_sizes", "dim"),
    "MinBackward0": ("indices", "self_sym_sizes", "dim"),
    "MinBackward1": ("self", "result"),
    "MmBackward0": ("self", "mat2"),
    "NativeBatchNormBackward0": ("input", "weight"),
    "NativeLayerNormBackward0": ("input", "weight"),
    "PermuteBackward0": ("dims",),
    "ProdBackward0": ("self",),
    "ProdBackward1": ("self",),
    "SoftmaxBackward0": ("result", "dim"),
    "SumBackward0": ("self_sym_sizes",),
    "SumBackward1": ("self_sym_sizes", "dim"),
    "TransposeBackward0": ("dim0", "dim1"),
    "ViewBackward0": ("self_sym_sizes",),
}


def shown(node: Node) -> Node:
    """Classes are made only for nodes that someone looks at, so ops pay nothing for them."""
    kind = type(node)
    if kind is not Leaf and kind.__name__ != node.label:
        node.__class__ = _named(node.label)
    return node


@cache
def _named(label: str) -> type[Node]:
    members = {"__getattr__": _saved_attribute, "__dir__": _attributes, "__call__": _gradients}
    return type(label, (Node,), {**members, "__slots__": ()})


def _gradients(last: Node, *grads: Tensor | None) -> Any:
    """Calling a node gives the gradients of its inputs, from those of its outputs."""
    if hasattr(last, "shown_edges") or _is_linear(last):
        raise NotImplementedError(f"{last.label} cannot be called in tablab. Use autograd.grad.")
    given = grads[0] if last.outputs is None else _backward.complete(last, list(grads))
    found = last.rule(given, needs_of(last.edges), *last.unpack())
    pairs = zip_longest([found] if isinstance(found, Tensor) else found, last.edges)
    results = _of_inputs(last, [each if edge else None for each, edge in pairs][: len(last.edges)])
    return results[0] if len(results) == 1 else tuple(results)


def inputs_of(node: Node) -> Sequence[Edge | None]:
    edges: Sequence[Edge | None] = getattr(node, "shown_edges", node.edges)
    return edges[:1] if node.label.startswith(_OF_ONE_INPUT) else edges


def _of_inputs(node: Node, values: Sequence[_Value]) -> Sequence[_Value]:
    """From a value for each operand, those that PyTorch counts as inputs: tensors, and no masks."""
    if isinstance(node.rule, UserRule):
        return list(compress(values, node.rule.input_layouts))
    places = _INPUTS.get(node.label, range(len(values)))
    is_whole = not any(edge for place, edge in enumerate(inputs_of(node)) if place not in places)
    return [values[place] for place in places if place < len(values)] if is_whole else values


def next_functions(node: Node) -> tuple[tuple[Node | None, int], ...]:
    edges = _of_inputs(node, inputs_of(node))
    if is_addmm(node):
        # PyTorch has a node for the weight's transpose, and lists the bias first.
        input, weight, bias = edges
        turned = weight and (Node("TBackward0", tuple, (weight,), ()), 0, weight[2])
        edges = (bias, input, turned) if node.label == "AddmmBackward0" else (input, turned)
    return tuple((shown(edge[0]), edge[1]) if edge else (None, 0) for edge in edges)


def is_addmm(node: Node) -> bool:
    """Whether it is a linear layer that PyTorch runs as one product."""
    return _is_linear(node) and node.label in ("AddmmBackward0", "MmBackward0")


def _is_linear(node: Node) -> bool:
    return getattr(node.rule, "__name__", "") == "_linear_backward"


def _names(node: Node) -> Sequence[str]:
    if hasattr(node, "shown_edges") and node.label != "BmmBackward0":
        return ()
    if (places := getattr(node.rule, "places", None)) is None:
        is_product = node.label in ("AddmmBackward0", "MmBackward0")
        return _SAVED_NAMES.get(node.label, ()) if is_product or not _is_linear(node) else ()
    is_power = node.label.startswith("Pow")
    return ["exponent" if is_power and place == 1 else _OPERANDS[place] for place in places]


def _attributes(node: Node) -> list[str]:
    return [*object.__dir__(node), *(_PREFIX + name for name in _names(node))]


def _saved_attribute(node: Node, attribute: str) -> Any:
    if isinstance(node.rule, UserRule):
        # In PyTorch the node is the Function's `ctx`.
        if attribute == "saved_tensors":
            return node.rule.saved_tensors(node.unpack())
        return getattr(node.rule.context, attribute)
    name = attribute.removeprefix(_PREFIX)
    if name != attribute and name in (names := _names(node)):
        value = node.unpack()[names.index(name)]
        if not isinstance(value, Tensor):
            return value
        kept: Saved = (node.saved or ())[names.index(name)]
        if name == "mat2" and _is_linear(node):
            return value.t()
        return _original(kept, value)
    if name in ("self", "other") and node.label == "MulBackward0":
        return None
    if name == "alpha" and node.label in ("AddBackward0", "SubBackward0") and not node.saved:
        return 1
    if name == "exponent" and node.rule in _rules_of_squares():
        # Squaring is an op of its own, with no second operand.
        return 2
    raise AttributeError(f"'{node.label}' object has no attribute '{attribute}'")


def _rules_of_squares() -> list[Rule]:
    return [rule for rule, _ in SQUARE._rules.values()]


def _original(kept: Saved, unpacked: Tensor) -> Tensor:
    """A leaf is given as the very tensor that was saved."""
    node = kept.edge[0] if isinstance(kept.edge, tuple) else None
    leaf = node.tensor() if isinstance(node, Leaf) else None
    return leaf if leaf is not None and leaf._array is unpacked._array else unpacked
