"""Forward mode: each op gives its results their tangents before it returns.

For the length of one op, a tensor with a tangent is made to require grad. The few nodes that the
op records are walked from first to last, and then dropped, so no graph builds up. In a backward
pass, each node's rule is one more such op.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import tablab.torch as torch
from tablab.torch._batched import hidden_like, physical, shown_like
from tablab.torch._batched import repeated as _repeated
from tablab.torch._graph import Edge, Leaf, Node, Saved, edge_of, mode, next_number, record
from tablab.torch._interception import Interceptor, Op, Rank
from tablab.torch._ops.conversion import pass_through
from tablab.torch._public import computing_ops, public_properties
from tablab.torch._registry import DECLARED
from tablab.torch._tensor import Tensor, same_memory
from tablab.torch.autograd import _backward
from tablab.torch.autograd._forward_rules import push, view_tangent
from tablab.torch.autograd.function import Function

_Tensors = list[Tensor]
_VIEW_PROPERTIES = ("T", "mT", "H", "mH", "real", "imag")


class DualLevel:
    """The tangents of one direction. Those of a batched tensor belong to the plain one inside."""

    def __init__(self) -> None:
        # A view's tangent holds as long as its base has the tangent that is noted beside it.
        self._entries: dict[int, tuple[weakref.ref[Tensor], Tensor, Tensor | None]] = {}
        # The tangents of what each node has saved, for a backward pass inside this level.
        self.saved: WeakKeyDictionary[Node, list[Tensor | None]] = WeakKeyDictionary()

    def get(self, tensor: Tensor) -> Tensor | None:
        entry, base = self._entries.get(id(tensor)), tensor._base
        if base is None:
            return entry and entry[1]
        if (of_base := self.get(base)) is None:
            return None
        if entry is None or entry[2] is not of_base:
            with only(active[: active.index(self)] if self in active else []):
                self.set(tensor, view_tangent(of_base, base, tensor))
        return self._entries[id(tensor)][1]

    def set(self, tensor: Tensor, tangent: Tensor | None) -> None:
        key, entries = id(tensor), self._entries
        if tangent is None:
            entries.pop(key, None)
            return
        of_base = None if tensor._base is None else self.get(tensor._base)
        entries[key] = weakref.ref(tensor, lambda _: entries.pop(key, None)), tangent, of_base

    def tangent_of(self, tensor: Tensor) -> Tensor | None:
        tangent = self.get(physical(tensor))
        return None if tangent is None else hidden_like(tangent, tensor)

    def give(self, tensor: Tensor, tangent: Tensor) -> None:
        with only(active[: active.index(self)]):
            self.set(physical(tensor), shown_like(tangent, tensor))

    def keep_history(self, tensor: Tensor, old: Tensor | None) -> None:
        """A write under `no_grad` leaves a tangent its history, as it does a tensor."""
        new = self.get(tensor)
        if old is not None and new is not None and new is not old and old.requires_grad:
            with only(active[: active.index(self)]):
                constant = old.clone()
                with torch.enable_grad():
                    self.set(tensor, old - constant + new)


active: list[DualLevel] = []


@contextmanager
def only(levels: Sequence[DualLevel]) -> Iterator[None]:
    before, active[:] = active[:], levels
    try:
        yield
    finally:
        active[:] = before


def enter() -> DualLevel:
    _interceptor.hold()
    mode.transforms += 1
    active.append(DualLevel())
    return active[-1]


def leave() -> None:
    level = active.pop()
    level._entries.clear()
    level.saved.clear()
    mode.transforms -= 1
    _interceptor.release()


def dual_alias(tensor: Tensor, keeps_history: bool = True) -> Tensor:
    """Another tensor with the same memory and tangents. It is no view, so it can get its own."""
    plain = physical(tensor)
    made = same_memory(plain)
    if keeps_history and mode.enabled and (edge := edge_of(plain)) is not None:
        made._edge = Node("ViewBackward0", pass_through, (edge,), ()), 0, edge[2]
        made._watched = True
    for level in active:
        level.set(made, level.get(plain))
    return hidden_like(made, tensor)


def with_tangents(tensors: Iterable[Tensor]) -> _Tensors:
    """The plain tensors inside these, and those inside their tangents of every order."""
    found = [*map(physical, tensors)]
    for level in reversed(active):
        found += [physical(each) for each in map(level.get, found) if each is not None]
    return found


def _tensors_in(values: Iterable[Any], found: dict[int, Tensor]) -> dict[int, Tensor]:
    """With their bases, which come first."""
    for each in values:
        if isinstance(each, Tensor):
            if not (plain := physical(each))._is_sparse:
                if plain._base is not None:
                    found[id(plain._base)] = plain._base
                found[id(plain)] = plain
        elif isinstance(each, (tuple, list)):
            _tensors_in(each, found)
    return found


def _run_op(function: Op, proceed: Op, arguments: tuple[Any, ...], options: dict[str, Any]) -> Any:
    if not active:
        return proceed(*arguments, **options)
    if function is _backward.grad:
        return _gradients(proceed, *arguments, **options)
    if function is _backward.backward:
        with only([]):
            return proceed(*arguments, **options)
    results = []

    def run() -> _Tensors:
        results.append(proceed(*arguments, **options))
        return [*_tensors_in(results, {}).values()]

    given = _tensors_in((*arguments, *options.values()), {})
    bases = () if mode.enabled else [each for each in given.values() if each._base is None]
    before = [(level, each, level.get(each)) for level in active for each in bases]
    _run(active[:], given, run)
    for level, tensor, old in before:
        level.keep_history(tensor, old)
    if function is DECLARED["detach_"]:
        for level in active:
            level.set(physical(results[0]), None)
    return results[0]


def _run(levels: list[DualLevel], given: dict[int, Tensor], action: Callable[[], _Tensors]) -> Any:
    """To the lower levels, the op and the work on its top tangents are one op."""
    if not levels:
        with only([]):
            return action()
    *lower, top = levels
    seeds = [(each, t) for each in given.values() if (t := top.get(each)) is not None]
    if not seeds:
        return _run(lower, given, action)
    wider = _tensors_in([tangent for _, tangent in seeds], dict(given))
    return _run(lower, wider, lambda: _Step(top, given, seeds).run(action))


class _Step:
    """One op at one level."""

    def __init__(
        self, level: DualLevel, given: dict[int, Tensor], seeds: list[tuple[Tensor, Tensor]]
    ) -> None:
        self._level, self._given, self._seeds = level, given, seeds
        self._tangents: dict[tuple[Node, int], Tensor | None] = {}
        # The nodes that exist only for the tangents' sake.
        self._passing: set[Node] = set()

    def run(self, action: Callable[[], _Tensors]) -> _Tensors:
        """The tensors that the op made or changed, and their tangents."""
        inputs, is_recording, packing = [*self._given.values()], mode.enabled, mode.packing
        own = [
            (edge_of(x) if is_recording else x._edge, x._watched, getattr(x, "_stamp", 0))
            for x in inputs
        ]
        self._lend_edges(inputs)
        lent, start = [each._edge for each in inputs], next_number()
        mode.enabled, mode.packing = True, None
        try:
            made = [each for each in action() if id(each) not in self._given]
            changed = [x for x, edge in zip(inputs, lent, strict=True) if x._edge is not edge]
            outputs = [(each, edge_of(each)) for each in (*changed, *made)]
        finally:
            mode.enabled, mode.packing = is_recording, packing
            for each, history in zip(inputs, own, strict=True):
                each._edge, each._watched, each._stamp = history
        tangents = self._sweep([edge for _, edge in outputs if edge], start)
        for tensor, edge in sorted(outputs, key=lambda pair: pair[0]._base is not None):
            tangent = edge and self._tangents.get(edge[:2])
            if tangent is not None and tensor._base is not None and not self._has(tensor._base):
                # A rule was recorded for a view of something that has no history.
                tensor._base = None
            self._level.set(tensor, tangent)
            self._settle(tensor, edge, is_recording)
            tangents.append(tangent)
        return [*_tensors_in((changed, made, tangents), {}).values()]

    def _has(self, tensor: Tensor) -> bool:
        return self._level.get(tensor) is not None

    def _lend_edges(self, inputs: _Tensors) -> None:
        if not mode.enabled:
            for each in inputs:
                each._edge, each._watched = None, each._base is not None
        for tensor, tangent in self._seeds:
            if tensor._edge is None:
                tensor._edge = Node("Tangent", tuple, (), ()), 0, tensor._stored.layout
                tensor._watched, tensor._stamp = True, tensor._stored.storage.version
                self._passing.add(tensor._edge[0])
            self._tangents[tensor._edge[:2]] = tangent
        for each in inputs:
            if each._base is not None and each._watched:
                each._stamp = each._stored.storage.version

    def _sweep(self, ends: list[Edge], start: int) -> list[Tensor | None]:
        """Push the tangents through the op's nodes. Gives those that the nodes keep."""
        layouts, kept = {}, []
        while ends:
            node, _, layout = ends.pop()
            if node.number > start and node not in layouts and node.__class__ is not Leaf:
                layouts[node] = layout
                ends += [edge for edge in node.edges if edge]
        for node in sorted(layouts, key=lambda each: each.number):
            edges, sources = node.edges, [_source(node, each) for each in node.saved or ()]
            self._drop_passing_edges(node)
            tangents = [edge and self._tangents.get(edge[:2]) for edge in edges]
            if any(each is not None for each in tangents):
                for index, each in enumerate(push(node, edges, layouts[node], tangents)):
                    self._tangents[node, index] = each
                if sources and node not in self._passing:
                    self._level.saved[node] = [x and self._tangents.get(x) for x in sources]
                    kept += self._level.saved[node]
        return kept

    def _drop_passing_edges(self, node: Node) -> None:
        passing = self._passing
        node.edges = [edge if edge and edge[0] not in passing else None for edge in node.edges]
        if not any(node.edges):
            passing.add(node)
        for each in node.saved or ():
            if (source := _source(node, each)) and source[0] in passing:
                each.edge = None

    def _settle(self, tensor: Tensor, edge: Edge | None, is_recording: bool) -> None:
        """Give a result the history that it would have had without its tangent."""
        if edge is not None and edge[0] not in self._passing:
            tensor._edge, tensor._watched = edge, True
        elif id(tensor) not in self._given:
            tensor._edge = None
            tensor._watched &= is_recording and tensor._base is not None


