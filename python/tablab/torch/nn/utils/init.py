"""Making a module whose weights are about to be loaded."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tablab.torch.nn.modules.module import Module


def skip_init(module_cls: Callable[..., Module], *args: Any, **kwargs: Any) -> Module:
    """The module with memory for its parameters, and no values drawn for them."""
    device = kwargs.pop("device", "cpu")
    return module_cls(*args, **kwargs, device="meta").to_empty(device=device)
