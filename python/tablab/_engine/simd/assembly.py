"""Writes a WebAssembly function by running a Python function on stand-ins for its values.

Each operation appends an instruction, and puts its result in a new local variable. The body of a
`for` over `repeat`, or of a `with when(...)`, runs once here and becomes a loop or a branch.
Instructions go by their numbers in the WebAssembly specification.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Self

I32, F64, VECTOR = b"\x7f", b"\x7c", b"\x7b"
RETURN = b"\x0f"
_GET, _SET, _LOOP, _IF, _AGAIN_IF, _END = b"\x20", b"\x21", b"\3\x40", b"\4\x40", b"\x0d\0", b"\x0b"
_LOADS = {1: b"\x2d", 2: b"\x2f", 4: b"\x28"}
_STORES = {1: b"\x3a", 2: b"\x3b", 4: b"\x36"}
_PARAMETERS = 3


class _Draft:
    """The function that is being written."""

    def __init__(self, result: bytes) -> None:
        self.code: list[bytes] = []
        self.variables: list[bytes] = []
        self.signatures = [_signature(I32 * _PARAMETERS, result)]


_draft: ContextVar[_Draft] = ContextVar("draft")


class Value:
    """`code` puts it on the stack."""

    TYPE = I32

    def __init__(self, code: bytes) -> None:
        self.code = code

    @classmethod
    def computed(cls, *parts: Value | bytes) -> Self:
        variables = _draft.get().variables
        place = unsigned(_PARAMETERS + len(variables))
        variables.append(cls.TYPE)
        emit(*parts, _SET + place)
        return cls(_GET + place)

    def set(self, value: Self) -> None:
        """For a value that was computed, and so has a variable."""
        emit(value, _SET + self.code.removeprefix(_GET))

    def __bool__(self) -> bool:
        raise TypeError("the value is not known until the code runs")


def _operator(instruction: int) -> Callable[[Int, Int | int], Int]:
    return lambda a, b: Int.computed(a, integer(b), bytes([instruction]))


class Int(Value):
    """32 bits: a count, an address or a truth. It compares and divides as one without a sign."""

    __add__, __sub__, __mul__ = _operator(0x6A), _operator(0x6B), _operator(0x6C)
    __floordiv__, __mod__ = _operator(0x6E), _operator(0x70)
    __and__, __or__, sign_shifted = _operator(0x71), _operator(0x72), _operator(0x75)
    equals, differs = _operator(0x46), _operator(0x47)
    __lt__, __ge__ = _operator(0x49), _operator(0x4F)

    def at_most(self, bound: Int | int) -> Int:
        return Int.computed(self, integer(bound), self < bound, b"\x1b")

    def load(self, offset: int = 0, size: int = 4) -> Int:
        return Int.computed(self, _LOADS[size] + at(offset))

    def store(self, value: Int | int, offset: int = 0, size: int = 4) -> None:
        emit(self, integer(value), _STORES[size] + at(offset))


def integer(value: Int | int) -> Int:
    return (
        value if isinstance(value, Int) else Int(b"\x41" + _signed((value + 2**31) % 2**32 - 2**31))
    )


def variable(start: Int | int) -> Int:
    return Int.computed(integer(start))


def emit(*parts: Value | bytes) -> None:
    _draft.get().code += [part if isinstance(part, bytes) else part.code for part in parts]


@contextmanager
def when(condition: Int) -> Iterator[None]:
    emit(condition, _IF)
    yield
    emit(_END)


def repeat(stop: Int | int, step: int = 1) -> Iterator[Int]:
    """Counts from 0. `stop` must be a multiple of the step."""
    turn = variable(0)
    with when(integer(stop)):
        emit(_LOOP)
        yield turn
        turn.set(turn + step)
        emit(turn.differs(stop), _AGAIN_IF + _END)


def called(pointer: int, *arguments: Int | int, result: bytes) -> bytes:
    """The code that calls a C function."""
    signatures = _draft.get().signatures
    signatures.append(_signature(I32 * len(arguments), result))
    pushed = b"".join(integer(each).code for each in (*arguments, pointer))
    return pushed + b"\x11" + unsigned(len(signatures) - 1) + b"\0"


def module(write: Callable[[Int, Int, Int], None], result: bytes = b"") -> bytes:
    """It exports the function as `run`, and imports Python's memory and table of functions."""
    draft = _Draft(result)
    outer = _draft.set(draft)
    try:
        write(*[Int(_GET + bytes([place])) for place in range(_PARAMETERS)])
    finally:
        _draft.reset(outer)
    body = _listed([b"\1" + kind for kind in draft.variables]) + b"".join(draft.code) + _END
    imports = _sized(b"memory") + b"\2\0\0", _sized(b"table") + b"\1\x70\0\0"
    sections = {
        1: draft.signatures,
        2: [_sized(b"python") + each for each in imports],
        3: [b"\0"],  # the function's signature
        7: [_sized(b"run") + b"\0\0"],
        10: [_sized(body)],
    }
    listed = (bytes([kind]) + _sized(_listed(entries)) for kind, entries in sections.items())
    return b"\0asm\1\0\0\0" + b"".join(listed)


def at(offset: int) -> bytes:
    """What follows a load or a store: no promise of alignment, and an offset."""
    return b"\0" + unsigned(offset)


def unsigned(number: int) -> bytes:
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + unsigned(high) if high else bytes([low])


def _signed(number: int) -> bytes:
    low = number & 0x7F
    return bytes([low]) if -64 <= number < 64 else bytes([low | 0x80]) + _signed(number >> 7)


def _signature(parameters: bytes, result: bytes) -> bytes:
    return b"\x60" + _sized(parameters) + _sized(result)


def _sized(data: bytes) -> bytes:
    return unsigned(len(data)) + data


def _listed(entries: list[bytes]) -> bytes:
    return unsigned(len(entries)) + b"".join(entries)
