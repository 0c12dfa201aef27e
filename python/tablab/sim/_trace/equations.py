"""Traces the functions of one problem: its derivative, its noise, its events and their resets."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from types import FunctionType
from typing import Any

import numpy as np

from tablab.sim._errors import TraceError
from tablab.sim._trace import branches, build, tape
from tablab.sim._trace import ufuncs as ufuncs  # fills the table of ufuncs
from tablab.sim._trace.array import Traced, lift
from tablab.sim._trace.node import Node, Shape
from tablab.sim._trace.patches import patched

Function = Callable[..., Any]


class _Integer(int):
    """Marks a parameter, which must stay data where a literal exponent would not."""


def trace(
    derivative: Function,
    noise: Function | None,
    events: Sequence[Function],
    state_shape: Shape,
    params: Mapping[str, Any],
    swept: Mapping[str, tuple[int, Shape]],
) -> tuple[tape.Tape, list[Any]]:
    """The outputs are "derivative", "events" and, for each event i with a reset, "reset i"."""
    time, state = Node("time", (), ()), Node("state", (), state_shape)
    shared = {name: _as_data(value) for name, value in params.items()}
    leaves = {name: Node("swept", (), shape, row) for name, (row, shape) in swept.items()}
    unused = {*shared, *leaves}

    def call(function: Function) -> Node:
        names = _accepted(function, [*shared, *leaves])
        unused.difference_update(names)

        def run() -> Node:
            values = {n: Traced(leaves[n]) if n in leaves else shared[n] for n in names}
            result = function(Traced(time), Traced(state), **values)
            if result is None:
                raise TraceError(f"{name_of(function)} returned None; it must return its result")
            return lift(result)

        return _plain_errors(run)

    with patched():
        outputs = {"derivative": _fit(call(derivative), state_shape, derivative)}
        if noise is not None:
            outputs["derivative"] = _add_noise(outputs["derivative"], call(noise), noise)
        if events:
            outputs["events"] = build.stack([_fit(call(event), (), event) for event in events])
        for i, event in enumerate(events):
            if (reset := getattr(event, "reset", None)) is not None:
                outputs[f"reset {i}"] = _fit(call(reset), state_shape, reset)
    if unused:
        raise TypeError(f"{name_of(derivative)} has no parameter named {min(unused)!r}")
    return tape.record(outputs)


def name_of(function: Function) -> str:
    return f"`{getattr(function, '__name__', type(function).__name__)}`"


def _as_data(value: Any) -> Any:
    return {int: _Integer, float: np.float64}.get(type(value), lambda same: same)(value)


def _accepted(function: Function, names: list[str]) -> list[str]:
    # inspect.signature would take as long as the whole trace of a small model.
    if type(function) is FunctionType and not hasattr(function, "__wrapped__"):
        code = function.__code__
        takes_any = bool(code.co_flags & inspect.CO_VARKEYWORDS)
        listed = code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    else:
        parameters = inspect.signature(function).parameters
        takes_any = any(each.kind == each.VAR_KEYWORD for each in parameters.values())
        listed = tuple(parameters)
    return [name for name in names if takes_any or name in listed]


def _plain_errors(run: Callable[[], Node]) -> Node:
    try:
        return branches.all_paths(run)
    except ValueError as error:
        # NumPy hides a refusal behind "setting an array element with a sequence".
        if isinstance(error.__cause__, TraceError):
            raise error.__cause__.with_traceback(error.__traceback__) from None
        raise


def _fit(result: Node, shape: Shape, function: Function) -> Node:
    if result.shape != shape and not result.size == np.prod(shape) == 1:
        wanted = f"y0 has shape {shape}" if shape else "an event function returns one number"
        raise ValueError(f"{name_of(function)} returned shape {result.shape}, but {wanted}")
    return build.reshape(result, shape)


def _add_noise(drift: Node, strength: Node, function: Function) -> Node:
    """White noise is held constant over a step, which makes Euler's method Euler-Maruyama."""
    if strength.shape[:-1] == drift.shape:
        term = build.matmul(strength, Node("noise", (), strength.shape[-1:]))
    else:
        strength = _fit(strength, drift.shape, function) if strength.shape else strength
        term = build.elementwise("multiply", strength, Node("noise", (), drift.shape))
    return build.elementwise("add", drift, term)
