"""Element types, and how each is held in NumPy memory and in GPU registers."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]
Scalar = bool | int | float | complex
_Function = TypeVar("_Function", bound=Callable[..., object])

BOOLEAN, INTEGER, FLOATING, COMPLEX = range(4)


class DType:
    """`stored` is the NumPy type in memory, and `working` the one that arithmetic uses.

    `register` is "f32", "i32", "i64" or "c64", or empty for a type that WebGPU cannot hold.
    """

    def __init__(self, name: str, category: int, register: str) -> None:
        self.name = name
        self.category = category
        self.register = register
        self.is_half = name in ("float16", "bfloat16")
        self.stored: np.dtype[Any] = np.dtype("uint16" if name == "bfloat16" else name)
        self.working: np.dtype[Any] = np.dtype("float32") if self.is_half else self.stored
        self.itemsize: int = self.stored.itemsize
        self.is_floating_point = category == FLOATING
        self.is_complex = category == COMPLEX
        self.is_signed = name != "bool" and not name.startswith("u")

    def __repr__(self) -> str:
        return f"torch.{self.name}"

    def __reduce__(self) -> str:
        return "bool_" if self.name == "bool" else self.name

    def to_real(self) -> DType:
        return {complex64: float32, complex128: float64}.get(self, self)

    def to_complex(self) -> DType:
        return complex128 if self in (float64, complex128) else complex64


bool_ = DType("bool", BOOLEAN, "i32")
uint8 = DType("uint8", INTEGER, "i32")
int8 = DType("int8", INTEGER, "i32")
int16 = DType("int16", INTEGER, "i32")
int32 = DType("int32", INTEGER, "i32")
int64 = DType("int64", INTEGER, "i64")
uint16 = DType("uint16", INTEGER, "i32")
uint32 = DType("uint32", INTEGER, "")
uint64 = DType("uint64", INTEGER, "")
float16 = DType("float16", FLOATING, "f32")
bfloat16 = DType("bfloat16", FLOATING, "f32")
float32 = DType("float32", FLOATING, "f32")
float64 = DType("float64", FLOATING, "")
complex64 = DType("complex64", COMPLEX, "c64")
complex128 = DType("complex128", COMPLEX, "")

BY_NAME = {value.name: value for value in list(globals().values()) if isinstance(value, DType)}
_BY_NUMPY = {dtype.stored: dtype for dtype in BY_NAME.values() if dtype is not bfloat16}
_OF_REGISTER = {"f32": float32, "i32": int32, "i64": int64, "c64": complex64}


def from_numpy(dtype: np.dtype[Any]) -> DType:
    try:
        return _BY_NUMPY[dtype]
    except KeyError:
        raise TypeError(
            f"can't convert np.ndarray of type {dtype}. The supported types are: "
            + ", ".join(known.name for known in _BY_NUMPY.values())
        ) from None


def widened(dtype: DType) -> DType:
    """The type that fills the register in which `dtype` is computed."""
    return _OF_REGISTER.get(dtype.register, dtype)


def decode(stored: Values, dtype: DType) -> Values:
    """Memory as numbers. Only bfloat16, which NumPy lacks, needs a copy."""
    if dtype is bfloat16:
        return np.asarray(stored.astype(np.uint32) << np.uint32(16)).view(np.float32)
    return stored


def quietly(function: _Function) -> _Function:
    """Without NumPy's warnings about NaN and overflow, which wasm never gives anyway."""
    return function if sys.platform == "emscripten" else np.errstate(all="ignore")(function)


def encode(values: Any, dtype: DType) -> Values:
    """Numbers as memory of `dtype`. It may be the input itself."""
    array: Values = np.asarray(values)
    return array if array.dtype == dtype.stored and dtype is not bfloat16 else _cast(array, dtype)


@quietly
def _cast(array: Values, dtype: DType) -> Values:
    if array.dtype.kind == "c" and dtype.category in (INTEGER, FLOATING):
        array = array.real
    if dtype is bfloat16:
        return _round_to_bfloat16(array.astype(np.float32))
    if dtype is float16:
        # This cast is done in software, which warns even in wasm.
        with np.errstate(all="ignore"):
            return array.astype(np.float16)
    if array.dtype.kind == "f" and dtype.category == INTEGER and dtype.itemsize < 4:
        # Wasm saturates where x86 wraps; going through int64 wraps on both.
        array = array.astype(np.int64)
    return array.astype(dtype.stored)


def _round_to_bfloat16(values: Values) -> Values:
    bits = values.view(np.uint32)
    rounded = (bits + np.uint32(0x7FFF) + ((bits >> 16) & 1)) >> 16
    return np.where(np.isnan(values), 0x7FC0, rounded).astype(np.uint16)
