"""A plan: a tape's dispatches as ready-made command words, with holes for buffers and data."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from struct import Struct
from typing import NamedTuple

import numpy as np

from tablab import _gpu
from tablab._engine.array import Storage
from tablab._engine.compiler.builder import Kernel
from tablab._engine.compiler.kernels import write_kernel
from tablab._engine.compiler.nodes import Extent, Node
from tablab._engine.compiler.outline import Survey, Use, outline_of
from tablab._engine.layout import Shape
from tablab._engine.steps import Step
from tablab._gpu import Buffer, stream
from tablab._gpu.device import FAULT_BUFFER
from tablab._gpu.pool import Demand
from tablab._gpu.watching import Written

# Multiply-adds in one dispatch: under a second on a weak GPU, far from any driver's watchdog.
_MAX_DISPATCH_WORK = 1 << 36


class Launch(NamedTuple):
    """The kernel for these nodes, and the tape's slot for each of its bindings.

    `use` gives the tape's slot and data word for each of the nodes' own.
    """

    nodes: Sequence[Node]
    kernel: Kernel
    slots: list[int]
    use: Use

    def written(self, storages: Sequence[Storage], born: dict[int, int]) -> list[Written]:
        found = {}
        for step, _, writes in self.nodes:
            for number, ((own, _), access) in enumerate(zip(writes, step.writes, strict=True)):
                if (slot := self.use.slots[own]) in self.slots:
                    nbytes = storages[slot].nbytes if slot < len(storages) else born[slot]
                    shape: Shape = (nbytes // access.dtype.itemsize,)
                    if step.outputs and nbytes == born[slot]:
                        shape = step.outputs[number].shape
                    found[slot] = Written(self.slots.index(slot), access.dtype.name, shape)
        return list(found.values())


class Plan:
    def __init__(
        self,
        launches: Sequence[Launch],
        born: dict[int, int],
        live: bytes,
        data_bytes: int,
        constants: bytes,
        device: _gpu.Device,
    ) -> None:
        self.launches = launches
        self._born = born
        self._inputs = sorted({slot for each in launches for slot in each.slots} - born.keys())
        sizes, buffers = _assign_buffers(launches, born, live, device)
        kept = {buffer: slot for slot, buffer in buffers.items() if live[slot]}
        # The order in which the pool hands them out.
        order = sorted(range(len(sizes)), key=lambda buffer: (sizes[buffer], buffer not in kept))
        places = {buffer: place for place, buffer in enumerate(order)}
        self._demand = Demand(sizes, [sizes[buffer] for buffer in kept])
        self._sizes = sorted(sizes)
        self._temporary = [place for buffer, place in places.items() if buffer not in kept]
        self._kept = [(slot, places[buffer], sizes[buffer]) for buffer, slot in kept.items()]
        self._shaders = list(dict.fromkeys(each.kernel.shader for each in launches))
        self._cannot_fault = not any(shader.access.endswith("f") for shader in self._shaders)
        self._is_routine = False
        self._edition: object = None
        sources = {slot: places[buffer] for slot, buffer in buffers.items()}
        sources.update({slot: len(sizes) + n for n, slot in enumerate(self._inputs)})
        self._encode(sources, len(sizes) + len(self._inputs), data_bytes, constants, device)

    def run(self, device: _gpu.Device, storages: Sequence[Storage], data: bytes) -> None:
        """Queue the dispatches."""
        pool = device.pool
        # A watcher may allocate in the midst of the plan, so nothing can be merely lent then.
        lent = None if device.watchers else pool.lend(self._demand)
        ids = lent or device.take_buffers(self._sizes)
        ids += [storages[slot].buffer.id for slot in self._inputs]
        pipelines = device.pipelines
        if not pipelines.acquire_again(len(self._shaders), self._edition):
            edition = pipelines.edition
            self._pipeline_ids[:] = list(map(pipelines.acquire, self._shaders))
            self._edition = edition
        self._fill(*ids, data)
        self._words[self._holes] = self._fillers[self._sources]
        written = []
        if device.watchers:
            if any(watcher.reads_results for watcher in device.watchers):
                for identifier, size in zip(ids, self._sizes, strict=False):
                    device.clear(identifier, size)
            written = [
                each.written(storages, self._born) if each else [] for each in self._completes
            ]
        for slot, place, size in self._kept:
            storages[slot].buffer = Buffer(pool, ids[place], size)
        device.enqueue(self._words.tobytes(), len(self._completes), ids, written, self._is_routine)
        self._is_routine = self._cannot_fault
        for place in () if lent else self._temporary:
            pool.release(ids[place], self._sizes[place])

    def _encode(
        self,
        buffers: dict[int, int],
        id_count: int,
        data_bytes: int,
        constants: bytes,
        device: _gpu.Device,
    ) -> None:
        """The holes are filled from: new buffers, input buffers, data, constants, pipelines."""
        first_word, first_pipeline = id_count, id_count + (data_bytes + len(constants)) // 4
        pipelines = {shader: first_pipeline + n for n, shader in enumerate(self._shaders)}
        most = device.adapter.limits["maxComputeWorkgroupsPerDimension"]
        words: list[int] = []
        holes: dict[int, int] = {}
        # For each dispatch, the launch that it is the last part of, if any.
        self._completes: list[Launch | None] = []
        for launch in self.launches:
            kernel, slots, data_words = launch.kernel, launch.slots, launch.use.words
            bindings = [FAULT_BUFFER] * len(kernel.shader.access)
            share = min(most, -(-kernel.workgroups // (1 + kernel.work // _MAX_DISPATCH_WORK)))
            for first in range(0, kernel.workgroups, share):
                holes[len(words) + 1] = pipelines[kernel.shader]
                start = len(words) + stream.DISPATCH_HEADER_WORDS
                for place, slot in enumerate(slots, start):
                    holes[place] = buffers[slot]
                for place, word in kernel.data:
                    holes[start + len(bindings) + place] = first_word + data_words[word]
                grid = [min(share, kernel.workgroups - first)]
                words += stream.encode_dispatch(0, grid, bindings, (first, *kernel.parameters[1:]))
                self._completes.append(launch if first + share >= kernel.workgroups else None)
        self._words = np.array(words, np.uint32)
        self._holes = np.array(list(holes), np.intp)
        self._sources = np.array(list(holes.values()), np.intp)
        fillers = bytearray(4 * id_count + data_bytes) + constants + bytes(4 * len(pipelines))
        self._fillers = np.frombuffer(fillers, np.uint32)
        self._pipeline_ids = self._fillers[first_pipeline:]
        self._fill = partial(Struct(f"{id_count}I{data_bytes}s").pack_into, fillers, 0)


def compile_plan(key: Sequence[int | Step], live: bytes, floats: int, integers: int) -> Plan:
    device = _gpu.get_device()
    survey = Survey(key)
    extent = Extent(len(live), floats, integers)
    outline = outline_of(key, survey, extent, live, device.max_bindings)
    steps = list(survey.steps)
    kernels = []
    for recipe in outline.recipes:
        nodes = tuple(
            [Node(steps[number], reads, writes) for number, reads, writes in recipe.nodes]
        )
        kernels.append((nodes, write_kernel(nodes, recipe.bound)))
    launches = []
    for use in outline.uses:
        nodes, kernel = kernels[use.recipe]
        launches.append(Launch(nodes, kernel, [use.slots[slot] for slot in kernel.slots], use))
    born = {slot: steps[number].outputs[output].nbytes for slot, number, output in outline.born}
    constants = array("q", survey.constants).tobytes()
    return Plan(launches, born, outline.live, 4 * floats + 8 * integers, constants, device)


def _assign_buffers(
    launches: Sequence[Launch], born: dict[int, int], live: bytes, device: _gpu.Device
) -> tuple[list[int], dict[int, int]]:
    """The sizes of the buffers to take, and each new slot's buffer. Dead slots pass theirs on."""
    last_use = {slot: n for n, launch in enumerate(launches) for slot in launch.slots}
    rounded = {nbytes: device.buffer_size(nbytes) for nbytes in set(born.values())}
    sizes: list[int] = []
    buffers: dict[int, int] = {}
    free: dict[int, list[int]] = defaultdict(list)

    def assign(slot: int) -> None:
        size = rounded[born[slot]]
        buffers[slot] = free[size].pop() if free[size] else len(sizes)
        if buffers[slot] == len(sizes):
            sizes.append(size)

    for number, launch in enumerate(launches):
        new_slots = [slot for slot in dict.fromkeys(launch.slots) if slot in born]
        for slot in new_slots:
            if slot not in buffers:
                assign(slot)
        for slot in new_slots:
            if last_use[slot] == number and not live[slot]:
                free[sizes[buffers[slot]]].append(buffers[slot])
    for slot in born.keys() - buffers.keys():
        if live[slot]:
            assign(slot)
    return sizes, buffers
