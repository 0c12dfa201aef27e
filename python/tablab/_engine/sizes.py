"""Stand-ins for sizes, which note what a function does with them so that it can be replayed.

Arithmetic gives another stand-in. Whatever reveals a value, such as a comparison or `range`, gives
its usual answer and a guard, which a replay must pass too. The one exception is hashing, by which
the caches tell stand-ins from numbers. So traced code may not look for a size in a set or a dict.
"""

from __future__ import annotations

import operator
from array import array
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from itertools import count, repeat, starmap
from operator import add, call, eq, floordiv, getitem, itemgetter, mul, ne
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PLAIN = (int, bool, float)


class Trace:
    """Every value has a place: the replay's arguments, then constants and the results of calls."""

    def __init__(self, argument_count: int) -> None:
        self._argument_count = argument_count
        self._places = count(argument_count)
        self._constants: dict[int, object] = {}
        # The places of a function and of its arguments, and that of the result.
        self._calls: dict[tuple[int, ...], int] = {}
        self._known: dict[Hashable, int] = {}
        self._guards: set[int] = set()
        self._sizes: dict[int, Size] = {}

    def place_of(self, value: object) -> int:
        if type(value) is Size:
            return value.place
        key = (value,) if type(value) is int else id(value)
        if (place := self._known.get(key)) is None:
            place = self._known[key] = next(self._places)
            self._constants[place] = value
        return place

    def call(self, function: Callable[..., object], *arguments: int) -> int:
        key = self.place_of(function), *arguments
        if (place := self._calls.get(key)) is None:
            place = self._calls[key] = next(self._places)
        return place

    def size(self, value: float, place: int) -> Size:
        if (size := self._sizes.get(place)) is None:
            size = self._sizes[place] = Size(self, value, place)
        return size

    def require(self, place: int, expected: Hashable) -> None:
        """The guard is a lookup, which raises KeyError for any other value."""
        key = "guard", expected
        if (table := self._known.get(key)) is None:
            table = self._known[key] = self.place_of({expected: None})
        self._guards.add(self.call(getitem, table, place))

    def replay(self, result: int) -> Callable[..., Any]:
        """A function that gives the value at that place, or NotImplemented if a guard fails."""
        needed, calls = {result, *self._guards}, {}
        for key, place in reversed(self._calls.items()):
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
            except KeyError:
                return NotImplemented
            return values[last]

        return replay


current: Trace | None = None


@contextmanager
def tracing(argument_count: int) -> Iterator[Trace]:
    global current
    try:
        current = Trace(argument_count)
        yield current
    finally:
        current = None


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    grows = function in (add, mul)

    def combine(size: Size, other: Any, is_reflected: bool = False) -> Any:
        trace, kind = size.live_trace(), type(other)
        if kind is not Size and kind not in _PLAIN:
            return NotImplemented
        if kind is int and type(size.value) is int:
            if other == (function is mul) and grows:
                return size
            if other == 0 and function is mul:
                return 0
            if other == 1 and function is floordiv and not is_reflected:
                return size
        value = other.value if kind is Size else other
        places = size.place, trace.place_of(other)
        if is_reflected or (grows and places[0] > places[1]):
            result = trace.size(function(value, size.value), trace.call(function, *places[::-1]))
        else:
            result = trace.size(function(size.value, value), trace.call(function, *places))
        if grows and size.is_several and (other.is_several if kind is Size else other >= 1):
            result.is_several = True
        return result

    return combine, combine if grows else lambda size, other: combine(size, other, True)


def _comparison(function: Callable[[Any, Any], bool]) -> Any:
    def compare(size: Size, other: Any) -> Any:
        trace, kind = size.trace, type(other)
        if trace is not current or (kind is not Size and kind not in _PLAIN):
            return NotImplemented
        value = other.value if kind is Size else other
        answer = function(size.value, value)
        if kind is int and other < 2 and size.is_several:
            return answer
        is_same = function in (eq, ne) and type(size.value) is type(value) is int
        is_same = is_same and size.value == value
        if is_same and kind is int:
            size.pinned()
        elif size.place != (place := trace.place_of(other)):
            trace.require(trace.call(function, size.place, place), answer)
            if is_same:
                # What is computed from either is then computed once.
                size.place = other.place = min(size.place, place)
        return answer

    return compare


class Size:
    """An int or a float. `is_several` says that it is 2 or more in every replay."""

    __slots__ = ("is_several", "place", "trace", "value")

    def __init__(self, trace: Trace, value: Any, place: int) -> None:
        self.trace = trace
        self.value = value
        self.place = place
        self.is_several = False

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def live_trace(self) -> Trace:
        if self.trace is not current:
            raise RuntimeError("a stand-in for a size has outlived its trace")
        return self.trace

    def pinned(self) -> Any:
        """The value, which a replay then insists on."""
        self.live_trace().require(self.place, self.value)
        return self.value

    def _derived(self, function: Callable[[Any], Any]) -> Size:
        trace = self.live_trace()
        return trace.size(function(self.value), trace.call(function, self.place))

    def bit_length(self) -> Size:
        return self._derived(int.bit_length)

    def __neg__(self) -> Size:
        return self._derived(operator.neg)

    def __abs__(self) -> Size:
        return self if self.is_several else self._derived(abs)

    def __bool__(self) -> bool:
        return bool(self != 0)

    def __index__(self) -> int:
        return operator.index(self.pinned())

    def __int__(self) -> int:
        return int(self.pinned())

    def __float__(self) -> float:
        return float(self.pinned())

    def __repr__(self) -> str:
        return repr(self.pinned())

    def __hash__(self) -> int:
        return ~id(self)

    __add__, __radd__ = _arithmetic(add)
    __sub__, __rsub__ = _arithmetic(operator.sub)
    __mul__, __rmul__ = _arithmetic(mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(floordiv)
    __mod__, __rmod__ = _arithmetic(operator.mod)
    __lshift__, __rlshift__ = _arithmetic(operator.lshift)
    __rshift__, __rrshift__ = _arithmetic(operator.rshift)
    __and__, __rand__ = _arithmetic(operator.and_)
    __eq__, __ne__ = _comparison(eq), _comparison(ne)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)


def as_size(value: Any) -> int:
    return cast(int, value) if type(value) is Size else int(value)


def are_among(values: Sequence[object]) -> bool:
    return current is not None and Size in map(type, values)


def pinned(value: Any) -> Any:
    """With numbers for the stand-ins, in tuples too."""
    if type(value) is Size:
        return value.pinned()
    if not isinstance(value, tuple):
        return value
    return tuple.__new__(type(value), map(pinned, value))


def untraced(function: _Function) -> _Function:
    """For a choice with many branches: a replay calls it, and so needs no guard for each.

    It gives a number or a tuple. Numbers become stand-ins, and anything else must stay the same.
    """

    @wraps(function)
    def choose(*arguments: Any) -> Any:
        trace = current
        if trace is None or not are_among(arguments):
            return function(*arguments)
        result = function(*[each.value if type(each) is Size else each for each in arguments])
        whole = trace.call(function, *map(trace.place_of, arguments))

        def followed(value: Any, place: int) -> object:
            if type(value) in (int, float):
                return trace.size(value, place)
            trace.require(place, value)
            return value

        if type(result) is not tuple:
            return followed(result, whole)
        places = [trace.call(getitem, whole, trace.place_of(n)) for n in range(len(result))]
        return tuple(map(followed, result, places))

    return cast(_Function, choose)


@untraced
def float_bits(value: float) -> int:
    return int.from_bytes(array("f", [value]), "little")
