"""The trajectory so far, for equations with delays."""

from __future__ import annotations

import numpy as np

from tablab.sim._problem import Problem
from tablab.sim._trace.node import Array

_FIRST_CAPACITY = 64


class History:
    """Each member keeps the polynomials of its latest steps, in a ring that grows when it must."""

    def __init__(self, problem: Problem, starts: Array) -> None:
        settings = problem.settings
        self._before, self._shape = settings.history, problem.system.shape
        self._start, self._starts = settings.schedule.start, starts.copy()
        self._delays = np.array(settings.delays)[:, None]
        size, members = starts.shape
        terms = len(settings.method.tables[0].dense[0]) + 1
        self._counts = np.zeros(members, np.intp)
        # The start and the size of each step.
        self._times = np.full((_FIRST_CAPACITY, members, 2), -np.inf)
        self._terms = np.zeros((_FIRST_CAPACITY, members, terms, size))

    def add(self, members: Array, t: Array, h: Array, terms: Array) -> None:
        """`terms` is (powers, states, members)."""
        capacity, counts = len(self._times), self._counts[members]
        next_oldest = self._times[(counts + 1) % capacity, members, 0]
        if ((counts >= capacity) & (next_oldest > t - 1.01 * self._delays.max())).any():
            # With two copies, every step is also in its place in the larger ring.
            self._times, self._terms = (np.concatenate([a, a]) for a in (self._times, self._terms))
            stale = (self._counts + np.arange(capacity)[:, None]) % (2 * capacity)
            self._times[stale, np.arange(len(self._counts)), 0] = -np.inf
        slot = counts % len(self._times)
        self._times[slot, members] = np.stack([t, h], 1)
        self._terms[slot, members] = terms.transpose(2, 0, 1)
        self._counts[members] += 1

    def __call__(self, t: Array, members: Array) -> Array:
        times, capacity = t - self._delays, len(self._times)
        high = np.broadcast_to(self._counts[members] - 1, times.shape)
        low = np.maximum(high + 1 - capacity, 0)
        while (low < high).any():
            middle = (low + high + 1) // 2
            has_begun = self._times[middle % capacity, members, 0] <= times
            low, high = np.where(has_begun, middle, low), np.where(has_begun, high, middle - 1)
        found, terms = self._times[low % capacity, members], self._terms[low % capacity, members]
        fraction = (times - found[..., 0]) / found[..., 1]
        states = (terms * (fraction[..., None] ** np.arange(terms.shape[2]))[..., None]).sum(2)
        early = np.nonzero((times <= self._start) | (self._counts[members] == 0))
        if len(early[0]):
            states[early] = self._early(times[early], members[early[1]])
        flat: Array = states.transpose(0, 2, 1).reshape(-1, len(t))
        return flat

    def _early(self, times: Array, members: Array) -> Array:
        if self._before is None:
            return self._starts.T[members]
        distinct, which = np.unique(np.minimum(times, self._start), return_inverse=True)
        states = [np.broadcast_to(self._before(t), self._shape).ravel() for t in distinct.tolist()]
        return np.array(states)[which]
