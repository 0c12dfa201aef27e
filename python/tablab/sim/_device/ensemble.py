"""Runs the kernel for small systems, and reads what it leaves."""

from __future__ import annotations

import struct
import time
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tablab._gpu import Buffer, Device
from tablab.sim._device import inputs
from tablab.sim._device.ensemble_program import THREADS, EnsembleProgram
from tablab.sim._device.outcome import DeviceOutcome
from tablab.sim._device.pacing import Pacer
from tablab.sim._device.script import dispatch
from tablab.sim._errors import NeedsCpuError
from tablab.sim._problem import Ending, Hits, Ledger, Problem, Progress, Sweep
from tablab.sim._trace.node import Array, Shape

if TYPE_CHECKING:
    from tablab._engine.array import Array as EngineArray

_LEDGER_ROWS = 5
_MOST_OWN_STEPS = 2048
# SwiftShader compiles this in seconds, and its time grows nearly as the square.
_MOST_BULK_ON_SOFTWARE = 15_000
# An output of up to so many numbers comes back with the news, which spares it a wait.
_SMALL_OUTPUT = 1 << 13
# A run that nobody waits for keeps its buffers until the next wait.
_MOST_BYTES_LEFT = 16 << 20


class Saves(NamedTuple):
    """Where a run's states are on the GPU. Members lie side by side."""

    buffer: Buffer
    save_stride: int
    state_stride: int


