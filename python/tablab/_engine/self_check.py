"""Tries a part of the GPU's work before its first use, since drivers and browsers differ.

Nothing is remembered between starts, because WebGPU does not tell when a driver has changed.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from tablab import _gpu
from tablab._engine import memo, tape
from tablab._gpu.errors import DeviceLostError, GPUError, OutOfMemoryError

# Software adapters compile slowly, and are those that the test suite runs on.
tries_software = False
# For each adapter and feature that was tried, why it is turned off, or "" if it is not.
_findings: dict[tuple[str, str], str] = {}
_is_postponed = False


def passes(feature: str, is_right: Callable[[], bool]) -> bool:
    """`is_right` runs once, apart from the program's own work and out of its watchers' sight."""
    device = _gpu.get_device()
    key = device.adapter.name, feature
    if key not in _findings:
        if _is_postponed or (device.adapter.is_software and not tries_software):
            return True
        # A failure of earlier work is the program's to see, and not this feature's.
        device.check()
        counts, watchers, device.watchers = (
            (device.dispatches, device.readbacks),
            device.watchers,
            [],
        )
        try:
            has_passed = tape.call_on(tape.Tape(), is_right, ())
            _findings[key] = "" if has_passed else "it gave a wrong result"
        except (DeviceLostError, OutOfMemoryError):
            raise
        except GPUError as error:
            _findings[key] = f"it failed: {error}"
        finally:
            (device.dispatches, device.readbacks), device.watchers = counts, watchers
    return not _findings[key]


@contextmanager
def postponed() -> Iterator[None]:
    """For work that will never run, and must not wait for the GPU."""
    global _is_postponed
    _is_postponed = True
    try:
        yield
    finally:
        _is_postponed = False
        memo.forget_all()


def findings() -> dict[str, str]:
    """What was tried on the adapter in use, each with why it is turned off, or with ""."""
    name = _gpu.get_device().adapter.name
    return {feature: why for (adapter, feature), why in _findings.items() if adapter == name}


def turned_off() -> dict[str, str]:
    return {feature: why for feature, why in findings().items() if why}
