"""The backward pass. Nodes run from the newest to the oldest, in a loop, so depth is no limit.

`torch.func` builds on it and is slow to import, so only a pass with batched gradients loads that.
"""

from __future__ import annotations

import math
import weakref
from collections.abc import Callable, Iterable, Sequence
from heapq import heappop, heappush
from operator import attrgetter
from sys import getrefcount
from typing import Any

import tablab.torch as torch
from tablab._engine import dtypes, elementwise, meta, transfer
from tablab._engine.array import PINNED, Array
from tablab._engine.layout import Layout, dense
from tablab.torch._graph import (
    Edge,
    Hooks,
    Leaf,
    Node,
    Saved,
    Unbatchable,
    edge_of,
    mode,
    needs_of,
    next_number,
)
from tablab.torch._ops.strided import split_gradient
from tablab.torch._ops.views import embed
from tablab.torch._tensor import Tensor, wrap
from tablab.torch.autograd import _anomaly, _parts

Gradient = Tensor | None
OF_PARTS = frozenset({embed, split_gradient})


def backward(
    tensors: Any,
    grad_tensors: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Any = None,
) -> None:
    """Add the gradients of `tensors` to the `.grad` of the leaves that they depend on."""
    if grad_tensors is None and isinstance(tensors, Tensor) and tensors._array.layout.resident:
        transfer.expect_read(tensors._array)
    roots = _roots(tensors, grad_tensors)
    if inputs is None:
        _Pass(None, retain_graph, create_graph).run(roots)
        return
    wanted = _as_sequence(inputs)
    found = _Pass(_edges(wanted), retain_graph, create_graph).run(roots)
    with torch.set_grad_enabled(create_graph):
        for tensor in dict.fromkeys(wanted):
            edge = edge_of(tensor)
            if edge and not tensor.retains_grad and (gradient := found.get(edge[:2])) is not None:
                _accumulate(tensor, [gradient])


def grad(
    outputs: Any,
    inputs: Any,
    grad_outputs: Any = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Any, ...]:
    """The gradients of `outputs` for each of `inputs`, in a tuple or a dict. No `.grad` changes."""
    wanted, choices = _as_sequence(inputs), (retain_graph, create_graph, only_inputs, allow_unused)
    if isinstance(inputs, dict):
        values = grad(outputs, wanted, grad_outputs, *choices, is_grads_batched, materialize_grads)
        return dict(zip(inputs, values, strict=True))  # type: ignore[return-value]
    if is_grads_batched:
        settings = *choices, False, materialize_grads
        return _for_each_seed(lambda seeds: grad(outputs, wanted, seeds, *settings), grad_outputs)
    roots = _roots(outputs, grad_outputs)
    has_sparse = True in [isinstance(each, Tensor) and each._is_sparse for each in wanted]
    edges = _edges([part for x in wanted for part in _dense_leaves(x)] if has_sparse else wanted)
    found = _Pass(edges, retain_graph, create_graph).run(roots)
    results = [found.get(edge[:2]) for edge in edges]
    if has_sparse:
        parts = iter(results)
        results = [
            each._gradient_from(parts) if each._is_sparse else next(parts) for each in wanted
        ]
    for place, (tensor, result) in enumerate(zip(wanted, results, strict=True)):
        if result is None and materialize_grads:
            results[place] = torch.zeros_like(tensor, requires_grad=create_graph)
        elif result is None and not allow_unused:
            raise RuntimeError(
                f"The differentiated Tensor at index {place} appears to not have been used in "
                "the graph. Set allow_unused=True if this is the desired behavior."
            )
    return tuple(results)


def _dense_leaves(tensor: Any) -> Sequence[Tensor]:
    return tensor._dense_leaves() if tensor._is_sparse else [tensor]


def _for_each_seed(run: Callable[[Any], Sequence[Gradient]], seeds: Any) -> tuple[Gradient, ...]:
    from tablab.torch.func import vmap

    gradients: list[Gradient] = []

    def used(own: Sequence[Tensor]) -> dict[int, Tensor]:
        gradients.extend(run(own))
        return {place: each for place, each in enumerate(gradients) if each is not None}

    stacked = vmap(used)(_as_sequence(seeds))
    return tuple(stacked.get(place) for place in range(len(gradients)))


_number_of = attrgetter("number")


