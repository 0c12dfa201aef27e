"""Lets the values of CPU arrays stay on the GPU between ops, for as long as that pays.

A heavy op begins an offload. During it, an op whose operand is on the GPU runs there too, and its
result stays. Arrays keep their CPU layouts, and `Array.memory` fetches their values first, so code
that knows nothing of this is still right. Memory that NumPy can see is pinned to the CPU.

Stop is held back while this module runs, so that an op and its note go together.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, routing, steps, tape, transfer
from tablab._engine.array import BLANK, PINNED, Array, MetaStorage, Storage
from tablab._engine.dtypes import Values
from tablab._engine.forms import SCALAR
from tablab._engine.journal import Copy, Journal, Note, arrays_among, shadow_for
from tablab._engine.layout import Layout, dense, strided
from tablab._engine.memo import memoize
from tablab._engine.operations import COPY
from tablab._gpu.errors import GPUError

TYPES = {dtypes.float32, dtypes.bool_, dtypes.int32, dtypes.int64}
# Past either of these, the journal starts afresh from a download of all that is alive.
_MOST_NOTES = 50_000
_MOST_HELD_BYTES = 128 << 20
_OPS_BETWEEN_REVIEWS = 256
# A light op may send this much, and a few times what it has on the GPU already.
_CHEAP_UPLOAD_BYTES = 1 << 20
# After so many, an op is tried the usual way again, in case its result is now wanted on the GPU.
_ROUND_TRIPS = 16


class _Errand:
    """A heavy op on lent operands. Once its result has been fetched straight away, the next few
    come home by themselves, which needs no note and so no copy of the operands."""

    trips_left = 0


class Offload:
    def __init__(self) -> None:
        self.is_on = self.was_ever_on = False
        self.tally = routing.Tally()
        self.journal = Journal()
        # A tape of its own, so that a failure here never reaches "cuda" work, nor the reverse.
        self.tape = tape.Tape()
        # For the last op noted, if all of its operands were lent.
        self.last_errand: _Errand | None = None


offload = Offload()


def consider(name: str, work: int, inputs: Sequence[Array], result_bytes: int) -> None:
    """Begin an offload, if this op is worth one."""
    if not offload.is_on and routing.prefers_gpu(name, work, inputs, result_bytes):
        offload.is_on = offload.was_ever_on = True
        offload.tally = routing.Tally()


def attempt(
    function: Callable[..., Any], *arguments: Any, written: Array | None = None, work: int = 0
) -> Any:
    """What `function` gives when it runs on the GPU, or None if it should run on the CPU after all.

    It must take arrays of either device, and give new ones or change `written`.
    """
    if not _suits(arguments, written, work):
        return None
    errand = _errand_for(function, arguments) if work else None
    if errand and errand.trips_left:
        errand.trips_left -= 1
        return _round_trip(function, arguments, work)
    on_gpu, shadows = list(arguments), list(arguments)
    try:
        for place, array in enumerate(arguments):
            if array.__class__ is Array:
                on_gpu[place], shadows[place] = _send(array, array is written)
        result = tape.call_on(offload.tape, function, on_gpu)
    except GPUError as error:
        _retreat(error)
        return None
    made, noted = [], []
    if written is None:
        for array in arrays_among(result):
            nbytes, layout = array.storage.nbytes, _moved(array.layout)
            storage, shadow = Storage(nbytes, -1, None), Storage(nbytes, -1, None)
            storage.copy = offload.journal.add(Copy(array.storage, shadow, _fetch))
            made.append(Array(storage, layout, array.offset))
            noted.append(Array(shadow, layout, array.offset))
            offload.tally.bytes += nbytes
    else:
        written.storage.copy.is_newer = True
    offload.journal.notes.append(Note(function, shadows, noted))
    offload.last_errand = errand
    offload.tally.work += work
    offload.tally.ops += 1
    if offload.tally.ops >= _OPS_BETWEEN_REVIEWS:
        _review()
        _bound_journal(2)
    return written or (made[0] if result.__class__ is Array else made)


def is_away(array: Array) -> bool:
    """Whether a CPU array's latest values are on the GPU."""
    copy = array.storage.copy
    return copy.__class__ is Copy and copy.is_newer is True