def _source(node: Node, saved: object) -> tuple[Node, int] | None:
    """The node and the output that a value saved by `node` came from."""
    if not isinstance(saved, Saved) or saved.edge is None:
        return None
    return (node, saved.edge) if isinstance(saved.edge, int) else saved.edge[:2]


class _DualRule:
    """A node's gradient rule as one more op, on saved tensors that have their tangents again."""

    def __init__(self, node: Node) -> None:
        self.node, self.own = node, node.rule
        self.takes_none = getattr(node.rule, "takes_none", False)

    def __call__(self, grad: Any, needs: Sequence[bool], *saved: Any) -> Any:
        for level in active:
            for tensor, tangent in zip(saved, level.saved.get(self.node, ()), strict=False):
                level.set(tensor, tangent)
        if getattr(self.own, "is_users", False):
            return self.own(grad, needs, *saved)
        return _run_op(self.own, self.own, (grad, needs, *saved), {})


def _gradients(proceed: Op, outputs: Any, *rest: Any, **options: Any) -> Any:
    outputs = [outputs] if isinstance(outputs, Tensor) else list(outputs)
    roots = [edge[0] for edge in map(edge_of, map(physical, outputs)) if edge]
    # The pass knows the rules for parts by sight, and they save no tensors.
    nodes = [each for each in _backward.ancestry(roots, 0) if each.rule not in _backward.OF_PARTS]
    rules = [_DualRule(each) for each in nodes if not isinstance(each.rule, _DualRule)]
    for each in rules:
        each.node.rule = each
    try:
        return proceed(outputs, *rest, **options)
    finally:
        for each in rules:
            each.node.rule = each.own


def _ops() -> list[Op]:
    views = [public_properties()[name].fget for name in _VIEW_PROPERTIES]
    others: list[Op] = [record, _repeated, vars(Function)["apply"].__func__]
    passes: list[Op] = [_backward.grad, _backward.backward]
    return [*computing_ops(), *filter(None, views), *others, *passes]


_interceptor = Interceptor(Rank.FORWARD_MODE, _ops, _run_op)
