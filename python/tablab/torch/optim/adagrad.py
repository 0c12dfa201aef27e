"""Adagrad (Duchi et al., 2011)."""

from __future__ import annotations

from collections.abc import Sequence

from tablab.torch._ops.derivatives import ADD_OVER_ROOT
from tablab.torch._tensor import Tensor
from tablab.torch.optim._formula_rule import Flags, FormulaRule, Number, Plan, decay_of, decayed
from tablab.torch.optim._update_rule import (
    Options,
    Rate,
    State,
    defaults_among,
    filled_like,
    host_scalar,
)
from tablab.torch.optim.optimizer import ParamsT


class Adagrad(FormulaRule[float]):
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
        super().__init__(params, **defaults_among(locals()))

    def _state_names(self, options: Options) -> Sequence[str]:
        return ("sum",)

    def _new_state(self, parameter: Tensor, options: Options) -> State:
        # As in PyTorch, a group cannot have a value of its own.
        start = filled_like(parameter, self.defaults["initial_accumulator_value"])
        return {"step": host_scalar(0.0), "sum": start}

    def _formula(self, stage: float, options: Options) -> Plan:
        flags, decay = decay_of(options)
        return (
            _update,
            flags,
            (decay, options.eps, -options.lr / (1 + (stage - 1) * options.lr_decay)),
        )


def _update(flags: Flags, tensors: Sequence[Tensor], numbers: Sequence[Number]) -> None:
    decay, eps, rate = numbers
    parameter, grad, squares = decayed(flags, tensors, decay)
    ADD_OVER_ROOT.in_place(parameter, grad, squares.addcmul_(grad, grad), eps, rate)
