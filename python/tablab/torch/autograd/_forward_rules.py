"""The tangents of a node's results, from those of its inputs.

A forward rule is found by the node's gradient rule, and gets what that saved. Where there is none,
the gradient rule is transposed: it is linear, so its own gradient is the forward map.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any, TypeVar

import tablab.torch as torch
from tablab._engine.layout import Layout, Shape, reach
from tablab.torch._batched import Level, gather_samples, physical
from tablab.torch._graph import Edge, Node, Rule, Unbatchable, mode
from tablab.torch._ops import (
    conversion,
    joining,
    neural,
    products,
    reductions,
    strided,
    views,
    windows,
)
from tablab.torch._tensor import Tensor
from tablab.torch.autograd import _backward, _parts

_Tangents = Sequence[Any]
_Forward = TypeVar("_Forward", bound=Callable[..., Tensor])
_FORWARD_RULES: dict[Rule, Callable[..., Tensor]] = {}
_OF_VIEWS = {
    *(strided.unchanged, strided._as_strided_backward, strided.split_gradient, gather_samples),
    *(views._reshape_back, views._permute_back, views._transpose_back, views.embed),
}
# Steps that pass their inputs on as they are, and whose rules are no derivatives.
_FOR_GRADIENTS_ALONE = ("EmbeddingBackward0", "BackwardHookFunctionBackward")
# Marks the memory of a tangent that the program did not give, and so may be written to.
_IS_OURS = "_holds_tangent"


def push(
    node: Node, edges: Sequence[Edge | None], layout: Layout, tangents: _Tangents
) -> Sequence[Tensor | None]:
    """`layout` is that of the node's result, where it has only one."""
    own = getattr(node.rule, "push", None)
    if own is not None:
        pushed: Sequence[Tensor | None] = own(tangents, *node.unpack())
    elif hasattr(node.rule, "places") and not layout.dtype.is_complex:
        pushed = [_elementwise(node, layout, tangents)]
    elif node.rule in _FORWARD_RULES:
        pushed = [_FORWARD_RULES[node.rule](layout.shape, tangents, *node.unpack())]
    elif node.label in _FOR_GRADIENTS_ALONE:
        pushed = tangents
    else:
        pushed = _transposed(node, edges, layout, tangents)
    pairs = zip(pushed, node.outputs or [layout], strict=False)
    found = [None if each is None or form is None else _fitted(each, form) for each, form in pairs]
    if node.rule in _OF_VIEWS or node.label == "ExpandBackward0":
        return found
    return [each if each is None else _apart(each, tangents) for each in found]


def _apart(tangent: Tensor, others: _Tangents) -> Tensor:
    """With memory of its own, as its tensor has, since either may be written to."""
    storage = physical(tangent)._stored.storage
    is_shared = any(x is not None and physical(x)._stored.storage is storage for x in others)
    return tangent.clone() if is_shared or 0 in tangent.stride() else tangent


def _fitted(tangent: Tensor, layout: Layout) -> Tensor:
    given = tangent._layout
    if given.dtype is not layout.dtype or given.gpu is not layout.gpu:
        tangent = tangent.to("cuda" if layout.gpu else "cpu", layout.dtype)
    return tangent if given.shape == layout.shape else tangent.expand(layout.shape)


def _total(terms: Iterable[Tensor | None]) -> Any:
    present = [each for each in terms if each is not None]
    return reduce(operator.add, present) if present else None


def _elementwise(node: Node, layout: Layout, tangents: _Tangents) -> Any:
    """Each partial derivative is a factor, in either direction."""
    saved, count = node.unpack(), len(tangents)
    results = [
        (place, node.rule(_fitted(tangent, layout), [n == place for n in range(count)], *saved))
        for place, tangent in enumerate(tangents)
        if tangent is not None
    ]
    return _total(each[place] for place, each in results if place < len(each))


