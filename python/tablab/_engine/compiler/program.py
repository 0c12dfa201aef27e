"""A program: a schedule's dispatches as command words, with holes for sizes, buffers and data."""

from __future__ import annotations

from collections import defaultdict
from functools import lru_cache
from itertools import accumulate

import numpy as np

from tablab._engine.compiler.builder import Kernel
from tablab._engine.compiler.schedule import Schedule
from tablab._gpu import stream
from tablab._gpu.device import FAULT_BUFFER

_GRID_WORD = 2


class Program:
    """Each group's kernel runs in `parts` dispatches. New slots of equal `classes` are as large.

    `size_holes` are filled from each kernel's numbers in turn, each followed by its dispatches'
    first workgroups and their counts. `holes` are filled from the new buffers, the inputs, the
    tape's data, the constants and the pipelines.
    """

    def __init__(
        self,
        schedule: Schedule,
        kernels: tuple[Kernel, ...],
        parts: tuple[int, ...],
        number_counts: tuple[int, ...],
        classes: tuple[int, ...],
        constant_count: int,
    ) -> None:
        self.slots = [[use.slots[own] for own in kernels[use.group].slots] for use in schedule.uses]
        born = dict(zip((slot for slot, _, _ in schedule.born), classes, strict=True))
        self.inputs = sorted({slot for each in self.slots for slot in each} - born.keys())
        self.classes, buffers = _assign_buffers(self.slots, born, schedule.live)
        self.kept = {buffer: slot for slot, buffer in buffers.items() if schedule.live[slot]}
        self.shaders = list(dict.fromkeys(kernel.shader for kernel in kernels))
        self.cannot_fault = not any(shader.access.endswith("f") for shader in self.shaders)
        buffers.update({slot: len(self.classes) + n for n, slot in enumerate(self.inputs)})
        first_word = len(self.classes) + len(self.inputs)
        self.first_pipeline = first_word + schedule.data_bytes // 4 + 2 * constant_count
        pipelines = {shader: self.first_pipeline + n for n, shader in enumerate(self.shaders)}
        first_numbers = [0, *accumulate(number_counts)]

        words: list[int] = []
        holes: dict[int, int] = {}
        size_holes: dict[int, int] = {}
        # For each dispatch, its first word and its group.
        self.dispatches: list[tuple[int, int]] = []
        # For each dispatch, the number of the use that it is the last part of, if any.
        self.completes: list[int | None] = []
        for number, (use, slots) in enumerate(zip(schedule.uses, self.slots, strict=True)):
            kernel, count = kernels[use.group], parts[use.group]
            bindings = [FAULT_BUFFER] * len(kernel.shader.access)
            for part in range(count):
                self.dispatches.append((len(words), use.group))
                start = len(words) + stream.DISPATCH_HEADER_WORDS
                parameters = start + len(bindings)
                holes[len(words) + 1] = pipelines[kernel.shader]
                for place, slot in enumerate(slots, start):
                    holes[place] = buffers[slot]
                for place, word in kernel.data:
                    holes[parameters + place] = first_word + use.words[word]
                for place, symbol in kernel.sizes:
                    size_holes[parameters + place] = first_numbers[use.group] + symbol
                share = first_numbers[use.group + 1] - 2 * (count - part)
                size_holes[parameters], size_holes[len(words) + _GRID_WORD] = share, share + 1
                words += stream.encode_dispatch(0, [0], bindings, [0] * kernel.parameter_count)
                self.completes.append(number if part == count - 1 else None)
        self.words = np.array(words, np.uint32)
        self.holes, self.sources = np.array([list(holes), list(holes.values())], np.intp)
        pairs = [list(size_holes), list(size_holes.values())]
        self.size_holes, self.size_sources = np.array(pairs, np.intp)


program_for = lru_cache(1024)(Program)


def _assign_buffers(
    launches: list[list[int]], born: dict[int, int], live: bytes
) -> tuple[list[int], dict[int, int]]:
    """The class of each buffer to take, and each new slot's buffer. Dead slots pass theirs on."""
    last_use = {slot: n for n, slots in enumerate(launches) for slot in slots}
    classes: list[int] = []
    buffers: dict[int, int] = {}
    free: dict[int, list[int]] = defaultdict(list)

    def assign(slot: int) -> None:
        spare = free[born[slot]]
        buffers[slot] = spare.pop() if spare else len(classes)
        if buffers[slot] == len(classes):
            classes.append(born[slot])

    for number, slots in enumerate(launches):
        new_slots = [slot for slot in dict.fromkeys(slots) if slot in born]
        for slot in new_slots:
            if slot not in buffers:
                assign(slot)
        for slot in new_slots:
            if last_use[slot] == number and not live[slot]:
                free[born[slot]].append(buffers[slot])
    for slot in born.keys() - buffers.keys():
        if live[slot]:
            assign(slot)
    return classes, buffers
