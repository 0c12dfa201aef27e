"""Shapes and strides. Equal layouts are one object, so they make cheap cache keys."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from math import prod
from typing import TypeGuard, cast

from tablab._engine import sizes
from tablab._engine.dtypes import DType

Shape = tuple[int, ...]

# Offsets are kernel data. A layout keeps only whether its offset allows four-wide loads.
UNSHIFTED, ALIGNED, UNALIGNED = range(3)


class Layout:
    """`gpu` is the device that the user sees; `resident` says that the bytes are really there."""

    __slots__ = (
        "contiguous",
        "dtype",
        "gpu",
        "nbytes",
        "ndim",
        "public_shape",
        "resident",
        "shape",
        "shift",
        "size",
        "strides",
    )

    def __init__(self, shape: Shape, strides: Shape, dtype: DType, gpu: bool, shift: int) -> None:
        as_size = int if sizes.current is None else sizes.as_size
        self.shape = self.public_shape = tuple(map(as_size, shape))
        self.strides = tuple(map(as_size, strides))
        self.dtype = dtype
        self.gpu = gpu
        self.shift = shift
        self.ndim = len(shape)
        self.size = prod(self.shape)
        self.nbytes = self.size * dtype.itemsize
        self.resident = gpu and bool(dtype.register)
        self.contiguous = (
            strides == _row_major(shape)
            or not self.size
            or collapse(shape, strides) == ((self.size,), (1,))
        )

    def __repr__(self) -> str:
        return f"Layout({self.shape}, {self.strides}, {self.dtype.name}, gpu={self.gpu})"


is_layout = cast(Callable[[object], TypeGuard[Layout]], Layout.__instancecheck__)


@lru_cache(1 << 15)
def strided(shape: Shape, strides: Shape, dtype: DType, gpu: bool, shift: int, /) -> Layout:
    return Layout(shape, strides, dtype, gpu, shift)


@lru_cache(1 << 13)
def dense(shape: Shape, dtype: DType, gpu: bool, order: Shape | None = None, /) -> Layout:
    """A layout with no gaps. `order` lists the dimensions from outermost to innermost."""
    if not order:
        return strided(shape, _row_major(shape), dtype, gpu, UNSHIFTED)
    strides = dict(zip(order, _row_major(tuple(map(shape.__getitem__, order))), strict=True))
    return strided(shape, tuple(map(strides.__getitem__, range(len(shape)))), dtype, gpu, UNSHIFTED)


@lru_cache(1024)
def _row_major(shape: Shape) -> Shape:
    strides, step = [], 1
    for size in reversed(shape):
        strides.append(step)
        step *= size or 1
    return tuple(reversed(strides))


def shift_of(offset: int) -> int:
    return UNALIGNED if offset & 3 else ALIGNED if offset else UNSHIFTED


def with_size(shape: Sequence[int], dim: int, size: int) -> Shape:
    return (*shape[:dim], size, *shape[dim + 1 :])


def collapse(shape: Sequence[int], strides: Sequence[int]) -> tuple[Shape, Shape]:
    """The fewest dimensions that visit the same elements in the same order."""
    lengths: list[int] = []
    steps: list[int] = []
    for size, stride in zip(shape, strides, strict=True):
        if size == 1:
            continue
        if lengths and steps[-1] == size * stride:
            lengths[-1] *= size
            steps[-1] = stride
        else:
            lengths.append(size)
            steps.append(stride)
    return (tuple(lengths), tuple(steps)) if lengths else ((1,), (1,))


def broadcast_shapes(*shapes: Shape) -> Shape:
    if shapes and shapes.count(shapes[0]) == len(shapes):
        return tuple(shapes[0])
    result = [1] * max(map(len, shapes), default=0)
    for shape in shapes:
        for dim, size in enumerate(shape, len(result) - len(shape)):
            if result[dim] == 1:
                result[dim] = size
            elif size != 1 and size != result[dim]:
                raise RuntimeError(
                    f"The size of tensor a ({result[dim]}) must match the size of tensor b "
                    f"({size}) at non-singleton dimension {dim}"
                )
    return tuple(result)


def broadcast_strides(layout: Layout, shape: Shape) -> Shape:
    if layout.shape == shape:
        return layout.strides
    added = len(shape) - layout.ndim
    pairs = zip(layout.shape, layout.strides, shape[added:], strict=True)
    return (0,) * added + tuple(stride if size == full else 0 for size, stride, full in pairs)


def memory_order(shape: Shape, operands: Sequence[Shape]) -> Shape:
    """Dimensions from outermost to innermost. The first operand with an opinion decides."""

    def compare(inner: int, outer: int) -> int:
        for strides in operands:
            first, second = abs(strides[inner]), abs(strides[outer])
            if first and second:
                if first != second:
                    return first - second
                if shape[inner] > shape[outer]:
                    return 1
        return 0

    order = list(reversed(range(len(shape))))
    for start in range(1, len(order)):
        moving = start
        for other in reversed(range(start)):
            verdict = compare(order[other], order[moving])
            if verdict < 0:
                break
            if verdict > 0:
                order[other], order[moving] = order[moving], order[other]
                moving = other
    return tuple(reversed(order))


def reach(shape: Shape, strides: Shape) -> tuple[int, int]:
    """The lowest and highest element touched, relative to the first."""
    moves = [(size - 1) * stride for size, stride in zip(shape, strides, strict=True)]
    return sum(move for move in moves if move < 0), sum(move for move in moves if move > 0)


def repeats_elements(layout: Layout) -> bool:
    pairs = zip(layout.shape, layout.strides, strict=True)
    return layout.size > 0 and any(size > 1 and not stride for size, stride in pairs)


def is_dense(layout: Layout) -> bool:
    """Contiguous in some order of the dimensions."""
    if layout.contiguous:
        return True
    strides, shape = zip(*sorted(zip(layout.strides, layout.shape, strict=True))[::-1], strict=True)
    return collapse(shape, strides) == ((layout.size,), (1,))
