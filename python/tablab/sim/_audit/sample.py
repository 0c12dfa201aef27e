"""Points near the states that a run reached, and the model's errors there."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tablab.sim._problem import SMALL_SYSTEM, Outcome, Problem
from tablab.sim._system import System
from tablab.sim._trace import build
from tablab.sim._trace.node import Array, Node, leaves_of
from tablab.sim._trace.rounding import EPSILON, SMALLEST, Twins

# An error of this share of a state's size makes a trajectory wrong.
TOLERANCE = 1e-3
# A state that is zero but for rounding may be this many times `atol`.
ZERO_SLACK = 100
# The values of a large system in one evaluation.
FIELD_VALUES = 1 << 16
_TIMES = 8


class Sample(NamedTuple):
    """Each array has the times and the members as its last two axes."""

    problem: Problem
    states: Array
    inputs: dict[str, Array]
    # Whether products have an exponent of their own.
    is_wide: bool = True

    @property
    def times(self) -> int:
        return int(self.states.shape[1])

    def thinned(self, most: int) -> tuple[Array, dict[str, Array]]:
        """Without the problem, so that whoever keeps it keeps no model alive."""
        members = spread(self.states.shape[-1], most)
        return self.states[..., members], {n: each[..., members] for n, each in self.inputs.items()}

    def of(self, times: slice, members: slice | Array = slice(None)) -> dict[str, Array]:
        """As the inputs of an evaluation."""
        picked = {name: each[:, times][..., members] for name, each in self.inputs.items()}
        return {name: each.reshape(-1, picked["time"].size) for name, each in picked.items()}

    def errors(self, times: slice) -> list[tuple[Array, Array]]:
        """For each output, its values and their errors as (elements, times, members)."""
        shape = self.inputs["time"][0, times].shape
        found: list[tuple[Array, Array]] = []
        twins = twins_of(self.problem.system)
        for exact, coarse in twins(self.problem.constants, self.of(times), self.is_wide):
            if exact.shape[-1] == 1:
                exact = exact.repeat(shape[0] * shape[1], -1)
            error = coarse - exact
            if not found:
                # What such a derivative does to a state is judged as that state's underflow.
                error = np.where(abs(error) < SMALLEST, 0, error)
            if not np.isfinite(error).all():
                # Rounding may have made a 0 / 0.
                error = np.where(np.isfinite(error), error, exact * np.isfinite(exact))
                exact, error = np.nan_to_num([exact, error], posinf=0, neginf=0)
            found.append((exact.reshape(-1, *shape), error.reshape(-1, *shape)))
        return found


def chosen_saves(problem: Problem) -> Array:
    """Those that stand for each time but the first."""
    count = _count(problem)
    return spread(problem.settings.schedule.saves, count)[1 - count :]


def points(problem: Problem, saves: Array) -> tuple[Array, Array]:
    """The times of a sample, and the save whose state each takes: -1 for the start."""
    schedule, count = problem.settings.schedule, _count(problem)
    # With few saves, the start and each of them stand for several times.
    first = max(count // (len(saves) + 1), 1)
    each_save = np.append(np.full(first, -1), saves[_stretch(len(saves), count - first)])
    return schedule.start + (schedule.end - schedule.start) * _shares(count), each_save


def take_sample(problem: Problem, outcome: Outcome, members: Array) -> Sample:
    schedule, size, count = problem.settings.schedule, problem.system.size, _count(problem)
    saves = chosen_saves(problem)
    if outcome.step_elapsed is not None:
        saves = spread(len(outcome.step_elapsed), count)[1:]
    states = np.empty((size, count, len(members)))
    time, each_save = points(problem, saves)
    first = np.count_nonzero(each_save < 0)
    states[:, :first] = problem.starts(members)[:, None]
    states[:, first:] = outcome.sample(saves, members)[:, _stretch(len(saves), count - first)]
    if np.isnan(states[0]).any():
        last = outcome.ledger().state[members].T[:, None]
        states = np.where(np.isnan(states), last, states)
    # The true state lies off float32's grid, unless it is a flag or a count.
    is_count = (states == np.rint(states)) & (abs(states) <= SMALL_SYSTEM)
    near = states + np.where(is_count, 0.0, states * jitter(size, count))
    inputs = {
        "state": near,
        "time": time.repeat(len(members)).reshape(1, count, -1),
        "swept": problem.sweep.table[:, None, members].astype(np.float64).repeat(count, 1),
    }
    if noises := problem.system.noises:
        inputs["noise"] = np.full((noises, count, len(members)), schedule.span**-0.5)
    if problem.system.reads_hits:
        inputs["hits"] = np.zeros((len(problem.settings.events), count, len(members)))
    return Sample(problem, states, inputs)


def _count(problem: Problem) -> int:
    return min(max(FIELD_VALUES // problem.system.size, 2), _TIMES)


def outputs_of(system: System) -> list[Node]:
    """The derivative, and then all else that must keep its digits."""
    others = [*filter(None, [system.events]), *system.resets.values()]
    others += _brief_parts(system.derivative) if system.size <= SMALL_SYSTEM else []
    return [system.derivative, *others]


def twins_of(system: System) -> Twins:
    if Twins not in system.programs:
        system.programs[Twins] = Twins(outputs_of(system), system.events)
    twins: Twins = system.programs[Twins]
    return twins


def _brief_parts(derivative: Node) -> list[Node]:
    """What may matter only between two samples: comparisons, and arms that the time chooses."""
    parts: list[Node] = []
    leaves = leaves_of([derivative])
    for node, reads in leaves.items():
        if node.op in ("less", "less_equal") and reads & {"time", "state"}:
            parts.append(build.elementwise("subtract", *node.args))
        elif node.op == "where" and leaves[node.args[0]] & {"time", "state"} == {"time"}:
            parts += [arm for arm in node.args[1:] if arm.args]
    return parts


@lru_cache(maxsize=64)
def spread(count: int, most: int) -> Array:
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


@lru_cache(maxsize=64)
def _stretch(count: int, length: int) -> Array:
    return np.arange(length) * count // length


@lru_cache(maxsize=8)
def _shares(count: int) -> Array:
    """Of the run. Round ones would meet switches, and the same phase of a wave."""
    return np.array([k and (k - math.sqrt(k + 0.1) % 1) / (count - 1) for k in range(count)])


def jitter(size: int, count: int) -> Array:
    """A few roundings of either sign for each state and time, but none at the start."""
    period = _jitters(count)
    return period[:size] if size <= len(period) else np.resize(period, (size, count, 1))


@lru_cache(maxsize=8)
def _jitters(count: int) -> Array:
    turns = (np.arange(1021.0 * count) ** 2 * np.sqrt(2) % 2 - 1).reshape(-1, count, 1)
    turns[:, 0] = 0
    return np.asarray(4 * EPSILON * (turns + np.sign(turns)))
