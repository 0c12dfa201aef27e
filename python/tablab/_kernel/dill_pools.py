"""The pool of `multiprocess`, which is `multiprocessing` with dill. `datasets` uses it."""

from __future__ import annotations

import importlib
import queue
from contextlib import nullcontext
from functools import partial
from types import SimpleNamespace
from typing import ClassVar
from weakref import WeakValueDictionary

from tablab._kernel import process_pools


class _SharedQueue(queue.Queue[object]):
    """A copy of it is itself, as a copy of a manager's queue leads to the same items."""

    _all: ClassVar[WeakValueDictionary[int, _SharedQueue]] = WeakValueDictionary()

    def __reduce__(self) -> tuple[object, tuple[int]]:
        self._all[id(self)] = self
        return _shared_queue, (id(self),)


def _shared_queue(key: int) -> _SharedQueue:
    return _SharedQueue._all[key]


class _Executor(process_pools.ProcessPoolExecutor):
    _pickle = importlib.import_module("dill")


class Pool(process_pools.Pool):
    _executor_class = _Executor
    # datasets looks at the processes, and gets their results through a manager's queue.
    _pool = ()
    _ctx = SimpleNamespace(Manager=partial(nullcontext, SimpleNamespace(Queue=_SharedQueue)))
