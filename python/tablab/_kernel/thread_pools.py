"""Lets ThreadPoolExecutor work without threads: `submit` runs the task before it returns."""

from __future__ import annotations

import contextvars
import logging
import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from tablab._kernel.workspace import after_import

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
        future.set_result(_worker_context(pool).run(task, *arguments, **options))
    except KeyboardInterrupt:
        raise  # Stop is meant for the cell, and would be lost in a future.
    except BaseException as error:
        future.set_exception(error)
    return future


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
            pool._context.run(worker.initialize)
        except (Exception, SystemExit) as error:
            logging.getLogger("concurrent.futures").critical(
                "Exception in initializer:", exc_info=True
            )
            pool._initializer_failed()
            raise pool.BROKEN(pool._broken) from error
        _last_initialized = weakref.ref(pool)
    context: contextvars.Context = pool._context
    return context.copy()
