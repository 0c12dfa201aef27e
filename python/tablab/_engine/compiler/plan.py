"""A plan: a tape's dispatches as ready-made command words, with holes for buffers and data."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tablab import _gpu
from tablab._engine.array import Storage
from tablab._engine.compiler.builder import Kernel
from tablab._engine.compiler.fusion import Group, fuse
from tablab._engine.compiler.kernels import write_kernel
from tablab._engine.compiler.nodes import NONE, Argument, Node, decode
from tablab._engine.dtypes import DType
from tablab._engine.layout import Shape
from tablab._engine.steps import Step
from tablab._gpu import Buffer, stream
from tablab._gpu.device import FAULT_BUFFER
from tablab._gpu.watching import Written

# Multiply-adds in one dispatch: under a second on a weak GPU, far from any driver's watchdog.
_MAX_DISPATCH_WORK = 1 << 36


class Launch(NamedTuple):
    """A kernel, with the tape's slot and data word for each of its own.

    `results` has the type of each slot that it writes, and the shape if the slot is new.
    """

    kernel: Kernel
    slots: list[int]
    words: list[int]
    results: dict[int, tuple[DType, Shape | None]]

    def written(self, storages: Sequence[Storage]) -> list[Written]:
        found = []
        for slot, (dtype, shape) in self.results.items():
            if shape is None:
                shape = (storages[slot].nbytes // dtype.itemsize,)
            found.append(Written(self.slots.index(slot), dtype.name, shape))
        return found


class Plan:
    def __init__(
        self, launches: Sequence[Launch], born: dict[int, int], live: bytes, device: _gpu.Device
    ) -> None:
        self.launches = launches
        self._inputs = sorted({slot for each in launches for slot in each.slots} - born.keys())
        self._sizes, buffers = _assign_buffers(launches, born, live, device)
        self._kept = [(slot, buffer) for slot, buffer in buffers.items() if live[slot]]
        kept = {buffer for _, buffer in self._kept}
        self._temporary = [buffer for buffer in range(len(self._sizes)) if buffer not in kept]
        self._shaders = list(dict.fromkeys(each.kernel.shader for each in launches))
        self._cannot_fault = not any(shader.access.endswith("f") for shader in self._shaders)
        self._is_routine = False
        # At each run the holes are filled from: new buffers, input buffers, pipelines, data.
        buffers.update({slot: len(self._sizes) + n for n, slot in enumerate(self._inputs)})
        self._encode(buffers, len(self._sizes) + len(self._inputs), device)

    def run(self, device: _gpu.Device, storages: Sequence[Storage], data: bytes) -> None:
        """Queue the dispatches. If this raises, nothing was queued and no storage changed."""
        pool, sizes = device.pool, self._sizes
        ids: list[int] = []
        try:
            for size in sizes:
                ids.append(pool.reuse(size) or device.take_buffer(size))
        except BaseException:
            for identifier, size in zip(ids, sizes, strict=False):
                pool.release(identifier, size)
            raise
        ids += [storages[slot].buffer.id for slot in self._inputs]
        fillers = array("I", ids)
        fillers.extend(map(device.pipelines.acquire, self._shaders))
        fillers.frombytes(data)
        self._words[self._holes] = np.frombuffer(fillers, np.uint32)[self._sources]
        written = []
        if device.watchers:
            written = [each.written(storages) if each else [] for each in self._completes]
        device.enqueue(self._words.tobytes(), len(self._completes), ids, written, self._is_routine)
        self._is_routine = self._cannot_fault
        for slot, buffer in self._kept:
            storages[slot].buffer = Buffer(pool, ids[buffer], sizes[buffer])
        for buffer in self._temporary:
            pool.release(ids[buffer], sizes[buffer])

    def _encode(self, buffers: dict[int, int], first_pipeline: int, device: _gpu.Device) -> None:
        pipelines = {shader: first_pipeline + n for n, shader in enumerate(self._shaders)}
        first_word = first_pipeline + len(pipelines)
        most = device.adapter.limits["maxComputeWorkgroupsPerDimension"]
        words: list[int] = []
        holes: dict[int, int] = {}
        # For each dispatch, the launch that it is the last part of, if any.
        self._completes: list[Launch | None] = []
        for launch in self.launches:
            kernel, slots, data_words, _ = launch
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


def compile_plan(key: Sequence[int | Step], live: bytes, float_count: int) -> Plan:
    device = _gpu.get_device()
    nodes = decode(key, float_count)
    born = {
        argument.slot: layout.nbytes
        for node in nodes
        for argument, layout in zip(node.writes, node.step.outputs, strict=False)
    }
    groups = fuse(nodes, live, device.max_bindings)
    launches = [launch for launch in map(_launch, groups) if launch is not None]
    return Plan(launches, born, live, device)


def _launch(group: Group) -> Launch | None:
    nodes = group.ordered_nodes()
    if type(nodes[0].step) is Step:
        return None
    slots = {NONE: NONE}
    words = {NONE: NONE}

    def renumber(arguments: Sequence[Argument]) -> tuple[Argument, ...]:
        # Each datum takes two places, since an int64 has two words.
        return tuple(
            Argument(
                slots.setdefault(slot, len(slots) - 1), words.setdefault(word, 2 * len(words) - 2)
            )
            for slot, word in arguments
        )

    local = tuple(Node(step, renumber(reads), renumber(writes)) for step, reads, writes in nodes)
    kernel = write_kernel(local, frozenset(slots[slot] for slot in group.bound))
    tape_slots = list(slots)[1:]
    tape_words = [word + half for word in list(words)[1:] for half in (0, 1)]
    bound = [tape_slots[slot] for slot in kernel.slots]
    results = {
        slot: (access.dtype, step.outputs[number].shape if step.outputs else None)
        for step, _, writes in nodes
        for number, ((slot, _), access) in enumerate(zip(writes, step.writes, strict=True))
        if slot in bound
    }
    return Launch(kernel, bound, tape_words, results)


def _assign_buffers(
    launches: Sequence[Launch], born: dict[int, int], live: bytes, device: _gpu.Device
) -> tuple[list[int], dict[int, int]]:
    """The sizes of the buffers to take, and each new slot's buffer. Dead slots pass theirs on."""
    last_use = {slot: n for n, launch in enumerate(launches) for slot in launch.slots}
    sizes: list[int] = []
    buffers: dict[int, int] = {}
    free: dict[int, list[int]] = defaultdict(list)

    def assign(slot: int) -> None:
        size = device.buffer_size(born[slot])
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
