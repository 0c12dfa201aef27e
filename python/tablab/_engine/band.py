"""Sums of neighbours along one dimension on the GPU: the root of average pools and resizing.

The gradient is a sum of the same kind, and so needs no atomics.
"""

from __future__ import annotations

from functools import cached_property
from math import prod

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, elementwise, tape, transfer
from tablab._engine.array import Array
from tablab._engine.dtypes import Values
from tablab._engine.layout import UNALIGNED, Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.steps import RoutineStep

# A thread adds its terms in order, so longer sums are better left to a reduction.
_MOST_TERMS = 128
_WORK_PER_TERM = 20


class Band:
    """Output j sums the inputs from `starts[j]` to before `stops[j]`. Neither may fall as j rises.

    Term n has the weight `weights[n, j]`, and a position past an edge then stands for that edge.
    """

    def __init__(
        self, length: int, starts: Values, stops: Values, weights: Values | None = None
    ) -> None:
        self.length, self.starts, self.stops, self.weights = length, starts, stops, weights
        self.widest = int((stops - starts).max(initial=0))

    def suits(self, layout: Layout) -> bool:
        is_plain = layout.resident and layout.dtype is dtypes.float32 and layout.size > 0
        return is_plain and 0 < self.widest <= _MOST_TERMS

    @cached_property
    def table(self) -> Values:
        rows = np.stack([self.starts, self.stops - self.starts]).astype(np.int32)
        if self.weights is None:
            return rows
        return np.concatenate([rows, self.weights.astype(np.float32).view(np.int32)])

    @cached_property
    def transposed(self) -> Band:
        inputs, outputs = np.arange(self.length), len(self.starts)
        firsts, lasts = self.starts, self.stops - 1
        if self.weights is not None:
            firsts, lasts = firsts.clip(0, self.length - 1), lasts.clip(0, self.length - 1)
        starts, stops = lasts.searchsorted(inputs), firsts.searchsorted(inputs, "right")
        band = Band(outputs, starts, stops)
        if self.weights is not None:
            terms, readers = np.nonzero(np.arange(self.widest)[:, None] < self.stops - self.starts)
            read = (self.starts[readers] + terms).clip(0, self.length - 1)
            band.weights = np.zeros((band.widest, self.length))
            np.add.at(band.weights, (readers - starts[read], read), self.weights[terms, readers])
        band.transposed = self
        return band


def apply(band: Band, array: Array, dim: int) -> Array:
    array = elementwise.contiguous(array)
    table = transfer.from_values(band.table, dtypes.int32, True)
    return tape.record(_step(array.layout, dim, table.layout, band.widest), array, table)


@memoize
def _step(layout: Layout, dim: int, table: Layout, widest: int) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    (rows, outputs), inner = table.shape, prod(layout.shape[dim + 1 :])
    width = 4 if inner % 4 == 0 and layout.shift != UNALIGNED else 1
    output = dense((*layout.shape[:dim], outputs, *layout.shape[dim + 1 :]), layout.dtype, True)
    return RoutineStep(
        "band",
        "engine/band",
        inputs={"x": (layout, "vec4<f32>" if width == 4 else "f32"), "table": (table, "i32")},
        outputs={"out": (output, "f32")},
        workgroups=-(-output.size // (width * threads)),
        constants={"threads": threads, "width": width, "weighted": rows > 2},
        parameters={
            "tasks": output.size // width,
            "length": layout.shape[dim],
            "outputs": outputs,
            "inner": inner // width,
        },
        emit_width=width,
        work=_WORK_PER_TERM * widest * output.size,
    )
