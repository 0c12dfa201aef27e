"""GPU arrays' functions as the primitives of `tablab._algorithms`, and its forms of NumPy's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import attrgetter
from types import MethodType

import numpy as np
from numpy.typing import NDArray

from tablab._algorithms import numpy_api
from tablab._algorithms.numpy_api.joining import framed
from tablab._algorithms.numpy_api.primitives import NumpyPrimitives, count_of
from tablab._algorithms.primitives import DataPrimitives
from tablab._engine import elementwise, indexing, sorting, views
from tablab.numpy import _creation, _indexing, _joining, _reductions, _views
from tablab.numpy._array import finished, ndarray, wrap
from tablab.numpy._creation import as_inexact, as_number, as_real, asarray
from tablab.numpy._dispatch import NoFormError, implements
from tablab.numpy._types import BOOL, FLOAT32, INT32, INT64, DType, promote
from tablab.numpy._ufuncs import COMPOSED, form_of


class _ArrayPrimitives(DataPrimitives[ndarray], NumpyPrimitives[ndarray]):
    has_slopes = False
    asarray, finished = staticmethod(asarray), staticmethod(finished)
    as_number, as_real = staticmethod(as_number), staticmethod(as_real)
    as_inexact = staticmethod(as_inexact)

    def as_float(self, a: object) -> ndarray:
        x = as_inexact(a)
        return x if x.dtype is FLOAT32 else asarray(as_real(x), FLOAT32)

    def promoted(self, *operands: object) -> list[ndarray]:
        return [as_number(each) for each in _creation.promoted(*operands)]

    def in_c_order(self, a: ndarray) -> ndarray:
        return a if a._array.layout.contiguous else a.copy()

    def filled(self, shape: Sequence[int], value: object, like: ndarray) -> ndarray:
        return _creation.full(shape, value, like.dtype)

    def read(self, flag: ndarray) -> bool:
        return bool(flag)

    def apply(self, name: str, *operands: ndarray | float) -> ndarray:
        ufunc = getattr(np, name, None)
        result: ndarray = form_of(ufunc)(*operands) if ufunc else COMPOSED[name, "f"](*operands)
        return result

    def is_complex(self, a: ndarray) -> bool:
        return a.dtype.kind == "c"

    def is_bool(self, a: ndarray) -> bool:
        return a.dtype == BOOL

    def cast(self, a: ndarray, like: ndarray) -> ndarray:
        return a if a.dtype is like.dtype else asarray(a, like.dtype)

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

    def sum(self, a: ndarray, axes: Sequence[int], keepdims: bool = False) -> ndarray:
        return _reductions.reduce("add", a, tuple(axes), keepdims, a.dtype)

    def mean(self, a: ndarray, axes: Sequence[int], keepdims: bool) -> ndarray:
        return _reductions.reduce("add", a, tuple(axes), keepdims, a.dtype, count_of(a, axes))

    def extreme(self, name: str, a: ndarray, axes: Sequence[int], keepdims: bool) -> ndarray:
        return _reductions.extreme(name, a, tuple(axes), keepdims)

    def slide(self, signal: ndarray, taps: ndarray, margins: tuple[int, int]) -> ndarray:
        padded = framed(self, signal, [margins], 0)
        if padded.size * taps.size >= 2**30 or signal.device == "cpu":
            raise NoFormError
        windows = _views.sliding_window_view(padded, taps.size)
        if taps.dtype.kind not in "fc" or not any(margins):
            return windows @ taps
        # A tap that hangs over an end is left out, since zero times an infinite one is NaN.
        places = _creation.positions(windows.shape, (1, 1), -margins[0])
        terms = windows * asarray(taps, promote(taps.dtype, FLOAT32))
        inside = self.where((places >= 0) & (places < signal.size), terms, 0)
        return self.cast(self.sum(inside, [1]), taps)

    def where(self, mask: ndarray, a: ndarray | float, b: ndarray | float) -> ndarray:
        return _indexing.where(mask, a, b)

    def full(self, beside: ndarray, shape: Sequence[int], value: int) -> ndarray:
        return _creation.full(shape, value, BOOL if isinstance(value, bool) else INT32)

    def advance(self, places: ndarray, step: ndarray | int, limit: int) -> ndarray:
        return wrap(elementwise.apply("minimum", (places + step)._array, limit))

    def gather(self, table: ndarray, places: ndarray) -> ndarray:
        source, last = table._array, table.ndim - 1
        walks = [*range(last), None] if last else [None] * places.ndim
        chosen = indexing.Selection(places.shape, (last,), [places._array], (*walks,), False, True)
        return wrap(indexing.take(source, chosen))

    def copy(self, a: ndarray) -> ndarray:
        return a.copy()

    def is_floating(self, a: ndarray) -> bool:
        return a.dtype.kind == "f"

    def any(self, flags: ndarray) -> ndarray:
        return _reductions.some(flags, -1)

    def cumsum(self, flags: ndarray) -> ndarray:
        return flags.cumsum(-1)

    def argsort(self, a: ndarray) -> ndarray:
        return wrap(sorting.argsort(a._array, a.ndim - 1))

    def unsort(self, a: ndarray, order: ndarray) -> ndarray:
        result = _creation.empty(a.shape, a.dtype)
        places = indexing.along(result._array.layout, a.ndim - 1, order._array)
        indexing.put(result._array, places, a._array, distinct=True)
        return result

    def nonzero(self, flags: ndarray) -> ndarray:
        return _indexing.flatnonzero(flags)

    def compress(self, vector: ndarray, flags: ndarray) -> ndarray:
        return wrap(indexing.compress(vector._array, flags._array))

    def pick(self, a: ndarray, places: ndarray) -> ndarray:
        return a[places]

    def extremes(self, a: ndarray) -> Sequence[float]:
        return list(_joining.stack([a.min(), a.max()]).tolist())

    def totals(self, places: ndarray, weights: ndarray | None, length: int) -> ndarray:
        if weights is None:
            return _combined(places, length, 1, INT32, "add").astype(INT64)
        sizes = abs(weights)
        if not (sizes < math.inf).all():
            return _combined(places, length, weights, FLOAT32, "add")
        # Floats added one by one lose digits, so they go in as whole parts of each bin's largest.
        largest = _combined(places, length, sizes.view(INT32), INT32, "maximum").view(FLOAT32)
        parts = 2.0 ** (62 - places.size.bit_length())
        shares = weights / _indexing.where(largest == 0, 1, largest)[places] * parts
        sums = _combined(places, length, shares.round().astype(INT64), INT64, "add")
        return sums.astype(FLOAT32) / parts * largest

    def lerp(self, start: ndarray, end: ndarray, weight: ndarray | float) -> ndarray:
        # In this form a median beside an infinity is infinite, as NumPy's is.
        return _indexing.where(start == end, start, start * (1 - weight) + end * weight)

    def adjoint(self, matrix: ndarray) -> ndarray:
        return asarray((matrix.conj() if matrix.dtype.kind == "c" else matrix).mT)


def _combined(
    places: ndarray, length: int, values: ndarray | int, dtype: DType, how: str
) -> ndarray:
    totals = _creation.zeros(length, dtype)
    _indexing.combine_at(totals, places, values, how)
    return totals


ARRAYS = _ArrayPrimitives()
for _name, _form in numpy_api.FUNCTIONS.items():
    implements(attrgetter(_name)(np))(MethodType(_form, ARRAYS))
