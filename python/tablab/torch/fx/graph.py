"""A list of nodes, each after those that it uses."""

from __future__ import annotations

import builtins
import keyword
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from tablab.torch.fx.node import Argument, Node, Target, map_arg

_OPS = ("placeholder", "get_attr", "call_function", "call_method", "call_module", "output")
_RESERVED = frozenset({*keyword.kwlist, *vars(builtins), "self", "torch", "inf", "nan", "device"})
_Args = tuple[Argument, ...] | None
_Kwargs = Mapping[str, Argument] | None


class _Nodes:
    """A view in which nodes may be added and erased during a loop."""

    def __init__(self, nodes: list[Node], step: int = 1) -> None:
        self._nodes, self._step = nodes, step

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        return (node for node in self._nodes[:: self._step] if not node.meta.get("_erased"))

    def __reversed__(self) -> _Nodes:
        return _Nodes(self._nodes, -self._step)


class Graph:
    def __init__(self, owning_module: object = None, tracer_cls: type | None = None) -> None:
        self.owning_module, self._tracer_cls = owning_module, tracer_cls
        self._nodes: list[Node] = []
        self._names: set[str] = set()
        self._counts: dict[str, int] = {}
        # New nodes go before this one, or at the end.
        self._before: Node | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "owning_module": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        for node in self._nodes:
            node.args = node.args

    @property
    def nodes(self) -> _Nodes:
        return _Nodes(self._nodes)

    def find_nodes(self, *, op: str, target: Target | None = None) -> list[Node]:
        return [node for node in self._nodes if node.op == op and target in (None, node.target)]

    def _fresh_name(self, wanted: str) -> str:
        name = re.sub(r"\W+", "_", wanted)
        name = f"_{name}" if not name[:1].isidentifier() else name
        numbered = re.fullmatch(r"(.+)_(\d+)", name)
        base = numbered[1] if numbered else name
        number = int(numbered[2]) if numbered else self._counts.get(base, 0)
        while name in self._names or name in _RESERVED:
            number += 1
            name = f"{base}_{number}"
        self._names.add(name)
        self._counts[base] = number
        return name

    def create_node(
        self,
        op: str,
        target: Target,
        args: _Args = None,
        kwargs: _Kwargs = None,
        name: str | None = None,
        type_expr: object = None,
    ) -> Node:
        if op not in _OPS:
            raise ValueError(f"op must be one of {_OPS}, but got {op!r}")
        if name is None:
            name = target if isinstance(target, str) else target.__name__
            name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", re.sub(r"^__(.+)__$", r"\1", name)).lower()
        node = Node(self, self._fresh_name(name), op, target, args or (), kwargs or {}, type_expr)
        place = len(self._nodes) if self._before is None else self._nodes.index(self._before)
        self._nodes.insert(place, node)
        return node

    def placeholder(self, name: str, type_expr: object = None) -> Node:
        return self.create_node("placeholder", name, type_expr=type_expr)

    def get_attr(self, qualified_name: str) -> Node:
        return self.create_node("get_attr", qualified_name)

    def call_module(self, module_name: str, args: _Args = None, kwargs: _Kwargs = None) -> Node:
        return self.create_node("call_module", module_name, args, kwargs)

    def call_method(self, method_name: str, args: _Args = None, kwargs: _Kwargs = None) -> Node:
        return self.create_node("call_method", method_name, args, kwargs)

    def call_function(
        self, the_function: Callable[..., Any], args: _Args = None, kwargs: _Kwargs = None
    ) -> Node:
        return self.create_node("call_function", the_function, args, kwargs)

    def output(self, result: Argument, type_expr: object = None) -> Node:
        return self.create_node("output", "output", (result,), type_expr=type_expr)

    def node_copy(
        self, node: Node, arg_transform: Callable[[Node], Argument] = lambda node: node
    ) -> Node:
        args, kwargs = map_arg((node.args, node.kwargs), arg_transform)
        copy = self.create_node(node.op, node.target, args, kwargs, node.name, node.type)
        copy.meta = dict(node.meta)
        return copy

    def _insert_before(self, node: Node | None) -> ExitStack:
        """It takes effect at once, and a `with` puts the earlier place back."""
        undo = ExitStack()
        undo.callback(setattr, self, "_before", self._before)
        self._before = node
        return undo

    def inserting_before(self, n: Node | None = None) -> ExitStack:
        return self._insert_before(n)

    def inserting_after(self, n: Node | None = None) -> ExitStack:
        return self._insert_before(next(iter(self._nodes), None) if n is None else n.next)

    def erase_node(self, to_erase: Node) -> None:
        if to_erase.users:
            raise RuntimeError(
                f"Tried to erase Node {to_erase} but it still had {len(to_erase.users)} users in "
                f"the graph: {to_erase.users}!"
            )
        if self._before is to_erase:
            self._before = to_erase.next
        self._nodes.remove(to_erase)
        to_erase._take((), {})
        to_erase.meta["_erased"] = True

    def eliminate_dead_code(self, is_impure_node: Callable[[Node], bool] = Node.is_impure) -> bool:
        count = len(self._nodes)
        for node in reversed(self.nodes):
            if not node.users and not is_impure_node(node):
                self.erase_node(node)
        return len(self._nodes) < count

    def lint(self) -> None:
        defined: set[Node] = set()
        for node in self._nodes:
            for used in node.all_input_nodes:
                if used not in defined:
                    raise RuntimeError(
                        f"Argument '{used}' of Node '{node}' was used before it has been defined!"
                    )
            defined.add(node)

    def print_tabular(self) -> None:
        rows = [("opcode", "name", "target", "args", "kwargs")]
        rows += [(n.op, n.name, str(n.target), str(n.args), str(n.kwargs)) for n in self._nodes]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in (rows[0], ["-" * width for width in widths], *rows[1:]):
            print("  ".join(map(str.ljust, row, widths)).rstrip())

    def __str__(self) -> str:
        return "\n    ".join(["graph():", *(node.format_node() for node in self._nodes)])
