"""The older spelling of `torch.amp`, without the device argument."""

from __future__ import annotations

import sys
from typing import Any

from tablab.torch import amp
from tablab.torch._aliases import add_submodules as _add_submodules
from tablab.torch.amp import custom_bwd, custom_fwd

__all__ = ["GradScaler", "autocast", "custom_bwd", "custom_fwd"]


class autocast(amp.autocast):
    def __init__(self, enabled: bool = True, dtype: Any = None, cache_enabled: bool = True) -> None:
        super().__init__("cuda", dtype, enabled, cache_enabled)


class GradScaler(amp.GradScaler):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("cuda", *args, **kwargs)


_add_submodules(__name__, dict.fromkeys(("autocast_mode", "grad_scaler"), sys.modules[__name__]))
