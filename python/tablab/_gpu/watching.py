"""How the profiler and kernel stepping see the device's work. Unwatched, it costs nothing."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from typing import Literal, NamedTuple

from tablab._gpu.pipelines import Shader


class Written(NamedTuple):
    """What a storage binding (counted from 0) holds once a dispatch has finished with it."""

    binding: int
    dtype: str
    shape: tuple[int, ...]


class Dispatch(NamedTuple):
    shader: Shader
    command: array[int]
    written: Sequence[Written]


class Watcher:
    """Its methods run in the middle of a flush: they may use the device, but not the engine."""

    # Then new buffers are cleared: a kernel may fill only a part, and the rest would hold old data.
    reads_results = False

    def before(self, dispatch: Dispatch) -> None:
        """The dispatch is about to be queued."""

    def after(self, dispatch: Dispatch) -> None:
        """The dispatch has been queued."""

    def transferred(self, kind: Literal["upload", "read"], nbytes: int, started: float) -> None:
        """A transfer that began at `started`, by `time.perf_counter`, has ended."""