class _Pass:
    """With `wanted` edges it collects their gradients; without, it fills each leaf's `.grad`."""

    def __init__(self, wanted: Sequence[Edge] | None, retain: bool | None, create: bool) -> None:
        self._wanted = None if wanted is None else {edge[0] for edge in wanted}
        self._retain = create if retain is None else retain
        self._create = create
        self._useful: set[Node] | None = None
        self._pending: dict[Node, list[Gradient]] = {}
        # Only a hook can tell when a leaf is reached. Until one is met, they wait for the end.
        self._at_leaves: dict[Node, list[Gradient]] | None = {} if wanted is None else None
        self._last_feeders: dict[Node, float] = {}
        self._queue: list[tuple[float, float, Node]] = []
        # Gradients that nothing else holds, and so may be changed in place.
        self._own: dict[Node, weakref.ref[Tensor]] = {}
        self._found: dict[tuple[Node, int], Gradient] = {}

    def run(self, roots: list[tuple[Edge, Tensor]]) -> dict[tuple[Node, int], Gradient]:
        if self._wanted is not None:
            self._useful = _leading_to(self._wanted, [edge[0] for edge, _ in roots])
        was_enabled, mode.enabled, mode.pass_number = mode.enabled, self._create, next_number()
        try:
            self._send([edge for edge, _ in roots], [seed for _, seed in roots])
            roots.clear()
            while self._queue:
                node = heappop(self._queue)[-1]
                if node.hooks is None or self._at_leaves is None:
                    self._visit(node)
                else:
                    self._give_leaves_turns()
            for leaf, holder in (self._at_leaves or {}).items():
                _reach_leaf(leaf, holder)
        finally:
            mode.enabled = was_enabled
        return self._found

    def _give_leaves_turns(self) -> None:
        """As in PyTorch, each is reached as soon as the last node that feeds it has run."""
        waiting, self._at_leaves = self._at_leaves or {}, None
        for node in sorted(ancestry(list(self._pending), 0), key=lambda each: -each.number):
            for edge in node.edges:
                if edge is not None and edge[0].__class__ is Leaf:
                    self._last_feeders[edge[0]] = node.number
        for leaf, holder in waiting.items():
            if leaf in self._last_feeders:
                self._pending[leaf] = holder
            else:
                _reach_leaf(leaf, holder)
        self._queue = sorted(map(self._turn, self._pending))

    def _turn(self, node: Node) -> tuple[float, float, Node]:
        if node.__class__ is not Leaf or self._useful is not None:
            return -node.number, 0, node
        return -self._last_feeders.get(node, math.inf), node.number + 1, node

    def _send(self, edges: Iterable[Edge | None], gradients: Iterable[Gradient]) -> None:
        # For a few items, this takes half the time of `zip`.
        given = iter(gradients)
        for edge in edges:
            gradient = next(given, None)
            if edge is None or gradient is None:
                continue
            node, index, layout = edge
            if gradient.__class__ is not Tensor or gradient._array.layout is not layout:
                gradient = conform(gradient, layout, node.label)
            pending, is_leaf = self._pending, node.__class__ is Leaf
            if is_leaf and node.hooks is None and self._at_leaves is not None:
                pending = self._at_leaves
            if node in pending:
                earlier = pending[node][index]
                pending[node][index] = gradient if earlier is None else earlier + gradient
                continue
            if node.outputs is None:
                pending[node] = [gradient]
            else:
                pending[node] = [None] * len(node.outputs)
                pending[node][index] = gradient
            if not is_leaf:
                heappush(self._queue, (-node.number, 0, node))
            elif pending is self._pending:
                heappush(self._queue, self._turn(node))

    def _visit(self, node: Node) -> None:
        gradients = self._pending.pop(node)
        edges, hooks, useful = node.edges, node.hooks, self._useful
        if hooks is not None:
            _run_tensor_hooks(hooks, gradients)
        if useful is not None:
            if node in (self._wanted or ()):
                for index, gradient in enumerate(gradients):
                    self._found[node, index] = gradient
            edges = [edge if edge is not None and edge[0] in useful else None for edge in edges]
            if not any(edges):
                return
        elif node.__class__ is Leaf:
            _reach_leaf(node, gradients)
            return
        if hooks is not None:
            for hook in list(hooks.before.values()):
                gradients = list(hook(tuple(gradients)) or gradients)
        given: Any = gradients[0] if node.outputs is None else complete(node, gradients)
        if node.rule in OF_PARTS and hooks is None and not mode.anomaly:
            self._visit_part(node, edges, given)
            return
        try:
            results = node.rule(given, needs_of(edges), *node.unpack())
        except Unbatchable as error:
            results = _apply_again(node, edges, given, error)
        if isinstance(results, Tensor):
            results = (results,)
        for each in () if self._retain else node.saved or ():
            if each.__class__ is Saved:
                node.saved = None
                break
        if hooks is not None:
            for hook in list(hooks.after.values()):
                results = hook(tuple(results), tuple(gradients)) or results
        if mode.anomaly:
            _check_for_nan(node, results)
        self._send(edges, results)

    def _visit_part(self, node: Node, edges: Sequence[Edge | None], grad: Tensor) -> None:
        """A view of a tensor was read or overwritten. `_parts` says how this saves time."""
        edge, saved = edges[0], node.unpack()
        results: Any = None
        if edge is not None and node.rule is embed:
            whole = self._waiting(edge)
            if self._owns(edge[0], whole) and _parts.add_part(whole, grad, *saved):
                return
        elif edge is not None and self._owns(node, grad) and node not in (self._wanted or ()):
            results = _parts.take_part(grad, *saved)
        is_own = results is not None
        if results is None:
            results = node.rule(grad, needs_of(edges), *saved)
            results = (results,) if isinstance(results, Tensor) else results
            is_own = results[0] is not grad
        self._send(edges, results)
        if edge is not None and is_own:
            self._own[edge[0]] = weakref.ref(self._waiting(edge))

    def _waiting(self, edge: Edge) -> Any:
        holder = self._pending.get(edge[0]) or (self._at_leaves or {}).get(edge[0])
        return holder and holder[edge[1]]

    def _owns(self, node: Node, gradient: Gradient) -> bool:
        return gradient is not None and node in self._own and self._own[node]() is gradient


