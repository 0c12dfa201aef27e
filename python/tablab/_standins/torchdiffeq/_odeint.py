"""Solves at given times, or up to an event."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import tablab.torch as torch
from tablab._standins.torchdiffeq._problem import Problem
from tablab._standins.torchdiffeq._steps import Derivative, Solver, steps
from tablab.torch._tensor import Tensor

_BISECTIONS = 48


def odeint(
    func: Callable[..., Any],
    y0: Any,
    t: Tensor,
    *,
    rtol: Any = 1e-7,
    atol: Any = 1e-9,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    event_fn: Callable[..., Tensor] | None = None,
) -> Any:
    """The solution of dy/dt = func(t, y) at each of the times `t`, stacked along a first axis.

    With `event_fn`, it is the time of the first event and the states at the start and there.
    An rtol below the epsilon of y0's dtype counts as that epsilon.
    """
    problem = Problem(func, y0, t)
    solver = problem.solver(method, rtol, atol, options)
    return solve(
        problem,
        solver,
        t,
        event_fn,
        lambda y: integrate(solver, problem.derivative, y, problem.times),
    )


def odeint_event(
    func: Callable[..., Any],
    y0: Any,
    t0: Tensor,
    *,
    event_fn: Callable[..., Tensor],
    reverse_time: bool = False,
    odeint_interface: Callable[..., Any] = odeint,
    **options: Any,
) -> tuple[Tensor, Any]:
    """As `odeint` with `event_fn`, and with gradients through the time of the event."""
    t = torch.stack([t0.reshape(()), t0.reshape(()).detach() + (-1.0 if reverse_time else 1.0)])
    event_t, solution = odeint_interface(func, y0, t, event_fn=event_fn, **options)
    if not torch.is_grad_enabled():
        return event_t, solution
    problem = Problem(func, y0, t)
    is_tensor = torch.is_tensor(solution)
    end = problem.pack(solution[-1] if is_tensor else [part[-1] for part in solution])
    when = float(event_t)

    def levels(clock: Tensor, state: Tensor) -> Tensor:
        values: Tensor = event_fn(clock, problem.unpack(state)).reshape(-1)
        return values

    # By the implicit function theorem, the event moves by the change of its function over the
    # rate at which that function changes along the solution.
    slope = problem.derivative(when, end).detach()
    shift = problem.clock(0.0).requires_grad_()
    values, which = levels(problem.clock(when), end), 0
    if len(values) > 1:
        # Their scales may differ, so the one that has happened is nearest to zero in time.
        back = (problem.times[0] - when) / 100
        changes = levels(problem.clock(when + back), end + slope * back) - values
        which = int((values.abs() / (changes.abs() + 1e-6 * values.abs())).argmin())
    moved = levels(shift + when, end.detach() + slope * shift)[which]
    if not moved.requires_grad:  # a deadline, written as `if t > end: return 0`
        return event_t, solution
    (rate,) = torch.autograd.grad(moved, shift, materialize_grads=True)
    value = values[which]
    delay = (value.detach() - value) / torch.where(rate == 0, torch.ones_like(rate), rate)
    states = torch.stack([problem.y0, end + slope * delay])
    return event_t + delay.to(event_t), problem.unpack(states)


def solve(
    problem: Problem,
    solver: Solver,
    t: Tensor,
    event_fn: Callable[..., Tensor] | None,
    advance: Callable[[Tensor], Tensor],
) -> Any:
    """`advance` gives the states at `problem.times` from the first."""
    if event_fn is not None:
        with torch.no_grad():
            problem.times[1:] = [_find_event(problem, solver, event_fn)]
    if not (t.requires_grad and torch.is_grad_enabled()):
        states = advance(problem.y0)
    else:
        # Zero in value. Moving a time moves the state there along the solution.
        shifts = (t - t.detach()).to(start := problem.clock(problem.times[0]))
        reached = advance(_moved(problem, start + shifts[0], problem.y0, -shifts[0])).unbind(0)
        moved = [
            _moved(problem, problem.clock(when), y, shift) if event_fn is None else y
            for when, y, shift in zip(problem.times[1:], reached[1:], shifts[1:], strict=True)
        ]
        states = torch.stack([problem.y0, *moved])
    if event_fn is None:
        return problem.unpack(states)
    return torch.tensor(problem.times[1], dtype=t.dtype, device=t.device), problem.unpack(states)


def _moved(problem: Problem, t: Tensor, y: Tensor, h: Tensor) -> Tensor:
    """A midpoint step, whose first and second derivatives are exact where `h` is zero."""
    middle = y + problem.slope(t, y) * (h / 2)
    moved: Tensor = y + problem.slope(t + h / 2, middle) * h
    return moved


def integrate(solver: Solver, f: Derivative, y0: Tensor, times: Sequence[float]) -> Tensor:
    # `f` may write to the state that it is given, as ReLU(inplace=True) does.
    states = [y0.clone()]
    if times[0] == times[-1]:
        states *= len(times)
    else:
        for step in steps(solver, f, y0, times):
            while len(states) < len(times) - 1 and (times[len(states)] - step.t) / step.h <= 1:
                state = step.at(times[len(states)])
                states.append(state.clone() if state is step.end else state)
        states += [step.end] * (len(times) - len(states))
    stacked: Tensor = torch.stack(states)
    return stacked


def _find_event(problem: Problem, solver: Solver, event_fn: Callable[..., Tensor]) -> float:
    """The first time at which any element of `event_fn` has left the sign that it began with."""
    if len(problem.times) != 2:
        raise ValueError(f"event_fn needs len(t) == 2, got {len(problem.times)}")
    if not solver.method.error and solver.size("step_size") is None:
        raise ValueError("a fixed-step method needs options={'step_size': ...} to find an event")
    start = problem.times[0]
    signs = event_fn(problem.clock(start), problem.unpack(problem.y0)).sign()
    if bool((signs == 0).any()):
        return start

    def has_happened(t: float, y: Tensor) -> bool:
        if not bool(y.isfinite().all()):
            raise AssertionError(f"the state is not finite at t = {t:.7g}, before any event")
        return bool((event_fn(problem.clock(t), problem.unpack(y)) * signs <= 0).any())

    horizon = math.copysign(math.inf, problem.times[1] - start)
    for step in steps(solver, problem.derivative, problem.y0, [start, horizon]):
        before, after = step.t, step.t + step.h
        if has_happened(after, step.end):
            break
    for _ in range(_BISECTIONS):
        middle = (before + after) / 2
        before, after = (
            (before, middle) if has_happened(middle, step.at(middle)) else (middle, after)
        )
    return after
