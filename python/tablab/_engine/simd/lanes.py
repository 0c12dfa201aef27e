"""Stand-ins for WebAssembly's vectors. NumPy's functions take them too, so its formulas serve."""

from __future__ import annotations

import ctypes
import functools
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Self

from tablab._engine.simd.assembly import VECTOR, Int, Value, at, emit, integer, unsigned

# Whether the browser has relaxed SIMD, which multiplies and adds in one step.
is_relaxed = False

_LOAD_TO_ALL = {1: 0x07, 4: 0x09, 8: 0x0A}
_LOAD_LANE = {1: 0x54, 4: 0x56, 8: 0x57}
_STORE_LANE = {1: 0x58, 4: 0x5A, 8: 0x5B}
_ONE = 0x3F800000


@functools.cache
def instruction(number: int) -> bytes:
    return b"\xfd" + unsigned(number)


class Vector(Value):
    """Sixteen bytes. A lane's place is given in bytes."""

    TYPE = VECTOR

    @classmethod
    def load(cls, address: Int, offset: int = 0) -> Self:
        return cls.computed(address, instruction(0x00) + at(offset))

    @classmethod
    def load_to_all(cls, address: Int, size: int = 4) -> Self:
        return cls.computed(address, instruction(_LOAD_TO_ALL[size]) + at(0))

    def with_lane(self, place: int, address: Int, size: int = 4) -> Self:
        return self.computed(
            address, self, instruction(_LOAD_LANE[size]) + at(0) + bytes([place // size])
        )

    def store(self, address: Int, offset: int = 0) -> None:
        emit(address, self, instruction(0x0B) + at(offset))

    def store_lane(self, place: int, address: Int, size: int = 4) -> None:
        emit(address, self, instruction(_STORE_LANE[size]) + at(0) + bytes([place // size]))

    def shuffled(self, *words: int, other: Vector | None = None) -> Self:
        """Words 4 to 7 are the other's."""
        chosen = bytes(4 * word + byte for word in words for byte in range(4))
        return self.computed(self, self if other is None else other, instruction(0x0D) + chosen)


def _unary(number: int) -> Callable[[Lanes], Lanes]:
    return lambda x: Lanes.computed(x, instruction(number))


def _binary(number: int) -> Callable[[Lanes | float, Lanes | float], Lanes]:
    return lambda a, b: Lanes.computed(lanes(a), lanes(b), instruction(number))


def _reflected(number: int) -> Callable[[Lanes, float], Lanes]:
    return lambda a, b: _binary(number)(b, a)


def _comparison(number: int) -> Callable[[Lanes | float, Lanes | float], Mask]:
    return lambda a, b: Mask.computed(lanes(a), lanes(b), instruction(number))


def _on_bits(number: int) -> Callable[[Lanes, Lanes | int], Lanes]:
    return lambda a, b: Lanes.computed(a, bits(b), instruction(number))


def _shift(number: int) -> Callable[[Lanes, int], Lanes]:
    return lambda x, places: Lanes.computed(x, integer(places), instruction(number))


class Lanes(Vector):
    """Four float32 values, or their bits."""

    __add__ = __radd__ = _binary(0xE4)
    __mul__ = __rmul__ = _binary(0xE6)
    __sub__, __rsub__ = _binary(0xE5), _reflected(0xE5)
    __truediv__, __rtruediv__ = _binary(0xE7), _reflected(0xE7)
    __abs__, __neg__, sqrt = _unary(0xE0), _unary(0xE1), _unary(0xE3)
    __eq__, __ne__ = _comparison(0x41), _comparison(0x42)  # type: ignore[assignment]
    equals, differs = _comparison(0x41), _comparison(0x42)
    __lt__, __gt__ = _comparison(0x43), _comparison(0x44)
    __le__, __ge__ = _comparison(0x45), _comparison(0x46)
    # A NaN stays, and a bound of NaN does nothing.
    at_most, at_least = _binary(0xEA), _binary(0xEB)
    __and__, __or__, __xor__ = _on_bits(0x4E), _on_bits(0x50), _on_bits(0x51)
    plus_bits, minus_bits, from_integer = _on_bits(0xAE), _on_bits(0xB1), _unary(0xFA)
    # `>>` fills the gap with the sign bit, and `shifted_down` with zeros.
    __lshift__, __rshift__, shifted_down = _shift(0xAB), _shift(0xAC), _shift(0xAD)

    def widened(self) -> tuple[Doubles, Doubles]:
        low, high = (
            Doubles.computed(half, instruction(0x5F)) for half in (self, self.shuffled(2, 3, 2, 3))
        )
        return low, high

    def __array_ufunc__(self, ufunc: Callable[..., object], _: str, *inputs: Lanes) -> Lanes:
        return self.__array_function__(ufunc, (), inputs, {})

    def __array_function__(
        self, function: Callable[..., object], _: object, inputs: Sequence[Lanes], options: object
    ) -> Lanes:
        if options or function.__name__ not in NUMPY_FORMS:
            raise TypeError(f"{function.__name__} has no SIMD form")
        return NUMPY_FORMS[function.__name__](*inputs)


class Mask(Lanes):
    """In each lane, all bits are set or none is."""

    def __or__(self, other: Lanes | int) -> Mask:
        return Mask(super().__or__(other).code)

    def as_numbers(self) -> Lanes:
        return self & _ONE


class Doubles(Vector):
    """Two float64 values."""

    def __add__(self, other: Doubles) -> Doubles:
        return Doubles.computed(self, other, instruction(0xF0))

    def __mul__(self, other: Doubles) -> Doubles:
        return Doubles.computed(self, other, instruction(0xF2))

    def __truediv__(self, other: Doubles) -> Doubles:
        return Doubles.computed(self, other, instruction(0xF3))

    def narrowed(self) -> Lanes:
        """In the first two lanes."""
        return Lanes.computed(self, instruction(0x5E))


def lanes(value: Lanes | float) -> Lanes:
    return value if isinstance(value, Lanes) else Lanes(_constant(ctypes.c_float(value)))


def bits(value: Lanes | Int | int) -> Lanes:
    if isinstance(value, Int):
        return Lanes.computed(value, instruction(0x11))
    return value if isinstance(value, Lanes) else Lanes(_constant(ctypes.c_uint32(value)))


def doubles(value: float) -> Doubles:
    return Doubles(_constant(ctypes.c_double(value)))


def first_lanes(count: Int) -> Mask:
    places = instruction(0x0C) + struct.pack("<4i", 0, 1, 2, 3)
    return Mask.computed(places, bits(count), instruction(0x39))


def where(mask: Lanes, chosen: Lanes | float, other: Lanes | float) -> Lanes:
    if isinstance(chosen, int) and chosen == 0:
        return Lanes.computed(lanes(other), mask, instruction(0x4F))
    select = instruction(0x10B if is_relaxed else 0x52)
    return Lanes.computed(lanes(chosen), lanes(other), mask, select)


def multiply_add(a: Lanes, b: Lanes | float, c: Lanes | float) -> Lanes:
    return Lanes.computed(a, lanes(b), lanes(c), instruction(0x105)) if is_relaxed else a * b + c


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """The constant comes first. Pairs of terms are independent, so the processor overlaps them."""
    pairs = zip(coefficients[::2], [*coefficients[1::2], 0], strict=False)
    terms = [multiply_add(x, high, low) if high else lanes(low) for low, high in pairs]
    square = x * x
    return functools.reduce(lambda total, term: multiply_add(total, square, term), reversed(terms))


def maximum(a: Lanes | float, b: Lanes | float) -> Lanes:
    larger = lanes(a).at_least(b)
    return larger if isinstance(b, int) else where(lanes(b).differs(b), b, larger)


def minimum(a: Lanes | float, b: Lanes | float) -> Lanes:
    return where(lanes(b).differs(b), b, lanes(a).at_most(b))


# By the name of NumPy's function.
NUMPY_FORMS: dict[str, Callable[..., Lanes]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "absolute": abs,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "less": operator.lt,
    "less_equal": operator.le,
    "greater": operator.gt,
    "greater_equal": operator.ge,
    "isnan": lambda x: x != x,
    "isinf": lambda x: abs(x) == float("inf"),
    "isfinite": lambda x: abs(x) < float("inf"),
    "square": lambda x: x * x,
    "sqrt": Lanes.sqrt,
    "ceil": _unary(0x67),
    "floor": _unary(0x68),
    "trunc": _unary(0x69),
    "round": _unary(0x6A),
    "maximum": maximum,
    "minimum": minimum,
    "clip": lambda x, low, high: minimum(maximum(x, low), high),
    "where": lambda test, a, b: where(test if isinstance(test, Mask) else test != 0, a, b),
}


def _constant(value: ctypes.c_float | ctypes.c_uint32 | ctypes.c_double) -> bytes:
    return _from_memory(bytes(value))[0]


@functools.cache
def _from_memory(data: bytes) -> tuple[bytes, object]:
    """A load, since a browser builds a literal vector anew in each turn of a loop."""
    kept = ctypes.create_string_buffer(data)
    load = instruction(_LOAD_TO_ALL[len(data)]) + at(ctypes.addressof(kept))
    return integer(0).code + load, kept
