"""One step of any method, for some of the members. States are (states, members)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tablab.sim._cpu import noise
from tablab.sim._methods import Method, Row
from tablab.sim._problem import Problem
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import Array, Node

Inputs = dict[str, Array]

_ROOT_EPSILON = 2.0**-26


class Function:
    """A node of the system, as a function of the time and the state."""

    def __init__(self, node: Node, problem: Problem) -> None:
        self._evaluate = Evaluator([node], problem.constants)
        self._size = node.size

    def __call__(self, t: Array, y: Array, inputs: Inputs) -> Array:
        (value,) = self._evaluate({**inputs, "time": t, "state": y})
        value = value.reshape(self._size, -1)
        return value if value.shape[1] == len(t) else value.repeat(len(t), 1)


@dataclass
class Step:
    method: Method
    t: Array
    h: Array
    start: Array
    end: Array
    slopes: Array  # (stages, states, members)
    inputs: Inputs

    def pick(self, chosen: Array) -> Step:
        arrays = (self.t, self.h, self.start, self.end, self.slopes)
        t, h, start, end, slopes = (array[..., chosen] for array in arrays)
        inputs = {name: value[:, chosen] for name, value in self.inputs.items()}
        return Step(self.method, t, h, start, end, slopes, inputs)

    def at(self, fraction: Array) -> Array:
        if (fraction >= 1).all():
            return self.end
        tables = self.method.tables
        changes = []
        for table, slopes in zip(tables, np.split(self.slopes, len(tables), 1), strict=True):
            powers = fraction ** np.arange(1, len(table.dense[0]) + 1)[:, None]
            changes.append((slopes * (table.dense @ powers)[:, None]).sum(0))
        return np.where(fraction >= 1, self.end, self.start + self.h * np.concatenate(changes))


class Stepper:
    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._method = problem.settings.method
        system = problem.system
        self.derivative = Function(system.derivative, problem)
        is_exact = self._method.rosenbrock and not system.is_plain
        self._tangent = Function(system.tangent, problem) if is_exact else None
        self.project = Function(node, problem) if (node := problem.projection) else None
        self._swept = problem.sweep.table.astype(np.float64)
        self._noises = system.noises

    def inputs(self, members: Array, steps: Array, size: Array) -> Inputs:
        inputs = {"swept": self._swept[:, members]}
        if self._noises:
            numbers = members + self._problem.first_member
            draws = noise.normal(self._problem.seed, self._noises, numbers, steps)
            inputs["noise"] = draws / np.sqrt(size)
        return inputs

    def step(self, t: Array, h: Array, y: Array, first_slope: Array | None, inputs: Inputs) -> Step:
        method, implicit = self._method, self._method.rosenbrock
        slopes = np.empty((method.stages, *y.shape))
        if implicit:
            inverse, rate = self._linearize(t, h, y, inputs)
        for i, node in enumerate(method.nodes):
            if i == 0 and first_slope is not None:
                slopes[i] = first_slope
                continue
            point = y + h * _blend([table.a[i] for table in method.tables], slopes) if i else y
            slope = self.derivative(t + node * h, point, inputs)
            if implicit:
                slope = slope + weigh(implicit.coupling[i], slopes)
                slope += implicit.time_weights[i] * h * rate
                slope = np.einsum("mij,jm->im", inverse, slope)
            slopes[i] = slope
        if method.reuses_last_stage:
            end = point
        else:
            end = y + h * _blend([table.b for table in method.tables], slopes)
        if self.project:
            end = self.project(t + h, end, inputs)
        return Step(method, t, h, y, end, slopes, inputs)

    def _linearize(self, t: Array, h: Array, y: Array, inputs: Inputs) -> tuple[Array, Array]:
        """The inverse of (I / gamma - h J) for each member, and df/dt."""
        assert self._method.rosenbrock is not None
        size, members = y.shape
        directions = np.tile(np.eye(size + 1), members)
        wide = {name: value.repeat(size + 1, 1) for name, value in inputs.items()}
        if self._tangent is None:
            columns = self._differences(t, h, y, directions, inputs, wide)
        else:
            wide.update(d_state=directions[:-1], d_time=directions[-1])
            columns = self._tangent(t.repeat(size + 1), y.repeat(size + 1, 1), wide)
        # A square root has no slope at zero. Step control makes up for the wrong entry.
        columns = np.where(np.isfinite(columns), columns, 0).reshape(size, members, size + 1)
        jacobian = columns[..., :-1].transpose(1, 0, 2)
        matrix = np.eye(size) / self._method.rosenbrock.gamma - h[:, None, None] * jacobian
        singular = np.linalg.slogdet(matrix)[0] == 0
        matrix[singular] = np.eye(size)
        inverse = np.linalg.inv(matrix)
        inverse[singular] = np.nan
        return inverse, columns[..., -1]

    def _differences(
        self, t: Array, h: Array, y: Array, directions: Array, inputs: Inputs, wide: Inputs
    ) -> Array:
        settings, count = self._problem.settings, len(y) + 1
        slope = self.derivative(t, y, inputs)
        floor = settings.atol.reshape(-1, 1) / max(settings.rtol, 1e-6)
        moves = _ROOT_EPSILON * np.vstack([np.maximum(abs(y), floor) + 1e-100, h])
        moves[-1] = np.copysign(np.minimum(_ROOT_EPSILON * np.maximum(abs(t), abs(h)), abs(h)), h)
        start = np.vstack([y, t])
        sizes = ((start + moves) - start).T.ravel()
        moved = start.repeat(count, 1) + directions * sizes
        changes = self.derivative(moved[-1], moved[:-1], wide) - slope.repeat(count, 1)
        return np.asarray(changes / sizes)


def weigh(weights: Row, slopes: Array) -> Array:
    # Not a matrix product, whose rounding would depend on how many members there are.
    terms: Array = np.array(weights).reshape(-1, 1, 1) * slopes[: len(weights)]
    total: Array = terms.sum(0)
    return total


def _blend(rows: list[Row], slopes: Array) -> Array:
    if len(rows) == 1:
        return weigh(rows[0], slopes)
    halves = np.split(slopes, len(rows), 1)
    return np.concatenate([weigh(row, half) for row, half in zip(rows, halves, strict=True)])
