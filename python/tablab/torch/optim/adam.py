"""Adam (Kingma and Ba, 2015) and AMSGrad (Reddi et al., 2018)."""

from __future__ import annotations

import math

import tablab.torch as torch
from tablab.torch._ops.derivatives import ADD_OVER_ROOT
from tablab.torch._tensor import Tensor
from tablab.torch.optim._update_rule import (
    Options,
    Rate,
    State,
    UpdateRule,
    decayed,
    next_step,
    update_moments,
)
from tablab.torch.optim.optimizer import ParamsT


class Adam(UpdateRule):
    _zeroed_state = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
        decoupled_weight_decay: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
            fused=fused,
            decoupled_weight_decay=decoupled_weight_decay,
        )

    def _new_state(self, parameter: Tensor, options: Options) -> State:
        state = super()._new_state(parameter, options)
        if options.amsgrad:
            state["max_exp_avg_sq"] = torch.zeros_like(parameter)
        return state

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        step = next_step(state)
        beta1, beta2 = options.betas
        mean, square = update_moments(decayed(parameter, grad, options), state, options)
        if options.amsgrad:
            square = state["max_exp_avg_sq"].clamp_(min=square)
        # The bias correction of the square is folded into two scalars, which saves an op.
        correction = math.sqrt(1 - beta2**step)
        rate = -options.lr * correction / (1 - beta1**step)
        ADD_OVER_ROOT.in_place(parameter, mean, square, options.eps * correction, rate)
