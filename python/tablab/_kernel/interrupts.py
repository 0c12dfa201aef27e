"""Turns Stop into a KeyboardInterrupt, at a moment when it can damage nothing."""

from __future__ import annotations

import signal
from collections.abc import Callable
from types import FrameType

from tablab import _stop
from tablab._kernel import host
from tablab._kernel.threads import turns

# Their bookkeeping must not be cut in half. Where they wait, they check for Stop themselves.
_UNINTERRUPTIBLE = (
    *("tablab._gpu", "tablab._engine.tape", "tablab._engine.residence"),
    "tablab._kernel.threads.turns",
)
# IPython's `run_code` and our two stand below everything that the user started.
_ENTRY_POINTS = ("run_code", "run_stoppable", "run_thread")
# An import of these that is cut in half cannot be tried again.
_IMPORTED_WHOLE = ("numpy", "tablab")


def reclaim_signal() -> None:
    """A handler that a cell leaves behind, as pdb does, would keep Stop from all later cells."""
    signal.signal(signal.SIGINT, _on_stop)


def run_stoppable(action: Callable[[], object]) -> None:
    action()


def stop_waiting() -> None:
    """Stop has ended a wait for the GPU. If this returns, the wait goes on."""
    if not (turns.set_stop_aside() or _stop.postpone(host.raise_stop)):
        host.raise_stop()
    host.bridge.clearStop()


def _on_stop(signal_number: int, frame: FrameType | None) -> None:
    """Where this returns, Stop stays pending, and the page signals again several times a second."""
    if not host.bridge.stopRequested() or turns.set_stop_aside():
        return
    in_user_code = False
    while frame is not None:
        module, function = str(frame.f_globals.get("__name__")), frame.f_code.co_name
        if module.startswith(_UNINTERRUPTIBLE):
            # A training loop is nearly always here, so look again at once.
            host.bridge.repeatStop()
            return
        is_importing = function == "<module>" and module.partition(".")[0] in _IMPORTED_WHOLE
        if is_importing or function == "showtraceback":
            return
        # A background task has no entry point below it, but it has a cell's function.
        in_user_code = in_user_code or function in _ENTRY_POINTS or module == "__main__"
        frame = frame.f_back
    if in_user_code and not _stop.postpone(host.raise_stop):
        host.raise_stop()
