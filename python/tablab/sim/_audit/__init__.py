"""Finds the members of a float32 run that rounding inside the model has spoiled.

The model is evaluated with both precisions near states that members reached. Where it loses its
digits and the dynamics do not damp that, a member is a suspect, and a run in float64 decides.
Comparing runs alone would be slow, and would blame rounding for chaos.
"""

from __future__ import annotations

import math
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from tablab.sim._audit import large, small
from tablab.sim._audit.sample import (
    FIELD_VALUES,
    TOLERANCE,
    ZERO_SLACK,
    Sample,
    chosen_saves,
    spread,
    take_sample,
    twins_of,
)
from tablab.sim._audit.screen import Screen, screen
from tablab.sim._device.ensemble import EnsembleRun, FirstOfPairs
from tablab.sim._device.precision import needs_wide_range
from tablab.sim._problem import SMALL_SYSTEM, Hits, Outcome, Problem, Settings, barely_moves
from tablab.sim._trace.evaluate import Evaluator
from tablab.sim._trace.node import Array, Node
from tablab.sim._trace.rounding import Twins

# Each sampled member may need a Jacobian at each time.
_JACOBIAN_ENTRIES = 1 << 13
_MOST_MEMBERS, _MEMBERS_KEPT = 1024, 32
# Memory must hold the state many times over, in float64.
_MOST_STATES = 1 << 22
_MOST_VERDICTS = 256
_FEWEST_ADDED, _MOST_ADDED = 8, 64

_Points = tuple[Array, dict[str, Array]]
_digests: WeakKeyDictionary[Settings, int] = WeakKeyDictionary()
# For each kept model, the sizes of the constants and the sample of its last audit.
_cleared: WeakKeyDictionary[Settings, tuple[list[int], _Points | None]] = WeakKeyDictionary()


class Series:
    """The steps of a fit and the pieces of a live run are much alike, so few are audited."""

    # Whether a run has stayed in float32, as it was told to, against the audit's advice.
    is_doubtful = False
    # Of the last audit.
    had_suspects = False
    # Whether the products of a run have left float32's range.
    is_wide = False

    def __init__(self, is_single: bool = False, is_fit: bool = False) -> None:
        self.is_single, self.runs = is_single, 0
        self._is_fit = is_fit
        self._last: Problem | None = None

    def next_is_due(self, problem: Problem) -> bool:
        """A fit begins anew after an edit, or when a constant passes a power of two."""
        if self._is_fit and not (self._last and self._last.constants is problem.constants):
            last, self._last = self._last, problem
            if last and (last.system is not problem.system or _sizes(last) != _sizes(problem)):
                self.runs = 0
        self.runs += 1
        return self.is_due(self.runs)

    @staticmethod
    def is_due(run: int) -> bool:
        return run in (1, 32) or run % 256 == 0


