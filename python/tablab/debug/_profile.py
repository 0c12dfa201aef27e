"""Where the time goes: kernels, compiles, transfers, fallbacks and memory."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tablab import _gpu
from tablab._engine import fallback
from tablab._gpu.errors import format_bytes
from tablab._gpu.pipelines import PipelineEvent
from tablab._gpu.watching import Dispatch, Watcher
from tablab.debug import _display
from tablab.debug._display import Displayed, Table, View
from tablab.debug._watching import watching

_TIMESTAMPS_PER_BUFFER = 4096
_KERNELS_SHOWN = 25
_LANES = {"kernel": _display.ACCENT, "compile": "#d9902f", "upload": "#1a9a57", "read": "#a564d9"}


@dataclass(frozen=True)
class ProfileEvent:
    """A "kernel", "compile", "upload" or "read". Times are milliseconds into the profile."""

    kind: str
    name: str
    start: float
    duration: float
    nbytes: int = 0


@dataclass(frozen=True)
class KernelTime:
    """All the dispatches of the kernels with one name."""

    name: str
    calls: int
    milliseconds: float


def _time_covered(events: list[ProfileEvent]) -> float:
    """Shaders compile side by side, so their times cannot be added up."""
    covered = reached = 0.0
    for event in sorted(events, key=lambda event: event.start):
        end = event.start + event.duration
        covered += max(end - max(event.start, reached), 0)
        reached = max(reached, end)
    return covered


@dataclass(repr=False)
class Profile(Displayed):
    """What `profile` measured. It is filled in when the `with` block ends.

    `clock` is "gpu" where the adapter has timestamp queries. Otherwise it is "wall": each kernel
    was waited for, and its time includes that round trip.
    """

    events: list[ProfileEvent] = field(default_factory=list)
    fallbacks: dict[str, int] = field(default_factory=dict)
    memory: list[tuple[float, int]] = field(default_factory=list)
    milliseconds: float = 0.0
    clock: str = "wall"

    def _of_kind(self, *kinds: str) -> list[ProfileEvent]:
        return [event for event in self.events if event.kind in kinds]

    @property
    def kernels(self) -> list[KernelTime]:
        """The time of each kernel, longest first."""
        durations = defaultdict(list)
        for event in self._of_kind("kernel"):
            durations[event.name].append(event.duration)
        totals = [KernelTime(name, len(times), sum(times)) for name, times in durations.items()]
        return sorted(totals, key=lambda total: -total.milliseconds)

    @property
    def compiles(self) -> list[ProfileEvent]:
        return self._of_kind("compile")

    @property
    def transfers(self) -> list[ProfileEvent]:
        """Uploads and reads. A read's time includes waiting for the work before it."""
        return self._of_kind("upload", "read")

    @property
    def peak_bytes(self) -> int:
        """The most GPU memory in use at once."""
        return max((nbytes for _, nbytes in self.memory), default=0)

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write Chrome's trace format, which Perfetto opens."""
        lanes = {kind: number for number, kind in enumerate(_LANES, 1)}
        events: list[dict[str, Any]] = [
            {"ph": "M", "name": "thread_name", "pid": 1, "tid": lane, "args": {"name": f"{kind}s"}}
            for kind, lane in lanes.items()
        ]
        for number, event in enumerate(self.events):
            common = {"name": event.name, "cat": event.kind, "pid": 1, "tid": lanes[event.kind]}
            start, duration = event.start * 1000, event.duration * 1000
            if event.kind == "compile":  # These overlap, which only asynchronous events may.
                events.append({**common, "ph": "b", "id": number, "ts": start})
                events.append({**common, "ph": "e", "id": number, "ts": start + duration})
            else:
                sizes = {"bytes": event.nbytes} if event.nbytes else {}
                events.append({**common, "ph": "X", "ts": start, "dur": duration, "args": sizes})
        events += (
            {"ph": "C", "name": "GPU memory", "pid": 1, "ts": at * 1000, "args": {"bytes": nbytes}}
            for at, nbytes in self.memory
        )
        with open(path, "w", encoding="utf-8") as file:
            json.dump({"traceEvents": events, "otherData": {"fallbacks": self.fallbacks}}, file)

    def _view(self) -> View:
        kernels = self.kernels
        busy = sum(kernel.milliseconds for kernel in kernels)
        rows = [
            (
                k.name,
                k.calls,
                f"{k.milliseconds:.3f}",
                f"{k.milliseconds / k.calls * 1000:.1f}",
                f"{k.milliseconds / (busy or 1):.1%}",
            )
            for k in kernels[:_KERNELS_SHOWN]
        ]
        notes = []
        for kind in ("compile", "upload", "read"):
            if events := self._of_kind(kind):
                moved = sum(event.nbytes for event in events)
                size = f", {format_bytes(moved)}" if moved else ""
                notes.append(f"{kind}s: {len(events)}{size}, {_time_covered(events):.1f} ms")
        listed = ", ".join(f"{name} ({count})" for name, count in self.fallbacks.items())
        notes += [
            f"fallbacks to the CPU: {listed or 'none'}",
            f"peak memory: {format_bytes(self.peak_bytes)}",
        ]
        if len(kernels) > _KERNELS_SHOWN:
            notes.append(f"the {_KERNELS_SHOWN} slowest of {len(kernels)} kernels are shown")
        if kernels and self.clock == "wall":
            notes.append(
                "this adapter has no timestamp queries, so kernel times include a wait each"
            )
        calls = sum(kernel.calls for kernel in kernels)
        return View(
            f"{calls} dispatches took {busy:.2f} ms of {self.milliseconds:.2f} ms",
            None,
            notes,
            [Table(["kernel", "calls", "total ms", "mean µs", "share"], rows)],
            self._timeline() if self.events else "",
        )

    def _timeline(self) -> str:
        margin, width, height = 60, 720, 20
        end = max(self.milliseconds, *(event.start + event.duration for event in self.events)) or 1
        shapes = []
        for lane, (kind, colour) in enumerate(_LANES.items()):
            shapes.append(_display.text(0, lane * height + 13, f"{kind}s"))
            # One bar for each pixel column keeps the picture small however long the run.
            longest: dict[int, ProfileEvent] = {}
            for event in sorted(self._of_kind(kind), key=lambda event: event.duration):
                longest[int(event.start / end * width)] = event
            for column, event in longest.items():
                size = max(event.duration / end * width, 1)
                tip = f"{event.name}: {event.duration:.3f} ms"
                shapes.append(
                    _display.bar(margin + column, lane * height, size, height - 3, tip, colour)
                )
        base = len(_LANES) * height + 12
        shapes += [
            _display.text(margin, base, "0"),
            _display.text(margin + width, base, f"{end:.1f} ms", "end"),
        ]
        return _display.svg(margin + width, base + 4, "timeline", shapes)


