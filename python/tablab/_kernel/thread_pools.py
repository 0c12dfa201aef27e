"""Lets ThreadPoolExecutor work without threads: `submit` runs the task before it returns."""

from __future__ import annotations

import contextvars
import logging
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from functools import partial
from typing import TYPE_CHECKING, Any

from tablab._kernel.workspace import after_import

if TYPE_CHECKING:
    from tablab.torch._thread_modes import Modes

_torch_modes: contextvars.ContextVar[Modes | None] = contextvars.ContextVar("torch_modes")
_last_initialized: weakref.ref[Any] | None = None


def install() -> None:
    after_import("concurrent.futures.thread", _adapt)


def _adapt(module: Any) -> None:
    module.ThreadPoolExecutor.submit = _submit


def _submit(pool: Any, task: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
    if pool._broken:
        raise pool.BROKEN(pool._broken)
    if pool._shutdown:
        raise RuntimeError("cannot schedule new futures after shutdown")
    future: Future[Any] = Future()
    try:
        context = _worker_context(pool)
        future.set_result(context.run(_with_own_modes, partial(task, *arguments, **options)))
    except KeyboardInterrupt:
        raise  # Stop is meant for the cell, and would be lost in a future.
    except BaseException as error:
        future.set_exception(error)
    return future


def _with_own_modes(action: Callable[[], object]) -> object:
    """A thread has its own grad mode and default device. They are kept with its context."""
    callers = _swap_modes(_torch_modes.get(None))
    try:
        return action()
    finally:
        _torch_modes.set(_swap_modes(callers))


def _swap_modes(wanted: Modes | None) -> Modes | None:
    if "tablab.torch" not in sys.modules:
        return None
    from tablab.torch import _thread_modes

    return _thread_modes.swap(wanted or _thread_modes.of_new_thread())


def _worker_context(pool: Any) -> contextvars.Context:
    """A thread would not see the caller's context variables, such as those of `np.errstate`."""
    global _last_initialized
    worker = pool._create_worker_context()
    if worker.initializer is None:
        return contextvars.Context()
    # All pools share one thread, so another's initializer may have replaced its `threading.local`.
    if _last_initialized is None or _last_initialized() is not pool:
        _last_initialized, pool._context = None, contextvars.Context()
        try:
            pool._context.run(_with_own_modes, worker.initialize)
        except (Exception, SystemExit) as error:
            logging.getLogger("concurrent.futures").critical(
                "Exception in initializer:", exc_info=True
            )
            pool._initializer_failed()
            raise pool.BROKEN(pool._broken) from error
        _last_initialized = weakref.ref(pool)
    context: contextvars.Context = pool._context
    return context.copy()
