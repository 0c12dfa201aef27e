"""Estimates what rounding does to the members of a small system, from their Jacobians."""

from __future__ import annotations

import numpy as np

from tablab.sim._audit.sample import TOLERANCE, ZERO_SLACK, Sample
from tablab.sim._problem import SUNK
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import Array
from tablab.sim._trace.rounding import SMALLEST


def are_suspect(sample: Sample) -> Array:
    (slope, error), *others = sample.errors(slice(None))
    is_suspect = _misses_sunk_states(sample, slope)
    for values, errors in others:
        is_suspect |= (abs(errors).mean(1) > TOLERANCE * abs(values).max(1)).any(0)
    speed = abs(slope)
    if not (is_lost := abs(error) > TOLERANCE * speed).any():
        return is_suspect
    # Where a derivative only passes through zero, it has lost nothing.
    is_lost &= abs(error) > TOLERANCE * np.sort(speed, 1)[:, (sample.times - 1) // 2, None]
    error, size = error * is_lost, abs(sample.states).max(1)
    settings, mean_error = sample.problem.settings, abs(error).mean(1)
    span = settings.schedule.span
    may_matter = span * mean_error > TOLERANCE * size * (not settings.mass)
    # Symmetry may hold a state at zero. All that then moves it is the jitter.
    is_zero = size < np.minimum(ZERO_SLACK * settings.atol.reshape(-1, 1), 1e-4 * size.max(0))
    is_zero &= 2 * mean_error < speed.mean(1)
    if len(some := np.flatnonzero((may_matter & ~is_zero).any(0))):
        drift, motion = _responses(sample, some, np.stack([error, slope])[..., some])
        # A state that comes back to rest may have been far larger between the samples.
        may_return = (size < 0.01 * span * speed.max(1))[:, some]
        size = np.maximum(size[:, some], motion.max(1) * may_return)
        is_suspect[some] |= ((drift.mean(1) > TOLERANCE * size) & ~is_zero[:, some]).any(0)
    return is_suspect


def keeps_digits(sample: Sample) -> bool:
    for values, errors in sample.errors(slice(None)):
        allowed, errors = TOLERANCE * abs(values), abs(errors)
        if (errors[:, 0] > allowed[:, 0]).any() or (errors.max(1) > allowed.max(1)).any():
            return False
    return True


def _misses_sunk_states(sample: Sample, slope: Array) -> Array:
    """For each member, whether states that have underflowed would grow again or move others."""
    is_tiny = abs(sample.states) < SUNK
    never_rises = (slope != 0) & (abs(slope).max(1, keepdims=True) < SMALLEST)
    is_sunk = is_tiny & np.logical_or.accumulate((sample.states != 0) | never_rises, 1)
    found = np.asarray(is_sunk.any((0, 1)))
    if len(some := np.flatnonzero(found)):
        chosen, schedule = is_sunk[..., some].transpose(1, 2, 0), sample.problem.settings.schedule
        effects = _jacobians(sample, some) * chosen[..., None, :]
        effects *= schedule.end - schedule.start
        grows = np.linalg.eigvals(effects * chosen[..., None]).real > 1
        size = abs(sample.states[..., some]).max(1).T
        matters = ~chosen & (SUNK * abs(effects).sum(-1) > TOLERANCE * size)
        found[some] = (grows | matters).any((0, 2))
    return found


def _jacobians(sample: Sample, members: Array) -> Array:
    """(times, members, states, states)."""
    problem, size = sample.problem, sample.problem.system.size
    inputs = sample.of(slice(None), members)
    directions = np.tile(np.eye(size), inputs["time"].size)
    inputs = {name: each.repeat(size, 1) for name, each in inputs.items()}
    inputs |= {"d_state": directions, "d_time": np.zeros((1, 1))}
    (columns,) = Evaluator([problem.system.tangent], problem.constants)(inputs)
    columns = np.broadcast_to(columns.reshape(size, -1), directions.shape)
    columns = np.nan_to_num(columns, posinf=0, neginf=0)
    return columns.reshape(size, -1, len(members), size).transpose(1, 2, 0, 3)


def _responses(sample: Sample, members: Array, forces: Array) -> Array:
    """How far steady forces move the states in one implicit step as long as the run.

    That damps what the dynamics damp, and amplifies nothing that they do.
    """
    settings, mass = sample.problem.settings, np.eye(sample.problem.system.size)
    if entries := settings.mass:
        mass *= 0
        mass[entries.rows, entries.columns] = entries.values
    # No rate is likely to equal one over this.
    step = (settings.schedule.end - settings.schedule.start) * 3 / np.pi
    matrices = mass / step - _jacobians(sample, members)
    try:
        moves = np.linalg.solve(matrices, forces.transpose(2, 3, 1, 0))
    except np.linalg.LinAlgError:
        return abs(forces * step)
    return abs(moves).transpose(3, 2, 0, 1)
