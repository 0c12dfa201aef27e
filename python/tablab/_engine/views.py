"""Other ways of looking at the same storage. Dimensions here are already checked and positive."""

from __future__ import annotations

from math import prod

from tablab._engine.array import Array
from tablab._engine.dtypes import DType
from tablab._engine.layout import Layout, Shape, broadcast_strides, dense, shift_of, strided
from tablab._engine.memo import memoize


def restride(array: Array, shape: Shape, strides: Shape, offset: int) -> Array:
    return Array(array.storage, layout_at(array.layout, shape, strides, offset), offset)


def layout_at(old: Layout, shape: Shape, strides: Shape, offset: int) -> Layout:
    return strided(shape, strides, old.dtype, old.gpu, shift_of(offset))


def reinterpret(array: Array, dtype: DType, shape: Shape, strides: Shape, offset: int) -> Array:
    """The same bytes as another dtype, which must live in the same kind of memory."""
    layout = strided(shape, strides, dtype, array.layout.gpu, shift_of(offset))
    return Array(array.storage, layout, offset)


def as_dtype(array: Array, dtype: DType) -> Array | None:
    """For another item size, the last dimension changes. None if its rows are not whole items."""
    layout = array.layout
    shape, strides, old, new = layout.shape, layout.strides, layout.dtype.itemsize, dtype.itemsize
    if old == new:
        return reinterpret(array, dtype, shape, strides, array.offset)
    spans = (*shape[-1:], array.offset, *strides[:-1])
    if not shape or (shape[-1] > 1 and strides[-1] != 1) or any(n * old % new for n in spans):
        return None
    last, offset, *outer = (each * old // new for each in spans)
    return reinterpret(array, dtype, (*shape[:-1], last), (*outer, 1), offset)


def as_pairs(array: Array) -> Array:
    """Complex numbers as real ones, with a last dimension for the two parts."""
    layout = array.layout
    strides = (*(2 * stride for stride in layout.strides), 1)
    return reinterpret(array, layout.dtype.to_real(), (*layout.shape, 2), strides, 2 * array.offset)


def from_pairs(array: Array) -> Array:
    """Undoes `as_pairs`. The last stride must be 1, and the others and the offset even."""
    layout = array.layout
    strides = tuple(stride // 2 for stride in layout.strides[:-1])
    dtype = layout.dtype.to_complex()
    return reinterpret(array, dtype, layout.shape[:-1], strides, array.offset // 2)


def parts(array: Array) -> tuple[Array, Array]:
    """The real and the imaginary parts."""
    pairs, last = as_pairs(array), array.layout.ndim
    return select(pairs, last, 0), select(pairs, last, 1)


def permute(array: Array, dims: Shape) -> Array:
    return Array(array.storage, _permuted(array.layout, dims), array.offset)


def swap(array: Array, first: int, second: int) -> Array:
    return Array(array.storage, _swapped(array.layout, first, second), array.offset)


def transposed(matrices: Array) -> Array:
    return swap(matrices, matrices.layout.ndim - 2, matrices.layout.ndim - 1)


def move_to_end(array: Array, dim: int) -> Array:
    ndim = array.layout.ndim
    return permute(array, (*range(dim), *range(dim + 1, ndim), dim))


def move_from_end(array: Array, dim: int) -> Array:
    last = array.layout.ndim - 1
    return permute(array, (*range(dim), last, *range(dim, last)))


def expand(array: Array, shape: Shape) -> Array:
    if array.layout.shape == shape:
        return array
    return Array(array.storage, _expanded(array.layout, shape), array.offset)


def reshape(array: Array, shape: Shape) -> Array | None:
    """None when the strides do not allow it without a copy."""
    layout = reshaped(array.layout, shape)
    return None if layout is None else Array(array.storage, layout, array.offset)


def narrow(array: Array, dim: int, start: int, length: int, step: int = 1) -> Array:
    shape, strides = array.layout.shape, array.layout.strides
    return restride(
        array,
        (*shape[:dim], length, *shape[dim + 1 :]),
        strides if step == 1 else (*strides[:dim], strides[dim] * step, *strides[dim + 1 :]),
        array.offset + start * strides[dim],
    )


def select(array: Array, dim: int, index: int) -> Array:
    offset = array.offset + index * array.layout.strides[dim]
    return Array(array.storage, _selected(array.layout, dim, shift_of(offset)), offset)


def unsqueeze(array: Array, dim: int) -> Array:
    return Array(array.storage, _unsqueezed(array.layout, dim), array.offset)


def reverse(array: Array, dim: int) -> Array:
    size = array.layout.shape[dim]
    return narrow(array, dim, size - 1, size, -1) if size else array


def windows(array: Array, dim: int, size: int, step: int, dilation: int = 1) -> Array:
    """Sliding windows along `dim`, whose elements make a new last dimension."""
    shape, strides = array.layout.shape, array.layout.strides
    count = (shape[dim] - (size - 1) * dilation - 1) // step + 1
    return restride(
        array,
        (*shape[:dim], count, *shape[dim + 1 :], size),
        (*strides[:dim], strides[dim] * step, *strides[dim + 1 :], strides[dim] * dilation),
        array.offset,
    )


def _like(layout: Layout, shape: Shape, strides: Shape) -> Layout:
    return strided(shape, strides, layout.dtype, layout.gpu, layout.shift)


@memoize
def _permuted(layout: Layout, dims: Shape) -> Layout:
    shape = tuple(layout.shape[dim] for dim in dims)
    return _like(layout, shape, tuple(layout.strides[dim] for dim in dims))


@memoize
def _swapped(layout: Layout, first: int, second: int) -> Layout:
    dims = list(range(layout.ndim))
    dims[first], dims[second] = dims[second], dims[first]
    return _permuted(layout, tuple(dims))


@memoize
def _expanded(layout: Layout, shape: Shape) -> Layout:
    return _like(layout, shape, broadcast_strides(layout, shape))


@memoize
def _selected(layout: Layout, dim: int, shift: int) -> Layout:
    shape, strides = layout.shape, layout.strides
    shape, strides = shape[:dim] + shape[dim + 1 :], strides[:dim] + strides[dim + 1 :]
    return strided(shape, strides, layout.dtype, layout.gpu, shift)


@memoize
def _unsqueezed(layout: Layout, dim: int) -> Layout:
    shape, strides = layout.shape, layout.strides
    stride = shape[dim] * strides[dim] if dim < layout.ndim else 1
    return _like(layout, (*shape[:dim], 1, *shape[dim:]), (*strides[:dim], stride, *strides[dim:]))


@memoize
def reshaped(layout: Layout, shape: Shape) -> Layout | None:
    assert prod(shape) == layout.size
    if layout.contiguous:
        return _like(layout, shape, dense(shape, layout.dtype, layout.gpu).strides)
    # From the inside out, each new dimension takes its share of a run of evenly spaced elements.
    runs = [pair for pair in zip(layout.shape, layout.strides, strict=True) if pair[0] != 1]
    strides = []
    left, stride = runs.pop()
    for size in reversed(shape):
        if left == 1 and size != 1:
            left, stride = runs.pop()
        while left % size:
            if not runs or runs[-1][1] != left * stride:
                return None
            left *= runs.pop()[0]
        strides.append(stride)
        left //= size
        stride *= size
    return _like(layout, shape, tuple(reversed(strides)))
