"""Puts a sweep's table together on the GPU, from values that are there already."""

from __future__ import annotations

from typing import NamedTuple

from tablab import _gpu
from tablab.sim._device.inputs import DeviceSweep, upload
from tablab.sim._device.outcome import shader_of
from tablab.sim._device.script import dispatch
from tablab.sim._problem import Sweep
from tablab.sim._trace.node import Array


class Source(NamedTuple):
    """Where values are, counted in floats."""

    buffer: _gpu.Buffer
    offset: int
    row_stride: int
    member_stride: int
    copy_stride: int = 0


class Table:
    """A value outside the `bounds` that `put` was given leaves the `stamp` in the sweep's alarm.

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

    def put(self, rows: range, source: Source, bounds: _gpu.Buffer | None = None) -> None:
        gpu, count = self._gpu, len(rows) * self._columns
        place = count, self._members, self._columns, rows.start, rows.step
        job = [*place, *source[1:], self._stamp if bounds else 0]
        grid = gpu.linear_grid(count // gpu.workgroup_size + 1)
        buffers = [source.buffer, self._buffer, self._alarm, bounds or source.buffer]
        dispatch(gpu, shader_of("rows", "ruur", gpu.workgroup_size), grid, buffers, job)

    def as_sweep(self, like: Sweep, **changes: object) -> DeviceSweep:
        return DeviceSweep(self._gpu, self._buffer, self._alarm, self._columns, like, **changes)
