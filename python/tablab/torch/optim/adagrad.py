"""Adagrad (Duchi et al., 2011)."""

from __future__ import annotations

from tablab.torch._tensor import Tensor
from tablab.torch.optim._update_rule import (
    Options,
    Rate,
    State,
    UpdateRule,
    decayed,
    filled_like,
    host_scalar,
    next_step,
)
from tablab.torch.optim.optimizer import ParamsT


class Adagrad(UpdateRule):
    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            fused=fused,
        )

    def _new_state(self, parameter: Tensor, options: Options) -> State:
        start = filled_like(parameter, options.initial_accumulator_value)
        return {"step": host_scalar(0.0), "sum": start}

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        rate = options.lr / (1 + (next_step(state) - 1) * options.lr_decay)
        grad = decayed(parameter, grad, options)
        scale = state["sum"].addcmul_(grad, grad).sqrt().add_(options.eps)
        parameter.addcdiv_(grad, scale, value=-rate)
