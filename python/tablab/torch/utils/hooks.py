"""The handle that registering a hook returns."""

from __future__ import annotations

import weakref
from collections import OrderedDict
from typing import Any


class RemovableHandle:
    """Register the hook under `id`. The dicts are held weakly, so they must be OrderedDicts."""

    next_id = 0

    def __init__(self, hooks_dict: Any, *, extra_dict: Any = None) -> None:
        extras = [extra_dict] if isinstance(extra_dict, dict) else extra_dict or []
        self.__setstate__((hooks_dict, RemovableHandle.next_id, extras))

    def remove(self) -> None:
        for reference in self._references:
            if (hooks := reference()) is not None:
                hooks.pop(self.id, None)

    def __getstate__(self) -> tuple[Any, ...]:
        hooks, *extras = (reference() for reference in self._references)
        return hooks, self.id, tuple(extras)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        tables = [state[0], *(state[2] if len(state) > 2 else ())]
        self.id: int = state[1]
        self._references: list[weakref.ref[Any]] = [
            weakref.ref(OrderedDict() if t is None else t) for t in tables
        ]
        RemovableHandle.next_id = max(RemovableHandle.next_id, self.id + 1)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *error: object) -> None:
        self.remove()
