"""Keeps adaptive steps from passing over a pulse that the model switches on and off by the time.

A switch is a comparison of a fixed value with `t`, `t - c`, `abs(t - c)`, `t % period` or a sine of
`t`, or with a multiple of one of these.
Rounding, as in `table[int(t / day)]`, is a switch in each period.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tablab.sim._errors import warn
from tablab.sim._problem import Problem
from tablab.sim._system import System
from tablab.sim._trace import build
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import Array, Node, in_order, literal

# Steps that are held to a pulse's width may use up this share of max_steps.
_BUDGET = 0.25
_MOST_STEPS = 1e6


class _Switch(NamedTuple):
    """A time, or with a period a phase."""

    at: Node
    period: Node | None


def with_short_enough_steps(problem: Problem) -> Problem:
    settings, system = problem.settings, problem.system
    if settings.method.error is None or not system.reads_time:
        return problem
    if _Switch not in system.programs:
        system.programs[_Switch] = _switches(system)
    switches: list[_Switch] = system.programs[_Switch]
    if not switches:
        return problem
    with np.errstate(all="ignore"):
        width = _narrowest(problem, switches)
    shortest = settings.schedule.span / min(_BUDGET * settings.max_steps, _MOST_STEPS)
    if width < min(shortest, settings.max_step):
        warn(
            f"The model switches twice within {width:.3g}, and a step may pass over that. Pass "
            f"max_step={width:.3g} with a larger max_steps, or split t_span at the switch."
        )
    if not shortest <= width < settings.max_step:
        return problem
    return replace(problem, settings=replace(settings, max_step=width))


def _narrowest(problem: Problem, switches: list[_Switch]) -> float:
    schedule, inputs = problem.settings.schedule, {"swept": problem.sweep.table}
    first, last = sorted((schedule.start, schedule.end))
    gaps = []
    for period in {switch.period for switch in switches}:
        nodes = [switch.at for switch in switches if switch.period is period]
        nodes += [literal(0), period] if period else []
        values = Evaluator(nodes, problem.constants)(inputs)
        members = max(value.shape[-1] for value in values)
        rows: list[Array] = [value.reshape(-1, value.shape[-1]) for value in values]
        times = np.concatenate([np.broadcast_to(row, (len(row), members)) for row in rows])
        times = times if period else np.where((times > first) & (times < last), times, np.nan)
        spacing = np.diff(np.sort(times, 0), axis=0)
        # Times that differ by a rounding are one switch.
        gaps.append(spacing[spacing > 1e-7 * np.fmax.reduce(abs(times), None)].min(initial=np.inf))
    return float(min(gaps))


def _switches(system: System) -> list[_Switch]:
    moving: set[Node] = set()
    found = []
    for node in in_order(filter(None, [system.derivative, system.events])):
        if node.op in ("time", "state", "past", "noise") or moving.intersection(node.args):
            moving.add(node)
        if node.op in ("less", "less_equal", "sign"):
            a, b = (*node.args, literal(0))[:2]
            if (a in moving) != (b in moving):
                found += _solved(*((a, b) if a in moving else (b, a)), moving)
        elif node.op in ("floor", "ceil", "trunc", "rint", "floor_divide"):
            clock, unit = (*node.args, literal(1))[:2]
            if unit not in moving and (period := _duration(clock, unit, moving)):
                found.append(_Switch(period, period))
    return found


def _duration(clock: Node, change: Node, moving: set[Node]) -> Node | None:
    """How long `clock` takes to change by so much, if it runs at a steady rate."""
    if clock.op == "time":
        return change
    running = [arg for arg in clock.args if arg in moving]
    fixed = [arg for arg in clock.args if arg not in moving]
    if len(running) != 1:
        return None
    if clock.op == "multiply" or (clock.op == "divide" and running[0] is clock.args[0]):
        undo = "divide" if clock.op == "multiply" else "multiply"
        return _duration(running[0], build.elementwise(undo, change, fixed[0]), moving)
    is_shift = clock.op in ("add", "subtract", "positive", "remainder", "fmod")
    return _duration(running[0], change, moving) if is_shift else None


def _solved(clock: Node, value: Node, moving: set[Node]) -> list[_Switch]:
    """Where `clock` equals `value`, if it has one of the known forms."""
    if clock.op == "time":
        return [_Switch(value, None)]
    first, last = (clock.args or (clock,))[0], (clock.args or (clock,))[-1]
    if clock.op == "positive":
        return _solved(first, value, moving)
    if clock.op == "absolute":
        opposite = build.elementwise("negative", value)
        return _solved(first, value, moving) + _solved(first, opposite, moving)
    if clock.op in ("add", "subtract") and last not in moving:
        undo = "subtract" if clock.op == "add" else "add"
        return _solved(first, build.elementwise(undo, value, last), moving)
    if clock.op == "add" and first not in moving:
        return _solved(last, build.elementwise("subtract", value, first), moving)
    if clock.op == "multiply" and (first in moving) != (last in moving):
        running, factor = (first, last) if first in moving else (last, first)
        return _solved(running, build.elementwise("divide", value, factor), moving)
    if clock.op == "divide" and last not in moving:
        return _solved(first, build.elementwise("multiply", value, last), moving)
    if clock.op in ("sin", "cos"):
        # Only the time between switches matters, so this wave is taken to rise at zero.
        lobe = build.elementwise("multiply", literal(2), build.elementwise("arccos", value))
        width, period = (_duration(first, each, moving) for each in (lobe, literal(2 * np.pi)))
        return [_Switch(width, period)] if width and period else []
    if clock.op in ("remainder", "fmod") and last not in moving:
        phase, period = (_duration(first, each, moving) for each in (value, last))
        return [_Switch(phase, period)] if phase and period else []
    return []
