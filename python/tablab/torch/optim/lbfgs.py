"""Limited-memory BFGS (Nocedal and Wright, Numerical Optimization, algorithms 7.4 and 7.5)."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tablab.torch as torch
from tablab import _stop
from tablab.torch._tensor import Tensor
from tablab.torch.optim._line_search import Probe, strong_wolfe
from tablab.torch.optim._update_rule import Rate, State, check_options
from tablab.torch.optim.optimizer import Optimizer, ParamsT

_LEAST_CURVATURE = 1e-10


def _real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor) if tensor.is_complex() else tensor


def _dot(left: Tensor, right: Tensor) -> Tensor:
    return torch.dot(left, right)


def _largest(vector: Tensor) -> float:
    return float(vector.abs().max())


class LBFGS(Optimizer):
    """Its stopping tests read values, so unlike the other optimizers it waits for the GPU."""

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        check_options(defaults)
        super().__init__(params, defaults)
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")

    @property
    def _params(self) -> list[Tensor]:
        return list(self.param_groups[0]["params"])

    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        if self.param_groups[0]["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError("only 'strong_wolfe' is supported")
        state = self.state[self._params[0]]
        state.setdefault("func_evals", 0)
        state.setdefault("n_iter", 0)

        def evaluate() -> tuple[Any, Tensor]:
            state["func_evals"] += 1
            with torch.enable_grad():
                loss = _stop.stoppable(closure)
            return loss, self._flat_gradient()

        with torch.no_grad():
            first_loss, gradient = evaluate()
            if _largest(gradient) > self.param_groups[0]["tolerance_grad"]:
                self._iterate(evaluate, float(first_loss), gradient, state)
        return first_loss

    def _iterate(
        self,
        evaluate: Callable[[], tuple[Any, Tensor]],
        loss: float,
        gradient: Tensor,
        state: State,
    ) -> None:
        group = self.param_groups[0]
        tolerance = group["tolerance_change"]
        last_evaluation = state["func_evals"] - 1 + group["max_eval"]
        for iteration in range(1, group["max_iter"] + 1):
            state["n_iter"] += 1
            direction = self._direction(gradient, state)
            length = float(group["lr"])
            if state["n_iter"] == 1:
                length *= min(1.0, 1.0 / float(gradient.abs().sum()))
            state.update(d=direction, t=length, prev_flat_grad=gradient, prev_loss=loss)
            slope = float(_dot(gradient, direction))
            if slope > -tolerance:
                return
            if group["line_search_fn"]:
                start = Probe(0.0, loss, gradient, slope)
                budget = last_evaluation - state["func_evals"]
                length, loss, gradient, _ = self._search(evaluate, start, direction, length, budget)
                state["t"] = length
            self._move(direction, length)
            if iteration == group["max_iter"]:
                return
            if not group["line_search_fn"]:
                value, gradient = evaluate()
                loss = float(value)
            if (
                state["func_evals"] >= last_evaluation
                or _largest(gradient) <= group["tolerance_grad"]
                or _largest(direction * length) <= tolerance
                or abs(loss - state["prev_loss"]) < tolerance
            ):
                return

    def _direction(self, gradient: Tensor, state: State) -> Tensor:
        """The two-loop recursion. The state's keys are those of PyTorch's checkpoints."""
        if state["n_iter"] == 1:
            state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
            return -gradient
        self._remember(gradient - state["prev_flat_grad"], state["d"] * state["t"], state)
        history = list(zip(state["old_dirs"], state["old_stps"], state["ro"], strict=True))
        direction = -gradient
        weights = []
        for change, move, inverse_curvature in reversed(history):
            weights.append(_dot(move, direction) * inverse_curvature)
            direction.addcmul_(change, weights[-1], value=-1)
        direction.mul_(state["H_diag"])
        for change, move, inverse_curvature in history:
            direction.addcmul_(move, weights.pop() - _dot(change, direction) * inverse_curvature)
        return direction

    def _remember(self, change: Tensor, move: Tensor, state: State) -> None:
        curvature = _dot(change, move)
        if not curvature > _LEAST_CURVATURE:
            return
        for key, value in (("old_dirs", change), ("old_stps", move), ("ro", 1 / curvature)):
            state[key] = [*state[key], value][-self.param_groups[0]["history_size"] :]
        state["H_diag"] = curvature / _dot(change, change)

    def _search(
        self,
        evaluate: Callable[[], tuple[Any, Tensor]],
        start: Probe,
        direction: Tensor,
        length: float,
        budget: int,
    ) -> Probe:
        origin = [parameter.clone() for parameter in self._params]

        def probe(length: float) -> Probe:
            self._move(direction, length)
            try:
                loss, gradient = evaluate()
            finally:
                for parameter, value in zip(self._params, origin, strict=True):
                    parameter.copy_(value)
            return Probe(length, float(loss), gradient, float(_dot(gradient, direction)))

        return strong_wolfe(probe, start, length, _largest(direction), budget)

    def _flat_gradient(self) -> Tensor:
        grads = [torch.zeros_like(p) if p.grad is None else p.grad for p in self._params]
        return torch.cat([_real(grad).reshape(-1) for grad in grads])

    def _move(self, direction: Tensor, length: float) -> None:
        parameters = [_real(parameter) for parameter in self._params]
        pieces = direction.split([parameter.numel() for parameter in parameters])
        for parameter, piece in zip(parameters, pieces, strict=True):
            parameter.add_(piece.view(parameter.shape), alpha=length)
