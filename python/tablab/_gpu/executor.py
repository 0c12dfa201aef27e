"""What the browser and native executors both provide. They hold no policy."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from tablab._gpu.stream import Blob

# The most that one `finish` call may read. web/src/shared/mailbox.ts sizes its window to hold it.
READ_WINDOW_BYTES = 16 << 20


class MatrixShape(NamedTuple):
    """A product of subgroup matrices that the adapter can do, with WGSL's names for the types."""

    component: str
    result: str
    rows: int
    columns: int
    depth: int


@dataclass(frozen=True)
class Adapter:
    """The GPU in use. `limits` and `features` have WebGPU's names."""

    name: str
    vendor: str
    is_software: bool
    features: frozenset[str]
    limits: Mapping[str, int] = field(repr=False)
    matrix_shapes: tuple[MatrixShape, ...] = field(default=(), repr=False)
    # The largest that the driver may choose.
    subgroup_size: int = field(default=0, repr=False)


@dataclass(frozen=True)
class AdapterRequest:
    power_preference: str = "high-performance"
    # WebGPU's default limits and no optional feature: what the weakest laptop offers.
    portable: bool = False


class Failure(NamedTuple):
    batch: int
    kind: Literal["validation", "out-of-memory", "internal"]
    message: str


class Compilation(NamedTuple):
    pipeline: int
    milliseconds: float
    error: str | None


class Report(NamedTuple):
    """What happened since the last report. `lost` is the reason for a lost device."""

    failures: list[Failure]
    compilations: list[Compilation]
    lost: str | None


class Read(NamedTuple):
    """Fill `target` from `offset`. The offset is a multiple of 4; the length need not be."""

    buffer: int
    offset: int
    target: memoryview


class Executor(Protocol):
    def open(self, request: AdapterRequest) -> Adapter | None:
        """Drop all state and connect to a fresh device. None means that there is no adapter."""

    def submit(self, batch: int, words: array[int], blobs: Sequence[Blob], with_read: bool) -> None:
        """Start the batch with this serial number. Blobs are copied before the call returns.

        `with_read` promises a read at once, so that the two can travel together.
        """

    def finish(self, reads: Sequence[Read]) -> Report:
        """Wait for all submitted work, then do the reads."""

    def start_reading(self, reads: Sequence[Read]) -> bool:
        """Begin a `finish` without waiting for it. False means that nothing was begun."""

    def end_reading(self, reads: Sequence[Read]) -> bool:
        """Wait for that, and fill the targets. False means that the next `finish` has news."""
