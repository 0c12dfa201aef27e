"""A solution as a tensor. Its backward pass solves for the sensitivities, from the same trace."""

from __future__ import annotations

import importlib
from dataclasses import replace
from functools import cache
from math import prod
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tablab.sim import _dispatch, _sensitivity, _tensors
from tablab.sim._device.outcome import DeviceOutcome
from tablab.sim._errors import warn
from tablab.sim._problem import Outcome, Problem
from tablab.sim._progress import ProgressBar
from tablab.sim._schedule import Schedule
from tablab.sim._solution import Solution
from tablab.sim._trace.node import Array

if TYPE_CHECKING:
    from tablab.sim._model import Model
    from tablab.torch import Tensor

# Where a tensor was given: ("y0", ""), ("params", name) or ("sweep", name).
_Place = tuple[str, str]


def solve_with_gradients(model: Model, started: float) -> Solution:
    options = model._options
    given = {("y0", ""): options["y0"]}
    given |= {
        (kind, n): v for kind in ("params", "sweep") for n, v in (options[kind] or {}).items()
    }
    given = {place: value for place, value in given.items() if _tensors.holds_tensor(value)}
    torch = _torch_of(next(iter(given.values())))
    tensors = {place: _stacked(torch, value) for place, value in given.items()}
    if ("sweep", "y0") in tensors or "y0" in (options["sweep"] or ()):
        tensors.pop(("y0", ""), None)
    wanted = {
        place: t for place, t in tensors.items() if t.requires_grad and torch.is_grad_enabled()
    }

    numeric = _in_numbers(model, torch, tensors, wanted)
    if wanted and (numeric._is_complex or numeric._settings.delays):
        raise TypeError("there are no gradients through complex states or delays")
    problem, solution = numeric._run(started, is_steady=True, must_trace=bool(wanted))
    solution.params = dict(options["params"])
    devices = [tensor.device for tensor in tensors.values()]
    device = next((each for each in devices if each.type != "cpu"), "cpu")
    run = _Differentiable(torch, device, problem, solution, list(wanted))
    vars(solution)["y"] = _function(torch).apply(run, *wanted.values())
    return solution


def _torch_of(value: Any) -> ModuleType:
    """Outside the browser a tensor may be PyTorch's own."""
    while not _tensors.is_tensor(value):
        value = next(filter(_tensors.holds_tensor, value))
    is_ours = hasattr(value, "_array")
    return importlib.import_module("tablab.torch" if is_ours else "torch")


def _stacked(torch: ModuleType, value: Any) -> Tensor:
    """A list such as `[height, 0.0]` becomes one tensor."""
    if not _tensors.is_tensor(value):
        parts = {i: _stacked(torch, v) for i, v in enumerate(value) if _tensors.holds_tensor(v)}
        like = next(iter(parts.values()))
        value = torch.stack(
            [parts[i] if i in parts else like.new_tensor(v) for i, v in enumerate(value)]
        )
    tensor: Tensor = value
    return tensor


def _in_numbers(
    model: Model, torch: ModuleType, tensors: dict[_Place, Tensor], wanted: dict[_Place, Tensor]
) -> Model:
    options = model._options
    numbers = {place: np.array(_tensors.as_numbers(tensor)) for place, tensor in tensors.items()}
    params = {name: value[()] for (kind, name), value in numbers.items() if kind == "params"}
    learned = {name: numbers[kind, name] for kind, name in wanted if kind == "params"}
    sweep = {name: numbers.get(("sweep", name), v) for name, v in (options["sweep"] or {}).items()}
    y0 = numbers.get(("y0", ""), None if "y0" in sweep else options["y0"])
    changes = {"params": params, "sweep": sweep, "y0": y0}
    is_double = any(tensor.dtype == torch.float64 for tensor in tensors.values())
    if is_double and options["dtype"] is None and options["device"] != "gpu":
        changes["dtype"] = np.float64
    return model._with(changes, learned)


@cache
def _function(torch: Any) -> Any:
    class Solve(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, run: _Differentiable, *inputs: Tensor) -> Tensor:
            context.run = run
            context.forms = [(each.shape, each.device, each.dtype) for each in inputs]
            return run.states()

        @staticmethod
        @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
        def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
            found = zip(context.run.gradients(grad), context.forms, strict=True)
            return None, *(each.reshape(form[0]).to(*form[1:]) for each, form in found)

    return Solve


