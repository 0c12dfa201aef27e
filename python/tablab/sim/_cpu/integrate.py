"""The time loop. shaders/sim/ensemble.wgsl is its twin, and follows the same rules."""

from __future__ import annotations

import numpy as np

from tablab.sim._cpu.events import EventTracker
from tablab.sim._cpu.function import Inputs
from tablab.sim._cpu.past import History
from tablab.sim._cpu.stepper import Step, Stepper, weigh
from tablab.sim._problem import (
    MAX_FACTOR,
    MIN_FACTOR,
    SAFETY,
    Ending,
    Hits,
    Ledger,
    Outcome,
    Problem,
    Progress,
    barely_moves,
)
from tablab.sim._trace.node import Array

_SMALLEST_STEP = 2.0**-49
_TINY = 1e-300
# Explicit steps are unstable from about 3.3 over the fastest rate. This many near that are stiff.
_STIFF_PRODUCT, _STIFF_STEPS = 2.5, 15
_SAVES_AT_ONCE = 64
_MOST_WIDENED = 1 << 23


def integrate(problem: Problem, progress: Progress) -> Outcome:
    # An overflow is one member's ending, not the caller's warning.
    with np.errstate(all="ignore"):
        run = _Run(problem)
        while len(members := np.nonzero(run.ending == 0)[0]):
            run.attempt(members)
            progress(float(run.elapsed[members].min()) / problem.settings.schedule.span)
        outcome = run.outcome()
    outcome.layout = "plain Python" if problem.system.is_plain else outcome.layout
    return outcome


def first_slope(problem: Problem) -> Array:
    with np.errstate(all="ignore"):
        return _Run(problem).slope


def consistent_starts(problem: Problem) -> Array:
    """The initial states, with the algebraic ones among them solved for."""
    with np.errstate(all="ignore"):
        return _Run(problem).y


