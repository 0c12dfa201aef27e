"""Python's `multiprocessing`. Programs may import and configure it, but a tab starts no process."""

from __future__ import annotations

import multiprocessing
from typing import Any

from tablab.torch._absent import absent_function as _absent_function


def set_sharing_strategy(new_strategy: str) -> None:
    """A DataLoader's workers are in this process, so nothing has to be shared."""


spawn = _absent_function("tablab runs in one process, and has no torch.multiprocessing.spawn")


def __getattr__(name: str) -> Any:
    if name.startswith("_"):
        raise AttributeError(f"module 'torch.multiprocessing' has no attribute '{name}'")
    return getattr(multiprocessing, name)
