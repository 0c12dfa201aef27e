"""The normal distribution's functions, and entropy."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab.torch._composed.support import Operand, widen, widen_pair, with_slopes
from tablab.torch._tensor import Tensor
from tablab.torch.special._approximation import Fitted, evaluate, is_double

_ERF_SLOPE = 2 / math.sqrt(math.pi)
_ROOT_TWO = math.sqrt(2)


def _exact_erfcx(x: float) -> float:
    if x < 3:
        return math.erfc(x) * math.exp(x * x)
    fraction = x
    for step in range(80, 0, -1):
        fraction = x + step / 2 / fraction
    return 1 / (math.sqrt(math.pi) * fraction)


def _flattened_erfcx(t: Any) -> Any:
    return np.array([_exact_erfcx(4 / each - 4) / each for each in t])


# In t = 4 / (x + 4), which maps all of x >= 0 into one interval.
_ERFCX = Fitted(_flattened_erfcx, 0, 1)


def _erfcx_of_positive(x: Tensor) -> Tensor:
    t = 4 / (x + 4)
    return _ERFCX(t) * t


def _erfcx(x: Tensor) -> Tensor:
    positive = _erfcx_of_positive(x.abs())
    return torch.where(x < 0, 2 * x.square().exp() - positive, positive)


def erfcx(input: Tensor) -> Tensor:
    """`exp(input**2) * erfc(input)`, which does not underflow."""
    return evaluate("SpecialErfcx", _erfcx, input, lambda x, y: 2 * x * y - _ERF_SLOPE)


def _inverse_erf(y: Tensor, tail: Tensor) -> Tensor:
    """The x with erf(x) = y, given also tail = 1 - |y| to full precision."""
    size, log_tail = y.abs(), tail.log()
    is_central = size < 0.5
    # Winitzki's approximation is good to 0.2%, and Newton's method does the rest.
    logarithm = log_tail + size.log1p()
    middle = 2 / (math.pi * 0.147) + logarithm / 2
    outer = ((middle.square() - logarithm / 0.147).sqrt() - middle).sqrt()
    x = torch.where(is_central, size * (1 + math.pi / 12 * size.square()) / _ERF_SLOPE, outer)
    for _ in range(4 if is_double(y) else 2):
        scaled = _erfcx_of_positive(x)
        central_step = (size - x.erf()) * x.square().exp()
        outer_step = (scaled.log() - x.square() - log_tail) * scaled
        x = x + torch.where(is_central, central_step, outer_step) / _ERF_SLOPE
    x = torch.where(tail > 0, x, torch.where(tail == 0, math.inf, math.nan))
    return x.copysign(y)


def erfinv(input: Tensor) -> Tensor:
    """The inverse of `erf`."""
    return evaluate(
        "Erfinv",
        lambda y: _inverse_erf(y, 1 - y.abs()),
        input,
        lambda _, x: x.square().exp() / _ERF_SLOPE,
    )


def ndtr(input: Tensor) -> Tensor:
    """The standard normal distribution's share below each element."""
    x, dtype = widen(input)
    return ((x / -_ROOT_TWO).erfc() / 2).to(dtype)


def ndtri(input: Tensor) -> Tensor:
    """The inverse of `ndtr`."""
    return evaluate(
        "SpecialNdtri",
        lambda p: _ROOT_TWO * _inverse_erf(2 * p - 1, 2 * torch.minimum(p, 1 - p)),
        input,
        lambda _, x: (x.square() / 2).exp() * math.sqrt(2 * math.pi),
    )


def _log_ndtr(x: Tensor) -> Tensor:
    t = x.abs() / _ROOT_TWO
    return torch.where(x < 0, (_erfcx_of_positive(t) / 2).log() - t * t, (t.erfc() / -2).log1p())


def log_ndtr(input: Tensor) -> Tensor:
    """The logarithm of `ndtr`, accurate far into the tail."""
    return evaluate(
        "SpecialLogNdtr",
        _log_ndtr,
        input,
        lambda x, _: _ERF_SLOPE / _ROOT_TWO / erfcx(x / -_ROOT_TWO),
    )


def entr(input: Tensor) -> Tensor:
    """`-input * log(input)`, and 0 at 0."""
    return evaluate(
        "SpecialEntr",
        lambda x: torch.where(x < 0, -math.inf, torch.where(x == 0, 0, -x * x.log())),
        input,
        lambda x, _: -1 - x.log(),
    )


def xlog1py(input: Operand, other: Operand) -> Tensor:
    """`input * log1p(other)`, and 0 where `input` is 0."""
    x, y, dtype = widen_pair(input, other)
    with torch.no_grad():
        result = torch.where((x == 0) & ~y.isnan(), 0, x * y.log1p())
    return with_slopes(
        "SpecialXlog1PyBackward0",
        result,
        (x, lambda x, y, _: torch.where((x == 0) & (y <= -1), 0, y.log1p())),
        (y, lambda x, y, _: x / (1 + y)),
    ).to(dtype)
