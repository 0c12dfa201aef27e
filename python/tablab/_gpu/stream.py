"""The command stream: batches of u32 words, with bytes and WGSL text carried beside them.

web/src/gpu/commands.ts holds the same numbers. 64-bit sizes take two words, low first.

    CREATE_BUFFER     buffer, size (2)
    DESTROY_BUFFER    buffer
    WRITE             buffer, offset (2), blob
    COMPILE           pipeline, blob, binding count, bit mask of the writable bindings
    RELEASE_PIPELINE  pipeline
    DISPATCH          pipeline, x, y, z, buffer count, parameter count, buffers..., parameters...
    DESTROY_DEVICE
    TIME_NEXT         buffer, index: the next dispatch's two u64 timestamps go to byte 16 * index
    WRITE_WORDS       buffer, offset (2), count, words...

A shader sees its parameters as the uniform at binding 0, and its buffers from binding 1 on.
"""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Sequence

CREATE_BUFFER = 1
DESTROY_BUFFER = 2
WRITE = 3
COMPILE = 4
RELEASE_PIPELINE = 5
DISPATCH = 6
DESTROY_DEVICE = 7
TIME_NEXT = 8
WRITE_WORDS = 9

DISPATCH_HEADER_WORDS = 7
WRITE_HEADER_WORDS = 5
MAX_PARAMETER_WORDS = 512
PARAMETER_ALIGNMENT = 256
# Handing a blob to JavaScript costs more than copying this much along with the commands.
_MAX_INLINE_BYTES = 16 << 10

_FIXED_LENGTHS = {
    CREATE_BUFFER: 4,
    DESTROY_BUFFER: 2,
    WRITE: 5,
    COMPILE: 5,
    RELEASE_PIPELINE: 2,
    DESTROY_DEVICE: 1,
    TIME_NEXT: 3,
}

Blob = bytes | memoryview


class Batch:
    """Commands that have not been handed to the executor yet."""

    def __init__(self) -> None:
        self.words = array("I")
        self.blobs: list[Blob] = []
        self.blob_bytes = 0

    def create_buffer(self, buffer: int, size: int) -> None:
        self.words.extend((CREATE_BUFFER, buffer, size & 0xFFFFFFFF, size >> 32))

    def destroy_buffer(self, buffer: int) -> None:
        self.words.extend((DESTROY_BUFFER, buffer))

    def write(self, buffer: int, offset: int, data: Blob) -> None:
        place = buffer, offset & 0xFFFFFFFF, offset >> 32
        if len(data) > _MAX_INLINE_BYTES:
            self.words.extend((WRITE, *place, self._attach(data)))
        else:
            self.words.extend((WRITE_WORDS, *place, len(data) // 4))
            self.words.frombytes(data)
            self.blob_bytes += len(data)

    def compile(self, pipeline: int, source: str, access: str) -> None:
        writable = sum(1 << i for i, mode in enumerate(access) if mode != "r")
        self.words.extend((COMPILE, pipeline, self._attach(source.encode()), len(access), writable))

    def release_pipeline(self, pipeline: int) -> None:
        self.words.extend((RELEASE_PIPELINE, pipeline))

    def destroy_device(self) -> None:
        self.words.append(DESTROY_DEVICE)

    def time_next(self, buffer: int, index: int) -> None:
        self.words.extend((TIME_NEXT, buffer, index))

    def take(self) -> tuple[array[int], list[Blob]]:
        taken = self.words, self.blobs
        self.words, self.blobs, self.blob_bytes = array("I"), [], 0
        return taken

    def _attach(self, data: Blob) -> int:
        self.blobs.append(data)
        self.blob_bytes += len(data)
        return len(self.blobs) - 1


def encode_dispatch(
    pipeline: int, grid: Sequence[int], buffers: Sequence[int], parameters: Sequence[int]
) -> list[int]:
    if len(parameters) > MAX_PARAMETER_WORDS:
        raise ValueError(
            f"a kernel takes at most {MAX_PARAMETER_WORDS} parameter words, got {len(parameters)}"
        )
    x, y, z = (*grid, 1, 1)[:3]
    return [DISPATCH, pipeline, x, y, z, len(buffers), len(parameters), *buffers, *parameters]


def dispatch_buffers(command: array[int]) -> array[int]:
    return command[DISPATCH_HEADER_WORDS : DISPATCH_HEADER_WORDS + command[5]]


def decode(words: array[int]) -> Iterator[array[int]]:
    """Split a batch into its commands, each starting with its opcode."""
    position = 0
    while position < len(words):
        if words[position] == DISPATCH:
            length = DISPATCH_HEADER_WORDS + words[position + 5] + words[position + 6]
        elif words[position] == WRITE_WORDS:
            length = WRITE_HEADER_WORDS + words[position + 4]
        else:
            length = _FIXED_LENGTHS[words[position]]
        yield words[position : position + length]
        position += length
