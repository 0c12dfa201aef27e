"""Max pooling of contiguous float32 planes. The four lanes are four planes."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from tablab._engine.simd.assembly import Int, integer, repeat, variable, when
from tablab._engine.simd.calls import Call
from tablab._engine.simd.lanes import Lanes, bits, lanes, where
from tablab._engine.simd.loops import quads


class _Axis(NamedTuple):
    kernel: Int
    stride: Int
    origin: Int
    spacing: Int
    outputs: Int
    size: Int


def max_pool(call: Call, rank: int) -> None:
    """(numbers, images, values, indices)

    The numbers are the count of planes, the bytes in one and in its result, and then each axis.
    """
    read = call.integers()
    images, values, indices = call.array(), call.array(), call.array()
    planes, plane_bytes, result_bytes = read(), read(), read()
    axes = [_Axis(*[read() for _ in _Axis._fields]) for _ in range(rank)]
    for quad in quads(planes):
        written = variable(0)
        for corner in _corners(axes):
            best, winner = Lanes.computed(lanes(-math.inf)), Lanes.computed(bits(-1))
            for place in _taps(axes, corner, integer(0)):
                item = quad.load(images + place * 4, plane_bytes)
                wins = (item > best) | item.differs(item) | winner >> 31
                best.set(where(wins, item, best))
                winner.set(where(wins, bits(place), winner))
            quad.store(best, values + written, result_bytes)
            quad.store(where(winner >> 31, 0, winner), indices + written, result_bytes)
            written.set(written + 4)


def _corners(axes: Sequence[_Axis]) -> Iterator[list[Int]]:
    if not axes:
        yield []
        return
    for output in repeat(axes[0].outputs):
        start = axes[0].origin + output * axes[0].stride
        for rest in _corners(axes[1:]):
            yield [start, *rest]


def _taps(axes: Sequence[_Axis], corner: Sequence[Int], outer: Int) -> Iterator[Int]:
    """The index in the plane of each tap that is not in the padding."""
    if not axes:
        yield outer
        return
    for tap in repeat(axes[0].kernel):
        place = corner[0] + tap * axes[0].spacing
        with when(place < axes[0].size):
            yield from _taps(axes[1:], corner[1:], outer * axes[0].size + place)
