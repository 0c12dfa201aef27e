"""A solution as a tensor. Its backward pass solves for the sensitivities, from the same trace."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping
from functools import cache, partial
from itertools import starmap
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from tablab._engine import composite, elementwise
from tablab._engine.array import Array as EngineArray
from tablab._engine.layout import Layout
from tablab._engine.memo import memoize
from tablab.sim import _sensitivity, _tensors
from tablab.sim._audit import Series
from tablab.sim._device.ensemble import EnsembleRun
from tablab.sim._device.outcome import DeviceOutcome
from tablab.sim._fitting import (
    Plan,
    Sensitivities,
    Shares,
    Tensors,
    fit_for,
    in_numbers,
    warn_of_sensitivities,
)
from tablab.sim._problem import Outcome, Problem
from tablab.sim._solution import Solution
from tablab.sim._tensors import Place
from tablab.sim._trace.node import Array, Node, Shape

if TYPE_CHECKING:
    from tablab.sim._model import Model
    from tablab.torch import Tensor


def solve_with_gradients(
    model: Model, tensors: dict[Place, Any], changes: Mapping[str, Any], started: float
) -> Solution:
    options = model._options
    torch = _torch_of(next(iter(tensors.values())))
    if "y0" in (options["sweep"] or ()):
        tensors.pop(("y0", ""), None)
    for place, value in tensors.items():
        tensors[place] = value if isinstance(value, torch.Tensor) else _stacked(torch, value)
    is_recording = torch.is_grad_enabled()
    wanted = [place for place, each in tensors.items() if is_recording and each.requires_grad]
    inputs = list(map(tensors.__getitem__, wanted))

    if not wanted:
        series = Series(is_single=True)
        problem, solution = in_numbers(model, tensors, ())._run(started, True, series)
        y = _States(torch, tensors, problem, solution).tensor()
    elif repeated := (fit := fit_for(model, changes, tensors, wanted)).run_again(
        options["params"], tensors, started
    ):
        solution, pairs, plan = repeated
        y = _attached(torch, _Repeated(pairs, plan), inputs)
    else:
        problem, solution, sensitivities = fit.run(options["params"], tensors, started)
        run = _Differentiable(_States(torch, tensors, problem, solution), sensitivities, inputs)
        y = _attached(torch, run, inputs)
    solution.params = dict(options["params"])
    vars(solution)["y"] = y
    return solution


def _torch_of(value: Any) -> ModuleType:
    """Outside the browser a tensor may be PyTorch's own."""
    while not _tensors.is_tensor(value):
        value = next(filter(_tensors.holds_tensor, value))
    return sys.modules["tablab.torch" if hasattr(value, "_array") else "torch"]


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


def _attached(torch: ModuleType, run: _Differentiable | _Repeated, inputs: list[Tensor]) -> Tensor:
    """Our own torch takes a plain rule, at a third of the cost of a `Function`."""
    if torch.__name__ == "torch" or torch._graph.mode.transforms:
        return _function(torch).apply(run, *inputs)  # type: ignore[no-any-return]

    def rule(grad: Tensor, needs: object) -> list[Tensor]:
        if not torch.is_grad_enabled():
            return run.backward(grad)
        once = torch.autograd.function.once_differentiable(lambda _, grad: (*run.backward(grad),))
        return once(torch.autograd.function.FunctionCtx(()), grad)  # type: ignore[no-any-return]

    return torch._graph.record(run.tensor(), "SolveBackward", inputs, rule)  # type: ignore[no-any-return]


