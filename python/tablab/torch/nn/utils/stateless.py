"""The older home of `torch.func.functional_call`."""

from __future__ import annotations

import warnings
from contextlib import AbstractContextManager
from typing import Any

import tablab.torch as torch
from tablab.torch._graph import user_level
from tablab.torch._tensor import Tensor

__all__ = ["functional_call"]


def functional_call(
    module: torch.nn.Module,
    parameters_and_buffers: dict[str, Tensor],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call a module with these tensors in place of its parameters and buffers."""
    warnings.warn(
        "stateless.functional_call is deprecated. Use torch.func.functional_call.",
        FutureWarning,
        stacklevel=user_level(),
    )
    return torch.func.functional_call(
        module, parameters_and_buffers, args, kwargs, tie_weights=tie_weights, strict=strict
    )


def _reparametrize_module(*args: Any, **kwargs: Any) -> AbstractContextManager[None]:
    return torch.func._modules.reparametrized(*args, **kwargs)
