"""The public elementwise functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import tablab.torch as torch
from tablab._engine import dtypes
from tablab._engine.dtypes import FLOATING, DType
from tablab.torch._dtypes import common_dtype
from tablab.torch._ops import derivatives as ops
from tablab.torch._ops.pointwise import FLOAT, Pointwise
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor

_ALIASES = {
    "neg": ["negative"],
    "trunc": ["fix"],
    "mul": ["multiply"],
    "ne": ["not_equal"],
    "lt": ["less"],
    "le": ["less_equal"],
    "gt": ["greater"],
    "ge": ["greater_equal"],
    **{name: ["arc" + name[1:]] for name in ("asin", "acos", "atan", "atan2")},
    **{name: ["arc" + name[1:]] for name in ("asinh", "acosh", "atanh")},
}
_DIVISIONS = {None: ops.DIV, "floor": ops.FLOOR_DIVIDE, "trunc": ops.TRUNC_DIVIDE}
_SIMPLE_POWERS = {
    2: ops.SQUARE,
    **{
        exponent: Pointwise(name, FLOAT, *ops.UNARY[name].derivatives, label="PowBackward0")
        for exponent, name in {0.5: "sqrt", -0.5: "rsqrt", -1: "reciprocal"}.items()
    },
}


def _publish_unary(name: str, primitive: Pointwise) -> None:
    def function(input: Tensor) -> Tensor:
        return primitive.unary(input)

    function.__name__ = function.__qualname__ = name
    op(inplace=lambda input: primitive.in_place(input), aliases=_ALIASES.get(name, ()))(function)


def _publish_binary(name: str, primitive: Pointwise) -> None:
    def function(input: Any, other: Any) -> Tensor:
        return primitive.binary(input, other)

    function.__name__ = function.__qualname__ = name
    op(
        inplace=lambda input, other: primitive.in_place(input, other),
        aliases=_ALIASES.get(name, ()),
    )(function)


def _publish_logical(name: str) -> None:
    def function(input: Tensor, other: Tensor) -> Tensor:
        return ops.BINARY[f"bitwise_{name}"].binary(input.bool(), other.bool())

    op(inplace=True, name=f"logical_{name}")(function)


for _name, _primitive in ops.UNARY.items():
    _publish_unary(_name, _primitive)
for _name, _primitive in ops.BINARY.items():
    _publish_binary(_name, _primitive)
for _name in ("and", "or", "xor"):
    _publish_logical(_name)


@op(method=False)
def result_type(tensor: Any, other: Any) -> DType:
    """The dtype that arithmetic on these two gives."""
    return common_dtype(
        each._layout if isinstance(each, Tensor) else type(each) for each in (tensor, other)
    )


def _checked_alpha(alpha: Any, input: Any, other: Any) -> Any:
    dtype = input.dtype if isinstance(input, Tensor) else dtypes.int64
    if dtype.category < FLOATING and (dtype := result_type(input, other)).category < FLOATING:
        if isinstance(alpha, float):
            raise RuntimeError(
                "For integral input tensors, argument alpha must not be a floating point number."
            )
        return bool(alpha) if dtype is dtypes.bool_ else alpha
    return alpha.item() if isinstance(alpha, Tensor) else alpha


def add_(input: Tensor, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
    if legacy_other is not None:
        alpha, other = other, legacy_other
    if alpha == 1:
        return ops.ADD.in_place(input, other)
    return ops.ADD_SCALED.in_place(input, other, _checked_alpha(alpha, input, other))


@op(inplace=add_)
def add(input: Any, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
    """`input + alpha * other`, element by element."""
    if legacy_other is not None:
        alpha, other = other, legacy_other
    if alpha == 1:
        return ops.ADD.binary(input, other)
    return ops.ADD_SCALED.call(input, other, _checked_alpha(alpha, input, other))


def sub_(input: Tensor, other: Any, legacy_other: Any = None, *, alpha: Any = 1) -> Tensor:
    if legacy_other is not None:
        alpha, other = other, legacy_other
    return ops.SUB.in_place(input, other) if alpha == 1 else add_(input, other, alpha=-alpha)


@op(inplace=sub_, aliases=["subtract"])
def sub(input: Any, other: Any, *, alpha: Any = 1) -> Tensor:
    """`input - alpha * other`, element by element."""
    return ops.SUB.binary(input, other) if alpha == 1 else add(input, other, alpha=-alpha)


def _division(rounding_mode: str | None) -> Pointwise:
    if rounding_mode not in _DIVISIONS:
        raise RuntimeError(
            "div expected rounding_mode to be one of None, 'trunc', or 'floor' but found "
            f"'{rounding_mode}'"
        )
    return _DIVISIONS[rounding_mode]


def div_(input: Tensor, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    return _division(rounding_mode).in_place(input, other)


@op(inplace=div_, aliases=["divide", "true_divide"])
def div(input: Any, other: Any, *, rounding_mode: str | None = None) -> Tensor:
    """`input / other`. `rounding_mode` may be "floor" or "trunc"."""
    return _division(rounding_mode).binary(input, other)


@op(inplace=True)
def pow(input: Any, exponent: Any) -> Tensor:
    """`input ** exponent`, element by element."""
    if exponent.__class__ in (int, float):
        if input.is_floating_point():
            if exponent in _SIMPLE_POWERS:
                return _SIMPLE_POWERS[exponent].unary(input)
        elif exponent.__class__ is int and exponent < 0 and not input.is_complex():
            raise RuntimeError("Integers to negative integer powers are not allowed.")
    if not isinstance(exponent, Tensor):
        return ops.POW.binary(input, exponent)
    power = ops.POW_OF_TENSORS if isinstance(input, Tensor) else ops.POW_OF_NUMBER
    return power.binary(input, exponent)


@op(inplace=True, aliases=["absolute"])
def abs(input: Tensor) -> Tensor:
    """The size of each element, without its sign or phase."""
    if input.is_complex():
        return torch._ops.complex_numbers.magnitude(input)
    return ops.ABS.unary(input)


@op(inplace=True)
def sign(input: Tensor) -> Tensor:
    """-1, 0 or 1, by the sign of each element."""
    return input.clone() if input.dtype is dtypes.bool_ else ops.SIGN.unary(input)


@op(inplace=True)
def round(input: Tensor, *, decimals: int = 0) -> Tensor:
    """Each element rounded to `decimals` places. A half goes to the even side."""
    if not decimals:
        return ops.ROUND.unary(input)
    wide = input.float() if input.dtype.is_half else input
    scale = 10.0 ** max(decimals, -decimals)
    if decimals > 0:
        return (ops.ROUND.unary(wide * scale) / scale).to(input.dtype)
    return (ops.ROUND.unary(wide / scale) * scale).to(input.dtype)


def _bounds(min: Any, max: Any) -> list[tuple[Pointwise, Any]]:
    bounds = [(ops.AT_LEAST, min), (ops.AT_MOST, max)]
    bounds = [(primitive, bound) for primitive, bound in bounds if bound is not None]
    if not bounds:
        raise RuntimeError("torch.clamp: At least one of 'min' or 'max' must not be None")
    return bounds


def clamp_(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    for primitive, bound in _bounds(min, max):
        primitive.in_place(input, bound)
    return input


@op(inplace=clamp_, aliases=["clip"])
def clamp(input: Tensor, min: Any = None, max: Any = None) -> Tensor:
    """Each element held between `min` and `max`, either of which may be left out."""
    for primitive, bound in _bounds(min, max):
        input = primitive.binary(input, bound)
    return input


@op(inplace=lambda input, min: clamp_(input, min=min))
def clamp_min(input: Tensor, min: Any) -> Tensor:
    """Each element, raised to `min` where it is lower."""
    return clamp(input, min=min)


@op(inplace=lambda input, max: clamp_(input, max=max))
def clamp_max(input: Tensor, max: Any) -> Tensor:
    """Each element, lowered to `max` where it is higher."""
    return clamp(input, max=max)


def _checked_mask(mask: Tensor, name: str) -> Tensor:
    if mask.dtype is not dtypes.bool_ and (name != "where" or mask.dtype is not dtypes.uint8):
        raise RuntimeError(f"{name} expected a boolean mask, but got one with dtype {mask.dtype}")
    return mask


@op(method=False)
def where(condition: Tensor, input: Any = None, other: Any = None) -> Any:
    """`input` where `condition` holds and else `other`. Alone, the indices where it holds."""
    if input is None and other is None:
        return torch.nonzero(condition, as_tuple=True)
    return ops.WHERE.call(_checked_mask(condition, "where"), input, other)


@op(function=False, name="where")
def where_method(input: Tensor, condition: Tensor, other: Any) -> Tensor:
    """This tensor where `condition` holds, and else `other`."""
    return ops.WHERE.call(_checked_mask(condition, "where"), input, other)


def _filling(input: Tensor, value: Any) -> Any:
    if not isinstance(value, Tensor):
        return torch._ops.creation.checked_element(value, input.dtype)
    if value.ndim:
        raise RuntimeError("masked_fill only supports a 0-dimensional value tensor")
    return value.to(input.dtype)


def masked_fill_(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    mask = _checked_mask(mask, "masked_fill")
    return ops.MASKED_FILL.in_place(mask, _filling(input, value), input, target=2)


@op(inplace=masked_fill_)
def masked_fill(input: Tensor, mask: Tensor, value: Any) -> Tensor:
    """A copy with `value` wherever `mask` is true."""
    mask = _checked_mask(mask, "masked_fill")
    return ops.MASKED_FILL.call(mask, _filling(input, value), input)


@op(inplace=lambda input, end, weight: ops.LERP.in_place(input, end, weight))
def lerp(input: Tensor, end: Tensor, weight: Any) -> Tensor:
    """`input + weight * (end - input)`."""
    return ops.LERP.call(input, end, weight)


def _publish_scaled(name: str, primitive: Pointwise) -> None:
    def form(run: Callable[..., Tensor]) -> Callable[..., Tensor]:
        def function(
            input: Tensor, tensor1: Any, tensor2: Any, legacy: Any = None, *, value: Any = 1
        ) -> Tensor:
            if legacy is not None:  # Older optimizers put the value first.
                value, tensor1, tensor2 = tensor1, tensor2, legacy
            if not input.is_floating_point() and isinstance(value, float):
                common = torch.promote_types(input.dtype, result_type(tensor1, tensor2))
                value = int(value) if common.category < FLOATING else value
            return run(input, tensor1, tensor2, value)

        return function

    op(name=name, inplace=form(primitive.in_place))(form(primitive.call))


_publish_scaled("addcmul", ops.ADDCMUL)
_publish_scaled("addcdiv", ops.ADDCDIV)
