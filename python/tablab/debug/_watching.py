"""Joins and leaves the device's watchers, so that each sees only the work of its own span."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from tablab import _gpu
from tablab._gpu.watching import Watcher


@contextlib.contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    device = _gpu.find_device()
    if device is None:
        yield
        return
    device.flush_deferred()
    device.watchers.append(watcher)
    try:
        yield
    finally:
        try:
            device.flush_deferred()
        finally:
            device.watchers.remove(watcher)


@contextlib.contextmanager
def unwatched() -> Iterator[None]:
    """Keeps the kit's own reductions out of traces and profiles."""
    device = _gpu.current_device()
    if device is None or not device.watchers:
        yield
        return
    device.flush_deferred()
    watchers, device.watchers = device.watchers, []
    try:
        yield
    finally:
        device.watchers = watchers
