"""A module whose `forward` is written from a graph."""

from __future__ import annotations

import functools
import keyword
import linecache
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

from tablab.torch._tensor import Tensor
from tablab.torch.fx.graph import Graph
from tablab.torch.fx.node import Argument, Node, Verbatim, map_aggregate, qualified_name
from tablab.torch.nn import Module, Parameter

_USER_PRESERVED_ATTRIBUTES_KEY = "_user_preserved_attributes"


def fetch(root: object, path: str) -> Any:
    return functools.reduce(getattr, path.split("."), root) if path else root


def _assign(value: object, root: Module, path: str) -> None:
    *parents, name = path.split(".")
    for parent in parents:
        if not hasattr(root, parent):
            root.add_module(parent, Module())
        root = getattr(root, parent)
    if getattr(root, name, None) is value:
        return
    if isinstance(value, Tensor) and not isinstance(value, Parameter):
        root.register_buffer(name, value)
    else:
        setattr(root, name, value)


def _copy_attr(from_module: Module, to_module: Module, target: str) -> None:
    _assign(fetch(from_module, target), to_module, target)


class _CodeOnlyModule(Module):
    def __init__(self, body: dict[str, Any]) -> None:
        super().__init__()
        vars(self).update(body)


class _Writer:
    """Python for a graph. What has no literal is a name in `scope`."""

    def __init__(self, graph: Graph) -> None:
        self.scope: dict[str, Any] = {}
        self._nodes = list(graph.nodes)
        self._taken = {node.name for node in self._nodes}

    def _global(self, value: object, wanted: str) -> str:
        name = re.sub(r"\W+", "_", wanted)
        while name in self._taken or self.scope.setdefault(name, value) is not value:
            name += "_"
        return name

    def _value(self, argument: Argument) -> str:
        def written(leaf: object) -> object:
            is_plain = type(leaf) in (bool, int, str, type(None), type(...), Node)
            if is_plain or (type(leaf) is float and math.isfinite(leaf)):
                return leaf
            return Verbatim(self._global(leaf, f"_{type(leaf).__name__}"))

        return repr(map_aggregate(argument, written))

    def _expression(self, node: Node) -> str:
        args = [self._value(each) for each in node.args]
        args += [f"{name}={self._value(each)}" for name, each in node.kwargs.items()]
        if not isinstance(node.target, str):
            return f"{self._global(node.target, qualified_name(node.target))}({', '.join(args)})"
        if node.op == "call_method":
            return f"{args[0]}.{node.target}({', '.join(args[1:])})"
        path = "self"
        for part in node.target.split("."):
            is_name = part.isidentifier() and not keyword.iskeyword(part)
            path = f"{path}.{part}" if is_name else f"getattr({path}, {part!r})"
        return path if node.op == "get_attr" else f"{path}({', '.join(args)})"

    def source(self) -> str:
        parameters, lines = ["self"], []
        last_user = {used: node for node in self._nodes for used in node.all_input_nodes}
        for node in self._nodes:
            if node.op == "placeholder":
                parameters.append("=".join([str(node.target), *map(self._value, node.args)]))
                lines += [f"{node} = {node.target}"] * (node.name != node.target)
            elif node.op == "output":
                lines.append(f"return {self._value(node.args[0])}")
            else:
                # Memory is freed as early as the original code would have.
                done = [f"{used} = " for used in node.all_input_nodes if last_user[used] is node]
                ending = f";  {''.join(done)}None" if done else ""
                lines.append(f"{node} = {self._expression(node)}{ending}")
        return (
            "\n    ".join([f"def forward({', '.join(parameters)}):", *(lines or ["pass"])]) + "\n"
        )


def _instance_of(kind: type[GraphModule], name: str) -> GraphModule:
    made = kind.__new__(kind)
    type(made).__name__ = name
    return made


class GraphModule(Module):
    def __new__(cls, *arguments: object, **options: object) -> GraphModule:
        # Each instance has a class of its own, which holds its name and its `forward`.
        base = vars(cls).get("_base", cls)
        own: type[GraphModule] = type(base.__name__, (base,), {"_base": base})
        return super().__new__(own)

    def __init__(
        self, root: Module | Mapping[str, object], graph: Graph, class_name: str = "GraphModule"
    ) -> None:
        super().__init__()
        type(self).__name__ = class_name
        self.training = getattr(root, "training", True)
        self.meta: dict[str, Any] = {}
        for node in graph.nodes:
            if node.op in ("get_attr", "call_module"):
                path = str(node.target)
                _assign(fetch(root, path) if isinstance(root, Module) else root[path], self, path)
        self.graph = graph

    @property
    def graph(self) -> Graph:
        return self._graph

    @graph.setter
    def graph(self, graph: Graph) -> None:
        self._graph, graph.owning_module = graph, self
        self.recompile()

    @property
    def code(self) -> str:
        return self._code

    def recompile(self) -> None:
        """Call it after the graph has been edited."""
        writer = _Writer(self._graph)
        self._code = writer.source()
        name = f"<graph {hash(self._code):x}>"
        linecache.cache[name] = len(self._code), None, self._code.splitlines(keepends=True), name
        exec(compile(self._code, name, "exec"), writer.scope)
        type(self).forward = writer.scope["forward"]

    def add_submodule(self, target: str, m: Module) -> bool:
        _assign(m, self, target)
        return True

    def __reduce__(self) -> tuple[Callable[..., GraphModule], tuple[type, str], object]:
        kind = type(self)
        return _instance_of, (vars(kind)["_base"], kind.__name__), self.__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.graph = self._graph

    def __str__(self) -> str:
        return f"{super().__str__()}\n\n{self._code}"
