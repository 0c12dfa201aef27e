"""Tries an optional GPU feature before its first use, since drivers and browsers differ."""

from __future__ import annotations

from collections.abc import Callable

from tablab import _gpu
from tablab._engine import tape
from tablab._gpu.errors import DeviceLostError, GPUError, OutOfMemoryError

# For each adapter and feature that was tried, why it is turned off, or "" if it is not.
_findings: dict[tuple[str, str], str] = {}


def passes(feature: str, is_right: Callable[[], bool]) -> bool:
    """`is_right` runs once, apart from the program's own work."""
    device = _gpu.get_device()
    key = device.adapter.name, feature
    if key not in _findings:
        # A failure of earlier work is the program's to see, and not this feature's.
        device.check()
        try:
            has_passed = tape.call_on(tape.Tape(), is_right, ())
            _findings[key] = "" if has_passed else "it gave a wrong result"
        except (DeviceLostError, OutOfMemoryError):
            raise
        except GPUError as error:
            _findings[key] = f"it failed: {error}"
    return not _findings[key]


def turned_off() -> dict[str, str]:
    """The features that failed on the adapter in use, each with its reason."""
    name = _gpu.get_device().adapter.name
    return {
        feature: why for (adapter, feature), why in _findings.items() if why and adapter == name
    }
