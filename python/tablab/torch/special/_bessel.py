"""Bessel and Airy functions: power series up to 2, and fitted integral forms beyond."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.special._approximation import Fitted, evaluate, is_double, polynomial

_SERIES_UNTIL = 2


def _hankel_integral(order: float, z: Any) -> Any:
    """K(order, z) * exp(z) * sqrt(2z / pi), which tends to 1. z may be imaginary."""
    u = np.exp(np.arange(-90, 4.5, 0.125))
    weights = np.exp(-u) * u ** (order + 0.5) * (0.125 / math.gamma(order + 0.5))
    return ((1 + u / (2 * z[:, None])) ** (order - 0.5) * weights).sum(1)


@functools.cache
def _envelope(order: float, part: str) -> Fitted:
    """That integral against 1 / x: at z = x for "decay", else a part of it at z = -ix."""

    def exact(inverse: Any) -> Any:
        if part == "decay":
            return _hankel_integral(order, 1 / inverse)
        return getattr(_hankel_integral(order, -1j / inverse), part)

    return Fitted(exact, 0, 1 / _SERIES_UNTIL)


def _scaled_k_far(order: float, x: Tensor) -> Tensor:
    return _envelope(order, "decay")(1 / x) * (math.pi / 2 / x).sqrt()


def _wave(order: float, x: Tensor, phase: float) -> Tensor:
    """The real part of the Hankel function turned by a phase: J at 0, and Y at -pi / 2."""
    phase -= (order + 0.5) * math.pi / 2
    p, q = _envelope(order, "real")(1 / x), _envelope(order, "imag")(1 / x)
    # The phase is applied apart from x, since adding them would round a large x.
    cosine, sine = math.cos(phase), math.sin(phase)
    wave = (p * cosine - q * sine) * x.cos() - (p * sine + q * cosine) * x.sin()
    return wave * (2 / math.pi / x).sqrt()


def _series(order: float, quarter_square: Tensor, with_digamma: bool = False) -> Tensor:
    def digamma(n: float) -> float:
        return sum(1 / k for k in range(1, int(n))) - float(np.euler_gamma)

    coefficients = [
        (digamma(k + 1) + digamma(k + order + 1) if with_digamma else 1)
        / (math.factorial(k) * math.gamma(k + order + 1))
        for k in range(13 if is_double(quarter_square) else 8)
    ]
    return polynomial(quarter_square, coefficients)


def _logarithmic_series(order: int, x: Tensor, sign: int) -> Tensor:
    """What Y (sign -1) and K (sign 1) have in common near zero."""
    half = x / 2
    argument = sign * half.square()
    total = half.log() * _series(order, argument) - _series(order, argument, True) / 2
    return torch.where(x == 0, 0, total * half) + sign / x if order else total


def _j(order: int, x: Tensor) -> Tensor:
    near, far = _series(order, x.square() / -4), _wave(order, x.abs(), 0)
    if order:
        near, far = near * x / 2, far * x.sign()
    return torch.where(x.abs() <= _SERIES_UNTIL, near, far)


def _y(order: int, x: Tensor) -> Tensor:
    near = _logarithmic_series(order, x, -1) * (2 / math.pi)
    return torch.where(x <= _SERIES_UNTIL, near, _wave(order, x, -math.pi / 2))


def _k(order: int, x: Tensor, scaled: bool) -> Tensor:
    near, far = _logarithmic_series(order, x, 1) * (1 if order else -1), _scaled_k_far(order, x)
    near, far = (near * x.exp(), far) if scaled else (near, far * (-x).exp())
    return torch.where(x <= _SERIES_UNTIL, near, far)


@functools.cache
def _flattened_i(order: int) -> Fitted:
    """I(order, x) * exp(-x), made to tend to constants at both ends, against t = 4 / (x + 4)."""

    def exact(t: Any) -> Any:
        x = 4 / t - 4
        angles = (np.arange(2048) + 0.5) * (math.pi / 2048)
        decay = np.exp(-2 * x[:, None] * np.sin(angles / 2) ** 2)
        return (decay * np.sin(angles) ** (2 * order)).mean(1) / t ** (order + 0.5)

    return Fitted(exact, 0, 1)


def _scaled_i(order: int, x: Tensor) -> Tensor:
    t = 4 / (x.abs() + 4)
    result = _flattened_i(order)(t) * t.sqrt()
    return result * torch.where(x.isinf(), 0, x * t) if order else result


def _i(order: int, x: Tensor) -> Tensor:
    near = _series(order, x.square() / 4) * (x / 2 if order else 1)
    return torch.where(x.abs() <= _SERIES_UNTIL, near, _scaled_i(order, x) * x.abs().exp())


def _over_x(values: Tensor, x: Tensor) -> Tensor:
    """I1(x) / x, whose limit at zero is a half."""
    return torch.where(x == 0, 0.5, values / x.masked_fill(x == 0, 1))


def i0(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
    return evaluate("I0", lambda x: _i(0, x), input, lambda x, _: i1(x))


def i1(input: Tensor) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
    return evaluate("SpecialI1", lambda x: _i(1, x), input, lambda x, y: i0(x) - _over_x(y, x))


def i0e(input: Tensor) -> Tensor:
    """`exp(-abs(input)) * i0(input)`, which does not overflow."""
    return evaluate(
        "SpecialI0E", lambda x: _scaled_i(0, x), input, lambda x, y: i1e(x) - x.sign() * y
    )


def i1e(input: Tensor) -> Tensor:
    """`exp(-abs(input)) * i1(input)`, which does not overflow."""

    def slope(x: Tensor, y: Tensor) -> Tensor:
        return i0e(x) - x.sign() * y - _over_x(y, x)

    return evaluate("SpecialI1E", lambda x: _scaled_i(1, x), input, slope)


def modified_bessel_i0(input: Tensor) -> Tensor:
    """As `i0`, with no gradient."""
    return i0(input.detach())


def modified_bessel_i1(input: Tensor) -> Tensor:
    """As `i1`, with no gradient."""
    return i1(input.detach())


def bessel_j0(input: Tensor) -> Tensor:
    """The Bessel function of the first kind, of order 0."""
    return evaluate("bessel_j0", lambda x: _j(0, x), input)


def bessel_j1(input: Tensor) -> Tensor:
    """The Bessel function of the first kind, of order 1."""
    return evaluate("bessel_j1", lambda x: _j(1, x), input)


def bessel_y0(input: Tensor) -> Tensor:
    """The Bessel function of the second kind, of order 0."""
    return evaluate("bessel_y0", lambda x: _y(0, x), input)


def bessel_y1(input: Tensor) -> Tensor:
    """The Bessel function of the second kind, of order 1."""
    return evaluate("bessel_y1", lambda x: _y(1, x), input)


def modified_bessel_k0(input: Tensor) -> Tensor:
    """The modified Bessel function of the second kind, of order 0."""
    return evaluate("modified_bessel_k0", lambda x: _k(0, x, scaled=False), input)


def modified_bessel_k1(input: Tensor) -> Tensor:
    """The modified Bessel function of the second kind, of order 1."""
    return evaluate("modified_bessel_k1", lambda x: _k(1, x, scaled=False), input)


def scaled_modified_bessel_k0(input: Tensor) -> Tensor:
    """`exp(input) * modified_bessel_k0(input)`, which does not underflow."""
    return evaluate("scaled_modified_bessel_k0", lambda x: _k(0, x, scaled=True), input)


def scaled_modified_bessel_k1(input: Tensor) -> Tensor:
    """`exp(input) * modified_bessel_k1(input)`, which does not underflow."""
    return evaluate("scaled_modified_bessel_k1", lambda x: _k(1, x, scaled=True), input)


def spherical_bessel_j0(input: Tensor) -> Tensor:
    """`sin(input) / input`, and 1 at 0."""

    def formula(x: Tensor) -> Tensor:
        return torch.where(x.isinf(), 0, torch.where(x == 0, 1, x.sin() / x))

    return evaluate("spherical_bessel_j0", formula, input)


def _airy(x: Tensor) -> Tensor:
    size = x.abs()
    zeta, ninth_cube = size * size.sqrt() * (2 / 3), x * x * x / 9
    near = _series(-1 / 3, ninth_cube) / 9 ** (1 / 3) - x * _series(1 / 3, ninth_cube) / 81 ** (
        1 / 3
    )
    decay = _scaled_k_far(1 / 3, zeta) * (-zeta).exp() / math.pi
    far = (size / 3).sqrt() * torch.where(x > 0, decay, _wave(1 / 3, zeta, math.pi / 6))
    return torch.where(zeta <= _SERIES_UNTIL, near, far)


def airy_ai(input: Tensor) -> Tensor:
    """The Airy function Ai."""
    return evaluate("airy_ai", _airy, input)
