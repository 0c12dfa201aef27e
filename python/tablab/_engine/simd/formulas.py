"""Functions of float32, without branches, that are right to a few units in the last place."""

from __future__ import annotations

import functools
import math

import numpy as np

from tablab._engine.simd.lanes import NUMPY_FORMS, Lanes, lanes, multiply_add, polynomial, where

# Beyond this, `sin` and `cos` would need more digits of pi.
LARGEST_ANGLE = 1024.0

_SIGN, _ONE, _ROOT_OF_HALF = 0x80000000, 0x3F800000, 0x3F3504F3
# Adding this rounds a number to a whole one, which then stands in the low bits.
_ROUNDER = 1.5 * 2**23
# Constants in parts, so that all but the last can be multiplied by a small integer exactly.
_LOG_2 = (355 / 512, math.log(2) - 355 / 512)
_HALF_PI = (201 / 2**7, 2029 / 2**22, 1297 / 2**34, 2.563344151594519e-12)
_EXP_VANISHES, _EXP_OVERFLOWS, _ERFC_VANISHES = -104, 89, 10.25
_NORMAL_VANISHES = 12.5


def _exp_parts(x: Lanes, rest: Lanes | None = None) -> tuple[Lanes, Lanes]:
    """The integer n and the number q for which exp(x + rest) is 2**n * (1 + q)."""
    shifted = multiply_add(x if rest is None else x + rest, 1 / math.log(2), _ROUNDER)
    n = shifted - _ROUNDER
    r = multiply_add(n, -_LOG_2[1], multiply_add(n, -_LOG_2[0], x))
    r = r if rest is None else r + rest
    series = polynomial(r, [1 / math.factorial(k) for k in range(2, 8)])
    return shifted.minus_bits(lanes(_ROUNDER)), multiply_add(r * r, series, r)


def _power_of_two(n: Lanes) -> Lanes:
    return (n << 23).plus_bits(_ONE)


def _scaled(value: Lanes, n: Lanes) -> Lanes:
    """In two steps, since 2**n itself may not fit."""
    half = n >> 1
    return value * _power_of_two(half) * _power_of_two(n.minus_bits(half))


def exp(x: Lanes) -> Lanes:
    # A mask's -inf must not come to 0 by underflow, which processors do slowly.
    vanishes = x < _EXP_VANISHES
    n, q = _exp_parts(where(vanishes, 0, x.at_most(_EXP_OVERFLOWS)))
    return where(vanishes, 0, _scaled(q + 1, n))


def exp_of_negative(x: Lanes) -> Lanes:
    vanishes = x < _EXP_VANISHES
    n, q = _exp_parts(where(vanishes, 0, x))
    # 2**n itself may be subnormal.
    power = (n << 23).plus_bits(_ONE + (32 << 23))
    return where(vanishes, 0, multiply_add(q, power, power)) * 2.0**-32


def log(x: Lanes) -> Lanes:
    is_subnormal = x < 2.0**-126
    bits = (x * where(is_subnormal, 2**24, 1)).minus_bits(_ROOT_OF_HALF)
    n = (bits >> 23).from_integer() - where(is_subnormal, 24, 0)
    # With s = f / (2 + f), log(1 + f) is 2 atanh(s).
    f = (bits & 0x7FFFFF).plus_bits(_ROOT_OF_HALF) - 1
    s, half_square = f / (f + 2), 0.5 * f * f
    tail = s * s * polynomial(s * s, [2 / k for k in (3, 5, 7, 9)])
    value = s * (half_square + tail) + n * _LOG_2[1] - half_square + f + n * _LOG_2[0]
    return where(x > 0, where(x < math.inf, value, x), where(x.equals(0), -math.inf, math.nan))


def expm1(x: Lanes) -> Lanes:
    n, q = _exp_parts(where(x < -20, -20, x.at_most(_EXP_OVERFLOWS)))
    power = _power_of_two(n)
    value = where(x > 20, _scaled(q + 1, n), multiply_add(power, q, power - 1))
    return where(x.equals(0), x, value)


