"""Adam with the infinity norm (Kingma and Ba, 2015)."""

from __future__ import annotations

from tablab.torch._tensor import Tensor
from tablab.torch.optim._update_rule import Options, Rate, State, UpdateRule, decayed, next_step
from tablab.torch.optim.optimizer import ParamsT


class Adamax(UpdateRule):
    _zeroed_state = ("exp_avg", "exp_inf")

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 2e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        super().__init__(
            params,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        step = next_step(state)
        beta1, beta2 = options.betas
        grad = decayed(parameter, grad, options)
        mean = state["exp_avg"].lerp_(grad, 1 - beta1)
        peak = state["exp_inf"].mul_(beta2).clamp_(min=grad.abs().add_(options.eps))
        parameter.addcdiv_(mean, peak, value=-options.lr / (1 - beta1**step))
