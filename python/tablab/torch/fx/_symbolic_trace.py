"""Runs a model on proxies, with modules' calls and parameters diverted to the tracer."""

from __future__ import annotations

import functools
import inspect
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from types import ModuleType
from typing import Any, TypeVar

import tablab.torch as torch
from tablab.torch import _torch_function
from tablab.torch._tensor import Tensor
from tablab.torch.fx.graph import Graph
from tablab.torch.fx.graph_module import GraphModule
from tablab.torch.fx.node import Argument
from tablab.torch.fx.proxy import Proxy, TracerBase, first_proxy
from tablab.torch.nn import Module, Parameter, Sequential

_Function = Callable[..., Any]
_Wrapped = TypeVar("_Wrapped", bound=_Function | str)

# The globals and the name of each function that becomes one node.
_wrapped: list[tuple[dict[str, Any], str]] = []


def wrap(fn_or_name: _Wrapped) -> _Wrapped:
    """Calls of this function from the caller's file are recorded, and not traced through."""
    name = fn_or_name if isinstance(fn_or_name, str) else fn_or_name.__name__
    _wrapped.append((sys._getframe(1).f_globals, name))
    return fn_or_name


def is_fx_tracing() -> bool:
    return "__getattribute__" in vars(Module)


def _recording(function: _Function) -> _Function:
    @functools.wraps(function)
    def call(*args: object, **kwargs: object) -> object:
        if (proxy := first_proxy(args, kwargs)) is None:
            return function(*args, **kwargs)
        return proxy.tracer.create_proxy("call_function", function, args, kwargs)

    return call


class Tracer(TracerBase):
    proxy_buffer_attributes = False

    def __init__(
        self,
        autowrap_modules: Iterable[ModuleType] = (math,),
        autowrap_functions: Iterable[_Function] = (),
        param_shapes_constant: bool = False,
    ) -> None:
        self._scopes = [vars(module) for module in autowrap_modules]
        public = (each for scope in self._scopes for name, each in scope.items() if name[0] != "_")
        self._leaves = {id(each) for each in (*public, *autowrap_functions) if callable(each)}

    def is_leaf_module(self, m: Module, module_qualified_name: str) -> bool:
        is_own = m.__module__.startswith(("tablab.torch.nn", "tablab.torch.ao.nn"))
        return is_own and not isinstance(m, Sequential)

    def path_of_module(self, mod: Module) -> str:
        if id(mod) not in self._paths:
            raise NameError("module is not installed as a submodule")
        return self._paths[id(mod)]

    def call_module(
        self, m: Module, forward: _Function, args: tuple[object, ...], kwargs: dict[str, object]
    ) -> object:
        path = self.path_of_module(m)
        if self.is_leaf_module(m, path):
            return self.create_proxy("call_module", path, args, kwargs)
        return forward(*args, **kwargs)

    def _leaf(self, value: object) -> Argument:
        if not isinstance(value, (Tensor, Module)):
            return super()._leaf(value)
        if id(value) not in self._paths:
            if isinstance(value, Parameter):
                raise NameError("parameter is not a member of this module")
            names = (f"_tensor_constant{number}" for number in itertools.count())
            name = self._paths[id(value)] = next(n for n in names if not hasattr(self.root, n))
            setattr(self.root, name, value)
        return self.create_node("get_attr", self._paths[id(value)], (), {})

    def _replace(self, scope: dict[str, Any], name: str) -> None:
        if (id(scope), name) in self._replaced:
            return
        self._replaced.add((id(scope), name))
        if name in scope:
            self._undo.callback(scope.update, {name: scope[name]})
            scope[name] = _recording(scope[name])
        elif name in scope["__builtins__"]:
            self._undo.callback(scope.pop, name)
            scope[name] = _recording(scope["__builtins__"][name])

    def _replace_leaves(self, scope: dict[str, Any]) -> None:
        for name, each in list(scope.items()):
            if id(each) in self._leaves and not isinstance(each, type) and name[0] != "_":
                self._replace(scope, name)

    def _divert_modules(self) -> None:
        plain_call = Module.__call__
        proxies: dict[int, Proxy] = {}
        kind = Tensor if self.proxy_buffer_attributes else Parameter

        def call(module: Module, *args: object, **kwargs: object) -> object:
            self._replace_leaves(getattr(module.forward, "__globals__", {}))
            return self.call_module(module, functools.partial(plain_call, module), args, kwargs)

        def member(module: Module, name: str) -> object:
            try:
                value = object.__getattribute__(module, name)
            except AttributeError:
                value = type(module).__getattr__(module, name)
            if not isinstance(value, kind) or id(value) not in self._paths:
                return value
            if id(value) not in proxies:
                proxies[id(value)] = self.create_proxy("get_attr", self._paths[id(value)], (), {})
            return proxies[id(value)]

        for name, method in {"__call__": call, "__getattribute__": member}.items():
            if name in vars(Module):
                self._undo.callback(setattr, Module, name, vars(Module)[name])
            else:
                self._undo.callback(delattr, Module, name)
            setattr(Module, name, method)

    def _inputs(
        self, function: _Function, concrete: Mapping[str, object]
    ) -> inspect.BoundArguments:
        signature = inspect.signature(function)
        bound = signature.bind_partial()
        for name, parameter in signature.parameters.items():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                continue
            default = () if parameter.default is parameter.empty else (parameter.default,)
            proxy = self.create_proxy("placeholder", name, default, {})
            fixed = bound.arguments[name] = concrete.get(name, proxy)
            if fixed is None or isinstance(fixed, (bool, int, str)):
                torch._assert(
                    operator.eq(proxy, fixed), f"{name} was traced as {fixed!r}, and must be that"
                )
        return bound

    def trace(
        self, root: Module | _Function, concrete_args: Mapping[str, object] | None = None
    ) -> Graph:
        self.root = root if isinstance(root, Module) else Module()
        function = root.forward if isinstance(root, Module) else root
        self.graph = Graph(tracer_cls=type(self))
        self._paths: dict[int, str] = {}
        modules = list(self.root.named_modules())
        plain = [
            (f"{path}.{name}".removeprefix("."), each)
            for path, module in modules
            for name, each in vars(module).items()
            if isinstance(each, Tensor)
        ]
        members = [*modules, *self.root.named_parameters(), *self.root.named_buffers(), *plain]
        for path, each in members:
            self._paths.setdefault(id(each), path)
        self._replaced: set[tuple[int, str]] = set()
        with ExitStack() as self._undo:
            _torch_function.interceptor.hold()
            self._undo.callback(_torch_function.interceptor.release)
            for scope, name in _wrapped:
                self._replace(scope, name)
            for scope in (*self._scopes, getattr(function, "__globals__", {})):
                self._replace_leaves(scope)
            self._divert_modules()
            inputs = self._inputs(function, concrete_args or {})
            result = function(*inputs.args, **inputs.kwargs)
            self.create_node("output", "output", (self.create_arg(result),), {})
        return self.graph


def symbolic_trace(
    root: Module | _Function, concrete_args: Mapping[str, object] | None = None
) -> GraphModule:
    tracer = Tracer()
    graph = tracer.trace(root, concrete_args)
    name = type(root).__name__ if isinstance(root, Module) else root.__name__
    return GraphModule(tracer.root, graph, name)
