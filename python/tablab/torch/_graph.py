"""The autograd graph, as ops build it. `autograd/_backward.py` walks it."""

from __future__ import annotations

import itertools
import sys
import weakref
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import tablab.torch as torch
from tablab._engine.array import Array
from tablab._engine.dtypes import FLOATING, DType, bfloat16, float16
from tablab._engine.layout import Layout
from tablab.torch._tensor import Tensor, wrap

# The node that takes a tensor's gradient, which of its outputs the tensor is, and its layout.
Edge = tuple["Node", int, Layout]
Rule = Callable[..., Any]
_Result = TypeVar("_Result")


class Unbatchable(RuntimeError):
    """An op has no way to work on a whole batch of `vmap`, and may be run for each sample."""


class Autocast(NamedTuple):
    """Each pair is for the CPU and the GPU. `caches` keeps the weights that were cast."""

    enabled: tuple[bool, bool] = False, False
    halves: tuple[DType, DType] = bfloat16, float16
    caches: bool = True


class _Mode:
    __slots__ = (
        "anomaly",
        "autocast",
        "enabled",
        "is_inside_op",
        "packing",
        "pass_number",
        "transforms",
    )

    def __init__(self) -> None:
        self.enabled = True
        self.autocast = Autocast()
        # Autocast looks only at the ops that the program itself calls.
        self.is_inside_op = False
        self.anomaly = False
        # That of the latest backward pass.
        self.pass_number = -1
        # How many calls of vmap, and levels of forward mode, are running.
        self.transforms = 0
        # The pack and unpack hooks for saved tensors.
        self.packing: tuple[Callable[[Tensor], Any], Callable[[Any], Tensor]] | None = None


mode = _Mode()
_numbers = itertools.count()
next_number = _numbers.__next__


class Hooks:
    """What users have attached to a node. Tensor hooks are keyed by output."""

    def __init__(self) -> None:
        self.on_tensor: dict[int, dict[int, Callable[..., Any]]] = {}
        self.retained: dict[int, weakref.ref[Tensor]] = {}
        self.before: dict[int, Callable[..., Any]] = {}
        self.after: dict[int, Callable[..., Any]] = {}
        self.origin = ""


class HookHandle:
    def __init__(self, hooks: dict[int, Callable[..., Any]], hook: Callable[..., Any]) -> None:
        self.id = next_number()
        self._hooks = hooks
        hooks[self.id] = hook

    def remove(self) -> None:
        self._hooks.pop(self.id, None)

    def __enter__(self) -> HookHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()


class Node:
    """One step of the backward pass. A node is always numbered after those that it feeds.

    `outputs` lists the forms of the results where there are several. `saved` is None once freed.
    The last node of a composed op has that op's inputs as `shown_edges`, for `next_functions`.
    """

    __slots__ = (
        "__weakref__",
        "edges",
        "hooks",
        "label",
        "number",
        "outputs",
        "rule",
        "saved",
        "shown_edges",
    )
    shown_edges: Sequence[Edge | None]

    def __init__(
        self, label: str, rule: Rule, edges: Sequence[Edge | None], saved: Sequence[Any] | None
    ) -> None:
        self.label = label
        self.rule = rule
        self.edges = edges
        self.saved = saved
        self.number: float = next(_numbers)
        self.outputs: Sequence[Layout | None] | None = None
        self.hooks: Hooks | None = None
        if mode.anomaly:
            self.attached().origin = user_line()

    def name(self) -> str:
        return self.label

    def __repr__(self) -> str:
        return f"<{self.label} object at {id(self):#x}>"

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        return torch.autograd._shown.next_functions(self)

    def register_hook(self, hook: Callable[..., Any]) -> HookHandle:
        return HookHandle(self.attached().after, hook)

    def register_prehook(self, hook: Callable[..., Any]) -> HookHandle:
        return HookHandle(self.attached().before, hook)

    def attached(self) -> Hooks:
        if self.hooks is None:
            self.hooks = Hooks()
        return self.hooks

    def unpack(self) -> list[Any]:
        if self.saved is None:
            raise RuntimeError(
                "Trying to backward through the graph a second time (or directly access saved "
                "tensors after they have already been freed). Specify retain_graph=True if you "
                "need to backward through the graph a second time."
            )
        return [each.unpack(self) if each.__class__ is Saved else each for each in self.saved]


class Leaf(Node):
    """Ends a path at a tensor that collects its gradient."""

    __slots__ = ("tensor",)

    def __init__(self, tensor: Tensor) -> None:
        super().__init__("AccumulateGrad", tuple, (), ())
        self.tensor = weakref.ref(tensor)

    @property
    def variable(self) -> Tensor | None:
        return self.tensor()

    def name(self) -> str:
        return "torch::autograd::AccumulateGrad"