def _transposed(
    node: Node, edges: Sequence[Edge | None], layout: Layout, tangents: _Tangents
) -> list[Tensor | None]:
    saved = node.unpack()
    keeps_graph = mode.enabled and (
        any(node.edges) or any(each is not None and each.requires_grad for each in tangents)
    )
    with torch.enable_grad():
        probes = [None if x is None else _backward.zeros_for(x) for x in node.outputs or [layout]]
        live = [x.requires_grad_() for x in probes if x is not None and _is_inexact(x)]
        needs = tuple(each is not None for each in tangents)
        pulled = node.rule(tuple(probes) if node.outputs else probes[0], needs, *saved)
        pulled = [pulled] if isinstance(pulled, Tensor) else pulled
        pairs = [
            (_backward.conform(gradient, edge[2], node.label), tangent)
            for gradient, edge, tangent in zip(pulled, edges, tangents, strict=False)
            if gradient is not None and gradient.requires_grad and edge and tangent is not None
        ]
    if not pairs:
        if getattr(node.rule, "is_users", False):
            raise NotImplementedError(
                "You must implement the jvp function for custom autograd.Function to use it with "
                "forward mode AD."
            )
        return []
    ends, seeds = zip(*pairs, strict=True)
    found = iter(_backward.grad(ends, live, seeds, True, keeps_graph, allow_unused=True))
    return [next(found) if x is not None and x.requires_grad else None for x in probes]


def _is_inexact(tensor: Tensor) -> bool:
    return tensor.is_floating_point() or tensor.is_complex()


def view_tangent(of_base: Tensor, base: Tensor, view: Tensor) -> Tensor:
    if strided.read_alike(view, base):
        return _as_strided((), [of_base], *[strided.place_of(x._stored) for x in (base, view)])
    whole, part = map(strided.InMemory.of, (base, view))
    return part.decode(_as_strided((), [whole.encode(of_base)], whole.place, part.place))


def _forward_of(*rules: Rule) -> Callable[[_Forward], _Forward]:
    def register(forward: _Forward) -> _Forward:
        _FORWARD_RULES.update(dict.fromkeys(rules, forward))
        return forward

    return register


@_forward_of(conversion.pass_through, strided.unchanged)
def _same(shape: Shape, tangents: _Tangents) -> Any:
    return tangents[0]


@_forward_of(conversion._overwritten)
def _copied(shape: Shape, tangents: _Tangents) -> Any:
    old, new = tangents
    return torch.zeros_like(old) if new is None else new


@_forward_of(gather_samples)
def _repeated(shape: Shape, tangents: _Tangents, level: Level) -> Tensor:
    return level.rows(tangents[0])


@_forward_of(views._reshape_back)
def _reshaped(shape: Shape, tangents: _Tangents, before: Shape) -> Tensor:
    return views.reshaped(tangents[0], shape)


@_forward_of(views._permute_back)
def _permuted(shape: Shape, tangents: _Tangents, dims: Shape) -> Tensor:
    return views.permute(tangents[0], dims)


@_forward_of(views._transpose_back)
def _swapped(shape: Shape, tangents: _Tangents, *dims: int) -> Tensor:
    return views.transpose(tangents[0], *dims)


@_forward_of(views.embed)
def _part(shape: Shape, tangents: _Tangents, whole: Shape, function: Rule, *rest: Any) -> Any:
    return function(tangents[0], *rest)


def _memory(values: Tensor, place: strided.Place, start: int, length: int) -> Tensor:
    """Flat memory in which `values` lie as the tensor at this place does in its own."""
    shape, strides, offset = place
    distinct = [
        size if stride else min(size, 1) for size, stride in zip(shape, strides, strict=True)
    ]
    memory = values.new_zeros(length)
    memory.as_strided(distinct, strides, offset - start).copy_(values[(*map(slice, distinct),)])
    return memory


def _span(*places: strided.Place) -> tuple[int, int]:
    start = min(offset for _, _, offset in places)
    ends = [offset + reach(shape, strides)[1] for shape, strides, offset in places]
    return start, max(*ends, start) + 1 - start