def _apply_again(node: Node, edges: Sequence[Edge | None], grad: Any, error: Unbatchable) -> Any:
    from tablab.torch.func._rules.gradients import apply_again

    return apply_again(node.rule, (grad, needs_of(edges), *node.unpack()), error)


def complete(node: Node, gradients: list[Gradient]) -> Any:
    """The gradients of a node with several results. Unused ones get zeros."""
    if getattr(node.rule, "takes_none", False):
        return tuple(gradients)
    return tuple(
        zeros_for(layout) if gradient is None and layout is not None else gradient
        for gradient, layout in zip(gradients, node.outputs or (), strict=True)
    )


def zeros_for(layout: Layout) -> Tensor:
    return wrap(elementwise.full(dense(layout.shape, layout.dtype, layout.gpu), 0))


def conform(gradient: Tensor, layout: Layout, label: str) -> Tensor:
    """Undo broadcasting and promotion."""
    if gradient._is_lazy:
        gradient = gradient.clone()
    given = gradient._layout
    if given.shape != layout.shape:
        added = given.ndim - layout.ndim
        pairs = list(enumerate(zip(given.shape[added:], layout.shape, strict=False), added))
        if added < 0 or any(size not in (1, full) for _, (full, size) in pairs):
            raise RuntimeError(
                f"an invalid gradient was passed to {label}: got {list(given.shape)} but "
                f"expected a shape compatible with {list(layout.shape)}"
            )
        dims = [*range(added), *(dim for dim, (full, size) in pairs if size != full)]
        gradient = gradient.sum(dims)
        if gradient._layout.shape != layout.shape:
            gradient = gradient.reshape(layout.shape)
    if given.dtype is not layout.dtype or given.gpu is not layout.gpu:
        if given.dtype.is_complex and not layout.dtype.is_complex:
            gradient = gradient.real
        gradient = gradient.to("cuda" if layout.gpu else "cpu", layout.dtype)
    return gradient


def _run_tensor_hooks(hooks: Hooks, gradients: list[Gradient]) -> None:
    for index, attached in hooks.on_tensor.items():
        for hook in list(attached.values()):
            if gradients[index] is not None and (changed := hook(gradients[index])) is not None:
                gradients[index] = changed
    for index, reference in hooks.retained.items():
        if (tensor := reference()) is not None and gradients[index] is not None:
            _accumulate(tensor, [gradients[index]])


def _reach_leaf(leaf: Any, gradients: list[Gradient]) -> None:
    tensor = leaf.tensor()
    if tensor is None or tensor._edge is None:
        return
    _accumulate(tensor, gradients)
    if leaf.hooks is not None:
        for hook in list(leaf.hooks.after.values()):
            hook(tensor)


