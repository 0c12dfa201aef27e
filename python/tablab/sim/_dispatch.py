"""Chooses the solver that runs a problem on this machine."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING

from tablab import _gpu
from tablab._gpu.errors import DeviceLostError
from tablab.sim._arguments import SMALL_SYSTEM
from tablab.sim._device.ensemble import EnsembleRun
from tablab.sim._device.ensemble_program import EnsembleProgram
from tablab.sim._errors import NeedsCpuError, warn
from tablab.sim._problem import Outcome, Problem, Progress, check_output_size

if TYPE_CHECKING:
    from tablab.sim._device.field import FieldRun

_SAFE_HOST_BYTES = 1 << 30
# A float32 time may be this share of a step away from the true one before it is worth a warning.
_CLOCK_SLACK = 0.5


def run(problem: Problem, progress: Progress) -> Outcome:
    settings = problem.settings
    device = None
    if settings.device != "cpu" and settings.dtype.itemsize == 4:
        device = _gpu.get_device() if settings.device == "gpu" else _gpu.find_device()
    if device is not None:
        try:
            return _on_gpu(device, problem, progress)
        except DeviceLostError:
            # The device has been rebuilt, and all that the run needs is still in host memory.
            return _on_gpu(device, problem, progress)
        except NeedsCpuError as reason:
            if settings.device == "gpu":
                raise
            warn(f'This model runs on the CPU: {reason}. Pass device="cpu" to accept that.')
    from tablab.sim._cpu.integrate import integrate

    check_output_size(problem, host_bytes(), "this machine's memory")
    return integrate(problem, progress)


def host_bytes() -> int:
    if sys.platform not in ("linux", "darwin"):
        return _SAFE_HOST_BYTES * (1 if sys.platform == "emscripten" else 4)
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


def _on_gpu(device: _gpu.Device, problem: Problem, progress: Progress) -> Outcome:
    check_output_size(problem, device.max_buffer_bytes, "one buffer of this GPU")
    _check_clock(problem)
    running = _prepare(device, problem)
    running.run(progress)
    return running


def _prepare(device: _gpu.Device, problem: Problem) -> EnsembleRun | FieldRun:
    settings, programs = problem.settings, problem.system.programs
    key = (
        settings.method.name,
        settings.schedule.is_open,
        settings.schedule.is_long,
        settings.events,
        settings.atol.shape,
        problem.sweep.rows.get("y0"),
        device.workgroup_size,
    )
    if key not in programs and problem.system.size <= SMALL_SYSTEM:
        try:
            programs[key] = EnsembleProgram(problem)
        except NeedsCpuError:
            if settings.events or settings.method.rosenbrock or settings.schedule.is_open:
                raise
    if isinstance(programs.get(key), EnsembleProgram):
        return EnsembleRun(device, problem, programs[key])
    from tablab.sim._device.field import FieldRun
    from tablab.sim._device.field_program import FieldProgram

    if key not in programs:
        programs[key] = FieldProgram(problem, device.workgroup_size)
    return FieldRun(device, problem, programs[key])


def _check_clock(problem: Problem) -> None:
    schedule = problem.settings.schedule
    resolution = max(abs(schedule.start), abs(schedule.end)) * 2.0**-24
    if problem.system.reads_time and resolution > _CLOCK_SLACK * (
        schedule.dt or schedule.span / 1e3
    ):
        warn(
            f"The model reads t, which float32 resolves only to {resolution:.2g} in this t_span. "
            'Measure time from a nearer origin, or pass dtype="float64".'
        )
