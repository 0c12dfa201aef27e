"""Elementwise functions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._algorithms import comparing, formulas
from tablab.torch._composed.support import (
    DType,
    Operand,
    is_inexact,
    promote,
    widen,
    widen_pair,
    with_slopes,
)
from tablab.torch._facade import one_op
from tablab.torch._graph import record
from tablab.torch._ops import complex_numbers, derivatives, normalization
from tablab.torch._primitives import TENSORS
from tablab.torch._registry import op, result_tuple
from tablab.torch._tensor import Tensor

_Frexp = result_tuple("frexp", "mantissa", "exponent")


@op()
def positive(input: Tensor) -> Tensor:
    """The tensor itself, as `+input`."""
    if input.dtype == torch.bool:
        raise RuntimeError("The `+` operator, on a bool tensor is not supported.")
    return input


@op(inplace=True)
def square(input: Tensor) -> Tensor:
    """Each element times itself."""
    return input.long() if input.dtype == torch.bool else input**2


@op(method=False)
def rsub(input: Tensor, other: Operand, *, alpha: complex = 1) -> Tensor:
    """`other - alpha * input`."""
    return torch.sub(*reversed(promote(input, other)), alpha=alpha)


@op(inplace=True)
def frac(input: Tensor) -> Tensor:
    """What is left of each element after `trunc`."""
    if not input.is_floating_point():
        raise NotImplementedError(f"frac is not implemented for {input.dtype}")
    return input - input.detach().trunc()


@op(inplace=True)
def deg2rad(input: Tensor) -> Tensor:
    """Degrees as radians."""
    return input * (math.pi / 180)


@op(inplace=True)
def rad2deg(input: Tensor) -> Tensor:
    """Radians as degrees."""
    return input * (180 / math.pi)


@op(inplace=True)
@one_op("Exp2Backward0")
def exp2(input: Tensor) -> Tensor:
    """2 to the power of each element."""
    x, dtype = widen(input)
    return torch.pow(2.0, x).to(dtype)


@op(inplace=True)
@one_op("Log10Backward0")
def log10(input: Tensor) -> Tensor:
    """The base-10 logarithm of each element."""
    x, dtype = widen(input)
    if x.device.type == "cpu" and x.dtype == torch.float32:
        x = x.double()  # So that powers of ten give whole numbers.
    estimate = x.log() / math.log(10)
    if x.is_complex():
        return estimate
    with torch.no_grad():
        whole = estimate.round()
        correction = torch.where(torch.pow(10.0, whole) == x, whole - estimate, 0).nan_to_num(0)
    return (estimate + correction).to(dtype)


@op(inplace=True)
def ldexp(input: Tensor, other: Tensor) -> Tensor:
    """`input * 2**other`."""
    x, exponent, dtype = widen_pair(input, other)
    # In two steps, since 2 ** exponent alone may overflow where the product does not.
    half = (exponent.detach().real / 2).trunc().nan_to_num(0, 0, 0)
    return (x * torch.pow(2.0, half) * torch.pow(2.0, exponent - half)).to(dtype)


@op()
def frexp(input: Tensor) -> Any:
    """Each element as a mantissa between 0.5 and 1 in size, and a power of 2."""
    if not input.is_floating_point():
        raise RuntimeError("torch.frexp() only supports floating-point dtypes")
    x, dtype = widen(input)
    with torch.no_grad():
        is_regular = x.isfinite() & (x != 0)
        exponent = torch.where(is_regular, x.abs().log2().floor() + 1, 0)
        size = ldexp(x, -exponent).abs()
        # log2 may round across a power of two.
        exponent += (is_regular & (size >= 1)).int() - (is_regular & (size < 0.5)).int()
    return _Frexp((ldexp(x, -exponent).to(dtype), exponent.int()))


def _half_rank(x: Tensor) -> Tensor:
    """An integer that orders as the half float does, with both zeros at 0."""
    bits = x.detach().view(torch.int16).int()
    return torch.where(bits < 0, -(bits & 0x7FFF), bits)


@op(inplace=True)
def nextafter(input: Tensor, other: Tensor) -> Tensor:
    """The float that follows each element in the direction of `other`."""
    if not torch.result_type(input, other).is_half:
        return derivatives.NEXT_AFTER.binary(input, other)
    # A step of float32, in which halves are computed, would round away.
    start, goal = promote(input, other)
    here, there = _half_rank(start), _half_rank(goal)
    rank = here + (there - here).sign()
    is_negative = torch.where(here == there, goal.signbit(), (rank < 0) | (here < 0))
    bits = torch.where(start.isnan() | goal.isnan(), 0x7FFF, rank.abs() - 0x8000 * is_negative)
    result = bits.to(torch.int16).view(start.dtype)
    return with_slopes(
        "NextafterBackward0", result, (start, lambda a, b, _: a != b), (goal, lambda a, b, _: 0)
    )


@op(inplace=True)
def float_power(input: Operand, exponent: Operand) -> Tensor:
    """`input ** exponent` in double precision."""
    is_complex = torch.result_type(input, exponent).is_complex
    return torch.pow(*promote(input, exponent, torch.complex128 if is_complex else torch.float64))


@op(inplace=True)
def sinc(input: Tensor) -> Tensor:
    """`sin(pi * input) / (pi * input)`, and 1 at 0."""
    x, dtype = widen(input)
    return formulas.sinc(TENSORS, x).to(dtype)


@op(inplace=True)
def logit(input: Tensor, eps: float | None = None) -> Tensor:
    """The inverse of `sigmoid`. `eps` keeps the input that far from 0 and 1."""
    x, dtype = widen(input)

    def slope(x: Tensor, _: Tensor) -> Tensor:
        low, outside = (0, math.nan) if eps is None else (eps, 0)
        return torch.where((x >= low) & (x <= 1 - low), 1 / (x * (1 - x)), outside)

    with torch.no_grad():
        p = x if eps is None else torch.where(x < eps, eps, x.clamp(max=1 - eps))
        result = torch.log(p / (1 - p))
    return with_slopes("LogitBackward0", result, (x, slope)).to(dtype)


def times_log(label: str, input: Operand, other: Operand, shift: int) -> Tensor:
    """`input * log(other + shift)`, for a shift of 0 or 1."""
    x, y, dtype = widen_pair(input, other)
    with torch.no_grad():
        result = torch.where((x == 0) & ~y.isnan(), 0, x * (y.log1p() if shift else y.log()))

    def rule(grad: Tensor, needs: object, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        for_x = times_log(label, grad, y, shift).masked_fill((x == 0) & (y <= -shift), 0)
        return for_x, grad * x / (y + shift if shift else y)

    return record(result, label, (x, y), rule, (x, y)).to(dtype)


@op(inplace=True)
def xlogy(input: Operand, other: Operand) -> Tensor:
    """`input * log(other)`, and 0 where `input` is 0."""
    return times_log("XlogyBackward0", input, other, 0)


def _log_add(name: str, input: Tensor, other: Tensor, base: float) -> Tensor:
    x, y, dtype = widen_pair(input, other)
    if x.is_complex() and base == math.e:
        high, low = torch.where(x.real < y.real, y, x), torch.where(x.real < y.real, x, y)
        return high + (low - high).masked_fill(high.real.isinf(), -math.inf).exp().log1p()
    with torch.no_grad():
        result = formulas.log_add(TENSORS, x, y, base)
    return with_slopes(
        name,
        result,
        (x, lambda x, y, _: torch.sigmoid((x - y) * math.log(base))),
        (y, lambda x, y, _: torch.sigmoid((y - x) * math.log(base))),
    ).to(dtype)


@op()
def logaddexp(input: Tensor, other: Tensor) -> Tensor:
    """`log(exp(input) + exp(other))`, without overflow."""
    return _log_add("LogaddexpBackward0", input, other, math.e)


@op()
def logaddexp2(input: Tensor, other: Tensor) -> Tensor:
    """`log2(2**input + 2**other)`, without overflow."""
    return _log_add("Logaddexp2Backward0", input, other, 2)


@op()
def fmax(input: Tensor, other: Tensor) -> Tensor:
    """The larger of each pair of elements. NaN loses."""
    return formulas.fmax(TENSORS, *promote(input, other))


@op()
def fmin(input: Tensor, other: Tensor) -> Tensor:
    """The smaller of each pair of elements. NaN loses."""
    return formulas.fmin(TENSORS, *promote(input, other))


@op(inplace=True)
def heaviside(input: Tensor, values: Tensor) -> Tensor:
    """0 for a negative element, 1 for a positive one, and `values` at 0."""
    if input.dtype != values.dtype:
        raise RuntimeError("heaviside is not yet implemented for tensors with different dtypes.")
    return torch.where(input == 0, values, (input > 0).to(input.dtype))


@op(inplace=True)
@one_op("NanToNumBackward0")
def nan_to_num(
    input: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """A copy with NaN and the infinities replaced by finite numbers."""
    if input.is_complex():
        parts = (nan_to_num(part, nan, posinf, neginf) for part in (input.real, input.imag))
        return torch.complex(*parts)
    if not input.is_floating_point():
        return input.clone()
    largest = torch.finfo(input.dtype).max
    return comparing.nan_to_num(TENSORS, input, largest, nan or 0.0, posinf, neginf)


def _integer_pair(name: str, input: Tensor, other: Tensor) -> Sequence[Tensor]:
    pair = torch.broadcast_tensors(*promote(input, other))
    if is_inexact(pair[0].dtype) or pair[0].dtype == torch.bool:
        raise NotImplementedError(f"{name} is not implemented for {pair[0].dtype}")
    return pair


@op(inplace=True)
def gcd(input: Tensor, other: Tensor) -> Tensor:
    """The greatest common divisor of each pair of integers."""
    return formulas.gcd(TENSORS, *_integer_pair("gcd", input, other))


@op(inplace=True)
def lcm(input: Tensor, other: Tensor) -> Tensor:
    """The least common multiple of each pair of integers."""
    return formulas.lcm(TENSORS, *_integer_pair("lcm", input, other))


@op(inplace=True)
def sgn(input: Tensor) -> Tensor:
    """As `sign`, and for a complex element the one of size 1 with its phase."""
    if not input.is_complex():
        return input.sign()
    size = input.abs()
    return torch.where(size == 0, 0, input / torch.where(size == 0, 1, size))


@op()
def angle(input: Tensor) -> Tensor:
    """The phase of each element, in radians."""
    if input.is_complex():
        return complex_numbers.phase(input)
    x, dtype = widen(input)
    with torch.no_grad():
        result = torch.where(x.isnan(), x, (x < 0).to(x.dtype) * math.pi)
    return with_slopes("AngleBackward0", result, (x, lambda x, _: 0.0)).to(dtype)


@op(method=False)
def polar(abs: Tensor, angle: Tensor) -> Tensor:
    """Complex numbers with these sizes and phases."""
    return torch.complex(abs * angle.cos(), abs * angle.sin())


@op()
def softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """Exponentials, scaled so that they sum to 1 along `dim`."""
    return normalization.softmax(input, dim, dtype)


@op()
def log_softmax(input: Tensor, dim: int, dtype: DType | None = None) -> Tensor:
    """The logarithm of `softmax`, computed without underflow."""
    return normalization.log_softmax(input, dim, dtype)


@op(method=False)
def _softmax_backward_data(
    grad_output: Tensor, output: Tensor, dim: int, input_dtype: DType
) -> Tensor:
    grad, probabilities, _ = widen_pair(grad_output, output)
    inner = (grad * probabilities).sum(dim, keepdim=True)
    return (probabilities * (grad - inner)).to(input_dtype)
