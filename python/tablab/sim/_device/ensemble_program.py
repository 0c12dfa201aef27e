"""Builds the kernel that runs a small system, one thread for each trajectory."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple

from tablab._gpu import Shader, wgsl
from tablab.sim._device import formulas
from tablab.sim._device.index import Index
from tablab.sim._device.inputs import Constants
from tablab.sim._device.lowering import Block, Scalar
from tablab.sim._device.wide import Watched, Wide
from tablab.sim._errors import NeedsCpuError
from tablab.sim._problem import AT_ONCE, CHATTER, SMALL_SYSTEM, SUNK, Problem
from tablab.sim._trace.node import Node

THREADS = 64

_BISECTIONS = 30
# A larger matrix would not fit among a thread's own variables.
_MOST_STATES_IN_REGISTERS = 32
_RUN = 8
# In the code for a derivative, against the model's own.
_LINES_PER_OPERATION = 5
_MAX_EVENTS = 32
# One thread is slow. This many operations in a row take it about a tenth of a second.
_SERIAL_OPERATIONS = 20_000_000
# Mesa's software adapter silently leaves every loop after 65,535 turns in one thread.
_LOOP_TURNS = 24_000
# Counting the turns of a loop costs a tenth of a step as cheap as this.
_CHEAP_STEP = 150
_UNROLLED_STEPS = 4
# A copy of such a model for each stage would take seconds to compile, and save nothing.
_BULKY, _BULKY_PER_STATE = 600, 30
# Cheap steps settle their rounding errors together, after this many.
_STRETCH = 64


class _Function(NamedTuple):
    name: str
    lines: list[str]
    results: list[str]
    cost: int
    is_wide: bool


class EnsembleProgram:
    def __init__(self, problem: Problem, is_wide: bool) -> None:
        system, settings = problem.system, problem.settings
        method, size, events = settings.method, system.size, settings.events
        check_implicit_size(problem)
        if len(events) > _MAX_EVENTS:
            raise NeedsCpuError(f"the GPU follows at most {_MAX_EVENTS} events")
        self.constants = Constants(
            system.constant_shapes, [system.shape, settings.atol.shape], is_wide
        )
        self._is_wide, self.is_watched = is_wide, False
        self._own_rows: set[int] = set()
        # The state by which the tangent is taken, or None where the shader loops over them.
        self._column: int | None = None
        self._time_column = size
        functions = [self._function("derivative", system.derivative)]
        if projection := problem.projection:
            functions.append(self._function("projection", projection))
        if method.rosenbrock:
            functions.append(self._jacobian(system.tangent, size))
        is_in_memory = functions[-1].name == "tangent"
        if system.events is not None:
            functions.append(self._function("event_values", system.events))
            functions.append(self._function("event_slopes", system.event_slopes))
            functions += [self._function(f"reset_{j}", node) for j, node in system.resets.items()]
        fields = _record_fields(problem)
        self.rows = {name: row for row, (name, _) in enumerate(fields)} | {"hits": len(fields)}
        self.record_rows = len(fields) + len(events)

        factor_row = self.record_rows if is_in_memory else None
        self.record_rows += size * -(-size // _RUN) * _RUN if is_in_memory else 0

        turns = size**3 // 3 + 8 * size**2 + 20 * size if method.rosenbrock else 0
        self.step_cost = method.stages * (functions[0].cost + 3 * size) + 4 * turns
        self.step_cost += sum(function.cost for function in functions[1:])

        if is_in_memory:
            self.step_cost += size * next(f.cost for f in functions if f.name == "tangent")
            turns = turns // _RUN + 4 * size**2

        is_bulky = functions[0].cost > max(_BULKY, _BULKY_PER_STATE * size)
        # How much code a compiler sees. An adaptive method calls the model twice as it begins.
        self.bulk = sum(f.cost for f in functions) + 2 * functions[0].cost * bool(method.error)
        y0, atol = self.constants.first_extra, self.constants.first_extra + 1
        swept_y0 = problem.sweep.rows.get("y0")
        states = range(size)
        source = wgsl.render(
            "sim/ensemble",
            **formulas.template_values(method, is_wide or any(f.is_wide for f in functions)),
            size=size,
            states=states,
            table_of=lambda i: method.tables[i * len(method.tables) // size],
            slopes_of=lambda i: lambda stage: f"k{stage}[{i}]",
            functions=functions,
            fields=fields,
            factor_row=factor_row,
            run=_RUN,
            mass=_mass_rows(problem),
            counts_start=settings.counts_start,
            projects=projection is not None,
            rows=self.rows,
            own_rows=sorted(self._own_rows),
            initial=[
                f"swept_value({swept_y0[0] + i})" if swept_y0 else self.constants.read(y0, Index(i))
                for i in states
            ],
            atol=[self.constants.read(atol, Index(i if settings.atol.ndim else 0)) for i in states],
            is_open=settings.schedule.is_open,
            saves_each_step=not settings.schedule.is_chosen,
            is_bulky=is_bulky,
            sprints=not (method.error or events or is_bulky),
            unrolled=_UNROLLED_STEPS if self.step_cost <= _CHEAP_STEP else 1,
            stretch=_STRETCH if self.step_cost <= _CHEAP_STEP * _UNROLLED_STEPS else 1,
            events=events,
            resets=list(system.resets),
            reads_hits=system.reads_hits,
            resettable=sum(1 << j for j in system.resets),
            words=len(states[::32]),
            sunk=SUNK,
            chatter=CHATTER,
            at_once=AT_ONCE,
            bouncing=sum(1 << j for j, event in enumerate(events) if event.bounces),
            terminal=sum(1 << j for j, event in enumerate(events) if event.terminal == 1),
            falling=sum(1 << j for j, event in enumerate(events) if event.direction <= 0),
            rising=sum(1 << j for j, event in enumerate(events) if event.direction >= 0),
            bisections=_BISECTIONS,
            threads=THREADS,
        )
        self.shader = Shader(f"sim {method.name}", source, "rrruuu" + "u" * bool(events))

        self.most_steps = _SERIAL_OPERATIONS // self.step_cost
        self.most_steps_on_software = min(
            self.most_steps, _LOOP_TURNS // (turns + 1 + 2 * method.stages * is_bulky)
        )

    def _function(self, name: str, node: Node) -> _Function:
        block = Wide(self._load) if self._is_wide else Watched(self._load)
        results = block.every(node)
        if isinstance(block, Watched) and block.alarm:
            if name == "derivative":
                self.is_watched = True
            else:  # an event that is NaN would just never happen
                block = Wide(self._load)
                results = block.every(node)
        return _Function(name, block.lines, results, block.cost, isinstance(block, Wide))

    def _jacobian(self, tangent: Node, size: int) -> _Function:
        """Column after column, and last the derivative by time. Zeros fold away.

        If that is too much code or too large a matrix, the shader loops over one column's code.
        """
        kind = Wide if self._is_wide else Block
        block, results = kind(self._load), []
        if size <= _MOST_STATES_IN_REGISTERS:
            with suppress(NeedsCpuError):
                for self._column in range(size + 1):
                    block.forget_values()
                    results += block.every(tangent)
                return _Function("jacobian", block.lines, results, block.cost, self._is_wide)
        block, self._column = kind(self._load), None
        block.most_lines *= _LINES_PER_OPERATION
        results = block.every(tangent)
        return _Function("tangent", block.lines, results, block.cost, self._is_wide)

    def _load(self, node: Node, position: Index) -> Scalar:
        match node.op:
            case "time":
                return "t"
            case "state":
                return f"y[{position}]"
            case "noise":
                return f"noise({position})"
            case "hits":
                return f"f32((coinciding >> u32({position})) & 1u)"
            case "d_state" | "d_time" if self._column is None:
                return f"f32(column == {position if node.op == 'd_state' else self._time_column})"
            case "d_state" if position.terms:
                return f"f32({position} == {self._column})"
            case "d_state":
                return float(position.offset == self._column)
            case "d_time":
                return float(self._column == self._time_column)
            case "swept" if position.terms:
                return f"swept_value({position.affine(1, node.detail)})"
            case "swept":
                self._own_rows.add(node.detail + position.offset)
                return f"own{node.detail + position.offset}"
        return self.constants.load(node, position)


def check_implicit_size(problem: Problem) -> None:
    if problem.settings.method.rosenbrock and problem.system.size > SMALL_SYSTEM:
        raise NeedsCpuError(f"rosenbrock takes at most {SMALL_SYSTEM} states on the GPU")


def _mass_rows(problem: Problem) -> list[dict[int, float]]:
    """For each row of the mass matrix, its entries by column."""
    if problem.settings.mass is None:
        return [{i: 1.0} for i in range(problem.system.size)]
    rows: list[dict[int, float]] = [{} for _ in range(problem.system.size)]
    for i, j, value in zip(*(each.tolist() for each in problem.settings.mass), strict=True):
        rows[i][j] = value
    return rows


def _record_fields(problem: Problem) -> list[tuple[str, str]]:
    """The variables of ensemble.wgsl that outlive a dispatch. The ledger's come first."""
    method, states = problem.settings.method, range(problem.system.size)
    fields = [("ending", "u32"), ("steps", "u32"), ("rejected", "u32")]
    fields += [(name, "f32") for name in ("clock.x", "clock.y", *(f"state[{i}]" for i in states))]
    fields.append(("saved", "u32"))
    fields += [(f"{n}[{i // 32}]", "u32") for n in ("alive", "sunk", "risen") for i in states[::32]]
    fields += [(f"carry[{i}]", "f32") for i in states]
    if method.error:
        fields += [("proposal", "f32"), ("was_rejected", "u32")]
    if method.reuses_last_stage:
        fields += [(f"k0[{i}]", "f32") for i in states]
    if problem.settings.events:
        fields += [("above", "u32"), ("below", "u32"), ("rebounding", "u32"), ("scanned", "f32")]
    return fields
