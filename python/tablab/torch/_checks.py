"""Argument checks that many ops share."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

# The usual two come first, since a test for an abstract class is slow.
_SIZES = (tuple, list, Iterable)
_INT = {int}


def wrap_dim(dim: Any, ndim: int) -> int:
    """The dimension as a non-negative number. A 0-d tensor counts as having one."""
    place, count = operator.index(dim), ndim or 1
    if not -count <= place < count:
        raise IndexError(
            f"Dimension out of range (expected to be in range of [{-count}, {count - 1}], "
            f"but got {place})"
        )
    return place % count


def wrap_dims(dims: Any, ndim: int) -> tuple[int, ...]:
    """One dimension or several, in the order given."""
    if dims.__class__ is tuple and {*map(type, dims)} == _INT:
        return _remembered_dims(dims, ndim)
    if not isinstance(dims, Iterable) or getattr(dims, "ndim", 1) == 0:
        return (wrap_dim(dims, ndim),)
    return _distinct_dims(dims, ndim)


def _distinct_dims(dims: Iterable[int], ndim: int) -> tuple[int, ...]:
    wrapped = tuple(wrap_dim(dim, ndim) for dim in dims)
    if len(set(wrapped)) < len(wrapped):
        repeated = next(dim for dim in wrapped if wrapped.count(dim) > 1)
        raise RuntimeError(f"dim {repeated} appears multiple times in the list of dims")
    return wrapped


_remembered_dims = lru_cache(256)(_distinct_dims)


def shape_argument(arguments: Sequence[Any]) -> tuple[int, ...]:
    """Sizes given one by one, or as one sequence."""
    if len(arguments) == 1 and not isinstance(arguments[0], int):
        only = arguments[0]
        if isinstance(only, _SIZES) and getattr(only, "ndim", 1) != 0:
            arguments = tuple(only)
    # For a few sizes, a loop takes half the time of a `map`.
    for each in arguments:
        if each.__class__ is not int:
            return tuple(map(operator.index, arguments))
    return tuple(arguments)
