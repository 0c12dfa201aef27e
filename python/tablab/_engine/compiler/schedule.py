"""Which nodes of a tape share a kernel, and what each binds. No size has a part in it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tablab._engine.compiler.fusion import Comparer, Group, fuse
from tablab._engine.compiler.nodes import NONE, Argument, CompositeStep, Decoder, Extent
from tablab._engine.compiler.symbols import equalities, token
from tablab._engine.steps import MapStep, RoutineStep, Step, Summary

_MOST_ON_A_SHELF = 8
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
class Schedule:
    """`groups` pairs recipes with the numbers of their steps, and `uses` runs them in order.

    `born` has each new slot, the number of the step that makes it, and which output it is.
    """

    groups: list[tuple[Recipe, tuple[int, ...]]]
    uses: list[Use]
    born: list[tuple[int, int, int]]
    live: bytes
    data_bytes: int
    # The places of the values that fusion compared, and whether they were equal.
    answers: dict[tuple[int, int], bool]


class Structure:
    """A tape's distinct steps and constants, and its `form`, which has no size in it."""

    def __init__(self, key: Sequence[int | Step]) -> None:
        entries = [entry for entry in dict.fromkeys(key) if entry.__class__ is not int]
        steps: list[Step] = []
        constants: list[int] = []
        forms = []
        for entry in entries:
            summary = entry.summary or _summarize(entry)  # type: ignore[union-attr, arg-type]
            forms.append(summary.form)
            steps += summary.steps
            constants += summary.constants
        self.steps = list(dict.fromkeys(steps))
        self.constants = list(dict.fromkeys(constants))
        numbers = dict(zip(entries, range(-1, -1 - len(entries), -1), strict=True))
        order = tuple(map(numbers.get, key, key))
        self.form = order, *forms, equalities(steps), equalities(constants)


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
        steps = [node.step for node in step.nodes]
        step.summary = Summary(form, steps, list(step.constants.values()))
        return step.summary
    special: Hashable = None
    if isinstance(step, MapStep):
        special = step.operation
    elif isinstance(step, RoutineStep):
        special = len(step.bindings), step.emits_often, step.emit_width
    step.summary = Summary(token(*shared, special, step.words, step.faults), [step], [])
    return step.summary


def schedule_of(
    key: Sequence[int | Step], structure: Structure, extent: Extent, live: bytes, max_bindings: int
) -> Schedule:
    """An earlier schedule serves if fusion would get the same answers about the new sizes."""
    shelf = _shelf(structure.form, extent, live, max_bindings)
    values = [value for step in structure.steps for value in step.compared]
    for schedule in shelf:
        answers = schedule.answers
        if [values[first] == values[second] for first, second in answers] == [*answers.values()]:
            return schedule
    shelf.insert(0, _draw(key, structure.steps, extent, live, max_bindings))
    del shelf[_MOST_ON_A_SHELF:]
    return shelf[0]


@lru_cache(512)
def _shelf(*form: Hashable) -> list[Schedule]:
    return []


def _draw(
    key: Sequence[int | Step], steps: list[Step], extent: Extent, live: bytes, max_bindings: int
) -> Schedule:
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
    uses, comparer = [], Comparer(steps)
    for group in fuse(nodes, live, max_bindings, comparer):
        own = [node.step for node in group.ordered_nodes()]
        # A bare step only allocates.
        if type(own[0]) is not Step:
            recipe, slots, words = _recipe(group)
            number = groups.setdefault((recipe, tuple(map(numbers.__getitem__, own))), len(groups))
            uses.append(Use(number, slots, words))
    data_bytes = 4 * extent.floats + 8 * extent.integers
    return Schedule(list(groups), uses, born, live, data_bytes, comparer.answers)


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
