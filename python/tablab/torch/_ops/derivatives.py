"""Every elementwise primitive, with its derivative for each operand.

`g` is the result's gradient, `a` to `d` are the operands, and `y` is the result.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from operator import methodcaller
from typing import Any

import tablab.torch as torch
from tablab._algorithms.slopes import chain_rules
from tablab._engine.host_math import GELU_CUBIC, GELU_SLOPE
from tablab.torch._graph import mode
from tablab.torch._ops.pointwise import ANY, FLOAT, INTEGRAL, NUMERIC, REAL, REAL_NUMERIC, Pointwise
from tablab.torch._tensor import Tensor

_CHAIN_RULES: dict[str, Callable[..., Tensor]] = chain_rules(methodcaller)


def _same(g: Tensor) -> Tensor:
    return g


def _zero(g: Tensor) -> Tensor:
    return torch.zeros_like(g)


def _tensor(value: Any, like: Tensor) -> Tensor:
    return value if isinstance(value, Tensor) else like.new_full((), value)


def _base(g: Tensor, a: Any) -> Tensor:
    """Operands come conjugated, which for a negative real base shows only once it is complex."""
    is_real = not (a.is_complex() if isinstance(a, Tensor) else isinstance(a, complex))
    base = _tensor(a, g).to(g.dtype)
    return base.conj_physical() if is_real else base


def _power_base(g: Tensor, a: Tensor, b: Any) -> Tensor:
    a = _base(g, a) if g.is_complex() else a
    if isinstance(b, Tensor):
        return torch.where(b == 0, 0, g * b * a ** (b - 1))
    return _zero(g) if b == 0 else g * b * a ** (b - 1)


def _square_slope(g: Tensor, a: Tensor) -> Tensor:
    # The power keeps higher derivatives in the graph, where they come out as zeros.
    return g * ((a**1 if mode.enabled else a) * 2)


def _power_exponent(g: Tensor, a: Any, b: Tensor, y: Tensor) -> Tensor:
    base = _base(g, a)
    slope = y * base.log()
    return g * (slope if g.is_complex() else torch.where((base == 0) & (b >= 0), 0, slope))


def _share(g: Tensor, wins: Tensor, ties: Tensor) -> Tensor:
    """A tie splits the gradient. NaN wins."""
    return torch.where(wins, torch.where(ties, g / 2, g), 0)


def _gelu_curvature(g: Tensor, a: Tensor) -> Tensor:
    return g * (2 - a * a) * torch.exp(-0.5 * a * a) / math.sqrt(2 * math.pi)


def _tanh_gelu_curvature(g: Tensor, a: Tensor) -> Tensor:
    gate = torch.sigmoid(2 * GELU_SLOPE * (a + GELU_CUBIC * a * a * a))
    rate = 2 * GELU_SLOPE * (1 + 3 * GELU_CUBIC * a * a)
    bend = (1 - 2 * gate) * rate * rate + 12 * GELU_SLOPE * GELU_CUBIC * a
    return g * gate * (1 - gate) * (2 * rate + a * bend)


def _sigmoid_slope(x: Tensor) -> Tensor:
    return x.sigmoid() * (-x).sigmoid()


def _silu_curvature(g: Tensor, a: Tensor, b: Tensor) -> Tensor:
    return g * a * _sigmoid_slope(b) * (2 - b * (b / 2).tanh())


ADD: Pointwise = Pointwise("add", ANY, _same, _same)
SUB: Pointwise = Pointwise("sub", NUMERIC, _same, lambda g: -g)
MUL: Pointwise = Pointwise("mul", ANY, lambda g, b: g * b, lambda g, a: g * a)
DIV: Pointwise = Pointwise("div", FLOAT, lambda g, b: g / b, lambda g, a, b: -g * (a / b / b))
ADD_SCALED: Pointwise = Pointwise(
    "add_scaled", ANY, _same, lambda g, c: g * c, label="AddBackward0"
)
POW: Pointwise = Pointwise("pow", NUMERIC, _power_base, _power_exponent)
SQUARE: Pointwise = Pointwise("square", ANY, _square_slope, label="PowBackward0")
POW_OF_TENSORS: Pointwise = Pointwise("pow", NUMERIC, *POW.derivatives, label="PowBackward1")
POW_OF_NUMBER: Pointwise = Pointwise("pow", NUMERIC, *POW.derivatives, label="PowBackward2")
REVERSED_SUB: Pointwise = Pointwise("sub", NUMERIC, *SUB.derivatives, label="RsubBackward1")
REVERSED_DIV: Pointwise = Pointwise("div", FLOAT, *DIV.derivatives, label="MulBackward0")
NEXT_AFTER: Pointwise = Pointwise(
    "nextafter", FLOAT, lambda g, a, b: torch.where(a != b, g, 0), _zero
)
FLOOR_DIVIDE: Pointwise = Pointwise("floor_divide", REAL, _zero, _zero, label="DivBackward1")
TRUNC_DIVIDE: Pointwise = Pointwise("trunc_divide", REAL, _zero, _zero, label="DivBackward1")
ADDCMUL: Pointwise = Pointwise(
    "addcmul", ANY, _same, lambda g, c, d: g * c * d, lambda g, b, d: g * b * d
)
ADDCDIV: Pointwise = Pointwise(
    "addcdiv", FLOAT, _same, lambda g, c, d: g * d / c, lambda g, b, c, d: -g * d * b / (c * c)
)
LERP: Pointwise = Pointwise(
    "lerp", FLOAT, lambda g, c: g * (1 - c), lambda g, c: g * c, lambda g, a, b: g * (b - a)
)
WHERE: Pointwise = Pointwise(
    "where", ANY, None, lambda g, a: torch.where(a, g, 0), lambda g, a: torch.where(a, 0, g)
)
MASKED_FILL: Pointwise = Pointwise("where", ANY, *WHERE.derivatives, label="MaskedFillBackward0")
AT_LEAST: Pointwise = Pointwise(
    "maximum",
    REAL,
    lambda g, a, b: torch.where(a >= b, g, 0),
    lambda g, a, b: torch.where(a < b, g, 0),
    label="ClampBackward1",
)
AT_MOST: Pointwise = Pointwise(
    "minimum",
    REAL,
    lambda g, a, b: torch.where(a <= b, g, 0),
    lambda g, a, b: torch.where(a > b, g, 0),
    label="ClampBackward1",
)
NORMALIZE: Pointwise = Pointwise(
    "normalize", FLOAT, lambda g, c: g * c, lambda g, c: -g * c, lambda g, a, b: g * (a - b)
)
DROPOUT: Pointwise = Pointwise(
    "dropout", FLOAT, lambda g, b, c: DROPOUT.call(g, b, c), label="NativeDropoutBackward0"
)
CONJUGATE: Pointwise = Pointwise(
    "conj", ANY, lambda g: g.conj_physical(), label="ConjPhysicalBackward0"
)
ABS: Pointwise = Pointwise("abs", NUMERIC, lambda g, a: g * a.sign())
RELU_BACKWARD: Pointwise = Pointwise(
    "relu_backward", FLOAT, lambda g, b: RELU_BACKWARD.binary(g, b), _zero
)
LEAKY_RELU_BACKWARD: Pointwise = Pointwise(
    "leaky_relu_backward",
    FLOAT,
    lambda g, b, c: LEAKY_RELU_BACKWARD.call(g, b, c),
    _zero,
    lambda g, a, b: torch.where(b > 0, 0, g * a),
)
LEAKY_RELU: Pointwise = Pointwise(
    "leaky_relu",
    FLOAT,
    lambda g, a, b: LEAKY_RELU_BACKWARD.call(g, a, b),
    lambda g, a: torch.where(a > 0, 0, g * a),
)
HARDTANH_BACKWARD: Pointwise = Pointwise(
    "hardtanh_backward",
    FLOAT,
    lambda g, b, c, d: HARDTANH_BACKWARD.call(g, b, c, d),
    _zero,
    None,
    None,
)
HARDTANH: Pointwise = Pointwise(
    "hardtanh", FLOAT, lambda g, a, b, c: HARDTANH_BACKWARD.call(g, a, b, c), None, None
)
HARDSWISH_BACKWARD: Pointwise = Pointwise(
    "hardswish_backward",
    FLOAT,
    lambda g, b: HARDSWISH_BACKWARD.binary(g, b),
    lambda g, a, b: torch.where(b.abs() < 3, g * a / 3, 0),
)
HARDSWISH: Pointwise = Pointwise("hardswish", FLOAT, lambda g, a: HARDSWISH_BACKWARD.binary(g, a))
SILU_BACKWARD: Pointwise = Pointwise(
    "silu_backward", FLOAT, lambda g, b: SILU_BACKWARD.binary(g, b), _silu_curvature
)
SILU: Pointwise = Pointwise("silu", FLOAT, lambda g, a: SILU_BACKWARD.binary(g, a))
ELU_BACKWARD: Pointwise = Pointwise(
    "elu_backward",
    FLOAT,
    lambda g, b, c, d: ELU_BACKWARD.call(g, b, c, d),
    lambda g, a, b, c, d: torch.where(b <= 0, ELU_BACKWARD.call(g * a, b, c * d, d), 0),
    None,
    None,
)
ELU: Pointwise = Pointwise(
    "elu", FLOAT, lambda g, a, b, c: ELU_BACKWARD.call(g, a, b * c, c), None, None
)
SOFTPLUS_BACKWARD: Pointwise = Pointwise(
    "softplus_backward",
    FLOAT,
    lambda g, b, c, d: SOFTPLUS_BACKWARD.call(g, b, c, d),
    lambda g, a, b, c, d: torch.where(b * c > d, 0, g * a * c * _sigmoid_slope(b * c)),
    None,
    None,
)
SOFTPLUS: Pointwise = Pointwise(
    "softplus", FLOAT, lambda g, a, b, c: SOFTPLUS_BACKWARD.call(g, a, b, c), None, None
)
LOG_SIGMOID: Pointwise = Pointwise("log_sigmoid", FLOAT, lambda g, a: g * (-a).sigmoid())
GELU_SLOPE_OF: Pointwise = Pointwise("gelu_slope", FLOAT, _gelu_curvature)
TANH_GELU_SLOPE_OF: Pointwise = Pointwise("tanh_gelu_slope", FLOAT, _tanh_gelu_curvature)
GELU: Pointwise = Pointwise("gelu", FLOAT, lambda g, a: g * GELU_SLOPE_OF.unary(a))
TANH_GELU: Pointwise = Pointwise(
    "tanh_gelu", FLOAT, lambda g, a: g * TANH_GELU_SLOPE_OF.unary(a), label="GeluBackward0"
)
# Parts of optimizer updates, which need no gradient.
BLEND_SQUARE: Pointwise = Pointwise("blend_square", FLOAT)
ADD_OVER_ROOT: Pointwise = Pointwise("add_over_root", FLOAT)
SIGN: Pointwise = Pointwise("sign_or_zero", REAL_NUMERIC, _zero, label="SignBackward0")
ROUND: Pointwise = Pointwise("round", REAL, _zero)

UNARY: dict[str, Pointwise] = {
    "neg": Pointwise("neg", NUMERIC, lambda g: -g),
    "relu": Pointwise("relu", REAL_NUMERIC, lambda g, y: RELU_BACKWARD.binary(g, y)),
    "reciprocal": Pointwise("reciprocal", FLOAT, lambda g, y: -g * y * y),
    "rsqrt": Pointwise("rsqrt", FLOAT, lambda g, y: -0.5 * g * y * y * y),
    "log2": Pointwise("log2", FLOAT, lambda g, a: g / (a * math.log(2))),
    **{name: Pointwise(name, FLOAT, rule) for name, rule in _CHAIN_RULES.items()},
    **{name: Pointwise(name, REAL, _zero) for name in ("floor", "ceil", "trunc")},
    **{name: Pointwise(name, ANY) for name in ("isnan", "isinf", "isfinite", "logical_not")},
    "signbit": Pointwise("signbit", REAL),
    "bitwise_not": Pointwise("bitwise_not", INTEGRAL),
}

BINARY: dict[str, Pointwise] = {
    "mul": MUL,
    "floor_divide": FLOOR_DIVIDE,
    "remainder": Pointwise("remainder", REAL, _same, lambda g, a, b: -g * FLOOR_DIVIDE.call(a, b)),
    "fmod": Pointwise("fmod", REAL, _same, lambda g, a, b: -g * TRUNC_DIVIDE.call(a, b)),
    "atan2": Pointwise(
        "atan2",
        FLOAT,
        lambda g, a, b: g * _over_squared_length(b, a),
        lambda g, a, b: -g * _over_squared_length(a, b),
    ),
    "hypot": Pointwise("hypot", FLOAT, lambda g, a, y: g * (a / y), lambda g, b, y: g * (b / y)),
    "copysign": Pointwise(
        "copysign", FLOAT, lambda g, a, y: g * torch.where(a == 0, 0, y / a), _zero
    ),
    "maximum": Pointwise(
        "maximum",
        REAL,
        lambda g, a, b: _share(g, ~(a < b), a == b),
        lambda g, a, b: _share(g, ~(a > b), a == b),
    ),
    "minimum": Pointwise(
        "minimum",
        REAL,
        lambda g, a, b: _share(g, ~(a > b), a == b),
        lambda g, a, b: _share(g, ~(a < b), a == b),
    ),
    **{name: Pointwise(name, ANY) for name in ("eq", "ne")},
    **{name: Pointwise(name, REAL) for name in ("lt", "le", "gt", "ge")},
    **{name: Pointwise(name, INTEGRAL) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
    "bitwise_left_shift": Pointwise("shift_left", INTEGRAL),
    "bitwise_right_shift": Pointwise("shift_right", INTEGRAL),
}


def _over_squared_length(side: Tensor, other: Tensor) -> Tensor:
    squared = side * side + other * other
    return torch.where(squared == 0, 0, side / squared)
