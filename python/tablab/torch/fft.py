"""torch.fft: discrete Fourier transforms of any length."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._algorithms import spectra
from tablab._engine import fourier
from tablab._engine.layout import Shape
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.factories import from_table
from tablab.torch._composed.support import Dims, DType, as_tuple, reduced_dims, widen
from tablab.torch._graph import record
from tablab.torch._registry import with_out
from tablab.torch._tensor import Tensor, wrap


# Each of the three is linear, and its gradient is one of them with the other sign.
def _complex_to_complex(x: Tensor, dims: Shape, sign: int, scale: float) -> Tensor:
    def rule(grad: Tensor, needs: Sequence[bool]) -> Tensor:
        return _complex_to_complex(grad, dims, -sign, scale)

    result = wrap(fourier.transform(x._array, dims, sign, scale))
    return record(result, "FftC2CBackward0", (x,), rule)


def _real_to_complex(x: Tensor, dims: Shape, sign: int, scale: float) -> Tensor:
    def rule(grad: Tensor, needs: Sequence[bool], length: int) -> Tensor:
        once = grad * wrap(fourier.mirror_weights(grad._layout, dims[-1], length, 0.5))
        return _complex_to_real(once, dims, length, -sign, scale)

    result = wrap(fourier.from_real(x._array, dims, sign, scale))
    return record(result, "FftR2CBackward0", (x,), rule, (x.shape[dims[-1]],))


def _complex_to_real(x: Tensor, dims: Shape, length: int, sign: int, scale: float) -> Tensor:
    def rule(grad: Tensor, needs: Sequence[bool]) -> Tensor:
        half = _real_to_complex(grad, dims, -sign, scale)
        return half * wrap(fourier.mirror_weights(half._layout, dims[-1], length, 2.0))

    result = wrap(fourier.to_real(x._array, dims, length, sign, scale))
    return record(result, "FftC2RBackward0", (x,), rule)


def _fit(x: Tensor, dim: int, length: int) -> Tensor:
    """Trim a dimension, or pad it with zeros."""
    if x.shape[dim] >= length:
        return x if x.shape[dim] == length else x.narrow(dim, 0, length)
    return torch.constant_pad_nd(x, (0, 0) * (x.ndim - 1 - dim) + (0, length - x.shape[dim]))


def _transform(kind: str, input: Tensor, s: Dims, dim: Dims, norm: str | None) -> Tensor:
    count = input.ndim if s is None else len(as_tuple(s))
    given = range(-count, 0) if dim is None else as_tuple(dim)
    dims = tuple(wrap_dim(each, input.ndim) for each in given)
    wanted = (-1,) * len(dims) if s is None else as_tuple(s)
    if len(set(dims)) != len(dims) or len(wanted) != len(dims):
        raise RuntimeError("FFT dims must be unique, and as many as the given sizes")
    if not dims and kind not in ("fft", "ifft"):
        raise RuntimeError(f"{kind}n must transform at least one axis")
    lengths = [None if each == -1 else each for each in wanted]
    own = [input.shape[each] for each in dims]
    taken, sizes, sign, scale = spectra.describe(kind, own, lengths, norm, RuntimeError)
    x = widen(input)[0]
    for each, size in zip(dims, taken, strict=True):
        x = _fit(x, each, size)
    if spectra.gives_real(kind):
        return _complex_to_real(x, dims, sizes[-1], sign, scale)
    if not spectra.takes_real(kind):
        return _complex_to_complex(x, dims, sign, scale)
    if x.is_complex():
        raise RuntimeError(f"{kind} expects a real input tensor, but got {input.dtype}")
    return _real_to_complex(x, dims, sign, scale)


_KINDS = {
    "fft": "The discrete Fourier transform",
    "ifft": "The inverse Fourier transform",
    "rfft": "The Fourier transform of real values, without its mirrored half",
    "irfft": "The real values that have this half spectrum",
    "hfft": "The real spectrum of a Hermitian signal that is given by half",
    "ihfft": "Half of the Hermitian signal that has this real spectrum",
}
_EXTENTS = {"": "one dimension", "2": "two dimensions", "n": "any number of dimensions"}


def _family(kind: str) -> list[Callable[..., Tensor]]:
    """One kind of transform in one, two and any number of dimensions."""

    def one(input: Tensor, n: int | None = None, dim: int = -1, norm: str | None = None) -> Tensor:
        return _transform(kind, input, n, dim, norm)

    def two(input: Tensor, s: Dims = None, dim: Dims = (-2, -1), norm: str | None = None) -> Tensor:
        return _transform(kind, input, s, dim, norm)

    def many(input: Tensor, s: Dims = None, dim: Dims = None, norm: str | None = None) -> Tensor:
        return _transform(kind, input, s, dim, norm)

    functions: dict[str, Callable[..., Tensor]] = {"": one, "2": two, "n": many}
    for suffix, function in functions.items():
        function.__name__ = function.__qualname__ = kind + suffix
        function.__doc__ = f"{_KINDS[kind]}, along {_EXTENTS[suffix]}."
    return [with_out(function) for function in functions.values()]


fft, fft2, fftn = _family("fft")
ifft, ifft2, ifftn = _family("ifft")
rfft, rfft2, rfftn = _family("rfft")
irfft, irfft2, irfftn = _family("irfft")
hfft, hfft2, hfftn = _family("hfft")
ihfft, ihfft2, ihfftn = _family("ihfft")


@with_out
def fftfreq(n: int, d: float = 1.0, *, dtype: DType | None = None, **options: Any) -> Tensor:
    """The frequency of each element of an `fft` of `n` samples that are `d` apart."""
    return from_table(np.fft.fftfreq(n, float(d)) if n else np.empty(0), dtype, options)


@with_out
def rfftfreq(n: int, d: float = 1.0, *, dtype: DType | None = None, **options: Any) -> Tensor:
    """The frequency of each element of an `rfft` of `n` samples that are `d` apart."""
    return from_table(np.fft.rfftfreq(n, float(d)), dtype, options)


def _shift(input: Tensor, dim: Dims, direction: int) -> Tensor:
    dims = reduced_dims(dim, input.ndim)
    shifts = [direction * (input.shape[each] // 2) for each in dims]
    return input.roll(shifts, dims) if dims else input.clone()


def fftshift(input: Tensor, dim: Dims = None) -> Tensor:
    """A spectrum reordered so that frequency 0 is in the middle."""
    return _shift(input, dim, 1)


def ifftshift(input: Tensor, dim: Dims = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shift(input, dim, -1)
