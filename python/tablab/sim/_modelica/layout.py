"""Where the solver's state array holds each Modelica variable."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from tablab.sim._modelica import terms
from tablab.sim._modelica.evaluate import Values
from tablab.sim._modelica.terms import Read, Variable
from tablab.sim._trace import build, indexing
from tablab.sim._trace.node import Array, Node, Shape


def marked(variable: Variable, mask: Array) -> Read:
    """The elements that a flat mask marks, as slices if they form a box."""
    if not variable.shape:
        return terms.read(variable)
    places = np.nonzero(mask.reshape(variable.shape))
    box = [(int(np.ptp(each)) + 1, int(each.min())) for each in places]
    if math.prod(size for size, _ in box) == len(places[0]):
        return terms.read(variable, [terms.counter(*side) for side in box])
    axes = terms.counter(len(places[0])).axes
    return terms.read(variable, [terms.constant(each, axes) for each in places])


class Layout:
    """Parts of one shape are stacked. Otherwise they lie flat, one after another."""

    def __init__(self, parts: Sequence[Read]) -> None:
        self.parts = parts
        self._shapes = [terms.sizes(part.axes) for part in parts]
        self._starts = [0, *accumulate(map(math.prod, self._shapes))]
        self._is_stacked = len(set(self._shapes)) == 1
        self.size = self._starts[-1]
        self.shape: Shape = (len(parts), *self._shapes[0]) if self._is_stacked else (self.size,)

    def pack(self, nodes: Sequence[Node]) -> Node:
        if self._is_stacked:
            return build.stack(nodes)
        return build.concat([build.reshape(node, (node.size,)) for node in nodes], 0)

    def unpack(self, state: Node) -> list[Node]:
        if self._is_stacked:
            return [indexing.read(state, (i,)) for i in range(len(self.parts))]
        return [
            build.reshape(indexing.read(state, (slice(start, end),)), shape)
            for start, end, shape in zip(self._starts, self._starts[1:], self._shapes, strict=False)
        ]

    def state_of(self, values: Values) -> Node:
        return self.pack([values.read(part) for part in self.parts])

    def positions(self, variable: Variable) -> Array:
        """In the flat state, or -1 for the elements that are not there."""
        found = np.full(variable.size, -1)
        for part, start, end in zip(self.parts, self._starts, self._starts[1:], strict=False):
            if part.variable is variable:
                found[part.positions.ravel()] = np.arange(start, end)
        return found.reshape(variable.shape)

    def row_of(self, variable: Variable) -> int | None:
        """The entry of the state's first axis that is exactly this variable."""
        for i, part in enumerate(self.parts if self._is_stacked else ()):
            if part.variable is variable and self._shapes[i] == variable.shape:
                return i if np.all(np.diff(part.positions.ravel()) == 1) else None
        return None

    def labels(self) -> list[str]:
        """For the state's first axis."""
        if len(self.shape) > 1:
            return [part.variable.name for part in self.parts]
        return [part.variable.label(i) for part in self.parts for i in part.positions.flat]
