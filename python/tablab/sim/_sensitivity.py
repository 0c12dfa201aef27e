"""Forward sensitivities: each state is paired with its derivative by one of the inputs.

The pairs make an ordinary system, so every solver runs them. Each input is a direction, and the
directions of a member are further members, so the program does not depend on how many there are.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tablab.sim._device.inputs import DeviceSweep
from tablab.sim._device.table import Source, Table
from tablab.sim._problem import SMALL_SYSTEM, Entries, Event, Problem, Settings, Sweep
from tablab.sim._switches import Switch, Switches
from tablab.sim._system import System
from tablab.sim._trace import build, indexing
from tablab.sim._trace.array import Traced, apply
from tablab.sim._trace.derivative import FLAT, differentiate
from tablab.sim._trace.node import Array, Node, in_order, literal, rebuilt

# A sweep of this many members keeps a GPU busy with one direction at a time.
_MOST_COLUMNS = 1 << 14
_MOST_OUTPUT_VALUES = 1 << 24
_ZERO = Traced(literal(0))


class _Scales(NamedTuple):
    """A run's signed length, a fixed step's share of that, and the errors of adaptive steps."""

    duration: float
    step: float
    rtol: float
    atol: float

    @classmethod
    def of(cls, settings: Settings) -> _Scales:
        """They become part of a program, so they are rounded up."""
        run, slack = settings.schedule, 8 * (settings.method.error is not None)
        errors = slack * settings.rtol, slack * settings.atol.max()
        exact = run.direction * run.span, run.dt / run.span, *errors
        return cls(*(x and math.copysign(2.0 ** math.frexp(x)[1], x) for x in exact))


class _Pairing:
    """A direction is the number of a row of the sweep. The rows of `y0` are never read."""

    def __init__(self, system: System, direction: Node) -> None:
        self._system, self._direction = system, direction
        self.pairs = Node("state", (), (*system.shape, 2))
        self.state, self.change = (indexing.read(self.pairs, (..., i)) for i in range(2))

    def value(self, node: Node, state: Node | None = None) -> Node:
        return rebuilt(node, lambda old, new: (state or self.state) if old.op == "state" else new)

    def slope(self, node: Node, d_time: Node | None, d_state: Node, by_inputs: bool = True) -> Node:
        """How `node` changes. `d_time` and `d_state` are in terms of the pairs."""
        marker = Node("d_state", (), d_state.shape)
        clock = Node("d_time", (), ())

        def rate_of(leaf: Node) -> Node | None:
            if leaf.op != "swept" or not by_inputs:
                return {"state": marker, "time": d_time and clock}.get(leaf.op)
            rows = literal(leaf.detail + np.arange(leaf.size).reshape(leaf.shape))
            return build.elementwise("equal", rows, self._direction)

        known = {"state": self.state, "d_state": d_state, "d_time": d_time}
        return rebuilt(differentiate(node, rate_of), lambda old, new: known.get(old.op) or new)

    def pair(self, node: Node) -> Node:
        return build.stack([self.value(node), self.slope(node, None, self.change)], -1)

    def at_event(self, event: int) -> tuple[Node, Node]:
        """How the time of a hit moves, and the state at it."""
        assert self._system.events is not None
        level, flow = (
            indexing.read(self._system.events, (event,)),
            self.value(self._system.derivative),
        )
        rise = self.slope(level, None, self.change)
        speed = self.slope(level, literal(1), flow, by_inputs=False)
        delay = build.elementwise("negative", build.elementwise("divide", rise, speed))
        return delay, build.elementwise("add", self.change, build.elementwise("scale", delay, flow))

    def after_reset(self, event: int, reset: Node) -> Node:
        delay, change = self.at_event(event)
        state = self.value(reset)
        missed = build.elementwise("scale", delay, self.value(self._system.derivative, state))
        return build.stack(
            [state, build.elementwise("subtract", self.slope(reset, delay, change), missed)], -1
        )

    def jumps(self, switch: Switch, scales: _Scales) -> tuple[Traced, Traced]:
        """What the pairs lose as they meet the switch, and after a step that slides on it.

        An input that delays a switch leaves the state longer on its first slope.
        """
        level, below, above, size = (Traced(self.value(node)) for node in switch)
        duration, step, rtol, atol = (Traced(literal(each)) for each in scales)
        rising, falling = (
            scale * Traced(self.slope(switch.level, literal(1), flow.node, by_inputs=False))
            for flow, scale in ((below, duration), (above, -duration))
        )
        # This covers either direction, and a state that both sides push onto the switch.
        travel = apply("maximum", rising, _ZERO) + apply("maximum", falling, _ZERO)
        delay = duration * Traced(self.slope(switch.level, None, self.change)) / travel
        nothing = build.broadcast(_ZERO.node, self.state.shape)
        jump = Traced(build.stack([nothing, (delay * (below - above)).node], -1))
        slides = (rising > _ZERO) & (falling > _ZERO)
        # A level may also leap over zero, at another switch.
        is_met = (travel > _ZERO) & (abs(level) < Traced(literal(1e-4)) * (travel + size))
        # Stages on both sides can hold a state just short of the switch.
        is_near = abs(level) < step * travel + rtol * size + atol
        return apply("where", is_met | slides, jump, _ZERO), apply(
            "where", is_near & slides, jump, _ZERO
        )


def _direction(problem: Problem, row: int | None) -> Node:
    if row is None:
        return Node("constant", (), (), len(problem.constants))
    return Node("swept", (), (), row)


def _paired_system(problem: Problem, direction_row: int | None, switches: Switches) -> System:
    system = problem.system
    key = (_Pairing, direction_row, switches, switches and _Scales.of(problem.settings))
    if key not in system.programs:
        pairing = _Pairing(system, _direction(problem, direction_row))
        outputs = {"derivative": pairing.pair(system.derivative)}
        if projection := problem.projection:
            outputs["written"] = pairing.pair(projection)
        levels = [] if system.events is None else [system.events]
        for i, switch in enumerate(switches, sum(each.size for each in levels)):
            levels.append(build.reshape(switch.level, (1,)))
            met, sliding = pairing.jumps(switch, _Scales.of(problem.settings))
            outputs[f"reset {i}"] = (Traced(pairing.pairs) - met).node
            outputs["written"] = (Traced(outputs.get("written", pairing.pairs)) - sliding).node
        if levels:
            outputs["events"] = pairing.value(build.concat(levels, 0))
        outputs |= {f"reset {i}": pairing.after_reset(i, node) for i, node in system.resets.items()}
        system.programs[key] = System(system.tape, outputs)
    paired: System = system.programs[key]
    return paired


def first_row_of_y0(problem: Problem) -> int:
    """A `y0` that is not swept has its directions after those of the sweep."""
    return problem.sweep.rows.get("y0", (problem.sweep.height,))[0]


def batches(problem: Problem, directions: Sequence[int], switches: Switches) -> list[Batch]:
    settings, sweep, size = problem.settings, problem.sweep, problem.system.size
    values = 2 * size * max(settings.schedule.saves, 16) * sweep.members
    # The members' numbers select their noise, so copies would get other paths.
    most = min(_MOST_COLUMNS // sweep.members, _MOST_OUTPUT_VALUES // values)
    most = 1 if problem.system.noises else max(most, 1)
    mass = settings.mass
    if mass:
        rows, columns = ((2 * each[:, None] + np.arange(2)).ravel() for each in mass[:2])
        mass = Entries(rows, columns, mass.values.repeat(2))
    atol = np.stack([settings.atol] * 2, -1) if settings.atol.ndim else settings.atol
    events = settings.events + (Event(direction=0, terminal=0, bounces=False),) * len(switches)
    settings = replace(settings, atol=atol, mass=mass, keeps_steps=False)
    settings = replace(settings, events=events, event_slots=min(len(events), 1))
    problem = replace(problem, settings=settings)
    return [
        Batch(problem, directions[i : i + most], switches) for i in range(0, len(directions), most)
    ]


class Batch:
    """Directions that are solved together, each by a copy of every member."""

    def __init__(self, problem: Problem, directions: Sequence[int], switches: Switches) -> None:
        self.copies = len(directions)
        self._original, self._directions = problem, np.array(directions)
        self._direction_row = problem.sweep.height if self.copies > 1 else None
        self._system = _paired_system(problem, self._direction_row, switches)
        self._constants = [*problem.constants, float(directions[0])]
        # A large one is made when it is needed, since there may be hundreds of batches.
        self._y0 = self._starts(1) if problem.system.size <= SMALL_SYSTEM else None

    def problem(self, sweep: Sweep) -> Problem:
        """For a sweep with the rows of the original one, and any values."""
        original = self._original
        y0 = (self._starts(1) if self._y0 is None else self._y0).reshape(self._system.shape)
        if self.copies > 1 or "y0" in sweep.rows:
            sweep = self._copied(sweep)
        return replace(original, system=self._system, constants=self._constants, y0=y0, sweep=sweep)

    def change_at_event(self, event: int) -> Node:
        """For the state at a hit, how that state changes when the hit moves with the input."""
        direction = _direction(self._original, self._direction_row)
        return _Pairing(self._original.system, direction).at_event(event)[1]

    def _starts(self, copies: int) -> Array:
        """(states in pairs, copies), if `y0` is not swept."""
        problem = self._original
        starts = np.empty((problem.system.size, 2, copies), problem.y0.dtype)
        rows = first_row_of_y0(problem) + np.arange(problem.system.size)
        starts[:, 0] = problem.y0.reshape(-1, 1)
        starts[:, 1] = rows[:, None] == self._directions[:copies]
        return starts.reshape(-1, copies)

    def _copied(self, sweep: Sweep) -> Sweep:
        """The table once for each copy, and below it the copy's direction and its first state."""
        height, size, members = sweep.height, self._original.system.size, sweep.members
        starts = self._starts(self.copies)
        own = np.vstack([self._directions.astype(starts.dtype), starts])
        rows = {"y0": (height + 1, self._system.shape)}
        swept_y0 = sweep.rows.get("y0")
        if isinstance(sweep, DeviceSweep):
            table = Table(height + len(own), members, self.copies)
            table.put(range(height), Source(sweep.buffer, 0, members, 1))
            table.put(range(height, height + len(own)), table.of_copies(own.astype(np.float32)))
            if swept_y0:
                source = Source(sweep.buffer, swept_y0[0] * members, members, 1)
                table.put(range(height + 1, height + len(own), 2), source)
            return table.as_sweep(sweep, rows=rows, is_ensemble=True)
        values = np.vstack([np.tile(sweep.table, self.copies), own.repeat(members, 1)])
        if swept_y0:
            values[height + 1 :: 2] = values[swept_y0[0] :][:size]
        return Sweep(values, rows, is_ensemble=True)


def switching_rows(system: System, switches: Switches) -> set[int]:
    """The first rows of the parameters that act only through roundings and other comparisons."""
    sources: dict[Node, set[int]] = {}
    found: set[int] = set()
    for node in in_order([system.derivative]):
        own = {node.detail} if node.op == "swept" else set()
        sources[node] = own.union(*(sources[arg] for arg in node.args))
        if node.op in FLAT:
            found |= sources[node]
            sources[node] = set()
    followed = in_order(switch.level for switch in switches)
    return found - sources[system.derivative] - {n.detail for n in followed if n.op == "swept"}
