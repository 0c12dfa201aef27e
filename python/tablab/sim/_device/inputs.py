"""Gets a problem's numbers to the kernels: the job record, the constants and resident buffers."""

from __future__ import annotations

import struct
from array import array
from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from tablab._gpu import Buffer, Device
from tablab.sim._device.index import Index
from tablab.sim._problem import Problem, Sweep
from tablab.sim._schedule import Schedule
from tablab.sim._trace.node import Array, Node, Shape, literal_value

# `Job` in shaders/sim/job.wgsl. The first four words change from one dispatch to the next.
_JOB = struct.Struct("12I12f")
JOB_WORDS = _JOB.size // 4
# Small constants ride in the job record, where a GPU reads them as cheaply as literals. It is
# kept to 256 words because a large system sends it with every stage.
_INLINE_VALUES = 256 - JOB_WORDS
_INLINE_ARRAY = 64

_resident: WeakKeyDictionary[object, tuple[Device, int, Buffer]] = WeakKeyDictionary()


class Constants:
    """Where each constant lives. The model's own come first, then the solver's `extra` ones.

    For wide code, each number of the model is a pair: see shaders/sim/wide.wgsl.
    """

    def __init__(self, shapes: Sequence[Shape], extra: Sequence[Shape], is_wide: bool) -> None:
        self._is_wide = is_wide
        shapes = [(*shape, 2) for shape in shapes] if is_wide else shapes
        self._places: list[tuple[bool, int]] = []
        self._literals: dict[Node, int] = {}
        self.first_extra = len(shapes)
        self.inline_size = self.stored_size = 0
        for size in map(prod, (*shapes, *extra)):
            if size <= _INLINE_ARRAY and self.inline_size + size <= _INLINE_VALUES:
                self._places.append((True, self.inline_size))
                self.inline_size += size
            else:
                self._places.append((False, self.stored_size))
                self.stored_size += size

    def load(self, node: Node, position: Index) -> str:
        if node.op == "constant" and self._is_wide:
            first, second = (self.read(node.detail, position.affine(2, i)) for i in (0, 1))
            return f"wide_of({first}, {second})"
        if node.op == "constant":
            return self.read(node.detail, position)
        if node not in self._literals:
            self._literals[node] = self.stored_size
            self.stored_size += node.size
        return f"data[{position.affine(1, self._literals[node])}]"

    def read(self, slot: int, position: Index) -> str:
        is_inline, start = self._places[slot]
        at = position.affine(1, start)
        if not is_inline:
            return f"data[{at}]"
        if at.terms:
            return f"job.values[({at}) >> 2u][({at}) & 3]"
        return f"job.values[{at.offset // 4}][{at.offset % 4}]"

    def pack(self, values: Sequence[Any], device: Device) -> tuple[bytes, Buffer]:
        """The tail of the job record, and the `data` buffer."""
        if self._is_wide:
            pairs = [np.stack(np.frexp(value), -1) for value in values[: self.first_extra]]
            values = [*pairs, *values[self.first_extra :]]
        inline: list[float] = []
        stored: list[Array] = []
        for value, (is_inline, _) in zip(values, self._places, strict=True):
            if not is_inline:
                stored.append(np.ravel(value))
            elif isinstance(value, float):
                inline.append(value)
            else:
                inline += value.ravel().tolist()
        stored += [literal_value(node).ravel() for node in self._literals]
        record = array("f", inline).tobytes()
        if not stored:
            return record, device.allocate(4)
        return record, upload(device, np.concatenate(stored, dtype=np.float32))


def job_record(problem: Problem, inline: bytes) -> list[int]:
    settings = problem.settings
    schedule = settings.schedule
    (span,) = array("f", [schedule.span])
    first_member = 0 if problem.numbers is None else int(problem.numbers[0])
    header = _JOB.pack(
        *(0, 0, 0, 0),
        *(problem.sweep.members, first_member, schedule.saves, schedule.steps),
        *(settings.max_steps, settings.event_slots, *problem.seed),
        *(
            schedule.start,
            schedule.direction,
            span,
            schedule.span - span,
            schedule.dt,
            schedule.last_dt,
        ),
        *(settings.first_step, settings.max_step, settings.rtol, 0, schedule.end, 0),
    )
    return memoryview(header + inline).cast("I").tolist()


def _split(value: Array) -> tuple[Array, Array]:
    """Two float32 values whose sum is a float64 to 48 bits."""
    high = value.astype(np.float32)
    return high, (value - high).astype(np.float32)


def upload(device: Device, values: Array) -> Buffer:
    return device.upload(np.ascontiguousarray(values).reshape(-1).view(np.uint8).data)


def download(device: Device, buffer: Buffer, shape: Shape, first: int = 0) -> Array:
    values = np.empty(shape, np.float32)
    if values.size:
        device.read(buffer, values.reshape(-1).view(np.uint8).data, first * 4)
    return values


class DeviceSweep(Sweep):
    """A sweep that was put together on the GPU. Its `table` is read only if someone asks."""

    buffer: Buffer
    alarm: Buffer

    def __init__(
        self,
        device: Device,
        buffer: Buffer,
        alarm: Buffer,
        members: int,
        like: Sweep,
        **changes: object,
    ) -> None:
        known = {"rows": like.rows, "is_ensemble": like.is_ensemble, "is_extreme": like.is_extreme}
        vars(self).update(
            known, buffer=buffer, alarm=alarm, _gpu=device, _members=members, **changes
        )

    @property
    def members(self) -> int:
        members: int = vars(self)["_members"]
        return members

    @cached_property
    def table(self) -> Array:
        return download(vars(self)["_gpu"], self.buffer, (self.height, self.members))

    def __reduce__(self) -> tuple[type[Sweep], tuple[object, ...]]:
        return Sweep, (self.table, self.rows, self.is_ensemble)


def sweep_buffer(device: Device, sweep: Sweep) -> Buffer:
    if isinstance(sweep, DeviceSweep):
        return sweep.buffer
    return _keep(device, sweep, lambda: sweep.table.astype(np.float32, copy=False))


def start_buffer(device: Device, problem: Problem) -> Buffer:
    # A model makes new settings whenever its y0 changes.
    return _keep(device, problem.settings, lambda: problem.y0.astype(np.float32, copy=False))


def schedule_buffer(device: Device, schedule: Schedule) -> Buffer:
    """Two words for each save: its step and fraction, or its time as two floats."""

    def pairs() -> Array:
        if not schedule.steps:
            return np.stack(_split(schedule.elapsed), 1)
        step, fraction = schedule.places
        return np.stack([step, fraction.astype(np.float32).view(np.uint32)], 1)

    return _keep(device, schedule, pairs)


def _keep(device: Device, owner: object, values: Callable[[], Array]) -> Buffer:
    """A buffer that lives as long as its owner, and is uploaded again after a lost device."""
    entry = _resident.get(owner)
    if entry is None or entry[:2] != (device, device.generation):
        entry = _resident[owner] = (device, device.generation, upload(device, values()))
    return entry[2]