class _Differentiable:
    def __init__(
        self,
        torch: ModuleType,
        device: object,
        problem: Problem,
        solution: Solution,
        places: list[_Place],
    ) -> None:
        self._torch, self._device, self._problem, self._places = torch, device, problem, places
        # Not the solution itself, which will hold the tensor that holds this.
        self._outcome, self._shape = solution._outcome, solution._shape
        is_whole = problem.sweep.is_ensemble or self._outcome.all_finished
        is_whole = is_whole and not problem.settings.schedule.is_open and not solution._is_complex
        self._own = None if is_whole else (solution.t, solution._states)
        self._last_event = _last_event(problem, solution)
        if places and problem.settings.mass and problem.system.resets:
            raise TypeError("there are no gradients through resets with a mass matrix")
        switching = _sensitivity.switching_rows(problem.system) if places else set()
        for kind, name in places:
            if kind != "y0" and problem.sweep.rows[name][0] in switching:
                warn(
                    f"{name!r} only moves a switch in the model, so its gradient is zero. Smooth "
                    "the switch, or make it an event whose reset changes a state."
                )

    def states(self) -> Tensor:
        if self._own is not None:
            return self._tensor(self._own[1].copy())
        states = self._saved(self._outcome)
        members = (len(states),) * self._problem.sweep.is_ensemble
        tensor: Tensor = states.reshape(*members, *self._shape, states.shape[-1])
        # A copy, or a write to it would reach the solution's statistics and plots.
        return tensor.clone()

    def gradients(self, grad: Tensor) -> list[Tensor]:
        torch, problem = self._torch, self._problem
        members, size = problem.sweep.members, problem.system.size
        spans = [self._rows(place) for place in self._places]
        if not grad.numel():
            return [grad.new_zeros(len(span)) for span in spans]
        weights = grad.reshape(members, size, -1)
        sums = []
        for batch in _sensitivity.batches(
            self._backward(), [row for span in spans for row in span]
        ):
            changes = self._changes(batch).reshape(batch.copies, members, size, -1)
            # A member has NaN at the times that it did not reach, which a loss may leave out.
            sums.append(torch.where(weights == 0, 0.0, weights * changes).sum((2, 3)))
        parts = (torch.cat(sums) if len(sums) > 1 else sums[0]).split([len(s) for s in spans])
        found = zip(parts, self._places, strict=True)
        return [part.T if kind == "sweep" else part.sum(1) for part, (kind, _) in found]

    def _rows(self, place: _Place) -> range:
        problem = self._problem
        first, shape = _sensitivity.first_row_of_y0(problem), problem.system.shape
        if place[0] != "y0":
            first, shape = problem.sweep.rows[place[1]]
        return range(first, first + prod(shape))

    def _backward(self) -> Problem:
        """The problem, with the times that an adaptive run chose for itself now fixed."""
        settings = self._problem.settings
        if not settings.schedule.is_open or self._own is None:
            return self._problem
        schedule = Schedule(
            (settings.schedule.start, settings.schedule.end), None, self._own[0], False
        )
        return replace(self._problem, settings=replace(settings, schedule=schedule))

    def _changes(self, batch: _sensitivity.Batch) -> Tensor:
        """(members, states, times) of the second half of each pair."""
        bar = ProgressBar(True)
        try:
            outcome = _dispatch.run(batch.problem, bar, lambda: None)
        finally:
            bar.close()
        if len(outcome.failures()) > batch.copies * len(self._outcome.failures()):
            warn("The sensitivities of some members failed, so their gradients are NaN.")
        if self._own is None:
            return self._saved(outcome)[:, 1::2]
        changes = outcome.states()[:, 1::2, : len(self._own[0])].copy()
        if self._last_event is not None:
            changes[..., -1] = self._at_last_event(batch, outcome).T
        return self._tensor(changes)

    def _at_last_event(self, batch: _sensitivity.Batch, outcome: Outcome) -> Array:
        from tablab.sim._cpu.function import Function

        assert self._last_event is not None
        node = _sensitivity.change_at_event(self._problem, batch, self._last_event)
        ledger, schedule = outcome.ledger(), self._problem.settings.schedule
        t, inputs = schedule.time_at(ledger.elapsed), {"swept": batch.problem.sweep.table}
        with np.errstate(all="ignore"):
            return Function(node, batch.problem)(t, ledger.state.T, inputs)

    def _saved(self, outcome: Outcome) -> Tensor:
        """(members, states, times). From our GPU to our "cuda" nothing is copied."""
        stays = self._device != "cpu" and self._torch.__name__ == "tablab.torch"
        if not stays or not isinstance(outcome, DeviceOutcome):
            return self._tensor(outcome.states())
        from tablab.torch._tensor import wrap

        return wrap(outcome.as_array())

    def _tensor(self, values: Array) -> Tensor:
        tensor: Tensor = self._torch.from_numpy(np.ascontiguousarray(values)).to(self._device)
        return tensor


def _last_event(problem: Problem, solution: Solution) -> int | None:
    """The event at whose hit a single run's last point lies. That time moves with the inputs."""
    if problem.sweep.is_ensemble or problem.settings.schedule.is_chosen or solution.status != 1:
        return None
    counts = solution._outcome.hits().counts[0]
    return next(
        i for i, event in enumerate(problem.settings.events) if 0 < event.terminal == counts[i]
    )
