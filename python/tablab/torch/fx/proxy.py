"""What flows through a model while it is traced: each use of it adds a node."""

from __future__ import annotations

import dis
import functools
import operator
import sys
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NoReturn

from tablab.torch._public import public_ops
from tablab.torch.fx.graph import Graph
from tablab.torch.fx.node import Argument, Node, Target, map_aggregate

_REFLECTED = "add sub mul floordiv truediv mod pow lshift rshift and or xor matmul"
_OTHERS = "eq ne lt gt le ge pos neg invert abs getitem"


class TraceError(ValueError):
    pass


class TracerBase:
    graph: Graph

    def create_node(
        self,
        kind: str,
        target: Target,
        args: tuple[Argument, ...],
        kwargs: Mapping[str, Argument],
        name: str | None = None,
        type_expr: object = None,
    ) -> Node:
        return self.graph.create_node(kind, target, args, kwargs, name, type_expr)

    def proxy(self, node: Node) -> Proxy:
        return Proxy(node, self)

    def create_proxy(
        self,
        kind: str,
        target: Target,
        args: tuple[object, ...],
        kwargs: Mapping[str, object],
        name: str | None = None,
        type_expr: object = None,
    ) -> Proxy:
        given = self.create_arg(args), self.create_arg(kwargs)
        return self.proxy(self.create_node(kind, target, *given, name, type_expr))

    def create_arg(self, a: object) -> Argument:
        return map_aggregate(a, self._leaf)

    def _leaf(self, value: object) -> Argument:
        return value.node if isinstance(value, Proxy) else value


class GraphAppendingTracer(TracerBase):
    def __init__(self, graph: Graph) -> None:
        self.graph = graph


def first_proxy(*nests: object) -> Proxy | None:
    leaves: list[object] = []
    map_aggregate(nests, leaves.append)
    return next((each for each in leaves if isinstance(each, Proxy)), None)


class Proxy:
    __hash__ = object.__hash__

    def __init__(self, node: Node, tracer: TracerBase | None = None) -> None:
        self.node, self.tracer = node, tracer or GraphAppendingTracer(node.graph)

    def __repr__(self) -> str:
        return f"Proxy({self.node})"

    def __getattr__(self, name: str) -> Attribute:
        if name.startswith("__"):
            raise AttributeError(name)
        return Attribute(self, name)

    def __call__(self, *args: object, **kwargs: object) -> Proxy:
        return self.tracer.create_proxy("call_method", "__call__", (self, *args), kwargs)

    def __iter__(self) -> Iterator[Proxy]:
        """`a, b = proxy` says in its bytecode how many parts there are."""
        frame = sys._getframe(1)
        step = next(s for s in dis.get_instructions(frame.f_code) if s.offset >= frame.f_lasti)
        if step.opname != "UNPACK_SEQUENCE":
            raise TraceError(
                "Proxy object cannot be iterated. This can be attempted when the Proxy is used in "
                "a loop or as a *args or **kwargs function argument."
            )
        return (_apply(operator.getitem, False, self, index) for index in range(step.argval))

    def __bool__(self) -> NoReturn:
        raise TraceError("symbolically traced variables cannot be used as inputs to control flow")

    def __len__(self) -> NoReturn:
        raise RuntimeError(
            "'len' is not supported in symbolic tracing by default. If you want this call to be "
            "recorded, please call torch.fx.wrap('len') at module scope"
        )

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: object,
        args: tuple[object, ...] = (),
        kwargs: Mapping[str, object] | None = None,
    ) -> Proxy:
        proxy, name = first_proxy(args, kwargs), public_ops().get(func, "")
        assert proxy is not None
        if name == "torch.einsum" and len(args) == 2 and isinstance(args[1], (list, tuple)):
            args = (args[0], *args[1])  # Passes over a graph expect the operands one by one.
        if name.startswith("torch.Tensor."):
            method = name.removeprefix("torch.Tensor.")
            return proxy.tracer.create_proxy("call_method", method, args, kwargs or {})
        return proxy.tracer.create_proxy("call_function", func, args, kwargs or {})


class Attribute(Proxy):
    """Most attributes are methods, so the node waits until this is used as a value."""

    def __init__(self, root: Proxy, attr: str) -> None:
        self.root, self.attr, self.tracer = root, attr, root.tracer

    @functools.cached_property
    def node(self) -> Node:  # type: ignore[override]
        return _apply(getattr, False, self.root, self.attr).node

    def __call__(self, *args: object, **kwargs: object) -> Proxy:
        return self.tracer.create_proxy("call_method", self.attr, (self.root, *args), kwargs)


def _apply(function: Callable[..., Any], is_reflected: bool, proxy: Proxy, *rest: object) -> Proxy:
    args = (*rest, proxy) if is_reflected else (proxy, *rest)
    return proxy.tracer.create_proxy("call_function", function, args, {})


def _operator(name: str, is_reflected: bool) -> Callable[..., Proxy]:
    return lambda *operands: _apply(getattr(operator, f"__{name}__"), is_reflected, *operands)


for _name in f"{_REFLECTED} {_OTHERS}".split():
    setattr(Proxy, f"__{_name}__", _operator(_name, False))
for _name in _REFLECTED.split():
    setattr(Proxy, f"__r{_name}__", _operator(_name, True))
