"""The elementwise operations: each one's NumPy form, and its WGSL form for each register type.

A bool is an i32 that is 0 or 1, an i64 is a vec2<u32>, and a c64 is a vec2<f32>. An operation with
no form for a register falls back to NumPy. The functions named here are in shaders/lib.
"""

from __future__ import annotations

import copy
import itertools
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from tablab._engine import dtypes, host_gamma, host_math
from tablab._engine.dtypes import DType

OPERATIONS: dict[str, Operation] = {}


class Operation:
    """Operands are first converted to one compute dtype, except those in `fixed`.

    `result` is set where it differs from the compute dtype. `cheap` operations may be fused into
    the end of any routine, even one that repeats their code many times. A reduction by the
    operation ends with `finish`.
    """

    def __init__(
        self,
        name: str,
        numpy: Callable[..., Any] | None,
        f32: str = "",
        i32: str = "",
        i64: str = "",
        *,
        result: DType | None = None,
        fixed: Mapping[int, DType] | None = None,
        cheap: bool = False,
        faults: bool = False,
        finish: str = "{}",
    ) -> None:
        self.name = name
        self.numpy = numpy
        self.wgsl = {"f32": f32, "i32": i32, "i64": i64}
        self.result = result
        self.fixed = fixed or {}
        self.cheap = cheap
        self.faults = faults
        self.finish = finish
        OPERATIONS[name] = self

    def taking_parts(self, is_number: Sequence[bool]) -> Operation:
        """The complex form that takes each of these operands as two real numbers."""
        places = map("{{{}}}".format, itertools.count())
        operands = [
            f"vec2({next(places)}, {next(places)})" if each else next(places) for each in is_number
        ]
        variant = copy.copy(self)
        variant.wgsl = {"c64": self.wgsl["c64"].format(*operands)}
        variant.fixed = {n + sum(is_number[:n]): dtype for n, dtype in self.fixed.items()}
        return variant


def _cheap(name: str, numpy: Callable[..., Any] | None, *forms: str, **options: Any) -> Operation:
    return Operation(name, numpy, *forms, cheap=True, **options)


def _predicate(name: str, numpy: Callable[..., Any], *forms: str) -> None:
    _cheap(name, numpy, *(f"i32({form})" for form in forms), result=dtypes.bool_)


def _division(name: str, f32: str) -> None:
    Operation(
        name,
        getattr(host_math, name),
        f32,
        f"i32_{name}({{0}}, i32_divisor({{1}}))",
        f"i64_{name}({{0}}, i64_divisor({{1}}))",
        faults=True,
    )


def _everywhere(form: str) -> tuple[str, str, str]:
    return form, form, form


# Compilers fold x - x to 0 and x / x to 1, which is wrong for NaN, unless they cannot see that the
# two operands are one.
_UNRECOGNISED = "bitcast<f32>(bitcast<u32>({1}) ^ p.zero)"

COPY = _cheap("copy", lambda x: x, *_everywhere("{0}"))
_cheap("add", np.add, "{0} + {1}", "{0} + {1}", "i64_add({0}, {1})")
_cheap("sub", np.subtract, f"{{0}} - {_UNRECOGNISED}", "{0} - {1}", "i64_sub({0}, {1})")
_cheap("mul", np.multiply, "{0} * {1}", "{0} * {1}", "i64_mul({0}, {1})")
_cheap("div", np.divide, f"f32_div({{0}}, {_UNRECOGNISED})")
_cheap("neg", np.negative, "f32_neg({0})", "-{0}", "i64_neg({0})")
_cheap("abs", np.abs, "abs({0})", "abs({0})", "i64_abs({0})")
_cheap("sign", np.sign, "f32_sign({0})", "sign({0})", "i64_sign({0})")
_cheap(
    "sign_or_zero",
    lambda x: np.where(x != x, 0, np.sign(x)),
    "select(f32_sign({0}), 0.0, f32_isnan({0}))",
    "sign({0})",
    "i64_sign({0})",
)
_cheap("square", lambda x: x * x, "{0} * {0}", "{0} * {0}", "i64_mul({0}, {0})")
_cheap("maximum", np.maximum, "f32_max({0}, {1})", "max({0}, {1})", "i64_max({0}, {1})")
_cheap("minimum", np.minimum, "f32_min({0}, {1})", "min({0}, {1})", "i64_min({0}, {1})")
_cheap("where", np.where, *_everywhere("select({2}, {1}, {0} != 0)"), fixed={0: dtypes.bool_})
_cheap("reciprocal", lambda x: np.divide(1, x), "f32_div(1.0, {0})")
_cheap("conj", np.conj, *_everywhere("{0}"))
_cheap("complex", host_math.join_parts)
Operation("angle", np.angle)