def log1p(x: Lanes) -> Lanes:
    """The quotient makes up for the rounding of the sum."""
    whole = x + 1
    return where(whole.equals(1) | x.equals(math.inf), x, log(whole) * (x / (whole - 1)))


def tanh(x: Lanes) -> Lanes:
    n, q = _exp_parts(2 * abs(x).at_most(10))
    power = _power_of_two(n)
    excess = multiply_add(power, q, power - 1)
    return excess / (excess + 2) ^ (x & _SIGN)


def _sine(x: Lanes, quarter_turns: int) -> Lanes:
    shifted = x * (2 / math.pi) + _ROUNDER
    r, n = x, shifted - _ROUNDER
    for part in _HALF_PI:
        r = multiply_add(n, -part, r)
    z = r * r
    terms = [(-1) ** (k // 2) / math.factorial(k) for k in range(11)]
    odd, even = r + r * z * polynomial(z, terms[3::2]), 1 + z * polynomial(z, terms[2::2])
    quadrant = shifted.plus_bits(quarter_turns)
    return where(quadrant << 31 >> 31, even, odd) ^ (quadrant << 30 & _SIGN)


def sin(x: Lanes) -> Lanes:
    return _sine(abs(x), 0) ^ (x & _SIGN)


def cos(x: Lanes) -> Lanes:
    return _sine(abs(x), 1)


def sigmoid(x: Lanes) -> Lanes:
    return 1 / (1 + exp(-x))


@functools.cache
def _fit(degree: int) -> tuple[float, float, list[float]]:
    def smooth(t: float) -> float:
        return math.erfc(2 / t - 2) * math.exp((2 / t - 2) ** 2) / t

    domain = [2 / (2 + _ERFC_VANISHES), 1]
    fit = np.polynomial.Chebyshev.interpolate(np.vectorize(smooth), degree, domain)
    offset, scale = fit.mapparms()
    return offset, scale, np.polynomial.chebyshev.cheb2poly(fit.coef).tolist()


def _scaled_tail(size: Lanes, degree: int) -> Lanes:
    """erfc(x) exp(x**2) of a positive number. Over t = 2 / (2 + x), it is smooth in t."""
    offset, scale, powers = _fit(degree)
    t = 2 / (2 + size)
    return t * polynomial(multiply_add(t, scale, offset), powers)


def _tail(size: Lanes) -> Lanes:
    """erfc of a positive number."""
    vanishes = size > _ERFC_VANISHES
    x = where(vanishes, 0, size)
    # The square of the first 12 bits is exact.
    head = x & 0xFFFFF000
    n, q = _exp_parts(-(head * head), (head - x) * (head + x))
    return where(vanishes, 0, _scaled((q + 1) * _scaled_tail(x, 11), n))


def erfc(x: Lanes) -> Lanes:
    tail = _tail(abs(x))
    return where(x.equals(0), 1, where(x < 0, 2 - tail, tail))


def erf(x: Lanes) -> Lanes:
    terms = [
        (-1) ** n * 2 / math.sqrt(math.pi) / math.factorial(n) / (2 * n + 1) for n in range(10)
    ]
    return where(abs(x) < 0.9, x * polynomial(x * x, terms), (1 - _tail(abs(x))) ^ (x & _SIGN))


def _normal(x: Lanes) -> tuple[Lanes, Lanes]:
    """The share of a normal distribution that lies below x, and exp(-x**2 / 2) / 2."""
    n, q = _exp_parts((x * x).at_most(_NORMAL_VANISHES**2) * -0.5)
    power = where(abs(x) > _NORMAL_VANISHES, 0, (n << 23).plus_bits(_ONE - (1 << 23)))
    height = multiply_add(q, power, power)
    tail = height * _scaled_tail(abs(x) * math.sqrt(0.5), 9)
    return where(x < 0, tail, 1 - tail), height


def gelu(x: Lanes) -> Lanes:
    return x * _normal(x)[0]


def gelu_slope(x: Lanes) -> Lanes:
    below, height = _normal(x)
    return multiply_add(x * height, math.sqrt(2 / math.pi), below)


NUMPY_FORMS.update(exp=exp, expm1=expm1, log=log, log1p=log1p, tanh=tanh)
