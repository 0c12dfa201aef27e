"""Adam with Nesterov momentum (Dozat, 2016)."""

from __future__ import annotations

from tablab.torch._tensor import Tensor
from tablab.torch.optim._update_rule import (
    Options,
    Rate,
    State,
    UpdateRule,
    decayed,
    host_scalar,
    next_step,
    update_moments,
)
from tablab.torch.optim.optimizer import ParamsT


class NAdam(UpdateRule):
    _zeroed_state = ("exp_avg", "exp_avg_sq")

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum_decay: float = 4e-3,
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
            momentum_decay=momentum_decay,
            decoupled_weight_decay=decoupled_weight_decay,
            foreach=foreach,
            maximize=maximize,
            capturable=capturable,
            differentiable=differentiable,
        )

    def _new_state(self, parameter: Tensor, options: Options) -> State:
        return {**super()._new_state(parameter, options), "mu_product": host_scalar(1.0)}

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        step = next_step(state)
        beta1, beta2 = options.betas
        grad = decayed(parameter, grad, options)
        mean, square = update_moments(grad, state, options)
        momentum = beta1 * (1 - 0.5 * 0.96 ** (step * options.momentum_decay))
        upcoming = beta1 * (1 - 0.5 * 0.96 ** ((step + 1) * options.momentum_decay))
        product = float(state["mu_product"].mul_(momentum))
        scale = square.div(1 - beta2**step).sqrt_().add_(options.eps)
        parameter.addcdiv_(grad, scale, value=-options.lr * (1 - momentum) / (1 - product))
        parameter.addcdiv_(mean, scale, value=-options.lr * upcoming / (1 - product * upcoming))
