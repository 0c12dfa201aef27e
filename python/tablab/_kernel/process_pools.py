"""Pools of processes for a Python that can start no process.

Each task runs as it is handed over. Its arguments and its result are copied by pickle, as they
would be on the way to a process and back.
"""

from __future__ import annotations

import itertools
import os
import pickle
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from typing import Self, TypeVar

T = TypeVar("T")
_Task = Callable[..., object]
_Callback = Callable[[object], object] | None


class ProcessPoolExecutor(ThreadPoolExecutor):
    def __init__(
        self,
        max_workers: int | None = None,
        mp_context: object = None,
        initializer: _Task | None = None,
        initargs: Iterable[object] = (),
        *,
        max_tasks_per_child: int | None = None,
    ) -> None:
        super().__init__(max_workers, "", initializer and partial(initializer, *initargs))

    def submit(self, fn: _Task, /, *args: object, **kwargs: object) -> Future[object]:  # type: ignore[override]
        return super().submit(lambda: _copy(_copy(partial(fn, *args, **kwargs))()))


def _copy(value: T) -> T:
    copy: T = pickle.loads(pickle.dumps(value))
    return copy


class AsyncResult:
    def __init__(self, future: Future[object], callback: _Callback, on_error: _Callback) -> None:
        self._future = future
        if (error := future.exception()) is None and callback:
            callback(future.result())
        elif error is not None and on_error:
            on_error(error)

    def get(self, timeout: float | None = None) -> object:
        return self._future.result()

    def wait(self, timeout: float | None = None) -> None:
        """The task is done."""

    def ready(self) -> bool:
        return True

    def successful(self) -> bool:
        return self._future.exception() is None


class Pool:
    _executor_class: Callable[..., ThreadPoolExecutor] = ProcessPoolExecutor

    def __init__(
        self,
        processes: int | None = None,
        initializer: _Task | None = None,
        initargs: Iterable[object] = (),
        maxtasksperchild: int | None = None,
        context: object = None,
    ) -> None:
        self._processes = (os.cpu_count() or 1) if processes is None else processes
        self._executor = self._executor_class(
            self._processes, initializer=initializer, initargs=initargs
        )
        self._is_open = True
        self._pending: list[Callable[[], None]] = []

    def apply_async(
        self,
        func: _Task,
        args: Iterable[object] = (),
        kwds: Mapping[str, object] | None = None,
        callback: _Callback = None,
        error_callback: _Callback = None,
    ) -> AsyncResult:
        self._require_open()
        future = self._executor.submit(func, *args, **kwds or {})
        return AsyncResult(future, callback, error_callback)

    def starmap_async(
        self,
        func: _Task,
        iterable: Iterable[Iterable[object]],
        chunksize: int | None = None,
        callback: _Callback = None,
        error_callback: _Callback = None,
    ) -> AsyncResult:
        self._require_open()
        parts = [self._executor.submit(func, *arguments) for arguments in iterable]
        whole = next((part for part in parts if part.exception() is not None), None)
        if whole is None:
            whole = Future()
            whole.set_result([part.result() for part in parts])
        return AsyncResult(whole, callback, error_callback)

    def map_async(
        self,
        func: _Task,
        iterable: Iterable[object],
        chunksize: int | None = None,
        callback: _Callback = None,
        error_callback: _Callback = None,
    ) -> AsyncResult:
        return self.starmap_async(func, zip(iterable), chunksize, callback, error_callback)

    def apply(
        self, func: _Task, args: Iterable[object] = (), kwds: Mapping[str, object] | None = None
    ) -> object:
        return self.apply_async(func, args, kwds).get()

    def starmap(
        self, func: _Task, iterable: Iterable[Iterable[object]], chunksize: int | None = None
    ) -> object:
        return self.starmap_async(func, iterable).get()

    def map(self, func: _Task, iterable: Iterable[object], chunksize: int | None = None) -> object:
        return self.map_async(func, iterable).get()

    def imap(self, func: _Task, iterable: Iterable[object], chunksize: int = 1) -> Iterator[object]:
        """A task runs when its result is asked for, so that a progress bar moves, or at `join`."""
        self._require_open()
        unstarted = map(partial(self._executor.submit, func), iterable)
        finished: list[Future[object]] = []
        self._pending.append(partial(finished.extend, unstarted))
        return map(Future.result, itertools.chain(unstarted, finished))

    imap_unordered = imap

    def close(self) -> None:
        self._is_open = False

    terminate = close

    def join(self) -> None:
        while self._pending:
            self._pending.pop(0)()

    def __enter__(self) -> Self:
        self._require_open()
        return self

    def __exit__(self, *exception: object) -> None:
        self.terminate()

    def _require_open(self) -> None:
        if not self._is_open:
            raise ValueError("Pool not running")


class ThreadPool(Pool):
    _executor_class = ThreadPoolExecutor
