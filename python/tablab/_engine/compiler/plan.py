"""A plan: a program with its sizes filled in. What remains for each run is buffers and data."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from functools import partial
from operator import attrgetter

import numpy as np

from tablab import _gpu
from tablab._engine.array import Storage
from tablab._engine.compiler.allocation import allocation_for, buffer_size
from tablab._engine.compiler.nodes import Extent, Structure
from tablab._engine.compiler.program import Program, program_for
from tablab._engine.compiler.schedule import Schedule, schedule_of
from tablab._engine.compiler.sizing import sized_kernel
from tablab._engine.layout import Shape
from tablab._engine.steps import Step
from tablab._gpu import Buffer
from tablab._gpu.watching import Written

_WHOLE = slice(None)
_buffer_id_of = attrgetter("buffer.id")


def compile_plan(key: Sequence[int | Step], live: bytes, floats: int, integers: int) -> Plan:
    device, structure = _gpu.get_device(), Structure(key)
    extent = Extent(len(live), floats, integers)
    schedule = schedule_of(key, structure, extent, live, device.max_bindings)
    return Plan(schedule, structure.steps, structure.constants, device)


class Plan:
    def __init__(
        self, schedule: Schedule, steps: list[Step], constants: list[int], device: _gpu.Device
    ) -> None:
        self._schedule, self._steps = schedule, steps
        step, most = steps.__getitem__, device.submit_work
        groups = [sized_kernel(recipe, most, *map(step, own)) for recipe, own in schedule.groups]
        kernels, parts, works, numbers = zip(*groups, strict=True) if groups else ((),) * 4
        self._program = program = program_for(schedule, kernels, parts, tuple(map(len, numbers)))
        self.shaders = program.shaders
        self._submits = _submits(program, works, most)
        self._words = program.words.copy()
        sizes = np.frombuffer(b"".join((*numbers, array("q", constants))), np.uint32)
        self._words[program.size_holes] = sizes[program.size_sources]
        nbytes = [steps[number].outputs[output].nbytes for number, output in schedule.outputs]
        self._allocation = allocation = allocation_for(schedule, *map(buffer_size, nbytes))
        self._sources = allocation.fillers[program.sources]
        self._fill = partial(allocation.pack, program.fillers.data, 4 * len(kernels))

    def run(self, device: _gpu.Device, storages: Sequence[Storage], data: bytes) -> None:
        """Queue the dispatches."""
        pool, program, allocation = device.pool, self._program, self._allocation
        # A watcher may allocate in the midst of the plan, so nothing can be merely lent then.
        lent = None if device.watchers else pool.lend(allocation.demand)
        ids = lent or device.take_buffers(allocation.sizes, allocation.may_be_larger())
        ids += map(_buffer_id_of, map(storages.__getitem__, self._schedule.inputs))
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
            commands = self._words[words].tobytes()
            device.enqueue(commands, end - first, ids, written[first:end], program.is_routine)
        program.is_routine = program.cannot_fault
        for place in () if lent else allocation.temporary:
            pool.release(ids[place])

    def _written(self, storages: Sequence[Storage]) -> list[list[Written]]:
        """What each dispatch finishes, for watchers."""
        schedule, steps = self._schedule, self._steps
        sizes = [steps[number].outputs[output].nbytes for number, output in schedule.outputs]
        born = {slot: sizes[place] for slot, place in schedule.born.items()}

        def of_use(number: int) -> list[Written]:
            use, bound, found = schedule.uses[number], self._program.slots[number], {}
            recipe, numbers = schedule.groups[use.group]
            for step, (_, writes) in zip(
                [steps[n] for n in numbers], recipe.arguments, strict=True
            ):
                for output, ((own, _), access) in enumerate(zip(writes, step.writes, strict=True)):
                    if (slot := use.slots[own]) in bound:
                        nbytes = storages[slot].nbytes if slot < len(storages) else born[slot]
                        shape: Shape = (nbytes // access.dtype.itemsize,)
                        if step.outputs and nbytes == born[slot]:
                            shape = step.outputs[output].shape
                        found[slot] = Written(bound.index(slot), access.dtype.name, shape)
            return list(found.values())

        return [[] if number is None else of_use(number) for number in self._program.completes]


def _submits(program: Program, works: Sequence[int], most: int) -> list[tuple[slice, int, int]]:
    """The words and the range of dispatches for each, since a driver's watchdog times a submit."""
    if sum(map(works.__getitem__, program.groups)) <= most:
        return [(_WHOLE, 0, len(program.groups))]
    submits, start, first, total = [], 0, 0, 0
    for number, (word, group) in enumerate(zip(program.starts, program.groups, strict=True)):
        if total and total + works[group] > most:
            submits.append((slice(start, word), first, number))
            start, first, total = word, number, 0
        total += works[group]
    return [*submits, (slice(start, None), first, len(program.groups))]
