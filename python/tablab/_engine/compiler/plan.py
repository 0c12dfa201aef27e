"""A plan: a program with its sizes filled in. What remains for each run is buffers and data."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from functools import partial
from struct import Struct

import numpy as np

from tablab import _gpu
from tablab._engine.array import Storage
from tablab._engine.compiler.nodes import Extent
from tablab._engine.compiler.program import Program, program_for
from tablab._engine.compiler.schedule import Schedule, Structure, schedule_of
from tablab._engine.compiler.sizing import sized_kernel
from tablab._engine.compiler.symbols import equalities
from tablab._engine.layout import Shape
from tablab._engine.steps import Step
from tablab._gpu import Buffer
from tablab._gpu.pool import SMALLEST_BYTES, Demand
from tablab._gpu.watching import Written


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
        most = device.adapter.limits["maxComputeWorkgroupsPerDimension"]
        numbers: list[int] = []
        kernels, parts, counts, works = [], [], [], []
        for recipe, own in schedule.groups:
            kernel, workgroups, work, sizes = sized_kernel(recipe, tuple([steps[n] for n in own]))
            share = min(most, -(-workgroups // (1 + 2 * work // device.submit_work)))
            numbers += sizes
            for first in range(0, workgroups, share):
                numbers += first, min(share, workgroups - first)
            kernels.append(kernel)
            parts.append(-(-workgroups // share))
            works.append(work // parts[-1])
            counts.append(len(sizes) + 2 * parts[-1])
        born = [steps[n].outputs[output].nbytes for _, n, output in schedule.born]
        born = [nbytes if nbytes > SMALLEST_BYTES else SMALLEST_BYTES for nbytes in born]
        self._program = program = program_for(
            schedule, tuple(kernels), tuple(parts), tuple(counts), equalities(born), len(constants)
        )
        self.shaders = program.shaders
        self._submits = _submits(program, works, device.submit_work)
        self._words = program.words.copy()
        self._words[program.size_holes] = np.array(numbers, np.uint32)[program.size_sources]

        rounded = {each: device.buffer_size(born[each]) for each in set(program.classes)}
        sizes, kept = [rounded[each] for each in program.classes], program.kept
        # The order in which the pool hands them out.
        order = sorted([(size, n not in kept, n) for n, size in enumerate(sizes)])
        self._demand = Demand(sizes, [sizes[buffer] for buffer in kept])
        self._sizes = sorted(sizes)
        self._temporary = [place for place, (_, is_dropped, _) in enumerate(order) if is_dropped]
        self._kept = [(kept[n], at, size) for at, (size, _, n) in enumerate(order) if n in kept]
        places = np.arange(program.first_pipeline + len(self.shaders), dtype=np.intp)
        places[[buffer for _, _, buffer in order]] = places[: len(order)].copy()
        self._sources = places[program.sources]

        id_count = len(sizes) + len(program.inputs)
        fillers = bytearray(4 * id_count + schedule.data_bytes)
        fillers += array("q", constants).tobytes() + bytes(4 * len(self.shaders))
        self._fillers = np.frombuffer(fillers, np.uint32)
        self._pipeline_ids = self._fillers[program.first_pipeline :]
        self._fill = partial(Struct(f"{id_count}I{schedule.data_bytes}s").pack_into, fillers, 0)
        self._is_routine = False
        self._version: object = None

    def run(self, device: _gpu.Device, storages: Sequence[Storage], data: bytes) -> None:
        """Queue the dispatches."""
        pool, program = device.pool, self._program
        # A watcher may allocate in the midst of the plan, so nothing can be merely lent then.
        lent = None if device.watchers else pool.lend(self._demand)
        ids = lent or device.take_buffers(self._sizes)
        ids += [storages[slot].buffer.id for slot in program.inputs]
        pipelines = device.pipelines
        if not pipelines.acquire_again(len(self.shaders), self._version):
            version = pipelines.version
            self._pipeline_ids[:] = list(map(pipelines.acquire, self.shaders))
            self._version = version
        self._fill(*ids, data)
        self._words[program.holes] = self._fillers[self._sources]
        written = []
        if device.watchers:
            if any(watcher.reads_results for watcher in device.watchers):
                for identifier, size in zip(ids, self._sizes, strict=False):
                    device.clear(identifier, size)
            written = self._written(storages)
        for slot, place, size in self._kept:
            storages[slot].buffer = Buffer(pool, ids[place], size)
        for words, first, end in self._submits:
            if first:
                device.send()
            commands = self._words[words].tobytes()
            device.enqueue(commands, end - first, ids, written[first:end], self._is_routine)
        self._is_routine = program.cannot_fault
        for place in () if lent else self._temporary:
            pool.release(ids[place], self._sizes[place])

    def _written(self, storages: Sequence[Storage]) -> list[list[Written]]:
        """What each dispatch finishes, for watchers."""
        schedule, steps = self._schedule, self._steps
        born = {slot: steps[n].outputs[output].nbytes for slot, n, output in schedule.born}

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


def _submits(program: Program, works: list[int], most: int) -> list[tuple[slice, int, int]]:
    """The words and the range of dispatches for each, since a driver's watchdog times a submit."""
    submits, start, first, total = [], 0, 0, 0
    for number, (word, group) in enumerate(program.dispatches):
        if total and total + works[group] > most:
            submits.append((slice(start, word), first, number))
            start, first, total = word, number, 0
        total += works[group]
    return [*submits, (slice(start, None), first, len(program.dispatches))]
