"""Stochastic gradient descent, with momentum (Sutskever et al., 2013)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._engine.array import Array
from tablab.torch._ops.derivatives import ADD_SCALED
from tablab.torch._tensor import Tensor
from tablab.torch.optim._formula_rule import Formula, FormulaRule, Number
from tablab.torch.optim._update_rule import Options, Rate, defaults_among, options_of
from tablab.torch.optim.optimizer import ParamsT


class SGD(FormulaRule[float]):
    _counts_on_cpu = False

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        foreach: bool | None = None,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("Nesterov momentum requires a momentum and zero dampening")
        super().__init__(params, **defaults_among(locals()))

    def _can_skip_on_gpu(self) -> bool:
        """The first step taken is not dampened."""
        is_dampened = any(group["dampening"] for group in self.param_groups)
        return not is_dampened and super()._can_skip_on_gpu()

    def _step_group(self, group: dict[str, Any]) -> None:
        # A parameter that is listed twice takes a first step both times.
        self._starting: set[int] = set()
        if sparse := [each for each in group["params"] if each._is_sparse]:
            for parameter in sparse:
                self._step_sparse(parameter, options_of(group))
            group = {**group, "params": [each for each in group["params"] if not each._is_sparse]}
        super()._step_group(group)

    def _step_sparse(self, parameter: Tensor, options: Options) -> None:
        if (grad := parameter.grad) is None:
            return
        if not grad._is_sparse:
            raise RuntimeError(
                "A sparse parameter cannot take a dense gradient, such as `@` and `mm` give. "
                "Use torch.sparse.mm, whose gradient covers only the entries."
            )
        grad = -grad if options.maximize else grad
        grad = grad + parameter * options.weight_decay if options.weight_decay else grad
        if options.momentum:
            state = self.state[parameter]
            if (velocity := state.get("momentum_buffer")) is None:
                velocity = grad.clone()
            else:
                velocity = velocity * options.momentum + grad * (1 - options.dampening)
            state["momentum_buffer"] = velocity
            grad = grad + velocity * options.momentum if options.nesterov else velocity
        parameter.add_(grad, alpha=-options.lr)

    def _advance(self, parameter: Tensor, options: Options) -> tuple[float, Sequence[Array]]:
        if not options.momentum:
            return 0, ()
        state = self.state[parameter]
        if state.get("momentum_buffer") is None:
            state["momentum_buffer"] = torch.zeros_like(parameter)
            self._starting.add(id(parameter))
        return id(parameter) in self._starting, (state["momentum_buffer"]._array,)

    def _formula(self, stage: float, options: Options) -> tuple[Formula, Any, Sequence[float]]:
        flags = options.maximize, options.weight_decay, options.dampening, options.nesterov, stage
        push = 1 - (options.dampening or 0)
        numbers = -options.lr, options.weight_decay, options.momentum, push
        return _descend, tuple(map(bool, flags)), numbers


def _descend(flags: tuple[bool, ...], tensors: Sequence[Tensor], numbers: Sequence[Number]) -> None:
    maximizes, decays, dampens, looks_ahead, is_first = flags
    rate, decay, momentum, push = numbers
    parameter, grad, *state = tensors
    grad = -grad if maximizes else grad
    grad = ADD_SCALED.call(grad, parameter, decay) if decays else grad
    for velocity in state:
        if is_first:
            velocity.copy_(grad)
        else:
            ADD_SCALED.in_place(grad * push if dampens else grad, velocity, momentum, target=1)
        grad = ADD_SCALED.call(grad, velocity, momentum) if looks_ahead else velocity
    ADD_SCALED.in_place(parameter, grad, rate)