class Audit:
    """`numbers` stands for the problem's constants. `outcome` is set once there is one."""

    outcome: Outcome
    # Whether wide code would clear some of the last `suspects`.
    needs_range = False

    def __init__(self, problem: Problem, numbers: object, series: Series) -> None:
        self._problem, self._numbers, self._series = problem, numbers, series
        self._is_small = problem.system.size <= SMALL_SYSTEM
        self._last_sample: Sample | None = None
        self._screen: Screen | None = None

    @cached_property
    def is_needed(self) -> bool:
        """This can be found while the GPU works."""
        problem = self._problem
        if not self._series.next_is_due(problem) or problem.system.size > _MOST_STATES:
            return False
        if self._key in problem.system.sound:
            return False
        # Under a slider, the states of an earlier run stand in for those that are still to come.
        sizes, sample = _cleared.get(problem.settings, (None, None))
        if sizes != _sizes(problem):
            return True
        with np.errstate(all="ignore"):
            return bool(sample and not small.keeps_digits(Sample(problem, *sample, self._is_wide)))

    @cached_property
    def _is_wide(self) -> bool:
        """Whether nothing could be gained by a wider range."""
        return not twins_of(self._problem.system).products or needs_wide_range(self._problem)

    @cached_property
    def members(self) -> Array:
        size = self._problem.system.size
        most = _JACOBIAN_ENTRIES // size**2 if self._is_small else FIELD_VALUES // (4 * size)
        most = min(max(most, 4 if self._is_small else 2), _MOST_MEMBERS)
        return spread(self._problem.sweep.members, most)

    def widened(self) -> Array:
        """The `members`, and of the others those that have the most to fear."""
        problem, outcome = self._problem, self.outcome
        count, found = problem.sweep.members, [self.members]
        if len(self.members) == count:
            return self.members
        most = min(max(len(self.members), _FEWEST_ADDED), _MOST_ADDED)
        if isinstance(outcome, (EnsembleRun, FirstOfPairs)):
            self._screen = screen(problem, outcome.saves, most, self._is_wide)
            found.append(np.flatnonzero(outcome.risen(np.arange(count)))[:most])
            found += [self._screen.worst] if self._screen else []
        if twins_of(problem.system).may_leave_range:
            found += [outcome.failures()[:_FEWEST_ADDED], _extremes(problem)[:most]]
        return np.unique(np.concatenate(found))

    def acquit(self) -> None:
        problem, sample = self._problem, self._last_sample
        if len(problem.system.sound) >= _MOST_VERDICTS:
            problem.system.sound.clear()
        problem.system.sound.add(self._key)
        # The steps of a fit share their settings, but not their tables.
        if self._series.is_single and not problem.is_wide:
            # To evaluate a large system costs as much as its run.
            kept = sample.thinned(_MEMBERS_KEPT) if sample and self._is_small else None
            _cleared[problem.settings] = _sizes(problem), kept

    def suspects(self, members: Array) -> Array:
        with np.errstate(all="ignore"):
            sample = self._last_sample = take_sample(self._problem, self.outcome, members)
            judge = small.are_suspect if self._is_small else large.are_suspect
            is_lost = judge(sample._replace(is_wide=self._is_wide))
            if not self._is_wide:
                # A large system that fails may leave no state to judge.
                is_unknown = not self._is_small and len(self.outcome.failures())
                is_cured = is_lost.any() and (is_lost & ~judge(sample)).any()
                self.needs_range = bool(is_unknown or is_cured)
            return members[is_lost | self._is_still(sample) | self.outcome.risen(members)]

    def all_suspects(self, are_rare: bool) -> Array:
        """If the evenly spaced members were sound, the screen can vouch for most others."""
        members = np.arange(self._problem.sweep.members)
        risen, self.outcome = members[self.outcome.risen(members)], self.outcome.on_host()
        if are_rare and self._screen:
            members = np.union1d(risen, self._screen.doubtful())
        parts = np.array_split(members, -(-len(members) // len(self.members)))
        return np.union1d(risen, np.concatenate([self.suspects(part) for part in parts]))

    def is_wrong(self, members: Array, exact: Outcome, places: Array) -> bool:
        """Whether these members differ from those at `places` in a run in float64."""
        settings, starts = self._problem.settings, self._problem.starts(members)[:, None]
        ours, theirs = (
            np.concatenate(
                [
                    starts,
                    run.sample(chosen_saves(self._problem), at),
                    run.ledger().state[at].T[:, None],
                ],
                1,
            )
            for run, at in ((self.outcome, members), (exact, places))
        )
        if (np.isnan(ours) != np.isnan(theirs)).any() or self._hits_differ(members, exact, places):
            return True
        if self._series.runs == 1 and barely_moves(theirs):
            return True
        error, size = (np.fmax.reduce(abs(each), 1) for each in (ours - theirs, theirs))
        size = size if self._is_small else large.Fields(self._problem.system).peaks(size)
        is_zero = (size < TOLERANCE * error) & (error < ZERO_SLACK * settings.atol.reshape(-1, 1))
        tolerance = TOLERANCE + 2 * settings.rtol * (settings.method.error is not None)
        return bool(((error > tolerance * size) & ~is_zero).any())

    def culprit(self, members: Array, outputs: list[Node]) -> Node:
        """Among the nodes of another trace of the model."""
        with np.errstate(all="ignore"):
            sample = take_sample(self._problem, self.outcome, members[:1])
            return Twins(outputs).culprit(self._problem.constants, sample.of(slice(None)))

    def _hits_differ(self, members: Array, exact: Outcome, places: Array) -> bool:
        if not self._problem.settings.events:
            return False
        ours, theirs = self.outcome.hits(), Hits(*(each[places] for each in exact.hits()))
        is_kept = np.arange(theirs.elapsed.shape[2]) < theirs.counts[..., None]
        late = abs(ours.elapsed[members][is_kept] - theirs.elapsed[is_kept])
        is_late = late > TOLERANCE * theirs.elapsed[is_kept].max(initial=0)
        return bool((ours.counts[members] != theirs.counts).any() or is_late.any())

    @cached_property
    def _key(self) -> int:
        settings, sweep = self._problem.settings, self._problem.sweep
        if settings not in _digests:
            _digests[settings] = _digest(settings, self._problem.y0)
        return hash((self._numbers, _digests[settings], sweep.digest, self._problem.is_wide))

    def _is_still(self, sample: Sample) -> bool:
        """Whether all that happens may be finer than float32."""
        if self._series.runs > 1 or not barely_moves(sample.states, least=0):
            return False
        problem, start = self._problem, sample.states[:, 0]
        (slope,) = Evaluator([problem.system.derivative], problem.constants)(sample.of(slice(1)))
        change = slope.reshape(len(start), -1) * problem.settings.schedule.span
        return bool((abs(change) > 1e-12 * abs(start)).any() or np.ptp(sample.states, 1).any())


def _extremes(problem: Problem) -> Array:
    """The members with the largest value of each swept name, and the smallest but zero."""
    found = []
    for first, shape in problem.sweep.rows.values():
        sizes = abs(problem.sweep.table[first : first + math.prod(shape)])
        for row in sizes if len(sizes) <= SMALL_SYSTEM else [sizes.max(0)]:
            found += [row.argmax(), np.where(row > 0, row, np.inf).argmin()]
    return np.array(found, np.intp)


def _sizes(problem: Problem) -> list[int]:
    """The binary exponent of each constant."""
    constants = problem.constants
    return [math.frexp(c if type(c) is float else abs(c).max(initial=0))[1] for c in constants]


def _digest(settings: Settings, y0: Array) -> int:
    schedule, mass = settings.schedule, settings.mass and settings.mass.values.tobytes()
    times = schedule.start, schedule.end, schedule.dt, schedule.saves
    return hash((*times, settings.method.name, settings.rtol, mass, y0.tobytes()))
