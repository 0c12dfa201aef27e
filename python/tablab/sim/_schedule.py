"""When a run steps and when it saves. Solvers count `elapsed`, the distance from the start."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any

import numpy as np

from tablab.sim._trace.node import Array

# A time this close to the end of a step, as a share of the step, is the end of the step.
_SNAP = 1e-6
_MAX_FIXED_STEPS = 2**32 - 2
# Roundings that are unbiased add up to about 1e-6 of the state in this many steps.
_PLAIN_STEPS = 1024


class Schedule:
    """With `dt`, every step has that size but the last, which is cut to end exactly on time."""

    def __init__(self, t_span: Any, dt: float | None, t_eval: Any, saves_each_step: bool) -> None:
        if np.shape(t_span) != (2,):
            raise ValueError(f"t_span must be (start, end), got {t_span!r}; see also t_eval")
        self.start, self.end = float(t_span[0]), float(t_span[1])
        self.span = abs(self.end - self.start)
        if not 0 < self.span < math.inf:
            raise ValueError(f"t_span must hold two different finite times, got {t_span!r}")
        self.direction = math.copysign(1.0, self.end - self.start)
        self.dt = dt or 0.0
        self.steps, self.last_dt = 0, 0.0
        if dt is not None:
            if self.span / dt > _MAX_FIXED_STEPS:
                raise ValueError(f"dt={dt} makes {self.span / dt:.3g} steps; the most is 2**32 - 2")
            self.steps = max(1, math.ceil(self.span / dt - _SNAP))
            self.last_dt = self.span - (self.steps - 1) * dt
        # Whether a large system carries each step's rounding error into the next, at some cost.
        self.is_long = self.steps > _PLAIN_STEPS
        self.is_chosen = t_eval is not None
        # An adaptive run that saves its own steps cannot know how many there will be.
        self.is_open = dt is None and t_eval is None and saves_each_step
        self._t_eval = None if t_eval is None else self._checked(t_eval)
        if self._t_eval is not None:
            self.saves = len(self._t_eval)
        else:
            self.saves = 0 if self.is_open else max(self.steps + 1, 2)

    @property
    def has_only_ends(self) -> bool:
        return not (self.is_chosen or self.is_open or self.steps)

    @cached_property
    def times(self) -> Array:
        if self._t_eval is not None:
            return self._t_eval
        times = self.start + self.direction * self.dt * np.arange(self.saves)
        times[-1:] = self.end
        return times

    @cached_property
    def elapsed(self) -> Array:
        if self._t_eval is None and self.steps:
            return np.append(self.dt * np.arange(self.steps), self.span)
        return np.clip((self.times - self.start) * self.direction, 0, self.span)

    @cached_property
    def places(self) -> tuple[Array, Array]:
        """For each save of a fixed-step run, its step and how far into that step it falls."""
        step = np.clip(np.ceil(self.elapsed / self.dt - _SNAP) - 1, 0, self.steps - 1)
        size = np.where(step == self.steps - 1, self.last_dt, self.dt)
        fraction = (self.elapsed - step * self.dt) / size
        return step.astype(np.uint32), np.where(fraction > 1 - _SNAP, 1.0, fraction)

    def time_at(self, elapsed: Array) -> Array:
        return np.where(elapsed >= self.span, self.end, self.start + self.direction * elapsed)

    def _checked(self, t_eval: Any) -> Array:
        times = np.array(t_eval, np.float64, ndmin=1)
        if times.ndim != 1 or not times.size:
            raise ValueError(f"t_eval must be a 1-D array of times, got shape {times.shape}")
        elapsed = (times - self.start) * self.direction
        if not (-_SNAP * self.span <= elapsed.min() and elapsed.max() <= self.span * (1 + _SNAP)):
            raise ValueError(f"t_eval has times outside t_span ({self.start}, {self.end})")
        if (elapsed[1:] < elapsed[:-1]).any():
            raise ValueError("t_eval must be sorted in the direction of t_span")
        return times
