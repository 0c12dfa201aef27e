"""PyTorch's dtypes, their limits and its rules for promotion."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tablab._engine import dtypes, memo
from tablab._engine.dtypes import BOOLEAN, COMPLEX, FLOATING, INTEGER, DType
from tablab._engine.layout import Layout

dtype = DType

_default = dtypes.float32
_PYTHON_TYPES = {bool: dtypes.bool_, int: dtypes.int64, float: dtypes.float64}


class NamedOnly(DType):
    """A name and limits, which libraries put in their tables. No tensor can have this dtype."""

    def __init__(self, name: str, eps: float, largest: float, tiny: float) -> None:
        self.limits = eps, largest, tiny
        self.is_complex = name.startswith("complex")
        self.name, self.itemsize, self.register = name, 4 if self.is_complex else 1, ""
        self.is_floating_point = not self.is_complex


def get_default_dtype() -> DType:
    """The dtype that Python floats and new floating-point tensors get."""
    return _default


def set_default_dtype(d: DType) -> None:
    """Choose the dtype that Python floats and new floating-point tensors get."""
    global _default
    if not (isinstance(d, DType) and d.is_floating_point):
        raise TypeError("only floating-point types are supported as the default type")
    _default = d
    memo.forget_all()


def as_dtype(value: Any) -> DType:
    if value.__class__ is DType:
        return value
    if isinstance(value, NamedOnly):
        raise NotImplementedError(f"tablab has no 8-bit floats or half-precision complex: {value}")
    if value is complex:
        return dtypes.complex128
    if isinstance(value, type) and value in _PYTHON_TYPES:
        return _PYTHON_TYPES[value]
    raise TypeError(f"argument 'dtype' must be torch.dtype, not {type(value).__name__}")


def of_number_type(kind: type) -> DType | None:
    """The dtype that a Python or NumPy number of this type stands for."""
    if issubclass(kind, (bool, np.bool_)):
        return dtypes.bool_
    if issubclass(kind, (int, np.integer)):
        return dtypes.int64
    if issubclass(kind, (float, np.floating)):
        return _default
    return _default.to_complex() if issubclass(kind, (complex, np.complexfloating)) else None


def promote_types(type1: DType, type2: DType) -> DType:
    """The smallest dtype that holds values of both."""
    if type1 is type2:
        return type1
    low, high = sorted((type1, type2), key=lambda each: (each.category, each.itemsize))
    if high.category == COMPLEX and low is dtypes.float64:
        return dtypes.complex128
    if low.category != high.category:
        return high
    if high.category == INTEGER:
        if any(not each.is_signed and each.itemsize > 1 for each in (low, high)):
            raise RuntimeError(f"Promotion is not supported for {type1} and {type2}")
        return dtypes.int16 if high.itemsize == 1 else high
    return dtypes.float32 if high.is_half else high


def common_dtype(kinds: Iterable[Layout | type]) -> DType:
    """Tensors with dimensions decide; 0-d tensors, then numbers, can only raise the category."""
    ranks: list[DType | None] = [None, None, None]
    for kind in kinds:
        if isinstance(kind, Layout):
            rank, found = (0 if kind.ndim else 1), kind.dtype
        else:
            rank, number = 2, of_number_type(kind)
            if number is None:
                raise TypeError(f"expected a Tensor or a number, not {kind.__name__}")
            found = number
        ranks[rank] = promote_types(ranks[rank] or found, found)
    result, *weaker = [each for each in ranks if each is not None]
    for other in weaker:
        if other.category > result.category:
            keeps_width = other.category == COMPLEX and result.category == FLOATING
            result = result.to_complex() if keeps_width else other
    return result


def can_cast(from_: DType, to: DType) -> bool:
    """Whether a result of one dtype may be written into a tensor of the other."""
    return from_.category <= to.category


def summed_dtype(source: DType) -> DType:
    return dtypes.int64 if source.category in (BOOLEAN, INTEGER) else source


_SCALAR_NAMES = {
    "bool": "Bool",
    "uint8": "Byte",
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    "float64": "Double",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
}


def scalar_name(of: DType) -> str:
    """As in `FloatTensor`, and in PyTorch's error messages."""
    return _SCALAR_NAMES.get(of.name, of.name)


class finfo:
    def __init__(self, type: Any = None) -> None:
        chosen = type if isinstance(type, NamedOnly) else as_dtype(type or _default).to_real()
        if not chosen.is_floating_point:
            raise TypeError(
                f"torch.finfo() requires a floating point input type. Use torch.iinfo for {chosen}"
            )
        self.dtype = chosen.name
        self.bits = 8 * chosen.itemsize
        if isinstance(chosen, NamedOnly):
            self.eps, self.max, self.tiny = chosen.limits
            self.resolution = 1.0
        else:
            facts = np.finfo(np.float32 if chosen is dtypes.bfloat16 else chosen.stored)
            self.eps = 2.0**-7 if chosen is dtypes.bfloat16 else float(facts.eps)
            self.max = (2 - self.eps) * 2.0 ** (facts.maxexp - 1)
            self.tiny = float(facts.tiny)
            self.resolution = 0.01 if chosen is dtypes.bfloat16 else 10.0**-facts.precision
        self.min, self.smallest_normal = -self.max, self.tiny

    def __repr__(self) -> str:
        names = ("resolution", "min", "max", "eps", "smallest_normal", "tiny")
        fields = ", ".join(f"{name}={getattr(self, name):g}" for name in names)
        return f"finfo({fields}, dtype={self.dtype})"


class iinfo:
    def __init__(self, type: Any) -> None:
        chosen = as_dtype(type)
        if chosen.category != INTEGER:
            raise TypeError(f"torch.iinfo() requires an integer input type, not {chosen}")
        facts = np.iinfo(chosen.stored)
        self.dtype, self.bits = chosen.name, facts.bits
        self.min, self.max = int(facts.min), int(facts.max)

    def __repr__(self) -> str:
        return f"iinfo(min={self.min:g}, max={self.max:g}, dtype={self.dtype})"
