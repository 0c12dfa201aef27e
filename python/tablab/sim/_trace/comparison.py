"""Compares a new trace with the model's own results, in case a stand-in has misled it."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from math import prod
from typing import Any, NamedTuple

import numpy as np

from tablab.sim._errors import quoted
from tablab.sim._trace.effects import undoable_memory
from tablab.sim._trace.equations import Equations
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.memory import Memory
from tablab.sim._trace.node import Array, in_order
from tablab.sim._trace.plain import PythonCall
from tablab.sim._trace.reach import Reach
from tablab.sim._trace.tape import Tape, replay
from tablab.sim._trace.uncertainty import uncertainty

# The start, and two shares of the run at which no model is likely to switch.
_SHARES = np.array([0, 0.3719, 0.8317])
# In all of a graph's arrays. More would take a noticeable share of the time and the memory.
_MOST_ELEMENTS = 1 << 20
_CLEARLY, _NEGLIGIBLE = 1e-4, 1e-10


class Cases(NamedTuple):
    """Three members of a problem, as the last axis."""

    start: float
    end: float
    states: Array
    swept: Array


def disagreement(
    equations: Equations,
    params: Mapping[str, Any],
    tape: Tape,
    constants: Sequence[Any],
    cases: Cases,
) -> str:
    """The reason to refuse the trace, or nothing."""
    elements = sum(prod(shape) for op, _, shape, _ in tape.instructions if op != "view")
    memory = undoable_memory(equations.memory(params)) if elements <= _MOST_ELEMENTS else None
    if memory is None or not memory.functions:
        return ""
    inputs, nodes = _points(equations, tape, cases), replay(tape)
    with np.errstate(all="ignore"):
        # What hardly moves a state over the whole run may be the rounding of a constant.
        speed = abs(inputs["state"]).max() / abs(cases.end - cases.start)
        for name, real in _real_results(equations, params, memory, inputs).items():
            (found,) = Evaluator([nodes[name]], constants)(inputs)
            # A trace may have the limit of a 0 / 0, and its own NaN fails a run aloud.
            is_finite = np.isfinite(real) & np.isfinite(found)
            sizes = np.where(is_finite, abs(real), 0)
            excess = np.where(is_finite, abs(found - real), 0) - _CLEARLY * sizes
            excess -= _NEGLIGIBLE * (sizes.max() + speed)
            if (excess > 0).any():
                is_wrong = excess > uncertainty(nodes[name], constants, inputs)
                if is_wrong.any():
                    values = (np.broadcast_to(a, real.shape) for a in (inputs["time"], found, real))
                    return _reason(equations, name, *(each[is_wrong][0] for each in values))
    return ""


def _reason(equations: Equations, output: str, t: float, found: float, real: float) -> str:
    functions = Reach([equations.derivative] if output == "derivative" else equations.events)
    place = [quoted(f.__code__, f.__code__.co_firstlineno) for f in functions.functions[:1]]
    return (
        f"A trace is not true to this model: near the first state, at t = {t:.6g}, it gives "
        f"{found:.6g} for {real:.6g} in its {output.split()[0]}.{''.join(place)}\n"
        "Compute with NumPy arrays of floats, and write only to copies."
    )


def _points(equations: Equations, tape: Tape, cases: Cases) -> dict[str, Array]:
    """The start, and two states near it whose elements all differ, one with some signs changed."""

    def uneven(rows: int) -> Array:
        return np.sin(np.arange(1.0, 3 * rows + 1) ** 2).reshape(rows, 3)

    states, shifts = cases.states, uneven(len(cases.states)) * [0, 0.5, 2]
    shifts[:, 1] = abs(shifts[:, 1])
    states = states + shifts * np.where(states == 0, abs(states).max() or 1, abs(states))
    past = np.tile(states, (equations.delays, 1))
    sources = [prod(shape) for op, _, shape, _ in tape.instructions if op == "noise"]
    return {
        "time": cases.start + _SHARES * (cases.end - cases.start),
        "state": states,
        "swept": cases.swept.astype(np.float64),
        "past": past * (1 + uneven(len(past)) / 4),
        "noise": uneven(sum(sources)),
        "hits": np.zeros((len(equations.events), 3)),
    }


def _real_results(
    equations: Equations, params: Mapping[str, Any], memory: Memory, inputs: dict[str, Array]
) -> dict[str, Array]:
    """They are NaN where the model raises, as it may at a state that it never reaches."""
    results: dict[str, Array] = {}
    with suppress(Exception), _unseen(memory):
        sample = (inputs["time"][0], inputs["state"][:, 0].reshape(equations.shape))
        tape, constants, *_ = equations.untraced(params, (*sample, inputs["swept"][:, 0]))
        outputs = replay(tape)
        for node in in_order(outputs.values()):
            if node.op == "python":
                node.detail = partial(_each_apart, node.detail, memory)
        results = dict(zip(outputs, Evaluator([*outputs.values()], constants)(inputs), strict=True))
    return results


def _each_apart(call: PythonCall, memory: Memory, *args: Array) -> Array:
    results = np.full((*call.shape, len(_SHARES)), np.nan)
    for i in range(len(_SHARES)):
        memory.undo()
        with suppress(Exception):
            results[..., i : i + 1] = call(*[arg[..., i : i + 1].copy() for arg in args])
    return results


@contextmanager
def _unseen(memory: Memory) -> Iterator[None]:
    """In a trace, an empty array holds zeros."""
    originals = {"empty": np.empty, "empty_like": np.empty_like}
    try:
        vars(np).update(empty=np.zeros, empty_like=np.zeros_like)
        with warnings.catch_warnings(action="ignore"), memory.locked():
            yield
    finally:
        vars(np).update(originals)
        memory.undo()
