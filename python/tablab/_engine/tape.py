"""The lazy tape. GPU ops append to it, and a flush replays the plan made for its structure.

The key holds, for each op, its operands' slots and then its step. Scalars and offsets are data.
Stop is held back while this module runs, so the tape is never left half written.
"""

from __future__ import annotations

import math
from array import array
from bisect import bisect
from collections.abc import Callable, Sequence
from functools import lru_cache
from sys import getrefcount
from types import MethodType
from typing import Any

from tablab import _gpu
from tablab._engine import memo
from tablab._engine.array import Array, Storage
from tablab._engine.compiler.nodes import Decoder, Extent, outline_of
from tablab._engine.compiler.plan import Plan, compile_plan, forget_sizings
from tablab._engine.forms import DIRECT
from tablab._engine.steps import WORK_UNIT, Step

# Past the soft length, the tape is cut where its first step comes round again. A loop that never
# reads is then cut at the same point each time, and keeps hitting one plan.
_SOFT_LENGTH = 600
_HARD_LENGTH = 6000
# The tape is cut once it holds this much work, in steps' weights, but only as it passes a mark.
# Marks count the key's entries since the last flush, so other sizes give mostly the same pieces.
# The first come early, so that the GPU starts soon. Later ones are rarer, as each cut costs time.
_CUT_WORK = (1 << 30) // WORK_UNIT
_MARKS = (6, 16, 32, 64, 128, 192, 256, 320, 384, 512, 640, 768, 1024, 1536, 2048, 3072)
# These ask for more. They only keep a GPU fed that has much to do, and new sizes pay for each cut.
_MINOR_MARKS, _MINOR_CUT_WORK = (16, 64, 192, 320, 640), 16 * _CUT_WORK
_LATER_MARKS = 1024
# The browser takes time to encode even the smallest op, and can do that while Python goes on.
_WORK_PER_ENTRY = (1 << 22) // WORK_UNIT
_MAX_HELD_UPLOAD_BYTES = 128 << 20

# A training step is about ten plans, and its batches may have hundreds of lengths.
_plan_for = lru_cache(4096)(compile_plan)
# What getrefcount says of a storage that only the tape holds.
_is_live = max(map(getrefcount, [Storage(0, 0, None)])).__lt__
_LIVENESS = bytes(map(_is_live, range(256)))


class NotCapturableError(Exception):
    """A function needed values, where a capture has none."""


