"""The Jacobian and the mass matrix of an implicit step."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from tablab.sim._cpu.function import Function, Inputs
from tablab.sim._cpu.linear import Matrices, Solver, check_size
from tablab.sim._cpu.structure import Structure
from tablab.sim._problem import SMALL_SYSTEM, Entries, Problem
from tablab.sim._trace.node import Array

_ROOT_EPSILON = 2.0**-26
_NEWTON_TURNS = 50
# In the start of an algebraic equation, a step this short leaves the other states alone.
_INSTANT = 1e-12
# A Jacobian is rough if it misses a difference by this share, and by more than its rounding.
_ROUGH, _ROUNDING = 1e-6, 1e-15


class _Pattern:
    def __init__(self, structure: Structure, mass: Entries) -> None:
        self.structure, self._matrices, self._mass = structure, Matrices(structure), mass
        self._mass_slots = structure.find(mass.rows, mass.columns)

    def solver(self, values: Array, gamma: float) -> Solver:
        """From the entries of -h J, which it overwrites."""
        values[self._mass_slots] += self._mass.values[:, None] / gamma
        return self._matrices.solver(values)


class Linearization:
    def __init__(self, problem: Problem, derivative: Function) -> None:
        system, self._settings, self._derivative = problem.system, problem.settings, derivative
        is_exact = not system.is_plain and not self._settings.delays
        self._tangent = Function(system.tangent, problem) if is_exact else None
        diagonal = np.arange(system.size)
        self._mass = self._settings.mass or Entries(diagonal, diagonal, np.ones(system.size))
        self._problem = problem
        self._given = self._settings.jacobian if system.is_plain else None
        # For the entries that the user's Jacobian has had so far.
        self._given_pattern: _Pattern | None = None

    @cached_property
    def _pattern(self) -> _Pattern:
        return _Pattern(_structure_of(self._problem), self._mass)

    @cached_property
    def _directions(self) -> Array:
        """One for each colour, and a last one for the time."""
        colours = self._pattern.structure.colours
        colours = np.append(colours, colours.max() + 1)
        return np.asarray(1.0 * (colours[:, None] == np.arange(colours[-1] + 1)))

    def times_mass(self, vectors: Array) -> Array:
        if self._settings.mass is None:
            return vectors
        rows, columns, values = self._mass
        product = np.zeros_like(vectors)
        np.add.at(product, rows, values[:, None] * vectors[columns])
        return product

    def at(
        self, t: Array, h: Array, y: Array, inputs: Inputs, gamma: float
    ) -> tuple[Solver, Array]:
        """What solves with (M / gamma - h J), and df/dt."""
        if self._given and (found := self._from_given(t, h, y, inputs, gamma)):
            return found
        structure, count = self._pattern.structure, self._directions.shape[1]
        directions = np.tile(self._directions, len(t))
        wide = {name: value.repeat(count, 1) for name, value in inputs.items()}
        start = np.vstack([y, t])
        points, sizes = start.repeat(count, 1), np.ones_like(start)
        if self._tangent is None:
            sizes = (start + self._nudges(t, h, y)) - start
            points += directions * sizes.repeat(count, 1)
            changes = self._derivative(points[-1], points[:-1], wide)
            changes = changes - self._derivative(t, y, inputs).repeat(count, 1)
        else:
            wide.update(d_state=directions[:-1], d_time=directions[-1])
            changes = self._tangent(points[-1], points[:-1], wide)
        # A square root has no slope at zero. Step control makes up for the wrong entry.
        changes = np.where(np.isfinite(changes), changes, 0).reshape(len(y), len(t), count)
        entries = changes[structure.rows, :, structure.colours[structure.columns]]
        values = -h * entries / sizes[structure.columns]
        return self._pattern.solver(values, gamma), changes[..., -1] / sizes[-1]

    def consistent(self, t: Array, y: Array, inputs: Inputs) -> Array:
        """The state with its algebraic part moved, by Newton's method, to satisfy the equations."""
        settings, start = self._settings, y
        h = np.full(len(t), _INSTANT * min(settings.max_step, 1e3))
        for _ in range(_NEWTON_TURNS):
            solve, _ = self.at(t, h, y, inputs, 1.0)
            change = solve(h * self._derivative(t, y, inputs) - self.times_mass(y - start))
            tolerance = settings.atol.reshape(-1, 1) + settings.rtol * abs(y)
            y, is_done = y + change, (abs(change) <= 1e-3 * tolerance).all(0)
            if is_done.all():
                return np.where(abs(y - start) <= 1e-3 * tolerance, start, y)
        raise ValueError(
            f"no state near y0 satisfies the algebraic equations of member {is_done.argmin()}. "
            "Give a better y0, and check that they fix the states that have no mass (index 1)."
        )

    def _from_given(
        self, t: Array, h: Array, y: Array, inputs: Inputs, gamma: float
    ) -> tuple[Solver, Array] | None:
        """None if a difference shows the user's Jacobian to be rough.

        That only slows SciPy's methods, but it would make this one wrong.
        """
        assert self._given is not None
        size, (rows, columns, values) = len(y), self._given(float(t[0]), y[:, 0])
        nudges = self._nudges(t, h, y)
        shift = (y + nudges[:-1] * _uneven(size)) - y
        later = (t + nudges[-1]) - t
        slope = self._derivative(t, y.copy(), inputs)
        change = (self._derivative(t, y + shift, inputs) - slope)[:, 0]
        terms = values * shift[columns, 0]
        expected, scale = (np.bincount(rows, each, size) for each in (terms, abs(terms)))
        slack = _ROUGH * (scale + abs(shift[:, 0] / h)) + _ROUNDING * abs(slope[:, 0])
        if not (abs(change - expected) <= slack).all():
            return None
        pattern = self._given_pattern
        if pattern is None or not pattern.structure.has(rows, columns):
            known = (pattern.structure.rows, pattern.structure.columns) if pattern else self._mass
            structure = Structure(size, np.append(known[0], rows), np.append(known[1], columns))
            pattern = self._given_pattern = _Pattern(structure, self._mass)
        entries = np.zeros((len(pattern.structure.rows), 1))
        entries[pattern.structure.find(rows, columns), 0] = -h * values
        rate = (self._derivative(t + later, y.copy(), inputs) - slope) / later
        return pattern.solver(entries, gamma), np.where(np.isfinite(rate), rate, 0)

    def _nudges(self, t: Array, h: Array, y: Array) -> Array:
        floor = self._settings.atol.reshape(-1, 1) / max(self._settings.rtol, 1e-6)
        # The time moves within the step, since a model may be undefined past the end.
        later = np.copysign(np.minimum(_ROOT_EPSILON * np.maximum(abs(t), abs(h)), abs(h)), h)
        return np.vstack([_ROOT_EPSILON * (np.maximum(abs(y), floor) + 1e-100), later])


def _uneven(size: int) -> Array:
    """Factors from 1 to 2 with no pattern, so that wrong entries do not cancel."""
    return 1 + (np.arange(size)[:, None] ** 2 * 0.6180339887) % 1


def _structure_of(problem: Problem) -> Structure:
    system, settings = problem.system, problem.settings
    pattern: tuple[Array, Array] | None = None
    if system.size > SMALL_SYSTEM and not system.is_plain:
        pattern = system.dependencies
    elif system.size > SMALL_SYSTEM and settings.sparsity:
        pattern = settings.sparsity[:2]
    if pattern is None:
        check_size(system.size, system.size)
        return Structure.full(system.size)
    if settings.mass or system.is_plain:
        extra = settings.mass[:2] if settings.mass else pattern
        return Structure(system.size, *map(np.append, pattern, extra))
    if Structure not in system.programs:
        system.programs[Structure] = Structure(system.size, *pattern)
    structure: Structure = system.programs[Structure]
    return structure