_division("floor_divide", "f32_floor_divide({0}, {1})")
_division("trunc_divide", "trunc(f32_div({0}, {1}))")
_division("remainder", "f32_remainder({0}, {1})")
_division("fmod", "f32_fmod({0}, {1})")
Operation("pow", host_math.power, "f32_pow({0}, {1})", "i32_pow({0}, {1})", "i64_pow({0}, {1})")

for _name, _numpy in {
    "sqrt": np.sqrt,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": host_math.sigmoid,
    "erf": host_math.erf,
    "erfc": host_math.erfc,
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log2", "log1p")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{name: getattr(np, name) for name in ("asin", "acos", "atan", "asinh", "acosh", "atanh")},
}.items():
    Operation(_name, _numpy, f"f32_{_name}({{0}})")
for _name in ("atan2", "hypot", "copysign", "nextafter"):
    Operation(_name, getattr(np, _name), f"f32_{_name}({{0}}, {{1}})")
for _name in ("floor", "ceil", "trunc", "round"):
    _cheap(_name, getattr(np, _name), f"{_name}({{0}})", "{0}", "{0}")

_ORDERED = "f32_ordered({0}, {1})"
_predicate("eq", np.equal, _ORDERED + " & ({0} == {1})", "{0} == {1}", "all({0} == {1})")
_predicate("ne", np.not_equal, f"!{_ORDERED} | ({{0}} != {{1}})", "{0} != {1}", "any({0} != {1})")
_predicate("lt", np.less, _ORDERED + " & ({1} > {0})", "{1} > {0}", "i64_less({0}, {1})")
_predicate("gt", np.greater, _ORDERED + " & ({0} > {1})", "{0} > {1}", "i64_less({1}, {0})")
_predicate("le", np.less_equal, _ORDERED + " & ({0} <= {1})", "{0} <= {1}", "!i64_less({1}, {0})")
_predicate(
    "ge", np.greater_equal, _ORDERED + " & ({0} >= {1})", "{0} >= {1}", "!i64_less({0}, {1})"
)
_predicate("isnan", np.isnan, "f32_isnan({0})", "false", "false")
_predicate("isinf", np.isinf, "f32_isinf({0})", "false", "false")
_predicate("isfinite", np.isfinite, "f32_isfinite({0})", "true", "true")
_predicate("signbit", np.signbit, "f32_signbit({0})", "0 > {0}", "i64_negative({0})")
_predicate("logical_not", np.logical_not, "!f32_nonzero({0})", "{0} == 0", "!i64_nonzero({0})")

for _name, _symbol in {"and": "&", "or": "|", "xor": "^"}.items():
    _form = f"{{0}} {_symbol} {{1}}"
    _cheap(f"bitwise_{_name}", getattr(np, f"bitwise_{_name}"), "", _form, _form)
_cheap("bitwise_not", np.invert, "", "~{0}", "~{0}")
_cheap("shift_left", np.left_shift, "", "i32_shift_left({0}, {1})", "i64_shift_left({0}, {1})")
_cheap("shift_right", np.right_shift, "", "i32_shift_right({0}, {1})", "i64_shift_right({0}, {1})")