@cache
def _function(torch: Any) -> Any:
    class Solve(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, run: _Differentiable | _Repeated, *inputs: Tensor) -> Tensor:
            context.run = run
            return run.tensor()

        @staticmethod
        @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
        def backward(context: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
            return None, *context.run.backward(grad)

    return Solve


class _States:
    """Makes tensors of what a run saved. It holds no solution, which will hold what holds this."""

    def __init__(
        self, torch: ModuleType, tensors: Tensors, problem: Problem, solution: Solution
    ) -> None:
        self.torch, self.problem, self.outcome = torch, problem, solution._outcome
        devices = [tensor.device for tensor in tensors.values()]
        self._device = next((each for each in devices if each.type != "cpu"), "cpu")
        self._shape = solution._shape
        # A run that needed float64 still gives the type that its tensors have.
        self._is_narrow = problem.settings.may_widen
        is_whole = problem.sweep.is_ensemble or self.outcome.all_finished
        is_whole = is_whole and not problem.settings.schedule.is_open and not solution._is_complex
        self.own = None if is_whole else solution._states
        self.last_event = _last_event(problem, solution)

    def tensor(self) -> Tensor:
        if self.own is not None:
            return self.upload(self.own.copy())
        members = (self.problem.sweep.members,) * self.problem.sweep.is_ensemble
        # A copy, or a write to it would reach the solution's statistics and plots.
        return self.saved(self.outcome, (*members, *self._shape)).clone()

    def saved(self, outcome: Outcome, shape: Shape, part: slice = slice(None)) -> Tensor:
        """This part of the states, as (*shape, times). From our GPU to "cuda" nothing is copied."""
        stays = self._device != "cpu" and self.torch.__name__ == "tablab.torch"
        if not stays or not isinstance(outcome, DeviceOutcome):
            states = outcome.states()[:, part]
            return self.upload(states.reshape(*shape, states.shape[-1]))
        return _wrap()(outcome.as_array(shape, part))

    def upload(self, values: Array) -> Tensor:
        if self._is_narrow and values.dtype == np.float64:
            values = values.astype(np.float32)
        tensor: Tensor = self.torch.from_numpy(np.ascontiguousarray(values)).to(self._device)
        return tensor


@cache
def _wrap() -> Callable[[EngineArray], Tensor]:
    from tablab.torch._tensor import wrap

    return wrap


class _Differentiable:
    def __init__(self, states: _States, sensitivities: Sensitivities, inputs: list[Tensor]) -> None:
        self.states, self._sensitivities = states, sensitivities
        self.tensor, self._devices = states.tensor, [each.device for each in inputs]

    def backward(self, grad: Tensor) -> list[Tensor]:
        changes = starmap(self._changes, self._sensitivities.solved())
        found = _gradients(self.states.torch, self._sensitivities.shares, grad, changes)
        placed = zip(found, self._devices, strict=True)
        return [each if each.device == device else each.to(device) for each, device in placed]

    def _changes(self, batch: _sensitivity.Batch, paired: Problem, outcome: Outcome) -> Tensor:
        """(members, states, times) of the second half of each pair, for each copy if many."""
        states = self.states
        copies = (batch.copies,) * (batch.copies > 1)
        shape = (*copies, states.problem.sweep.members, states.problem.system.size)
        outcome.when_known(partial(warn_of_sensitivities, batch, outcome, states.outcome))
        if states.own is None:
            return states.saved(outcome, shape, slice(1, None, 2))
        changes = outcome.states()[:, 1::2, : states.own.shape[-1]].copy()
        if states.last_event is not None:
            node = batch.change_at_event(states.last_event)
            changes[..., -1] = _at_the_end(node, paired, outcome).T
        return states.upload(changes.reshape(*shape, -1))


class _Repeated:
    """For a step of a fit whose states and sensitivities are in one run on our GPU."""

    def __init__(self, pairs: EnsembleRun, plan: Plan) -> None:
        self._pairs, self._plan = pairs, plan

    def tensor(self) -> Tensor:
        states, _ = self._plan.views
        return _wrap()(elementwise.clone(states(self._pairs.output)))

    def backward(self, grad: Tensor) -> list[Tensor]:
        plan, torch, wrap = self._plan, sys.modules["tablab.torch"], _wrap()
        plan.launches = [self._pairs.launch]
        changes = plan.views[1](self._pairs.output)
        if type(grad) is not torch.Tensor or torch._graph.mode.transforms:
            return _gradients(torch, plan.shares, grad, [wrap(changes)])
        weigh = _as_one_op(plan.shares, grad._array.layout, changes.layout)
        return list(map(wrap, weigh(grad._array, changes)))


@memoize
def _as_one_op(shares: Shares, *layouts: Layout) -> Callable[..., list[EngineArray]]:
    torch, wrap = sys.modules["tablab.torch"], _wrap()

    def weigh(grad: EngineArray, changes: EngineArray) -> list[EngineArray]:
        found = _gradients(torch, shares, wrap(grad), [wrap(changes)])
        arrays = [each._array for each in found]
        return [a if a.storage.nbytes == a.layout.nbytes else elementwise.clone(a) for a in arrays]

    return composite.prepare(weigh, *layouts)


def _gradients(
    torch: ModuleType, shares: Shares, grad: Tensor, changes: Iterable[Tensor]
) -> list[Tensor]:
    """For each input, from the changes of the states in each batch of directions."""
    members, size, counts, are_swept, shapes = shares
    if not grad.numel():
        return [grad.new_zeros(shape) for shape in shapes]
    weights = _shaped(grad, (members, size, grad.shape[-1]))
    # A member has NaN at the times that it did not reach, which a loss may leave out.
    sums = [torch.where(weights == 0, 0.0, weights * each).sum((-2, -1)) for each in changes]
    if counts == (1,):
        return [_shaped(sums[0] if are_swept[0] else sums[0].sum(), shapes[0])]
    rows = [each.reshape(-1, members) for each in sums]
    parts = (torch.cat(rows) if len(rows) > 1 else rows[0]).split(counts)
    found = zip(parts, are_swept, shapes, strict=True)
    return [_shaped(part.T if is_swept else part.sum(1), shape) for part, is_swept, shape in found]


def _shaped(tensor: Tensor, shape: Shape) -> Tensor:
    return tensor if tensor.shape == shape else tensor.reshape(shape)


def _at_the_end(node: Node, problem: Problem, outcome: Outcome) -> Array:
    from tablab.sim._cpu.function import Function

    ledger = outcome.ledger()
    t, inputs = problem.settings.schedule.time_at(ledger.elapsed), {"swept": problem.sweep.table}
    with np.errstate(all="ignore"):
        return Function(node, problem)(t, ledger.state.T, inputs)


def _last_event(problem: Problem, solution: Solution) -> int | None:
    """The event at whose hit a single run's last point lies. That time moves with the inputs."""
    if problem.sweep.is_ensemble or problem.settings.schedule.is_chosen or solution.status != 1:
        return None
    counts = solution._outcome.hits().counts[0]
    return next(
        i for i, event in enumerate(problem.settings.events) if 0 < event.terminal == counts[i]
    )
