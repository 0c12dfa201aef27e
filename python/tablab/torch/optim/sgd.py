"""Stochastic gradient descent, with momentum (Sutskever et al., 2013)."""

from __future__ import annotations

from tablab.torch._ops.derivatives import ADD_SCALED
from tablab.torch._tensor import Tensor
from tablab.torch.optim._update_rule import Options, Rate, State, UpdateRule, decayed
from tablab.torch.optim.optimizer import ParamsT


class SGD(UpdateRule):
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
        super().__init__(
            params,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
            foreach=foreach,
            differentiable=differentiable,
            fused=fused,
        )

    def _state_of(self, parameter: Tensor, options: Options) -> State:
        return self.state[parameter] if options.momentum else {}

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        grad = decayed(parameter, grad, options)
        if options.momentum:
            velocity = state.get("momentum_buffer")
            if velocity is None:
                velocity = state["momentum_buffer"] = grad.clone()
            else:
                push = grad * (1 - options.dampening) if options.dampening else grad
                ADD_SCALED.in_place(push, velocity, options.momentum, target=1)
            grad = grad.add(velocity, alpha=options.momentum) if options.nesterov else velocity
        ADD_SCALED.in_place(parameter, grad, -options.lr)

    # The rule is linear, so complex numbers need no splitting into parts.
    _update_complex = _update
