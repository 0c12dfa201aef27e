"""Threads that take turns, under Python's own `threading`, locks and queues."""

from __future__ import annotations

import _thread
import _threading_local
import importlib
import math
import operator
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from time import monotonic
from types import FrameType
from typing import Any

from tablab._kernel import host
from tablab._kernel.threads import event_loops, inline_pools, lives, pools, preemption, turns
from tablab._kernel.threads.lives import wait_as_at_exit
from tablab._kernel.workspace import after_import

__all__ = [
    "begin_cell",
    "count_at_work",
    "install",
    "on_rest",
    "stop_all",
    "stop_those_of_cell",
    "take_stop",
    "wait_as_at_exit",
]

# A real-time signal, for which libraries have no use.
_TURN_SIGNAL = 40
# They stand for another process, whose variables and generators no other thread may see.
_AS_ANOTHER_PROCESS = ("tablab.torch.utils.data._workers", inline_pools.__name__)

# What packaging/threads.wat caught from `_park`.
_wait_errors: list[BaseException] = []


def install() -> None:
    ffi, webloop = map(importlib.import_module, ("pyodide.ffi", "pyodide.webloop"))
    turns.stacks = importlib.import_module("_tablab_threads")
    turns.run_sync, turns.can_switch_here = ffi.run_sync, ffi.can_run_sync
    host.before_stop = turns.before_stop
    signal.signal(_TURN_SIGNAL, _on_signal)
    turns.stacks.set_hooks(id(_park), id(_unpark), id(_wait_errors), _TURN_SIGNAL)
    time.sleep = _sleep
    # The `threading.local` of C goes by the interpreter's thread state, which all threads share.
    vars(_threading_local).update(current_thread=inline_pools.current_thread)
    vars(threading).update(local=_threading_local.local, excepthook=lives.report)
    vars(threading).update(_start_joinable_thread=lives.start, _ThreadHandle=lives.Handle)
    vars(_thread).update(start_new_thread=lives.start_plain)
    if not turns.stacks.can_switch():
        after_import("concurrent.futures.thread", _run_tasks_inline)
        return
    turns.stacks.connect(ffi.create_proxy(turns.choose), ffi.create_proxy(lives.run_next))
    event_loops.adapt(ffi, webloop)
    after_import("concurrent.futures.thread", pools.adapt)
    preemption.install()


def begin_cell() -> None:
    turns.main.cell += 1


def stop_those_of_cell() -> None:
    """The cell has been stopped. Its daemons were meant to outlast it."""
    pools.cancel_tasks(lambda cell: cell == turns.main.cell)
    for strand in lives.at_work():
        if strand.cell == turns.main.cell and not strand.is_daemon:
            turns.stop(strand)


def stop_all() -> None:
    pools.cancel_tasks(lambda cell: True)
    for strand in lives.at_work():
        turns.stop(strand)


def take_stop() -> bool:
    """Whether the main thread is blocked, and so is going to raise the pending Stop itself."""
    if is_blocked := turns.is_main_blocked():
        turns.stacks.dispatch_in(0)
    return is_blocked


def count_at_work() -> int:
    return len(lives.at_work())


def on_rest(listener: Callable[[], None]) -> None:
    lives.on_rest = listener


def _run_tasks_inline(module: Any) -> None:
    module.ThreadPoolExecutor.submit = inline_pools.submit


def _on_signal(number: int, frame: FrameType | None) -> None:
    __tracebackhide__ = True
    if frame and frame.f_code is _park.__code__:
        return
    if _wait_errors:
        raise _wait_errors.pop()
    if turns.is_turn_over():
        preemption.end_turn_soon(frame)


def _park(address: int, nanoseconds: int) -> bool:
    __tracebackhide__ = True
    # A few of C's waits heed no signal, and come straight back. Stop must then wait too.
    was_unheeded = bool(_wait_errors and _wait_errors.pop())
    is_woken = turns.wait(address, math.inf if nanoseconds < 0 else nanoseconds / 1e9)
    if was_unheeded:
        turns.stop_current()
    return is_woken


def _unpark(address: int, _: int) -> None:
    # Otherwise a loop that takes the lock again at once would starve those that wait for it.
    if turns.wake(address):
        preemption.end_turn_soon(sys._getframe().f_back)


def _sleep(seconds: Any, /) -> None:
    __tracebackhide__ = True
    if not hasattr(seconds, "__float__"):
        seconds = operator.index(seconds)
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    if not lives.living or _is_another_process():
        turns.block(float(seconds))
        return
    deadline = monotonic() + float(seconds)
    while turns.wait(None, max(deadline - monotonic(), 0)):
        pass


def _is_another_process() -> bool:
    frames = traceback.walk_stack(sys._getframe())
    return any(frame.f_globals.get("__name__") in _AS_ANOTHER_PROCESS for frame, _ in frames)