class Launch:
    """All that a run needs but its own buffers, so that the same problem starts again at once."""

    def __init__(self, device: Device, problem: Problem, program: EnsembleProgram) -> None:
        settings, members = problem.settings, problem.sweep.members
        if members > (most := device.max_buffer_bytes // (4 * program.record_rows)):
            raise NeedsCpuError(f"one buffer of this GPU holds the work of {most:,} such members")
        is_slow = device.adapter.is_software and program.bulk > _MOST_BULK_ON_SOFTWARE
        if is_slow and settings.device == "auto":
            raise NeedsCpuError("this machine has only a software GPU, which is slow to compile it")
        self.gpu, self.problem, self.program = device, problem, program
        self._generation = device.generation
        schedule, size = settings.schedule, problem.system.size
        most = program.most_steps_on_software if device.adapter.is_software else program.most_steps
        most = min(most, _MOST_OWN_STEPS) if schedule.is_open else most
        self.values = (
            (most + 2) * (size + 2) if schedule.is_open else schedule.saves * size * members
        )
        self.log_shape = (len(settings.events), settings.event_slots, size + 2, members)
        self.pacing = (device, program.step_cost * members, most)
        self.units = Pacer(*self.pacing).units
        self.ends_at_once = not settings.events and 0 < schedule.steps < self.units - schedule.saves
        values = [*problem.constants, problem.y0, settings.atol]
        inline, self.data = program.constants.pack(values, device)
        self.job = inputs.job_record(problem, inline)[2:]
        self.times = inputs.schedule_buffer(device, schedule)
        self.grid = device.linear_grid(-(-members // THREADS))

    @property
    def is_valid(self) -> bool:
        return self._generation == self.gpu.generation


class EnsembleRun(DeviceOutcome):
    """Making one starts its first piece of work, which for most runs is all.

    `sweep` may have other values than the launch's own. If a script has started that piece,
    `begun` has the run's own `buffers`.
    """

    layout = "a thread for each trajectory"
    # The most time that a member has left, and the worst ending, once the last piece is read.
    _news: tuple[float, int] | None = None
    _read_output: Array | None = None

    def __init__(self, launch: Launch, sweep: Sweep, begun: Sequence[Buffer] = ()) -> None:
        gpu, problem, program = launch.gpu, launch.problem, launch.program
        super().__init__(gpu, problem)
        self.launch, self.program = launch, program
        self._swept = inputs.sweep_buffer(gpu, sweep)
        if begun:
            self._records, self.output, self._flags, *self._logs = begun
        else:
            self._make_output(launch.values, flags=2)
            self._records = gpu.allocate(4 * program.record_rows * self._members)
            self._logs = [gpu.allocate(4 * prod(launch.log_shape))] if launch.log_shape[0] else []
            self._dispatch(launch.units, is_first=True)
            gpu.send()
        self._started = time.perf_counter()
        self._own_steps: list[Array] = []
        self.stays_on_gpu = isinstance(sweep, inputs.DeviceSweep)
        self._listeners: list[Callable[[], None]] = []

    @property
    def buffers(self) -> list[Buffer]:
        return [self._records, self.output, self._flags, *self._logs]

    @property
    def saves(self) -> Saves:
        return Saves(self.output, self._size * self._members, self._members)

    def run(self, progress: Progress, meanwhile: Callable[[], None]) -> None:
        meanwhile()
        if self.stays_on_gpu and self.launch.ends_at_once and self.output.size <= _MOST_BYTES_LEFT:
            self.leave()
        else:
            self.finish(progress)

    def leave(self) -> None:
        """The news of the first piece will come with the next wait, whoever's that is."""
        news = memoryview(bytearray(8))
        self._read_output_too()
        self._gpu.read_later(self._flags, news, lambda: self._hear(news))

    def finish(self, progress: Progress) -> None:
        gpu, schedule = self._gpu, self._problem.settings.schedule
        pacer = Pacer(*self.launch.pacing, self._started)
        while True:
            time_left, _ = self._latest_news()
            if schedule.is_open:
                self._collect_own_steps()
            if not time_left:
                return
            pacer.completed()
            progress(1 - time_left / schedule.span)
            gpu.write(self._flags, memoryview(bytes(4)))
            self._dispatch(pacer.units, is_first=False)

    def resume(self, progress: Progress) -> None:
        """After `leave`, sees to it that all of the work is queued."""
        if not self.launch.ends_at_once:
            self.finish(progress)

    @property
    def all_finished(self) -> bool:
        return self._latest_news()[1] <= Ending.FINISHED

    def when_known(self, then: Callable[[], None]) -> None:
        if self._news is None:
            self._listeners.append(then)
        else:
            then()

    def failures(self) -> Array:
        has_any = self._latest_news()[1] > Ending.EVENT
        return super().failures() if has_any else np.empty(0, np.intp)

    def states(self) -> Array:
        if self._own_steps:
            return np.concatenate(self._own_steps)[:, 2:].T[None]
        self._latest_news()
        if self._read_output is not None:
            return self._read_output.copy().T
        return super().states()

    def ledger(self) -> Ledger:
        rows = self._rows(0, _LEDGER_ROWS + self._size)
        ending, steps, rejected = rows[:3].view(np.uint32).astype(np.int64)
        schedule = self._problem.settings.schedule
        if schedule.steps:
            whole = np.where(steps == schedule.steps - 1, schedule.last_dt, schedule.dt)
            elapsed = steps * schedule.dt + rows[4] * whole
        else:
            elapsed = rows[3:5].sum(0, np.float64)
        elapsed[ending == Ending.FINISHED] = schedule.span
        return Ledger(ending, steps, rejected, elapsed, rows[_LEDGER_ROWS:].T)

    def risen(self, members: Array) -> Array:
        if not self._latest_news()[1]:
            return super().risen(members)
        words = self._rows(self.program.rows["risen[0]"], -(-self._size // 32)).view(np.uint32)
        return np.asarray(words[:, members].any(0))

    def hits(self) -> Hits:
        if not self._logs:
            return super().hits()
        count = self._rows(self.program.rows["hits"], self.launch.log_shape[0]).view(np.uint32)
        log = inputs.download(self._gpu, self._logs[0], self.launch.log_shape).transpose(3, 0, 1, 2)
        with np.errstate(all="ignore"):  # slots that were never written hold anything
            return Hits(count.T.astype(np.int64), log[..., :2].sum(-1, np.float64), log[..., 2:])

    def _dispatch(self, units: int, is_first: bool) -> None:
        self._news = self._read_output = None
        launch = self.launch
        buffers = [launch.data, self._swept, launch.times, *self.buffers]
        dispatch(
            self._gpu, self.program.shader, launch.grid, buffers, [units, is_first, *launch.job]
        )

    def _latest_news(self) -> tuple[float, int]:
        if self._news is None:
            news = memoryview(bytearray(8))
            self._read_output_too()
            self._gpu.read(self._flags, news)
            self._hear(news)
        assert self._news is not None
        return self._news

    def _hear(self, news: memoryview) -> None:
        self._news = struct.unpack("fI", news)
        while self._listeners:
            self._listeners.pop(0)()

    def _read_output_too(self) -> None:
        shape = (self._saves, self._size, self._members)
        if 0 < prod(shape) <= _SMALL_OUTPUT and not self.stays_on_gpu:
            values = np.empty(shape, np.float32)
            keep = partial(setattr, self, "_read_output", values)
            self._gpu.read_later(self.output, values.data.cast("B"), keep)

    def _rows(self, first: int, count: int) -> Array:
        members = self._members
        return inputs.download(self._gpu, self._records, (count, members), first * members)

    def _collect_own_steps(self) -> None:
        saved = int(self._rows(self.program.rows["saved"], 1).view(np.uint32)[0, 0])
        self._own_steps.append(inputs.download(self._gpu, self.output, (saved, self._size + 2)))
        elapsed = self._own_steps[-1][:, :2].sum(1, np.float64)
        earlier = elapsed[:0] if self.step_elapsed is None else self.step_elapsed
        self.step_elapsed = np.append(earlier, elapsed)


class FirstOfPairs(DeviceOutcome):
    """A run as it is found in that of its sensitivities, which pairs each state with its change."""

    layout = EnsembleRun.layout
    _prefers_host = True

    def __init__(self, pairs: EnsembleRun, members: int) -> None:
        self.pairs, self._members = pairs, members

    def when_known(self, then: Callable[[], None]) -> None:
        self.pairs.when_known(then)

    @property
    def all_finished(self) -> bool:
        return self.pairs.all_finished

    @property
    def saves(self) -> Saves:
        both = self.pairs.saves
        return both._replace(state_stride=2 * both.state_stride)

    def states(self) -> Array:
        return self.pairs.states()[: self._members, ::2]

    def sample(self, saves: Array, members: Array) -> Array:
        return self.pairs.sample(saves, members)[::2]

    def as_array(self, shape: Shape, part: slice, members: int | None = None) -> EngineArray:
        return self.pairs.as_array(shape, slice(0, None, 2), self._members)

    def ledger(self) -> Ledger:
        *counts, state = (each[: self._members] for each in self.pairs.ledger())
        return Ledger._make([*counts, state[:, ::2]])
