"""Queues the kernels of a large system. Steps follow one another with no wait in between."""

from __future__ import annotations

from array import array
from collections.abc import Callable, Sequence

import numpy as np

from tablab._gpu import Buffer, Device, stream
from tablab.sim._device import inputs
from tablab.sim._device.field_program import FieldProgram, Kernel
from tablab.sim._device.outcome import DeviceOutcome
from tablab.sim._device.pacing import Pacer
from tablab.sim._errors import NeedsCpuError
from tablab.sim._problem import Ending, Ledger, Problem, Progress
from tablab.sim._trace.node import Array

# `Control` in shaders/sim/field_common.wgsl.
_CONTROL = np.dtype(
    [(name, "u4") for name in ("ending", "steps", "rejected", "was_rejected")]
    + [("clock", "f4", 2), ("taken_from", "f4", 2), ("taken", "f4"), ("size", "f4")]
    + [("first_save", "u4"), ("saved", "u4")]
)
_DISPATCHES_PER_SUBMIT = 256
_MOST_DISPATCHES_PER_WAIT = 5000
# Attempts that are queued after the last step are wasted.
_MOST_ATTEMPTS_PER_WAIT = 24
_FIRST_STEP_SHARE = 1e-4

Call = tuple[Kernel, Sequence[Buffer], Sequence[int]]


class _Recording:
    """Encoded dispatches that can be queued again and again, with new first parameters."""

    def __init__(self, device: Device, members: int, calls: Sequence[Call]) -> None:
        self._gpu = device
        self._words = array("I")
        self._parameters: list[int] = []
        self._ids = {buffer.id for _, buffers, _ in calls for buffer in buffers}
        for kernel, buffers, job in calls:
            grid = (*device.linear_grid(kernel.workgroups)[:2], members)
            pipeline = device.pipelines.acquire(kernel.shader)
            self._words.extend(stream.encode_dispatch(pipeline, grid, [b.id for b in buffers], job))
            self._parameters.append(len(self._words) - len(job))

    def queue(self, *call: int) -> None:
        for at in self._parameters:
            for i, word in enumerate(call):
                self._words[at + i] = word
        self._gpu.enqueue(self._words.tobytes(), len(self._parameters), self._ids)


