"""The GPU's copies of CPU storages, and what it takes to make their values again without it.

Every op that runs on the copies is noted with its operands' shadows. A shadow is a CPU storage that
holds the values which the copy started from, if any. So after a lost or full GPU, running the notes
on the CPU brings every shadow up to date.
"""

from __future__ import annotations

import weakref
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tablab._engine.array import Array, Storage
from tablab._engine.dtypes import Values
from tablab._engine.layout import Layout


class Copy:
    """A CPU storage's bytes `on_gpu`, which is None after a failure.

    If it `is_newer`, the CPU's own bytes are out of date. `fetch` is what `Array.memory` calls.
    """

    __slots__ = ("__weakref__", "fetch", "is_newer", "on_gpu", "shadow")

    def __init__(
        self, on_gpu: Storage | None, shadow: Storage, fetch: Callable[[Storage], None]
    ) -> None:
        self.on_gpu = on_gpu
        self.shadow = shadow
        self.fetch = fetch
        self.is_newer = shadow.host is None


class Note(NamedTuple):
    function: Callable[..., Any]
    arguments: list[Any]
    results: list[Array]


class Journal:
    def __init__(self) -> None:
        self.notes: deque[Note] = deque()
        # Of starting values that only the notes may still need.
        self.held_bytes = 0
        self._copies: list[weakref.ref[Copy]] = []

    def add(self, copy: Copy) -> Copy:
        self._copies.append(weakref.ref(copy))
        return copy

    def live_copies(self) -> list[Copy]:
        found = [copy for reference in self._copies if (copy := reference()) is not None]
        self._copies = [*map(weakref.ref, found)]
        return found

    def restart(self, download: Callable[[Storage], Values]) -> None:
        """Take the present values as the starting ones. If a download fails, nothing changes."""
        newer = [copy for copy in self.live_copies() if copy.is_newer]
        fresh = [(copy.shadow, download(copy.on_gpu)) for copy in newer if copy.on_gpu]
        for shadow, values in fresh:
            shadow.host = values
        self.notes.clear()
        self.held_bytes = 0

    def replay(self) -> None:
        """A note is dropped once it has run, and with it the results that nothing needs."""
        while self.notes:
            function, arguments, results = self.notes[0]
            made = arrays_among(function(*arguments))
            for result, array in zip(results, made, strict=False):
                result.storage.host = np.empty(result.storage.nbytes, np.uint8)
                result.memory()[...] = array.memory()
            self.notes.popleft()
        self.held_bytes = 0


def arrays_among(result: Array | list[Array] | tuple[Array, ...] | None) -> list[Array]:
    return [result] if isinstance(result, Array) else list(result or ())


def shadow_for(layout: Layout, values: Values) -> Array:
    return Array(Storage(layout.nbytes, -1, values), layout, 0)
