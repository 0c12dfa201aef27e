"""Watches a model's own lines for what a trace cannot show: caught errors and stored values."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from types import FrameType
from typing import Any

from tablab.sim._errors import Place, TraceError, is_library, refusal
from tablab.sim._trace import branches, build
from tablab.sim._trace.memory import Memory
from tablab.sim._trace.node import Node, in_order, literal

# Python raises these whatever the numbers are, unless a stand-in had a hand in them.
_ORDINARY = (KeyError, AttributeError, NameError, ImportError, StopIteration, GeneratorExit)
# On Python's floats, in `math`, in a table or under np.errstate, these raise for NaN or infinity.
_MAY_RAISE = frozenset(
    {"divide", "floor_divide", "remainder", "fmod", "power", "sqrt", "exp", "expm1", "log"}
    | {"log1p", "arcsin", "arccos", "arccosh", "arctanh", "sinh", "cosh", "where"}
)


@contextmanager
def _watching(memory: Memory, report: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    files = {function.__code__.co_filename for function in memory.functions}

    def follow(frame: FrameType, event: str, detail: object) -> Any:
        if frame.f_code.co_filename not in files:
            return None
        report(frame, event, detail)
        return follow

    earlier = sys.gettrace()
    sys.settrace(follow)
    try:
        yield
    finally:
        sys.settrace(earlier)


@contextmanager
def no_swallowed_errors(memory: Memory) -> Iterator[None]:
    """An `except` that catches an error of the stand-ins would put its fallback in the trace."""
    caught: list[TraceError] = []

    def report(frame: FrameType, event: str, detail: Any) -> None:
        if event != "exception":
            return
        _, error, last = detail
        while last is not None and last.tb_next is not None:
            last = last.tb_next
        is_ordinary = isinstance(error, _ORDINARY) and not (last and is_library(last.tb_frame))
        if not is_ordinary and not branches.is_dead_end(error, last):
            problem = f"The model catches a {type(error).__name__} that only tracing may cause."
            remedy = "Test with `if` in place of `try`."
            caught.append(refusal(problem, remedy, (frame, frame.f_lineno)))

    with _watching(memory, report):
        yield
    if caught:
        raise caught[0]


def storing_place(memory: Memory, run: Callable[[], object]) -> Place | None:
    """The first line that changes the memory."""
    found: list[Place] = []
    running: dict[FrameType, int] = {}

    def report(frame: FrameType, event: str, detail: object) -> None:
        if not found and frame in running and memory.changes():
            found.append((frame, running[frame]))
        running[frame] = frame.f_lineno

    with suppress(Exception), _watching(memory, report):
        run()
    return found[0] if found else None


def undefined_where_it_may_raise(derivative: Node, others: Iterable[Node]) -> Node:
    """The derivative, but NaN wherever real numbers might have sent the model to an `except`."""
    outputs, never = [derivative, *others], literal(0)
    doubts: dict[Node, Node] = {}

    def either(nodes: Iterable[Node]) -> Node:
        distinct = [node for node in dict.fromkeys(nodes) if node is not never]
        return reduce(lambda a, b: build.elementwise("logical_or", a, b), distinct or [never])

    for node in in_order(outputs):
        parts = [doubts[arg] for arg in node.args]
        if node.op == "where" and not node.args[0].shape and parts[1] is not parts[2]:
            parts[1:] = [build.elementwise("where", node.args[0], *parts[1:])]
        if node.op in _MAY_RAISE:
            is_finite = build.reduce("minimum", build.elementwise("isfinite", node), None, False)
            parts.append(build.elementwise("logical_not", is_finite))
        doubts[node] = either(parts)
    doubt = either(doubts[output] for output in outputs)
    if doubt is never:
        return derivative
    return build.elementwise("where", doubt, literal(math.nan), derivative)
