"""Turns a Python function of float32 values into a WebAssembly loop that does four at a time."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable, Sequence

_VECTOR, _I32 = b"\x7b", b"\x7f"
_GET, _SET, _TEE, _END = b"\x20", b"\x21", b"\x22", b"\x0b"
_SOURCE, _TARGET, _SOURCE_END = range(3)
_PARAMETERS = 3
# The numbers of vector instructions, from the WebAssembly specification.
_LOAD, _LOAD_TO_ALL, _STORE = 0x00, 0x09, 0x0B
_EQUAL, _LESS, _AND, _XOR, _SELECT = 0x41, 0x43, 0x4E, 0x51, 0x52
_SHIFT_LEFT, _SHIFT_RIGHT, _ADD_BITS, _SUBTRACT_BITS = 0xAB, 0xAC, 0xAE, 0xB1
_ABSOLUTE, _NEGATE, _ADD, _SUBTRACT, _MULTIPLY, _DIVIDE = 0xE0, 0xE1, 0xE4, 0xE5, 0xE6, 0xE7
_AT_MOST, _FROM_INTEGER = 0xEA, 0xFA


class Lanes:
    """Four values. An `int` operand stands for those bits, and a `float` for that number."""

    def __init__(self, instruction: int, *operands: Operand, before: bytes = b"") -> None:
        self.operands = [each if isinstance(each, Lanes) else _constant(each) for each in operands]
        self.code = before + b"\xfd" + _unsigned(instruction)

    def __add__(self, other: Lanes | float) -> Lanes:
        return Lanes(_ADD, self, _number(other))

    def __sub__(self, other: Lanes | float) -> Lanes:
        return Lanes(_SUBTRACT, self, _number(other))

    def __rsub__(self, other: float) -> Lanes:
        return Lanes(_SUBTRACT, float(other), self)

    def __mul__(self, other: Lanes | float) -> Lanes:
        return Lanes(_MULTIPLY, self, _number(other))

    def __truediv__(self, other: Lanes | float) -> Lanes:
        return Lanes(_DIVIDE, self, _number(other))

    def __rtruediv__(self, other: float) -> Lanes:
        return Lanes(_DIVIDE, float(other), self)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Lanes:
        return Lanes(_NEGATE, self)

    def __abs__(self) -> Lanes:
        return Lanes(_ABSOLUTE, self)

    def __lt__(self, other: float) -> Lanes:
        return Lanes(_LESS, self, float(other))

    def __gt__(self, other: float) -> Lanes:
        return Lanes(_LESS, float(other), self)

    def equals(self, other: float) -> Lanes:
        return Lanes(_EQUAL, self, float(other))

    def at_most(self, bound: float) -> Lanes:
        """NaN stays."""
        return Lanes(_AT_MOST, self, float(bound))

    def __and__(self, bits: int) -> Lanes:
        return Lanes(_AND, self, bits)

    def __xor__(self, other: Lanes) -> Lanes:
        return Lanes(_XOR, self, other)

    def __lshift__(self, places: int) -> Lanes:
        return Lanes(_SHIFT_LEFT, self, before=bytes([0x41, places]))

    def __rshift__(self, places: int) -> Lanes:
        """The sign bit fills the gap."""
        return Lanes(_SHIFT_RIGHT, self, before=bytes([0x41, places]))

    def plus_bits(self, bits: int) -> Lanes:
        return Lanes(_ADD_BITS, self, bits)

    def minus_bits(self, other: Operand) -> Lanes:
        return Lanes(_SUBTRACT_BITS, self, other)

    def from_integer(self) -> Lanes:
        return Lanes(_FROM_INTEGER, self)


Operand = Lanes | float | int
Formula = Callable[[Lanes], Lanes]


def where(mask: Lanes, chosen: Lanes | float, other: Lanes | float) -> Lanes:
    return Lanes(_SELECT, _number(chosen), _number(other), mask)


def polynomial(x: Lanes, coefficients: Sequence[float]) -> Lanes:
    """The constant comes first. Pairs of terms are independent, so the processor overlaps them."""
    pairs = zip(coefficients[::2], [*coefficients[1::2], 0], strict=False)
    total, *others = reversed([x * high + low if high else _constant(low) for low, high in pairs])
    square = x * x
    for pair in others:
        total = total * square + pair
    return total


def assemble(formula: Formula) -> bytes:
    """A module with `run(source, target, source_end)`, for a positive multiple of 16 bytes."""
    loaded = Lanes(_LOAD, before=_GET + bytes([_SOURCE]))
    loaded.code += b"\0\0"
    places: dict[int, bytes] = {}

    def computed(value: Lanes) -> bytes:
        if id(value) in places:
            return _GET + places[id(value)]
        code = b"".join(map(computed, value.operands)) + value.code
        places[id(value)] = _unsigned(_PARAMETERS + len(places))
        return code + _TEE + places[id(value)]

    def advanced(address: int, keep: bytes) -> bytes:
        return _GET + bytes([address]) + b"\x41\x10\x6a" + keep + bytes([address])  # += 16

    step = _GET + bytes([_TARGET]) + computed(formula(loaded)) + bytes([0xFD, _STORE, 0, 0])
    again = advanced(_SOURCE, _TEE) + _GET + bytes([_SOURCE_END]) + b"\x47\x0d\0"  # ne, br_if
    loop = b"\x03\x40" + step + advanced(_TARGET, _SET) + again + _END
    sections = {
        1: b"\x60" + _sized(_I32 * _PARAMETERS) + b"\0",  # the type
        2: _sized(b"python") + _sized(b"memory") + b"\x02\0\0",  # the import
        3: b"\0",  # the function's type
        7: _sized(b"run") + b"\0\0",  # the export
        10: _sized(b"\x01" + _unsigned(len(places)) + _VECTOR + loop + _END),
    }
    listed = (bytes([kind]) + _sized(b"\x01" + entry) for kind, entry in sections.items())
    return b"\0asm\x01\0\0\0" + b"".join(listed)


def _number(value: Lanes | float) -> Lanes | float:
    return value if isinstance(value, Lanes) else float(value)


def _constant(value: float | int) -> Lanes:
    """From memory, since a browser builds a literal vector anew in each turn of a loop."""
    word = _kept(struct.pack("<I" if isinstance(value, int) else "<f", value))
    constant = Lanes(_LOAD_TO_ALL, before=b"\x41\0")
    constant.code += b"\0" + _unsigned(ctypes.addressof(word))
    return constant


@functools.cache
def _kept(word: bytes) -> ctypes.c_uint32:
    return ctypes.c_uint32.from_buffer_copy(word)


def _sized(data: bytes) -> bytes:
    return _unsigned(len(data)) + data


def _unsigned(number: int) -> bytes:
    low, high = number & 0x7F, number >> 7
    return bytes([low | 0x80]) + _unsigned(high) if high else bytes([low])
