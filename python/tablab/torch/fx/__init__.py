"""Symbolic tracing: a model's `forward` as a graph, which can be edited and run again."""

from tablab.torch.fx._symbolic_trace import Tracer, symbolic_trace, wrap
from tablab.torch.fx.graph import Graph
from tablab.torch.fx.graph_module import GraphModule
from tablab.torch.fx.interpreter import Interpreter
from tablab.torch.fx.node import Node, map_arg
from tablab.torch.fx.proxy import Proxy

__all__ = [
    "Graph",
    "GraphModule",
    "Interpreter",
    "Node",
    "Proxy",
    "Tracer",
    "map_arg",
    "symbolic_trace",
    "wrap",
]
