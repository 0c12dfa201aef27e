"""A list of calls and guards on some numbers, which can be run again on others."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from itertools import count, repeat, starmap
from operator import call, getitem, itemgetter
from typing import Any

_UNBOUNDED = 1 << 63


class Trace:
    """Each value has a place: the arguments, then constants and the results of calls."""

    def __init__(self, argument_count: int) -> None:
        self._argument_count = argument_count
        self._places = count(argument_count)
        self._constants: dict[int, object] = {}
        self._known: dict[Hashable, int] = {}
        # The places of a function and of its arguments, and that of the result.
        self._calls: dict[tuple[int, ...], int] = {}
        self._guards: set[int] = set()
        self._ranges: dict[int, tuple[int, int]] = {}

    def constant(self, value: object) -> int:
        key = (value,) if type(value) is int else id(value)
        if (place := self._known.get(key)) is None:
            place = self._known[key] = next(self._places)
            self._constants[place] = value
        return place

    def call(self, function: Callable[..., object], *arguments: int) -> int:
        key = self.constant(function), *arguments
        if (place := self._calls.get(key)) is None:
            place = self._calls[key] = next(self._places)
        return place

    def require(self, place: int, expected: Hashable) -> None:
        """The guard is a lookup, which raises KeyError for any other value."""
        key = "guard", expected
        if (table := self._known.get(key)) is None:
            table = self._known[key] = self.constant({expected: None})
        self._guards.add(self.call(getitem, table, place))

    def confine(self, place: int, low: int = -_UNBOUNDED, high: int = _UNBOUNDED) -> None:
        """All of an integer's bounds make one guard, which raises ValueError."""
        least, most = self._ranges.get(place, (low, high))
        self._ranges[place] = max(low, least), min(high, most)

    def replay(self, result: int) -> Callable[..., Any]:
        """A function that gives the value at that place, or NotImplemented if a guard fails."""
        # A range is checked as soon as its integer is known, since later calls may count on it.
        turns = {place: (place, 0) for place in self._calls.values()}
        for place, (low, high) in self._ranges.items():
            self._guards.add(guard := self.call(range(low, high + 1).index, place))
            turns[guard] = place, 1
        needed, calls = {result, *self._guards}, {}
        for key, place in sorted(self._calls.items(), key=lambda x: turns[x[1]], reverse=True):
            if place in needed:
                needed.update(key)
                calls[place] = key
        constants = {place: each for place, each in self._constants.items() if place in needed}
        order = dict(zip([*range(self._argument_count), *constants, *reversed(calls)], count()))
        getters = [itemgetter(*map(order.get, key)) for key in reversed(calls.values())]
        given, last = tuple(constants.values()), order[result]

        def replay(*arguments: float) -> Any:
            values: list[Any] = [*arguments, *given]
            try:
                # Each call finds the earlier ones' results in the list. Python code that did the
                # same would be a little faster, but compiling it costs as much as tracing.
                values.extend(starmap(call, map(call, getters, repeat(values))))
            except (KeyError, ValueError):
                return NotImplemented
            return values[last]

        return replay
