"""Loss scaling, which also skips any step whose gradients are not finite."""

from __future__ import annotations

import dataclasses
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.optim._formula_rule import FormulaRule


@dataclasses.dataclass
class _Unscaled:
    """An optimizer's standing since the last `update`."""

    is_finite: Tensor
    stepped: bool = False


class GradScaler:
    """The scale lives beside the loss, so a step of SGD, Adam or AdamW reads nothing back."""

    def __init__(
        self,
        device: Any = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        if enabled and not backoff_factor < 1 < growth_factor:
            raise AssertionError("The growth factor must be > 1.0 and the backoff factor < 1.0.")
        self._enabled = enabled
        self._scale = torch.tensor(float(init_scale), dtype=torch.float32, device="cpu")
        self._growth_factor = growth_factor
        self._backoff_factor = backoff_factor
        self._growth_interval = growth_interval
        self._growth_tracker = torch.zeros((), dtype=torch.int32, device="cpu")
        self._unscaled: dict[int, _Unscaled] = {}

    def scale(self, outputs: Any) -> Any:
        if not self._enabled:
            return outputs
        if not isinstance(outputs, Tensor):
            scaled = [self.scale(output) for output in outputs]
            return tuple(scaled) if isinstance(outputs, tuple) else scaled
        self._scale = self._scale.to(outputs.device)
        return outputs * self._scale

    def unscale_(self, optimizer: Any) -> None:
        if not self._enabled:
            return
        if standing := self._unscaled.get(id(optimizer)):
            raise RuntimeError(
                "unscale_() is being called after step()."
                if standing.stepped
                else "unscale_() has already been called on this optimizer since the last update()."
            )
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        grads = [parameter.grad for parameter in parameters if parameter.grad is not None]
        if any(grad.dtype is torch.float16 for grad in grads):
            raise ValueError("Attempting to unscale FP16 gradients.")
        inverse, device = self._scale.reciprocal(), self._scale.device
        with torch.no_grad():
            flags = [
                grad.mul_(inverse.to(grad.device)).isfinite().all().to(device) for grad in grads
            ]
        is_finite = torch.stack(flags).all() if flags else torch.tensor(True, device=device)
        self._unscaled[id(optimizer)] = _Unscaled(is_finite)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("Closure use is not currently supported if GradScaler is enabled.")
        if id(optimizer) not in self._unscaled:
            self.unscale_(optimizer)
        standing = self._unscaled[id(optimizer)]
        if standing.stepped:
            raise RuntimeError("step() has already been called since the last update().")
        standing.stepped = True
        is_finite = standing.is_finite
        can_skip = is_finite.is_cuda and isinstance(optimizer, FormulaRule) and not args
        if not (can_skip and optimizer._can_skip_on_gpu()):
            return optimizer.step(*args, **kwargs) if is_finite else None
        optimizer._only_if = is_finite
        try:
            return optimizer.step(**kwargs)
        finally:
            del optimizer._only_if

    def update(self, new_scale: float | Tensor | None = None) -> None:
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = torch.as_tensor(new_scale).detach().to(self._scale).reshape(()).clone()
        elif not self._unscaled:
            raise AssertionError("No inf checks were recorded prior to update.")
        else:
            self._adapt(torch.stack([each.is_finite for each in self._unscaled.values()]).all())
        self._unscaled.clear()

    def _adapt(self, is_finite: Tensor) -> None:
        good_steps = (self._growth_tracker.to(is_finite.device) + 1) * is_finite
        is_due, grown = good_steps == self._growth_interval, self._scale * self._growth_factor
        kept = torch.where(is_finite, self._scale, self._scale * self._backoff_factor)
        self._scale = torch.where(is_due & grown.isfinite(), grown, kept)
        self._growth_tracker = good_steps * ~is_due

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return float(self._scale) if self._enabled else 1.0

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": int(self._growth_tracker),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("The source state dict is empty: its GradScaler was disabled.")
        self._scale = self._scale.new_tensor(state_dict["scale"])
        self._growth_factor = state_dict["growth_factor"]
        self._backoff_factor = state_dict["backoff_factor"]
        self._growth_interval = state_dict["growth_interval"]
        self._growth_tracker = self._growth_tracker.new_tensor(state_dict["_growth_tracker"])
