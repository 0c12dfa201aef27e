"""The executor inside Pyodide: it forwards the stream to the GPU worker and blocks for replies."""

from __future__ import annotations

import json
from array import array
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from tablab._gpu.executor import (
    Adapter,
    AdapterRequest,
    Compilation,
    Failure,
    MatrixShape,
    Read,
    Report,
)
from tablab._gpu.stream import Blob

_ALL_IS_WELL = Report([], [], None)
# From this size, a read is copied out while the rest of it arrives.
_STREAMED_BYTES = 1 << 20
_INBOX_BYTES = 256


class BrowserExecutor:
    """`bridge` is web/src/kernel/gpu-bridge.ts. `stop` raises when the user ends a wait."""

    def __init__(self, bridge: Any, stop: Callable[[], None]) -> None:
        # Looking a method up on a JS proxy costs more than calling it.
        self._open, self._attach, self._submit = bridge.open, bridge.attach, bridge.submit
        self._finish, self._copy_out = bridge.finish, bridge.copyOut
        self._start_reading, self._end_reading = bridge.startReading, bridge.endReading
        self._download = bridge.download
        self._stop = stop
        # Each reply's first bytes are put here, since passing a buffer to JS costs far more.
        inbox = array("I", bytes(_INBOX_BYTES))
        bridge.useInbox(*inbox.buffer_info())
        self._inbox = memoryview(inbox).cast("B")

    def open(self, request: AdapterRequest) -> Adapter | None:
        found = json.loads(self._open(request.power_preference, request.portable))
        if found is None:
            return None
        return Adapter(
            found["name"],
            found["vendor"],
            found["software"],
            frozenset(found["features"]),
            found["limits"],
            tuple(MatrixShape(*shape) for shape in found["matrixShapes"]),
            found["subgroupSize"],
        )

    def submit(self, batch: int, words: array[int], blobs: Sequence[Blob], with_read: bool) -> None:
        for blob in blobs:
            self._attach(blob)
        self._submit(batch, *words.buffer_info(), with_read)

    def finish(self, reads: Sequence[Read]) -> Report:
        ranges, finish = _ranges(reads), self._finish
        if reads and len(reads[-1].target) >= _STREAMED_BYTES:
            *reads, last = reads
            finish = partial(self._download, sum(map(_padded_size, reads)), last.target)
        while not isinstance(news := finish(*ranges), str):
            self._stop()
        self._fill(reads)
        if not news:
            return _ALL_IS_WELL
        report = json.loads(news)
        return Report(
            [Failure(**failure) for failure in report["failures"]],
            [Compilation(**compilation) for compilation in report["compilations"]],
            report["lost"],
        )

    def start_reading(self, reads: Sequence[Read]) -> bool:
        return bool(self._start_reading(*_ranges(reads)))

    def end_reading(self, reads: Sequence[Read]) -> bool:
        if not self._end_reading():
            return False
        self._fill(reads)
        return True

    def _fill(self, reads: Sequence[Read]) -> None:
        position = 0
        for _, _, target in reads:
            end = position + len(target)
            if end <= _INBOX_BYTES:
                target[:] = self._inbox[position:end]
            else:
                self._copy_out(position, target)
            position = end + -end % 4


def _padded_size(read: Read) -> int:
    return -(-len(read.target) // 4) * 4


def _ranges(reads: Sequence[Read]) -> list[int]:
    return [number for read in reads for number in (read.buffer, read.offset, _padded_size(read))]
