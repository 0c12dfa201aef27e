"""Resizing, one axis at a time: each output is a weighted sum of a few inputs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._algorithms.primitives import along
from tablab._engine.band import Band
from tablab.torch._facade import one_op, shown_as
from tablab.torch._ops import neural
from tablab.torch._tensor import Tensor, widened
from tablab.torch.nn.functional._arguments import table
from tablab.torch.nn.functional._pooling import adaptive_avg_pool

__all__ = ["interpolate", "upsample", "upsample_bilinear", "upsample_nearest"]

_RANK_OF_MODE = {"linear": 1, "bilinear": 2, "bicubic": 2, "lanczos": 2, "trilinear": 3}
_MODES = ("nearest", "nearest-exact", "area", *_RANK_OF_MODE)


def cubic_weights(fraction: Any) -> list[Any]:
    """Keys' weights (a = -0.75) for the samples at -1, 0, 1 and 2, as arrays or tensors."""
    return [
        _cubic_far(fraction + 1),
        _cubic_near(fraction),
        _cubic_near(1 - fraction),
        _cubic_far(2 - fraction),
    ]


def _cubic_near(x: Any, a: float = -0.75) -> Any:
    return ((a + 2) * x - (a + 3)) * x * x + 1


def _cubic_far(x: Any, a: float = -0.75) -> Any:
    return ((a * x - 5 * a) * x + 8 * a) * x - 4 * a


def _filter(mode: str, x: np.ndarray) -> Any:
    """The antialiasing filters, which are Pillow's."""
    if mode == "bilinear":
        return np.maximum(1 - x, 0)
    if mode == "bicubic":
        return np.where(x < 1, _cubic_near(x, -0.5), np.where(x < 2, _cubic_far(x, -0.5), 0))
    return np.where(x < 3, np.sinc(x) * np.sinc(x / 3), 0)


def _antialiased_taps(mode: str, size: int, count: int, step: Any) -> tuple[Any, Any]:
    stretch = max(step, 1)
    radius = {"bilinear": 1, "bicubic": 2, "lanczos": 3}[mode] * stretch
    centres = (np.arange(count, dtype=step.dtype) + 0.5) * step
    first = np.maximum((centres - radius + 0.5).astype(np.int64), 0)
    positions = first + np.arange(2 * math.ceil(radius) + 1)[:, None]
    weights = _filter(mode, np.abs(positions - centres + 0.5) / stretch) * (positions < size)
    return positions, weights / weights.sum(0)


def _taps(mode: str, count: int, step: Any, align_corners: bool) -> tuple[Any, Any]:
    outputs = np.arange(count, dtype=np.float64)
    source = (outputs * step if align_corners else (outputs + 0.5) * step - 0.5).astype(step.dtype)
    if mode != "bicubic":
        source = np.maximum(source, 0)
    base = np.floor(source)
    fraction = source - base
    if mode == "bicubic":
        return base.astype(np.int64) + np.arange(-1, 3)[:, None], np.stack(cubic_weights(fraction))
    return base.astype(np.int64) + np.arange(2)[:, None], np.stack([1 - fraction, fraction])


@lru_cache(64, typed=True)
def _band(
    mode: str, size: int, count: int, step: Any, align_corners: bool, antialias: bool
) -> Band:
    if antialias:
        positions, weights = _antialiased_taps(mode, size, count, step)
    else:
        positions, weights = _taps(mode, count, step, align_corners)
    return Band(size, positions[0], positions[-1] + 1, weights)


def _resize(input: Tensor, dim: int, band: Band, is_bytes: bool) -> Tensor:
    if band.suits(input._layout):
        return neural.band_sums(input, dim, band)
    positions = band.starts + np.arange(band.widest)[:, None]
    return (_resample_bytes if is_bytes else _resample)(input, dim, positions, band.weights)


def _resample(input: Tensor, dim: int, positions: Any, weights: Any) -> Tensor:
    indices = table(positions.clip(0, input.shape[dim] - 1).ravel(), input)
    terms = input.index_select(dim, indices) * along(table(weights.ravel(), input), dim, input.ndim)
    return terms.unflatten(dim, positions.shape).sum(dim)


def _resample_bytes(input: Tensor, dim: int, positions: Any, weights: Any) -> Tensor:
    """PyTorch rounds the weights to 16 bits, after it has merged those beyond an edge."""
    positions, weights = positions.clip(0, input.shape[dim] - 1), weights.copy()
    for tap in range(1, len(positions)):
        is_repeated = positions[tap] == positions[tap - 1]
        weights[tap] += weights[tap - 1] * is_repeated
        weights[tap - 1] *= ~is_repeated
    bits = next((n for n in range(22) if int(0.5 + weights.max() * 2 ** (n + 1)) >> 15), 22)
    whole = np.trunc(weights * 2**bits + np.copysign(0.5, weights))
    total = _resample(input.int(), dim, positions, whole)
    return ((total + (1 << (bits - 1))) >> bits).clamp(0, 255)


