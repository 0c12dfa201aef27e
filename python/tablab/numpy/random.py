"""`numpy.random` for GPU arrays. A seed repeats its numbers, which are not NumPy's."""

from __future__ import annotations

import typing as _typing

from numpy.random import SeedSequence as SeedSequence

from tablab.numpy._random import Generator, RandomState

_shared = RandomState()


def default_rng(seed: _typing.Any = None) -> Generator:
    return seed if isinstance(seed, Generator) else Generator(seed)


def __getattr__(name: str) -> _typing.Any:
    """Each method of `RandomState` is a function here."""
    if name.startswith("_") or not hasattr(_shared, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_shared, name)
