"""PyTorch's switch between attention kernels. There is one here, so any choice selects it."""

from __future__ import annotations

import contextlib
import enum
from typing import Any


class SDPBackend(enum.Enum):
    """The kernels that PyTorch chooses from."""

    MATH = 0
    FLASH_ATTENTION = 1
    EFFICIENT_ATTENTION = 2
    CUDNN_ATTENTION = 3


def sdpa_kernel(backends: Any, set_priority: bool = False) -> contextlib.nullcontext[None]:
    """A context that changes nothing: all of PyTorch's kernels compute the same function."""
    return contextlib.nullcontext()
