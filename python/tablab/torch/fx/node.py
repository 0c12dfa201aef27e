"""One step of a graph."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from tablab.torch._public import public_ops
from tablab.torch.utils._pytree import PyTree

if TYPE_CHECKING:
    from tablab.torch.fx.graph import Graph

Target = Callable[..., Any] | str
# Nodes and constants, in any nest of tuples, lists, dicts and slices.
Argument = PyTree


def map_aggregate(a: Argument, fn: Callable[[Argument], Argument]) -> Argument:
    if isinstance(a, (tuple, list)):
        parts = [map_aggregate(each, fn) for each in a]
        if hasattr(a, "_fields"):
            return type(a)(*parts)
        return parts if isinstance(a, list) else tuple(parts)
    if isinstance(a, dict):
        return {key: map_aggregate(each, fn) for key, each in a.items()}
    if isinstance(a, slice):
        return slice(*map_aggregate((a.start, a.stop, a.step), fn))
    return fn(a)


def map_arg(a: Argument, fn: Callable[[Node], Argument]) -> Argument:
    return map_aggregate(a, lambda each: fn(each) if isinstance(each, Node) else each)


def qualified_name(function: Callable[..., Any]) -> str:
    module = (getattr(function, "__module__", None) or "").removeprefix("tablab.").lstrip("_")
    own = f"{module}.{getattr(function, '__name__', type(function).__name__)}"
    return public_ops().get(function, own).removeprefix("builtins.")


class Node:
    def __init__(
        self,
        graph: Graph,
        name: str,
        op: str,
        target: Target,
        args: tuple[Argument, ...],
        kwargs: Mapping[str, Argument],
        return_type: object = None,
    ) -> None:
        self.graph, self.name, self.op, self.target = graph, name, op, target
        self.type = return_type
        self.meta: dict[str, Any] = {}
        # Dicts, as sets that keep their order.
        self.users: dict[Node, None] = {}
        self._inputs: dict[Node, None] = {}
        self._take(args, kwargs)

    def _take(self, args: tuple[Argument, ...], kwargs: Mapping[str, Argument]) -> None:
        for node in self._inputs:
            node.users.pop(self, None)
        self._inputs = {}
        self._args, self._kwargs = tuple(args), dict(kwargs)
        map_arg((self._args, self._kwargs), self._inputs.setdefault)
        for node in self._inputs:
            node.users[self] = None

    @property
    def args(self) -> tuple[Argument, ...]:
        return self._args

    @args.setter
    def args(self, args: tuple[Argument, ...]) -> None:
        self._take(args, self._kwargs)

    @property
    def kwargs(self) -> Mapping[str, Argument]:
        return self._kwargs

    @kwargs.setter
    def kwargs(self, kwargs: Mapping[str, Argument]) -> None:
        self._take(self._args, kwargs)

    @property
    def all_input_nodes(self) -> list[Node]:
        return list(self._inputs)

    @property
    def next(self) -> Node | None:
        return self._neighbour(1)

    @property
    def prev(self) -> Node | None:
        return self._neighbour(-1)

    def _neighbour(self, step: int) -> Node | None:
        nodes = self.graph._nodes
        place = nodes.index(self) + step
        return nodes[place] if 0 <= place < len(nodes) else None

    def update_arg(self, idx: int, arg: Argument) -> None:
        args = list(self.args)
        args[idx] = arg
        self.args = tuple(args)

    def update_kwarg(self, key: str, arg: Argument) -> None:
        self.kwargs = {**self.kwargs, key: arg}

    def replace_input_with(self, old_input: Node, new_input: Node) -> None:
        self._take(*map_arg((self.args, self.kwargs), lambda n: new_input if n is old_input else n))

    def replace_all_uses_with(
        self, replace_with: Node, delete_user_cb: Callable[[Node], bool] | None = None
    ) -> list[Node]:
        changed = list(filter(delete_user_cb, self.users))
        for user in changed:
            user.replace_input_with(self, replace_with)
        return changed

    def is_impure(self) -> bool:
        """Whether it must stay although nothing uses its result. As in PyTorch, `add_` need not."""
        name = getattr(self.target, "__name__", "")
        is_random = name.startswith(("rand", "bernoulli", "multinomial", "normal", "poisson"))
        return self.op in ("placeholder", "output") or is_random or name in ("_assert", "setitem")

    def format_node(self) -> str:
        def shown(argument: Argument) -> str:
            return repr(map_arg(argument, lambda node: Verbatim(f"%{node}")))

        if self.op == "output":
            return f"return {self.args[0]}"
        target = self.target if isinstance(self.target, str) else qualified_name(self.target)
        line = f"%{self} : [num_users={len(self.users)}] = {self.op}[target={target}]"
        if self.op in ("placeholder", "get_attr"):
            return line
        options = ", ".join(f"{name}: {shown(value)}" for name, value in self.kwargs.items())
        return f"{line}(args = {shown(self.args)}, kwargs = {{{options}}})"

    def __repr__(self) -> str:
        return self.name

    def __getstate__(self) -> dict[str, Any]:
        # Following the users would recurse through the whole graph. The graph puts them back.
        return {**vars(self), "users": {}}


class Verbatim(str):
    """Its `repr` has no quotes."""

    __repr__ = str.__str__
