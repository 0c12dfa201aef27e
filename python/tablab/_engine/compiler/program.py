"""A program: a schedule's dispatches as command words, with holes for sizes, buffers and data."""

from __future__ import annotations

from functools import lru_cache
from itertools import accumulate, count

import numpy as np

from tablab import _gpu
from tablab._engine.compiler.builder import Kernel
from tablab._engine.compiler.schedule import Schedule
from tablab._gpu import stream
from tablab._gpu.device import FAULT_BUFFER

_PIPELINE_WORD, _GRID_WORD = 1, 2


class Program:
    """Each group's kernel runs in `parts` dispatches, and has so many bytes of numbers.

    A plan fills `size_holes` from the groups' numbers and then the constants. Each run fills
    `holes` from `fillers`: room for a pipeline for each group, the tape's data, and the buffers.
    The `sources` count the new slots and then the inputs, where `fillers` has their buffers.
    """

    def __init__(
        self,
        schedule: Schedule,
        kernels: tuple[Kernel, ...],
        parts: tuple[int, ...],
        number_bytes: tuple[int, ...],
    ) -> None:
        self.shaders = list(dict.fromkeys(kernel.shader for kernel in kernels))
        self.cannot_fault = not any(shader.access.endswith("f") for shader in self.shaders)
        # Whether it has run before and cannot fault.
        self.is_routine = False
        self._version: object = None
        pipelines = dict(zip(self.shaders, count()))
        first_word, data_words = len(kernels), schedule.data_bytes // 4
        buffers = dict(zip((*schedule.born, *schedule.inputs), count(first_word + data_words)))
        self.fillers = np.zeros(first_word + data_words + len(buffers), np.uint32)
        first_numbers = [each // 4 for each in accumulate(number_bytes, initial=0)]

        words: list[int] = []
        holes: dict[int, int] = {}
        size_holes: dict[int, int] = {}
        # The slots that each use binds.
        self.slots: list[list[int]] = []
        # For each dispatch: its first word, its group, and the use that it finishes, if any.
        self.starts: list[int] = []
        self.groups: list[int] = []
        self.completes: list[int | None] = []
        for number, (group, own_slots, own_words) in enumerate(schedule.uses):
            kernel, first_number = kernels[group], first_numbers[group]
            command, size_places, symbols = _command(kernel)
            self.slots.append(slots := list(map(own_slots.__getitem__, kernel.slots)))
            for left in range(parts[group], 0, -1):
                start = len(words)
                bindings = start + stream.DISPATCH_HEADER_WORDS
                parameters = bindings + len(kernel.shader.access)
                holes[start + _PIPELINE_WORD] = pipelines[kernel.shader]
                holes.update(zip(count(bindings), map(buffers.__getitem__, slots)))
                for place, own in kernel.data:
                    if (word := own_words[own]) < data_words:
                        holes[parameters + place] = first_word + word
                    else:
                        size_holes[parameters + place] = first_numbers[-1] + word - data_words
                places = map(parameters.__add__, size_places)
                size_holes.update(zip(places, map(first_number.__add__, symbols), strict=True))
                share = first_numbers[group + 1] - 4 * left
                size_holes[parameters], size_holes[start + _GRID_WORD] = share, share + 2
                words += command
                self.starts.append(start)
                self.groups.append(group)
                self.completes.append(number if left == 1 else None)
        self.words = np.array(words, np.uint32)
        self.holes, self.sources = np.array([list(holes), list(holes.values())], np.intp)
        pairs = [list(size_holes), list(size_holes.values())]
        self.size_holes, self.size_sources = np.array(pairs, np.intp)

    def acquire_pipelines(self, device: _gpu.Device) -> None:
        pipelines = device.pipelines
        if not pipelines.acquire_again(len(self.shaders), self._version):
            version = pipelines.version
            self.fillers[: len(self.shaders)] = list(map(pipelines.acquire, self.shaders))
            self._version = version


program_for = lru_cache(1024)(Program)


@lru_cache(1024)
def _command(kernel: Kernel) -> tuple[list[int], list[int], list[int]]:
    """A blank dispatch, the parameters that are sizes, and their words among the numbers."""
    bindings = [FAULT_BUFFER] * len(kernel.shader.access)
    blank = stream.encode_dispatch(0, [0], bindings, [0] * kernel.parameter_count)
    return blank, [place for place, _ in kernel.sizes], [2 * symbol for _, symbol in kernel.sizes]
