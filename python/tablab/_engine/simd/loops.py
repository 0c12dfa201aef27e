"""Loops over strided arrays. Sizes and strides are data, so one kernel serves many shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from tablab._engine.layout import Shape
from tablab._engine.simd.assembly import Int, repeat, variable, when
from tablab._engine.simd.lanes import Lanes, bits, first_lanes, where

# In bytes. Code is made for a stride that is an `int`.
Stride = Int | int
# A longer stride along a row is data.
_LONGEST_FIXED_STRIDE = 8


class Nest(NamedTuple):
    """What a kernel's code depends on: how many loops go around a row, and strides along it."""

    depth: int
    strides: tuple[int | None, ...]


class Row(NamedTuple):
    length: Int
    addresses: list[Int]
    strides: list[Stride]


def plan(shape: Shape, strides: Sequence[Shape], order: Sequence[int]) -> tuple[Nest, list[int]]:
    """The loops that visit arrays with these strides in bytes, and the numbers that `rows` reads.

    `order` lists the dimensions from outermost to innermost.
    """
    loops: list[list[int]] = []
    for dim in order:
        size, steps = shape[dim], [each[dim] for each in strides]
        if loops and loops[-1][1:] == [size * step for step in steps]:
            loops[-1] = [loops[-1][0] * size, *steps]
        elif size != 1:
            loops.append([size, *steps])
    # One idle loop costs less than another kernel.
    loops = [[1] + [0] * len(strides)] * (2 - len(loops)) + loops
    fixed = [step if 0 <= step <= _LONGEST_FIXED_STRIDE else None for step in loops[-1][1:]]
    return Nest(len(loops) - 1, tuple(fixed)), [number for loop in loops for number in loop]


def rows(nest: Nest, read: Callable[[], Int]) -> Callable[[list[Int]], Iterator[Row]]:
    """Reads a plan's numbers. The result loops over the rows of the arrays at given addresses."""
    *outer, (length, *steps) = [
        [read() for _ in range(1 + len(nest.strides))] for _ in range(nest.depth + 1)
    ]
    strides = [a if b is None else b for a, b in zip(steps, nest.strides, strict=True)]

    def visit(starts: list[Int], depth: int = 0) -> Iterator[Row]:
        if depth == nest.depth:
            yield Row(length, starts, strides)
            return
        addresses = [variable(start) for start in starts]
        for _ in repeat(outer[depth][0]):
            yield from visit(addresses, depth + 1)
            for address, step in zip(addresses, outer[depth][1:], strict=True):
                address.set(address + step)

    return visit


class Quad:
    """Four neighbours in a row. If only `count` remain, the last one fills the other lanes."""

    def __init__(self, first: Int, count: Int | None = None) -> None:
        self.first = first
        self._count = count
        self._last = None if count is None else count - 1

    def places(self, row: Int, stride: Stride) -> list[Int]:
        start, last = row + self.first * stride, self._last
        if last is None:
            return [
                start,
                start + stride,
                start + stride + stride,
                start + stride + stride + stride,
            ]
        return [start, *(start + last.at_most(lane) * stride for lane in (1, 2, 3))]

    def load(self, row: Int, stride: Stride = 4) -> Lanes:
        if stride == 0:
            return Lanes.load_to_all(row)
        if stride == 4 and self._count is None:
            return Lanes.load(row + self.first * 4)
        first, *others = self.places(row, stride)
        value = Lanes.load_to_all(first)
        for lane, place in enumerate(others, 1):
            value = value.with_lane(4 * lane, place)
        return value

    def store(self, value: Lanes, row: Int, stride: Stride = 4) -> None:
        if stride == 4 and self._count is None:
            value.store(row + self.first * 4)
            return
        for lane, place in enumerate(self.places(row, stride)):
            value.store_lane(4 * lane, place)

    def load_bytes(self, row: Int, stride: Stride) -> Lanes:
        value = bits(0)
        for lane, place in enumerate(self.places(row, stride)):
            value = value.with_lane(4 * lane, place, 1)
        return value.from_integer()

    def store_truths(self, value: Lanes, row: Int, stride: Stride) -> None:
        truths = value.differs(0) & 1
        for lane, place in enumerate(self.places(row, stride)):
            truths.store_lane(4 * lane, place, 1)

    def once(self, value: Lanes) -> Lanes:
        """With zeros for the repeats, as a sum needs."""
        return value if self._count is None else where(first_lanes(self._count), value, 0)


def quads(length: Int) -> Iterator[Quad]:
    """The body is written twice: for the whole quads, and for what remains."""
    whole, rest = length & -4, length & 3
    for first in repeat(whole, 4):
        yield Quad(first)
    with when(rest):
        yield Quad(whole, rest)
