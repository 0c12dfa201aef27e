"""The counterpart of `torch.cuda`, for code that is written for either device."""

from typing import Any


def is_available() -> bool:
    return True


def device_count() -> int:
    return 1


def current_device() -> str:
    return "cpu"


def synchronize(device: Any = None) -> None:
    """Ops on the CPU have ended when they return."""
