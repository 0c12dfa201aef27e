"""Stand-ins for sizes, which note what a function does with them so that it can be replayed.

Arithmetic gives another stand-in and a line of Python. Whatever reveals a value, such as a
comparison or `range`, gives its usual answer and a guard, which the replay must pass too. The one
exception is hashing, by which the caches tell stand-ins from numbers. So traced code may not look
for a size in a set or a dict of its own.
"""

from __future__ import annotations

import operator
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_PLAIN = (int, bool, float)


class _Line(NamedTuple):
    """It gives the `target` a value. With none, it is a guard."""

    target: str
    text: str
    uses: tuple[str, ...]


class Trace:
    def __init__(self) -> None:
        self._lines: list[_Line] = []
        self._known: dict[str, Any] = {}
        self._names: dict[str, object] = {}

    def name_of(self, value: object) -> str:
        """What the replay calls a stand-in, or any other object."""
        if type(value) is Size:
            return value.name
        if type(value) is int:
            return str(value) if value >= 0 else f"({value})"
        name = f"c{id(value)}"
        self._names[name] = value
        return name

    def variable(self, text: str, *uses: str) -> str:
        self._lines.append(_Line(name := f"v{len(self._lines)}", text, uses))
        return name

    def size(self, value: Any, text: str, *uses: str) -> Size:
        if text not in self._known:
            self._known[text] = Size(self, value, self.variable(text, *uses))
        return cast(Size, self._known[text])

    def require(self, condition: str, *uses: str) -> None:
        if condition not in self._known:
            self._known[condition] = True
            self._lines.append(_Line("", condition, uses))

    def replay(self, parameters: Sequence[str], result: str) -> Callable[..., Any]:
        """A function that gives the variable `result`, or NotImplemented if a guard fails."""
        needed, lines = {result}, [f"return {result}"]
        for target, text, uses in reversed(self._lines):
            if not target or target in needed:
                needed.update(uses)
                lines.append(f"{target} = {text}" if target else f"if not ({text}): return no")
        lines.append(f"def replay({', '.join(parameters)}):")
        names: dict[str, Any] = {"no": NotImplemented, **self._names}
        exec("\n ".join(reversed(lines)), names)
        return cast(Callable[..., Any], names["replay"])


current: Trace | None = None


@contextmanager
def tracing() -> Iterator[Trace]:
    global current
    try:
        current = Trace()
        yield current
    finally:
        current = None


def _arithmetic(function: Callable[[Any, Any], Any], sign: str) -> tuple[Any, Any]:
    def forward(first: Any, second: Any) -> Any:
        return _combine(function, sign, first, second, first)

    def reflected(second: Any, first: Any) -> Any:
        return _combine(function, sign, first, second, second)

    return forward, reflected


def _combine(function: Callable[..., Any], sign: str, first: Any, second: Any, own: Size) -> Any:
    other = second if own is first else first
    if type(other) is not Size and type(other) not in _PLAIN:
        return NotImplemented
    trace, value = own.live_trace(), function(own_value(first), own_value(second))
    if type(other) is int and type(value) is int:
        if (other, sign) in ((0, "+"), (1, "*")) or (second is other == 1 and sign == "//"):
            return own
        if other == 0 and sign == "*":
            return 0
    names = [trace.name_of(first), trace.name_of(second)]
    if grows := sign in ("+", "*"):
        names.sort()
    result = trace.size(value, f" {sign} ".join(names), *names)
    if grows and own.is_several and (other.is_several if type(other) is Size else other >= 1):
        result.is_several = True
    return result


def _comparison(function: Callable[[Any, Any], bool], sign: str) -> Any:
    def compare(size: Size, other: Any) -> Any:
        if size.trace is not current or (type(other) is not Size and type(other) not in _PLAIN):
            return NotImplemented
        trace, answer = size.trace, function(size.value, own_value(other))
        names = size.name, trace.name_of(other)
        if names[0] != names[1] and not (size.is_several and type(other) is int and other < 2):
            condition = f" {sign} ".join(names)
            trace.require(condition if answer else f"not {condition}", *names)
            is_same = sign in ("==", "!=") and answer == (sign == "==")
            if is_same and type(other) is Size and type(size.value) is type(other.value) is int:
                # What is computed from either is then computed once.
                size.name = other.name = min(names)
        return answer

    return compare


class Size:
    """An int or a float. `is_several` says that the guards keep it at 2 or more."""

    __slots__ = ("is_several", "name", "trace", "value")

    def __init__(self, trace: Trace, value: Any, name: str) -> None:
        self.trace = trace
        self.value = value
        self.name = name
        self.is_several = False

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.value)

    def live_trace(self) -> Trace:
        if self.trace is not current:
            raise RuntimeError("a stand-in for a size has outlived its trace")
        return self.trace

    def pinned(self) -> Any:
        """The value, which the replay then insists on."""
        trace = self.live_trace()
        trace.require(f"{self.name} == {trace.name_of(self.value)}", self.name)
        return self.value

    def _derived(self, value: Any, text: str) -> Size:
        return self.live_trace().size(value, text.format(self.name), self.name)

    def bit_length(self) -> Size:
        return self._derived(self.value.bit_length(), "{}.bit_length()")

    def __neg__(self) -> Size:
        return self._derived(-self.value, "-{}")

    def __invert__(self) -> Size:
        return self._derived(~self.value, "~{}")

    def __abs__(self) -> Size:
        return self if self.is_several else self._derived(abs(self.value), "abs({})")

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

    __add__, __radd__ = _arithmetic(operator.add, "+")
    __sub__, __rsub__ = _arithmetic(operator.sub, "-")
    __mul__, __rmul__ = _arithmetic(operator.mul, "*")
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv, "/")
    __floordiv__, __rfloordiv__ = _arithmetic(operator.floordiv, "//")
    __mod__, __rmod__ = _arithmetic(operator.mod, "%")
    __lshift__, __rlshift__ = _arithmetic(operator.lshift, "<<")
    __rshift__, __rrshift__ = _arithmetic(operator.rshift, ">>")
    __and__, __rand__ = _arithmetic(operator.and_, "&")
    __eq__, __ne__ = _comparison(operator.eq, "=="), _comparison(operator.ne, "!=")
    __lt__, __le__ = _comparison(operator.lt, "<"), _comparison(operator.le, "<=")
    __gt__, __ge__ = _comparison(operator.gt, ">"), _comparison(operator.ge, ">=")


def own_value(value: Any) -> Any:
    return value.value if type(value) is Size else value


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
    """For a choice with many branches: the replay calls it, and so needs no guard for each.

    It gives a number or a tuple. Numbers become stand-ins, and anything else must stay the same.
    """

    @wraps(function)
    def call(*arguments: Any) -> Any:
        trace = current
        if trace is None or not are_among(arguments):
            return function(*arguments)
        result = function(*map(own_value, arguments))
        names = list(map(trace.name_of, arguments))
        whole = trace.variable(f"{trace.name_of(function)}({', '.join(names)})", *names)

        def followed(value: object, text: str) -> object:
            if type(value) in (int, float):
                return trace.size(value, text, whole)
            trace.require(f"{text} == {trace.name_of(value)}", whole)
            return value

        if type(result) is not tuple:
            return followed(result, whole)
        return tuple([followed(each, f"{whole}[{place}]") for place, each in enumerate(result)])

    return cast(_Function, call)


@untraced
def float_bits(value: float) -> int:
    return int.from_bytes(array("f", [value]), "little")
