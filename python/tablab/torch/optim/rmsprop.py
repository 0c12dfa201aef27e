"""RMSprop (Hinton, 2012) and its centred form (Graves, 2013)."""

from __future__ import annotations

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.optim._update_rule import Options, Rate, State, UpdateRule, decayed, next_step
from tablab.torch.optim.optimizer import ParamsT


class RMSprop(UpdateRule):
    _zeroed_state = ("square_avg",)

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
            capturable=capturable,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
        )

    def _new_state(self, parameter: Tensor, options: Options) -> State:
        state = super()._new_state(parameter, options)
        if options.momentum:
            state["momentum_buffer"] = torch.zeros_like(parameter)
        if options.centered:
            state["grad_avg"] = torch.zeros_like(parameter)
        return state

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        next_step(state)
        alpha = options.alpha
        grad = decayed(parameter, grad, options)
        variance = state["square_avg"].mul_(alpha).addcmul_(grad, grad, value=1 - alpha)
        if options.centered:
            mean = state["grad_avg"].lerp_(grad, 1 - alpha)
            variance = variance.addcmul(mean, mean, value=-1)
        scale = variance.sqrt().add_(options.eps)
        if options.momentum:
            velocity = state["momentum_buffer"].mul_(options.momentum).addcdiv_(grad, scale)
            parameter.add_(velocity, alpha=-options.lr)
        else:
            parameter.addcdiv_(grad, scale, value=-options.lr)
