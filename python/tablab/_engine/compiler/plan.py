"""A plan: a program with its sizes filled in. What remains for each run is buffers and data."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from functools import lru_cache, partial
from itertools import chain
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray

from tablab import _gpu
from tablab._engine import drift
from tablab._engine.array import Storage
from tablab._engine.compiler.allocation import allocation_for, buffer_size
from tablab._engine.compiler.nodes import Extent, outline_of
from tablab._engine.compiler.program import Program, program_for
from tablab._engine.compiler.sizing import Sizing
from tablab._engine.layout import Shape
from tablab._engine.steps import Step
from tablab._gpu import Buffer
from tablab._gpu.watching import Written

_MOST_CANDIDATES = 8
_numbers_of = attrgetter("numbers")


def compile_plan(key: Sequence[int | Step], live: bytes, floats: int, integers: int) -> Plan:
    outline, steps = outline_of(key)
    numbers = np.frombuffer(b"".join(map(_numbers_of, steps)), np.int64)
    candidates = _candidates(outline, live, floats, integers)
    for sizing in candidates:
        if sizing.guards.hold(numbers):
            drift.note_plan(True)
            break
    else:
        sizing = Sizing(outline, Extent(len(live), floats, integers), live, numbers.tolist())
        candidates.insert(0, sizing)
        del candidates[_MOST_CANDIDATES:]
    return Plan(sizing, steps, numbers, _gpu.get_device())


@lru_cache(1024)
def _candidates(*outline: Hashable) -> list[Sizing]:
    return []


forget_sizings = _candidates.cache_clear


class Plan:
    def __init__(
        self, sizing: Sizing, steps: list[Step], numbers: NDArray[np.int64], device: _gpu.Device
    ) -> None:
        self._sizing, self._steps = sizing, steps
        self._schedule = schedule = sizing.schedule
        counts: list[int] = numbers[sizing.workgroups].tolist()
        works: list[int] = (numbers[sizing.works] * sizing.weights).tolist()
        most_work = device.submit_work
        most = device.adapter.limits["maxComputeWorkgroupsPerDimension"]
        if 2 * sum(works) < most_work and max(counts, default=0) <= most:
            program = program_for(sizing, None)
            self._words, submits = program.words.copy(), [(slice(None), 0, len(works))]
        else:
            parts, firsts, counts, works = _in_parts(counts, works, most, most_work)
            program = program_for(sizing, parts)
            self._words, submits = program.words.copy(), _submits(program, works, most_work)
            self._words[program.first_holes] = firsts
        self._submits = [(self._words[words], first, end) for words, first, end in submits]
        self._program, self.shaders = program, program.shaders
        self._words[program.count_holes] = counts
        self._words[program.size_holes] = numbers.view(np.uint32)[program.size_sources]
        self._nbytes: list[int] = numbers[sizing.outputs].tolist()
        self._allocation = allocation = allocation_for(schedule, *map(buffer_size, self._nbytes))
        self._sources = allocation.fillers[program.sources]
        self._fill = partial(allocation.pack, program.fillers.data, 4 * len(schedule.uses))

    def run(self, device: _gpu.Device, storages: Sequence[Storage], data: bytes) -> None:
        """Queue the dispatches."""
        pool, program, allocation = device.pool, self._program, self._allocation
        # A watcher may allocate in the midst of the plan, so nothing can be merely lent then.
        lent = None if device.watchers else pool.lend(allocation.demand)
        if (ids := lent) is None:
            ids = device.take_buffers(allocation.sizes, allocation.may_be_larger())
        ids += [storages[slot].buffer.id for slot in self._schedule.inputs]
        program.acquire_pipelines(device)
        self._fill(data, *ids)
        self._words[program.holes] = program.fillers[self._sources]
        written = []
        if device.watchers:
            if any(watcher.reads_results for watcher in device.watchers):
                for identifier, size in zip(ids, allocation.sizes, strict=False):
                    device.clear(identifier, size)
            written = self._written(storages)
        for slot, place, size in allocation.kept:
            storages[slot].buffer = Buffer(pool, ids[place], size)
        for words, first, end in self._submits:
            if first:
                device.send()
            device.enqueue(
                words.tobytes(), end - first, ids, written[first:end], program.is_routine
            )
        program.is_routine = program.cannot_fault
        for place in allocation.temporary if lent is None else ():
            pool.release(ids[place])

    def _written(self, storages: Sequence[Storage]) -> list[list[Written]]:
        """What each dispatch finishes, for watchers."""
        schedule, forms = self._schedule, self._sizing.places.parts
        shapes = list(chain.from_iterable(step.shapes for step in self._steps))
        born = dict(zip(schedule.born, self._nbytes, strict=True))

        def of_use(number: int) -> list[Written]:
            use, bound, found = schedule.uses[number], self._program.slots[number], {}
            for node, (_, writes) in zip(use.nodes, use.recipe.arguments, strict=True):
                accesses = forms[node].writes
                for output, ((own, _), access) in enumerate(zip(writes, accesses, strict=True)):
                    if (slot := use.slots[own]) in bound:
                        nbytes = storages[slot].nbytes if slot < len(storages) else born[slot]
                        shape: Shape = (nbytes // access.dtype.itemsize,)
                        if shapes[node] and nbytes == born[slot]:
                            shape = shapes[node][output]
                        found[slot] = Written(bound.index(slot), access.dtype.name, shape)
            return list(found.values())

        return [[] if number is None else of_use(number) for number in self._program.completes]


def _in_parts(
    workgroups: Sequence[int], works: Sequence[int], most: int, most_work: int
) -> tuple[tuple[int, ...], list[int], list[int], list[int]]:
    """Each use's parts, and for each part its first workgroup, its count of them and its work."""
    firsts: list[int] = []
    parts, counts, shares = [], [], []
    for total, work in zip(workgroups, works, strict=True):
        count = min(most, -(-total // (1 + 2 * work // most_work)))
        own = range(0, total, count)
        parts.append(len(own))
        firsts += own
        counts += [min(count, total - first) for first in own]
        shares += [work // len(own)] * len(own)
    return tuple(parts), firsts, counts, shares


def _submits(program: Program, works: Sequence[int], most: int) -> list[tuple[slice, int, int]]:
    """The words and the range of dispatches for each, since a driver's watchdog times a submit."""
    submits, start, first, total = [], 0, 0, 0
    for number, (word, work) in enumerate(zip(program.starts, works, strict=True)):
        if total and total + work > most:
            submits.append((slice(start, word), first, number))
            start, first, total = word, number, 0
        total += work
    return [*submits, (slice(start, None), first, len(works))]
