"""Chooses the solver that runs a problem on this machine."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from tablab import _gpu
from tablab._gpu.errors import DeviceLostError
from tablab.sim._device import precision
from tablab.sim._device.ensemble import EnsembleRun, Launch
from tablab.sim._device.ensemble_program import EnsembleProgram, check_implicit_size
from tablab.sim._device.inputs import DeviceSweep
from tablab.sim._errors import NeedsCpuError, warn
from tablab.sim._problem import SMALL_SYSTEM, Outcome, Problem, Progress, Sweep, check_output_size

if TYPE_CHECKING:
    from tablab.sim._device.field import FieldRun

_SAFE_HOST_BYTES = 1 << 30


def run(problem: Problem, progress: Progress, check: Callable[[], None] = lambda: None) -> Outcome:
    """`check` may refuse the problem. It is called before the first wait for results."""
    settings = problem.settings
    device = None
    if settings.device != "cpu" and settings.dtype.itemsize == 4:
        device = _gpu.get_device() if settings.device == "gpu" else _gpu.find_device()
    if device is not None:
        try:
            return _on_gpu(device, problem, progress, check)
        except DeviceLostError:
            # The device has been rebuilt, and all that the run needs is still in host memory.
            return _on_gpu(device, problem, progress, check)
        except NeedsCpuError as reason:
            if settings.device == "gpu":
                raise
            check()
            warn(f'This model runs on the CPU: {reason}. Pass device="cpu" to accept that.')
    from tablab.sim._cpu.integrate import integrate

    check()
    check_output_size(problem, host_bytes(), "this machine's memory")
    return integrate(problem, progress)


def start(problem: Problem, like: Launch) -> EnsembleRun | None:
    """Begins a problem that only its table sets apart from another, and leaves it for `collect`."""
    # The values of a table on the host may call for another program.
    is_alike = (
        like.is_valid and isinstance(problem.sweep, DeviceSweep) and not problem.settings.mass
    )
    running = EnsembleRun(like, problem.sweep) if is_alike else _ready(like.gpu, problem)
    if not isinstance(running, EnsembleRun):
        return None
    running.leave()
    return running


def collect(running: EnsembleRun | None, problem: Problem, progress: Progress) -> Outcome:
    if running is not None and running.launch.is_valid:
        with suppress(DeviceLostError):
            running.resume(progress)
            if not (running.program.is_watched and len(running.failures())):
                return running
    return run(problem, progress)


def host_bytes() -> int:
    if sys.platform not in ("linux", "darwin"):
        return _SAFE_HOST_BYTES * (1 if sys.platform == "emscripten" else 4)
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") // 2


def _on_gpu(
    device: _gpu.Device, problem: Problem, progress: Progress, check: Callable[[], None]
) -> Outcome:
    running = _ready(device, problem)
    running.run(progress, check)
    # `log(1 + exp(x))` overflows on its way. A fit on the GPU does not wait to find that out.
    may_overflow = problem.system.has_exp and not isinstance(problem.sweep, DeviceSweep)
    if (may_overflow or running.program.is_watched) and len(running.failures()):
        del running
        running = _ready(device, problem, is_wide=True)
        running.run(progress, lambda: None)
    return running


def _ready(device: _gpu.Device, problem: Problem, is_wide: bool = False) -> EnsembleRun | FieldRun:
    check_output_size(problem, device.max_buffer_bytes, "one buffer of this GPU")
    precision.check_clock(problem)
    if problem.settings.delays or problem.settings.stops or problem.settings.keeps_steps:
        raise NeedsCpuError("the GPU has no delays, critical times or dense_output")
    if problem.settings.mass:
        check_implicit_size(problem)
        problem = _with_consistent_starts(problem)
    return _prepare(device, problem, is_wide or precision.needs_wide_range(problem))


def _with_consistent_starts(problem: Problem) -> Problem:
    from tablab.sim._cpu.integrate import consistent_starts

    sweep, starts = problem.sweep, consistent_starts(problem)
    rows = {**sweep.rows, "y0": (sweep.height, problem.system.shape)}
    return replace(problem, sweep=Sweep(np.vstack([sweep.table, starts]), rows, sweep.is_ensemble))


def _prepare(device: _gpu.Device, problem: Problem, is_wide: bool) -> EnsembleRun | FieldRun:
    settings, programs = problem.settings, problem.system.programs
    key = (
        settings.method.name,
        settings.schedule.is_open,
        settings.schedule.is_long,
        settings.schedule.is_chosen,
        settings.events,
        settings.counts_start,
        settings.mass and tuple(each.tobytes() for each in settings.mass),
        settings.atol.shape,
        problem.sweep.rows.get("y0"),
        device.workgroup_size,
        is_wide,
    )
    if key not in programs and problem.system.size <= SMALL_SYSTEM:
        try:
            programs[key] = EnsembleProgram(problem, is_wide)
        except NeedsCpuError as reason:
            if settings.events or settings.method.rosenbrock:
                raise
            if settings.schedule.is_open:
                raise NeedsCpuError(f"{reason}, or pass t_eval") from None
    if isinstance(programs.get(key), EnsembleProgram):
        return EnsembleRun(Launch(device, problem, programs[key]), problem.sweep)
    from tablab.sim._device.field import FieldRun
    from tablab.sim._device.field_program import FieldProgram

    if key not in programs:
        programs[key] = FieldProgram(problem, device.workgroup_size, is_wide)
    return FieldRun(device, problem, programs[key])
