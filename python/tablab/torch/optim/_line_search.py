"""A step length that meets the strong Wolfe conditions (Nocedal and Wright, 3.5 and 3.6)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

from tablab.torch._tensor import Tensor

_DECREASE = 1e-4
_CURVATURE = 0.9
_NARROWEST = 1e-9


class Probe(NamedTuple):
    """The objective at one length along the search direction."""

    length: float
    loss: float
    gradient: Tensor
    slope: float


def _cubic_minimum(first: Probe, second: Probe, low: float, high: float) -> float:
    """Where the cubic through two probes is least, within bounds (equation 3.59)."""
    if first.length > second.length:
        first, second = second, first
    width = second.length - first.length
    try:
        d1 = first.slope + second.slope - 3 * (second.loss - first.loss) / width
        d2 = math.sqrt(d1 * d1 - first.slope * second.slope)
        share = (second.slope + d2 - d1) / (second.slope - first.slope + 2 * d2)
    except (ValueError, ZeroDivisionError):
        share = math.nan
    if math.isnan(share):
        return (low + high) / 2
    return min(max(second.length - width * share, low), high)


class _Search:
    def __init__(self, probe: Callable[[float], Probe], start: Probe, budget: int) -> None:
        self._probe = probe
        self._start = start
        self._budget = budget

    def _evaluate(self, length: float) -> Probe:
        self._budget -= 1
        return self._probe(length)

    def _too_high(self, point: Probe) -> bool:
        return point.loss > self._start.loss + _DECREASE * point.length * self._start.slope

    def _flat(self, point: Probe) -> bool:
        return abs(point.slope) <= -_CURVATURE * self._start.slope

    def bracket(self, length: float) -> tuple[Probe, Probe]:
        """Lengthen the step until two probes enclose a good one."""
        previous, point = self._start, self._probe(length)
        widenings = 0
        while self._budget > 0:
            if self._too_high(point) or (widenings > 1 and point.loss >= previous.loss):
                return previous, point
            if self._flat(point):
                return point, point
            if point.slope >= 0:
                return previous, point
            least = point.length + 0.01 * (point.length - previous.length)
            length = _cubic_minimum(previous, point, least, 10 * point.length)
            previous, point = point, self._evaluate(length)
            widenings += 1
        return self._start, point

    def zoom(self, ends: tuple[Probe, Probe], direction_size: float) -> Probe:
        best, other = sorted(ends, key=lambda end: end.loss)
        stalled = False
        while self._budget > 0:
            low, high = sorted((best.length, other.length))
            if (high - low) * direction_size < _NARROWEST:
                break
            length = _cubic_minimum(best, other, low, high)
            # A guess may hug an end once. After that it is pushed inside, to keep shrinking.
            margin = 0.1 * (high - low)
            hugging = min(high - length, length - low) < margin
            if hugging and (stalled or not low < length < high):
                length = high - margin if high - length < length - low else low + margin
                hugging = False
            stalled = hugging
            point = self._evaluate(length)
            if self._too_high(point) or point.loss >= best.loss:
                best, other = sorted((best, point), key=lambda end: end.loss)
            elif self._flat(point):
                return point
            elif point.slope * (other.length - best.length) >= 0:
                best, other = point, best
            else:
                best = point
        return best


def strong_wolfe(
    probe: Callable[[float], Probe], start: Probe, length: float, direction_size: float, budget: int
) -> Probe:
    search = _Search(probe, start, budget)
    return search.zoom(search.bracket(length), direction_size)
