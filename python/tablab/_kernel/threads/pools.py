"""Lets Stop end the tasks of a ThreadPoolExecutor, and leave its workers fit for more."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from tablab import _forked
from tablab._kernel.threads import lives, turns

# The cell that submitted each task that has not ended.
_cells: weakref.WeakKeyDictionary[Future[object], int] = weakref.WeakKeyDictionary()


def adapt(module: Any) -> None:
    work = module._worker

    def worker(*arguments: object) -> None:
        turns.current.is_service = True
        work(*arguments)

    class WorkItem(module._WorkItem):  # type: ignore[misc]
        def __init__(self, future: Future[object], task: object) -> None:
            super().__init__(future, task)
            _cells[future], self.process = turns.current.cell, _forked.current

        def run(self, context: object) -> None:
            strand = turns.current
            strand.cell, strand.is_service = _cells.pop(self.future), False
            _forked.switch_to(self.process)
            try:
                super().run(context)
            finally:
                _forked.switch_to(None)
                strand.is_service, strand.is_stopped = True, False
                lives.note_rest()

    module._worker, module._WorkItem = worker, WorkItem
    module.ThreadPoolExecutor.__exit__ = _exit


def cancel_tasks(is_wanted: Callable[[int], bool]) -> None:
    """Those that have not started, by their cell."""
    for future, cell in list(_cells.items()):
        if is_wanted(cell):
            future.cancel()


def _exit(pool: Any, kind: object, *error: object) -> None:
    """After Stop, the end of a `with` must not wait for all the work."""
    is_stopped = kind is KeyboardInterrupt
    pool.shutdown(wait=not is_stopped, cancel_futures=is_stopped)
