"""Runs the kernel for small systems, and reads what it leaves."""

from __future__ import annotations

import struct
from collections.abc import Callable
from math import prod

import numpy as np

from tablab._gpu import Device
from tablab.sim._device import inputs
from tablab.sim._device.ensemble_program import THREADS, EnsembleProgram
from tablab.sim._device.outcome import DeviceOutcome
from tablab.sim._device.pacing import Pacer
from tablab.sim._errors import NeedsCpuError
from tablab.sim._problem import Ending, Hits, Ledger, Problem, Progress
from tablab.sim._trace.node import Array

_LEDGER_ROWS = 5
_MOST_OWN_STEPS = 2048


class EnsembleRun(DeviceOutcome):
    layout = "a thread for each trajectory"

    def __init__(self, device: Device, problem: Problem, program: EnsembleProgram) -> None:
        if problem.sweep.members > (most := device.max_buffer_bytes // (4 * program.record_rows)):
            raise NeedsCpuError(f"one buffer of this GPU holds the work of {most:,} such members")
        super().__init__(device, problem, flags=2)
        self.program = program
        settings = problem.settings
        self._records = device.allocate(4 * program.record_rows * self._members)
        self._log_shape = (
            len(settings.events),
            settings.event_slots,
            self._size + 2,
            self._members,
        )
        self._log = device.allocate(4 * prod(self._log_shape)) if settings.events else None
        self._own_steps: list[Array] = []

    def run(self, progress: Progress, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` is called once the GPU has work to do."""
        gpu, problem, program = self._gpu, self._problem, self.program
        schedule = problem.settings.schedule
        most = program.most_steps_on_software if gpu.adapter.is_software else program.most_steps
        if schedule.is_open:
            most = min(most, _MOST_OWN_STEPS)
            self.output = gpu.allocate(4 * (most + 2) * (self._size + 2))
        values = [*problem.constants, problem.y0, problem.settings.atol]
        inline, data = program.constants.pack(values, gpu)
        job = inputs.job_record(problem, inline)
        summary, news = self._flags, memoryview(bytearray(8))
        buffers = [data, inputs.sweep_buffer(gpu, problem), inputs.schedule_buffer(gpu, schedule)]
        buffers += [self._records, self.output, summary, *filter(None, [self._log])]
        grid = gpu.linear_grid(-(-self._members // THREADS))
        pacer = Pacer(gpu, program.step_cost * self._members, most)
        is_first = True
        while True:
            job[:2] = pacer.units, is_first
            gpu.dispatch(program.shader, grid, buffers, job)
            if is_first:
                gpu.submit()
                meanwhile()
            gpu.read(summary, news)
            time_left, self._worst_ending = struct.unpack("fI", news)
            self.all_finished = not self._worst_ending
            if schedule.is_open:
                self._collect_own_steps()
            if not time_left:
                return
            pacer.completed()
            progress(1 - time_left / schedule.span)
            gpu.write(summary, memoryview(bytes(4)))
            is_first = False

    def failures(self) -> Array:
        return super().failures() if self._worst_ending > Ending.EVENT else np.empty(0, np.intp)

    def states(self) -> Array:
        if self._own_steps:
            return np.concatenate(self._own_steps)[:, 2:].T[None]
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

    def hits(self) -> Hits:
        if self._log is None:
            return super().hits()
        count = self._rows(self.program.rows["hits"], self._log_shape[0]).view(np.uint32)
        log = inputs.download(self._gpu, self._log, self._log_shape).transpose(3, 0, 1, 2)
        with np.errstate(all="ignore"):  # slots that were never written hold anything
            return Hits(count.T.astype(np.int64), log[..., :2].sum(-1, np.float64), log[..., 2:])

    def _rows(self, first: int, count: int) -> Array:
        members = self._members
        return inputs.download(self._gpu, self._records, (count, members), first * members)

    def _collect_own_steps(self) -> None:
        saved = int(self._rows(self.program.rows["saved"], 1).view(np.uint32)[0, 0])
        self._own_steps.append(inputs.download(self._gpu, self.output, (saved, self._size + 2)))
        elapsed = self._own_steps[-1][:, :2].sum(1, np.float64)
        earlier = elapsed[:0] if self.step_elapsed is None else self.step_elapsed
        self.step_elapsed = np.append(earlier, elapsed)