def has_any_away(operands: Iterable[object]) -> bool:
    return any(isinstance(each, Array) and is_away(each) for each in operands)


def boundary() -> None:
    """At the end of a loop's body few arrays are alive, so it is the time to save them."""
    if offload.journal.notes:
        _flush()
        _bound_journal(1)


def end_offload() -> None:
    """Values that are on the GPU come home when they are next needed."""
    offload.is_on = False


def _suits(arguments: Sequence[Any], written: Array | None, work: int) -> bool:
    there = to_send = touched = 0
    for array in arguments:
        if array.__class__ is Array:
            storage, layout = array.storage, array.layout
            if layout.gpu or layout.dtype not in TYPES or storage.__class__ is MetaStorage:
                return False
            if not layout.size:
                return False
            touched += layout.nbytes
            if storage.copy.__class__ is not Copy:
                if _is_lent(array):
                    if array is written:
                        return False
                    to_send += layout.nbytes
            elif storage.copy.is_newer:
                there += layout.nbytes
    if not (there or work) or to_send > _CHEAP_UPLOAD_BYTES + 4 * there + work // 4:
        return False
    offload.tally.bytes += touched
    return True


def _is_lent(array: Array) -> bool:
    """Whether just its elements are sent, for one op. Otherwise its whole storage goes, to stay."""
    spare = array.storage.nbytes - 8 * array.layout.nbytes
    return array.storage.copy is PINNED or spare > _CHEAP_UPLOAD_BYTES


def _errand_for(function: Callable[..., Any], arguments: Sequence[Any]) -> _Errand | None:
    layouts = []
    for array in arguments:
        if array.__class__ is Array:
            if array.storage.copy is not PINNED:
                return None
            layouts.append(array.layout)
    return _errand(function, *layouts)


@memoize
def _errand(function: Callable[..., Any], *layouts: Layout) -> _Errand:
    return _Errand()


def _round_trip(
    function: Callable[..., Array], arguments: Sequence[Any], work: int
) -> Array | None:
    try:
        on_gpu = [_lend(each, False)[0] if type(each) is Array else each for each in arguments]
        result = tape.call_on(offload.tape, function, on_gpu)
        values = _download(result.storage)
    except GPUError as error:
        _retreat(error)
        return None
    offload.last_errand = None
    offload.tally.work += work
    offload.tally.ops += 1
    offload.tally.bytes += values.nbytes
    _review()
    return Array(Storage(values.nbytes, -1, values), _moved(result.layout), result.offset)


