"""Integer index arithmetic that simplifies itself, so that most of it never reaches the shader."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from tablab.sim._trace.node import Shape


class Variable(NamedTuple):
    """An i32 of the shader, and the range that it stays in."""

    name: str
    low: int
    high: int


class Index(NamedTuple):
    """`offset` plus a multiple of each variable."""

    offset: int
    terms: tuple[tuple[Variable, int], ...] = ()

    @property
    def low(self) -> int:
        return self.offset + sum(min(k * v.low, k * v.high) for v, k in self.terms)

    @property
    def high(self) -> int:
        return self.offset + sum(max(k * v.low, k * v.high) for v, k in self.terms)

    def affine(self, factor: int, offset: int) -> Index:
        terms = tuple((v, k * factor) for v, k in self.terms if factor)
        return Index(self.offset * factor + offset, terms)

    def plus(self, other: Index) -> Index:
        factors = dict(self.terms)
        for variable, factor in other.terms:
            factors[variable] = factors.get(variable, 0) + factor
        return Index(self.offset + other.offset, tuple(sorted(t for t in factors.items() if t[1])))

    def __str__(self) -> str:
        parts = [v.name if k == 1 else f"{v.name} * {k}" for v, k in self.terms]
        return " + ".join([*parts, str(self.offset)] if self.offset or not parts else parts)


def variable(name: str, low: int, high: int) -> Index:
    return Index(low) if low == high else Index(0, ((Variable(name, low, high), 1),))


def ravel(coordinates: Sequence[Index], shape: Shape) -> Index:
    flat = Index(0)
    for coordinate, size in zip(coordinates, shape, strict=True):
        flat = flat.affine(size, 0).plus(coordinate)
    return flat


class Indexer:
    """The operations that may need a new variable. `bind` names an expression."""

    def __init__(self, bind: Callable[[str], str]) -> None:
        self._bind = bind

    def divide(self, index: Index, divisor: int) -> tuple[Index, Index]:
        whole = Index(0, tuple((v, k // divisor) for v, k in index.terms if k % divisor == 0))
        rest = Index(index.offset, tuple((v, k) for v, k in index.terms if k % divisor))
        carry = rest.low // divisor
        whole, rest = whole.affine(1, carry), rest.affine(1, -carry * divisor)
        if rest.high < divisor:
            return whole, rest
        quotient = self._variable(f"i32(u32({rest}) / {divisor}u)", 0, rest.high // divisor)
        return whole.plus(quotient), self._variable(
            f"i32(u32({rest}) % {divisor}u)", 0, divisor - 1
        )

    def unravel(self, flat: Index, shape: Shape) -> tuple[Index, ...]:
        coordinates = []
        for size in reversed(shape[1:]):
            flat, coordinate = self.divide(flat, size)
            coordinates.append(coordinate)
        return (flat, *reversed(coordinates)) if shape else ()

    def clamp(self, index: Index, size: int) -> Index:
        if index.low >= 0 and index.high < size:
            return index
        low, high = (min(max(end, 0), size - 1) for end in (index.low, index.high))
        return self._variable(f"clamp({index}, 0, {size - 1})", low, high)

    def wrap(self, index: Index, size: int) -> Index:
        """For an index that is at most one `size` below zero."""
        if index.low >= 0 or index.high < 0:
            return index.affine(1, size if index.high < 0 else 0)
        return self._variable(f"{index} + select(0, {size}, {index} < 0)", 0, size - 1)

    def _variable(self, expression: str, low: int, high: int) -> Index:
        return variable(self._bind(expression) if low < high else "", low, high)
