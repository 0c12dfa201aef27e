"""Warns where float32 cannot hold a problem's times or its intermediate values."""

from __future__ import annotations

import numpy as np

from tablab.sim._errors import warn
from tablab.sim._problem import SMALL_SYSTEM, Problem
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import Array

# A float32 time may be this share of a step away from the true one before it is worth a warning.
_CLOCK_SLACK = 0.5
# Six factors of this size, or of its inverse, stay within float32.
_ORDINARY = 1e6
# A GPU may flush the reciprocal of anything larger to zero.
_LARGEST, _SMALLEST = 2.0**126, 2.0**-126
_REMEDY = 'pass dtype="float64"'


def check_clock(problem: Problem) -> None:
    schedule = problem.settings.schedule
    resolution = max(abs(schedule.start), abs(schedule.end)) * 2.0**-24
    step = schedule.dt or schedule.span / 1e3
    if problem.system.reads_time and resolution > _CLOCK_SLACK * step:
        warn(
            f"The model reads t, which float32 resolves only to {resolution:.2g} in this t_span. "
            f"Measure time from a nearer origin, or {_REMEDY}."
        )


def check_range(problem: Problem) -> None:
    """In SI units `r**3` can overflow, which would make a force zero with no other sign.

    This looks at the start of the first and the last member of a small system.
    """
    system, sweep = problem.system, problem.sweep
    if system.size > SMALL_SYSTEM or len(sweep.table) > 4 * SMALL_SYSTEM or system.noises:
        return
    swept = sweep.table[:, :: max(sweep.members - 1, 1)]
    numbers = [*problem.y0.ravel().tolist(), *swept.ravel().tolist()]
    for value in problem.constants:
        numbers += [value] if type(value) is float else value.flat[:SMALL_SYSTEM].tolist()
    if all(1 / _ORDINARY < abs(number) < _ORDINARY for number in numbers if number):
        return
    swept = swept.astype(np.float64)
    state = problem.y0.reshape(-1, 1).astype(np.float64)
    if "y0" in sweep.rows:
        state = swept[sweep.rows["y0"][0] :][: system.size]
    inputs = {"time": np.array([problem.settings.schedule.start]), "state": state, "swept": swept}
    with np.errstate(all="ignore"):
        (exact,) = Evaluator([system.derivative], problem.constants)(inputs)
        constants = [_narrowed(value) for value in problem.constants]
        (found,) = Evaluator([system.derivative], constants, _narrowed)(inputs)
        is_lost = (abs(exact) > 1e-30) & ~(abs(found - exact) <= 1e-3 * abs(exact))
    if is_lost.any():
        at = tuple(np.argwhere(is_lost)[0].tolist())
        warn(
            f"A value inside the model is beyond the range of float32: entry {list(at[:-1])} of "
            f"the derivative starts as {found[at]:.4g}, and should be {exact[at]:.4g}. "
            f"Change the units, or {_REMEDY}."
        )


def _narrowed(values: Array) -> Array:
    size = abs(values)
    return np.where(size > _LARGEST, values * np.inf, np.where(size < _SMALLEST, 0.0, values))
