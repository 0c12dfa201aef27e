"""Gradients from a second solve backward in time, whose memory does not grow with the steps."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import tablab.torch as torch
from tablab._standins.torchdiffeq._methods import find_method
from tablab._standins.torchdiffeq._odeint import integrate, solve
from tablab._standins.torchdiffeq._problem import Packing, Problem, largest_norm
from tablab._standins.torchdiffeq._steps import Solver
from tablab.torch._tensor import Tensor
from tablab.torch.autograd import Function
from tablab.torch.nn import Module


class _Plan(NamedTuple):
    problem: Problem
    forward: Solver
    backward: Solver
    # Whether the gradients of the parameters are left out of step control.
    seminorm: bool
    params: tuple[Tensor, ...]


def odeint_adjoint(
    func: Callable[..., Any],
    y0: Any,
    t: Tensor,
    *,
    rtol: Any = 1e-7,
    atol: Any = 1e-9,
    method: str | None = None,
    options: Mapping[str, Any] | None = None,
    event_fn: Callable[..., Tensor] | None = None,
    adjoint_rtol: Any = None,
    adjoint_atol: Any = None,
    adjoint_method: str | None = None,
    adjoint_options: Mapping[str, Any] | None = None,
    adjoint_params: Iterable[Tensor] | None = None,
) -> Any:
    """As `odeint`. Gradients reach y0, t and `adjoint_params`, by default func's parameters."""
    if adjoint_params is None:
        if not isinstance(func, Module):
            raise ValueError(
                "func must be an nn.Module, whose parameters get gradients, or adjoint_params "
                "must list them; adjoint_params=() says that there are none"
            )
        adjoint_params = func.parameters()
    if adjoint_options is None:
        if options and adjoint_method not in (None, method):
            raise ValueError("adjoint_method differs from method, so pass adjoint_options too")
        adjoint_options = {name: value for name, value in (options or {}).items() if name != "norm"}
    if adjoint_options.get("norm") not in (None, "seminorm"):
        raise NotImplementedError('the adjoint option "norm" can only be "seminorm"')
    tolerances = (
        rtol if adjoint_rtol is None else adjoint_rtol,
        atol if adjoint_atol is None else adjoint_atol,
    )
    if any(isinstance(each, (tuple, list)) for each in tolerances):
        raise NotImplementedError("adjoint_rtol and adjoint_atol must be single numbers")
    problem = Problem(func, y0, t)
    plan = _Plan(
        problem,
        problem.solver(method, rtol, atol, options),
        Solver(find_method(adjoint_method or method), *tolerances, adjoint_options),
        adjoint_options.get("norm") == "seminorm",
        tuple(param for param in adjoint_params if param.requires_grad),
    )
    return solve(
        problem, plan.forward, t, event_fn, lambda y: _Adjoint.apply(plan, y, *plan.params)
    )


class _Adjoint(Function):
    @staticmethod
    def forward(ctx: Any, plan: _Plan, y0: Tensor, *params: Tensor) -> Tensor:
        states = integrate(plan.forward, plan.problem.derivative, y0, plan.problem.times)
        ctx.plan = plan
        # The parameters are saved so that changing one before backward is an error.
        ctx.save_for_backward(states, *params)
        return states

    @staticmethod
    def backward(ctx: Any, gradients: Tensor) -> tuple[Tensor | None, ...]:
        if torch.is_grad_enabled():
            raise NotImplementedError("odeint_adjoint has no second derivative; use odeint")
        plan: _Plan = ctx.plan
        states, times = ctx.saved_tensors[0], plan.problem.times
        totals = [gradients[-1], *map(torch.zeros_like, plan.params)]
        packing = Packing([states[-1], *totals])

        def augmented(t: float, packed: Tensor) -> Tensor:
            y, adjoint, *_ = packing.unpack(packed)
            with torch.enable_grad():
                inputs = (y.detach().requires_grad_(), *plan.params)
                slope = plan.problem.derivative(t, inputs[0])
                rates: Any = [None] * len(inputs)
                if slope.requires_grad:
                    rates = torch.autograd.grad(
                        slope, inputs, -adjoint, retain_graph=True, allow_unused=True
                    )
            pairs = zip(rates, inputs, strict=True)
            filled = [torch.zeros_like(like) if rate is None else rate for rate, like in pairs]
            return packing.pack([slope.detach(), *filled])

        def norm(packed: Tensor) -> Tensor:
            return largest_norm(packing.unpack(packed)[: 2 if plan.seminorm else None])

        back = plan.backward
        solver = Solver(back.method, back.rtol, back.atol, {**back.options, "norm": norm})
        for i in range(len(times) - 1, 0, -1):
            start = packing.pack([states[i], *totals])
            end = integrate(solver, augmented, start, [times[i], times[i - 1]])[-1]
            _, adjoint, *rest = packing.unpack(end)
            totals = [adjoint + gradients[i - 1], *rest]
        return None, *totals