class FieldRun(DeviceOutcome):
    layout = "parallel over states"
    members_first = True

    def __init__(self, device: Device, problem: Problem, program: FieldProgram) -> None:
        most = device.adapter.limits["maxComputeWorkgroupsPerDimension"]
        if problem.sweep.members > most:
            raise NeedsCpuError(f"a sweep of a large system has at most {most} members on the GPU")
        values = problem.settings.schedule.saves * problem.system.size * problem.sweep.members
        super().__init__(device, problem)
        self._make_output(values, flags=problem.sweep.members)
        self.program = program
        self._method, self._schedule = problem.settings.method, problem.settings.schedule
        self._state_bytes = 4 * self._members * self._size
        self._state = device.allocate(self._state_bytes)
        self._saved = int(np.count_nonzero(self._schedule.elapsed == 0))

    def run(self, progress: Progress, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` is called before any step is queued."""
        gpu, problem, program = self._gpu, self._problem, self.program
        inline, data = program.constants.pack([*problem.constants, problem.settings.atol], gpu)
        self._job = inputs.job_record(problem, inline)
        self._shared = [data, inputs.sweep_buffer(gpu, problem.sweep)]
        self._scratch = gpu.allocate(4 * self._members * program.scratch_size)
        self._slopes = gpu.allocate(program.slope_arrays * self._state_bytes)
        self._points = [gpu.allocate(self._state_bytes) for _ in range(2)]
        begin = [*self._shared, self.output, self._state, inputs.start_buffer(gpu, problem)]
        self._record([(program.begin, begin, self._job)]).queue(self._saved)
        try:
            meanwhile()
            if self._method.error:
                self._run_adaptive(progress)
            else:
                self._run_fixed(progress)
        finally:
            del self._shared, self._scratch, self._slopes, self._points

    @property
    def all_finished(self) -> bool:
        return bool((self._endings[0] == Ending.FINISHED).all())

    def ledger(self) -> Ledger:
        state = inputs.download(self._gpu, self._state, (self._members, self._size))
        return Ledger(*self._endings, state)

    def _record(self, calls: Sequence[Call]) -> _Recording:
        return _Recording(self._gpu, self._members, calls)

    def _stages(self, state: Buffer, targets: Sequence[Buffer], control: Buffer) -> list[Call]:
        calls: list[Call] = []
        for stage, source, target, node in zip(
            self.program.stages, [state, *targets], targets, self._method.nodes, strict=False
        ):
            job = [0, 1, _bits(node), *self._job[3:]]
            reads = [*self._shared, source, control, self._scratch]
            calls += [(kernel, reads, job) for kernel in self.program.passes]
            calls.append((stage, [*reads, state, self._slopes, target], job))
        return calls

    def _projection(self, state: Buffer, control: Buffer, is_start: bool = False) -> list[Call]:
        if not self.program.projecting:
            return []
        job = [0, 0, _bits(not is_start), self._saved * is_start, *self._job[4:]]
        reads = [*self._shared, state, control, self._scratch]
        settle = (self.program.settle, [*self._shared, self.output, state, self._scratch], job)
        return [*((kernel, reads, job) for kernel in self.program.projecting), settle]

    def _run_fixed(self, progress: Progress) -> None:
        gpu, program, schedule = self._gpu, self.program, self._schedule
        failures = self._flags
        dispatches = self._method.stages * (len(program.passes) + 1)
        pacer = Pacer(
            gpu, program.step_cost * self._members, _MOST_DISPATCHES_PER_WAIT // dispatches
        )
        per_submit = max(_DISPATCHES_PER_SUBMIT // dispatches, 1)
        # Steps go from the first of these to the second, and back.
        states = (self._state, self._points[0])
        if calls := self._projection(self._state, failures, is_start=True):
            self._record(calls).queue()
        step = 0
        while True:
            end = min(step + pacer.units, schedule.steps)
            for first in range(step, end, per_submit):
                self._queue_fixed(range(first, min(first + per_submit, end)), states, failures)
                gpu.submit()
            step = end
            failed = inputs.download(gpu, failures, (self._members,)).view(np.uint32)
            if step == schedule.steps or failed.all():
                break
            pacer.completed()
            progress(step / schedule.steps)
        self._state = states[step % 2]
        steps = np.where(failed, ~failed, schedule.steps).astype(np.int64)
        ending = np.where(failed, Ending.NOT_FINITE, Ending.FINISHED)
        elapsed = np.where(failed, steps * schedule.dt, schedule.span)
        self._endings: tuple[Array, Array, Array, Array] = (ending, steps, steps * 0, elapsed)

    def _queue_fixed(self, steps: range, states: tuple[Buffer, Buffer], failures: Buffer) -> None:
        stages = self._method.stages
        advance, save = [], []
        for start, end in (states, states[::-1]):
            targets = [self._points[1] if (stages - i) % 2 == 0 else end for i in range(stages)]
            calls = self._stages(start, targets, failures) + self._projection(end, failures)
            advance.append(self._record(calls))
            buffers = [*self._shared, self.output, start, end, self._slopes, failures]
            save.append(self._record([(self.program.save, buffers, self._job)]))
        save_steps, fractions = self._schedule.places
        last = int(np.searchsorted(save_steps, np.uint32(steps.stop)))
        due = save_steps[self._saved : last].tolist()[::-1]
        for step in steps:
            advance[step % 2].queue(step, bool(due) and due[-1] == step)
            while due and due[-1] == step:
                save[step % 2].queue(due.pop(), self._saved, _bits(fractions[self._saved]))
                self._saved += 1

    def _run_adaptive(self, progress: Progress) -> None:
        gpu, program, settings = self._gpu, self.program, self._problem.settings
        controls = np.zeros(self._members, _CONTROL)
        first_step = settings.first_step or _FIRST_STEP_SHARE * self._schedule.span
        controls["size"], controls["saved"] = min(first_step, settings.max_step), self._saved
        control = inputs.upload(gpu, controls)
        errors = gpu.allocate(4 * self._members * program.stage_groups)
        times = inputs.schedule_buffer(gpu, self._schedule)
        targets = [*(self._points[i % 2] for i in range(self._method.stages - 1)), errors]
        commit = [self.output, self._state, targets[-2], self._slopes, control, times]
        if calls := self._projection(self._state, control, is_start=True):
            self._record(calls).queue()
        calls = [
            *self._stages(self._state, targets, control),
            *self._projection(targets[-2], control),
            (program.control, [*self._shared, errors, times, control], self._job),
            (program.save, [*self._shared, *commit], self._job),
        ]
        pacer = Pacer(gpu, program.step_cost * self._members, _MOST_ATTEMPTS_PER_WAIT)
        while True:
            attempt = self._record(calls)
            for _ in range(pacer.units):
                attempt.queue()
            gpu.read(control, controls.view(np.uint8).data)
            elapsed = controls["clock"].sum(1, np.float64)
            is_running = controls["ending"] == Ending.RUNNING
            if not is_running.any():
                break
            pacer.completed()
            progress(float(elapsed[is_running].min()) / self._schedule.span)
        ending, steps, rejected = (
            controls[n].astype(np.int64) for n in ("ending", "steps", "rejected")
        )
        elapsed[ending == Ending.FINISHED] = self._schedule.span
        self._endings = (ending, steps, rejected, elapsed)


def _bits(value: float) -> int:
    return int(np.float32(value).view(np.uint32))
