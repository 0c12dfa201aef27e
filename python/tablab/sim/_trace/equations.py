"""Traces the functions of one problem: its derivative, its noise, its events and their resets."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import FunctionType
from typing import Any

import numpy as np

from tablab.sim._errors import NoValueError, TraceError, places_of, refusal
from tablab.sim._trace import branches, build, tape
from tablab.sim._trace import linear_algebra as linear_algebra  # these three fill the tables
from tablab.sim._trace import reductions as reductions
from tablab.sim._trace import ufuncs as ufuncs
from tablab.sim._trace.array import Traced, lift, object_array_places
from tablab.sim._trace.node import Node, Shape
from tablab.sim._trace.patches import Namespace, patched

Function = Callable[..., Any]


class _Integer(int):
    """Marks a parameter, which must stay data where a literal exponent would not."""


@dataclass(frozen=True)
class Equations:
    derivative: Function
    noise: Function | None
    events: Sequence[Function]
    shape: Shape
    # The first row and the shape of each swept parameter.
    swept: Mapping[str, tuple[int, Shape]]
    # The modules whose code has failed with the usual patches, and gets the wider ones.
    _namespaces: dict[int, Namespace] = field(default_factory=dict, compare=False)

    def trace(self, params: Mapping[str, Any]) -> tuple[tape.Tape, list[Any]]:
        """The outputs are "derivative", "events" and, for each event i with a reset, "reset i"."""
        while True:
            try:
                with patched(self._namespaces.values()):
                    return self._record(params)
            except Exception as error:
                modules = {id(frame.f_globals): frame.f_globals for frame, _ in places_of(error)}
                if modules.keys() <= self._namespaces.keys():
                    if (plainer := _plainer(error)) is None:
                        raise
                    raise plainer.with_traceback(error.__traceback__) from None
                self._namespaces.update(modules)
            finally:
                object_array_places.clear()

    def _record(self, params: Mapping[str, Any]) -> tuple[tape.Tape, list[Any]]:
        shape = self.shape
        time, state = Node("time", (), ()), Node("state", (), shape)
        shared = {name: _as_data(value) for name, value in params.items()}
        leaves = {name: Node("swept", (), size, row) for name, (row, size) in self.swept.items()}
        unused = {*shared, *leaves}
        dead_ends: list[Exception] = []

        def call(function: Function) -> Node:
            names = _accepted(function, [*shared, *leaves])
            unused.difference_update(names)

            def run() -> Node:
                values = {n: Traced(leaves[n]) if n in leaves else shared[n] for n in names}
                result = function(Traced(time), Traced(state), **values)
                if result is None:
                    raise NoValueError(
                        f"{name_of(function)} returned None; it must return its result"
                    )
                return lift(result)

            result, errors = branches.all_paths(run)
            dead_ends.extend(errors)
            return result

        def watch(event: Function) -> Node:
            before = len(dead_ends)
            value = _fit(call(event), (), event)
            if len(dead_ends) > before:  # an event that is NaN would just never happen
                raise dead_ends[before]
            return value

        outputs = {"derivative": _fit(call(self.derivative), shape, self.derivative)}
        if self.noise is not None:
            strength = call(self.noise)
            outputs["derivative"] = _add_noise(outputs["derivative"], strength, self.noise)
        if self.events:
            outputs["events"] = build.stack([watch(event) for event in self.events])
        for i, event in enumerate(self.events):
            if (reset := getattr(event, "reset", None)) is not None:
                outputs[f"reset {i}"] = _fit(call(reset), shape, reset)
        if unused:
            raise TypeError(f"{name_of(self.derivative)} has no parameter named {min(unused)!r}")
        dead_end = branches.describe(dead_ends[0]) if dead_ends else ""
        return tape.record(outputs, (time, state, *leaves.values()), dead_end)


def name_of(function: Function) -> str:
    return f"`{getattr(function, '__name__', type(function).__name__)}`"


def _as_data(value: Any) -> Any:
    if type(value) is float:
        return np.float64(value)
    return _Integer(value) if type(value) is int else value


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


def _plainer(error: Exception) -> TraceError | None:
    """The refusal that a library's own complaint about a traced value stands for."""
    # NumPy hides one behind "setting an array element with a sequence".
    if isinstance(error.__cause__, TraceError):
        return error.__cause__
    places = places_of(error)
    if isinstance(error, TraceError) or not places or places[-1] not in object_array_places:
        return None
    return refusal(
        "A function on this line cannot take a value that depends on the time, the state or a "
        f"swept parameter ({type(error).__name__}: {error}).",
        "Use the `np.*` functions, such as `np.interp` for a table, and pass them "
        "`np.array([a, b])` in place of a list.",
        places[-1],
    )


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