def _accumulate(tensor: Tensor, holder: list[Any]) -> None:
    """The gradient comes in a list, so that this can tell whether anyone else still has it."""
    if tensor._grad is not None:
        if mode.enabled:
            tensor._grad = tensor._grad + holder[0]
        else:
            tensor._grad.add_(holder[0])
    elif mode.enabled:
        tensor._grad = holder[0].clone()
    else:
        own = tensor._array.layout
        arrays = [holder.pop()._array]
        is_alike = arrays[0].layout is own and own.contiguous and not own.shift
        layout = own if is_alike else elementwise.dense_like(own, own.dtype, own.gpu)
        can_keep = (
            arrays[0].layout is layout
            and arrays[0].storage.copy is not PINNED
            and arrays[0].storage.nbytes == layout.nbytes
            and _holders(arrays) == _ALONE
        )
        tensor._grad = wrap(arrays[0] if can_keep else elementwise.copy(arrays[0], layout))


def _holders(arrays: list[Array]) -> tuple[int, int]:
    on_tape = arrays[0].storage.slot >= 0
    return getrefcount(arrays[0]), getrefcount(arrays[0].storage) - on_tape


_ALONE = _holders([transfer.empty(dense((), dtypes.float32, False))])


def ancestry(roots: list[Node], oldest: float) -> set[Node]:
    """The roots, and all that they feed, as far back as the node of this number."""
    seen, stack = set(roots), list(roots)
    while stack:
        for edge in stack.pop().edges:
            if edge is not None and (node := edge[0]) not in seen and node.number >= oldest:
                seen.add(node)
                stack.append(node)
    return seen


def _leading_to(wanted: set[Node], roots: list[Node]) -> set[Node]:
    """The wanted nodes, and all from which one of them can be reached."""
    useful = set(wanted)
    for node in sorted(ancestry(roots, min(map(_number_of, wanted))), key=_number_of):
        for edge in node.edges:
            if edge is not None and edge[0] in useful:
                useful.add(node)
                break
    return useful


def _check_for_nan(node: Node, results: Sequence[Gradient]) -> None:
    for place, result in enumerate(results):
        if result is not None and result.isnan().any():
            origin = node.hooks.origin if node.hooks else ""
            raise RuntimeError(
                f"Function '{node.label}' returned nan values in its {place}th output."
                + (f" Its forward ran at {origin}" if origin else "")
                + (f"\nEarlier, {first}" if (first := _anomaly.first_forward_nan()) else "")
            )


def _as_sequence(value: Any) -> Sequence[Any]:
    if isinstance(value, Tensor):
        return (value,)
    return tuple(value.values() if isinstance(value, dict) else value)


def _edges(tensors: Sequence[Tensor]) -> list[Edge]:
    if not tensors:
        raise RuntimeError("the list of tensors to differentiate for is empty")
    edges = [edge for edge in map(edge_of, tensors) if edge is not None]
    if len(edges) < len(tensors):
        raise RuntimeError("One of the differentiated Tensors does not require grad")
    return edges


def _roots(outputs: Any, gradients: Any) -> list[tuple[Edge, Tensor]]:
    tensors = _as_sequence(outputs)
    seeds = [None] * len(tensors) if gradients is None else _as_sequence(gradients)
    if len(seeds) != len(tensors):
        raise RuntimeError(f"got {len(tensors)} tensors and {len(seeds)} gradients")
    roots = []
    for place, (tensor, seed) in enumerate(zip(tensors, seeds, strict=True)):
        edge = edge_of(tensor)
        if edge is None:
            raise RuntimeError(
                f"element {place} of tensors does not require grad and does not have a grad_fn"
            )
        roots.append((edge, seed_for(tensor, seed, place)))
    return roots


def seed_for(output: Tensor, seed: Gradient, place: int) -> Tensor:
    if seed is None:
        if output.numel() != 1 or output.is_complex():
            raise RuntimeError("grad can be implicitly created only for scalar outputs")
        layout = dense(output._layout.shape, output._layout.dtype, output._layout.gpu)
        return wrap(meta.make(layout) if output.is_meta else elementwise.full(layout, 1))
    if seed.shape != output.shape:
        raise RuntimeError(
            f"Mismatch in shape: grad_output[{place}] has a shape of {seed.shape} and "
            f"output[{place}] has a shape of {output.shape}."
        )
    return seed
