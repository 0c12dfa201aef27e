"""GPU arrays' functions as the primitives of `tablab._algorithms`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tablab._algorithms.primitives import Primitives
from tablab._engine import views
from tablab.numpy import _indexing, _joining, _reductions, _views
from tablab.numpy._array import ndarray
from tablab.numpy._creation import asarray
from tablab.numpy._types import BOOL


class _ArrayPrimitives(Primitives[ndarray]):
    def is_bool(self, a: ndarray) -> bool:
        return a.dtype == BOOL

    def cast(self, a: ndarray, like: ndarray) -> ndarray:
        return asarray(a, like.dtype)

    def permute(self, a: ndarray, axes: Sequence[int]) -> ndarray:
        return ndarray(views.permute(a._array, tuple(axes)), a.dtype, a._writable)

    def broadcast(self, a: ndarray, shape: Sequence[int]) -> ndarray:
        return _views.broadcast_to(a, shape)

    def diagonal(self, a: ndarray, first: int, second: int) -> ndarray:
        return a.diagonal(0, first, second)

    def concat(self, parts: Sequence[ndarray], axis: int) -> ndarray:
        return _joining.concatenate(parts, axis)

    def take(self, a: ndarray, places: NDArray[np.intp], axis: int) -> ndarray:
        return _indexing.take(a, places, axis)

    def sum(self, a: ndarray, axes: Sequence[int]) -> ndarray:
        return _reductions.total(a, tuple(axes), a.dtype)


ARRAYS = _ArrayPrimitives()
