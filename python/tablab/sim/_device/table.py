"""Puts a sweep's table together on the GPU, from values that are there already."""

from __future__ import annotations

import math
import struct
from typing import NamedTuple

from tablab import _gpu
from tablab.sim._device.inputs import DeviceSweep, upload
from tablab.sim._device.outcome import shader_of
from tablab.sim._device.script import dispatch
from tablab.sim._problem import Sweep
from tablab.sim._trace.node import Array

# `Job` in shaders/sim/rows.wgsl.
_JOB = struct.Struct("9I2fI")


class Source(NamedTuple):
    """Where values are, counted in floats."""

    buffer: _gpu.Buffer
    offset: int
    row_stride: int
    member_stride: int
    copy_stride: int = 0


class Table:
    """A value outside the sizes that `put` was given leaves the `stamp` in the sweep's alarm.

    That starts with whatever the buffer last held, since clearing it would take a dispatch.
    """

    def __init__(self, height: int, members: int, copies: int = 1, stamp: int = 0) -> None:
        self._gpu = _gpu.get_device()
        self._members, self._columns = members, members * copies
        self._buffer = self._gpu.allocate(4 * height * self._columns)
        self._alarm, self._stamp = self._gpu.allocate(4), stamp

    def of_copies(self, values: Array) -> Source:
        """From (rows, copies)."""
        return Source(upload(self._gpu, values), 0, values.shape[1], 0, 1)

    def put(self, rows: range, source: Source, least: float = 0, most: float = math.inf) -> None:
        gpu, count = self._gpu, len(rows) * self._columns
        place = count, self._members, self._columns, rows.start, rows.step
        job = (
            memoryview(_JOB.pack(*place, *source[1:], least, most, self._stamp)).cast("I").tolist()
        )
        grid = gpu.linear_grid(count // gpu.workgroup_size + 1)
        buffers = [source.buffer, self._buffer, self._alarm]
        dispatch(gpu, shader_of("rows", "ruu", gpu.workgroup_size), grid, buffers, job)

    def as_sweep(self, like: Sweep, **changes: object) -> DeviceSweep:
        return DeviceSweep(self._gpu, self._buffer, self._alarm, self._columns, like, **changes)
