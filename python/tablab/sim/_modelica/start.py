"""The first state: from `start` values, initial equations, and the samples that are due at once."""

from __future__ import annotations

import math
import sys
from collections.abc import Collection, Iterable, Mapping
from functools import partial

import numpy as np

from tablab.sim._modelica import terms
from tablab.sim._modelica.evaluate import numbers_of
from tablab.sim._modelica.flatten import residual
from tablab.sim._modelica.instances import Setting
from tablab.sim._modelica.layout import marked
from tablab.sim._modelica.newton import newton
from tablab.sim._modelica.sorting import Sorter
from tablab.sim._modelica.syntax import ModelicaError, at_line
from tablab.sim._modelica.system import Params, System, covers, masks_of
from tablab.sim._modelica.terms import ZERO, Equation, Read, Step, Variable, apply
from tablab.sim._problem import SMALL_SYSTEM
from tablab.sim._trace import build
from tablab.sim._trace.node import Array, Node, in_order

_MOST_UNKNOWNS = 2000
_SMALL_START = 0.01


class Start:
    """`inputs` names the parameters on which the first state depends."""

    def __init__(self, system: System) -> None:
        self._system, expressions = system, system.expressions
        parts = system.layout.parts
        self._stored = [part.variable for part in parts]
        stored = masks_of(parts[: len(parts) - len(system.implicit)])
        free = dict(stored)
        equations = list(system.flat.initial)
        for variable in system.flat.variables:
            if not variable.is_given and variable.size and expressions.is_fixed(variable):
                free.pop(variable, None)
                if variable not in stored and variable.type_name == "Real":
                    equations += self._held_at_start(variable)
        # Equations among states alone are solved as formulas, which suits fields of any size.
        direct = [
            each
            for each in equations
            if all(r.variable.is_given or covers(stored, r) for r in terms.reads(*each[:2]))
        ]
        sorter = Sorter(free)
        left = sorter.take_first(direct, is_explicit=True)
        self._guesses = self._find_guesses(pinned=stored.keys() - free.keys())
        self._steps = [*self._guesses, *sorter.steps, *system.events.starts()]
        self._equations = left + [each for each in equations if each not in direct]
        self._free = sorter.unknown
        self.inputs = self._find_inputs()

    def _held_at_start(self, variable: Variable) -> list[Equation]:
        steps = self._system.expressions.assignments(variable, "start")
        steps = steps or [Step(marked(variable, np.ones(variable.size, bool)), ZERO, variable.line)]
        return [Equation(*step, step.target.axes) for step in steps]

    def _find_guesses(self, pinned: Collection[Variable]) -> list[Step]:
        """The `start` values. Of variables that are simply equal, the outermost modifier counts."""
        declared = self._system.expressions.declared
        ranks = {v: _rank(each.setting) for v, each in declared.items() if not v.is_given}
        passed_on = []
        best: dict[tuple[Variable, bytes], float] = {}
        for target, value, line in reversed(self._system.steps):
            other = value.args[0] if value.op == "negative" else value
            if isinstance(other, Read) and other.variable in ranks and other.axes == target.axes:
                here, there = ((r.variable, r.positions.tobytes()) for r in (target, other))
                rank = best.get(here, ranks.get(target.variable, math.inf))
                if rank < best.get(there, ranks[other.variable]) and other.variable not in pinned:
                    best[there] = rank
                    guess = target if other is value else apply("negative", target)
                    passed_on.append((target.variable, Step(other, guess, line)))
        aliases = [variable for variable, _ in passed_on]
        return [*self._attribute("start", [*self._stored, *aliases]), *(s for _, s in passed_on)]

    def _attribute(self, name: str, variables: Iterable[Variable]) -> list[Step]:
        expressions = self._system.expressions
        declared = [each for each in dict.fromkeys(variables) if each in expressions.declared]
        steps = [step for each in declared for step in expressions.assignments(each, name)]
        for step in steps:
            with at_line(step.line):
                expressions.parameters_in(step.value, f"`{name}`")
        return steps

    def _assigned(self, steps: list[Step], t: Node, _: Node, params: Params) -> Node:
        values = self._system.blank(t, params)
        for target, value, _line in steps:
            values.write(target, values.along(value, target.axes))
        return self._system.layout.state_of(values)

    def nominal(self) -> Array | None:
        """The usual size of each state, unless all are 1. A small `start` is taken for one."""
        sizes, starts = self._sizes("nominal"), self._sizes("start")
        # A field's tails say nothing of its size, and nor does the guess for an implicit unknown.
        starts = starts.max(initial=0) if starts.size > SMALL_SYSTEM else starts
        is_small = (starts > 0) & (starts < _SMALL_START) & (not self._system.implicit)
        sizes = np.where(sizes > 0, sizes, np.where(is_small, starts, 1.0))
        return None if (sizes == 1).all() else sizes

    def _sizes(self, attribute: str) -> Array:
        zero = build.known(0.0)
        steps = self._attribute(attribute, self._stored)
        return abs(numbers_of(self._assigned(steps, zero, zero, {})))

    def _residuals(self, t: Node, state: Node, params: Params) -> Node:
        values = self._system.values(t, state, params)
        nodes = [values.along(residual(each), each.axes) for each in self._equations]
        nodes += [values.along(each.value, each.target.axes) for each in self._system.implicit]
        return build.concat([build.reshape(node, (node.size,)) for node in nodes], 0)

    def _find_inputs(self) -> set[str]:
        system, expressions = self._system, self._system.expressions
        leaves = {Node("swept", (), v.shape): v for v in system.flat.variables if v.is_given}
        params, t = {v.name: leaf for leaf, v in leaves.items()}, Node("time", (), ())
        nodes = [self._assigned(self._steps, t, t, params)]
        nodes += [self._residuals(t, nodes[0], params)] if self._equations else []
        nodes += [system.reset(due, t, nodes[0], params)] if (due := system.events.due()) else []
        found = [leaves[node] for node in in_order(nodes) if node in leaves]
        for variable in found:
            reads = terms.reads(*(step.value for step in expressions.definition(variable)))
            found += {each.variable for each in reads}.difference(found)
        return {variable.name for variable in found}

    def states(self, t: float, params: Params, swept: Mapping[str, Array]) -> Array:
        """Each swept array and the result have a last axis of members."""
        system, times = self._system, np.array([t])
        unused = np.broadcast_to(0.0, (*system.layout.shape, 1))
        states = system.compute(partial(self._assigned, self._steps), times, unused, params, swept)
        if self._equations:
            states = self._solve(times, states, params, swept)
        if due := system.events.due():
            states = system.compute(partial(system.reset, due), times, states, params, swept)
        return states

    def _solve(self, t: Array, guess: Array, params: Params, swept: Mapping[str, Array]) -> Array:
        system, layout = self._system, self._system.layout

        def residuals(flat: Array) -> Array:
            repeats = flat.shape[1] // guess.shape[-1]
            cases = {name: np.tile(values, repeats) for name, values in swept.items()}
            states = flat.reshape(*layout.shape, -1)
            return system.compute(self._residuals, t, states, params, cases)

        # What only events change gives way first, and a state with a `start` last.
        started = {step.target.variable for step in self._guesses}
        subjects = {e.left.variable for e in self._equations if isinstance(e.left, Read)}
        free = sorted(
            self._free, key=lambda v: (v not in system.held, v in started, v not in subjects)
        )
        places = [layout.positions(v).ravel()[self._free[v]] for v in free]
        implicit = np.flatnonzero(False if system.mass is None else system.mass == 0)
        columns = np.concatenate([implicit, *places]).astype(np.intp)
        with at_line(self._equations[0].line):
            if len(columns) > _MOST_UNKNOWNS:
                raise ModelicaError(
                    f"past {_MOST_UNKNOWNS:,} states, an initial equation must give a state from "
                    "parameters and other states"
                )
            return newton(residuals, guess.reshape(layout.size, -1), columns).reshape(guess.shape)


def _rank(setting: Setting) -> float:
    """How far inside the model a `start` is given. That of a type comes after any other."""
    start = setting.inner.get("start")
    if start is None or start.value is None:
        return math.inf
    instance, owner = start.value[1]
    return (
        sys.maxsize if owner.kind == "type" else len(instance.name.split(".")) * bool(instance.name)
    )
