"""What a front end with NumPy's conventions supplies, beyond the algorithms' primitives."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self, TypeVar

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._algorithms.primitives import ArrayLike, Primitives

Axes = int | Sequence[int] | None
Forms = dict[str, Callable[..., Any]]


class NoFormError(Exception):
    """Raised before anything is written, to leave the call to NumPy itself."""


class NumpyArray(ArrayLike, Protocol):
    @property
    def dtype(self) -> np.dtype[np.generic]: ...
    @property
    def size(self) -> int: ...
    @property
    def real(self) -> Self: ...
    @property
    def imag(self) -> Self: ...
    def __invert__(self) -> Self: ...
    def __setitem__(self, key: Any, value: Any, /) -> None: ...
    def all(self) -> Self: ...
    def astype(self, dtype: type, /) -> Self: ...
    def conj(self) -> Self: ...
    def copy(self) -> Self: ...
    def diagonal(self, offset: int, first: int, second: int, /) -> Self: ...
    def ravel(self) -> Self: ...
    def searchsorted(self, values: object, side: str, /) -> Self: ...
    def sum(self, axis: Axes, dtype: object = None, /, *, keepdims: bool = False) -> Self: ...


N = TypeVar("N", bound=NumpyArray)


class NumpyPrimitives(Primitives[N]):
    """The conversions take whatever NumPy would, and may raise `NoFormError` for its dtype."""

    @abstractmethod
    def asarray(self, a: object) -> N: ...

    def as_number(self, a: object) -> N:
        """An operand for arithmetic."""
        return self.asarray(a)

    def as_real(self, a: object) -> N:
        return self.asarray(a)

    @abstractmethod
    def as_inexact(self, a: object) -> N:
        """Integers and truth values become floats."""

    def as_float(self, a: object) -> N:
        """In the real type that sums are kept in."""
        return self.as_inexact(a)

    def promoted(self, *operands: object) -> list[N]:
        """As operands for arithmetic, in their common dtype."""
        return [self.asarray(each) for each in operands]

    def may_be_infinite(self, a: N) -> bool:
        """False only where that is known at no cost."""
        return True

    def finished(self, a: N) -> N:
        """A view of a temporary, as a result."""
        return a

    def in_c_order(self, a: N) -> N:
        """For a result that NumPy lays out so, since a write through `ravel` must reach it."""
        return a

    @abstractmethod
    def filled(self, shape: Sequence[int], value: object, like: N) -> N:
        """A new array with the dtype of `like`."""

    @abstractmethod
    def mean(self, a: N, axes: Sequence[int], keepdims: bool) -> N: ...

    @abstractmethod
    def slide(self, signal: N, taps: N, margins: tuple[int, int]) -> N:
        """The dot product of `taps` with each stretch of the signal, from and to where they hang
        over its ends by the margins."""

    @abstractmethod
    def read(self, flag: N) -> bool | None:
        """None if it is not known yet."""


def axes_of(a: ArrayLike, axis: Axes) -> tuple[int, ...]:
    if isinstance(axis, int):
        return (normalize_axis_index(axis, a.ndim),)
    return tuple(range(a.ndim) if axis is None else sorted(normalize_axis_tuple(axis, a.ndim)))


def count_of(a: ArrayLike, axes: Sequence[int]) -> int:
    return math.prod(map(a.shape.__getitem__, axes))


def by_name(*functions: Callable[..., Any], prefix: str = "") -> Forms:
    return {prefix + function.__name__: function for function in functions}


def with_rank(a: N, ndim: int) -> N:
    """With leading axes of length one, where it has too few."""
    return a[(None,) * (ndim - a.ndim)] if a.ndim < ndim else a
