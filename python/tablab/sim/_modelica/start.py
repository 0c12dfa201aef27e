"""The first state: from `start` values, initial equations, and the samples that are due at once."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from tablab.sim._modelica import terms
from tablab.sim._modelica.evaluate import numbers_of
from tablab.sim._modelica.flatten import residual
from tablab.sim._modelica.layout import marked
from tablab.sim._modelica.sorting import Sorter
from tablab.sim._modelica.syntax import ModelicaError, at_line
from tablab.sim._modelica.system import Params, System, covers, masks_of
from tablab.sim._modelica.terms import ZERO, Equation, Step, Variable
from tablab.sim._trace import build
from tablab.sim._trace.node import Array, Node, in_order

_MOST_UNKNOWNS = 2000
_MOST_ITERATIONS = 100
_MOST_HALVINGS = 40


class Start:
    """`inputs` names the parameters on which the first state depends."""

    def __init__(self, system: System) -> None:
        self._system, expressions = system, system.expressions
        parts = system.layout.parts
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
        self._steps = [*self._attribute("start"), *sorter.steps, *system.events.starts()]
        self._equations = left + [each for each in equations if each not in direct]
        self._free = sorter.unknown
        self.inputs = self._find_inputs()

    def _held_at_start(self, variable: Variable) -> list[Equation]:
        steps = self._system.expressions.assignments(variable, "start")
        steps = steps or [Step(marked(variable, np.ones(variable.size, bool)), ZERO, variable.line)]
        return [Equation(*step, step.target.axes) for step in steps]

    def _attribute(self, name: str) -> list[Step]:
        expressions = self._system.expressions
        variables = dict.fromkeys(part.variable for part in self._system.layout.parts)
        declared = [each for each in variables if each in expressions.declared]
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
        """The usual size of each state, if the model gives any."""
        if not (steps := self._attribute("nominal")):
            return None
        zero = build.known(0.0)
        sizes = abs(numbers_of(self._assigned(steps, zero, zero, {})))
        return np.where(sizes > 0, sizes, 1.0)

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

        # A state keeps its `start` for as long as another can take the strain.
        started = {step.target.variable for step in self._attribute("start")}
        free = sorted(self._free, key=started.__contains__)
        places = [layout.positions(v).ravel()[self._free[v]] for v in free]
        implicit = np.flatnonzero(False if system.mass is None else system.mass == 0)
        columns = np.concatenate([implicit, *places]).astype(np.intp)
        with at_line(self._equations[0].line):
            if len(columns) > _MOST_UNKNOWNS:
                raise ModelicaError(
                    f"past {_MOST_UNKNOWNS:,} states, an initial equation must give a state from "
                    "parameters and other states"
                )
            return _newton(residuals, guess.reshape(layout.size, -1), columns).reshape(guess.shape)


def _newton(residuals: Callable[[Array], Array], y: Array, columns: Array) -> Array:
    """Changes as few of the rows `columns` of `y` as it can, the first ones first."""
    y, found = y.copy(), residuals(y)
    slopes = _jacobian(residuals, y, found, columns)
    columns = columns[_independent(slopes[0])]
    for _ in range(_MOST_ITERATIONS):
        slopes = _jacobian(residuals, y, found, columns)
        if not np.isfinite(slopes).all():
            break
        # Each equation is measured by how much a small share of its unknowns would change it.
        sizes = np.maximum(abs(y[columns]), 1e-6)
        scale = np.einsum("mrc,cm->rm", abs(slopes), sizes)
        scale = np.where(scale > 0, scale, 1.0)
        if np.all(abs(found) <= 1e-11 * scale):
            return y
        balanced = slopes * sizes.T[:, None] / scale.T[..., None]
        step = sizes * (np.linalg.pinv(balanced) @ (found / scale).T[..., None])[..., 0].T
        for _ in range(_MOST_HALVINGS):
            trial = y.copy()
            trial[columns] -= step
            after = residuals(trial)
            is_better = ((after / scale) ** 2).sum(0) <= ((found / scale) ** 2).sum(0)
            if is_better.all():
                break
            step = np.where(is_better, step, step / 2)
        if np.array_equal(after, found):
            if np.all(abs(found) <= 1e-6 * scale):
                return y
            break
        y, found = trial, after
    raise ModelicaError(
        "no first state meets the initial equations. They may be too many, or need better "
        "`start` values"
    )


def _jacobian(residuals: Callable[[Array], Array], y: Array, at: Array, columns: Array) -> Array:
    """(members, equations, columns), by differences."""
    if not len(columns):
        return np.zeros((y.shape[1], len(at), 0))
    steps = 1e-7 * np.maximum(abs(y[columns]), 1e-2)
    moved = np.repeat(y[:, None], len(columns), 1)
    moved[columns, np.arange(len(columns))] += steps
    changes = residuals(moved.reshape(len(y), -1)).reshape(len(at), *steps.shape) - at[:, None]
    return np.asarray(np.moveaxis(changes / steps, -1, 0))


def _independent(matrix: Array) -> list[int]:
    """The columns that are no combination of those before them."""
    rest = np.nan_to_num(matrix)
    rest = rest / np.maximum(abs(rest).max(1, keepdims=True, initial=0), 1e-300)
    chosen: list[int] = []
    for i, length in enumerate(np.linalg.norm(rest, axis=0)):
        if len(chosen) < len(rest) and (left := np.linalg.norm(rest[:, i])) > 1e-6 * length:
            chosen.append(i)
            rest[:, i + 1 :] -= np.outer(rest[:, i], rest[:, i] @ rest[:, i + 1 :]) / left**2
    return chosen
