"""What a model keeps from one step of a fit to the next, when only its tensors' values change.

The first step reads and checks everything. Later ones only make a new table of the tensors'
values, on the GPU if they are there, and start the sensitivities beside the run itself.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import count
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, elementwise, tape
from tablab._gpu.errors import DeviceLostError
from tablab.sim import _dispatch, _sensitivity, _tensors
from tablab.sim._audit import Audit, Series
from tablab.sim._device import inputs, script
from tablab.sim._device.ensemble import EnsembleRun, FirstOfPairs, Launch
from tablab.sim._device.outcome import view_of
from tablab.sim._device.table import Source, Table
from tablab.sim._errors import report_float32, warn
from tablab.sim._jumps import Sizes, Writes
from tablab.sim._problem import SMALL_SYSTEM, Outcome, Problem, Sweep
from tablab.sim._progress import ProgressBar
from tablab.sim._repeat import FitStep
from tablab.sim._runner import HeadStart
from tablab.sim._schedule import Schedule
from tablab.sim._sensitivity import Batch
from tablab.sim._solution import Solution
from tablab.sim._switches import MOST_SWITCHES, Switches, switches_of
from tablab.sim._tensors import Place
from tablab.sim._trace.node import Shape

if TYPE_CHECKING:
    from tablab._engine.array import Array as EngineArray
    from tablab.sim._model import Model
    from tablab.torch import Tensor

Tensors = Mapping[Place, "Tensor"]

_KEPT_FITS = 4
# Sensitivities that start early all hold their results at once.
_MOST_EARLY_BATCHES, _MOST_EARLY_VALUES = 4, 1 << 25
# After a jump that was heard too late, so many steps read their values first.
_WARY_STEPS = 32
# As floats these are NaNs that no arithmetic gives, so no buffer is likely to hold one.
_stamps = count(0xFF91A2B3)


def in_numbers(model: Model, tensors: Tensors, shared: Collection[Place]) -> Model:
    """The model with arrays for its tensors. The `shared` ones get rows of the sweep."""
    options = model._options
    numbers = {place: np.array(_tensors.as_numbers(tensor)) for place, tensor in tensors.items()}
    params = {name: value[()] for (kind, name), value in numbers.items() if kind == "params"}
    sweep = {name: numbers.get(("sweep", name), v) for name, v in (options["sweep"] or {}).items()}
    y0 = numbers.get(("y0", ""), None if "y0" in sweep else options["y0"])
    changes = {"params": params, "sweep": sweep, "y0": y0}
    is_double = any(each.dtype == np.float64 for each in numbers.values())
    if is_double and options["dtype"] is None and options["device"] != "gpu":
        changes["dtype"] = np.float64
    return model._with(changes, {name or kind: numbers[kind, name] for kind, name in shared})


def fit_for(model: Model, changes: Mapping[str, Any], tensors: Tensors, wanted: list[Place]) -> Fit:
    """An array that a call passes may have changed in place, so such a call finds no kept fit."""
    is_kept = not changes or (
        changes.keys() <= {"params", "sweep", "y0"}
        and ("y0" not in changes or ("y0", "") in tensors)
        and all(("sweep", name) in tensors for name in changes.get("sweep") or ())
    )
    forms = [(place, each.shape, each.dtype, each.device) for place, each in tensors.items()]
    key = (*forms, *wanted, *(model._options["sweep"] or ()))
    fit = model._fits.get(key) if is_kept else None
    if fit is None or not (fit.has_all_rows and fit._plan):
        fit = Fit(model, tensors, wanted)
        if is_kept:
            if len(model._fits) >= _KEPT_FITS:
                model._fits.clear()
            model._fits[key] = fit
    return fit


class Fit:
    def __init__(self, model: Model, tensors: Tensors, wanted: list[Place]) -> None:
        options, start = model._options, tensors.get(("y0", ""))
        y0 = (options["sweep"] or {}).get("y0", options["y0"])
        if options["delays"] is not None or np.iscomplexobj(_tensors.as_numbers(y0)):
            raise TypeError("there are no gradients through complex states or delays")
        shared = [place for place in wanted if place[0] == "params"]
        has_row = start is not None and start.numel() <= SMALL_SYSTEM
        shared += [("y0", "")] * has_row
        self._wanted = {place: tuple(tensors[place].shape) for place in wanted}
        self._model = in_numbers(model, tensors, shared)
        # Or the model and its fits would hold each other, and their GPU buffers, in a cycle.
        self._model._fits = {}
        self._series = Series(is_fit=True)
        self._in_table = {
            (kind, name): name or kind
            for kind, name in tensors
            if kind == "sweep" or (kind, name) in shared
        }
        self.has_all_rows = has_row or start is None
        self._fits_gpu = self._model._settings.dtype == np.float32 and all(
            _is_on_our_gpu(tensors[place]) for place in self._in_table
        )
        self._stamp = next(_stamps)
        self._plan: Plan | None = None
        self._repeat: FitStep | None = None
        self._writes, self._sizes = Writes(), Sizes(self._model._sweep.height)
        self._is_usual = False
        # How many steps still take their values by way of the host.
        self._wary = 0

    def run(
        self, params: Mapping[str, Any], tensors: Tensors, started: float
    ) -> tuple[Problem, Solution, Sensitivities]:
        """After `run_again` has declined."""
        model, plan, series = self._model, self._plan, self._series
        stays = plan and self._fits_gpu and self._is_usual and not self._wary
        arrays = self._arrays(tensors) if stays else []
        with script.recording() as calls:
            if plan is not None:
                model = self._with_values(params, tensors, arrays)
            early = plan.start(model._sweep) if plan else []
        given = self._watch(model._sweep) if arrays else []
        is_near = bool(arrays) or self._sizes.hold(model._sweep.table)
        if not (is_near and self._is_usual):
            series.runs = 0
            series.is_wide |= model._sweep.is_extreme
        head_start = plan.run_within(early[0][1]) if plan and early else None
        problem, solution = model._run(started, True, series, True, head_start)
        # A single run must wait for its ending anyway, and the alarm comes with that.
        _ = problem.sweep.is_ensemble or solution._outcome.all_finished
        if arrays and self._wary:
            return self.run(params, tensors, started)
        given += problem, solution._outcome
        if not arrays:
            self._learn(model._sweep, is_near)
        self._fits_gpu &= isinstance(solution._outcome, (EnsembleRun, FirstOfPairs))
        backward = _at_times(problem, solution) if problem.settings.schedule.is_open else problem
        if plan is None or not plan.serves(backward):
            is_new = plan is None or plan.problem.system is not problem.system
            plan, early = Plan(replace(backward, sweep=self._model._sweep), self._wanted), []
            if is_new:
                self._check(problem, plan.switches)
            self._plan, self._repeat = plan, None
        elif isinstance(solution._outcome, FirstOfPairs) and len(arrays) == len(tensors):
            is_wanted = not (self._repeat and self._repeat.is_valid) and len(plan.batches) == 1
            if is_wanted and model._tracer.steady and not problem.system.noises:
                unread = model._solution(started, plan.problem, solution._outcome, None)
                self._repeat = FitStep(model._tracer, unread, calls, arrays, model._sweep)
        return problem, solution, Sensitivities(plan, problem.sweep, early)

    def run_again(
        self, params: Mapping[str, Any], tensors: Tensors, started: float
    ) -> tuple[Solution, EnsembleRun, Plan] | None:
        """As `run` at a fraction of its cost, if there is nothing new to decide or to check."""
        repeat, plan, series = self._repeat, self._plan, self._series
        self._is_usual = self._writes.are_usual(tensors.values())
        if not (repeat and plan and plan.launches and plan.is_sound and self._fits_gpu):
            return None
        if not self._is_usual or self._wary or series.is_due(series.runs + 1):
            return None
        numbers = {n: each for n, each in params.items() if ("params", n) not in tensors}
        if not (found := repeat.run(self._arrays(tensors), numbers, started)):
            return None
        solution, pairs = found
        given = self._watch(solution._sweep)
        if not _may_go_on(pairs, is_single=not plan.problem.sweep.is_ensemble):
            plan.is_sound = False
            return None
        if self._wary:
            return None
        given += plan.problem, solution._outcome
        series.runs += 1
        plan.launches = []
        pairs.when_known(partial(plan.hear_all, solution, pairs))
        return solution, pairs, plan

    def _check(self, problem: Problem, switches: Switches) -> None:
        if problem.settings.mass and problem.system.resets:
            raise TypeError("there are no gradients through resets with a mass matrix")
        switching = _sensitivity.switching_rows(problem.system, switches)
        for kind, name in self._wanted:
            if kind != "y0" and problem.sweep.rows[name][0] in switching:
                warn(
                    f"{name!r} only moves a switch in the model, so its gradient is zero. Smooth "
                    "the switch, or make it an event whose reset changes a state."
                )

    def _arrays(self, tensors: Tensors) -> list[EngineArray]:
        """Those that the table is made of, with their values queued."""
        arrays = [elementwise.contiguous(tensors[place]._array) for place in self._in_table]
        tape.flush(start=False)
        return arrays

    def _with_values(
        self, params: Mapping[str, Any], tensors: Tensors, arrays: list[EngineArray]
    ) -> Model:
        first = self._model
        model = object.__new__(type(first))
        numbers = {
            name: np.array(_tensors.as_numbers(tensors[place]))[()] if place in tensors else value
            for name, value in params.items()
            if (place := ("params", name)) not in self._in_table
        }
        sweep = self._on_gpu(arrays) if arrays else self._on_host(tensors)
        vars(model).update(vars(first), _options=first._options | {"params": numbers}, _sweep=sweep)
        return model

    def _on_host(self, tensors: Tensors) -> Sweep:
        first = self._model._sweep
        table = first.table.copy()
        for place, name in self._in_table.items():
            values, rows = _tensors.as_numbers(tensors[place]), _rows(first, name)
            columns = first.members if place[0] == "sweep" else 1
            table[rows.start : rows.stop] = values.reshape(columns, len(rows)).T
        return Sweep(table, first.rows, first.is_ensemble)

    def _on_gpu(self, arrays: list[EngineArray]) -> Sweep:
        gpu, first = _gpu.get_device(), self._model._sweep
        table = Table(first.height, first.members, stamp=self._stamp)
        bounds = inputs.upload(gpu, self._sizes.bounds.astype(np.float32))
        if len(first.rows) > len(arrays):
            table.put(
                range(first.height), Source(inputs.sweep_buffer(gpu, first), 0, first.members, 1)
            )
        for ((kind, _), name), array in zip(self._in_table.items(), arrays, strict=True):
            rows = _rows(first, name)
            source = Source(array.storage.buffer, array.offset, 1, len(rows) * (kind == "sweep"))
            table.put(rows, source, bounds)
        return table.as_sweep(first)

    def _learn(self, sweep: Sweep, is_near: bool) -> None:
        """From a step whose values the host has seen."""
        self._wary = max(self._wary - 1, 0) if is_near or self._wary <= 1 else _WARY_STEPS
        if not is_near:
            self._writes.recent.clear()
        # That is the count after an audit, unless it found a loss.
        if self._series.runs == 1:
            self._sizes.add(sweep.table, self._series.had_suspects)
            self._stamp, self._repeat = next(_stamps), None

    def _watch(self, sweep: Sweep) -> list[Any]:
        """A step puts its problem and outcome in the list, if it returns before the alarm is in."""
        assert isinstance(sweep, inputs.DeviceSweep)
        alarm, stamp = memoryview(bytearray(4)), self._stamp
        given: list[Any] = []

        def check() -> None:
            if alarm.cast("I")[0] == stamp:
                self._wary = _WARY_STEPS if given else 1
                if given:
                    _audit_late(sweep, *given)

        _gpu.get_device().read_later(sweep.alarm, alarm, check)
        return given


class Shares(NamedTuple):
    """How the directions of the sensitivities are shared among the tensors that need gradients."""

    members: int
    size: int
    counts: tuple[int, ...]
    are_swept: tuple[bool, ...]
    shapes: tuple[Shape, ...]


class Plan:
    """The batches of sensitivities for all problems that differ only in their tables."""

    def __init__(self, problem: Problem, wanted: Mapping[Place, Shape]) -> None:
        self.problem = problem
        first = _sensitivity.first_row_of_y0(problem)
        spans = [
            range(first, first + problem.system.size)
            if kind == "y0"
            else _rows(problem.sweep, name)
            for kind, name in wanted
        ]
        self.shares = Shares(
            problem.sweep.members,
            problem.system.size,
            tuple(map(len, spans)),
            tuple(kind == "sweep" for kind, _ in wanted),
            tuple(wanted.values()),
        )
        self._directions = [row for span in spans for row in span]
        found = switches_of(problem)
        self.switches = found or ()
        if found is None or (found and problem.settings.mass):
            self.switches = ()
            warn(
                "The gradients leave out how the jumps in this model move, since it has a mass "
                f"matrix or over {MOST_SWITCHES} of them. Smooth them, as with np.tanh."
            )
        self._is_repeated = False
        # Of the last run's sensitivities, if they were asked for and ran as ensembles on the GPU.
        self.launches: list[Launch] = []
        # Whether all members got through, in the last sensitivities of which that is known.
        self.is_sound = False

    @cached_property
    def batches(self) -> list[Batch]:
        return _sensitivity.batches(self.problem, self._directions, self.switches)

    @cached_property
    def views(self) -> list[Callable[[_gpu.Buffer], EngineArray]]:
        """Of the states and of their changes, in the output of a batch that has all directions."""
        problem, (members, size, *_), copies = self.problem, self.shares, len(self._directions)
        sizes = (copies * members, 2 * size, problem.settings.schedule.saves)
        shape = (members,) * problem.sweep.is_ensemble + problem.system.shape
        return [
            view_of(sizes, False, shape, members, 0, 2 * size, 2),
            view_of(sizes, False, (copies, members, size), copies * members, 1, 2 * size, 2),
        ]

    def serves(self, problem: Problem) -> bool:
        self._is_repeated = self.problem.is_like(problem)
        return self._is_repeated

    def start(self, sweep: Sweep) -> list[tuple[Problem, EnsembleRun | None]]:
        problem = self.problem
        launches, self.launches = self.launches[:_MOST_EARLY_BATCHES], []
        values = 2 * problem.system.size * problem.settings.schedule.saves * sweep.members
        if not self._is_repeated or values * len(self._directions) > _MOST_EARLY_VALUES:
            return []
        return [
            (paired := batch.problem(sweep), _dispatch.start(paired, launch))
            for launch, batch in zip(launches, self.batches if launches else (), strict=False)
        ]

    def run_within(self, pairs: EnsembleRun | None) -> HeadStart | None:
        """With fixed steps the sensitivities hold the run itself, unless they make it fail."""
        if not (pairs and self.is_sound and pairs.launch.ends_at_once):
            return None
        first = FirstOfPairs(pairs, self.problem.sweep.members)
        return HeadStart(self.problem, first) if _may_go_on(pairs) else None

    def hear(self, outcome: Outcome) -> None:
        self.is_sound = outcome.all_finished

    def hear_all(self, solution: Solution, pairs: Outcome) -> None:
        self.is_sound = pairs.all_finished
        if not self.is_sound:
            solution._warn_of_failures()
            warn_of_sensitivities(self.batches[0], pairs, solution._outcome)


class Sensitivities:
    """Those of one run."""

    def __init__(
        self, plan: Plan, sweep: Sweep, early: list[tuple[Problem, EnsembleRun | None]]
    ) -> None:
        self._plan, self._sweep, self._early = plan, sweep, early
        self.shares = plan.shares

    def solved(self) -> Iterator[tuple[Batch, Problem, Outcome]]:
        early, self._early = self._early, []
        launches = self._plan.launches = []
        for batch in self._plan.batches:
            problem, running = early.pop(0) if early else (batch.problem(self._sweep), None)
            bar = ProgressBar(True)
            try:
                outcome = _dispatch.collect(running, problem, bar)
            finally:
                bar.close()
            if isinstance(outcome, EnsembleRun):
                launches.append(outcome.launch)
            if batch is self._plan.batches[0]:
                outcome.when_known(partial(self._plan.hear, outcome))
            yield batch, problem, outcome


def warn_of_sensitivities(batch: Batch, pairs: Outcome, forward: Outcome) -> None:
    failed = len(pairs.failures())
    if failed and failed > batch.copies * len(forward.failures()):
        warn("The sensitivities of some members failed, so their gradients are NaN.")


def _may_go_on(pairs: EnsembleRun, is_single: bool = False) -> bool:
    """A failure must be known now if it cuts a single run short, or calls for a wider range."""
    with suppress(DeviceLostError):
        is_free = pairs.stays_on_gpu and not (pairs.program.is_watched or is_single)
        return is_free or pairs.all_finished
    return False


def _is_on_our_gpu(tensor: Tensor) -> bool:
    array = getattr(tensor, "_array", None)
    return array is not None and array.layout.gpu and array.layout.dtype is dtypes.float32


def _rows(sweep: Sweep, name: str) -> range:
    first, shape = sweep.rows[name]
    return range(first, first + prod(shape))


def _at_times(problem: Problem, solution: Solution) -> Problem:
    """The problem, with the times that an adaptive run chose for itself now fixed."""
    settings = problem.settings
    schedule = Schedule((settings.schedule.start, settings.schedule.end), None, solution.t, False)
    return replace(problem, settings=replace(settings, schedule=schedule))


def _audit_late(sweep: Sweep, problem: Problem, outcome: Outcome) -> None:
    """The states are in use by now, so a loss can no longer be mended."""
    read = Sweep(sweep.table, sweep.rows, sweep.is_ensemble)
    # The program was chosen without these values.
    vars(read)["is_extreme"] = sweep.is_extreme
    problem = replace(problem, sweep=read)
    audit = Audit(problem, None, Series())
    audit.outcome = outcome
    if not len(suspects := audit.suspects(audit.widened())):
        return
    if not (problem.settings.may_widen or audit.needs_range):
        report_float32("float32 loses the digits that it needs", False, problem.settings.device)
        return
    exact = _dispatch.run(problem.in_float64().part(suspects), lambda _: None)
    if audit.is_wrong(suspects, exact, np.arange(len(suspects))):
        raise FloatingPointError(
            "a tensor given to the last solve has jumped to where float32 loses the digits or the "
            "range that the model needs, so that solution is wrong. Solve again: the model now "
            "allows for it."
        )
