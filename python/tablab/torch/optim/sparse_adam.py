"""Adam that leaves alone whatever a step's gradient does not cover."""

from __future__ import annotations

import math

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.functional._embedding import take_rows_read
from tablab.torch.optim._update_rule import Options, Rate, State, UpdateRule
from tablab.torch.optim.optimizer import ParamsT
from tablab.torch.sparse._tensors import SparseTensor


class SparseAdam(UpdateRule):
    """A dense gradient covers its nonzero elements, and the rows that sparse embeddings read."""

    _counts_in_tensors = False

    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        maximize: bool = False,
    ) -> None:
        super().__init__(params, lr=lr, betas=betas, eps=eps, maximize=maximize)
        if any(each._is_sparse for each in self._parameters()):
            raise ValueError("SparseAdam requires dense parameter tensors")
        if any(each.is_complex() for each in self._parameters()):
            raise ValueError("SparseAdam does not support complex parameters")

    def _parameters(self) -> list[Tensor]:
        return [each for group in self.param_groups for each in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        super().zero_grad(set_to_none)
        for parameter in self._parameters():
            take_rows_read(parameter)

    def _new_state(self, parameter: Tensor, options: Options) -> State:
        zeros = {name: torch.zeros_like(parameter) for name in ("exp_avg", "exp_avg_sq")}
        return {"step": 0, **zeros}

    def _update(self, parameter: Tensor, grad: Tensor, state: State, options: Options) -> None:
        if isinstance(grad, SparseTensor):
            is_covered = grad._with(torch.ones_like(grad._entries)).to_dense() != 0
            grad = grad.to_dense()
        else:
            rows = take_rows_read(parameter)
            is_covered = grad != 0 if rows is None else (grad != 0) | rows
        state["step"] = step = int(state["step"]) + 1
        (beta1, beta2), mean, square = options.betas, state["exp_avg"], state["exp_avg_sq"]
        mean.add_(torch.where(is_covered, grad - mean, 0), alpha=1 - beta1)
        square.add_(torch.where(is_covered, grad.square() - square, 0), alpha=1 - beta2)
        direction = torch.where(is_covered, mean / (square.sqrt() + options.eps), 0)
        parameter.sub_(direction, alpha=options.lr * math.sqrt(1 - beta2**step) / (1 - beta1**step))
