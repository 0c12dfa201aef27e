"""Bounded caches for what the engine derives from layouts and from the adapter's limits."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any, TypeVar, cast

_Function = TypeVar("_Function", bound=Callable[..., Any])
_ENTRIES = 8192
_clearers: list[Callable[[], None]] = []


def memoize(function: _Function) -> _Function:
    cached = lru_cache(_ENTRIES)(function)
    _clearers.append(cached.cache_clear)
    return cast(_Function, cached)


def forget_all() -> None:
    """Another device may have other limits, so nothing derived from the old one may be reused."""
    for clear in _clearers:
        clear()
