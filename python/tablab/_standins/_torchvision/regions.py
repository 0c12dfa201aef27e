"""Pooling of regions of interest.

A bin of a region reads the same columns in each of its rows. So NumPy works out the rows and the
columns apart, with torchvision's rounding, and the input's device gathers their pairs.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._standins._torchvision.boxes import widened
from tablab.torch._tensor import Tensor

_Floats = NDArray[np.floating]
# How many values are gathered at once, unless one region has more.
_CHUNK = 1 << 24


class _Taps(NamedTuple):
    """What each bin reads along one axis, as (regions, bins, taps)."""

    positions: NDArray[np.int32]
    weights: _Floats


# From the regions' starts and ends, the number of bins, and the input's size along that axis.
_Rule = Callable[[_Floats, _Floats, int, int], _Taps]


def _samples(
    start: _Floats, end: _Floats, bins: int, size: int, *, ratio: int, aligned: bool
) -> _Taps:
    """The mean of evenly spaced samples, each between two pixels."""
    if aligned:
        start, end = start - 0.5, end - 0.5
    step = ((end - start if aligned else np.maximum(end - start, 1)) / bins)[:, None, None]
    counts = np.full_like(step, ratio) if ratio > 0 else np.ceil(step)
    ranks = np.arange(max(counts.max(initial=1), 1), dtype=step.dtype)
    divisor = np.maximum(counts, 1)
    # Regions with fewer samples repeat their last, with no weight.
    within = (np.minimum(ranks, divisor - 1) + 0.5) * step / divisor
    place = start[:, None, None] + np.arange(bins, dtype=step.dtype)[:, None] * step + within
    share = ((place >= -1) & (place <= size) & (ranks < counts)) / divisor
    place = place.clip(0, size - 1)
    low = np.floor(place)
    positions = np.concatenate([low, np.minimum(low + 1, size - 1)], -1)
    weights = np.concatenate([(1 - (place - low)) * share, (place - low) * share], -1)
    return _Taps(positions.astype(np.int32), weights)


def _pixels(start: _Floats, end: _Floats, bins: int, size: int, *, has_end: bool) -> _Taps:
    """The mean of the whole pixels that a bin touches."""
    start, end = (np.trunc(edge + np.copysign(0.5, edge))[:, None, None] for edge in (start, end))
    step = np.maximum(end - start + has_end, 1) / bins
    ranks = np.arange(bins, dtype=step.dtype)[:, None]
    limit = size if has_end else size - 1
    first = (np.floor(ranks * step) + start).clip(0, limit)
    stop = (np.ceil((ranks + 1) * step) + start).clip(0, limit)
    positions = first + np.arange((stop - first).max(initial=1), dtype=step.dtype)
    weights = (positions < stop) / np.maximum(stop - first, 1)
    return _Taps(np.minimum(positions, stop - 1).clip(0).astype(np.int32), weights)


def _regions(input: Tensor, rois: Tensor) -> _Floats:
    if input.dim() != 4:
        raise RuntimeError(f"input must have shape (N, C, H, W), but got {tuple(input.shape)}")
    if not input.is_floating_point() or not rois.is_floating_point():
        raise RuntimeError(f"input and rois must be floats, but got {input.dtype} and {rois.dtype}")
    if input.device != rois.device:
        raise RuntimeError(f"input is on {input.device}, but rois is on {rois.device}")
    regions: _Floats = rois.detach().cpu().to(widened(input[:0]).dtype).numpy()
    if not np.isfinite(regions).all():
        raise RuntimeError("rois must be finite")
    if ((regions[:, 0] < 0) | (regions[:, 0] >= len(input))).any():
        raise RuntimeError(f"rois name an image that is not among the {len(input)} of the input")
    return regions


def _chunks(regions: _Floats, bins: tuple[int, int], channels: int, ratio: int) -> Iterator[slice]:
    """Runs of regions that are gathered together. There is one even for no regions."""
    sides = np.abs(regions[:, [4, 3]] - regions[:, [2, 1]]) / bins + 1
    taps = ratio**2 if ratio > 0 else int(sides.max(0, initial=1).prod())
    count = max(_CHUNK // max(4 * taps * bins[0] * bins[1] * channels, 1), 1)
    return (slice(start, start + count) for start in range(0, max(len(regions), 1), count))


def _weighted_sum(values: Tensor, weights: Tensor) -> Tensor:
    return (values * weights).sum(3)


def _largest(values: Tensor, weights: Tensor) -> Tensor:
    return values.max(3).values.where(weights[:, :, :, 0] > 0, 0)


def _pool(
    input: Tensor,
    rois: Tensor,
    scale: float,
    bins: tuple[int, int],
    rule: _Rule,
    reduce: Callable[[Tensor, Tensor], Tensor] = _weighted_sum,
    ratio: int = 0,
    by_position: bool = False,
) -> Tensor:
    """With `by_position` each bin has channels of its own."""
    regions = _regions(input, rois)
    regions = np.hstack([regions[:, :1], regions[:, 1:] * regions.dtype.type(scale)])
    count, channels, height, width = input.shape
    planes = bins[0] * bins[1] if by_position else 1
    if channels % planes:
        raise RuntimeError("input channels must be a multiple of pooling height * pooling width")
    channels //= planes
    # A row for each pixel, so that a tap reads its channels side by side.
    table = widened(input).reshape(count, channels, planes * height * width).transpose(1, 2)
    table = table.reshape(count * planes * height * width, channels).contiguous()
    plane = np.arange(planes, dtype=np.int32).reshape(bins if by_position else (1, 1))
    parts = []
    for chunk in _chunks(regions, bins, channels, ratio):
        image, left, top, right, bottom = regions[chunk].T
        rows, columns = rule(top, bottom, bins[0], height), rule(left, right, bins[1], width)
        origin = (image.astype(np.int32)[:, None, None] * planes + plane) * (height * width)
        origins, lines, row_weights, offsets, column_weights = (
            torch.from_numpy(array).to(input.device)
            for array in (
                origin[..., None, None],
                *(array[:, :, None, :, None] for array in rows),
                *(array[:, None, :, None, :] for array in columns),
            )
        )
        index = (origins + lines * width + offsets).flatten(3)
        values = table.index_select(0, index.flatten()).view(*index.shape, channels)
        parts.append(reduce(values, (row_weights * column_weights).flatten(3)[..., None]))
    return torch.cat(parts).permute(0, 3, 1, 2).contiguous().to(input.dtype)


def roi_align(
    input: Tensor, rois: Tensor, scale: float, height: int, width: int, ratio: int, aligned: bool
) -> Tensor:
    rule = partial(_samples, ratio=ratio, aligned=aligned)
    return _pool(input, rois, scale, (height, width), rule, ratio=ratio)


# The second result of these three serves only torchvision's compiled backward pass.
def ps_roi_align(
    input: Tensor, rois: Tensor, scale: float, height: int, width: int, ratio: int
) -> tuple[Tensor, None]:
    rule = partial(_samples, ratio=ratio, aligned=True)
    return _pool(input, rois, scale, (height, width), rule, ratio=ratio, by_position=True), None


def roi_pool(
    input: Tensor, rois: Tensor, scale: float, height: int, width: int
) -> tuple[Tensor, None]:
    rule = partial(_pixels, has_end=True)
    return _pool(input, rois, scale, (height, width), rule, _largest), None


def ps_roi_pool(
    input: Tensor, rois: Tensor, scale: float, height: int, width: int
) -> tuple[Tensor, None]:
    rule = partial(_pixels, has_end=False)
    return _pool(input, rois, scale, (height, width), rule, by_position=True), None
