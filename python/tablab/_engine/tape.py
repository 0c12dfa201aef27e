"""The lazy tape. GPU ops append to it, and a flush replays the plan made for its structure.

The key holds, for each op, its operands' slots and then its step. Scalars and offsets are data.
Stop is held back while this module runs, so the tape is never left half written.
"""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Sequence
from functools import lru_cache
from sys import getrefcount
from types import MethodType
from typing import Any, NamedTuple

from tablab import _gpu
from tablab._engine import memo
from tablab._engine.array import Array, Storage
from tablab._engine.compiler.nodes import Decoder, Extent
from tablab._engine.compiler.plan import Plan, compile_plan
from tablab._engine.steps import Step

# Past the soft length, the tape is cut where its first step comes round again. A loop that never
# reads is then cut at the same point each time, and keeps hitting one plan.
_SOFT_LENGTH = 600
_HARD_LENGTH = 6000
# The work between cuts, in multiply-adds. The first few come early, so that a read finds little
# left to do. Later ones wait for more, since the GPU has enough to do and every cut costs time.
_CUT_WORK = tuple(share << 31 for share in (1, 1, 1, 1, 2, 4, 8, 16))
# The browser takes time to encode even the smallest op, and can do that while Python goes on.
_WORK_PER_ENTRY = 1 << 23
_MAX_HELD_UPLOAD_BYTES = 128 << 20

_key: list[Any] = []
_storages: list[Storage] = []
_floats = array("f")
_integers = array("q")
_offset_places: dict[tuple[int, int], int] = {}
_first_step: Step | None = None
_work = 0
_cuts = 0
_work_to_cut: float = _CUT_WORK[0]
_length_to_cut: float = _SOFT_LENGTH
_is_capturing = False
_uploaded = 0
_generation = 0

_plan_for = lru_cache(512)(compile_plan)
# What getrefcount says of a storage that only the tape holds.
_is_live = max(map(getrefcount, [Storage(0, 0, None)])).__lt__
_LIVENESS = bytes(map(_is_live, range(256)))


class NotCapturableError(Exception):
    """A function needed values, where a capture has none."""


class Recording(NamedTuple):
    key: list[Any]
    storages: list[Storage]
    floats: list[float]
    integers: list[int]
    work: int


def record(step: Step, *operands: Any) -> Array:
    """Append a step. The result is its first output, or the last operand if it has none.

    An `array("q")` among the operands stands for that many integers.
    """
    global _first_step, _work
    key, storages = _key, _storages
    if step.work:
        # Nothing fuses into a routine's inputs, so just before one is a free place to cut.
        if _work + len(key) * _WORK_PER_ENTRY > _work_to_cut:
            _cut()
        _work += step.work
    if not key:
        _first_step = step
    elif len(key) > _length_to_cut and (step is _first_step or len(key) > _HARD_LENGTH):
        flush()
        _first_step = step
    if step.is_simple:
        for operand in operands:
            storage = operand.storage
            if storage.slot < 0:
                storage.slot = len(storages)
                storages.append(storage)
            key.append(storage.slot)
    else:
        _record_operands(step, operands)
    key.append(step)
    layout = step.first_output
    if layout is None:
        return operands[-1]  # type: ignore[no-any-return]
    storage = Storage(layout.nbytes, len(storages), None)
    storages.append(storage)
    return Array(storage, layout, 0)


def recorder(step: Step) -> Callable[..., Array]:
    """`record` for this step. Unlike a `partial`, a method is called without leaving Python."""
    return MethodType(record, step)


def record_routine(step: Step, *operands: Any) -> list[Array]:
    """As `record`, and the result has all of the step's outputs."""
    results = [record(step, *operands)]
    for layout in step.outputs[1:]:
        storage = Storage(layout.nbytes, len(_storages), None)
        _storages.append(storage)
        results.append(Array(storage, layout, 0))
    return results


def capture(function: Callable[..., Any], operands: Sequence[Any]) -> tuple[Any, Recording]:
    """Call the function with a tape of its own, which never runs.

    The operands take its first slots, and it keeps its numbers as the objects that they are.
    """
    storages = [each.storage for each in operands if each.__class__ is Array]
    for slot, storage in enumerate(storages):
        storage.slot = slot
    own = {"_key": [], "_storages": storages, "_floats": [], "_integers": [], "_offset_places": {}}
    limits = {"_work_to_cut": math.inf, "_length_to_cut": math.inf, "_is_capturing": True}
    state = globals()
    replaced = {**own, **limits, "_work": 0, "_first_step": None}
    kept = {name: state[name] for name in replaced}
    state.update(replaced)
    try:
        results = function(*operands)
        work = _work + len(_key) * _WORK_PER_ENTRY
        return results, Recording(_key, _storages, list(_floats), list(_integers), work)
    finally:
        state.update(kept)


