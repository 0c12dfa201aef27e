"""Pooling, written once for any number of spatial axes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._algorithms.primitives import along
from tablab._engine.band import Band
from tablab.torch._facade import one_op, shown_as
from tablab.torch._ops import neural
from tablab.torch._ops.windows import max_pool as max_pool_of_batch
from tablab.torch._tensor import Tensor, widened
from tablab.torch.nn.functional._arguments import is_batched, per_axis, table, with_rank
from tablab.torch.nn.functional._padding import pad

__all__ = [
    "adaptive_avg_pool1d",
    "adaptive_avg_pool2d",
    "adaptive_avg_pool3d",
    "adaptive_max_pool1d",
    "adaptive_max_pool2d",
    "adaptive_max_pool3d",
    "avg_pool1d",
    "avg_pool2d",
    "avg_pool3d",
    "fractional_max_pool2d",
    "fractional_max_pool3d",
    "lp_pool1d",
    "lp_pool2d",
    "lp_pool3d",
    "max_pool1d",
    "max_pool2d",
    "max_pool3d",
    "max_unpool1d",
    "max_unpool2d",
    "max_unpool3d",
]

Axes = tuple[int, ...]


def _window(rank: int, kernel_size: Any, stride: Any, padding: Any) -> tuple[Axes, Axes, Axes]:
    kernel = per_axis(kernel_size, rank, "kernel_size")
    unset = stride is None or stride in ((), [])
    steps = kernel if unset else per_axis(stride, rank, "stride")
    if min(kernel) <= 0 or min(steps) <= 0:
        raise RuntimeError(
            f"kernel size and stride should be greater than zero, but got {kernel} and {steps}"
        )
    return kernel, steps, per_axis(padding, rank, "padding")


def _check_padding(padding: Axes, kernel: Axes, dilation: Axes) -> None:
    for side, size, step in zip(padding, kernel, dilation, strict=True):
        if not 0 <= side <= ((size - 1) * step + 1) // 2:
            raise RuntimeError(
                "pad should be non-negative and at most half of effective kernel size, but got "
                f"pad={side}, kernel_size={size} and dilation={step}"
            )


def _shown(kind: str, rank: int, result: Tensor, input: Tensor) -> Tensor:
    """PyTorch pools a sequence as an image of one row."""
    return shown_as(f"{kind}{rank}DBackward0" if rank > 1 else "SqueezeBackward1", result, input)


def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    dilation: Any = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The maximum of each window, and optionally where it was."""
    batched = is_batched(input, rank, "max_pool")
    kernel, stride, padding = _window(rank, kernel_size, stride, padding)
    dilation = per_axis(dilation, rank, "dilation")
    _check_padding(padding, kernel, dilation)
    batch = input if batched else input.unsqueeze(0)
    values, indices = max_pool_of_batch(batch, kernel, stride, padding, dilation, ceil_mode)
    if rank == 1:
        _shown("MaxPool", rank, values, batch)
    if not batched:
        values, indices = values.squeeze(0), indices.squeeze(0)
    return (values, indices) if return_indices else values


def _window_count(size: int, kernel: int, stride: int, padding: int, ceil_mode: bool) -> int:
    count = (size + 2 * padding - kernel + (stride - 1 if ceil_mode else 0)) // stride + 1
    if ceil_mode and (count - 1) * stride >= size + padding:
        count -= 1
    if count < 1:
        raise RuntimeError(
            f"Output size is too small for an input size of {size} and a kernel of {kernel}"
        )
    return count


