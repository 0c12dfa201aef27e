"""NumPy's Fourier transforms, in terms of the engine's."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._engine import fourier, views
from tablab._engine.array import Array
from tablab.numpy._array import ndarray, wrap
from tablab.numpy._creation import as_number
from tablab.numpy._dispatch import NoGpuFormError, implements


def _prepare(a: Any, n: int | None, axis: int, is_half: bool = False) -> tuple[Array, int, int]:
    """The operand, trimmed or padded for the transform, then its dimension and its length."""
    array = as_number(a)._array
    dim = normalize_axis_index(axis, array.layout.ndim)
    given = array.layout.shape[dim]
    length = (2 * (given - 1) if is_half else given) if n is None else operator.index(n)
    if length < 1:
        raise ValueError(f"Invalid number of FFT data points ({length}) specified.")
    wanted = length // 2 + 1 if is_half else length
    if wanted > given:
        return fourier.padded(array, dim, wanted), dim, length
    return views.narrow(array, dim, 0, wanted), dim, length


def _scale(norm: str | None, length: int, is_inverse: bool) -> float:
    powers = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}
    if norm not in powers:
        raise ValueError(f'Invalid norm value {norm}; should be "backward", "ortho" or "forward".')
    return float(length ** -(1 - powers[norm] if is_inverse else powers[norm]))


def _complex_form(sign: int) -> Callable[..., ndarray]:
    def form(a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> ndarray:
        array, dim, length = _prepare(a, n, axis)
        return wrap(fourier.transform(array, (dim,), sign, _scale(norm, length, sign > 0)))

    return form


def _from_real_form(sign: int) -> Callable[..., ndarray]:
    def form(a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> ndarray:
        array, dim, length = _prepare(a, n, axis)
        if array.layout.dtype.is_complex:
            raise NoGpuFormError
        return wrap(fourier.from_real(array, (dim,), sign, _scale(norm, length, sign > 0)))

    return form


def _to_real_form(sign: int) -> Callable[..., ndarray]:
    def form(a: Any, n: int | None = None, axis: int = -1, norm: str | None = None) -> ndarray:
        array, dim, length = _prepare(a, n, axis, is_half=True)
        return wrap(fourier.to_real(array, (dim,), length, sign, _scale(norm, length, sign > 0)))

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
