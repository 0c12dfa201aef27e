"""Which nodes of a tape share a kernel, and what each binds. No size has a part in it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tablab._engine.compiler.fusion import Group, fuse
from tablab._engine.compiler.nodes import NONE, Argument, CompositeStep, Decoder, Extent
from tablab._engine.compiler.symbols import equalities, token
from tablab._engine.steps import MapStep, ReduceStep, RoutineStep, Step, Summary

_Arguments = tuple[Argument, ...]


@dataclass(frozen=True, eq=False)
class Recipe:
    """A group whose slots and words are numbered within it, so that equal groups share a kernel.

    `arguments` has each node's reads and writes.
    """

    arguments: tuple[tuple[_Arguments, _Arguments], ...]
    bound: frozenset[int]


_recipe_for = lru_cache(4096)(Recipe)


class Use(NamedTuple):
    """A group's number, with the tape's slot and data word for each of its recipe's own."""

    group: int
    slots: list[int]
    words: list[int]


@dataclass(eq=False)
class Outline:
    """`groups` pairs recipes with the numbers of their steps, and `uses` runs them in order.

    `born` has each new slot, the number of the step that makes it, and which output it is.
    """

    groups: list[tuple[Recipe, tuple[int, ...]]]
    uses: list[Use]
    born: list[tuple[int, int, int]]
    live: bytes
    data_bytes: int


class Structure:
    """A tape's distinct steps and constants, and all that decoding and fusion can see of it.

    They only compare sizes, accesses and geometries, so `form` has just which of those are equal.
    """

    def __init__(self, key: Sequence[int | Step]) -> None:
        entries = [entry for entry in dict.fromkeys(key) if entry.__class__ is not int]
        steps: list[Step] = []
        compared: list[Hashable] = []
        constants: list[int] = []
        forms = []
        for entry in entries:
            summary = entry.summary or _summarize(entry)  # type: ignore[union-attr, arg-type]
            forms.append(summary.form)
            steps += summary.steps
            compared += summary.compared
            constants += summary.constants
        self.steps = list(dict.fromkeys(steps))
        self.constants = list(dict.fromkeys(constants))
        numbers = dict(zip(entries, range(-1, -1 - len(entries), -1), strict=True))
        order = tuple(map(numbers.get, key, key))
        self.form = order, *forms, equalities(steps), equalities(compared), equalities(constants)


def _summarize(step: Step) -> Summary:
    accesses = [(each.kind, each.dtype, bool(each.shift)) for each in step.accesses]
    shared = step.__class__, len(step.reads), *accesses, *[each.dtype for each in step.outputs]
    if isinstance(step, CompositeStep):
        inner = [node.step.summary or _summarize(node.step) for node in step.nodes]
        form = token(
            *shared,
            *[(each.form, *node[1:]) for each, node in zip(inner, step.nodes, strict=True)],
            tuple(step.slots.items()),
            tuple(step.operand_words.items()),
            tuple(step.constants),
        )
        compared = [value for each in inner for value in each.compared]
        steps = [node.step for node in step.nodes]
        step.summary = Summary(form, steps, compared, list(step.constants.values()))
        return step.summary
    special: Hashable = None
    compared = [step.size, *[each for each in step.accesses if each.sizes]]
    if isinstance(step, MapStep):
        special = step.operation
    elif isinstance(step, ReduceStep):
        compared.append(step.geometry)
    elif isinstance(step, RoutineStep):
        special = len(step.bindings), step.emits_often, step.emit_width
    step.summary = Summary(token(*shared, special, step.words, step.faults), [step], compared, [])
    return step.summary


def outline_of(
    key: Sequence[int | Step], structure: Structure, extent: Extent, live: bytes, max_bindings: int
) -> Outline:
    shelf = _shelf(structure.form, extent, live, max_bindings)
    if not shelf:
        shelf.append(_draw(key, structure.steps, extent, live, max_bindings))
    return shelf[0]


@lru_cache(512)
def _shelf(*form: Hashable) -> list[Outline]:
    return []


def _draw(
    key: Sequence[int | Step], steps: list[Step], extent: Extent, live: bytes, max_bindings: int
) -> Outline:
    decoder = Decoder(extent)
    nodes = decoder.decode(key)
    live = live.ljust(decoder.slot_count, b"\0")
    numbers = {step: number for number, step in enumerate(steps)}
    born = [
        (writes[output].slot, numbers[step], output)
        for step, _, writes in nodes
        for output in range(len(step.outputs))
    ]
    groups: dict[tuple[Recipe, tuple[int, ...]], int] = {}
    uses = []
    for group in fuse(nodes, live, max_bindings):
        own = [node.step for node in group.ordered_nodes()]
        # A bare step only allocates.
        if type(own[0]) is not Step:
            recipe, slots, words = _recipe(group)
            number = groups.setdefault((recipe, tuple(map(numbers.__getitem__, own))), len(groups))
            uses.append(Use(number, slots, words))
    return Outline(list(groups), uses, born, live, 4 * extent.floats + 8 * extent.integers)


def _recipe(group: Group) -> tuple[Recipe, list[int], list[int]]:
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

    nodes = tuple((renumber(reads), renumber(writes)) for _, reads, writes in group.ordered_nodes())
    recipe = _recipe_for(nodes, frozenset(slots[slot] for slot in group.bound))
    return recipe, list(slots)[1:], [word + half for word in list(words)[1:] for half in (0, 1)]
