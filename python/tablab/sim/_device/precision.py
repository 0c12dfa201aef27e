"""Tells where float32 cannot hold a problem's times or the values inside its model."""

from __future__ import annotations

import math
from weakref import WeakKeyDictionary

from tablab.sim._errors import NeedsCpuError
from tablab.sim._problem import ORDINARY, RESIDUE, SMALL_SYSTEM, Problem, Settings
from tablab.sim._trace.node import Array

# How far a float32 time may be from the true one, as a share of a step and of the whole run.
_STEP_SLACK, _SPAN_SLACK = 0.5, 1e-5
_REPRESENTABLE = 1e37

_largest_starts: WeakKeyDictionary[Settings, float] = WeakKeyDictionary()


def check_clock(problem: Problem) -> None:
    schedule = problem.settings.schedule
    resolution = max(abs(schedule.start), abs(schedule.end)) * 2.0**-24
    slack = min(_STEP_SLACK * (schedule.dt or math.inf), _SPAN_SLACK * schedule.span)
    if problem.system.reads_time and resolution > slack and problem.settings.device != "gpu":
        raise NeedsCpuError(
            f"it reads t, which float32 resolves only to {resolution:.2g} in this t_span"
        )


def needs_wide_range(problem: Problem) -> bool:
    """Whether products may leave float32, as they do among planets or atoms in SI units."""
    start = _largest_start(problem)
    if problem.is_wide or _has_unusual([start], 1 / ORDINARY, ORDINARY) or problem.sweep.is_extreme:
        return True
    factors = problem.system.factor_slots
    for slot, value in enumerate(problem.constants):
        if type(value) is float and RESIDUE < abs(value) < ORDINARY:
            continue
        limits = (RESIDUE, ORDINARY) if slot in factors else (1 / _REPRESENTABLE, _REPRESENTABLE)
        if _has_unusual([abs(value)] if type(value) is float else _sizes(value), *limits):
            return True
    return False


def _largest_start(problem: Problem) -> float:
    if problem.y0.size <= SMALL_SYSTEM:
        return max(_sizes(problem.y0))
    # A model makes new settings whenever its y0 changes, and a field takes milliseconds to search.
    if problem.settings not in _largest_starts:
        _largest_starts[problem.settings] = max(_sizes(problem.y0))
    return _largest_starts[problem.settings]


def _sizes(values: Array) -> list[float]:
    """The tails of a pulse on a grid are tiny and harmless, so a large array gives its peak."""
    if values.size > SMALL_SYSTEM:
        return [max(float(values.max()), -float(values.min()))]
    return [abs(value) for value in values.ravel().tolist()]


def _has_unusual(sizes: list[float], low: float, high: float) -> bool:
    return any(0 < size < low or high < size < math.inf for size in sizes)
