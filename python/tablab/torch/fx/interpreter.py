"""Runs a graph node by node, through methods that a subclass can change."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from tablab.torch.fx.graph import Graph
from tablab.torch.fx.graph_module import GraphModule, fetch
from tablab.torch.fx.node import Node, map_arg

_Args = tuple[Any, ...]
_Kwargs = Mapping[str, Any]


class Interpreter:
    def __init__(
        self, module: GraphModule, garbage_collect_values: bool = True, graph: Graph | None = None
    ) -> None:
        self.module, self.graph = module, graph or module.graph
        self.garbage_collect_values = garbage_collect_values
        self.submodules = dict(module.named_modules())
        self.env: dict[Node, object] = {}

    def run(self, *args: object, initial_env: dict[Node, object] | None = None) -> object:
        self.env, self.args_iter = initial_env or {}, iter(args)
        last_user = {used: node for node in self.graph.nodes for used in node.all_input_nodes}
        for node in self.graph.nodes:
            if node not in self.env:
                self.env[node] = self.run_node(node)
            if node.op == "output":
                return self.env[node]
            for used in node.all_input_nodes:
                if self.garbage_collect_values and last_user[used] is node:
                    del self.env[used]
        return None

    def run_node(self, n: Node) -> object:
        return getattr(self, n.op)(n.target, *self.fetch_args_kwargs_from_env(n))

    def fetch_args_kwargs_from_env(self, n: Node) -> tuple[_Args, _Kwargs]:
        return map_arg(n.args, self.env.__getitem__), map_arg(n.kwargs, self.env.__getitem__)

    def fetch_attr(self, target: str) -> Any:
        return fetch(self.module, target)

    def placeholder(self, target: str, args: _Args, kwargs: _Kwargs) -> object:
        try:
            return next(self.args_iter, *args)
        except StopIteration:
            raise RuntimeError(f"Expected positional argument for parameter {target}") from None

    def get_attr(self, target: str, args: _Args, kwargs: _Kwargs) -> object:
        return self.fetch_attr(target)

    def call_function(self, target: Callable[..., object], args: _Args, kwargs: _Kwargs) -> object:
        return target(*args, **kwargs)

    def call_method(self, target: str, args: _Args, kwargs: _Kwargs) -> object:
        return getattr(args[0], target)(*args[1:], **kwargs)

    def call_module(self, target: str, args: _Args, kwargs: _Kwargs) -> object:
        return self.fetch_attr(target)(*args, **kwargs)

    def output(self, target: str, args: _Args, kwargs: _Kwargs) -> object:
        return args[0]