# Compositions that training loops use so often that one tape entry each is worth having.
_cheap(
    "add_scaled",
    lambda a, b, scale: a + scale * b,
    "{0} + {2} * {1}",
    "{0} + {2} * {1}",
    "i64_add({0}, i64_mul({2}, {1}))",
)
_cheap(
    "addcmul",
    lambda a, b, c, scale: a + scale * b * c,
    "{0} + {3} * {1} * {2}",
    "{0} + {3} * {1} * {2}",
    "i64_add({0}, i64_mul(i64_mul({3}, {1}), {2}))",
)
Operation("addcdiv", lambda a, b, c, scale: a + scale * b / c, "{0} + f32_div({3} * {1}, {2})")
Operation("lerp", host_math.lerp, "f32_lerp({0}, {1}, {2})")
_cheap("normalize", lambda x, mean, scale: (x - mean) * scale, "({0} - {1}) * {2}")
_cheap(
    "normalize_affine",
    lambda x, mean, scale, weight, bias: (x - mean) * scale * weight + bias,
    "({0} - {1}) * {2} * {3} + {4}",
)
_cheap("dropout", lambda x, keep, scale: x * keep * scale, "{0} * {1} * {2}")
_cheap("squared_gap", lambda x, mean: np.square(x - mean), "({0} - {1}) * ({0} - {1})")
Operation("inverse_root", lambda x, epsilon: 1 / np.sqrt(x + epsilon), "f32_rsqrt({0} + {1})")
_cheap(
    "times_normalized",
    lambda grad, x, mean, scale: grad * ((x - mean) * scale),
    "{0} * (({1} - {2}) * {3})",
)
Operation(
    "normalize_gradient",
    lambda grad, x, mean, scale, total, along, share: (
        (grad - (total + (x - mean) * scale * along) * share) * scale
    ),
    "({0} - ({4} + ({1} - {2}) * {3} * {5}) * {6}) * {3}",
)
_cheap(
    "blend_square",
    lambda mean, x, keep, add: mean * keep + add * x * x,
    "{0} * {2} + {3} * {1} * {1}",
)
Operation(
    "add_over_root",
    lambda x, top, square, epsilon, scale: x + scale * top / (np.sqrt(square) + epsilon),
    "{0} + f32_div({4} * {1}, f32_sqrt({2}) + {3})",
)
_cheap("relu", lambda x: np.maximum(x, 0), "f32_relu({0})", "max({0}, 0)", "i64_max({0}, vec2(0u))")
_cheap(
    "relu_backward",
    lambda grad, x: np.where(x <= 0, 0, grad),
    "select({0}, 0.0, !f32_isnan({1}) & ({1} <= 0.0))",
)
_cheap(
    "leaky_relu",
    lambda x, slope: np.where(x > 0, x, x * slope),
    "select({0} * {1}, {0}, !f32_isnan({0}) & ({0} > 0.0))",
)
_cheap(
    "leaky_relu_backward",
    lambda grad, x, slope: np.where(x > 0, grad, grad * slope),
    "select({0} * {2}, {0}, !f32_isnan({1}) & ({1} > 0.0))",
)
_cheap("hardtanh", np.clip, "f32_min(f32_max({0}, {1}), {2})")
_cheap(
    "hardtanh_backward",
    lambda grad, x, low, high: np.where((x <= low) | (x >= high), 0, grad),
    "select({0}, 0.0, !f32_isnan({1}) & (({1} <= {2}) | ({1} >= {3})))",
)
_cheap(
    "hardswish",
    lambda x: x * (np.clip(x, -3, 3) + 3) / 6,
    "f32_div({0} * (f32_min(f32_max({0}, -3.0), 3.0) + 3.0), 6.0)",
)
for _name, _operands in {
    "hardswish_backward": 2,
    "silu": 1,
    "silu_backward": 2,
    "elu": 3,
    "elu_backward": 4,
    "softplus": 3,
    "softplus_backward": 4,
    "log_sigmoid": 1,
}.items():
    _form = ", ".join(f"{{{place}}}" for place in range(_operands))
    Operation(_name, getattr(host_math, _name), f"f32_{_name}({_form})")
Operation("gelu", host_math.gelu, "{0} * f32_phi({0})")
Operation("gelu_slope", host_math.gelu_slope, "f32_gelu_slope({0})")
Operation("tanh_gelu", lambda x: x * host_math.tanh_gelu_gate(x), "{0} * f32_tanh_gelu_gate({0})")
Operation("tanh_gelu_slope", host_math.tanh_gelu_slope, "f32_tanh_gelu_slope({0})")

# Parts of GPU kernels that NumPy does in other ways.
POSITION = _cheap("position", None, "", "{0}")
LOAD = Operation("load", None, *_everywhere("{0}"))
STORE = Operation("store", None, *_everywhere("{1}"))
Operation(
    "class_gradient",
    None,
    "(f32_exp({0}) - f32({1} == {2})) * select(0.0, f32_div({3}, {4}), {2} >= 0)",
    fixed={1: dtypes.int32, 2: dtypes.int32},
)
_cheap("times_i_where", None, fixed={0: dtypes.bool_})
Operation("index_trusted", None, i32="{0} + {1} * {3}")
for _name, _wraps in {"index": "true", "index_unwrapped": "false"}.items():
    Operation(
        _name,
        None,
        i32=f"{{0}} + i32(checked_index({{1}}, u32({{2}}), {_wraps})) * {{3}}",
        fixed={1: dtypes.int64},
        faults=True,
    )