@_forward_of(strided._as_strided_backward)
def _as_strided(
    shape: Shape, tangents: _Tangents, source: strided.Place, view: strided.Place
) -> Tensor:
    if (part := _parts.view_in(tangents[0], source, view)) is not None:
        return part
    start, length = _span(source, view)
    return _memory(tangents[0], source, start, length).as_strided(*view[:2], view[2] - start)


@_forward_of(strided.split_gradient)
def _overwritten_part(
    shape: Shape, tangents: _Tangents, base: strided.Place, view: strided.Place
) -> Tensor:
    old, new = tangents
    if old is not None and _write_in_place(old, new, base, view):
        # A new object, so that the tangents of other views are made again.
        return old.view(shape)  # type: ignore[no-any-return]
    # It is batched wherever either of them is.
    zero = _total(each.new_zeros(()) for each in tangents if each is not None)
    start, length = _span(base, view)
    memory = _memory(zero.expand(shape) if old is None else old + zero, base, start, length)
    memory.as_strided(*view[:2], view[2] - start).copy_(zero if new is None else new)
    vars(physical(memory))[_IS_OURS] = True
    return memory.as_strided(*base[:2], base[2] - start)


def _write_in_place(
    whole: Tensor, new: Tensor | None, base: strided.Place, view: strided.Place
) -> bool:
    """Only the first write to a part copies the whole tangent, so many take linear time."""
    is_ours = hasattr(physical(whole)._base, _IS_OURS) and (mode.enabled or not whole.requires_grad)
    if not is_ours or (part := _parts.view_in(whole, base, view)) is None:
        return False
    try:
        part.zero_() if new is None else part.copy_(new)
    except Unbatchable:
        return False
    return True


@_forward_of(joining._cat_backward)
def _joined(shape: Shape, tangents: _Tangents, dim: int, sizes: list[int | None]) -> Tensor:
    zero = next(each for each in tangents if each is not None).new_zeros(())
    parts = [
        zero.expand(*shape[:dim], size, *shape[dim + 1 :]) if each is None else each
        for each, size in zip(tangents, sizes, strict=True)
        if size is not None
    ]
    return joining.cat(parts or [zero.expand(0)], dim)


@_forward_of(reductions._sum_backward)
def _summed(
    shape: Shape, tangents: _Tangents, before: Shape, dims: Shape, count: int | None
) -> Tensor:
    return (reductions.sum if count is None else reductions.mean)(tangents[0], dims).view(shape)


@_forward_of(neural._embedding_backward)
def _looked_up(shape: Shape, tangents: _Tangents, ids: Tensor, *settings: Any) -> Tensor:
    """The padding row gets no gradient, and yet its tangent counts."""
    return neural.embedding(tangents[0], ids)


@_forward_of(products._matmul_backward)
def _product(shape: Shape, tangents: _Tangents, a: Tensor, b: Tensor, *_: bool) -> Any:
    of_a, of_b = tangents
    return _total([None if of_a is None else of_a @ b, None if of_b is None else a @ of_b])


@_forward_of(products._linear_backward)
def _linear(shape: Shape, tangents: _Tangents, input: Tensor, weight: Tensor) -> Any:
    return _bilinear(products.linear, input, weight, *tangents)


@_forward_of(windows._correlate_backward)
def _correlated(
    shape: Shape, tangents: _Tangents, images: Tensor, weight: Tensor, *settings: Any
) -> Any:
    def correlate(a: Tensor, b: Tensor) -> Tensor:
        return windows._correlate(a, b, *settings[:2])

    of_bias = None if tangents[2] is None else tangents[2].reshape(-1, *[1] * (len(shape) - 2))
    return _bilinear(correlate, images, weight, tangents[0], tangents[1], of_bias)


def _bilinear(function: Rule, a: Tensor, b: Tensor, *tangents: Tensor | None) -> Any:
    of_a, of_b, of_bias = tangents
    first = None if of_a is None else function(of_a, b)
    return _total([first, None if of_b is None else function(a, of_b), of_bias])
