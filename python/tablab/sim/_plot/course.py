"""Finds the course of a run that saved only its two ends, by solving it again."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from tablab.sim import _dispatch
from tablab.sim._schedule import Schedule
from tablab.sim._trace.node import Array

if TYPE_CHECKING:
    from tablab.sim._solution import Solution

_MOST_VALUES = 1 << 25
_USUAL_TIMES, _FEWEST_TIMES = 200, 16
# Enough for straight lines between them to follow the curve.
_TIMES_PER_STEP = 4


def with_course(solution: Solution) -> Solution:
    """It has times enough to follow each step, as far as memory allows."""
    problem, old = solution._repeatable, solution._schedule
    advice = f"Solve it with t_eval=np.linspace({old.start:g}, {old.end:g}, {_USUAL_TIMES})"
    refusal = "this run saved only its start and its end, so its course cannot be drawn"
    if problem is None:
        raise ValueError(f"{refusal}. {advice}")
    steps = int(np.max(solution.steps))
    room = _MOST_VALUES // (problem.sweep.members * problem.system.size)
    count = max(min(max(steps * _TIMES_PER_STEP, _USUAL_TIMES), room), _FEWEST_TIMES)
    schedule = Schedule((old.start, old.end), None, np.linspace(old.start, old.end, count), False)
    problem = replace(problem, settings=replace(problem.settings, schedule=schedule))
    outcome = _dispatch.run(problem, lambda share: None, lambda: None)
    if not _agree(solution, outcome.ledger().state):
        raise ValueError(f"{refusal}, and solving it again gave another result. {advice}")
    kind = type(solution)
    course = object.__new__(kind)
    for name, value in vars(solution).items():
        if not isinstance(getattr(kind, name, None), cached_property):
            setattr(course, name, value)
    course._outcome, course._schedule, course._repeatable = outcome, schedule, None
    if count < steps:
        course._remark = f"It is drawn at {count} times, so quicker swings may be missed."
    return course


def _agree(solution: Solution, ends: Array) -> bool:
    """The model may read an array or a variable that has changed since."""
    finished = np.atleast_1d(solution.status) >= 0
    before, after = solution._ledger.state[finished], ends[finished]
    return bool(np.allclose(after, before, 1e-3, 1e-3 * np.abs(before).max(initial=0)))
