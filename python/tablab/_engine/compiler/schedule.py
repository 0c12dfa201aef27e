"""Which nodes of a tape share a kernel, and what each binds. No size has a part in it."""

from __future__ import annotations

from collections.abc import Hashable, Set
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from tablab import _gpu
from tablab._engine import drift
from tablab._engine.compiler.fusion import Group, fuse
from tablab._engine.compiler.guards import Comparer, Value
from tablab._engine.compiler.nodes import (
    NONE,
    Argument,
    Decoder,
    Extent,
    Outline,
    Places,
    for_fusion,
)
from tablab._engine.forms import Form

_MOST_CANDIDATES = 8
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
    """A group: the places of its nodes, and the tape's slot and word for each of its recipe's."""

    recipe: Recipe
    nodes: list[int]
    slots: list[int]
    words: list[int]


@dataclass(eq=False)
class Schedule:
    """`uses` are in the order in which they run.

    `born` has each new slot that needs a buffer, and `outputs` has for each of them a node's place
    and which of its outputs. `lifetimes` has the slots as they are first bound, and their
    complements (`~slot`) as they die. `answers` are those that fusion got.
    """

    uses: list[Use]
    inputs: list[int]
    born: list[int]
    outputs: list[tuple[int, int]]
    lifetimes: list[int]
    live: bytes
    data_bytes: int
    answers: dict[tuple[Value, Value], bool]


def schedule_of(
    outline: Outline, extent: Extent, live: bytes, places: Places, numbers: list[int]
) -> tuple[Schedule, Comparer]:
    """An earlier schedule serves if fusion would get the same answers about the new sizes."""
    max_bindings = _gpu.get_device().max_bindings
    candidates = _candidates(for_fusion(outline), extent, live, max_bindings)
    for each in candidates:
        comparer = Comparer(places, numbers)
        if all(comparer.same(*values) == answer for values, answer in each.answers.items()):
            drift.note_plan(True)
            return each, comparer
    drift.note_plan(False)
    comparer = Comparer(places, numbers)
    candidates.insert(0, _draw(outline, extent, live, max_bindings, comparer))
    del candidates[_MOST_CANDIDATES:]
    return candidates[0], comparer


@lru_cache(512)
def _candidates(*form: Hashable) -> list[Schedule]:
    return []


def _draw(
    outline: Outline, extent: Extent, live: bytes, max_bindings: int, comparer: Comparer
) -> Schedule:
    decoder = Decoder(extent)
    nodes = decoder.decode(outline)
    live = live.ljust(decoder.slot_count, b"\0")
    makers = {
        writes[output].slot: (place, output)
        for place, (form, _, writes) in enumerate(nodes)
        for output in range(len(form.outputs))
    }
    groups = fuse(nodes, live, max_bindings, comparer)
    # A bare form only allocates.
    groups = [each for each in groups if type(nodes[min(each.nodes)].form) is not Form]
    bindings = [group.bound for group in groups]
    lifetimes = _lifetimes(bindings, makers.keys(), live)
    born = [slot for slot in lifetimes if slot >= 0]
    return Schedule(
        uses=list(map(_use, groups)),
        inputs=sorted(set().union(*bindings) - makers.keys()),
        born=born,
        outputs=[makers[slot] for slot in born],
        lifetimes=lifetimes,
        live=live,
        data_bytes=4 * extent.floats + 8 * extent.integers,
        answers=comparer.answers,
    )


def _lifetimes(bindings: list[set[int]], new: Set[int], live: bytes) -> list[int]:
    last_use = {slot: number for number, slots in enumerate(bindings) for slot in slots}
    events: dict[int, None] = {}
    for number, slots in enumerate(bindings):
        own = sorted(slot for slot in slots if slot in new)
        dying = [~slot for slot in own if last_use[slot] == number and not live[slot]]
        events.update(dict.fromkeys(own + dying))
    return [*events, *[slot for slot in new if live[slot] and slot not in events]]


def _use(group: Group) -> Use:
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

    places = sorted(group.nodes)
    nodes = [group.nodes[place] for place in places]
    arguments = tuple((renumber(reads), renumber(writes)) for _, reads, writes in nodes)
    recipe = _recipe_for(arguments, frozenset(slots[slot] for slot in group.bound))
    halves = [word + half for word in list(words)[1:] for half in (0, 1)]
    return Use(recipe, places, list(slots)[1:], halves)
