"""Which nodes of a tape share a kernel, and what each binds. No size has a part in it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence, Set
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from operator import attrgetter, eq
from typing import NamedTuple

from tablab._engine.compiler.fusion import Comparer, Group, fuse
from tablab._engine.compiler.nodes import NONE, Argument, Decoder, Extent, Structure
from tablab._engine.steps import Step

_MOST_CANDIDATES = 8
_compared_of = attrgetter("compared")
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

    `born` has each new slot that needs a buffer, and its place among `outputs`, which are pairs of
    a step's number and which of its outputs. `lifetimes` has the slots as they are first bound,
    and their complements (`~slot`) as they die.
    """

    groups: list[tuple[Recipe, tuple[int, ...]]]
    uses: list[Use]
    inputs: list[int]
    born: dict[int, int]
    outputs: list[tuple[int, int]]
    lifetimes: list[int]
    live: bytes
    data_bytes: int
    # The places of the pairs of values that fusion compared, and whether they were equal.
    firsts: list[int]
    seconds: list[int]
    answers: list[bool]


def schedule_of(
    key: Sequence[int | Step], structure: Structure, extent: Extent, live: bytes, max_bindings: int
) -> Schedule:
    """An earlier schedule serves if fusion would get the same answers about the new sizes."""
    candidates = _candidates(structure.form, extent, live, max_bindings)
    value = list(chain.from_iterable(map(_compared_of, structure.steps))).__getitem__
    for each in candidates:
        if list(map(eq, map(value, each.firsts), map(value, each.seconds))) == each.answers:
            return each
    candidates.insert(0, _draw(key, structure.steps, extent, live, max_bindings))
    del candidates[_MOST_CANDIDATES:]
    return candidates[0]


@lru_cache(512)
def _candidates(*form: Hashable) -> list[Schedule]:
    return []


def _draw(
    key: Sequence[int | Step], steps: list[Step], extent: Extent, live: bytes, max_bindings: int
) -> Schedule:
    decoder = Decoder(extent)
    nodes = decoder.decode(key)
    live = live.ljust(decoder.slot_count, b"\0")
    numbers = {step: number for number, step in enumerate(steps)}
    makers = {
        writes[output].slot: (numbers[step], output)
        for step, _, writes in nodes
        for output in range(len(step.outputs))
    }
    groups: dict[tuple[Recipe, tuple[int, ...]], int] = {}
    uses, bindings, comparer = [], [], Comparer(steps)
    for group in fuse(nodes, live, max_bindings, comparer):
        own = [node.step for node in group.ordered_nodes()]
        # A bare step only allocates.
        if type(own[0]) is not Step:
            recipe, slots, words = _recipe(group)
            number = groups.setdefault((recipe, tuple(map(numbers.__getitem__, own))), len(groups))
            uses.append(Use(number, slots, words))
            bindings.append(group.bound)
    lifetimes = _lifetimes(bindings, makers.keys(), live)
    outputs: dict[tuple[int, int], int] = {}
    born = {slot: outputs.setdefault(makers[slot], len(outputs)) for slot in lifetimes if slot >= 0}
    return Schedule(
        groups=list(groups),
        uses=uses,
        inputs=sorted(set().union(*bindings) - makers.keys()),
        born=born,
        outputs=list(outputs),
        lifetimes=lifetimes,
        live=live,
        data_bytes=4 * extent.floats + 8 * extent.integers,
        firsts=[first for first, _ in comparer.answers],
        seconds=[second for _, second in comparer.answers],
        answers=list(comparer.answers.values()),
    )


def _lifetimes(bindings: list[set[int]], new: Set[int], live: bytes) -> list[int]:
    last_use = {slot: number for number, slots in enumerate(bindings) for slot in slots}
    events: dict[int, None] = {}
    for number, slots in enumerate(bindings):
        own = sorted(slot for slot in slots if slot in new)
        dying = [~slot for slot in own if last_use[slot] == number and not live[slot]]
        events.update(dict.fromkeys(own + dying))
    return [*events, *[slot for slot in new if live[slot] and slot not in events]]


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