def _nearest(input: Tensor, counts: list[int], scales: list[Any], exact: bool) -> Tensor:
    sizes = input.shape[2:]
    axes = list(zip(sizes, counts, scales, strict=True))
    if all(count % size == 0 and scale in (None, count // size) for size, count, scale in axes):
        if tuple(counts) == tuple(sizes):
            return input.clone()
        spaced = input.reshape(*input.shape[:2], *(n for size in sizes for n in (size, 1)))
        repeats = [n for size, count, _ in axes for n in (size, count // size)]
        return spaced.expand(-1, -1, *repeats).contiguous().reshape(*input.shape[:2], *counts)
    for dim, (size, count, scale) in enumerate(axes, 2):
        # PyTorch picks the source in float32, which decides the ties.
        step = np.float32(1 / scale if scale else size / count)
        sources = (np.arange(count, dtype=np.float32) + (0.5 if exact else 0)) * step
        input = input.index_select(
            dim, table(np.minimum(sources.astype(np.int64), size - 1), input)
        )
    return input


def _output_sizes(input: Tensor, size: Any, scale_factor: Any) -> tuple[list[int], list[Any]]:
    if (size is None) == (scale_factor is None):
        raise ValueError("exactly one of size or scale_factor should be defined")
    rank = input.ndim - 2
    given = scale_factor if size is None else size
    values = list(given) if isinstance(given, (list, tuple)) else [given] * rank
    if len(values) != rank:
        raise ValueError(
            "Input and output must have the same number of spatial dimensions, but got input with "
            f"spatial dimensions of {list(input.shape[2:])} and a size or scale_factor of {given}."
        )
    if size is None:
        scales = [float(value) for value in values]
        return [
            math.floor(n * scale) for n, scale in zip(input.shape[2:], scales, strict=True)
        ], scales
    if any(isinstance(value, float) for value in values):
        raise TypeError(f"expected size to be an int or a tuple of ints, but got {size}")
    return [int(value) for value in values], [None] * rank


@one_op()
def interpolate(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize the spatial axes of a (batch, channels, ...) tensor."""
    rank = input.ndim - 2
    if mode not in _MODES or not 1 <= rank <= 3 or _RANK_OF_MODE.get(mode, rank) != rank:
        raise NotImplementedError(f"Got {input.ndim}D input, which mode {mode!r} does not support")
    if align_corners is not None and mode not in _RANK_OF_MODE:
        raise ValueError(
            "align_corners option can only be set with the interpolating modes: "
            "linear | bilinear | bicubic | trilinear"
        )
    if (antialias and _RANK_OF_MODE.get(mode) != 2) or (mode == "lanczos" and not antialias):
        raise ValueError(
            "antialias is for the bilinear, bicubic and lanczos modes, and lanczos needs it"
        )
    if recompute_scale_factor and size is not None:
        raise ValueError("recompute_scale_factor is not meaningful with an explicit size.")
    counts, scales = _output_sizes(input, size, scale_factor)
    if min(counts) <= 0 or 0 in input.shape[2:]:
        raise RuntimeError(
            "Input and output sizes should be greater than 0, "
            f"but got {list(input.shape[2:])} and {counts}"
        )
    if recompute_scale_factor:
        scales = [None] * rank
    if mode == "area":
        return adaptive_avg_pool(rank, input, counts)
    if mode.startswith("nearest"):
        result = _nearest(input, counts, scales, mode == "nearest-exact")
    else:
        result = filtered(input, counts, scales, mode, align_corners, antialias)
    kind = mode.title().replace("-", "")
    return shown_as(f"Upsample{kind}{rank}D{'Aa' * antialias}Backward0", result, input)


def filtered(
    input: Tensor,
    counts: Sequence[int],
    scales: Sequence[float | None],
    mode: str,
    align_corners: bool | None,
    antialias: bool,
) -> Tensor:
    """Resizes by one of the modes that weigh neighbours."""
    is_bytes = input.dtype is torch.uint8
    if not (is_bytes or input.is_floating_point()):
        raise NotImplementedError(f'"upsample_{mode}" is not implemented for {input.dtype}')
    result = input if is_bytes else widened(input)
    real = np.float64 if is_bytes or input.dtype is torch.float64 else np.float32
    for dim in range(input.ndim - 1, 1, -1):
        length, count, scale = input.shape[dim], counts[dim - 2], scales[dim - 2]
        if length == count and (mode != "bicubic" or antialias or scale in (None, 1)):
            continue
        if align_corners:
            step = real((length - 1) / (count - 1) if count > 1 else 0)
        else:
            step = real(1 / scale if scale else length / count)
        band = _band(mode, length, count, step, bool(align_corners), bool(antialias))
        result = _resize(result, dim, band, is_bytes)
    return input.clone() if result is input else result.to(input.dtype)


def upsample(
    input: Tensor,
    size: Any = None,
    scale_factor: Any = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """The older name of `interpolate`."""
    return interpolate(input, size, scale_factor, mode, align_corners)


def upsample_nearest(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """`interpolate` in nearest mode."""
    return interpolate(input, size, scale_factor)


def upsample_bilinear(input: Tensor, size: Any = None, scale_factor: Any = None) -> Tensor:
    """`interpolate` in bilinear mode with aligned corners."""
    return interpolate(input, size, scale_factor, "bilinear", align_corners=True)