class _Run:
    def __init__(self, problem: Problem) -> None:
        settings = self._settings = problem.settings
        self._schedule, self._method = settings.schedule, settings.method
        self.y = problem.starts()
        size, count = self.y.shape
        self._history = History(problem, self.y) if settings.delays else None
        self._stepper = Stepper(problem, self._history)
        self._atol = settings.atol.reshape(-1, 1)
        self._stops = np.array([*settings.stops, settings.schedule.span])
        self._taken: list[Step] = []
        self._counts: list[tuple[int, int]] = []
        self._stiff_steps = self._implicit_attempts = 0
        self.ending, self._steps, self._rejected, self._saved = np.zeros((4, count), np.int64)
        # `_done` is the part of a fixed step that lies before a reset.
        self.elapsed, self._done = np.zeros((2, count))
        self._was_rejected = np.zeros(count, bool)
        shape = (self._schedule.saves, size, count)
        self._may_widen = settings.may_widen and shape[0] * size * count <= _MOST_WIDENED
        self._output = np.full(shape, np.nan, np.float64 if self._may_widen else settings.dtype)
        self._starts = self.y.copy()
        inputs = self._stepper.inputs(np.arange(count), self._steps, np.full(count, 1.0))
        start = np.full(count, self._schedule.start)
        if self._stepper.project:
            self.y[:] = self._stepper.project(start, self.y, inputs)
        if settings.mass:
            self.y = self._stepper.linearization.consistent(start, self.y, inputs)
        derivative = self._stepper.derivative
        self.slope = derivative(start, self.y, inputs, is_first=True).copy()
        if derivative.drops_writes and (self.y != self._starts).any():
            self.slope = derivative(start, self.y, inputs).copy()
        self._own_steps = [(0.0, self.y[:, 0].copy())]
        self._tracker = (
            EventTracker(problem, self.y, inputs, self._history) if settings.events else None
        )
        self._proposal = np.full(count, min(settings.first_step, settings.max_step))
        if self._method.error:
            self.ending[~np.isfinite(self.slope).all(0)] = Ending.NOT_FINITE
            if not settings.first_step:
                self._proposal = self._first_step(start, inputs)
        self._output[: np.count_nonzero(self._schedule.elapsed == 0)] = self.y

    def attempt(self, members: Array) -> None:
        schedule = self._schedule
        elapsed, steps = self.elapsed[members], self._steps[members]
        if self._method.error:
            # A stop that a step has missed by a rounding is passed.
            ahead = self._stops[np.searchsorted(self._stops[:-1], elapsed * (1 + 1e-14), "right")]
            whole = size = np.minimum(self._proposal[members], ahead - elapsed)
        else:
            whole = np.where(steps == schedule.steps - 1, schedule.last_dt, schedule.dt)
            size = whole * (1 - self._done[members])
        step = self._stepper.step(
            schedule.start + schedule.direction * elapsed,
            schedule.direction * size,
            self.y[:, members],
            self.slope[:, members] if self._method.reuses_last_stage else None,
            self._stepper.inputs(members, steps, whole),
        )
        is_good = np.asarray(np.isfinite(step.end).all(0))
        proposal = size
        self._implicit_attempts += self._method.rosenbrock is not None
        if self._method.error:
            is_good, proposal = self._control(step, members, is_good)
        else:
            self.ending[members[~is_good]] = Ending.NOT_FINITE
        if is_good.all():
            self._accept(step, members, proposal)
        elif is_good.any():
            self._accept(step.pick(is_good), members[is_good], proposal[is_good])
        if self._settings.when_stiff and not self._method.rosenbrock and self._is_stiff(step):
            self._method = self._stepper.method = self._settings.when_stiff
        spent = self._rejected + (self._steps if self._method.error else 0)
        if (is_spent := spent >= self._settings.max_steps).any():
            self.ending[(self.ending == 0) & is_spent] = Ending.OUT_OF_STEPS

    def outcome(self) -> Outcome:
        ledger = Ledger(self.ending, self._steps, self._rejected, self.elapsed, self.y.T)
        nothing = np.zeros((len(self.ending), 0))
        hits = self._tracker.hits if self._tracker else Hits(nothing, nothing, nothing)
        elapsed, own = map(np.array, zip(*self._own_steps, strict=True))
        states, dtype = (
            own[..., None] if self._schedule.is_open else self._output,
            self._settings.dtype,
        )
        if self._may_widen and barely_moves(np.vstack([self._starts[None], states]).swapaxes(0, 1)):
            dtype = states.dtype
        outcome = Outcome(states.astype(dtype, copy=False).T, ledger, hits)
        outcome.step_elapsed = elapsed if self._schedule.is_open else None
        if len(self.ending) == 1:
            outcome.taken, outcome.implicit_attempts = self._taken, self._implicit_attempts
            outcome.counts = self._counts
        return outcome

    def _is_stiff(self, step: Step) -> bool:
        """The last two stages share a time, so their difference shows the fastest rate."""
        *_, earlier, last = self._method.tables[0].a
        apart = weigh(last, step.slopes) - weigh(earlier, step.slopes)
        change = step.slopes[-1] - step.slopes[-2]
        is_bound = ((change**2).sum(0) > _STIFF_PRODUCT**2 * (apart**2).sum(0)).any()
        self._stiff_steps = max(self._stiff_steps + (2 if is_bound else -1), 0)
        return self._stiff_steps >= 2 * _STIFF_STEPS

    def _norm(self, values: Array, magnitude: Array) -> Array:
        scale = np.maximum(self._atol + self._settings.rtol * magnitude, _TINY)
        norm: Array = np.sqrt(((values / scale) ** 2).sum(0) / len(values))
        return norm

    def _first_step(self, t: Array, inputs: Inputs) -> Array:
        """The estimate of Hairer, Norsett and Wanner (1993, section II.4)."""
        y, slope, limit = self.y, self.slope, self._settings.max_step
        size, speed = self._norm(y, abs(y)), self._norm(slope, abs(y))
        trial = np.fmin(np.where((size < 1e-5) | (speed < 1e-5), 1e-6, 0.01 * size / speed), limit)
        h = self._schedule.direction * trial
        bend = self._norm(self._stepper.derivative(t + h, y + h * slope, inputs) - slope, abs(y))
        largest = np.maximum(speed, bend / trial)
        fitted = np.where(largest <= 1e-15, 1e-6, (0.01 / largest) ** (1 / self._method.order))
        first = np.fmin(np.fmin(100 * trial, fitted), limit)
        return np.where(first > 0, first, 1e-6 * limit)

    def _control(self, step: Step, members: Array, is_finite: Array) -> tuple[Array, Array]:
        """Which steps are accepted, and the size of the next ones."""
        assert self._method.error is not None
        estimate = step.h * weigh(self._method.error, step.slopes)
        error = self._norm(estimate, np.maximum(abs(step.start), abs(step.end)))
        is_finite = is_finite & ~np.isnan(error)
        error = np.where(is_finite, error, np.inf)
        growth = np.where(self._was_rejected[members], 1.0, MAX_FACTOR)
        fitted = SAFETY * error ** (-1 / self._method.order)
        factor = np.minimum(np.maximum(fitted, MIN_FACTOR), growth)
        proposal = np.minimum(abs(step.h) * factor, self._settings.max_step)
        is_bad = error >= 1
        if is_bad.any():
            self._rejected[members] += is_bad
            self._was_rejected[members] |= is_bad
            self._proposal[members[is_bad]] = proposal[is_bad]
        smallest = np.maximum(self.elapsed[members] * _SMALLEST_STEP, _TINY)
        is_stuck = (proposal < smallest) & (factor < 1)
        if is_stuck.any():
            reason = np.where(is_finite, Ending.STEP_TOO_SMALL, Ending.NOT_FINITE)
            self.ending[members[is_stuck]] = reason[is_stuck]
        return ~(is_bad | is_stuck), proposal

    def _accept(self, step: Step, members: Array, proposal: Array) -> None:
        reach, state = np.ones(len(members)), step.end
        if self._tracker is None:
            self._save(step, members, reach)
        else:
            elapsed, schedule = self.elapsed[members], self._schedule
            ends = self._steps[members] == schedule.steps - 1
            ends = abs(step.h) >= schedule.span - elapsed if self._method.error else ends
            crossing = self._tracker.find(step, members, elapsed == 0, ends)
            self._save(step, members, crossing.after)
            reach, state, ending = self._tracker.settle(step, members, crossing, elapsed)
            self.ending[members] = ending
            moves = ~np.isnan(reach)
            step, members, state = step.pick(moves), members[moves], state[:, moves]
            reach, proposal = reach[moves], proposal[moves]
            self._rejected[members] += (crossing.fired.any(0) & (ending == 0))[moves]
        self.y[:, members] = state
        if self._history:
            self._history.add(members, step.t, step.h, step.terms)
        if self._settings.keeps_steps and len(members):
            self._taken.append(step)
            attempts = int(self._steps[0] + self._rejected[0]) + 1
            self._counts.append((attempts, self._implicit_attempts))
        if self._method.error:
            is_last = self._advance_adaptive(step, members, reach, proposal)
        else:
            is_last = self._advance_fixed(members, reach)
        if is_last.any():
            self.elapsed[members[is_last]] = self._schedule.span
            self.ending[members[is_last & (self.ending[members] == 0)]] = Ending.FINISHED
        if self._schedule.is_open and len(members):
            self._own_steps.append((float(self.elapsed[0]), state[:, 0]))

    def _advance_adaptive(self, step: Step, members: Array, reach: Array, proposal: Array) -> Array:
        is_last: Array = reach * abs(step.h) >= self._schedule.span - self.elapsed[members]
        self.elapsed[members] += reach * abs(step.h)
        self._steps[members] += 1
        self._proposal[members] = proposal
        self._was_rejected[members] = False
        self.slope[:, members] = step.slopes[-1]
        if self._tracker and (self.y[:, members] != step.end).any():
            t = step.t + reach * step.h
            self.slope[:, members] = self._stepper.derivative(t, self.y[:, members], step.inputs)
        return is_last

    def _advance_fixed(self, members: Array, reach: Array) -> Array:
        schedule = self._schedule
        done = np.where(reach < 1, self._done[members] + reach * (1 - self._done[members]), 1.0)
        steps = self._steps[members] = self._steps[members] + (done >= 1)
        done = self._done[members] = done % 1
        whole = np.where(steps == schedule.steps - 1, schedule.last_dt, schedule.dt)
        self.elapsed[members] = steps * schedule.dt + done * whole
        is_last: Array = steps == schedule.steps
        return is_last

    def _save(self, step: Step, members: Array, reach: Array) -> None:
        schedule = self._schedule
        ahead = np.arange(_SAVES_AT_ONCE // len(members) or 1)[:, None]
        while schedule.saves:
            wanted = self._saved[members] + ahead
            save = np.minimum(wanted, schedule.saves - 1).astype(np.intp)
            if self._method.error:
                fraction = (schedule.elapsed[save] - self.elapsed[members]) / abs(step.h)
            else:
                index, share = (each[save] for each in schedule.places)
                done = self._done[members]
                fraction = np.where(index == self._steps[members], (share - done) / (1 - done), 2)
            due = (wanted < schedule.saves) & (fraction <= reach)
            if not due.any():
                return
            which = np.nonzero(due)[1]
            values = step.pick(which).at(np.maximum(fraction[due], 0))
            self._output[save[due], :, members[which]] = values.T
            self._saved[members] += due.sum(0)
            if not due[-1].any():
                return
