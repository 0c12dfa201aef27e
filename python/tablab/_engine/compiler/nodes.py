"""Reads a tape's key: its structure, which is quick, or all of its nodes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, count, filterfalse
from operator import attrgetter
from typing import NamedTuple

from tablab._engine.compiler.symbols import equalities
from tablab._engine.dtypes import DType
from tablab._engine.layout import Layout
from tablab._engine.operations import COPY
from tablab._engine.steps import ADDRESS, DIRECT, SCALAR, Access, MapStep, Step

NONE = -1


class Argument(NamedTuple):
    """`slot` is the storage, if any. `word` finds the offset or the number in the tape's data."""

    slot: int
    word: int


class Node(NamedTuple):
    step: Step
    reads: tuple[Argument, ...]
    writes: tuple[Argument, ...]


@dataclass(eq=False)
class Wiring:
    """A composite's nodes, with its steps by number. Its slots and words are its own."""

    nodes: list[tuple[int, tuple[Argument, ...], tuple[Argument, ...]]]
    written: frozenset[int]


class CompositeStep(Step):
    """Stands for `parts`, joined by `wiring`.

    `slots` and `words` pair the wiring's own with the step's operands or, after them, its outputs.
    Any other slot is a temporary, and any other word is one of the 64-bit `constants`.
    """

    FUSION_TRAITS = TRAITS = ("wiring", "slots", "operand_words", "constant_words")

    def __init__(
        self,
        reads: Sequence[Access],
        outputs: Sequence[Layout],
        parts: Sequence[Step],
        wiring: Wiring,
        slots: Mapping[int, int],
        words: Mapping[int, int],
        constants: Mapping[int, int],
        work: int,
    ) -> None:
        self.wiring = wiring
        self.slots = tuple(slots.items())
        self.operand_words = tuple(words.items())
        self.constant_words = tuple(constants)
        super().__init__("composite", 0, reads, (), outputs, work)
        self.parts = parts
        self.constants_held = tuple(constants.values())


_parts_of, _constants_of = attrgetter("parts"), attrgetter("constants_held")
_form_of = attrgetter("form.for_fusion")


class Structure:
    """A tape's distinct steps and constants, and its `form`, which has no size in it."""

    def __init__(self, key: Sequence[int | Step]) -> None:
        entries = list(filterfalse(int.__instancecheck__, dict.fromkeys(key)))
        steps = list(chain.from_iterable(map(_parts_of, entries)))
        constants = list(chain.from_iterable(map(_constants_of, entries)))
        self.steps: list[Step] = list(dict.fromkeys(steps))
        self.constants: list[int] = list(dict.fromkeys(constants))
        numbers = dict(zip(entries, count(-1, -1)))
        order = tuple(map(numbers.get, key, key))
        self.form = order, *map(_form_of, entries), equalities(steps), equalities(constants)


class Extent(NamedTuple):
    """How many storages, floats and integers a tape holds."""

    slots: int
    floats: int
    integers: int


class Decoder:
    """Temporaries are numbered after the tape's own slots, and constants after its data."""

    def __init__(self, extent: Extent, known_slots: int = 0) -> None:
        self.slot_count = extent.slots
        self._constant_words: dict[int, int] = {}
        self._floats = extent.floats
        self._first_constant = extent.floats + 2 * extent.integers
        self._next_slot = known_slots

    def decode(self, key: Sequence[int | Step]) -> list[Node]:
        return list(_with_numbers_folded(self._nodes(key)))

    def _nodes(self, key: Sequence[int | Step]) -> Iterator[Node]:
        start = 0
        for end, step in enumerate(key):
            if isinstance(step, int):
                continue
            numbers: Iterator[int] = iter(key[start:end])  # type: ignore[arg-type]
            start = end + 1
            reads = tuple([self._argument(access, numbers) for access in step.reads])
            first, self._next_slot = self._next_slot, self._next_slot + len(step.outputs)
            writes = tuple([Argument(slot, NONE) for slot in range(first, self._next_slot)])
            if isinstance(step, CompositeStep):
                yield from self._expand(step, reads + writes)
            else:
                yield Node(step, reads, writes or (self._argument(step.writes[0], numbers),))

    def _argument(self, access: Access, numbers: Iterator[int]) -> Argument:
        number = next(numbers)
        if access.kind == SCALAR and access.dtype.is_floating_point:
            return Argument(NONE, number)
        if access.kind in (SCALAR, ADDRESS):
            return Argument(NONE, self._floats + 2 * number)
        self._next_slot = max(self._next_slot, number + 1)
        return Argument(number, self._floats + 2 * next(numbers) if access.shift else NONE)

    def _expand(self, step: CompositeStep, given: Sequence[Argument]) -> Iterator[Node]:
        slots = {NONE: NONE} | {own: given[place].slot for own, place in step.slots}
        words = {NONE: NONE} | {own: given[place].word for own, place in step.operand_words}
        for own, bits in zip(step.constant_words, step.constants_held, strict=True):
            unused = self._first_constant + 2 * len(self._constant_words)
            words[own] = self._constant_words.setdefault(bits, unused)

        def renumber(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
            return tuple([Argument(slots[slot], words[word]) for slot, word in arguments])

        for number, reads, writes in step.wiring.nodes:
            for slot, _ in writes:
                if slot not in slots:
                    slots[slot] = self.slot_count
                    self.slot_count += 1
            yield Node(step.parts[number], renumber(reads), renumber(writes))


def _with_numbers_folded(nodes: Iterator[Node]) -> Iterator[Node]:
    """Arrays that merely repeat a number are read as that number, so that they need no memory."""
    repeated: dict[int, tuple[DType, Argument]] = {}

    def folded(read: Argument, access: Access) -> Argument:
        dtype, number = repeated.get(read.slot, (None, read))
        return number if access.kind == DIRECT and dtype is access.dtype else read

    for node in nodes:
        step, reads, writes = node
        if repeated:
            reads = tuple(map(folded, reads, step.reads))
            node = Node(step, reads, writes)
        is_copy = isinstance(step, MapStep) and step.operation is COPY
        if not step.outputs:
            repeated.pop(writes[0].slot, None)
        elif is_copy and reads[0].slot == NONE and step.reads[0].dtype is step.outputs[0].dtype:
            repeated[writes[0].slot] = step.outputs[0].dtype, reads[0]
        yield node
