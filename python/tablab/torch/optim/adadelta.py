"""Adadelta (Zeiler, 2012)."""

from __future__ import annotations

from tablab.torch._tensor import Tensor
from tablab.torch.optim._update_rule import Options, Rate, State, UpdateRule, decayed, next_step
from tablab.torch.optim.optimizer import ParamsT


class Adadelta(UpdateRule):
    _zeroed_state = ("square_avg", "acc_delta")

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        *,
        capturable: bool = False,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 <= rho <= 1:
            raise ValueError(f"Invalid rho value: {rho}")
        super().__init__(
            params,
            lr=lr,
            rho=rho,
            eps=eps,
            weight_decay=weight_decay,
            foreach=foreach,
            capturable=capturable,
            maximize=maximize,
            differentiable=differentiable,
        )

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        next_step(state)
        rho, eps = options.rho, options.eps
        grad = decayed(parameter, grad, options)
        square = state["square_avg"].mul_(rho).addcmul_(grad, grad, value=1 - rho)
        delta = state["acc_delta"].add(eps).div_(square.add(eps)).sqrt_().mul_(grad)
        state["acc_delta"].mul_(rho).addcmul_(delta, delta, value=1 - rho)
        parameter.add_(delta, alpha=-options.lr)
