"""Turns a function of several GPU ops into one entry on the tape, which costs Python far less.

The function runs once on stand-ins, and the plan compiler puts what it recorded in the entry's
place, so fusion sees the same ops as ever. What it does may depend on its operands' layouts alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from itertools import chain, compress, count
from operator import attrgetter, itemgetter
from types import MethodType
from typing import Any, TypeVar, cast

from tablab._engine import dtypes, sizes, steps, tape
from tablab._engine.array import Array, Storage
from tablab._engine.compiler.nodes import (
    CompositeForm,
    Decoder,
    Outline,
    Wiring,
    for_fusion,
    outline_of,
)
from tablab._engine.forms import SCALAR
from tablab._engine.layout import UNALIGNED, Layout
from tablab._engine.steps import Step, opaque, unsized

_Function = TypeVar("_Function", bound=Callable[..., Any])
# An array's layout, `float` for a number, or None for an operand that is absent.
Kind = Layout | type[float] | None

# A stand-in's offset is a multiple of this, so that it can be told from any constant.
_OFFSET_MARK = 1 << 40
_storage_of = attrgetter("storage")


class _Number(float):
    """A stand-in for a number. It is NaN, so that anything computed from it is noticed."""

    def __bool__(self) -> bool:
        raise tape.NotCapturableError


def prepare(function: _Function, *kinds: Kind) -> _Function:
    """`function` for such operands. It returns None, a new array, or a list of new arrays and None.

    Where it cannot be captured, as on the CPU, the result is the function itself.
    """
    for kind in kinds:
        if isinstance(kind, Layout) and not (kind.resident and kind.size):
            return function
    operands = list(map(_stand_in, kinds, count()))
    recording = tape.Capture(operands)
    try:
        results = tape.call_on(recording, function, operands)
        is_list = isinstance(results, (list, tuple))
        made = [each for each in (results if is_list else [results]) if each is not None]
        step = _step(operands, made, recording)
    except tape.NotCapturableError:
        return function
    run = tape.recorder(step)
    if is_list or not made:
        run = _arranging(step, results)
    if not cast(CompositeForm, step.form).wiring.written.isdisjoint(range(recording.operand_count)):
        run = _writing(run, function, operands)
    return cast(_Function, run)


def _stand_in(kind: Kind, place: int) -> Array | _Number | None:
    if not isinstance(kind, Layout):
        return None if kind is None else _Number(math.nan)
    offset = (place + 1) * _OFFSET_MARK + (kind.shift == UNALIGNED) if kind.shift else 0
    # How much storage lies around the operand differs from call to call.
    return Array(Storage(-1, -1, None), kind, offset)


def _step(given: list[Any], results: list[Array], recording: tape.Capture) -> Step:
    operands = [each for each in given if each is not None]
    floats, integers, work = recording.floats, recording.integers, recording.total_work()
    reads, slots, offsets = [], {}, {}
    for place, each in enumerate(operands):
        if isinstance(each, Array):
            reads.append(opaque(each.layout))
            slots[each.storage.slot] = offsets[each.offset or None] = place
        else:
            reads.append(unsized(SCALAR, dtypes.float32))
    for place, result in enumerate(results, len(operands)):
        is_whole = result.storage.nbytes == result.layout.nbytes and not result.offset
        if not is_whole or slots.setdefault(result.storage.slot, place) != place:
            raise tape.NotCapturableError
    outline, inner = outline_of(recording.key)
    constants = {}
    words = {}
    for word, value in enumerate(floats):
        if isinstance(value, _Number):
            words[word] = list(map(id, operands)).index(id(value))
        elif value != value:
            raise tape.NotCapturableError
        else:
            constants[word] = sizes.float_bits(1.0 * value)
    for index, value in enumerate(integers):
        if value in offsets:
            words[len(floats) + 2 * index] = offsets[value]
        elif abs(value) < _OFFSET_MARK // 2:
            constants[len(floats) + 2 * index] = value
        else:
            raise tape.NotCapturableError
    # The decoder puts the inner composites' constants after the data.
    first, held = len(floats) + 2 * len(integers), sum([len(x.form.constant_places) for x in inner])
    outputs = tuple([result.layout for result in results])
    form = steps.form_for(
        CompositeForm,
        tuple(reads),
        (),
        tuple([layout.dtype for layout in outputs]),
        tuple([step.form for step in inner]),
        _wiring(recording, outline),
        tuple(slots.items()),
        tuple(words.items()),
        (*range(first, first + 2 * held, 2), *constants),
        len(operands) < len(given),
    )
    numbers = [*[step.numbers for step in inner], steps.packed(list(constants.values()))]
    shapes = tuple(chain.from_iterable([step.shapes for step in inner]))
    return Step(form, steps.joined(numbers), outputs, shapes, work)


def _wiring(recording: tape.Capture, outline: Outline) -> Wiring:
    """Other sizes usually give the same, so it is decoded once."""
    extent = recording.extent()
    known = _wirings(for_fusion(outline), extent, recording.operand_count)
    if not known:
        nodes = Decoder(extent, recording.operand_count).decode(outline)
        written = frozenset(write.slot for node in nodes for write in node.writes)
        known.append(Wiring([(node.reads, node.writes) for node in nodes], written))
    return known[0]


@lru_cache(1024)
def _wirings(*form: Hashable) -> list[Wiring]:
    return []


def _arranging(step: Step, results: Sequence[Array | None] | None) -> Any:
    """Puts None where the function returned it."""
    if not step.outputs:

        def run_for_effect(*operands: Any) -> Any:
            tape.record(step, *operands)
            return results

        return run_for_effect
    assert results is not None
    if None not in results:
        return MethodType(tape.record_routine, step)
    places = iter(range(len(results)))
    arrange = itemgetter(*[-1 if each is None else next(places) for each in results])
    return lambda *operands: arrange([*tape.record_routine(step, *operands), None])


def _writing(run: Callable[..., Any], function: Callable[..., Any], stand_ins: list[Any]) -> Any:
    """The stand-ins shared no memory, so operands that do must take the long way."""
    is_array = [isinstance(each, Array) for each in stand_ins]
    is_changed = [each.storage.version > 0 for each in compress(stand_ins, is_array)]

    def run_apart(*operands: Any) -> Any:
        storages = list(map(_storage_of, compress(operands, is_array)))
        if len(set(storages)) < len(storages):
            return function(*operands)
        for storage in compress(storages, is_changed):
            storage.version += 1
        return run(*operands)

    return run_apart