Leaf.__name__ = "AccumulateGrad"


class Saved:
    """A tensor kept for backward. The node's own result has its index for an edge: no cycle."""

    __slots__ = ("array", "edge", "restore", "version")

    def __init__(self, array: Array, edge: Edge | int | None) -> None:
        self.edge = edge
        self.restore: Callable[[], Tensor] | None = None
        if mode.packing is None:
            self.array = array
            self.version = array.storage.version
        else:
            pack, unpack = mode.packing
            self.restore = partial(unpack, pack(wrap(array)))

    def unpack(self, node: Node) -> Tensor:
        edge = self.edge
        if self.restore is not None:
            array = self.restore()._array
        elif (array := self.array).storage.version != self.version:
            raise RuntimeError(
                "one of the variables needed for gradient computation has been modified by an "
                f"inplace operation: [{array.layout.dtype} {list(array.layout.shape)}], saved by "
                f"{node.label}, is at version {array.storage.version}; expected version "
                f"{self.version} instead."
            )
        tensor = wrap(array)
        if edge is not None:
            tensor._edge = (node, edge, array.layout) if isinstance(edge, int) else edge
            tensor._watched = True
        return tensor


def edge_of(tensor: Tensor) -> Edge | None:
    base, edge = tensor._base, tensor._edge
    if base is None or not tensor._watched:
        return edge
    if (
        edge is None
        or tensor._stamp != tensor._stored.storage.version
        # No version shows a write through `.data`, but a history newer than the view's does.
        or (base._unversioned and base._edge and base._edge[0].number > edge[0].number)
    ):
        torch._ops.strided.refresh_view(tensor)
    return tensor._edge


def edges_of(inputs: Sequence[Any]) -> list[Edge | None]:
    """None for what is no tensor, or needs no gradient."""
    return [
        (each._edge if each._base is None else edge_of(each)) if isinstance(each, Tensor) else None
        for each in inputs
    ]


def needs_of(edges: Sequence[Edge | None]) -> tuple[bool, ...]:
    """Which inputs want a gradient, as a rule is told."""
    return tuple([edge is not None for edge in edges])


def record(
    result: _Result, name: str, inputs: Sequence[Any], rule: Rule, saved: Sequence[Any] = ()
) -> _Result:
    """Give `result`, a tensor or several, the gradient `rule(grad, needs, *saved)`.

    The rule returns a gradient or None for each input; broadcasting and dtype are undone for it.
    """
    if not mode.enabled:
        return result
    edges = edges_of(inputs)
    if any(edges):
        attach(result, name, edges, rule, saved)
    return result


def attach(
    result: Any, name: str, edges: Sequence[Edge | None], rule: Rule, saved: Sequence[Any]
) -> Node:
    """As `record`, for a caller that already has the edges."""
    if saved:
        saved = [_save(each, result) if isinstance(each, Tensor) else each for each in saved]
    node = Node(name, rule, edges, saved)
    if isinstance(result, Tensor):
        layout = result._stored.layout
        if layout.dtype.category >= FLOATING:
            result._edge = node, 0, layout
            result._watched = True
            if result._base is not None:
                result._stamp = result._stored.storage.version
        return node
    node.outputs = [each._stored.layout if isinstance(each, Tensor) else None for each in result]
    for index, (each, form) in enumerate(zip(result, node.outputs, strict=True)):
        if form is not None and form.dtype.category >= FLOATING:
            each._edge, each._watched = (node, index, form), True
            each._stamp = each._stored.storage.version
    return node


def _save(tensor: Tensor, made: Tensor | Sequence[object]) -> Saved:
    if tensor is made or not isinstance(made, Tensor):
        for index, result in enumerate((made,) if isinstance(made, Tensor) else made):
            if result is tensor:
                is_differentiable = tensor._stored.layout.dtype.category >= FLOATING
                return Saved(tensor._array, index if is_differentiable else None)
    return Saved(tensor._array, tensor._edge if tensor._base is None else edge_of(tensor))


def user_level() -> int:
    """The `stacklevel` of the nearest code outside this package. Diverted ops add frames."""
    frame, level = sys._getframe(1), 1
    while frame.f_back and str(frame.f_globals.get("__name__")).startswith("tablab."):
        frame, level = frame.f_back, level + 1
    return level


def user_line() -> str:
    """The nearest line of code outside this package."""
    import linecache

    frame = sys._getframe(user_level() - 1)
    path, number = frame.f_code.co_filename, frame.f_lineno
    return f"{path}, line {number}: {linecache.getline(path, number).strip()}"
