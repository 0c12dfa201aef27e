"""Convolution in one to three dimensions, and its two gradients, all as products over windows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby, product
from math import gcd, prod
from operator import itemgetter, mul
from typing import NamedTuple

import numpy as np

from tablab._engine import elementwise, transfer, views
from tablab._engine.array import Array
from tablab._engine.contraction import contraction
from tablab._engine.dtypes import Values
from tablab._engine.factors import Side, pattern
from tablab._engine.forms import Pattern
from tablab._engine.layout import Layout, Shape, dense
from tablab._engine.matmul import choose_form, in_float32, routed
from tablab._engine.memo import memoize
from tablab._engine.precision import may_round
from tablab._engine.product_forms import Product
from tablab._engine.replays import replayed
from tablab._engine.simd import maps

# The CPU form unfolds about this much at once, which stays in the processor's cache.
_UNFOLDED_ELEMENTS = 1 << 17


class Window(NamedTuple):
    """Tap t of output o reads the input at `origin + o * stride + t * spacing`, or 0 outside it."""

    kernel: Shape
    stride: Shape
    origin: Shape
    spacing: Shape
    outputs: Shape


def correlate(images: Array, weight: Array, window: Window) -> Array:
    """[n, groups * c, ...] with [groups, o, c, taps...] gives [n, groups * o, outputs...]."""
    return _correlator(images.layout, weight.layout, window)(images, weight)


def weight_gradient(images: Array, gradient: Array, window: Window, groups: int) -> Array:
    """The gradient of `correlate` for its weight, as [groups * o, c, taps...]."""
    return _weight_grader(images.layout, gradient.layout, window, groups)(images, gradient)


def input_gradient(gradient: Array, weight: Array, window: Window, sizes: Shape) -> Array:
    """The gradient of `correlate` for images of these sizes: a transposed convolution.

    Inputs at the same phase of the stride meet the same taps, so each phase is a correlation with
    stride 1, and no time goes on the zeros that the usual form inserts. Neighbouring phases that
    read the same outputs are more channels of one correlation.
    """
    weight = views.swap(weight, 1, 2)
    groups, channels, filters = weight.layout.shape[:3]
    layout = gradient.layout
    shape = (layout.shape[0], groups * channels, *sizes)
    result = None
    if any(stride > 1 for stride in window.stride):
        result = elementwise.full(dense(shape, layout.dtype, layout.gpu), 0)
    for band, part in _bands(window, sizes):
        chosen = _sampled(weight, band.tap, band.phases, part.kernel, band.tap_step)
        count = channels * prod(band.phases)
        values = correlate(
            gradient, elementwise.reshape(chosen, (groups, count, filters, *part.kernel)), part
        )
        if result is None:
            return values
        target = _sampled(result, band.phase, band.phases, part.outputs, window.stride)
        elementwise.assign(target, elementwise.reshape(values, target.layout.shape))
    assert result is not None
    return result


class _Band(NamedTuple):
    """In each dimension, so many `phases` from the first one, whose first tap is `tap`."""

    phase: Shape
    phases: Shape
    tap: Shape
    tap_step: Shape


def _sampled(array: Array, firsts: Shape, phases: Shape, counts: Shape, steps: Shape) -> Array:
    """Evenly spaced elements of the last dimensions, with their phases after the second one."""
    shape, strides, rank = array.layout.shape, array.layout.strides, len(firsts)
    spatial = strides[-rank:]
    return views.restride(
        array,
        (*shape[:2], *phases, *shape[2:-rank], *counts),
        (*strides[:2], *spatial, *strides[2:-rank], *map(mul, spatial, steps)),
        array.offset + sum(map(mul, spatial, firsts)),
    )


@memoize
def _bands(window: Window, sizes: Shape) -> list[tuple[_Band, Window]]:
    choices = []
    for kernel, stride, origin, spacing, _, size in zip(*window, sizes, strict=True):
        step = stride // gcd(stride, spacing)
        phases: list[tuple[tuple[Shape, int, int], int, int]] = []
        for phase in range(stride):
            taps = [t for t in range(kernel) if (phase - origin - t * spacing) % stride == 0]
            if taps and (phase < size or stride == 1):
                start = (phase - origin - taps[0] * spacing) // stride
                outputs = -((phase - size) // stride)
                part = len(taps), 1, start, -step * spacing // stride, outputs
                # Along a band, the phase and its first tap both rise by one.
                phases.append(((part, phase - len(phases), phase - taps[0]), phase, taps[0]))
        options = []
        for (part, *_), members in groupby(phases, itemgetter(0)):
            (_, phase, tap), *others = members
            options.append(((phase, 1 + len(others), tap, step), part))
        choices.append(options)
    return [
        (
            _Band(*zip(*(band for band, _ in choice), strict=True)),
            Window(*zip(*(part for _, part in choice), strict=True)),
        )
        for choice in product(*choices)
    ]


def window_walk(
    sizes: Sequence[int], strides: Sequence[int], counts: Shape, steps: Shape, spatial: Shape
) -> Pattern:
    """Plain dimensions, then spatial ones, which also move one coordinate each."""
    rank = len(counts)
    vectors = [(stride, *[0] * rank) for stride in strides]
    for dim, (step, stride) in enumerate(zip(steps, spatial, strict=True)):
        vectors.append((step * stride, *(step * (other == dim) for other in range(rank))))
    kept = [pair for pair in zip((*sizes, *counts), vectors, strict=True) if pair[0] != 1]
    kept = kept or [(1, (0,) * (rank + 1))]
    return Pattern(tuple(size for size, _ in kept), tuple(vector for _, vector in kept))


def _stays_inside(window: Window, sizes: Shape) -> bool:
    return all(
        0 <= (kernel - 1) * spacing < size - (outputs - 1) * stride
        for kernel, stride, _, spacing, outputs, size in zip(*window, sizes, strict=True)
    )


def _image_side(images: Layout, window: Window, groups: int) -> Side:
    """Output pixels are its columns, and channels and taps are summed."""
    (count, channels), bounds = images.shape[:2], images.shape[2:]
    channels //= groups
    (image_stride, channel_stride), spatial = images.strides[:2], images.strides[2:]
    if not any(window.origin) and _stays_inside(window, bounds):
        pixel_steps, tap_steps = (
            map(mul, each, spatial) for each in (window.stride, window.spacing)
        )
        return Side(
            images,
            pattern([groups], [channels * channel_stride]),
            pattern([count, *window.outputs], [image_stride, *pixel_steps]),
            pattern([channels, *window.kernel], [channel_stride, *tap_steps], fixed=True),
        )
    ones = (1,) * len(bounds)
    batch = window_walk([groups], [channels * channel_stride], ones, ones, spatial)
    pixels = window_walk([count], [image_stride], window.outputs, window.stride, spatial)
    taps = window_walk([channels], [channel_stride], window.kernel, window.spacing, spatial)
    start = sum(origin * stride for origin, stride in zip(window.origin, spatial, strict=True))
    return Side(images, batch, pixels, taps._replace(fixed=True), bounds, window.origin, start)


@replayed
def _correlator(images: Layout, weight: Layout, window: Window) -> Product:
    elementwise.check_one_device([images, weight])
    groups, filters = weight.shape[:2]
    count, pixels, length = images.shape[0], prod(window.outputs), prod(weight.shape[2:])
    output = dense((count, groups * filters, *window.outputs), images.dtype, images.gpu)
    work = output.size * length if images.size else 0

    def anywhere(first: Array, second: Array) -> Array:
        return correlate(first, second, window)

    def on_host(first: Array, second: Array) -> Array:
        matrix = elementwise.working_values(second).reshape(groups, filters, length)
        result = np.empty((count, groups, filters, pixels), matrix.dtype)
        for chosen, part in _unfold(first, window, groups):
            np.matmul(matrix, part, result[chosen])
        return transfer.from_values(result.reshape(output.shape), images.dtype, images.gpu)

    form = choose_form("convolution", images, output, work, on_host)
    if form is not None:
        return routed("convolution", output, work, form, anywhere)
    if not images.dtype.is_floating_point:
        return in_float32(images.dtype, anywhere)
    left = Side(
        weight,
        pattern([groups], weight.strides[:1]),
        pattern([filters], weight.strides[1:2]),
        pattern(weight.shape[2:], weight.strides[2:], fixed=True),
    )
    placement = (
        pattern([groups], [filters * pixels]),
        pattern([filters], [pixels]),
        pattern([count, pixels], [groups * filters * pixels, 1]),
    )
    right = _image_side(images, window, groups)
    run = contraction("convolution", left, right, output.shape, placement, may_round("convolution"))
    return lambda first, second: elementwise.convert(run(second, first), images.dtype)


@replayed
def _weight_grader(images: Layout, gradient: Layout, window: Window, groups: int) -> Product:
    elementwise.check_one_device([images, gradient])
    count, filters, channels = images.shape[0], gradient.shape[1], images.shape[1] // groups
    output = dense((filters, channels, *window.kernel), images.dtype, images.gpu)
    filters //= groups
    pixels, length = prod(window.outputs), channels * prod(window.kernel)
    work = output.size * count * pixels if images.size else 0

    def anywhere(first: Array, second: Array) -> Array:
        return weight_gradient(first, second, window, groups)

    def on_host(first: Array, second: Array) -> Array:
        matrix = elementwise.working_values(second).reshape(count, groups, filters, pixels)
        total = sum(
            np.matmul(matrix[chosen], part.swapaxes(-1, -2)).sum(0)
            for chosen, part in _unfold(first, window, groups)
        )
        return transfer.from_values(np.reshape(total, output.shape), images.dtype, images.gpu)

    form = choose_form("convolution", images, output, work, on_host)
    if form is not None:
        return routed("convolution", output, work, form, anywhere)
    if not images.dtype.is_floating_point:
        return in_float32(images.dtype, anywhere)
    strides = gradient.strides
    left = Side(
        gradient,
        pattern([groups], [filters * strides[1]]),
        pattern([filters], strides[1:2]),
        pattern([count, *window.outputs], [strides[0], *strides[2:]]),
    )
    right = _image_side(images, window, groups)
    right = right._replace(outer=right.inner, inner=right.outer)
    placement = (
        pattern([groups], [filters * length]),
        pattern([filters], [length]),
        pattern([length], [1]),
    )
    run = contraction(
        "convolution_weight_gradient",
        left,
        right,
        output.shape,
        placement,
        may_round("convolution"),
    )
    return lambda first, second: elementwise.convert(run(second, first), images.dtype)


def host_windows(images: Values, window: Window, padding: float) -> Values:
    """A view [n, c, taps..., outputs...] of a padded copy."""
    widths, starts = [(0, 0), (0, 0)], [slice(None), slice(None)]
    for kernel, stride, origin, spacing, outputs, size in zip(
        *window, images.shape[2:], strict=True
    ):
        spread = (kernel - 1) * spacing
        before = max(0, -origin - min(spread, 0))
        widths.append((before, max(0, origin + (outputs - 1) * stride + max(spread, 0) + 1 - size)))
        starts.append(slice(origin + before, None))
    if any(map(any, widths)):
        images = np.pad(images, widths, constant_values=padding)
    spatial = np.array(images.strides[2:])
    return np.lib.stride_tricks.as_strided(
        images[tuple(starts)],
        (*images.shape[:2], *window.kernel, *window.outputs),
        (*images.strides[:2], *(spatial * window.spacing), *(spatial * window.stride)),
        writeable=False,
    )


def _unfold(images: Array, window: Window, groups: int) -> Iterator[tuple[slice, Values]]:
    """Runs of images, each as [n, groups, channels * taps, pixels]."""
    unfolded = host_windows(elementwise.working_values(images), window, 0)
    share = max(1, _UNFOLDED_ELEMENTS // prod(unfolded.shape[1:]))
    for start in range(0, len(unfolded), share):
        part = maps.contiguous(unfolded[start : start + share])
        yield slice(start, start + share), part.reshape(len(part), groups, -1, prod(window.outputs))
