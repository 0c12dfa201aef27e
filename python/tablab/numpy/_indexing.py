"""Reading and writing by NumPy's indexing rules."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index
from numpy.typing import ArrayLike

from tablab._algorithms import keys, searching
from tablab._algorithms.primitives import along
from tablab._engine import dtypes, elementwise, indexing, tape, transfer, views
from tablab._engine.array import Array
from tablab._engine.dtypes import Values
from tablab._engine.indexing import Selection
from tablab._engine.layout import Layout, Shape, with_size
from tablab._engine.memo import memoize
from tablab.numpy import _creation, _views
from tablab.numpy._array import finished, is_whole_scalar, ndarray, wrap
from tablab.numpy._creation import asarray
from tablab.numpy._dispatch import NoFormError, check_shapes, check_writable, implements
from tablab.numpy._joining import stack
from tablab.numpy._types import BOOL, DEFAULTS, FLOAT32, HELD_AS, INT64, DType, ShapeLike
from tablab.numpy._views import placeholder

Key = tuple[Any, ...]

_BASIC = {int, slice, type(None), type(...)}
_LARGE_WRITE, _WRITES_PER_START = 1 << 16, 16


def getitem(a: ndarray, key: Any) -> ndarray:
    entries, packed = _entries(key)
    if packed is None:
        if _makes_view(entries, a.ndim):
            return getitem(a, tuple([int(x) if x.__class__ is ndarray else x for x in entries]))
        return _gathered(a, entries)
    view = _basic_view(a._array, packed)
    if view.layout.ndim or ... in entries:
        return ndarray(view, a.dtype, a._writable)
    # NumPy gives a scalar here, which later writes to the array leave alone.
    return wrap(elementwise.clone(view), a.dtype)


def _gathered(a: ndarray, entries: Key) -> ndarray:
    return wrap(indexing.take(*_select(a, entries)), a.dtype)


def _makes_view(entries: Key, ndim: int) -> bool:
    """A scalar indexes as an int does, so `a[i][j] = 1` must reach `a`. That is worth a read."""
    picked = 0
    for entry in entries:
        if entry.__class__ is int or (entry.__class__ is ndarray and is_whole_scalar(entry)):
            picked += 1
        elif entry.__class__ not in _BASIC:
            return False
    return not picked == len(entries) == ndim


def setitem(a: ndarray, key: object, value: object) -> None:
    check_writable(a)
    if value.__class__ in (float, list, tuple) and a.dtype == FLOAT32:
        _creation.check_written(a, value)
    entries, packed = _entries(key)
    if packed is not None:
        _assign(_basic_view(a._array, packed), a.dtype, value)
        return
    source = asarray(value, a.dtype)
    mask = entries[0]
    if len(entries) == 1 and source.size == 1 and _is_mask(mask) and mask.shape == a.shape:
        _assign(a._array, a.dtype, where(mask, source.reshape(()), a))
        return
    base, selection = _select(a, entries)
    indexing.put(base, selection, _fitted(source, selection.shape))


def combine_at(a: ndarray, key: object, value: object, operation: str) -> None:
    """As `ufunc.at`, where repeated indices all count."""
    check_writable(a)
    entries, is_basic = _entries(key)
    if is_basic:
        raise NoFormError
    base, selection = _select(a, entries)
    indexing.put(base, selection, _fitted(asarray(value, a.dtype), selection.shape), operation)


@implements(np.where)
def _where_or_nonzero(condition: ArrayLike, /, *choices: Any) -> Any:
    if len(choices) == 1:
        raise ValueError("either both or neither of x and y should be given")
    return where(condition, *choices) if choices else nonzero(condition)


def where(condition: Any, x: Any, y: Any) -> ndarray:
    choices = [each if each.__class__ in DEFAULTS else asarray(each) for each in (x, y)]
    dtype = _creation.common_dtype(choices)
    mask = asarray(condition, BOOL)
    operands = [
        asarray(each, dtype)._array if isinstance(each, ndarray) else _creation.element(each, dtype)
        for each in choices
    ]
    try:
        return wrap(elementwise.apply("where", mask._array, *operands, dtype=HELD_AS[dtype]), dtype)
    except RuntimeError:
        check_shapes([mask, *choices])
        raise


@implements(np.nonzero)
def nonzero(a: ArrayLike) -> tuple[ndarray, ...]:
    a = asarray(a)
    if not a.ndim:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return tuple(map(wrap, indexing.coordinates(asarray(a, BOOL)._array)))


@implements(np.flatnonzero)
def flatnonzero(a: ArrayLike) -> ndarray:
    return wrap(indexing.nonzero(asarray(a, BOOL)._array))


@implements(np.argwhere)
def argwhere(a: ArrayLike) -> Any:
    if not asarray(a).ndim:
        raise NoFormError
    return stack(nonzero(a), 1)


@implements(np.take)
def take(a: ArrayLike, indices: Any, axis: int | None = None, *, mode: str = "raise") -> ndarray:
    source = _views.ravel(a) if axis is None else asarray(a)
    axis = normalize_axis_index(axis or 0, source.ndim)
    places, size = _as_index(indices), source.shape[axis]
    if _is_mask(places):
        places = places.astype(INT64)
    if mode in ("wrap", "clip") and size:
        places = places % size if mode == "wrap" else asarray(places).clip(0, size - 1)
    elif mode != "raise":
        raise NoFormError
    picked = np.asarray(places) if isinstance(places, int) else places
    return _gathered(source, (*[slice(None)] * axis, picked))


@implements(np.take_along_axis)
def take_along_axis(arr: ArrayLike, indices: ArrayLike, axis: int | None = -1) -> ndarray:
    source = _views.ravel(arr) if axis is None else asarray(arr)
    places = asarray(indices)
    if places.dtype.kind not in "iu":
        raise IndexError("`indices` must be an integer array")
    if places.ndim != source.ndim:
        raise ValueError("`indices` and `arr` must have the same number of dimensions")
    axis = normalize_axis_index(axis or 0, source.ndim)
    others = np.broadcast_shapes(*(with_size(each.shape, axis, 1) for each in (source, places)))
    base = views.expand(source._array, with_size(others, axis, source.shape[axis]))
    index = views.expand(_index_array(places), with_size(others, axis, places.shape[axis]))
    return wrap(indexing.take(base, indexing.along(base.layout, axis, index, True)), source.dtype)


@implements(np.compress)
def compress(condition: ArrayLike, a: ArrayLike, axis: int | None = None) -> ndarray:
    if asarray(condition).ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, flatnonzero(condition), axis)


@implements(np.put_along_axis)
def put_along_axis(arr: Any, indices: Any, values: Any, axis: int) -> None:
    places = asarray(indices)
    is_plain = isinstance(arr, ndarray) and axis is not None and places.dtype.kind in "iu"
    if not is_plain or places.ndim != arr.ndim:
        raise NoFormError
    key = [along(_creation.arange(size), dim, arr.ndim) for dim, size in enumerate(arr.shape)]
    key[normalize_axis_index(axis, arr.ndim)] = places
    arr[tuple(key)] = values


@implements(np.fill_diagonal)
def fill_diagonal(a: Any, val: Any) -> None:
    if not isinstance(a, ndarray) or a.ndim != 2 or np.shape(val) not in ((), (min(a.shape),)):
        raise NoFormError
    ndarray(a.diagonal()._array, a.dtype, a._writable)[...] = val


@implements(np.ix_)
def ix_(*args: ArrayLike) -> tuple[ndarray, ...]:
    vectors = [asarray(each) for each in args]
    if any(each.ndim != 1 or not each.size for each in vectors):
        raise NoFormError
    places = [flatnonzero(each) if _is_mask(each) else each for each in vectors]
    return tuple(along(each, axis, len(places)) for axis, each in enumerate(places))


@implements(np.unravel_index)
def unravel_index(indices: ArrayLike, shape: ShapeLike) -> tuple[ndarray, ...]:
    places, sizes = _creation.as_real(indices), _creation.as_shape(shape)
    if places.dtype.kind not in "iu" or not sizes:
        raise NoFormError
    places = asarray(places, INT64)
    if ((places < 0) | (places >= math.prod(sizes))).any():
        raise ValueError(f"an index is out of bounds for array with size {math.prod(sizes)}")
    return searching.unravel(finished(places.copy()), sizes)


def _entries(key: object) -> tuple[Key, keys.Packed | None]:
    """One entry for each part of the key, and all of them packed if they make a view."""
    entries = key if isinstance(key, tuple) else (key,)
    if (packed := keys.pack_if_plain(entries)) is not None:
        return entries, packed
    entries = tuple(entry if entry.__class__ in _BASIC else _as_index(entry) for entry in entries)
    return entries, keys.pack(entries) if _BASIC.issuperset(map(type, entries)) else None


def _is_mask(entry: Any) -> bool:
    return bool(getattr(entry, "dtype", None) is not None and entry.dtype == BOOL)


def _as_index(entry: object) -> Any:
    """An int, or an array of integers or booleans. NumPy data stays on the CPU, to be checked."""
    if isinstance(entry, (int, np.integer)) and not isinstance(entry, bool):
        return operator.index(entry)
    index = asarray(entry) if hasattr(entry, "_engine_array") else np.asarray(entry)
    if isinstance(entry, (list, tuple)) and not index.size:
        return index.astype(INT64)
    if index.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), numpy.newaxis (`None`) and integer or "
            "boolean arrays are valid indices"
        )
    return index


def _basic_view(source: Array, key: keys.Packed) -> Array:
    layout, offset = _placed(source.layout, source.offset, key)
    return Array(source.storage, layout, offset)


@memoize
def _placed(layout: Layout, offset: int, packed: keys.Packed) -> tuple[Layout, int]:
    key = keys.unpack(packed)
    stand_in = placeholder(layout)[key if ... in key else (*key, ...)]
    offset = offset + _views.offset_of(stand_in) if stand_in.size else 0
    return views.layout_at(layout, stand_in.shape, stand_in.strides, offset), offset


def _assign(target: Array, dtype: DType, value: Any) -> None:
    if value.__class__ in DEFAULTS:
        elementwise.assign(target, _creation.element(value, dtype))
        return
    is_ready = value.__class__ is ndarray and value.dtype is dtype
    source = _fitted(value if is_ready else asarray(value, dtype), target.layout.shape)
    if source.storage is target.storage:
        if source.offset == target.offset and source.layout is target.layout:
            return
        source = elementwise.clone(source)
    elementwise.assign(target, source)
    # A large array that is written again and again is the state of a loop. Starting the work so
    # far lets the GPU run beside Python, and makes the loop's plans short and alike.
    if target.layout.size >= _LARGE_WRITE and not target.storage.version % _WRITES_PER_START:
        tape.boundary()


def _fitted(value: ndarray, shape: Shape) -> Array:
    if value._array.layout.shape == shape:
        return value._array
    spare = max(value.ndim - len(shape), 0)
    try:
        return _views.broadcast_to(value.reshape(value.shape[spare:]), shape)._array
    except ValueError:
        raise ValueError(
            f"could not broadcast input array from shape {value.shape} into shape {shape}"
        ) from None


def _index_array(index: Any) -> Array:
    if isinstance(index, ndarray):
        return (index if index._array.layout.dtype.register else index.astype(INT64))._array
    return transfer.from_values(np.array(index, INT64), dtypes.int64, False)


def _axes_covered(index: ndarray | Values) -> int:
    return index.ndim if _is_mask(index) else 1


def _select(a: ndarray, entries: Key) -> tuple[Array, Selection]:
    """A view with the slices applied, and what the index arrays pick from it."""
    if sum(entry is ... for entry in entries) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    basic, arrays = keys.split(entries, a.ndim, _axes_covered)
    base = _basic_view(a._array, keys.pack(basic))
    indices: dict[int, Any] = {}
    for dim, entry in arrays.items():
        if not _is_mask(entry):
            indices[dim] = entry
            continue
        mask = entry if entry.ndim else entry[None]
        if base.layout.shape[dim : dim + mask.ndim] != mask.shape:
            raise IndexError(
                f"boolean index of shape {mask.shape} did not match array of shape {a.shape}"
            )
        indices.update(enumerate(mask.nonzero(), dim))
    dims = list(indices)

    places = [n for n, e in enumerate(entries) if e.__class__ is int or e.__class__ not in _BASIC]
    # Index arrays that stand apart, even across an empty ellipsis, put their dimensions first.
    if places[-1] - places[0] >= len(places):
        base = views.permute(base, (*dims, *(d for d in range(base.layout.ndim) if d not in dims)))
        dims = list(range(len(dims)))
    return base, indexing.fancy(base.layout, tuple(dims), list(map(_index_array, indices.values())))
