"""Turns Stop into a KeyboardInterrupt, at a moment when it can damage nothing."""

from __future__ import annotations

import signal
import time
from types import FrameType

from tablab._kernel import host

# Their bookkeeping must not be cut in half. Where they wait, they check for Stop themselves.
_UNINTERRUPTIBLE = ("tablab._gpu", "tablab._engine.tape")

cell_is_running = False


def install() -> None:
    signal.signal(signal.SIGINT, _on_stop)
    time.sleep = _sleep


def _on_stop(signal_number: int, frame: FrameType | None) -> None:
    if not cell_is_running or not host.bridge.stopRequested():
        return
    in_cell_code = False
    while frame is not None:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_UNINTERRUPTIBLE):
            in_cell_code = False
            break
        in_cell_code = in_cell_code or frame.f_code.co_name == "run_code"
        frame = frame.f_back
    if in_cell_code:
        host.raise_stop()
    host.bridge.repeatStop()


def _sleep(seconds: float, /) -> None:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    if not host.bridge.sleep(float(seconds) * 1000):
        host.raise_stop()
