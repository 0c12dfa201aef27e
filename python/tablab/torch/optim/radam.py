"""Adam with rectified variance (Liu et al., 2020)."""

from __future__ import annotations

import math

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


class RAdam(UpdateRule):
    _zeroed_state = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        decoupled_weight_decay: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
        )

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        step = next_step(state)
        beta1, beta2 = options.betas
        mean, square = update_moments(decayed(parameter, grad, options), state, options)
        rate = options.lr / (1 - beta1**step)
        correction = 1 - beta2**step
        # The length of the simple moving average that the exponential one stands for.
        longest = 2 / (1 - beta2) - 1
        length = longest - 2 * step * beta2**step / correction
        if length <= 5:
            parameter.add_(mean, alpha=-rate)
            return
        ratio = (length - 4) * (length - 2) * longest / ((longest - 4) * (longest - 2) * length)
        scale = square.sqrt().add_(options.eps)
        parameter.addcdiv_(mean, scale, value=-rate * math.sqrt(ratio * correction))