Operation(
    "check",
    None,
    i64="fault_if({0}, {1}.x, {2})",
    result=dtypes.bool_,
    fixed={0: dtypes.bool_},
    faults=True,
)
Operation(
    "sort_key", None, "select(f32_rank({0}), 0x7fffffff, f32_isnan({0}))", result=dtypes.int32
)
# An int64 with a rank above a place. The least is that of the first NaN, or of the first extreme.
for _name, _order in {"maximum": "~", "minimum": ""}.items():
    Operation(
        f"ranked_for_{_name}",
        None,
        f"vec2(u32({{1}}), select(u32({_order}f32_rank({{0}})), 0x80000000u, f32_isnan({{0}})))",
        f"vec2(u32({{1}}), u32({_order}{{0}}))",
        result=dtypes.int64,
        fixed={1: dtypes.int32},
    )
Operation("place_of_least", None, i64="i64_min({0}, {1})", finish="vec2({}.x, 0u)")
_RANDOM = "random_bits({1} + vec2(0u, {2}.y), vec2({0}.x, {2}.x))"
Operation("random_bits", None, i64=_RANDOM)
Operation("random_uniform", None, i64=f"random_uniform({_RANDOM}.x)", result=dtypes.float32)
Operation("random_normal", None, i64=f"random_normal({_RANDOM})", result=dtypes.float32)

_COMPLEX_FUNCTIONS = """neg conj sign reciprocal sqrt rsqrt exp expm1 log log2 log1p sigmoid
    sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh"""
_UNRECOGNISED_PAIR = "bitcast<vec2<f32>>(bitcast<vec2<u32>>({1}) ^ vec2(p.zero))"
# A real result, such as that of `abs`, has a zero imaginary part until the caller converts it.
for _name, _form in {
    **{name: OPERATIONS[name].wgsl["f32"] for name in ("copy", "load", "store", "where", "add")},
    **{name: f"c64_{name}({{0}})" for name in _COMPLEX_FUNCTIONS.split()},
    **{name: f"i32(c64_{name}({{0}}))" for name in ("isnan", "isinf", "isfinite")},
    "complex": "vec2({0}.x, {1}.x)",
    "abs": "vec2(f32_hypot({0}.x, {0}.y), 0.0)",
    "angle": "vec2(f32_atan2({0}.y, {0}.x), 0.0)",
    "round": "round({0})",
    "times_i_where": "select({1}, c64_times_i({1}), {0} != 0)",
    "sub": f"{{0}} - {_UNRECOGNISED_PAIR}",
    "mul": "c64_mul({0}, {1})",
    "div": f"c64_div({{0}}, {_UNRECOGNISED_PAIR})",
    "pow": "c64_pow({0}, {1})",
    "square": "c64_mul({0}, {0})",
    "eq": "i32(c64_equal({0}, {1}))",
    "ne": "i32(!c64_equal({0}, {1}))",
    "logical_not": "i32(!c64_nonzero({0}))",
    "add_scaled": "{0} + c64_mul({2}, {1})",
    "addcmul": "{0} + c64_mul(c64_mul({3}, {1}), {2})",
    "addcdiv": "{0} + c64_div(c64_mul({3}, {1}), {2})",
    "lerp": "c64_lerp({0}, {1}, {2})",
}.items():
    OPERATIONS[_name].wgsl["c64"] = _form
Operation("chirp", None, i32="chirp(u32({0}), u32({1}))", result=dtypes.complex64)
Operation("untangle", None, fixed={2: dtypes.int32, 3: dtypes.int32}).wgsl["c64"] = (
    "0.5 * untangle({0}, {1}, u32({2}), u32({3}))"
)
# A pair stands for its second part times the exponential of its first.
Operation("add_shifted", host_math.add_shifted).wgsl["c64"] = "add_shifted({0}, {1})"
# A sampler's first operand is a key for each element.
Operation("random_gamma", None, "random_gamma({0}, {1})", fixed={0: dtypes.int64})
Operation("random_poisson", None, "random_poisson({0}, {1})", fixed={0: dtypes.int64})
Operation("random_binomial", None, "random_binomial({0}, {1}, {2})", fixed={0: dtypes.int64})
Operation("gamma_quantile_slope", None, "gamma_quantile_slope({0}, {1})")
Operation("igamma", partial(host_gamma.tail, upper=False), "gamma_tails({0}, {1}).x")
Operation("igammac", partial(host_gamma.tail, upper=True), "gamma_tails({0}, {1}).y")
