"""What a plan keeps when only sizes change: which nodes share a kernel, and what each binds.

A batch of another length is a miss in the plan cache, but it has the same outline, and so it is
spared decoding and fusion, which are most of a miss.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache
from typing import NamedTuple

from tablab._engine.compiler.fusion import Group, fuse
from tablab._engine.compiler.nodes import NONE, Argument, CompositeStep, Decoder, Extent
from tablab._engine.steps import Access, MapStep, ReduceStep, RoutineStep, Step

_Arguments = tuple[Argument, ...]


class Recipe(NamedTuple):
    """A group whose slots and words are numbered within it, so that equal groups share a kernel.

    Each node is a step's number, its reads and its writes.
    """

    nodes: tuple[tuple[int, _Arguments, _Arguments], ...]
    bound: frozenset[int]


class Use(NamedTuple):
    """A recipe's number, with the tape's slot and data word for each of its own."""

    recipe: int
    slots: list[int]
    words: list[int]


class Outline(NamedTuple):
    """`born` has each new slot, the number of the step that makes it, and which output it is."""

    recipes: list[Recipe]
    uses: list[Use]
    born: list[tuple[int, int, int]]
    live: bytes


class Survey:
    """Numbers a tape's steps and constants, and tells all that decoding and fusion can see of it.

    They only compare sizes, accesses and geometries, so each is replaced by a number of its own.
    """

    def __init__(self, key: Sequence[int | Step]) -> None:
        self.steps: dict[Step, int] = {}
        self.constants: dict[int, int] = {}
        self._compared: dict[Hashable, int] = {}
        self._traits: list[Hashable] = []
        tokens: dict[int | Step, Hashable] = {}
        entries: list[Hashable] = []
        for entry in dict.fromkeys(key):
            if isinstance(entry, Step):
                entries.append(self._of_entry(entry))
                tokens[entry] = -len(entries)
        self.structure = tuple(map(tokens.get, key, key)), tuple(entries), tuple(self._traits)

    def _of_entry(self, step: Step) -> Hashable:
        if not isinstance(step, CompositeStep):
            return self._number(step)
        constants = self.constants
        return (
            tuple(map(self._of_access, step.reads)),
            len(step.outputs),
            tuple([(self._number(inner), reads, writes) for inner, reads, writes in step.nodes]),
            tuple(step.slots.items()),
            tuple(step.operand_words.items()),
            tuple(
                [(w, constants.setdefault(x, len(constants))) for w, x in step.constants.items()]
            ),
        )

    def _number(self, step: Step) -> int:
        if step not in self.steps:
            self.steps[step] = len(self.steps)
            self._traits.append(self._traits_of(step))
        return self.steps[step]

    def _traits_of(self, step: Step) -> Hashable:
        special: Hashable = None
        if isinstance(step, MapStep):
            special = step.operation
        elif isinstance(step, ReduceStep):
            special = self._as_compared(step.geometry)
        elif isinstance(step, RoutineStep):
            special = len(step.bindings), step.emits_often, step.emit_width
        return (
            type(step).__name__,
            special,
            step.words,
            step.faults,
            self._as_compared(step.size),
            tuple(map(self._of_access, step.reads)),
            tuple(map(self._of_access, step.writes)),
            tuple([output.dtype for output in step.outputs]),
        )

    def _of_access(self, access: Access) -> Hashable:
        return access.kind, access.dtype, bool(access.shift), self._as_compared(access)

    def _as_compared(self, value: Hashable) -> int:
        return self._compared.setdefault(value, len(self._compared))


def outline_of(
    key: Sequence[int | Step], survey: Survey, extent: Extent, live: bytes, max_bindings: int
) -> Outline:
    shelf = _shelf(survey.structure, extent, live, max_bindings)
    if not shelf:
        shelf.append(_draw(key, survey.steps, extent, live, max_bindings))
    return shelf[0]


@lru_cache(128)
def _shelf(*structure: Hashable) -> list[Outline]:
    return []


def _draw(
    key: Sequence[int | Step],
    numbers: dict[Step, int],
    extent: Extent,
    live: bytes,
    max_bindings: int,
) -> Outline:
    decoder = Decoder(extent)
    nodes = decoder.decode(key)
    live = live.ljust(decoder.slot_count, b"\0")
    born = [
        (writes[output].slot, numbers[step], output)
        for step, _, writes in nodes
        for output in range(len(step.outputs))
    ]
    recipes: dict[Recipe, int] = {}
    uses = []
    for group in fuse(nodes, live, max_bindings):
        # A bare step only allocates.
        if type(group.ordered_nodes()[0].step) is not Step:
            recipe, slots, words = _recipe(group, numbers)
            uses.append(Use(recipes.setdefault(recipe, len(recipes)), slots, words))
    return Outline(list(recipes), uses, born, live)


def _recipe(group: Group, numbers: dict[Step, int]) -> tuple[Recipe, list[int], list[int]]:
    slots = {NONE: NONE}
    words = {NONE: NONE}

    def renumber(arguments: _Arguments) -> _Arguments:
        # Each datum takes two places, since an int64 has two words.
        return tuple(
            Argument(
                slots.setdefault(slot, len(slots) - 1), words.setdefault(word, 2 * len(words) - 2)
            )
            for slot, word in arguments
        )

    nodes = tuple(
        (numbers[step], renumber(reads), renumber(writes))
        for step, reads, writes in group.ordered_nodes()
    )
    recipe = Recipe(nodes, frozenset(slots[slot] for slot in group.bound))
    return recipe, list(slots)[1:], [word + half for word in list(words)[1:] for half in (0, 1)]
