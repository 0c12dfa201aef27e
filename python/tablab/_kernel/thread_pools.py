"""Lets ThreadPoolExecutor work without threads: `submit` runs the task before it returns."""

from __future__ import annotations

import _threading_local
import contextvars
import logging
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

from tablab._kernel.workspace import after_import

if TYPE_CHECKING:
    from tablab.torch._thread_modes import Modes

_torch_modes: contextvars.ContextVar[Modes | None] = contextvars.ContextVar("torch_modes")
# The pools whose tasks are running, innermost last. Each stands for one thread.
_running: list[object] = []


def install() -> None:
    # Python's own stand-in for `threading.local` asks this function which thread it is in.
    vars(_threading_local)["current_thread"] = _current_thread
    vars(threading)["local"] = _threading_local.local
    after_import("concurrent.futures.thread", _adapt)


def _current_thread() -> object:
    return _running[-1] if _running else threading.main_thread()


def _adapt(module: Any) -> None:
    module.ThreadPoolExecutor.submit = _submit


def _submit(pool: Any, task: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
    if pool._broken:
        raise pool.BROKEN(pool._broken)
    if pool._shutdown:
        raise RuntimeError("cannot schedule new futures after shutdown")
    future: Future[Any] = Future()
    try:
        action = partial(task, *arguments, **options)
        future.set_result(_worker_context(pool).run(_as_thread_of, pool, action))
    except KeyboardInterrupt:
        raise  # Stop is meant for the cell, and would be lost in a future.
    except BaseException as error:
        future.set_exception(error)
    return future


def _as_thread_of(pool: object, action: Callable[[], object]) -> object:
    """A thread has its own grad mode and default device. They are kept with its context."""
    callers = _swap_modes(_torch_modes.get(None))
    _running.append(pool)
    try:
        return action()
    finally:
        _running.pop()
        _torch_modes.set(_swap_modes(callers))


def _swap_modes(wanted: Modes | None) -> Modes | None:
    if "tablab.torch" not in sys.modules:
        return None
    from tablab.torch import _thread_modes

    return _thread_modes.swap(wanted or _thread_modes.of_new_thread())


def _worker_context(pool: Any) -> contextvars.Context:
    """A thread would not see the caller's context variables, such as those of `np.errstate`."""
    worker = pool._create_worker_context()
    if worker.initializer is None:
        return contextvars.Context()
    if not hasattr(pool, "_context"):
        pool._context = contextvars.Context()
        try:
            pool._context.run(_as_thread_of, pool, worker.initialize)
        except (Exception, SystemExit) as error:
            logging.getLogger("concurrent.futures").critical(
                "Exception in initializer:", exc_info=True
            )
            pool._initializer_failed()
            raise pool.BROKEN(pool._broken) from error
    context: contextvars.Context = pool._context
    return context.copy()
