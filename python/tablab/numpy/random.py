"""`numpy.random` for GPU arrays. A seed repeats its numbers, which are not NumPy's."""

from __future__ import annotations

import typing as _typing

from tablab.numpy._random import Generator

_Any = _typing.Any
_shared = Generator()


def default_rng(seed: _Any = None) -> Generator:
    return seed if isinstance(seed, Generator) else Generator(seed)


def seed(seed: _Any = None) -> None:
    """Seed the generator behind this module's functions."""
    vars(_shared).update(vars(Generator(seed)))


def rand(*shape: int) -> _Any:
    return _shared.random(shape)


def randn(*shape: int) -> _Any:
    return _shared.standard_normal(shape)


def random_sample(size: _Any = None) -> _Any:
    return _shared.random(size)


def randint(low: _Any, high: _Any = None, size: _Any = None, dtype: _Any = int) -> _Any:
    return _shared.integers(low, high, size, dtype)


def __getattr__(name: str) -> _Any:
    """Each method of `Generator` is a function here."""
    if name.startswith("_") or not hasattr(_shared, name):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_shared, name)