class Tape:
    """Work that has been asked for and not yet queued. A storage's slot is its place in here."""

    # That of the device for which the plans were made.
    _generation = 0

    def __init__(self) -> None:
        self.key: list[Any] = []
        self.storages: list[Storage] = []
        self.floats = array("f")
        self.integers = array("q")
        self.first_step: Step | None = None
        self.work = 0
        self.length_to_mark: float = _MARKS[0]
        self.length_to_cut: float = _SOFT_LENGTH
        self._offset_places: dict[tuple[int, int], int] = {}
        self._length_cut_off = 0
        self._uploaded = 0

    def add_operands(self, step: Step, operands: Sequence[Any]) -> None:
        key, storages, integers = self.key, self.storages, self.integers
        try:
            for operand in operands:
                if operand.__class__ is Array:
                    storage = operand.storage
                    if (slot := storage.slot) < 0:
                        slot = storage.slot = len(storages)
                        storages.append(storage)
                    key.append(slot)
                    if offset := operand.offset:
                        # Equal offsets share a place, which tells fusion that the views match.
                        unused = len(integers)
                        key.append(place := self._offset_places.setdefault((slot, offset), unused))
                        if place == unused:
                            integers.append(offset)
                elif operand.__class__ is array:
                    first = len(integers)
                    integers.extend(operand)
                    key += range(first, len(integers))
                elif operand is None:
                    continue
                elif step.form.takes_floats:
                    key.append(len(self.floats))
                    self.floats.append(operand)
                else:
                    key.append(len(integers))
                    integers.append(operand)
        except BaseException:
            self._forget_unfinished_step()
            raise

    def note_upload(self, nbytes: int) -> None:
        self._uploaded += nbytes
        if self._uploaded > _MAX_HELD_UPLOAD_BYTES:
            self.flush()

    def pass_mark(self) -> None:
        length = self._length_cut_off + len(self.key)
        is_minor = self._length_cut_off + self.length_to_mark in _MINOR_MARKS
        if self.total_work() > (_MINOR_CUT_WORK if is_minor else _CUT_WORK):
            self.flush()
            self._length_cut_off = length
        mark = _MARKS[bisect(_MARKS, length)] if length < _MARKS[-1] else length + _LATER_MARKS
        self.length_to_mark = mark - self._length_cut_off

    def total_work(self) -> int:
        return self.work + len(self.key) * _WORK_PER_ENTRY

    def flush(self, start: bool = True) -> None:
        self._uploaded, self._length_cut_off, self.length_to_mark = 0, 0, _MARKS[0]
        if not self.key:
            return
        device = _gpu.get_device()
        if device.generation != Tape._generation:
            Tape._generation = device.generation
            forget_plans()
        try:
            self.plan().run(device, self.storages, self.floats.tobytes() + self.integers.tobytes())
        except Exception as error:
            self._abandon(device, error)
            raise
        self.clear()
        if start:
            device.submit()

    def plan(self) -> Plan:
        try:
            live = bytes(map(getrefcount, self.storages)).translate(_LIVENESS)
        except ValueError:  # A count does not fit in a byte.
            live = bytes(map(_is_live, map(getrefcount, self.storages)))
        return _plan_for(tuple(self.key), live, len(self.floats), len(self.integers))

    def extent(self) -> Extent:
        return Extent(len(self.storages), len(self.floats), len(self.integers))

    def clear(self) -> None:
        for storage in self.storages:
            storage.slot = -1
        self.work = 0
        del self.key[:], self.storages[:], self.floats[:], self.integers[:]
        self._offset_places.clear()

    def _forget_unfinished_step(self) -> None:
        while self.key and self.key[-1].__class__ is int:
            self.key.pop()
        # Slots are numbered in order of first use, so those that the step brought in must go too.
        self.flush()
        self.clear()

    def _abandon(self, device: _gpu.Device, error: Exception) -> None:
        """Nothing ran, so whatever the tape should have written must raise when it is read."""
        storages = self.storages
        for node in Decoder(self.extent()).decode(outline_of(self.key)[0]):
            target = node.writes[0].slot
            if target < len(storages) and storages[target].buffer:
                device.poison(storages[target].buffer, error)
        for storage in storages:
            storage.buffer = storage.buffer or device.missing_buffer(error)
        self.clear()


class Capture(Tape):
    """A tape that never runs. The operands take its first slots, and numbers stay objects."""

    def __init__(self, operands: Sequence[object]) -> None:
        super().__init__()
        self.floats, self.integers = [], []  # type: ignore[assignment]
        self.length_to_mark = self.length_to_cut = math.inf
        self.storages = [each.storage for each in operands if isinstance(each, Array)]
        self.operand_count = len(self.storages)
        for slot, storage in enumerate(self.storages):
            storage.slot = slot

    def note_upload(self, nbytes: int) -> None:
        raise NotCapturableError

    def flush(self, start: bool = True) -> None:
        raise NotCapturableError


_current = Tape()