class _Recorder(Watcher):
    def __init__(self, result: Profile, device: _gpu.Device) -> None:
        self._result = result
        self._device = device
        self._origin = time.perf_counter()
        self._queued: list[tuple[str, float]] = []
        self._timestamps: list[_gpu.Buffer] = []
        self._compiling: dict[str, float] = {}
        result.clock = "gpu" if "timestamp-query" in device.adapter.features else "wall"
        self.sample_memory()

    def now(self) -> float:
        return (time.perf_counter() - self._origin) * 1000

    def sample_memory(self) -> None:
        in_use = self._device.pool.bytes_in_use - sum(buffer.size for buffer in self._timestamps)
        if not self._result.memory or self._result.memory[-1][1] != in_use:
            self._result.memory.append((self.now(), in_use))

    def _wait(self) -> None:
        self._device.peek(_gpu.device.FAULT_BUFFER, memoryview(bytearray(4)))

    def before(self, dispatch: Dispatch) -> None:
        self.sample_memory()
        if self._result.clock == "wall":
            self._wait()
        else:
            index = len(self._queued) % _TIMESTAMPS_PER_BUFFER
            if index == 0:
                self._timestamps.append(self._device.allocate(16 * _TIMESTAMPS_PER_BUFFER))
            self._device.time_next(self._timestamps[-1], index)
        self._queued.append((dispatch.shader.name, self.now()))

    def after(self, dispatch: Dispatch) -> None:
        if self._result.clock == "wall":
            self._wait()
            name, start = self._queued.pop()
            self._result.events.append(ProfileEvent("kernel", name, start, self.now() - start))

    def transferred(self, kind: str, nbytes: int, started: float) -> None:
        start = (started - self._origin) * 1000
        self._result.events.append(
            ProfileEvent(kind, format_bytes(nbytes), start, self.now() - start, nbytes)
        )
        self.sample_memory()

    def pipeline_changed(self, event: PipelineEvent) -> None:
        if event.kind == "miss":
            self._compiling[event.source] = self.now()
        elif event.milliseconds is not None:
            start = self._compiling.pop(event.source, max(self.now() - event.milliseconds, 0))
            # One that began before the profile counts only from there.
            duration = min(event.milliseconds, self.now() - start)
            self._result.events.append(ProfileEvent("compile", event.name, start, duration))

    def collect(self) -> None:
        """Read the timestamps, and place them on the profile's clock."""
        if not self._queued:
            return
        stamps = np.empty((len(self._timestamps), 2 * _TIMESTAMPS_PER_BUFFER), np.int64)
        for buffer, row in zip(self._timestamps, stamps, strict=True):
            if failure := self._device.peek(buffer.id, row.view(np.uint8).data):
                raise failure
        stamps = stamps.reshape(-1, 2)[: len(self._queued)]
        starts, ends = ((stamps - stamps[0, 0]) / 1e6).T
        # The GPU's clock has its own origin, but no kernel can start before it was queued.
        shift = max(queued - start for (_, queued), start in zip(self._queued, starts, strict=True))
        self._result.events += (
            ProfileEvent("kernel", name, float(start + shift), max(float(end - start), 0.0))
            for (name, _), start, end in zip(self._queued, starts, ends, strict=True)
        )


@contextlib.contextmanager
def profile() -> Iterator[Profile]:
    """Measure the GPU work of a `with` block. With no GPU, only its total time is measured."""
    device = _gpu.find_device()
    if device is None:
        result, started = Profile(), time.perf_counter()
        yield result
        result.milliseconds = (time.perf_counter() - started) * 1000
        return
    if any(isinstance(watcher, _Recorder) for watcher in device.watchers):
        raise RuntimeError("a profile is already running, and a kernel can be timed only once")
    device.flush_deferred()
    device.synchronize()
    result, earlier_fallbacks = Profile(), fallback.counts.copy()
    recorder = _Recorder(result, device)
    unsubscribe = device.pipelines.subscribe(recorder.pipeline_changed)
    try:
        with watching(recorder):
            yield result
        device.synchronize()
    finally:
        unsubscribe()
    result.milliseconds = recorder.now()
    recorder.sample_memory()
    recorder.collect()
    result.events.sort(key=lambda event: event.start)
    result.fallbacks = dict(fallback.counts - earlier_fallbacks)
