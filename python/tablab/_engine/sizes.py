"""Stand-ins for sizes, which note what a function does with them so that it can be replayed.

Arithmetic gives another stand-in. Whatever reveals a value, such as a comparison or `range`, gives
its usual answer and a guard, which a replay must pass too. The one exception is hashing, by which
the caches tell stand-ins from numbers. So traced code may not look for a size in a set or a dict.
"""

from __future__ import annotations

import operator
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from operator import add, floordiv, getitem, mod, mul, sub
from typing import Any, TypeVar, cast

from tablab._engine.traces import Trace

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PLAIN = (int, bool, float)

current: Trace | None = None
# By their places, so that the same arithmetic gives the same stand-in and hits the caches.
_sizes: dict[int, Size] = {}


@contextmanager
def tracing(numbers: Sequence[float]) -> Iterator[tuple[Trace, list[Size]]]:
    """A trace whose arguments are like these numbers, and their stand-ins."""
    global current
    try:
        current = Trace(len(numbers))
        yield current, list(map(_size, numbers, range(len(numbers))))
    finally:
        current = None
        _sizes.clear()


def place_of(trace: Trace, value: object) -> int:
    return value.place if type(value) is Size else trace.constant(value)


def _size(value: float, place: int) -> Size:
    if (size := _sizes.get(place)) is None:
        size = _sizes[place] = Size(value, place)
    return size


def _multiple(size: Size, factor: int) -> Any:
    """`factor` times an integer's base."""
    base, trace = size.base, size.live_trace()
    if factor in (0, 1):
        return base if factor else 0
    result = _size(factor * base.value, trace.call(mul, trace.constant(factor), base.place))
    result.base, result.factor = base, factor
    return result


def _simplified(function: object, first: Any, second: Any) -> Any:
    """Arithmetic on integers that needs no call of its own, or None."""
    if type(first) is int:
        return _simplified(function, second, first) if function in (add, mul) else None
    factor = first.factor
    if type(second) is int:
        if function is mul:
            return _multiple(first, factor * second)
        if function in (floordiv, mod) and second and not factor % second:
            return 0 if function is mod else _multiple(first, factor // second)
        return first if function in (add, sub) and not second else None
    if function in (add, sub) and first.base is second.base:
        return _multiple(first, factor + (second.factor if function is add else -second.factor))
    if function is mul and (factor, second.factor) != (1, 1):
        return first.base * second.base * (factor * second.factor)
    return None


def _arithmetic(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def combine(first: Any, second: Any, size: Size, other: object) -> Any:
        trace = size.live_trace()
        if type(other) is not Size and type(other) not in _PLAIN:
            return NotImplemented
        is_whole = size.__class__ is other.__class__ is int
        if is_whole and (result := _simplified(function, first, second)) is not None:
            return result
        places = [place_of(trace, first), place_of(trace, second)]
        if function in (add, mul):
            places.sort()
        return _size(function(_value_of(first), _value_of(second)), trace.call(function, *places))

    return lambda a, b: combine(a, b, a, b), lambda b, a: combine(a, b, b, a)


def _comparison(function: Callable[[Any, Any], bool]) -> Any:
    def compare(size: Size, other: Any) -> Any:
        trace = size.trace
        if trace is not current or (type(other) is not Size and type(other) not in _PLAIN):
            return NotImplemented
        answer, base = function(size.value, _value_of(other)), size.base
        is_whole = size.__class__ is other.__class__ is int
        if is_whole and type(other) is int:
            _keep_answer(function, base, size.factor, other)
        elif is_whole and base is other.base:
            _keep_answer(function, base, size.factor - other.factor, 0)
        else:
            trace.require(trace.call(function, size.place, place_of(trace, other)), answer)
        return answer

    return compare


def _keep_answer(function: Callable[[int, int], bool], base: Size, factor: int, limit: int) -> None:
    """Confines the base to a range in which `function(factor * base, limit)` stays the same."""
    if not factor:
        return
    way, trace = 1 if factor > 0 else -1, base.live_trace()
    # Now the gap rises with the base.
    factor, limit = way * factor, way * limit
    gap = factor * base.value - limit
    below, level, above = (function(way * sign, 0) == function(way * gap, 0) for sign in (-1, 0, 1))
    if gap >= 0 and not (below and level):
        trace.confine(base.place, low=-(-(limit + (not level)) // factor))
    if gap <= 0 and not (above and level):
        trace.confine(base.place, high=(limit - (not level)) // factor)


def _value_of(number: Any) -> Any:
    return number.value if type(number) is Size else number


class Size:
    """An int or a float. Most integers are some `factor` times a `base`, such as a length."""

    __slots__ = ("base", "factor", "place", "trace", "value")

    def __init__(self, value: Any, place: int) -> None:
        self.trace = cast(Trace, current)
        self.value = value
        self.place = place
        self.base = self
        self.factor = 1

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
        return _size(function(self.value), self.live_trace().call(function, self.place))

    def bit_length(self) -> Size:
        return self._derived(int.bit_length)

    def __neg__(self) -> Any:
        return self * -1

    def __abs__(self) -> Any:
        return -self if self < 0 else self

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
    __sub__, __rsub__ = _arithmetic(sub)
    __mul__, __rmul__ = _arithmetic(mul)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv)
    __floordiv__, __rfloordiv__ = _arithmetic(floordiv)
    __mod__, __rmod__ = _arithmetic(mod)
    __lshift__, __rlshift__ = _arithmetic(operator.lshift)
    __rshift__, __rrshift__ = _arithmetic(operator.rshift)
    __and__, __rand__ = _arithmetic(operator.and_)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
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
        result = function(*map(_value_of, arguments))
        whole = trace.call(function, *[place_of(trace, each) for each in arguments])

        def followed(value: Any, place: int) -> object:
            if type(value) in (int, float):
                return _size(value, place)
            trace.require(place, value)
            return value

        if type(result) is not tuple:
            return followed(result, whole)
        places = [trace.call(getitem, whole, trace.constant(n)) for n in range(len(result))]
        return tuple(map(followed, result, places))

    return cast(_Function, choose)


@untraced
def float_bits(value: float) -> int:
    return int.from_bytes(array("f", [value]), "little")
