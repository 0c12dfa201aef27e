"""Starts, joins and stops threads: what `threading` asks of the system."""

from __future__ import annotations

import itertools
import math
import sys
import threading
import traceback
from collections.abc import Callable, Collection, Mapping
from functools import partial
from time import monotonic

from tablab import _forked
from tablab._kernel.threads import turns
from tablab._kernel.threads.turns import Strand

_LIBRARIES = "/lib/python"
_NO_THREADS = (
    "can't start new thread: this browser cannot switch stacks (JSPI), as Chromium, Chrome and "
    "Edge can. Call the function, or use a ThreadPoolExecutor, which works in any browser."
)

_idents = itertools.count(1)
_unstarted: dict[Strand, Callable[[], None]] = {}
living: dict[int, Strand] = {}
# Hears when no thread is left at work, unless a cell is waiting for that.
on_rest: Callable[[], None] = lambda: None  # noqa: E731


class Handle:
    def __init__(self) -> None:
        self.ident = 0

    def is_done(self) -> bool:
        return bool(self.ident) and self.ident not in living

    def join(self, timeout: float | None = None) -> None:
        __tracebackhide__ = True
        deadline = math.inf if timeout is None or timeout < 0 else monotonic() + timeout
        while not self.is_done() and turns.wait(self, max(deadline - monotonic(), 0)):
            pass


def start(
    function: Callable[[], object], handle: Handle | None = None, daemon: bool = True
) -> Handle:
    if not turns.stacks.can_switch():
        raise RuntimeError(_NO_THREADS)
    handle = handle or Handle()
    is_service = daemon and _is_library_calling()
    strand = Strand(next(_idents), turns.current.cell, is_service, daemon, process=_forked.current)
    handle.ident = strand.ident
    living[strand.ident], _unstarted[strand] = strand, partial(_live, function, handle)
    turns.add(strand)
    return handle


def start_plain(
    function: Callable[..., object],
    arguments: tuple[object, ...],
    options: Mapping[str, object] | None = None,
    /,
) -> int:
    return start(partial(function, *arguments, **options or {})).ident


def run_next() -> None:
    try:
        _unstarted.pop(turns.current)()
    finally:
        turns.leave()


def run_thread(function: Callable[[], object]) -> None:
    """Stop and preemption know the user's code by this frame."""
    function()


def _live(function: Callable[[], object], handle: Handle) -> None:
    try:
        run_thread(function)
    except (SystemExit, KeyboardInterrupt):
        pass
    except BaseException:
        traceback.print_exc()
    del living[handle.ident]
    turns.wake(handle)
    note_rest()


def note_rest() -> None:
    if not (turns.is_main_blocked() or at_work()):
        on_rest()


def report(failure: threading.ExceptHookArgs) -> None:
    if failure.exc_type is KeyboardInterrupt and failure.thread:
        print(f"{failure.thread.name} was stopped.", file=sys.stderr)
    else:
        threading.__excepthook__(failure)


def at_work() -> list[Strand]:
    return [strand for strand in living.values() if not strand.is_service]


def wait_as_at_exit(older: Collection[threading.Thread] = ()) -> None:
    """A program ends once its threads have, but for daemons and a pool's idle workers."""
    spared = {thread.ident for thread in older}
    while any(not each.is_daemon and each.ident not in spared for each in at_work()):
        turns.wait(None, turns.SLICE_SECONDS)


def _is_library_calling() -> bool:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in (__name__, "threading"):
        frame = frame.f_back
    return frame.f_code.co_filename.startswith(_LIBRARIES)
