"""Traces the functions of one problem: its derivative, its noise, its events and their resets."""

from __future__ import annotations

import inspect
import math
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import partial
from types import FunctionType
from typing import Any, NamedTuple

import numpy as np

from tablab.sim._errors import NoValueError, TraceError, places_of, refusal, refusal_at
from tablab.sim._trace import aliases, branches, build, rewrite, tape, watch
from tablab.sim._trace.array import Traced, lift
from tablab.sim._trace.complex_numbers import Complex, as_complex
from tablab.sim._trace.memory import Changes, Memory
from tablab.sim._trace.node import Array, Node, Shape, in_order
from tablab.sim._trace.patches import Namespace, patched
from tablab.sim._trace.plain import PythonCall, as_array, with_types
from tablab.sim._trace.python_values import object_array_places, python_numbers
from tablab.sim._trace.reach import read_code

Function = Callable[..., Any]


# The kinds of stored value that are tried before a model counts as having memory.
_MOST_PROBES = 16
_STORES = "It is traced, not called at each step: make that value a state, or set it at an event."
HITS = "hits of this moment"
DRAWS = "For random forcing pass noise=g, or a table to np.interp."


class _Integer(int):
    """Marks a parameter, which must stay data where a literal exponent would not."""


class Recording(NamedTuple):
    tape: tape.Tape
    constants: list[Any]
    # The graph that the tape was made from.
    outputs: Collection[Node] = ()
    # A hash of the model's code, and of the types of its parameters.
    source: int = 0

    @property
    def numbers(self) -> tuple[str | bytes, ...]:
        """The constants in a form that compares exactly, NaN included."""
        return tuple([c.hex() if type(c) is float else c.tobytes() for c in self.constants])


@dataclass
class _Effort:
    """What a model has turned out to need. Each costs time, so it is used only after a failure."""

    # The modules that get the wider patches.
    namespaces: dict[int, Namespace] = field(default_factory=dict)
    rewrites: bool = False


