"""Keeps adaptive steps from passing over a pulse that the model switches on and off by the time.

A switch is a comparison of a fixed value with `t`, `t - c`, `abs(t - c)`, `t % period` or a sine of
`t`, or with a multiple of one of these.
Rounding, as in `table[int(t / day)]`, is a switch in each period. Other pulses, such as a narrow
Gaussian or a peak in a table, are found by evaluating what depends on the time alone.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tablab.sim._errors import warn
from tablab.sim._problem import Problem, Settings
from tablab.sim._system import System
from tablab.sim._trace import build
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import Array, Node, in_order, leaves_of, literal

# Steps that are held to a pulse's width may use up this share of max_steps.
_BUDGET = 0.25
_MOST_STEPS = 1e6
_MOVING = {"time", "state", "past", "noise"}
_PEAKED = {"exp", "expit", "tanh", "cosh", "erf", "erfc", "take", "maximum", "minimum"}
_PEAKED |= {"power", "where"}
_PROBES, _FEWEST_PROBES, _MOST_VALUES = 4096, 64, 1 << 18
_MOST_ROWS = 8
# A signal that changes by less than this share of its steepest is at rest.
_QUIET = 1e-3

# The last run's numbers and its own settings, which kept work knows by their identity.
_shortened: WeakKeyDictionary[Settings, tuple[object, object, Settings | None]] = (
    WeakKeyDictionary()
)


class _Switch(NamedTuple):
    """A time, or with a period a phase."""

    at: Node
    period: Node | None


def with_short_enough_steps(problem: Problem) -> Problem:
    settings, system = problem.settings, problem.system
    if settings.method.error is None or not system.reads_time:
        return problem
    if _Switch not in system.programs:
        system.programs[_Switch] = _switches(system), _signals(system)
    switches, signals = system.programs[_Switch]
    if not (switches or signals):
        return problem
    constants, sweep, last = _shortened.get(settings, (None, None, None))
    if constants is not problem.constants or sweep is not problem.sweep:
        with np.errstate(all="ignore"):
            width = _longest_step(problem, switches, signals)
        if width >= settings.max_step:
            last = None
        elif last is None or last.max_step != width:
            last = replace(settings, max_step=width)
        _shortened[settings] = problem.constants, problem.sweep, last
    return replace(problem, settings=last) if last else problem


def _longest_step(problem: Problem, switches: list[_Switch], signals: list[Node]) -> float:
    settings, width = problem.settings, _narrowest(problem, switches)
    shortest = settings.schedule.span / min(_BUDGET * settings.max_steps, _MOST_STEPS)
    if width < min(shortest, settings.max_step):
        warn(
            f"The model switches twice within {width:.3g}, and a step may pass over that. Pass "
            f"max_step={width:.3g} with a larger max_steps, or split t_span at the switch."
        )
    bumps = (max(_narrowest_bump(problem, signal), shortest) for signal in signals)
    return min([width if width >= shortest else np.inf, *bumps])


def _signals(system: System) -> list[Node]:
    """The largest parts of the derivative that read the time but no state, and may have a peak."""
    leaves = leaves_of([system.derivative])
    timed = {n for n, reads in leaves.items() if reads & _MOVING == {"time"}}
    used = [arg for node in leaves if node not in timed for arg in node.args if arg in timed]
    parts = dict.fromkeys([system.derivative] if system.derivative in timed else used)
    return [p for p in parts if any(n.op in _PEAKED and n in timed for n in in_order([p]))]


def _narrowest_bump(problem: Problem, signal: Node) -> float:
    """Half the shortest time for which the signal leaves a level that it long keeps."""
    schedule, table = problem.settings.schedule, problem.sweep.table
    count = min(_PROBES, _MOST_VALUES // max(node.size for node in in_order([signal])))
    if count < _FEWEST_PROBES:
        return np.inf
    evaluate, times = Evaluator([signal], problem.constants), np.linspace(0, schedule.span, count)
    widths = [np.inf]
    for member in _telling_members(table, signal):
        inputs = {"time": schedule.time_at(times), "swept": table[:, member, None]}
        change = np.nan_to_num(abs(np.diff(evaluate(inputs)[0].reshape(-1, count))))
        is_busy = change > _QUIET * change.max(1, keepdims=True)
        # The lull at the top of a peak does not end it.
        is_busy[:, 1:-1] |= is_busy[:, :-2] & is_busy[:, 2:]
        edges = np.diff(is_busy[2 * is_busy.sum(1) < count], prepend=False, append=False)
        starts, ends = np.flatnonzero(edges).reshape(-1, 2).T
        # A busy moment alone is a jump, which step control finds.
        widths += (ends - starts)[(ends - starts > 1) & (starts % count > 0)].tolist()
    return min(widths) * float(times[1]) / 2


def _telling_members(table: Array, signal: Node) -> set[int]:
    """A pulse is narrowest, or there at all, at some extreme of the parameters that shape it."""
    leaves = [node for node in in_order([signal]) if node.op == "swept"]
    rows = [row for leaf in leaves for row in range(leaf.detail, leaf.detail + leaf.size)]
    members = {table.shape[1] // 2}
    for values in table[rows[:_MOST_ROWS]]:
        values = np.where(np.isfinite(values), values, 0)
        nearest_zero = np.where(values == 0, np.inf, abs(values)).argmin()
        members |= {0, len(values) - 1, *map(int, (values.argmin(), values.argmax(), nearest_zero))}
    return members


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
    return float(min(gaps, default=np.inf))


def _switches(system: System) -> list[_Switch]:
    moving: set[Node] = set()
    found = []
    for node in in_order(filter(None, [system.derivative, system.events])):
        if node.op in _MOVING or moving.intersection(node.args):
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
    if clock.op == "negative" or (clock.op == "subtract" and first not in moving):
        whole = literal(0) if clock.op == "negative" else first
        return _solved(last, build.elementwise("subtract", whole, value), moving)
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
