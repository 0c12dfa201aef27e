"""The tracer's nodes as the primitives of `tablab._algorithms`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
from numpy.typing import NDArray

from tablab._algorithms.numpy_api.joining import framed
from tablab._algorithms.numpy_api.primitives import NumpyPrimitives, count_of
from tablab.sim._trace import build
from tablab.sim._trace.array import Traced, apply, traced, varies
from tablab.sim._trace.node import literal


class _TracedPrimitives(NumpyPrimitives[Traced]):
    def asarray(self, a: object) -> Traced:
        return traced(a)

    def apply(self, name: str, *operands: Traced | float) -> Traced:
        return apply(name, *operands)

    def as_inexact(self, a: object) -> Traced:
        array = traced(a)
        return Traced(build.retyped(array.node, False)) if array.node.is_whole else array

    def promoted(self, *operands: object) -> list[Traced]:
        arrays = [traced(each) for each in operands]
        widest = min((each.node for each in arrays), key=lambda node: node.is_whole + node.is_bool)
        return [self.cast(each, Traced(widest)) for each in arrays]

    def filled(self, shape: Sequence[int], value: object, like: Traced) -> Traced:
        return self.broadcast(self.cast(traced(value), like), shape)

    def read(self, flag: Traced) -> bool | None:
        return None if varies(flag) else bool(flag)

    def may_be_infinite(self, a: Traced) -> bool:
        return varies(a) or bool(np.isinf(a.node.detail).any())

    def is_complex(self, a: Traced) -> bool:
        return False

    def is_bool(self, a: Traced) -> bool:
        return a.node.is_bool

    def cast(self, a: Traced, like: Traced) -> Traced:
        node = build.cast(a.node, like.node)
        return a if node is a.node else Traced(node)

    def permute(self, a: Traced, axes: Sequence[int]) -> Traced:
        return a.transpose(axes)

    def broadcast(self, a: Traced, shape: Sequence[int]) -> Traced:
        return Traced(build.broadcast(a.node, tuple(shape)))

    def diagonal(self, a: Traced, first: int, second: int) -> Traced:
        others, size = [n for n in range(a.ndim) if n not in (first, second)], a.shape[first]
        squares = self.permute(a, [*others, first, second])
        return squares.reshaped_view((*squares.shape[:-2], size * size))[..., :: size + 1]

    def concat(self, parts: Sequence[Traced], axis: int) -> Traced:
        return Traced(build.concat([part.node for part in parts], axis))

    def take(self, a: Traced, places: NDArray[np.intp], axis: int) -> Traced:
        # Runs of neighbours become slices, for which a shader needs no table.
        runs = np.split(places, np.flatnonzero(np.diff(places) != 1) + 1)
        return self.concat([self.narrow(a, axis, int(run[0]), len(run)) for run in runs], axis)

    def sum(self, a: Traced, axes: Sequence[int], keepdims: bool = False) -> Traced:
        return Traced(build.reduce("add", a.node, axes, keepdims))

    def mean(self, a: Traced, axes: Sequence[int], keepdims: bool) -> Traced:
        return apply("divide", self.sum(a, axes, keepdims), count_of(a, axes))

    def extreme(self, name: str, a: Traced, axes: Sequence[int], keepdims: bool) -> Traced:
        return Traced(build.reduce(name, a.node, axes, keepdims))

    def slide(self, signal: Traced, taps: Traced, margins: tuple[int, int]) -> Traced:
        signal = framed(self, signal, [margins], 0)
        count = signal.size - taps.size + 1
        terms: list[Traced] = [
            tap * signal[start : start + count] for start, tap in enumerate(taps)
        ]
        return reduce(partial(apply, "add"), terms)

    def where(self, mask: Traced, a: Traced | float, b: Traced | float) -> Traced:
        return apply("where", mask, a, b)

    # Places are literals, and so part of the program, where other numbers are its data.
    def full(self, beside: Traced, shape: Sequence[int], value: int) -> Traced:
        return self.broadcast(Traced(literal(value)), shape)

    def advance(self, places: Traced, step: Traced | int, limit: int) -> Traced:
        moved = places + (step if isinstance(step, Traced) else Traced(literal(step)))
        return apply("minimum", moved, Traced(literal(limit)))

    def gather(self, table: Traced, places: Traced) -> Traced:
        return Traced(build.take(table.node, places.node))

    def rotate(self, a: Traced, axis: int, shift: int) -> Traced:
        return Traced(build.roll(a.node, shift, axis))


TRACED = _TracedPrimitives()
