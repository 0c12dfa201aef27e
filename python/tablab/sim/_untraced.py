"""Runs a model as plain Python on the CPU, when a trace cannot stand for it."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np

from tablab.sim import _dispatch
from tablab.sim._errors import TraceError, places_of, refusal
from tablab.sim._problem import Outcome, Problem, Progress, Settings, Sweep, joined
from tablab.sim._system import System
from tablab.sim._trace.equations import Equations
from tablab.sim._trace.memory import Memory
from tablab.sim._trace.node import Array
from tablab.sim._trace.reach import read_code


class _SharedMemoryError(Exception):
    """Members that advance side by side would read each other's stored values."""


def system_of(
    equations: Equations, params: Mapping[str, object], y0: Array, sweep: Sweep, settings: Settings
) -> tuple[System, list[object]]:
    sample = (settings.schedule.start, y0.astype(np.float64), sweep.table[:, 0])
    tape, constants = equations.untraced(params, sample)
    return System(tape), constants


def try_once(problem: Problem, memory: Memory) -> None:
    """A mistake in the model raises its own error here, before any notice."""
    from tablab.sim._cpu.stepper import Stepper

    stepper, one = Stepper(problem), np.zeros(1, int)
    state = problem.y0.reshape(-1, 1).astype(np.float64)
    try:
        with np.errstate(all="ignore"):
            start = np.array([problem.settings.schedule.start])
            stepper.derivative(start, state, stepper.inputs(one, one, one + 1.0))
    finally:
        memory.undo()


def notice(error: Exception) -> str:
    if not isinstance(error, TraceError) and (places := places_of(error)):
        error = refusal(f"Tracing it raises {type(error).__name__}: {error}", "", places[-1])
    return f'This model runs as plain Python on the CPU. Pass device="cpu" to accept that. {error}'


def caught_error(memory: Memory, members: int) -> TraceError:
    function = next(f for f in memory.functions if read_code(f.__code__).has_except)
    code = function.__code__
    return TraceError(
        f"In {members:,} of its runs it may meet an error that it catches.\n"
        f'  File "{code.co_filename}", line {read_code(code).except_line}, in {code.co_name}\n'
        "Test with `if` in place of `try`."
    )


def run(problem: Problem, memory: Memory, progress: Progress) -> Outcome:
    problem = replace(problem, settings=replace(problem.settings, device="cpu"))
    members = problem.sweep.members

    def side_by_side(share: float) -> None:
        if members > 1 and memory.changes():
            raise _SharedMemoryError
        progress(share)

    with suppress(_SharedMemoryError):
        return _dispatch.run(problem, side_by_side, lambda: None)
    parts: list[Outcome] = []
    for member in range(members):
        memory.undo()
        part = problem.part(slice(member, member + 1))
        parts.append(_dispatch.run(part, lambda _: progress(len(parts) / members), lambda: None))
    return joined(parts)
