"""Dispatches that are encoded once, and then queued again and again with other buffers."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import repeat
from operator import itemgetter
from typing import NamedTuple

from tablab._gpu import Buffer, Device, Shader, stream
from tablab._gpu.pool import Demand


class Call(NamedTuple):
    shader: Shader
    grid: Sequence[int]
    buffers: Sequence[Buffer]
    job: Sequence[int]


_recordings: list[list[Call]] = []


def dispatch(
    gpu: Device, shader: Shader, grid: Sequence[int], buffers: Sequence[Buffer], job: Sequence[int]
) -> None:
    """As `Device.dispatch`, for work that a script may repeat."""
    for calls in _recordings:
        calls.append(Call(shader, grid, buffers, job))
    gpu.dispatch(shader, grid, buffers, job)


@contextmanager
def recording() -> Iterator[list[Call]]:
    _recordings.append([])
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


class Script:
    """Each play has other buffers for the `given` ones, and new ones for all that it writes."""

    def __init__(
        self, gpu: Device, calls: Sequence[Call], given: Sequence[Buffer], results: Sequence[Buffer]
    ) -> None:
        self._gpu, self._shaders = gpu, [call.shader for call in calls]
        uses = [use for call in calls for use in zip(call.buffers, call.shader.access, strict=True)]
        written = dict.fromkeys(buffer for buffer, access in uses if access != "r")
        by_size = sorted(written, key=lambda buffer: buffer.size)
        self._sizes = [buffer.size for buffer in by_size]
        self._demand = Demand(self._sizes, self._sizes)
        self._in_order = itemgetter(*map(by_size.index, results))
        changing = [*by_size, *given]
        self._kept = {buffer for buffer, _ in uses if buffer not in changing}
        self._kept_ids = [buffer.id for buffer in self._kept]
        self._words = array("I")
        self._starts: list[int] = []
        self._holes: list[tuple[int, int]] = []
        for _, grid, buffers, job in calls:
            self._starts.append(len(self._words))
            first = len(self._words) + stream.DISPATCH_HEADER_WORDS
            bound = enumerate(buffers, first)
            self._holes += [(at, changing.index(each)) for at, each in bound if each in changing]
            self._words.extend(stream.encode_dispatch(0, grid, [each.id for each in buffers], job))
        self._version: object = None

    def play(self, given: Sequence[int]) -> tuple[Buffer, ...]:
        """From the ids of the given buffers to the new `results`."""
        gpu, words, sizes = self._gpu, self._words, self._sizes
        ids = gpu.pool.lend(self._demand) or gpu.take_buffers(sizes, False)
        made = list(map(Buffer, repeat(gpu.pool), ids, sizes))
        ids += (*given, *self._kept_ids)
        for word, place in self._holes:
            words[word] = ids[place]
        if not gpu.pipelines.acquire_again(len(self._shaders), self._version):
            version = gpu.pipelines.version
            for start, shader in zip(self._starts, self._shaders, strict=True):
                words[start + 1] = gpu.pipelines.acquire(shader)
            self._version = version
        gpu.enqueue(words.tobytes(), len(self._shaders), ids)
        gpu.send()
        return self._in_order(made)  # type: ignore[no-any-return]
