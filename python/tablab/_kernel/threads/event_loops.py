"""Joins threads to asyncio. All loops are the browser's one, and run as the main thread."""

from __future__ import annotations

import asyncio
import functools
from collections.abc import Awaitable, Callable
from concurrent.futures import Executor
from typing import Any

from tablab._kernel.threads import turns

# What ends each loop that a thread is running.
_endings: dict[asyncio.AbstractEventLoop, asyncio.Future[None]] = {}


def adapt(ffi: Any, webloop: Any) -> None:
    ffi.run_sync = webloop.run_sync = _run_sync
    loop = webloop.WebLoop
    loop.run_in_executor, loop.run_forever, loop.stop = _run_in_executor, _run_forever, _stop


def _run_sync(awaitable: Awaitable[object]) -> object:
    """A thread that awaits gives up its turn."""
    if turns.current is turns.main:
        return turns.run_sync(awaitable)
    future = asyncio.ensure_future(awaitable)
    future.add_done_callback(turns.wake)
    turns.awaited.add(future)
    try:
        while not future.done():
            turns.wait(future)
        return future.result()
    finally:
        turns.awaited.discard(future)
        future.cancel()


def _run_forever(loop: asyncio.AbstractEventLoop) -> None:
    """In a cell it returns at once, since the loop runs on after that."""
    if turns.current is not turns.main:
        _endings[loop] = loop.create_future()
        try:
            _run_sync(_endings[loop])
        finally:
            del _endings[loop]


def _stop(loop: asyncio.AbstractEventLoop) -> None:
    if (ending := _endings.get(loop)) and not ending.done():
        ending.set_result(None)


def _run_in_executor(
    loop: asyncio.AbstractEventLoop,
    executor: Executor | None,
    function: Callable[..., object],
    *arguments: object,
) -> asyncio.Future[object]:
    future = (executor or _default_executor()).submit(function, *arguments)
    return asyncio.wrap_future(future, loop=loop)


@functools.cache
def _default_executor() -> Executor:
    from concurrent.futures import ThreadPoolExecutor

    return ThreadPoolExecutor(thread_name_prefix="asyncio")
