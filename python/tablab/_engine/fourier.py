"""Fourier transforms of any length, on either device.

Term k is `scale` times the sum over j of x[j] exp(sign 2 pi i j k / n), along each of `dims`.
The terms of a real signal mirror each other, so only n // 2 + 1 are kept along the last of `dims`.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from tablab._engine import (
    dtypes,
    elementwise,
    fallback,
    fourier_passes,
    meta,
    tape,
    transfer,
    tuning,
    views,
)
from tablab._engine.array import Array
from tablab._engine.dtypes import DType, Values
from tablab._engine.elementwise import apply, assign
from tablab._engine.fourier_passes import Form
from tablab._engine.layout import Layout, Shape, dense, with_size


def transform(array: Array, dims: Shape, sign: int, scale: float) -> Array:
    layout = array.layout
    dtype = layout.dtype.to_complex()
    if not (layout.resident and layout.size):
        function = np.fft.fftn if sign < 0 else partial(np.fft.ifftn, norm="forward")
        return _on_host(array, layout.shape, dtype, scale, partial(function, axes=dims))
    array = elementwise.convert(array, dtype) if dims else elementwise.clone(array, dtype)
    for dim in reversed(dims):
        array, scale = _along(array, dim, sign, scale), 1.0
    return array


def from_real(array: Array, dims: Shape, sign: int, scale: float) -> Array:
    layout, dim = array.layout, dims[-1]
    length = layout.shape[dim]
    if not (layout.resident and layout.size):

        def on_host(values: Values) -> Values:
            half = np.fft.rfftn(values, axes=dims)
            return half if sign < 0 else half.conj()

        shape = with_size(layout.shape, dim, length // 2 + 1)
        return _on_host(array, shape, layout.dtype.to_complex(), scale, on_host)
    array = elementwise.convert(array, dtypes.float32)
    spans = _spans_of_pairs(layout, dim, length)
    if len(spans) == 1:
        half = _passes(array, dim, spans, "real", "half", (False, sign > 0), scale)
    elif spans:
        half = _untangled(_passes(array, dim, spans, "real", "complex", (False, False), scale), dim)
        half = half if sign < 0 else apply("conj", half)
    else:
        whole = transform(array, (dim,), sign, scale)
        half = elementwise.clone(views.narrow(whole, dim, 0, length // 2 + 1))
        assign(views.select(views.parts(half)[1], dim, 0), 0)
    return transform(half, dims[:-1], sign, 1.0) if dims[:-1] else half


def to_real(array: Array, dims: Shape, length: int, sign: int, scale: float) -> Array:
    """The real signal that has `length` samples along the last of `dims`."""
    layout, dim = array.layout, dims[-1]
    shape = with_size(layout.shape, dim, length)
    if not (layout.resident and layout.size):

        def on_host(half: Values) -> Values:
            sizes = [shape[each] for each in dims]
            return np.fft.irfftn(half if sign > 0 else half.conj(), sizes, dims, "forward")

        return _on_host(array, shape, layout.dtype.to_complex().to_real(), scale, on_host)
    half = elementwise.convert(array, dtypes.complex64)
    half = transform(half, dims[:-1], sign, 1.0) if dims[:-1] else half
    if spans := _spans_of_pairs(layout, dim, length):
        return _passes(half, dim, spans, "half", "real", (sign > 0, True), scale)
    whole, kept = padded(half, dim, length), layout.shape[dim]
    mirrored = views.reverse(views.narrow(half, dim, 1, length - kept), dim)
    assign(views.narrow(whole, dim, kept, length - kept), apply("conj", mirrored))
    # A term that is its own mirror image counts as real, whatever its imaginary part holds.
    for place in (0,) if length % 2 else (0, length // 2):
        assign(views.select(views.parts(whole)[1], dim, place), 0)
    return elementwise.contiguous(_along(whole, dim, sign, scale), dtypes.float32)


def padded(array: Array, dim: int, length: int) -> Array:
    """A copy that zeros bring to this length along `dim`."""
    layout = array.layout
    result = elementwise.full(
        dense(with_size(layout.shape, dim, length), layout.dtype, layout.gpu), 0
    )
    assign(views.narrow(result, dim, 0, layout.shape[dim]), array)
    return result


def mirror_weights(half: Layout, dim: int, length: int, weight: float) -> Array:
    """`weight` for each term that also stands for its mirror image, and 1 for the others."""
    places = _places(half, dim, half.shape[dim], 0)
    is_mirrored = apply(
        "bitwise_and", apply("gt", places, 0), apply("lt", places, (length + 1) // 2)
    )
    return apply("where", is_mirrored, weight, 1.0, dtype=half.dtype.to_real())


def _along(array: Array, dim: int, sign: int, scale: float) -> Array:
    layout = array.layout
    if spans := fourier_passes.spans(layout.shape[dim], _is_strided(layout, dim)):
        return _passes(array, dim, spans, "complex", "complex", (sign > 0, sign > 0), scale)
    return _bluestein(array, dim, sign, scale)


def _is_strided(layout: Layout, dim: int) -> bool:
    return prod(layout.shape[dim + 1 :]) > 1


def _spans_of_pairs(layout: Layout, dim: int, length: int) -> Shape:
    """A real signal of even length is transformed as half as many complex numbers."""
    return () if length % 2 else fourier_passes.spans(length // 2, _is_strided(layout, dim))


def _passes(
    array: Array,
    dim: int,
    spans: Shape,
    source: Form,
    result: Form,
    conjugates: tuple[bool, bool],
    scale: float,
) -> Array:
    if not (array.layout.contiguous or fourier_passes.can_read(array.layout, dim)):
        array = elementwise.contiguous(array)
    length, done = prod(spans), 1
    for number, span in enumerate(spans, 1):
        is_first, is_last = number == 1, number == len(spans)
        step = fourier_passes.step(
            array.layout,
            dim,
            length,
            done,
            span,
            source if is_first else "complex",
            result if is_last else "complex",
            (conjugates[0] and is_first, conjugates[1] and is_last),
            scale if is_last else 1.0,
        )
        array, done = tape.record(step, array), done * span
    return array


def _untangled(pairs: Array, dim: int) -> Array:
    """The terms of a real signal, from those of its pairs."""
    layout, count = pairs.layout, pairs.layout.shape[dim]
    half = transfer.empty(dense(with_size(layout.shape, dim, count + 1), layout.dtype, True))
    terms = views.narrow(pairs, dim, 1, count - 1)
    places = _places(layout, dim, count - 1, 1)
    length = elementwise.full(places.layout, count)
    inner = apply("untangle", terms, views.reverse(terms, dim), places, length)
    assign(views.narrow(half, dim, 1, count - 1), inner)
    evens, odds = views.parts(views.select(pairs, dim, 0))
    assign(views.select(half, dim, 0), apply("add", evens, odds))
    assign(views.select(half, dim, count), apply("sub", evens, odds))
    return half


def _bluestein(array: Array, dim: int, sign: int, scale: float) -> Array:
    """The transform as a convolution with a chirp, which can be done at a convenient length."""
    length = array.layout.shape[dim]
    longer = min(odd * tuning.power_of_two_above(-((1 - 2 * length) // odd)) for odd in (1, 3, 9))
    falling = apply("chirp", _places(array.layout, dim, length, 0), length)
    rising = apply("conj", falling)
    chirp, inverse = (falling, rising) if sign < 0 else (rising, falling)
    taps = padded(inverse, 0, longer)
    wrapped = views.reverse(views.narrow(inverse, 0, 1, length - 1), 0)
    assign(views.narrow(taps, 0, longer - length + 1, length - 1), wrapped)
    spectrum = _along(padded(apply("mul", array, chirp), dim, longer), dim, -1, 1.0)
    convolved = _along(apply("mul", spectrum, _along(taps, 0, -1, 1 / longer)), dim, 1, scale)
    return apply("mul", views.narrow(convolved, dim, 0, length), chirp)


def _places(layout: Layout, dim: int, count: int, start: int) -> Array:
    """`count` integers from `start`, which broadcast along `dim` of such an array."""
    after = layout.ndim - dim - 1
    return elementwise.positions((count, *[1] * after), (1, *[0] * after), start, layout.gpu)


@dtypes.quietly
def _on_host(
    array: Array, shape: Shape, dtype: DType, scale: float, function: Callable[[Values], Values]
) -> Array:
    output = dense(shape, dtype, array.layout.gpu)
    if not output.size or meta.is_meta(array):
        return transfer.empty_for(output, [array])
    if output.gpu:
        fallback.note("fft", array.layout.dtype)
    return transfer.from_values(
        function(elementwise.working_values(array)) * scale, dtype, output.gpu
    )