def _tile_means(input: Tensor, counts: Sequence[int]) -> Tensor:
    """The means of equal tiles that cover the last axes exactly."""
    rank = len(counts)
    if all(count == 1 for count in counts):
        return input.mean(tuple(range(-rank, 0)), keepdim=True)
    shape = list(input.shape[:-rank])
    for size, count in zip(input.shape[-rank:], counts, strict=True):
        shape += (count, size // count)
    return input.reshape(shape).mean(tuple(range(1 - 2 * rank, 0, 2)))


@lru_cache(64)
def _sliding_band(count: int, size: int, width: int, step: int, side: int) -> Band:
    starts = np.arange(count) * step - side
    return Band(size, starts.clip(0, size), (starts + width).clip(0, size))


def _window_sums(
    input: Tensor, dim: int, count: int, size: int, width: int, step: int, side: int
) -> Tensor:
    band = _sliding_band(count, size, width, step, side)
    if band.suits(input._layout):
        return neural.band_sums(input, dim, band)
    after = max((count - 1) * step + width - side - size, 0)
    if side or after:
        input = pad(input, [0, 0] * (input.ndim - 1 - dim) + [side, after])
    return input.unfold(dim, width, step).sum(-1)


@lru_cache(64)
def _windows(
    axes: tuple[tuple[int, int, int, int], ...], ceil_mode: bool, counts_padding: bool
) -> tuple[list[int], bool, int | NDArray[np.float64]]:
    """Their counts, whether they tile the input, and their areas: one number if all are equal."""
    counts = [_window_count(*axis, ceil_mode) for axis in axes]
    if all(size % width == 0 and width == step and not side for size, width, step, side in axes):
        return counts, True, math.prod(width for _, width, _, _ in axes)
    areas = np.ones(())
    for (size, width, step, side), count in zip(axes, counts, strict=True):
        starts = np.arange(count) * step - side
        margin = side if counts_padding else 0
        areas = areas[..., None] * (
            np.minimum(starts + width, size + margin) - np.maximum(starts, -margin)
        )
    return counts, False, int(areas.max()) if areas.min() == areas.max() else areas


def avg_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window."""
    is_batched(input, rank, "avg_pool")
    kernel, stride, padding = _window(rank, kernel_size, stride, padding)
    _check_padding(padding, kernel, (1,) * rank)
    if divisor_override == 0:
        raise RuntimeError("divisor must be not zero")
    axes = tuple(zip(input.shape[-rank:], kernel, stride, padding, strict=True))
    counts, tiled, areas = _windows(axes, bool(ceil_mode), bool(count_include_pad))
    if tiled and divisor_override is None and input.is_floating_point():
        return _shown("AvgPool", rank, _tile_means(input, counts), input)
    totals = widened(input)
    for dim, (axis, count) in enumerate(zip(axes, counts, strict=True), input.ndim - rank):
        totals = _window_sums(totals, dim, count, *axis)
    divisor = divisor_override or (areas if isinstance(areas, int) else table(areas, totals))
    rounding = None if input.is_floating_point() else "trunc"
    means = totals.div(divisor, rounding_mode=rounding)
    return _shown("AvgPool", rank, means.to(input.dtype), input)


def lp_pool(
    rank: int,
    input: Tensor,
    norm_type: float,
    kernel_size: Any,
    stride: Any = None,
    ceil_mode: bool = False,
) -> Tensor:
    """The p-norm of each window."""
    if norm_type == 0:
        raise ValueError("norm_type must be a non-zero value")
    if math.isinf(norm_type):
        sign = math.copysign(1, norm_type)
        extreme: Tensor = max_pool(
            rank, input.abs() * sign, kernel_size, stride, 0, 1, ceil_mode, False
        )
        return extreme * sign
    means = avg_pool(rank, input.pow(norm_type), kernel_size, stride, 0, ceil_mode, True, None)
    volume = math.prod(per_axis(kernel_size, rank, "kernel_size"))
    # An all-zero window gets a zero gradient, where the root's own would be infinite.
    return (means.masked_fill(means == 0, 0) * volume).pow(1 / norm_type)


def _adaptive_counts(rank: int, input: Tensor, output_size: Any, name: str) -> list[int]:
    if input.ndim < rank or (name == "adaptive_max_pool" or rank == 1):
        is_batched(input, rank, name)
    sizes = input.shape[-rank:]
    if isinstance(output_size, (list, tuple)) and len(output_size) == rank:
        output_size = [size if n is None else n for size, n in zip(sizes, output_size, strict=True)]
    counts = list(per_axis(output_size, rank, "output_size"))
    if min(counts) < 0 or 0 in sizes:
        raise RuntimeError(
            f"{name}{rank}d cannot pool an input of size {list(input.shape)} to {counts}"
        )
    return counts


@lru_cache(64)
def _adaptive_band(size: int, count: int) -> Band:
    starts = np.arange(count, dtype=np.int64) * size // max(count, 1)
    stops = -(-np.arange(1, count + 1, dtype=np.int64) * size // max(count, 1))
    return Band(size, starts, stops)


def _adaptive_windows(size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each window's positions, the last repeated to fill the widest, and which of them are real."""
    band = _adaptive_band(size, count)
    positions = band.starts[:, None] + np.arange(max(band.widest, 1))
    return np.minimum(positions, band.stops[:, None] - 1), positions < band.stops[:, None]


def adaptive_avg_pool(rank: int, input: Tensor, output_size: Any) -> Tensor:
    """Average down to a given size."""
    counts = _adaptive_counts(rank, input, output_size, "adaptive_avg_pool")
    if counts == [1] * rank:
        return _tile_means(input, counts)
    axes = zip(input.shape[-rank:], counts, strict=True)
    if all(count and size % count == 0 for size, count in axes):
        return _shown("AdaptiveAvgPool", rank, _tile_means(input, counts), input)
    result = widened(input)
    for dim, count in enumerate(counts, input.ndim - rank):
        band = _adaptive_band(input.shape[dim], count)
        if band.suits(result._layout):
            totals = neural.band_sums(result, dim, band)
        else:
            positions, real = _adaptive_windows(input.shape[dim], count)
            windows = result.index_select(dim, table(positions.ravel(), input))
            windows = windows.masked_fill(along(table(~real.ravel(), input), dim, input.ndim), 0)
            totals = windows.unflatten(dim, positions.shape).sum(dim + 1)
        widths = (band.stops - band.starts).astype(float)
        result = totals / along(table(widths, totals), dim, input.ndim)
    return _shown("AdaptiveAvgPool", rank, result.to(input.dtype), input)


def _max_of_windows(input: Tensor, windows: Sequence[Tensor]) -> tuple[Tensor, Tensor]:
    """Pool by explicit positions: for each axis, a (..., outputs, window) tensor of them."""
    rank = len(windows)
    flat: Any = 0
    for axis, positions in enumerate(windows):
        shape = [1] * (2 * rank)
        shape[axis], shape[rank + axis] = positions.shape[-2:]
        flat = flat * input.shape[axis - rank] + positions.reshape(*positions.shape[:-2], *shape)
    leading = input.shape[:-rank]
    flat = flat.flatten(-rank)
    flat = flat.expand(*leading, *flat.shape[-rank - 1 :])
    candidates = input.flatten(-rank).gather(-1, flat.flatten(len(leading))).reshape(flat.shape)
    values, best = candidates.max(-1)
    return values, flat.gather(-1, best.unsqueeze(-1)).squeeze(-1)


def adaptive_max_pool(
    rank: int, input: Tensor, output_size: Any, return_indices: bool = False
) -> Any:
    """Max-pool down to a given size."""
    counts = _adaptive_counts(rank, input, output_size, "adaptive_max_pool")
    axes = list(zip(input.shape[-rank:], counts, strict=True))
    if all(count and size % count == 0 for size, count in axes):
        kernel = [size // count for size, count in axes]
        result = max_pool(rank, input, kernel, None, 0, 1, False, True)
    else:
        windows = [table(_adaptive_windows(*axis)[0], input) for axis in axes]
        result = _max_of_windows(input, windows)
    _shown("AdaptiveMaxPool", rank, result[0], input)
    return result if return_indices else result[0]


def fractional_max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Any,
    output_size: Any = None,
    output_ratio: Any = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """Max-pool with randomly spaced windows."""
    batched = is_batched(input, rank, "fractional_max_pool")
    sizes = input.shape[-rank:]
    if output_size is None:
        if output_ratio is None:
            raise ValueError(
                f"fractional_max_pool{rank}d requires specifying either an output_size or an "
                "output_ratio"
            )
        ratios = output_ratio if isinstance(output_ratio, (list, tuple)) else (output_ratio,) * rank
        output_size = [int(size * ratio) for size, ratio in zip(sizes, ratios, strict=True)]
    samples = _random_samples
    if samples is None:
        shape = (input.shape[0] if batched else 1, input.shape[-rank - 1], rank)
        samples = torch.rand(shape, dtype=input.dtype, device=input.device)
    # PyTorch lists the samples as (width, height) for images, but in axis order for volumes.
    offsets = (samples if batched else samples[0]).detach().unbind(-1)
    offsets = offsets[::-1] if rank == 2 else offsets
    kernel = per_axis(kernel_size, rank, "kernel_size")
    counts = per_axis(output_size, rank, "output_size")
    windows = []
    for size, width, count, offset in zip(sizes, kernel, counts, offsets, strict=True):
        if count + width - 1 > size:
            raise RuntimeError(
                f"fractional_max_pool{rank}d: pool size {width} too large relative to input size "
                f"{size}"
            )
        spacing = (size - width) / max(count - 1, 1)
        steps = torch.arange(count, device=input.device)
        shift = offset.unsqueeze(-1)
        starts = ((steps + shift) * spacing).long() - (shift * spacing).long()
        starts = starts.masked_fill(steps == count - 1, size - width)
        windows.append(starts.unsqueeze(-1) + torch.arange(width, device=input.device))
    result = _max_of_windows(input, windows)
    return result if return_indices else result[0]


def max_unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima from max-pooling back in their places, with zeros between."""
    is_batched(input, rank, "max_unpool")
    if indices.shape != input.shape:
        raise RuntimeError(
            f"Expected shape of indices to be: {list(input.shape)} but got: {list(indices.shape)}"
        )
    kernel, stride, padding = _window(rank, kernel_size, stride, padding)
    axes = zip(input.shape[-rank:], kernel, stride, padding, strict=True)
    sizes = [(count - 1) * step + width - 2 * side for count, width, step, side in axes]
    if output_size is not None:
        wanted = list(output_size[-rank:])
        if len(output_size) not in (rank, rank + 2) or any(
            abs(size - default) >= step
            for size, default, step in zip(wanted, sizes, stride, strict=True)
        ):
            raise ValueError(
                f"invalid output_size {output_size}: it must be within one stride of {sizes}"
            )
        sizes = wanted
    leading = input.shape[:-rank]
    canvas = input.new_zeros((*leading, math.prod(sizes)))
    return canvas.scatter(-1, indices.flatten(-rank), input.flatten(-rank)).reshape(
        *leading, *sizes
    )


adaptive_avg_pool1d = with_rank(adaptive_avg_pool, 1)
adaptive_avg_pool2d = with_rank(adaptive_avg_pool, 2)
adaptive_avg_pool3d = with_rank(adaptive_avg_pool, 3)
adaptive_max_pool1d = with_rank(adaptive_max_pool, 1)
adaptive_max_pool2d = with_rank(adaptive_max_pool, 2)
adaptive_max_pool3d = with_rank(adaptive_max_pool, 3)
avg_pool1d = with_rank(avg_pool, 1)
avg_pool2d = one_op()(with_rank(avg_pool, 2))
avg_pool3d = one_op()(with_rank(avg_pool, 3))
fractional_max_pool2d = with_rank(fractional_max_pool, 2)
fractional_max_pool3d = with_rank(fractional_max_pool, 3)
lp_pool1d = with_rank(lp_pool, 1)
lp_pool2d = with_rank(lp_pool, 2)
lp_pool3d = with_rank(lp_pool, 3)
max_pool1d = with_rank(max_pool, 1)
max_pool2d = with_rank(max_pool, 2)
max_pool3d = with_rank(max_pool, 3)
max_unpool1d = with_rank(max_unpool, 1)
max_unpool2d = with_rank(max_unpool, 2)
max_unpool3d = with_rank(max_unpool, 3)
