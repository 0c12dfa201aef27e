"""Joining, rolling and padding."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._algorithms import rearranging
from tablab._algorithms.numpy_api.primitives import (
    Axes,
    N,
    NoFormError,
    NumpyPrimitives,
    by_name,
    with_rank,
)


def hstack(ops: NumpyPrimitives[N], tup: Iterable[object]) -> N:
    parts = [with_rank(ops.asarray(each), 1) for each in tup]
    return ops.concat(parts, int(any(part.ndim > 1 for part in parts)))


def vstack(ops: NumpyPrimitives[N], tup: Iterable[object]) -> N:
    return ops.concat([with_rank(ops.asarray(each), 2) for each in tup], 0)


def dstack(ops: NumpyPrimitives[N], tup: Iterable[object]) -> N:
    parts = [with_rank(ops.asarray(each), 2) for each in tup]
    return ops.concat([part[..., None] if part.ndim == 2 else part for part in parts], 2)


def column_stack(ops: NumpyPrimitives[N], tup: Iterable[object]) -> N:
    parts = map(ops.asarray, tup)
    return ops.concat([part.reshape((-1, 1)) if part.ndim < 2 else part for part in parts], 1)


def append(ops: NumpyPrimitives[N], arr: object, values: object, axis: int | None = None) -> N:
    parts = [ops.asarray(arr), ops.asarray(values)]
    return ops.concat([part.ravel() for part in parts] if axis is None else parts, axis or 0)


def block(ops: NumpyPrimitives[N], arrays: object) -> N:
    """The innermost lists are joined along the last axis, and so on outward."""

    def joined(item: object) -> tuple[N, int]:
        if isinstance(item, tuple):
            raise TypeError("np.block takes lists to arrange blocks, and no tuples")
        if not isinstance(item, list):
            return ops.asarray(item), 0
        parts, depths = zip(*map(joined, item), strict=True) if item else ((), ())
        if len(set(depths)) != 1:
            raise ValueError("np.block needs lists that are not empty, and all of one depth")
        depth = depths[0] + 1
        rank = max(depth, *(part.ndim for part in parts))
        return ops.concat([with_rank(part, rank) for part in parts], rank - depth), depth

    result, depth = joined(arrays)
    return result if depth else result.copy()


def meshgrid(
    ops: NumpyPrimitives[N],
    *xi: object,
    copy: bool = True,
    sparse: bool = False,
    indexing: str = "xy",
) -> tuple[N, ...]:
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    grids = rearranging.meshgrid(ops, [ops.asarray(x) for x in xi], indexing == "xy", sparse)
    return tuple(grid.copy() for grid in grids) if copy else grids


def roll(ops: NumpyPrimitives[N], a: object, shift: object, axis: Axes = None) -> N:
    source = ops.asarray(a)
    pairs = list(np.broadcast(np.asarray(shift), 0 if axis is None else axis))
    axes = None if axis is None else [normalize_axis_index(each, source.ndim) for _, each in pairs]
    result = rearranging.roll(ops, source, [int(each) for each, _ in pairs], axes)
    return result.copy() if result is source else result


def _shift_halves(sign: int, ops: NumpyPrimitives[N], x: object, axes: Axes) -> N:
    a = ops.asarray(x)
    rolled = range(a.ndim) if axes is None else normalize_axis_tuple(axes, a.ndim, None, True)
    return roll(ops, a, [sign * (a.shape[axis] // 2) for axis in rolled], tuple(rolled))


def fftshift(ops: NumpyPrimitives[N], x: object, axes: Axes = None) -> N:
    return _shift_halves(1, ops, x, axes)


def ifftshift(ops: NumpyPrimitives[N], x: object, axes: Axes = None) -> N:
    return _shift_halves(-1, ops, x, axes)


def pad(
    ops: NumpyPrimitives[N],
    array: object,
    pad_width: Any,
    mode: str = "constant",
    *,
    constant_values: Any = None,
) -> N:
    a = ops.asarray(array)
    if isinstance(pad_width, dict) or not a.ndim:
        raise NoFormError
    widths = np.broadcast_to(np.asarray(pad_width), (a.ndim, 2)).tolist()
    if not all(isinstance(width, int) for pair in widths for width in pair):
        raise TypeError("`pad_width` must be of integral type.")
    if min(map(min, widths)) < 0:
        raise ValueError("np.pad takes no negative width")
    if mode == "constant":
        return framed(ops, a, widths, 0 if constant_values is None else constant_values)
    if mode not in rearranging.PADDING_MODES or constant_values is not None:
        raise NoFormError
    result = rearranging.pad(ops, a, mode, widths)
    return result.copy() if result is a else result


def framed(ops: NumpyPrimitives[N], a: N, widths: Sequence[Sequence[int]], values: Any) -> N:
    """`values` is one number, or one for each side of each axis."""
    inside = [slice(pair[0], pair[0] + size) for size, pair in zip(a.shape, widths, strict=True)]
    shape = [run.stop + after for run, (_, after) in zip(inside, widths, strict=True)]
    is_uniform = not isinstance(values, (list, tuple)) and np.ndim(values) == 0
    result = ops.filled(shape, values if is_uniform else 0, a)
    result[tuple(inside)] = a
    if not is_uniform:
        sides = ops.filled((a.ndim, 2), values, a)
        for axis, run in enumerate(inside):
            for side, margin in enumerate((slice(run.start), slice(run.stop, None))):
                result[(*[slice(None)] * axis, margin)] = sides[axis, side]
    return result


FUNCTIONS = {
    **by_name(hstack, vstack, dstack, column_stack, append, block, meshgrid, roll, pad),
    **by_name(fftshift, ifftshift, prefix="fft."),
}
