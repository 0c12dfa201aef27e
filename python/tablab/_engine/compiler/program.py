"""A program: a schedule's dispatches as command words, with holes for sizes, buffers and data."""

from __future__ import annotations

from functools import lru_cache
from itertools import count

import numpy as np

from tablab import _gpu
from tablab._engine.compiler.builder import Kernel
from tablab._engine.compiler.sizing import Sizing
from tablab._gpu import stream
from tablab._gpu.device import FAULT_BUFFER

_PIPELINE_WORD, _GRID_WORD = 1, 2


class Program:
    """Each use's kernel runs in one dispatch, or in so many `parts`.

    A plan fills `size_holes` from the halves of the tape's numbers, and gives each dispatch its
    first workgroup and its count of them. Each run fills `holes` from `fillers`: room for a
    pipeline for each use, the tape's data, and the buffers. The `sources` count the new slots and
    then the inputs, where `fillers` has their buffers.
    """

    def __init__(self, sizing: Sizing, parts: tuple[int, ...] | None) -> None:
        schedule, kernels, places = sizing.schedule, sizing.kernels, sizing.places
        self.shaders = list(dict.fromkeys(kernel.shader for kernel in kernels))
        self.cannot_fault = not any(shader.access.endswith("f") for shader in self.shaders)
        # Whether it has run before and cannot fault.
        self.is_routine = False
        self._version: object = None
        pipelines = dict(zip(self.shaders, count()))
        first_word, data_words = len(kernels), schedule.data_bytes // 4
        buffers = dict(zip((*schedule.born, *schedule.inputs), count(first_word + data_words)))
        self.fillers = np.zeros(first_word + data_words + len(buffers), np.uint32)

        words: list[int] = []
        holes: dict[int, int] = {}
        size_holes: dict[int, int] = {}
        first_holes = []
        # The slots that each use binds.
        self.slots: list[list[int]] = []
        # For each dispatch: its first word, and the use that it finishes, if any.
        self.starts: list[int] = []
        self.completes: list[int | None] = []
        for number, (_, nodes, own_slots, own_words) in enumerate(schedule.uses):
            kernel, starts = kernels[number], list(map(places.starts.__getitem__, nodes))
            self.slots.append(slots := list(map(own_slots.__getitem__, kernel.slots)))
            for left in range(parts[number] if parts else 1, 0, -1):
                start = len(words)
                bindings = start + stream.DISPATCH_HEADER_WORDS
                parameters = bindings + len(kernel.shader.access)
                holes[start + _PIPELINE_WORD] = pipelines[kernel.shader]
                holes.update(zip(count(bindings), map(buffers.__getitem__, slots)))
                for place, own in kernel.data:
                    if (word := own_words[own]) < data_words:
                        holes[parameters + place] = first_word + word
                    else:
                        constant, half = divmod(word - data_words, 2)
                        size_holes[parameters + place] = 2 * places.constants[constant] + half
                for place, node, own in kernel.sizes:
                    size_holes[parameters + place] = 2 * (starts[node] + own)
                words += _command(kernel)
                first_holes.append(parameters)
                self.starts.append(start)
                self.completes.append(number if left == 1 else None)
        self.words = np.array(words, np.uint32)
        self.holes, self.sources = np.array([list(holes), list(holes.values())], np.intp)
        pairs = [list(size_holes), list(size_holes.values())]
        self.size_holes, self.size_sources = np.array(pairs, np.intp)
        self.first_holes = np.array(first_holes, np.intp)
        self.count_holes = np.array(self.starts, np.intp) + _GRID_WORD

    def acquire_pipelines(self, device: _gpu.Device) -> None:
        pipelines = device.pipelines
        if not pipelines.acquire_again(len(self.shaders), self._version):
            version = pipelines.version
            self.fillers[: len(self.shaders)] = list(map(pipelines.acquire, self.shaders))
            self._version = version


program_for = lru_cache(1024)(Program)


@lru_cache(1024)
def _command(kernel: Kernel) -> list[int]:
    bindings = [FAULT_BUFFER] * len(kernel.shader.access)
    return stream.encode_dispatch(0, [0], bindings, [0] * kernel.parameter_count)
