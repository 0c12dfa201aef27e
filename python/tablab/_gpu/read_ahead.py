"""Fetches one number before it is asked for, so that asking does not wait for later work.

A training loop reads its loss only after it has queued the backward pass and the update. Fetched
early, the loss is there at once, and the GPU finishes the step while Python starts the next.

A read also reports every failure so far. So the early value is used only if all work queued since
is routine: it has run before, makes no buffer or pipeline, and has no kernel that can fault.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from tablab._gpu.executor import Executor, Read


class _Expected(NamedTuple):
    buffer: int
    changes: object
    last_batch: int
    # Empty if the fetch was not started, because the last one would have been in vain.
    reads: list[Read]


class ReadAhead:
    def __init__(self, executor: Executor, changes: Callable[[], object]) -> None:
        """`changes` changes whenever work is queued that is not routine."""
        self.expected: _Expected | None = None
        self._executor = executor
        self._changes = changes
        self.pays_off = False

    def expect(self, buffer: int, last_batch: int, fault: Read) -> None:
        reads = [fault, Read(buffer, 0, memoryview(bytearray(4)))] if self.pays_off else []
        if reads and not self._executor.start_reading(reads):
            reads = []
        self.expected = _Expected(buffer, self._changes(), last_batch, reads)
        self.pays_off = False

    def take(self, buffer: int, target: memoryview) -> int:
        """Fill `target` if possible, and return the last batch now known to be sound. Else 0."""
        expected, self.expected = self.expected, None
        if expected is None or (expected.buffer, expected.changes) != (buffer, self._changes()):
            return 0
        self.pays_off = True
        if not (expected.reads and self._executor.end_reading(expected.reads)):
            return 0
        fault, value = expected.reads
        if any(fault.target):
            return 0
        target[:] = value.target
        return expected.last_batch
