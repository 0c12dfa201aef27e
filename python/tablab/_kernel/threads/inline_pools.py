"""Runs a pool's task inside `submit`: for processes, and for threads where there are none."""

from __future__ import annotations

import contextvars
import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

from tablab._kernel.threads import turns

if TYPE_CHECKING:
    from tablab.torch._thread_modes import Modes

_torch_modes: contextvars.ContextVar[Modes | None] = contextvars.ContextVar("torch_modes")
_running_pool: contextvars.ContextVar[object] = contextvars.ContextVar("running_pool")


def current_thread() -> object:
    """For `threading.local`, a pool counts as one thread."""
    return _running_pool.get(None) or threading.current_thread()


def submit(pool: Any, task: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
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
    callers = turns.swap_torch_modes(_torch_modes.get(None))
    _running_pool.set(pool)
    try:
        return action()
    finally:
        _torch_modes.set(turns.swap_torch_modes(callers))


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