def _lend(array: Array, keeps: bool) -> tuple[Array, Array]:
    """Just its elements on the GPU, and a shadow, which outlasts a write if one `keeps` it."""
    values = array.memory()
    if keeps or not array.layout.contiguous:
        values = values.copy("K")
    strides = tuple([stride // values.itemsize for stride in values.strides])
    layout = strided(array.layout.shape, strides, array.layout.dtype, False, 0)
    values = values.ravel("K")
    return Array(_upload(values), _moved(layout), 0), shadow_for(layout, values)


def _send(array: Array, is_written: bool) -> tuple[Array, Array]:
    """The array on the GPU, and its shadow."""
    storage, layout, journal = array.storage, array.layout, offload.journal
    copy: Any = storage.copy
    if copy.__class__ is not Copy or copy.on_gpu is None:
        array.memory()
        if _is_lent(array) and not is_written:
            return _lend(array, True)
        shadow = Storage(storage.nbytes, -1, storage.host)
        on_gpu = _zeros(storage.nbytes) if copy is BLANK else _upload(_bytes_of(storage))
        storage.copy = journal.add(Copy(on_gpu, shadow, _fetch))
    copy, offset = storage.copy, array.offset
    return Array(copy.on_gpu, _moved(layout), offset), Array(copy.shadow, layout, offset)


@memoize
def _moved(layout: Layout) -> Layout:
    return strided(layout.shape, layout.strides, layout.dtype, not layout.gpu, layout.shift)


def _bytes_of(storage: Storage) -> Values:
    return np.ndarray(storage.nbytes, np.uint8, storage.host)


def _upload(values: Values) -> Storage:
    offload.tally.uploaded += values.nbytes
    offload.journal.held_bytes += values.nbytes
    layout = dense((values.nbytes,), dtypes.uint8, True)
    sent = tape.call_on(offload.tape, transfer.from_memory, (values.view(np.uint8), layout))
    return sent.storage  # type: ignore[no-any-return]


def _zeros(nbytes: int) -> Storage:
    offload.journal.held_bytes += nbytes
    storage: Storage = tape.call_on(offload.tape, tape.record, (_clearing(nbytes), 0)).storage
    storage.nbytes = nbytes
    return storage


@memoize
def _clearing(nbytes: int) -> steps.MapStep:
    words = dense((-(-nbytes // 4),), dtypes.int32, True)
    zero = steps.unsized(SCALAR, dtypes.int32)
    return steps.MapStep(COPY, dtypes.int32, words.size, [zero], steps.linear(words), words)


def _download(storage: Storage) -> Values:
    whole = Array(storage, dense((storage.nbytes,), dtypes.uint8, True), 0)
    offload.tally.reads += 1
    offload.tally.downloaded += storage.nbytes
    return tape.call_on(offload.tape, transfer.read_span, (whole, storage.nbytes))  # type: ignore[no-any-return]


def _fetch(storage: Storage) -> None:
    """Make the CPU's bytes the only ones, since whoever asks may write to them."""
    copy, values = storage.copy, None
    if copy.is_newer and copy.on_gpu is not None:
        try:
            notes, errand = offload.journal.notes, offload.last_errand
            if errand and notes and notes[-1].results[0].storage is copy.shadow:
                errand.trips_left = _ROUND_TRIPS
            values = _download(copy.on_gpu)
            _review()
        except GPUError as error:
            _retreat(error)
    shadow = copy.shadow
    if copy.is_newer and values is None:
        values = _bytes_of(shadow).copy()
    if shadow.host is storage.host is not None and offload.journal.notes:
        shadow.host = _bytes_of(storage).copy()
    if storage.host is None:
        storage.host = values
    elif values is not None:
        _bytes_of(storage)[:] = values
    storage.copy = None


def _review() -> None:
    tally, offload.tally = offload.tally, routing.Tally()
    offload.is_on = offload.is_on and routing.still_pays(tally)


def _flush() -> None:
    try:
        offload.tape.flush()
    except GPUError as error:
        _retreat(error)


def _bound_journal(slack: int) -> None:
    journal = offload.journal
    if len(journal.notes) > slack * _MOST_NOTES or journal.held_bytes > slack * _MOST_HELD_BYTES:
        try:
            journal.restart(_download)
        except GPUError as error:
            _retreat(error)


def _retreat(error: GPUError) -> None:
    """Give the GPU up. What cannot be downloaded is computed again."""
    offload.is_on = False
    journal = offload.journal
    try:
        journal.restart(_download)
    except GPUError:
        offload.tape.clear()
        with routing.turned_off():
            journal.replay()
    for copy in journal.live_copies():
        copy.on_gpu = None
    routing.failed(error)


def _settle(_start: bool) -> None:
    """Before a wait for the GPU, such as at the end of a cell."""
    if offload.journal.notes:
        _flush()
        if not any(copy.is_newer for copy in offload.journal.live_copies()):
            offload.journal.restart(_download)


def _leave(error: GPUError) -> bool:
    if offload.was_ever_on:
        _retreat(error)
    return offload.was_ever_on


_gpu.Device.deferred_work.append(_settle)
_gpu.Device.borrowers.append(_leave)
