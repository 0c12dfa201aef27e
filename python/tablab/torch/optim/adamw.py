"""Adam with decoupled weight decay (Loshchilov and Hutter, 2019)."""

from __future__ import annotations

from tablab.torch.optim._update_rule import Rate, State, defaults_among
from tablab.torch.optim.adam import Adam
from tablab.torch.optim.optimizer import ParamsT


class AdamW(Adam):
    def __init__(
        self,
        params: ParamsT,
        lr: Rate = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
        capturable: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        super().__init__(params, **defaults_among(locals()), decoupled_weight_decay=True)

    def __setstate__(self, state: State) -> None:
        super().__setstate__(state)
        # The state may have come from a plain Adam.
        for group in (self.defaults, *self.param_groups):
            group["decoupled_weight_decay"] = True