@dataclass(frozen=True)
class Equations:
    """A tape's outputs are "derivative", "events" and, for an event i with a reset, "reset i".

    If the derivative writes to its `y`, the state as it leaves it is "written", or with a
    `write_time` "written once".
    """

    derivative: Function
    noise: Function | None
    events: Sequence[Function]
    shape: Shape
    # The first row and the shape of each swept parameter.
    swept: Mapping[str, tuple[int, Shape]]
    # `int` or `bool`, for those that are no floats.
    whole_types: Mapping[str, type]
    delays: int = 0
    # Whether a model that only keeps a log or a count is refused too, so that they come out right.
    refuses_logs: bool = False
    # Whether the first axis of `shape` holds the real and imaginary parts of the model's state.
    is_complex: bool = False
    # The only time at which a write to `y` lasts, if it does not always.
    write_time: float | None = None
    _effort: _Effort = field(default_factory=_Effort, compare=False)

    @property
    def functions(self) -> list[Function | None]:
        return [self.derivative, self.noise, *self.events]

    def memory(self, params: Mapping[str, Any]) -> Memory:
        return Memory([*self.functions, *params.values()])

    def trace(self, params: Mapping[str, Any]) -> Recording:
        effort, hook = self._effort, sys.excepthook
        while True:
            try:
                # SciPy's fsolve prints a refusal before it raises an error of its own.
                sys.excepthook = lambda *_: None
                with patched(effort.namespaces.values()):
                    if not effort.rewrites:
                        return self._without_memory(params)
                    with rewrite.rewritten(self.memory(params).functions):
                        return self._without_memory(params)
            except Exception as error:
                modules = {id(frame.f_globals): frame.f_globals for frame, _ in places_of(error)}
                modules |= {id(f.__globals__): f.__globals__ for f in self.memory(params).functions}
                has_all = modules.keys() <= effort.namespaces.keys()
                if has_all and effort.rewrites:
                    if (plainer := _plainer(error)) is None:
                        raise
                    raise plainer.with_traceback(error.__traceback__) from None
                effort.namespaces.update(modules)
                effort.rewrites |= has_all
            finally:
                sys.excepthook = hook
                object_array_places.clear()
                aliases.doubts.clear()
                aliases.lent.clear()
                python_numbers.clear()

    def lines(self, params: Mapping[str, Any]) -> tuple[dict[Node, build.Line], list[Node]]:
        """The line of each operation in a new trace, and that trace's outputs."""
        notes: dict[Node, build.Line] = {}
        build.line_notes.append(notes)
        try:
            return notes, [*self.trace(params).outputs]
        finally:
            build.line_notes.pop()

    def untraced(self, params: Mapping[str, Any], sample: tuple[float, Array, Array]) -> Recording:
        """A tape that calls the functions. `sample` is a time, a state and a member's sweep."""
        time, state, leaves = self._leaves()

        def call(function: Function, shape: Shape | None) -> Node:
            names = _accepted(function, [*params, *leaves])
            shared = {name: params[name] for name in names if name not in leaves}
            own = {name: leaves[name] for name in names if name in leaves} | self._hits(function)
            types = {name: self.whole_types[name] for name in own if name in self.whole_types}
            typed = partial(with_types, function, types) if types else function
            if shape is None:
                t, y, row = sample
                values = {
                    name: np.resize(y if leaf.op == "past" else row[leaf.detail :], leaf.shape)
                    for name, leaf in own.items()
                }
                shape = as_array(typed(t, y.copy(), **shared, **values)).shape
            real_form = self._real_form(typed, shape)
            caller = PythonCall(
                real_form, shared, list(own), shape, partial(_read, function, shape)
            )
            return Node("python", (time, state, *own.values()), shape, caller)

        self._check_names([*params, *leaves])
        inputs = (time, state, *leaves.values())
        return Recording(*tape.record(self._outputs(call), inputs, "", False))

    def _without_memory(self, params: Mapping[str, Any]) -> Recording:
        memory = self.memory(params)
        for code in [f.__code__ for f in memory.functions] if memory.has_iterator else ():
            if line := read_code(code).next_line:
                raise refusal_at("The model takes values from an iterator.", _STORES, code, line)
        with memory.locked() if memory.large_arrays else nullcontext():
            recording, changes = self._record(params, memory)
        if not changes:
            return recording
        draws = any(map(memory.draws_numbers, changes))
        if draws or self.refuses_logs or self._reads(params, memory, changes, recording, set()):
            problem = "draws random numbers" if draws else "stores a value for its later calls"
            place = watch.storing_place(memory, partial(self._record_paths, params, memory, []))
            raise refusal(f"The model {problem}.", DRAWS if draws else _STORES, place)
        memory.apply(changes[0])
        return recording

    def _reads(
        self,
        params: Mapping[str, Any],
        memory: Memory,
        changes: list[Changes],
        first: Recording,
        tried: set[str],
    ) -> bool:
        """Whether the model gives another trace after any of these changes, or of their sequels."""
        for change in changes:
            if (kind := memory.kind_of(change)) in tried:
                continue
            tried.add(kind)
            try:
                memory.apply(memory.after_many_calls(change))
                later = self.memory(params)
                again, sequels = self._record(params, later)
                is_new = again.tape != first.tape or again.numbers != first.numbers
                if is_new or len(tried) > _MOST_PROBES:
                    return True
                if self._reads(params, later, sequels, first, tried):
                    return True
            except Exception:
                return True
            finally:
                memory.undo()
        return False

    def _record(self, params: Mapping[str, Any], memory: Memory) -> tuple[Recording, list[Changes]]:
        """Every path starts from the same memory. What each did to it is undone, and listed."""
        codes = [read_code(function.__code__) for function in memory.functions]
        has_except = any(code.has_except for code in codes)
        if not self._effort.namespaces and any("type" in code.global_names for code in codes):
            raise TraceError("`type` needs the wider patches")
        may_swallow = has_except or any(code.has_with for code in codes)
        changes: list[Changes] = []
        python_numbers.clear()
        with watch.no_swallowed_errors(memory) if may_swallow else nullcontext():
            outputs, inputs, dead_ends = self._record_paths(params, memory, changes)
        aliases.check_certain(outputs.values())
        if python_numbers and not self._effort.rewrites and any(c.has_flag_identity for c in codes):
            raise TraceError("`is True` needs the rewritten code")
        if has_except:
            # A result of `math` that goes unused may be there just to raise.
            used = set(in_order(outputs.values()))
            unused = [node for node in python_numbers if node not in used]
            others = [*([outputs["events"]] if self.events else []), *unused]
            outputs["derivative"] = watch.undefined_where_it_may_raise(
                outputs["derivative"], others
            )
        dead_end = branches.describe(dead_ends[0]) if dead_ends else ""
        types = [type(value) for name, value in params.items() if name not in self.swept]
        source = hash((*[f.__code__ for f in memory.functions], *types))
        recorded = tape.record(outputs, inputs, dead_end, has_except)
        return Recording(*recorded, outputs.values(), source), changes

    def _record_paths(
        self, params: Mapping[str, Any], memory: Memory, changes: list[Changes]
    ) -> tuple[dict[str, Node], tuple[Node, ...], list[Exception]]:
        time, state, leaves = self._leaves()
        shared = {name: _as_data(value) for name, value in params.items()}
        for name, kind in self.whole_types.items():
            if kind is int and name in leaves and not leaves[name].shape:
                python_numbers[leaves[name]] = None
        dead_ends: list[Exception] = []
        writers: list[Function] = []

        def call(function: Function, shape: Shape | None, gives_state: bool = False) -> Node:
            own = leaves | (hits := self._hits(function))
            names = [*_accepted(function, [*shared, *leaves]), *hits]
            real_form = self._real_form(function, shape)

            def run() -> Node:
                values = {n: Traced(own[n]) if n in own else shared[n] for n in names}
                try:
                    result = real_form(Traced(time), y := Traced(state), **values)
                    writers.extend([function] * (y.node is not state))
                    return y.node if gives_state else lift(_not_none(result, function))
                finally:
                    if change := memory.undo():
                        changes.append(change)

            result, errors = branches.all_paths(run)
            if errors and shape == ():  # an event that is NaN would just never happen
                raise errors[0]
            dead_ends.extend(errors)
            return result if shape is None else _fit(result, shape, function)

        self._check_names([*shared, *leaves])
        outputs = self._outputs(call)
        if self.derivative in writers:
            written = call(self.derivative, self.shape, gives_state=True)
            if self.write_time is None:
                outputs["written"] = written
            else:
                is_due = build.elementwise("equal", time, build.known(self.write_time))
                outputs["written once"] = build.elementwise("where", is_due, written, state)
        return outputs, (time, state, *leaves.values()), dead_ends

    def _real_form(self, function: Function, shape: Shape | None) -> Function:
        return partial(_on_parts, function, shape or ()) if self.is_complex else function

    def _leaves(self) -> tuple[Node, Node, dict[str, Node]]:
        swept = {
            name: Node(
                "swept",
                (),
                shape,
                row,
                self.whole_types.get(name) is bool,
                name in self.whole_types,
            )
            for name, (row, shape) in self.swept.items()
        }
        if self.delays:
            swept["past"] = Node("past", (), (self.delays, *self.shape))
        return Node("time", (), ()), Node("state", (), self.shape), swept

    def _hits(self, function: Function) -> dict[str, Node]:
        """A reset of ours may ask for one more argument, since those of a moment act in turn."""
        is_wanted = getattr(function, HITS, False)
        return {HITS: Node("hits", (), (len(self.events),), 0, True)} if is_wanted else {}

    def _outputs(self, call: Callable[[Function, Shape | None], Node]) -> dict[str, Node]:
        outputs = {"derivative": call(self.derivative, self.shape)}
        if self.noise is not None:
            strength = call(self.noise, None)
            outputs["derivative"] = _add_noise(outputs["derivative"], strength, self.noise)
        if self.events:
            outputs["events"] = build.stack([call(event, ()) for event in self.events])
        for i, event in enumerate(self.events):
            if (reset := getattr(event, "reset", None)) is not None:
                outputs[f"reset {i}"] = call(reset, self.shape)
        return outputs

    def _check_names(self, names: list[str]) -> None:
        resets = [getattr(event, "reset", None) for event in self.events]
        unused = set(names)
        for function in filter(None, (self.derivative, self.noise, *self.events, *resets)):
            unused.difference_update(_accepted(function, names) if unused else ())
        if unused:
            raise TypeError(f"{name_of(self.derivative)} has no parameter named {min(unused)!r}")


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


