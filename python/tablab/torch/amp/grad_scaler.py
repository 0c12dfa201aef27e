"""Loss scaling, which also skips any step whose gradients are not finite."""

from __future__ import annotations

import dataclasses
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor


@dataclasses.dataclass
class _Unscaled:
    """An optimizer's standing since the last `update`."""

    finite: list[Tensor]
    stepped: bool = False
    _verdict: bool | None = None

    def all_finite(self) -> bool:
        if self._verdict is None:
            devices = {flag.device for flag in self.finite}
            by_device = ([flag for flag in self.finite if flag.device == d] for d in devices)
            self._verdict = all(bool(torch.stack(flags).all()) for flags in by_device)
        return self._verdict


class GradScaler:
    """When enabled, each step reads one flag from the GPU, as in PyTorch."""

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
        self._scale = float(init_scale)
        self._growth_factor = growth_factor
        self._backoff_factor = backoff_factor
        self._growth_interval = growth_interval
        self._growth_tracker = 0
        self._unscaled: dict[int, _Unscaled] = {}

    def scale(self, outputs: Any) -> Any:
        if not self._enabled:
            return outputs
        if not isinstance(outputs, Tensor):
            scaled = [self.scale(output) for output in outputs]
            return tuple(scaled) if isinstance(outputs, tuple) else scaled
        # The default scale is beyond float16, and PyTorch's scale tensor promotes a lone loss.
        narrow = outputs.dim() == 0 and outputs.dtype in (torch.float16, torch.bfloat16)
        return (outputs.float() if narrow else outputs) * self._scale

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
        with torch.no_grad():
            finite = [grad.mul_(1 / self._scale).isfinite().all() for grad in grads]
        self._unscaled[id(optimizer)] = _Unscaled(finite)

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
        return optimizer.step(*args, **kwargs) if standing.all_finite() else None

    def update(self, new_scale: float | Tensor | None = None) -> None:
        if not self._enabled:
            return
        if new_scale is not None:
            self._scale = float(new_scale)
        elif not self._unscaled:
            raise AssertionError("No inf checks were recorded prior to update.")
        elif all(standing.all_finite() for standing in self._unscaled.values()):
            self._count_good_step()
        else:
            self._scale *= self._backoff_factor
            self._growth_tracker = 0
        self._unscaled.clear()

    def _count_good_step(self) -> None:
        self._growth_tracker += 1
        if self._growth_tracker == self._growth_interval:
            self._growth_tracker = 0
            if self._scale * self._growth_factor <= torch.finfo(torch.float32).max:
                self._scale *= self._growth_factor

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return self._scale if self._enabled else 1.0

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
            "scale": self._scale,
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._growth_tracker,
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("The source state dict is empty: its GradScaler was disabled.")
        self._scale = state_dict["scale"]
        self._growth_factor = state_dict["growth_factor"]
        self._backoff_factor = state_dict["backoff_factor"]
        self._growth_interval = state_dict["growth_interval"]
        self._growth_tracker = state_dict["_growth_tracker"]