def call_on(tape: Tape, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
    """The call's ops go to this tape. They may not touch the arrays on the one set aside."""
    global _current
    aside, _current = _current, tape
    try:
        return function(*arguments)
    finally:
        _current = aside


def record(step: Step, *operands: Any) -> Array:
    """Append a step. The result is its first output, or the last operand if it has none.

    An `array("q")` among the operands stands for that many integers. This is not a method of the
    tape, since the further call would be felt in every small op.
    """
    tape = _current
    key, storages = tape.key, tape.storages
    if step.weight:
        # Nothing fuses into a routine's inputs, so just before one is a free place to cut.
        if len(key) > tape.length_to_mark:
            tape.pass_mark()
        tape.work += step.weight
    if not key:
        tape.first_step = step
    elif len(key) > tape.length_to_cut and (step is tape.first_step or len(key) > _HARD_LENGTH):
        tape.flush()
        tape.first_step = step
    if step.is_simple:
        for operand in operands:
            if (slot := operand.storage.slot) < 0:
                slot = operand.storage.slot = len(storages)
                storages.append(operand.storage)
            key.append(slot)
    else:
        tape.add_operands(step, operands)
    key.append(step)
    layout = step.first_output
    if layout is None:
        return operands[-1]  # type: ignore[no-any-return]
    storage = Storage(layout.nbytes, len(storages), None)
    storages.append(storage)
    return Array(storage, layout, 0)


def recorder(step: Step) -> Callable[..., Array]:
    """`record` for this step. Unlike a `partial`, a method is called without leaving Python."""
    reads = step.form.reads
    is_pair = len(reads) == 2 and step.first_output and not step.weight
    if is_pair and step.is_simple:
        return MethodType(_record_two_arrays, step)
    if is_pair and step.form.takes_floats and reads[0].kind is DIRECT:
        return MethodType(record if reads[0].shift else _record_array_and_float, step)
    return MethodType(record, step)


# These two do what `record` would for the commonest steps, in two thirds of its time or less.
def _record_two_arrays(step: Any, first: Array, second: Array) -> Array:
    key = _current.key
    if not 0 < len(key) <= _SOFT_LENGTH:
        return record(step, first, second)
    storages, one, other = _current.storages, first.storage, second.storage
    if one.slot < 0:
        one.slot = len(storages)
        storages.append(one)
    if other.slot < 0:
        other.slot = len(storages)
        storages.append(other)
    key += one.slot, other.slot, step
    storage = Storage(step.first_output.nbytes, len(storages), None)
    storages.append(storage)
    return Array(storage, step.first_output, 0)


def _record_array_and_float(step: Any, first: Array, number: float) -> Array:
    key = _current.key
    if not 0 < len(key) <= _SOFT_LENGTH:
        return record(step, first, number)
    storages, floats, one = _current.storages, _current.floats, first.storage
    floats.append(number)
    if one.slot < 0:
        one.slot = len(storages)
        storages.append(one)
    key += one.slot, len(floats) - 1, step
    storage = Storage(step.first_output.nbytes, len(storages), None)
    storages.append(storage)
    return Array(storage, step.first_output, 0)


def record_routine(step: Step, *operands: Any) -> list[Array]:
    """As `record`, and the result has all of the step's outputs."""
    results = [record(step, *operands)]
    storages = _current.storages
    for layout in step.outputs[1:]:
        storage = Storage(layout.nbytes, len(storages), None)
        storages.append(storage)
        results.append(Array(storage, layout, 0))
    return results


def boundary() -> None:
    """Mark the end of a loop's body, such as an optimizer step, so that plans line up with it."""
    _current.flush()


def note_upload(nbytes: int) -> None:
    """The tape keeps its inputs alive, so it may not hold too many uploads."""
    _current.note_upload(nbytes)


def flush(start: bool = True) -> None:
    """Queue the tape's work. Without `start`, it goes to the GPU with the read that must follow."""
    _current.flush(start)


def rehearse(program: Callable[[], object]) -> list[_gpu.Shader]:
    """The shaders that a short program would run. Its results are void and must be dropped."""
    flush()
    try:
        results = program()
        plan = _current.plan()
        del results
    finally:
        _current.clear()
    return plan.shaders


def plan_statistics() -> tuple[int, int]:
    """Hits and misses of the plan cache."""
    return _plan_for.cache_info()[:2]


def forget_plans() -> None:
    _plan_for.cache_clear()
    forget_sizings()
    memo.forget_all()


_gpu.Device.deferred_work.append(flush)