def _on_parts(function: Function, shape: Shape, t: object, y: Any, /, **params: object) -> object:
    """Calls a function of a complex state. Unless it is an event, its result is split in turn."""
    is_traced = isinstance(y, Traced)
    state = Complex(y[0].copy(), y[1].copy()) if is_traced else y[0] + 1j * y[1]
    result = _not_none(function(t, state, **params), function)
    if not shape:
        return result
    value = as_complex(result) if is_traced else as_array(result)
    _check_shape(value.shape, shape[1:], function)
    return [value.real.reshape(shape[1:]), value.imag.reshape(shape[1:])]


def _not_none(result: object, function: Function) -> object:
    if result is None:
        raise NoValueError(f"{name_of(function)} returned None; it must return its result")
    return result


def _check_shape(found: Shape, shape: Shape, function: Function) -> None:
    if found != shape and not math.prod(found) == math.prod(shape) == 1:
        wanted = f"y0 has shape {shape}" if shape else "an event function returns one number"
        raise ValueError(f"{name_of(function)} returned shape {found}, but {wanted}")


def _fit(result: Node, shape: Shape, function: Function) -> Node:
    _check_shape(result.shape, shape, function)
    return build.reshape(result, shape)


def _read(function: Function, shape: Shape, result: object) -> Array:
    array = as_array(_not_none(result, function))
    if array.shape == shape and array.dtype.kind == "f":
        return array
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name_of(function)} must return real numbers, got {array.dtype}")
    _check_shape(array.shape, shape, function)
    return array.reshape(shape)


def _add_noise(drift: Node, strength: Node, function: Function) -> Node:
    """White noise is held constant over a step, which makes Euler's method Euler-Maruyama."""
    if strength.shape[:-1] == drift.shape:
        term = build.matmul(strength, Node("noise", (), strength.shape[-1:]))
    else:
        strength = _fit(strength, drift.shape, function) if strength.shape else strength
        term = build.elementwise("multiply", strength, Node("noise", (), drift.shape))
    return build.elementwise("add", drift, term)