def boundary() -> None:
    """Mark the end of a loop's body, such as an optimizer step, so that plans line up with it."""
    flush()


def note_upload(nbytes: int) -> None:
    """The tape keeps its inputs alive, so it may not hold too many uploads."""
    global _uploaded
    _uploaded += nbytes
    if _uploaded > _MAX_HELD_UPLOAD_BYTES or _is_capturing:
        flush()


def flush(start: bool = True) -> None:
    """Queue the tape's work. Without `start`, it goes to the GPU with the read that must follow."""
    global _cuts, _generation, _uploaded, _work_to_cut
    if _is_capturing:
        raise NotCapturableError
    _uploaded, _cuts, _work_to_cut = 0, 0, _CUT_WORK[0]
    if not _key:
        return
    device = _gpu.get_device()
    if device.generation != _generation:
        _generation = device.generation
        forget_plans()
    try:
        plan = current_plan()
        plan.run(device, _storages, _floats.tobytes() + _integers.tobytes())
    except Exception as error:
        _abandon(device, error)
        raise
    _clear()
    if start:
        device.submit()


def current_plan() -> Plan:
    try:
        live = bytes(map(getrefcount, _storages)).translate(_LIVENESS)
    except ValueError:  # A count does not fit in a byte.
        live = bytes(map(_is_live, map(getrefcount, _storages)))
    return _plan_for(tuple(_key), live, len(_floats), len(_integers))


def rehearse(program: Callable[[], object]) -> list[_gpu.Shader]:
    """The shaders that a short program would run. Its results are void and must be dropped."""
    flush()
    try:
        results = program()
        plan = current_plan()
        del results
    finally:
        _clear()
    return [launch.kernel.shader for launch in plan.launches]


def plan_statistics() -> tuple[int, int]:
    """Hits and misses of the plan cache."""
    return _plan_for.cache_info()[:2]


def forget_plans() -> None:
    _plan_for.cache_clear()
    memo.forget_all()


def _record_operands(step: Step, operands: Sequence[Any]) -> None:
    key, storages = _key, _storages
    try:
        for operand in operands:
            if operand.__class__ is Array:
                storage = operand.storage
                if storage.slot < 0:
                    storage.slot = len(storages)
                    storages.append(storage)
                key.append(storage.slot)
                if operand.offset:
                    key.append(_place_offset(storage.slot, operand.offset))
            elif operand.__class__ is array:
                first = len(_integers)
                _integers.extend(operand)
                key += range(first, len(_integers))
            elif operand is None:
                continue
            elif step.takes_floats:
                key.append(len(_floats))
                _floats.append(operand)
            else:
                key.append(len(_integers))
                _integers.append(operand)
    except BaseException:
        _forget_unfinished_step()
        raise


def _cut() -> None:
    global _cuts, _work_to_cut
    cuts = min(_cuts + 1, len(_CUT_WORK) - 1)
    flush()
    _cuts, _work_to_cut = cuts, _CUT_WORK[cuts]


def _forget_unfinished_step() -> None:
    while _key and _key[-1].__class__ is int:
        _key.pop()
    # Slots are numbered in order of first use, so those that the step brought in must go too.
    flush()
    _clear()


def _place_offset(slot: int, offset: int) -> int:
    """Equal offsets into one storage share a place, which tells fusion that the views match."""
    place = _offset_places.setdefault((slot, offset), len(_integers))
    if place == len(_integers):
        _integers.append(offset)
    return place


def _abandon(device: _gpu.Device, error: Exception) -> None:
    """Nothing ran, so whatever the tape should have written must raise when it is read."""
    for node in Decoder(Extent(len(_storages), len(_floats), len(_integers))).decode(_key):
        target = node.writes[0].slot
        if target < len(_storages) and _storages[target].buffer:
            device.poison(_storages[target].buffer, error)
    for storage in _storages:
        storage.buffer = storage.buffer or device.missing_buffer(error)
    _clear()


def _clear() -> None:
    global _work
    for storage in _storages:
        storage.slot = -1
    _work = 0
    del _key[:], _storages[:], _floats[:], _integers[:]
    _offset_places.clear()


_gpu.Device.deferred_work.append(flush)
