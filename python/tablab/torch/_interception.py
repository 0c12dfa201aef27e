"""Diverts calls of ops to a handler, at no cost while nothing asks for that.

A test at the top of every op would slow them all. So the function object gets other code for as
long as it is diverted: it stays the same object, and references that a program took earlier follow.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from enum import IntEnum
from functools import cache
from types import CodeType, FunctionType
from typing import Any, cast

Op = Callable[..., Any]
# It gets the function that was called, one that carries the call out, and the arguments.
Handler = Callable[[Op, Op, tuple[Any, ...], dict[str, Any]], Any]

# Switching costs about as much as passing this many calls on, for each function switched.
_IDLE_CALLS_EACH = 4

# New code must have as many free variables as the function has cells.
_DIVERSION = """
def enclose({cells}):
    def diverted(*arguments, _route, **options):
        if False:
            ({cells})
        interceptor, function, proceed = _route
        if interceptor.holds:
            return interceptor.handler(function, proceed, arguments, options)
        interceptor.count_idle_call()
        return proceed(*arguments, **options)
    return diverted.__code__
"""


class Rank(IntEnum):
    """A call passes through the higher ranks first."""

    BATCHING_RULES = 0
    BATCHING = 1
    AUTOCAST = 2
    FORWARD_MODE = 3
    OVERRIDES = 4
    OBSERVERS = 5


class Interceptor:
    """Between `hold` and `release`, which nest, calls of `functions()` go to `handler`."""

    def __init__(self, rank: Rank, functions: Callable[[], Iterable[Op]], handler: Handler) -> None:
        self.rank = rank
        self.handler = handler
        self.holds = 0
        self._functions = functions
        self._diversions: list[_Diversion] = []
        self._patience = 0

    def hold(self) -> None:
        if not self._diversions:
            self._diversions = [_diversion_of(each) for each in dict.fromkeys(self._functions())]
            for each in self._diversions:
                each.route([*each.interceptors, self])
        self._patience = _IDLE_CALLS_EACH * len(self._diversions)
        self.holds += 1

    def release(self) -> None:
        self.holds -= 1

    def count_idle_call(self) -> None:
        """The code goes back only after a while, since a loop may soon hold it again."""
        self._patience -= 1
        if self._patience < 0:
            diversions, self._diversions = self._diversions, []
            for each in diversions:
                each.route([other for other in each.interceptors if other is not self])


class _Diversion:
    def __init__(self, function: FunctionType) -> None:
        self.interceptors: list[Interceptor] = []
        self._function = function
        self._original = _copy(function)
        self._code = _diverting_code(len(function.__code__.co_freevars))
        # So that `inspect` still finds the signature and the source.
        vars(function).setdefault("__wrapped__", self._original)

    def route(self, interceptors: list[Interceptor]) -> None:
        self.interceptors = sorted(interceptors, key=lambda each: each.rank)
        function, proceed = self._function, self._original
        if not interceptors:
            function.__code__, function.__kwdefaults__ = proceed.__code__, proceed.__kwdefaults__
        for each in self.interceptors:
            function.__code__ = self._code
            function.__kwdefaults__ = {"_route": (each, function, proceed)}
            if each is not self.interceptors[-1]:
                proceed = _copy(function)


@cache
def _diversion_of(function: Op) -> _Diversion:
    return _Diversion(cast(FunctionType, function))


def _copy(function: FunctionType) -> FunctionType:
    parts = function.__name__, function.__defaults__, function.__closure__
    copy = FunctionType(function.__code__, function.__globals__, *parts)
    copy.__kwdefaults__, copy.__annotations__ = function.__kwdefaults__, function.__annotations__
    return copy


@cache
def _diverting_code(cells: int) -> CodeType:
    names = "".join(f"cell{number}, " for number in range(cells))
    scope: dict[str, Callable[..., CodeType]] = {}
    exec(compile(_DIVERSION.format(cells=names), "<tablab>", "exec"), scope)
    return scope["enclose"](*range(cells))
