"""Elementwise functions that NumPy lacks, or defines otherwise than PyTorch."""

from __future__ import annotations

import math
from functools import cache
from typing import Any, cast

import numpy as np

from tablab._engine.dtypes import Values
from tablab._engine.simd.maps import accelerated

_ERFC_VANISHES = 26.5
_SMALLEST_T = 2 / (2 + _ERFC_VANISHES)
GELU_SLOPE = math.sqrt(2 / math.pi)
GELU_CUBIC = 0.044715


@cache
def _erfc_fit(degree: int) -> Any:
    """log(erfc(x) / t) + x^2 is smooth in t = 2 / (2 + x), so few Chebyshev terms fit it."""

    def target(ts: Any) -> Any:
        return np.array([math.log(math.erfc(2 / t - 2) / t) + (2 / t - 2) ** 2 for t in ts])

    return np.polynomial.Chebyshev.interpolate(target, degree, domain=[_SMALLEST_T, 1])


@accelerated
def erfc(x: Any) -> Any:
    x = np.asarray(x)
    if x.dtype != np.float32:
        return np.vectorize(math.erfc, otypes=[np.float64])(x)
    size = np.minimum(np.abs(x, dtype=np.float64), _ERFC_VANISHES)
    t = 2 / (2 + size)
    tail = t * np.exp(_erfc_fit(12)(t) - size * size)
    return np.where(x < 0, 2 - tail, tail).astype(np.float32)


@accelerated
def erf(x: Any) -> Any:
    x = np.asarray(x)
    if x.dtype != np.float32:
        return np.vectorize(math.erf, otypes=[np.float64])(x)
    z = x * x
    series = 0.0
    for n in reversed(range(8)):
        series = series * -z + 2 / math.sqrt(math.pi) / (math.factorial(n) * (2 * n + 1))
    return np.where(z < 0.5, x * series, np.copysign(1 - erfc(np.abs(x)), x))


@accelerated
def sigmoid(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


@accelerated
def gelu(x: Values) -> Values:
    result: Values = 0.5 * x * erfc(x * -math.sqrt(0.5))
    return result


@accelerated
def gelu_slope(x: Any) -> Any:
    return 0.5 * erfc(x * -math.sqrt(0.5)) + x * np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi)


def tanh_gelu_gate(x: Any) -> Any:
    return sigmoid(2 * GELU_SLOPE * (x + GELU_CUBIC * x * x * x))


def tanh_gelu_slope(x: Any) -> Any:
    gate = tanh_gelu_gate(x)
    return gate + x * gate * (1 - gate) * 2 * GELU_SLOPE * (1 + 3 * GELU_CUBIC * x * x)


def silu(x: Values) -> Values:
    return x * sigmoid(x)


def silu_backward(grad: Values, x: Values) -> Values:
    gate = sigmoid(x)
    return cast(Values, grad * gate * (1 + x * (1 - gate)))


def hardswish_backward(grad: Values, x: Values) -> Values:
    return np.where(x <= -3, 0, np.where(x >= 3, grad, grad * (x / 3 + 0.5)))


def elu(x: Values, alpha: float, rate: float) -> Values:
    return np.where(x <= 0, np.expm1(x * rate) * alpha, x)


def elu_backward(grad: Values, x: Values, slope_at_zero: float, rate: float) -> Values:
    return np.where(x <= 0, grad * slope_at_zero * np.exp(x * rate), grad)


def softplus(x: Values, beta: float, threshold: float) -> Values:
    return np.where(x * beta > threshold, x, np.log1p(np.exp(x * beta)) / beta)


def softplus_backward(grad: Values, x: Values, beta: float, threshold: float) -> Values:
    return np.where(x * beta > threshold, grad, grad * sigmoid(x * beta))


def log_sigmoid(x: Values) -> Values:
    return np.minimum(x, 0) - np.log1p(np.exp(-np.abs(x)))


def lerp(start: Any, end: Any, weight: Any) -> Any:
    gap = end - start
    if isinstance(weight, float):
        return start + weight * gap if abs(weight) < 0.5 else end - gap * (1 - weight)
    return np.where(np.abs(weight) < 0.5, start + weight * gap, end - gap * (1 - weight))


def power(base: Any, exponent: Any) -> Any:
    if exponent.__class__ is float and exponent == 3:
        return base * base * base
    dtype = np.result_type(base, exponent)
    if dtype == np.float32 and np.ndim(exponent):
        # NumPy's float32 power is less exact on processors with AVX-512 than on others.
        return np.power(base, exponent, dtype=np.float64).astype(dtype)
    if dtype.kind != "i":
        return np.power(base, exponent)
    fraction = np.where(np.abs(base) == 1, np.power(base, exponent & 1), 0)
    return np.where(exponent < 0, fraction, np.power(base, np.maximum(exponent, 0)))


def _checked_divisor(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind in "iub" and np.size(a) and not np.all(b):
        raise RuntimeError("ZeroDivisionError")
    return b


def floor_divide(a: Any, b: Any) -> Any:
    return np.floor_divide(a, _checked_divisor(a, b))


def remainder(a: Any, b: Any) -> Any:
    return np.remainder(a, _checked_divisor(a, b))


def fmod(a: Any, b: Any) -> Any:
    return np.fmod(a, _checked_divisor(a, b))


def trunc_divide(a: Any, b: Any) -> Any:
    if np.result_type(a, b).kind == "f":
        return np.trunc(np.divide(a, b))
    return (a - fmod(a, b)) // b


def join_parts(real: Values, imaginary: Values) -> Values:
    """Complex numbers from the real parts of two. `a + 1j * b` would spread infinities as NaN."""
    shape = np.broadcast_shapes(np.shape(real), np.shape(imaginary))
    result = np.empty(shape, np.result_type(real, imaginary, np.complex64))
    result.real, result.imag = real.real, imaginary.real
    return result


def add_shifted(a: Values, b: Values) -> Values:
    share = np.exp(-np.abs(a.real - b.real))
    total = np.where(a.real > b.real, a.imag + b.imag * share, a.imag * share + b.imag)
    return join_parts(np.maximum(a.real, b.real), total)
