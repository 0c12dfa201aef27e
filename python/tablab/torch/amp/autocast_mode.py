"""Autocast permits lower precision. tablab declines: every op keeps the dtype of its inputs."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable
from typing import Any

import tablab.torch as torch


def is_autocast_available(device_type: str) -> bool:
    return device_type in ("cpu", "cuda", "mps", "webgpu")


def is_autocast_enabled(device_type: str = "cuda") -> bool:
    """False also inside `autocast`, so that libraries do not cast for a mode that is not on."""
    return False


def get_autocast_dtype(device_type: str) -> Any:
    return torch.bfloat16 if device_type == "cpu" else torch.float16


class autocast(contextlib.ContextDecorator):
    def __init__(
        self,
        device_type: str,
        dtype: Any = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        if not isinstance(device_type, str):
            raise ValueError(f"Expected `device_type` of type `str`, got: `{type(device_type)}`")
        if not is_autocast_available(device_type.partition(":")[0]):
            raise RuntimeError(
                f"User specified an unsupported autocast device_type '{device_type}'"
            )
        self.device = device_type
        self.fast_dtype = dtype or get_autocast_dtype(device_type)

    def __enter__(self) -> autocast:
        return self

    def __exit__(self, *error: object) -> None:
        return None


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str = "cuda", cast_inputs: Any = None
) -> Callable[..., Any]:
    """PyTorch casts the inputs only while autocast is on, which here it never is."""
    return fwd or functools.partial(custom_fwd, device_type=device_type)


def custom_bwd(
    bwd: Callable[..., Any] | None = None, *, device_type: str = "cuda"
) -> Callable[..., Any]:
    return bwd or functools.partial(custom_bwd, device_type=device_type)
