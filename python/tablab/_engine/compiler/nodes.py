"""Reads a tape's outline, which is its key with each step's form in place of the step."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from operator import attrgetter
from typing import NamedTuple

from tablab._engine.dtypes import DType
from tablab._engine.forms import ADDRESS, DIRECT, SCALAR, Access, Entry, Form, MapForm
from tablab._engine.operations import COPY
from tablab._engine.steps import Step

NONE = -1
Outline = tuple[int | Entry, ...]
_form_of, _for_fusion = attrgetter("form"), attrgetter("for_fusion")


class Argument(NamedTuple):
    """`slot` is the storage, if any. `word` finds the offset or the number in the tape's data."""

    slot: int
    word: int


class Node(NamedTuple):
    form: Form
    reads: tuple[Argument, ...]
    writes: tuple[Argument, ...]


@dataclass(eq=False)
class Wiring:
    """The reads and writes of each part of a composite. Its slots and words are its own."""

    nodes: list[tuple[tuple[Argument, ...], tuple[Argument, ...]]]
    written: frozenset[int]


@dataclass(eq=False)
class CompositeForm(Entry):
    """Stands for the forms of `inner` entries, whose parts `wiring` joins.

    `slots` and `words` pair the wiring's own with the step's operands or, after them, its outputs.
    Any other slot is a temporary. The words of the inner composites' constants, and then those
    of its own, are `constant_words`. With `has_gaps`, calls give None for some operands.
    """

    inner: tuple[Entry, ...]
    wiring: Wiring
    slots: tuple[tuple[int, int], ...]
    words: tuple[tuple[int, int], ...]
    constant_words: tuple[int, ...]
    has_gaps: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self.is_simple &= not self.has_gaps
        self.parts, self.starts, self.constant_places, count = places_of(self.inner)
        self.count = count + len(self.constant_words) - len(self.constant_places)
        self.constant_places += range(count, self.count)

    def _fusion_traits(self) -> Iterator[Hashable]:
        yield from (self.wiring, self.slots, self.words, self.constant_words)


class Places(NamedTuple):
    """Among the numbers of some entries, where those of each part start, and the constants."""

    parts: list[Form]
    starts: list[int]
    constants: list[int]
    end: int


def places_of(entries: Sequence[Entry]) -> Places:
    parts: list[Form] = []
    starts: list[int] = []
    constants: list[int] = []
    first = 0
    for entry in entries:
        parts += entry.parts
        starts += map(first.__add__, entry.starts)
        constants += map(first.__add__, entry.constant_places)
        first += entry.count
    return Places(parts, starts, constants, first)


def outline_of(key: Sequence[int | Step]) -> tuple[Outline, list[Step]]:
    steps: list[Step] = list(filterfalse(int.__instancecheck__, key))  # type: ignore[arg-type]
    forms = dict(zip(steps, map(_form_of, steps), strict=True))
    return tuple(map(forms.get, key, key)), steps  # type: ignore[arg-type]


def for_fusion(outline: Outline) -> tuple[object, ...]:
    return tuple([each if each.__class__ is int else _for_fusion(each) for each in outline])


class Extent(NamedTuple):
    """How many storages, floats and integers a tape holds."""

    slots: int
    floats: int
    integers: int


class Decoder:
    """Temporaries are numbered after the tape's own slots, and constants after its data."""

    def __init__(self, extent: Extent, known_slots: int = 0) -> None:
        self.slot_count = extent.slots
        self._floats = extent.floats
        self._next_constant = extent.floats + 2 * extent.integers
        self._next_slot = known_slots

    def decode(self, outline: Outline) -> list[Node]:
        return list(_with_numbers_folded(self._nodes(outline)))

    def _nodes(self, outline: Outline) -> Iterator[Node]:
        start = 0
        for end, form in enumerate(outline):
            if isinstance(form, int):
                continue
            numbers: Iterator[int] = iter(outline[start:end])  # type: ignore[arg-type]
            start = end + 1
            reads = tuple([self._argument(access, numbers) for access in form.reads])
            first, self._next_slot = self._next_slot, self._next_slot + len(form.outputs)
            writes = tuple([Argument(slot, NONE) for slot in range(first, self._next_slot)])
            if isinstance(form, CompositeForm):
                yield from self._expand(form, reads + writes)
            else:
                written = writes or (self._argument(form.writes[0], numbers),)
                yield Node(form.parts[0], reads, written)

    def _argument(self, access: Access, numbers: Iterator[int]) -> Argument:
        number = next(numbers)
        if access.kind == SCALAR and access.dtype.is_floating_point:
            return Argument(NONE, number)
        if access.kind in (SCALAR, ADDRESS):
            return Argument(NONE, self._floats + 2 * number)
        self._next_slot = max(self._next_slot, number + 1)
        return Argument(number, self._floats + 2 * next(numbers) if access.shift else NONE)

    def _expand(self, form: CompositeForm, given: Sequence[Argument]) -> Iterator[Node]:
        slots = {NONE: NONE} | {own: given[place].slot for own, place in form.slots}
        words = {NONE: NONE} | {own: given[place].word for own, place in form.words}
        for own in form.constant_words:
            words[own] = self._next_constant
            self._next_constant += 2

        def renumber(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
            return tuple([Argument(slots[slot], words[word]) for slot, word in arguments])

        for part, (reads, writes) in zip(form.parts, form.wiring.nodes, strict=True):
            for slot, _ in writes:
                if slot not in slots:
                    slots[slot] = self.slot_count
                    self.slot_count += 1
            yield Node(part, renumber(reads), renumber(writes))


def _with_numbers_folded(nodes: Iterator[Node]) -> Iterator[Node]:
    """Arrays that merely repeat a number are read as that number, so that they need no memory."""
    repeated: dict[int, tuple[DType, Argument]] = {}

    def folded(read: Argument, access: Access) -> Argument:
        dtype, number = repeated.get(read.slot, (None, read))
        return number if access.kind == DIRECT and dtype is access.dtype else read

    for node in nodes:
        form, reads, writes = node
        if repeated:
            reads = tuple(map(folded, reads, form.reads))
            node = Node(form, reads, writes)
        is_copy = isinstance(form, MapForm) and form.operation is COPY
        if not form.outputs:
            repeated.pop(writes[0].slot, None)
        elif is_copy and reads[0].slot == NONE and form.reads[0].dtype is form.outputs[0]:
            repeated[writes[0].slot] = form.outputs[0], reads[0]
        yield node
