"""Runs a model by the fastest way that is true to it: from a trace, or else as plain Python."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tablab.sim import _dispatch
from tablab.sim._audit import Audit, Series
from tablab.sim._errors import (
    NeedsCpuError,
    TraceError,
    current_place,
    places_of,
    quoted,
    refusal,
    refusal_at,
    report_float32,
    warn,
)
from tablab.sim._problem import Outcome, Problem, Progress, Settings, Sweep, joined
from tablab.sim._pulses import with_short_enough_steps
from tablab.sim._system import System
from tablab.sim._trace.comparison import Cases
from tablab.sim._trace.memory import Memory
from tablab.sim._trace.node import Array
from tablab.sim._trace.reach import read_code
from tablab.sim._tracer import OutdatedError, Trace, Tracer


class _SharedMemoryError(Exception):
    """Members that advance side by side would read each other's stored values."""


class HeadStart(NamedTuple):
    """Work that was begun before anything was checked. It serves if it is for the same problem."""

    problem: Problem
    outcome: Outcome


@dataclass
class Runner:
    tracer: Tracer
    params: Mapping[str, object]
    y0: Array
    sweep: Sweep
    settings: Settings
    seed: tuple[int, int]
    client: Any
    progress: Progress
    series: Series
    # Gradients need the trace.
    must_trace: bool = False
    head_start: HeadStart | None = None

    def run(self, likely: Trace | None) -> tuple[Problem, Outcome]:
        tracer, params = self.tracer, self.params
        if self.settings.prefers_plain:
            return self._plain(None)
        if likely is not None:
            # The GPU may refuse an old trace for what an edit has mended since.
            with suppress(OutdatedError, NeedsCpuError):
                return self._traced(likely, partial(tracer.check_current, likely, params))
        trace = None
        try:
            trace = tracer.trace(params)
            return self._traced(trace, partial(tracer.check_new, trace, params, self._cases))
        except Exception as error:
            # A misspelt name on a path that is seldom taken is better found now.
            is_refusal = isinstance(error, TraceError) if trace else type(error) is not NameError
            if not is_refusal or not self._may_be_plain:
                raise
            reason = error
        return self._plain(reason)

    @property
    def _may_be_plain(self) -> bool:
        return self.settings.device != "gpu" and not self.must_trace

    def _cases(self) -> Cases:
        last, rows, schedule = self.sweep.members - 1, self.sweep.rows, self.settings.schedule
        swept, size = self.sweep.table[:, [0, last // 2, last]], self.y0.size
        states = swept[rows["y0"][0] :][:size] if "y0" in rows else self.y0.reshape(size, 1)
        return Cases(schedule.start, schedule.end, states, swept)

    def _traced(self, trace: Trace, check: Callable[[], None]) -> tuple[Problem, Outcome]:
        system, constants = trace.system, trace.constants
        problem = Problem(system, constants, self.y0, self.sweep, self.settings, self.seed)
        problem = replace(problem, is_wide=True) if self.series.is_wide else problem
        problem = with_short_enough_steps(problem)
        audit = Audit(problem, trace.numbers, self.series)
        may_be_coarse = self.settings.dtype.itemsize == 4 and self.settings.device != "cpu"

        def meanwhile() -> None:
            check()
            _ = may_be_coarse and audit.is_needed

        outcome = audit.outcome = self._solved(problem, meanwhile)
        if "gpu" in outcome.device and audit.is_needed:
            suspects = audit.suspects(audit.widened())
            if audit.needs_range:
                self.series.is_wide, self.series.runs = True, 0
                del audit.outcome, outcome
                return self._traced(trace, lambda: None)
            problem, outcome = self._mended(audit, suspects, problem, outcome)
        if not (
            system.tape.is_guarded and self._may_be_plain and len(failed := outcome.failures())
        ):
            return problem, outcome
        reason = _caught_error(self.tracer.equations.memory(self.params), len(failed))
        if len(failed) == self.sweep.members:
            return self._plain(reason)
        return problem, outcome.with_members(failed, self._plain(reason, failed)[1])

    def _solved(self, problem: Problem, check: Callable[[], None] = lambda: None) -> Outcome:
        early, self.head_start = self.head_start, None
        if early and early.problem.is_like(problem):
            check()
            return early.outcome
        if self.client is None:
            return _dispatch.run(problem, self.progress, check)
        from tablab.sim._cluster import run_on_cluster

        check()
        return run_on_cluster(self.client, problem, self.progress)

    def _mended(
        self, audit: Audit, suspects: Array, problem: Problem, outcome: Outcome
    ) -> tuple[Problem, Outcome]:
        """With the members that rounding has spoiled repeated in float64."""
        count, self.series.had_suspects = problem.sweep.members, len(suspects) > 0
        if not len(suspects):
            audit.acquit()
            return problem, outcome
        if not self.settings.may_widen:
            self._report_loss(audit, suspects)
            self.series.is_doubtful = True
            return problem, outcome
        exact = problem.in_float64()
        tried = audit.members if len(audit.members) == count else suspects
        trial = self._solved(exact.part(tried))
        if not audit.is_wrong(suspects, trial, np.searchsorted(tried, suspects)):
            audit.acquit()
            return problem, outcome
        self.series.runs = 0
        common = np.count_nonzero(np.isin(suspects, audit.members))
        if len(tried) == count or 2 * common > len(audit.members) or not self._may_be_plain:
            self._report_loss(audit, suspects)
            return exact, trial if len(tried) == count else self._solved(exact)
        suspects = audit.all_suspects(are_rare=not common)
        self._report_loss(audit, suspects, f" in {len(suspects):,} of its {count:,} members")
        return problem, audit.outcome.with_members(suspects, self._solved(exact.part(suspects)))

    def _report_loss(self, audit: Audit, members: Array, extent: str = "") -> None:
        """Only this needs to know each operation's line, so the model is traced once more."""
        lines, outputs = self.tracer.equations.lines(self.params)
        line = lines.get(audit.culprit(members, outputs))
        place = quoted(*line) if line and line[0] is not current_place()[0].f_code else ""
        reason = f"float32 loses the digits that it needs{extent}"
        report_float32(reason, self.settings.may_widen, self.settings.device, place)

    def _plain(
        self, reason: Exception | None, part: Array | None = None
    ) -> tuple[Problem, Outcome]:
        equations, settings = self.tracer.equations, replace(self.settings, device="cpu")
        memory = equations.memory(self.params) if reason else None
        sample = (settings.schedule.start, self.y0.astype(np.float64), self.sweep.table[:, 0])
        tape, constants, *_ = equations.untraced(self.params, sample)
        problem = Problem(System(tape), constants, self.y0, self.sweep, settings, self.seed)
        problem = problem if part is None else problem.part(part)
        if reason and memory and self.settings.device == "auto" and settings.dtype == np.float32:
            _try_once(problem, memory)
            warn(_notice(reason))
        if memory is None or problem.sweep.members == 1:
            return problem, _dispatch.run(problem, self.progress)
        return problem, self._each_with_its_memory(problem, memory)

    def _each_with_its_memory(self, problem: Problem, memory: Memory) -> Outcome:
        memory.keep_large_arrays()

        def side_by_side(share: float) -> None:
            if memory.changes():
                raise _SharedMemoryError
            self.progress(share)

        with suppress(_SharedMemoryError):
            return _dispatch.run(problem, side_by_side)
        parts: list[Outcome] = []

        def one_by_one(share: float) -> None:
            self.progress((len(parts) + share) / problem.sweep.members)

        for member in range(problem.sweep.members):
            memory.undo()
            parts.append(_dispatch.run(problem.part(slice(member, member + 1)), one_by_one))
        return joined(parts)


def _try_once(problem: Problem, memory: Memory) -> None:
    """A mistake in the model raises its own error here, before any notice."""
    from tablab.sim._cpu.integrate import first_slope

    try:
        first_slope(problem.part(slice(0, 1)))
    finally:
        memory.undo()


def _notice(error: Exception) -> str:
    if not isinstance(error, TraceError) and (places := places_of(error)):
        error = refusal(f"Tracing it raises {type(error).__name__}: {error}", "", places[-1])
    return f'This model runs as plain Python on the CPU. Pass device="cpu" to accept that. {error}'


def _caught_error(memory: Memory, members: int) -> TraceError:
    code = next(f.__code__ for f in memory.functions if read_code(f.__code__).has_except)
    problem = f"In {members:,} of its runs it may meet an error that it catches."
    return refusal_at(
        problem, "Test with `if` in place of `try`.", code, read_code(code).except_line
    )
