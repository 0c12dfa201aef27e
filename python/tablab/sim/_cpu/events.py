"""Finds events inside a step and applies their resets. shaders/sim/events.wgsl is its twin."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from tablab.sim._cpu.function import Function, Inputs, Past
from tablab.sim._cpu.stepper import Step
from tablab.sim._problem import AT_ONCE, CHATTER, Ending, Hits, Problem
from tablab.sim._trace.node import Array

_BISECTIONS = 52
_SMALLEST_GAP = 2.0**-44
_ROUNDINGS = 2.0**-51
# Hits are at one moment if they are no further apart than this share of the time so far.
_MOMENT = 2e-9


class Crossing(NamedTuple):
    """For each member, the first event after the part of the step that was scanned before."""

    fired: Array
    before: Array
    after: Array
    values: Array


class EventTracker:
    def __init__(self, problem: Problem, y0: Array, inputs: Inputs, past: Past | None) -> None:
        system, settings = problem.system, problem.settings
        assert system.events is not None
        self._values = Function(system.events, problem, past)
        self._derivative = Function(system.derivative, problem, past)
        self._slopes = self._changes
        if not system.is_plain:
            self._slopes = Function(system.event_slopes, problem, past).__call__
        self._instant = 1e-9 * settings.max_step
        self._resets = {i: Function(node, problem, past) for i, node in system.resets.items()}
        self._reads_hits = system.reads_hits
        self._directions, self._terminal, self._bounces = np.array(settings.events).T[..., None]
        self._start, self._forward = settings.schedule.start, settings.schedule.direction
        self._end, self._counts_start = settings.schedule.end, settings.counts_start
        size, members = y0.shape
        shape = (members, len(settings.events), settings.event_slots)
        self.hits = Hits(np.zeros(shape[:2], np.int64), np.zeros(shape), np.zeros((*shape, size)))
        t = np.full(members, settings.schedule.start)
        # A function that starts at zero is on the side that it is heading for.
        self._side = _sides(self._values(t, y0, inputs), 0)
        if not self._side.all():
            self._side = _sides(self._side, _sides(self._forward * self._slopes(t, y0, inputs), 0))
        self._scanned = np.zeros(members)
        self._rebounding = np.zeros(self._side.shape, bool)

    def find(self, step: Step, members: Array, is_first: Array, is_last: Array) -> Crossing:
        t = np.where(is_last, self._end, step.t + step.h)
        values = self._values(t, step.end, step.inputs)
        found = self._search(step, members, values, is_last)
        if not (self._counts_start and is_first.any()):
            return found
        first = self._values(step.t, step.start, step.inputs)
        fired = (first == 0) & (values * self._directions >= 0)
        fired &= is_first & (self._scanned[members] == 0)
        at_once = (fired, 0.0, AT_ONCE, first)
        return Crossing._make(map(partial(np.where, fired.any(0)), at_once, found))

    def _search(self, step: Step, members: Array, values: Array, is_last: Array) -> Crossing:
        before, after = self._scanned[members], np.ones(len(members))
        # A terminal event may be written as `0 if done else 1`.
        touching = (values == 0) & (self._terminal == 1)
        # At a crossing too, the hit is then the first point that reaches zero.
        touching |= self._fired(values, members, touching) & (self._terminal == 1)
        if touching.any():
            touching &= self._values(step.t, step.start, step.inputs) != 0
        # No later step will show whether a function that ends on zero crosses it.
        ending = (values == 0) & is_last & (self._bounces == 1)
        hit = np.asarray(self._fired(values, members, touching | ending).any(0))
        if hit.any():
            part, low, high = step.pick(hit), before[hit], after[hit]
            for _ in range(_BISECTIONS):
                middle = (low + high) / 2
                found = self._values_at(part, middle)
                crossed = self._fired(found, members[hit], touching[:, hit]).any(0)
                low, high = np.where(crossed, low, middle), np.where(crossed, middle, high)
            before[hit], after[hit] = low, high
            slack = _ROUNDINGS * max(abs(self._start), abs(self._end))
            after[is_last & ((1 - after) * abs(step.h) <= slack)] = 1
            values = np.where(after < 1, self._values_at(step, after), values)
        fired = self._fired(values, members, touching | (ending & (after == 1)))
        if hit.any():
            is_other = fired & ~(self._rebounding[:, members] & (self._bounces == 0))
            chatters = hit & ~is_other.any(0) & (after < CHATTER)
            before[chatters] = after[chatters] = 1
        return Crossing(fired, before, after, values)

    def settle(
        self, step: Step, members: Array, crossing: Crossing, elapsed: Array
    ) -> tuple[Array, Array, Array]:
        """Log the hits. Returns how far each member gets, its state there and its ending.

        A member that only watched an event gets nowhere, and scans on in a repeat of the step.
        """
        fired, before, after, values = crossing
        # A function that has only reached zero must not be found there again.
        side = self._side[:, members] * ~(fired & (values == 0))
        state, reach, size = step.at(after), after.copy(), abs(step.h)
        self._log(fired, members, abs(step.t + after * step.h - self._start), state)
        stops = (fired & (self._terminal == self.hits.counts[members].T)).any(0)
        ending = np.where(stops, Ending.EVENT, Ending.RUNNING)
        resetting = np.array([row & (i in self._resets) & ~stops for i, row in enumerate(fired)])
        jumps = resetting.any(0)
        new_side = _sides(values, side)
        moment = _MOMENT * (1 + elapsed / size)
        # Rounding may put hits of one moment just before each other, with a sliver between them.
        recent = self._rebounding[:, members] & ((after < moment) & self._reads_hits)
        if jumps.any():
            if self._reads_hits:
                later = after + moment
                ahead = self._values(step.t + later * step.h, step.extended(later), step.inputs)
                hits = recent | fired | self._fired(ahead, members, np.zeros_like(fired))
                step = replace(step, inputs={**step.inputs, "hits": 1.0 * hits})
            state, reached = self._reset(step, after, resetting)
            slopes = self._forward * self._slopes(step.t + after * step.h, state, step.inputs)
            bounced = resetting & (side * reached < 0) & (side * slopes > 0)
            bounced &= (abs(reached) <= 2 * abs(values)) & (self._bounces == 1)
            # A bounce starts from just before the surface, so the next flight is seen whole.
            reach = np.where(bounced.any(0), before, after)
            state, reached = self._reset(step, reach, resetting)
            new_side = np.where(jumps, np.where(bounced, side, _sides(reached, side)), new_side)
            is_brief = (before == 0) | (after * size < elapsed * _SMALLEST_GAP)
            piles_up = (resetting & self._rebounding[:, members]).any(0) & is_brief
            ending[piles_up] = Ending.EVENTS_PILE_UP
        watches = fired.any(0) & ~jumps & ~stops
        self._side[:, members] = new_side
        self._scanned[members] = np.where(watches, after, 0)
        self._rebounding[:, members[~watches]] = (resetting | recent)[:, ~watches]
        return np.where(watches, np.nan, reach), state, ending

    def _changes(self, t: Array, y: Array, inputs: Inputs) -> Array:
        """They have the signs of the slopes."""
        slope = self._derivative(t, y.copy(), inputs)
        brief = np.fmin(self._instant, 1e-8 * (abs(y).max(0) + 1e-100) / abs(slope).max(0))
        h = self._forward * np.maximum(brief, 1e-12 * abs(t))
        ahead = self._values(t + h, y + h * slope, inputs)
        changes: Array = (ahead - self._values(t, y, inputs)) / h
        return changes

    def _values_at(self, step: Step, fraction: Array) -> Array:
        return self._values(step.t + fraction * step.h, step.at(fraction), step.inputs)

    def _fired(self, values: Array, members: Array, touching: Array) -> Array:
        """For the events in `touching`, to reach zero is enough."""
        side = self._side[:, members]
        crossed = (side * values < 0) | (touching & (values == 0) & (side != 0))
        fired: Array = crossed & (side * self._directions <= 0)
        return fired

    def _reset(self, step: Step, fraction: Array, resetting: Array) -> tuple[Array, Array]:
        t, state = step.t + fraction * step.h, step.at(fraction)
        for i, reset in self._resets.items():
            state = np.where(resetting[i], reset(t, state, step.inputs), state)
        return state, self._values(t, state, step.inputs)

    def _log(self, fired: Array, members: Array, elapsed: Array, state: Array) -> None:
        event, column = np.nonzero(fired)
        slot = self.hits.counts[members[column], event]
        self.hits.counts[members[column], event] += 1
        fits = slot < self.hits.elapsed.shape[2]
        place = (members[column[fits]], event[fits], slot[fits])
        self.hits.elapsed[place] = elapsed[column[fits]]
        self.hits.state[place] = state.T[column[fits]]


def _sides(values: Array, otherwise: Array | int) -> Array:
    return np.where(values > 0, 1.0, np.where(values < 0, -1.0, otherwise))
