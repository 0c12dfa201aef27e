"""Fourier transforms of any length: Stockham passes, and Bluestein's method for large primes."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab import _gpu
from tablab._engine import elementwise, tape
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.steps import RoutineStep
from tablab.numpy import _creation
from tablab.numpy._array import host_view, ndarray, upload
from tablab.numpy._creation import as_number, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._manipulation import along, concatenate
from tablab.numpy._types import COMPLEX64
from tablab.numpy._views import flip

_BEST_RADIX = 8
# A pass costs its radix for each element. Past this, three longer transforms are cheaper.
_LARGEST_RADIX = 127
# The shader takes four times an angle's numerator in 32 bits.
_LONGEST = 1 << 28


def _radices(length: int) -> list[int] | None:
    found = []
    for radix in (*range(_BEST_RADIX, 1, -1), *range(_BEST_RADIX + 1, _LARGEST_RADIX + 1)):
        while length % radix == 0:
            found.append(radix)
            length //= radix
    return found if length == 1 else None


@memoize
def _pass(layout: Layout, dim: int, done: int, radix: int, sign: int, scale: float) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    return RoutineStep(
        "fft",
        "numpy/fft",
        inputs={"x": (layout, "vec2<f32>")},
        outputs={"out": (dense(layout.shape, layout.dtype, True), "vec2<f32>")},
        workgroups=-(-layout.size // threads),
        constants={"threads": threads},
        parameters={
            "size": layout.size,
            "length": layout.shape[dim],
            "inner": math.prod(layout.shape[dim + 1 :]),
            "done": done,
            "radix": radix,
            "direction": float(sign),
            "scale": float(scale),
        },
        work=30 * radix * layout.size,
    )


def _transform(z: ndarray, dim: int, sign: int, scale: float) -> ndarray:
    """`scale` times the sum over j of z[j] exp(sign 2 pi i j k / n), along `dim`."""
    if not z.size:
        return z.copy()
    if z.device == "cpu":
        unscaled = np.fft.fft if sign < 0 else functools.partial(np.fft.ifft, norm="forward")
        return upload((unscaled(host_view(z), axis=dim) * scale).astype(COMPLEX64))
    radices = _radices(z.shape[dim])
    if radices is None:
        return _bluestein(z, dim, sign, scale)
    array, done = elementwise.contiguous(z._array), 1
    for radix in radices or [1]:
        step = _pass(array.layout, dim, done, radix, sign, scale if done == 1 else 1.0)
        array = tape.record_routine(step, array)[0]
        done *= radix
    return ndarray(array, COMPLEX64)


def _bluestein(z: ndarray, dim: int, sign: int, scale: float) -> ndarray:
    """The transform as a convolution with a chirp, done at a power-of-two length."""
    length = z.shape[dim]
    padded = 1 << (2 * length - 2).bit_length()
    # The phases are reduced exactly, since their squares outgrow a float.
    phases = np.arange(length, dtype=np.int64) ** 2 % (2 * length)
    chirp = upload(np.exp(sign * 1j * np.pi / length * phases).astype(COMPLEX64))
    gap = _creation.zeros(padded - 2 * length + 1, COMPLEX64)
    response = _transform(concatenate([chirp, gap, chirp[:0:-1]]).conj(), 0, -1, 1)
    spread = (..., *[None] * (z.ndim - dim - 1))
    spectrum = _transform(_resized(z * chirp[spread], dim, padded), dim, -1, 1) * response[spread]
    return _transform(spectrum, dim, 1, scale / padded)[along(dim, 0, length)] * chirp[spread]


def _resized(z: ndarray, dim: int, length: int) -> ndarray:
    if length <= z.shape[dim]:
        return z[along(dim, 0, length)]
    result = _creation.zeros((*z.shape[:dim], length, *z.shape[dim + 1 :]), z.dtype)
    result[along(dim, 0, z.shape[dim])] = z
    return result


def _prepare(a: Any, n: int | None, axis: int, is_half: bool = False) -> tuple[ndarray, int, int]:
    z = as_number(a)
    dim = normalize_axis_index(axis, z.ndim)
    default = 2 * (z.shape[dim] - 1) if is_half else z.shape[dim]
    length = default if n is None else operator.index(n)
    if length < 1:
        raise ValueError(f"Invalid number of FFT data points ({length}) specified.")
    if 2 * length > _LONGEST:
        raise NoGpuFormError
    return asarray(z, COMPLEX64), dim, length


def _scale(norm: str | None, length: int, is_inverse: bool) -> float:
    powers = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}
    if norm not in powers:
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return float(length ** -(1 - powers[norm] if is_inverse else powers[norm]))


def _complex_form(sign: int) -> Callable[..., ndarray]:
    def form(a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> ndarray:
        z, dim, length = _prepare(a, n, axis)
        return _transform(_resized(z, dim, length), dim, sign, _scale(norm, length, sign > 0))

    return form


def _from_real_form(sign: int) -> Callable[..., ndarray]:
    def form(a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> ndarray:
        if asarray(a).dtype.kind == "c":
            raise NoGpuFormError
        whole = _complex_form(sign)(a, n, axis, norm)
        return whole[along(axis % whole.ndim, 0, whole.shape[axis] // 2 + 1)].copy()

    return form


def _to_real_form(sign: int) -> Callable[..., ndarray]:
    def form(a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> ndarray:
        z, dim, length = _prepare(a, n, axis, is_half=True)
        half = _resized(z, dim, length // 2 + 1)
        mirror = flip(half[along(dim, 1, (length + 1) // 2)], dim).conj()
        whole = _transform(
            concatenate([half, mirror], dim), dim, sign, _scale(norm, length, sign > 0)
        )
        return asarray(whole.real.copy())

    return form


fft, ifft = implements(np.fft.fft)(_complex_form(-1)), implements(np.fft.ifft)(_complex_form(1))
rfft = implements(np.fft.rfft)(_from_real_form(-1))
irfft = implements(np.fft.irfft)(_to_real_form(1))
implements(np.fft.ihfft)(_from_real_form(1))
implements(np.fft.hfft)(_to_real_form(-1))


def _over_axes(
    last: Callable[..., ndarray], others: Callable[..., ndarray], default: Sequence[int] | None
) -> Callable[..., ndarray]:
    def form(a: Any, s: Any = None, axes: Any = default, norm: str | None = None) -> ndarray:
        result = as_number(a)
        if axes is None:
            axes = range(result.ndim) if s is None else range(-len(s), 0)
        dims = normalize_axis_tuple(axes, result.ndim, allow_duplicate=True)
        lengths = [None] * len(dims) if s is None else list(s)
        if len(lengths) != len(dims) or not dims:
            raise NoGpuFormError
        forms = [others] * (len(dims) - 1) + [last]
        steps = list(zip(forms, lengths, dims, strict=True))
        for transform, length, dim in steps if last is irfft else reversed(steps):
            result = transform(result, result.shape[dim] if length == -1 else length, dim, norm)
        return result

    return form


for _name, _last, _others in (
    ("fft", fft, fft),
    ("ifft", ifft, ifft),
    ("rfft", rfft, fft),
    ("irfft", irfft, ifft),
):
    implements(getattr(np.fft, f"{_name}n"))(_over_axes(_last, _others, None))
    implements(getattr(np.fft, f"{_name}2"))(_over_axes(_last, _others, (-2, -1)))
