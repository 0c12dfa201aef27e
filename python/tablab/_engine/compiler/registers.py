"""WGSL text that moves one element between memory bits, registers and dtypes."""

from __future__ import annotations

from tablab._engine import dtypes
from tablab._engine.dtypes import DType

TYPES = {"f32": "f32", "i32": "i32", "i64": "vec2<u32>", "c64": "vec2<f32>"}

_DECODE = {
    "float32": "bitcast<f32>({})",
    "complex64": "bitcast<vec2<f32>>({})",
    "float16": "f16_decode({})",
    "bfloat16": "bf16_decode({})",
    "int64": "{}",
    "int16": "(i32({} << 16u) >> 16u)",
    "int8": "(i32({} << 24u) >> 24u)",
}
_ENCODE = {
    "float32": "bitcast<u32>({})",
    "complex64": "bitcast<vec2<u32>>({})",
    "float16": "f16_encode({})",
    "bfloat16": "bf16_encode({})",
    "int64": "{}",
    "int32": "u32({})",
    "int16": "(u32({}) & 0xffffu)",
    "uint16": "(u32({}) & 0xffffu)",
}
_CONVERT = {
    ("f32", "i32"): "i32_from_f32({})",
    ("f32", "i64"): "i64_from_f32({})",
    ("i32", "f32"): "f32({})",
    ("i32", "i64"): "i64_from_i32({})",
    ("i64", "f32"): "i64_to_f32({})",
    ("i64", "i32"): "i32(({}).x)",
}
_TRUTH = {name: f"i32({name}_nonzero({{}}))" for name in TYPES} | {"i32": "i32(({}) != 0)"}
# For each floating type, how four neighbours are bound, and the function that widens them.
QUADS = {
    dtypes.float32: ("vec4<f32>", ""),
    dtypes.float16: ("vec2<u32>", "f16_decode_quad"),
    dtypes.bfloat16: ("vec2<u32>", "bf16_decode_quad"),
}


def decode(bits: str, dtype: DType) -> str:
    return _DECODE.get(dtype.name, "i32({})").format(bits)


def encode(value: str, dtype: DType) -> str:
    return _ENCODE.get(dtype.name, "(u32({}) & 0xffu)").format(value)


def encode_exact(value: str, dtype: DType) -> str:
    """For a value that `dtype` can hold."""
    return f"(bitcast<u32>({value}) >> 16u)" if dtype is dtypes.bfloat16 else encode(value, dtype)


def narrow(value: str, dtype: DType) -> str:
    """Round or wrap a register to what `dtype` can hold, as a trip through memory would."""
    if dtype is dtypes.bool_:
        return _TRUTH["i32"].format(value)
    return value if dtype.itemsize >= 4 else decode(encode(value, dtype), dtype)


def convert(value: str, source: DType, target: DType) -> str:
    if source is target:
        return value
    if target is dtypes.bool_:
        return _TRUTH[source.register].format(value)
    if source.is_complex:
        return convert(f"({value}).x", dtypes.float32, target)
    if target.is_complex:
        return f"vec2({convert(value, source, dtypes.float32)}, 0.0)"
    return narrow(_CONVERT.get((source.register, target.register), "{}").format(value), target)


def load_bits(binding: str, index: str, dtype: DType, atomic: bool = False) -> str:
    """One element from a binding of words. `index` is a name, not an expression."""
    word = f"atomicLoad(&{binding}[{{}}])" if atomic else f"{binding}[{{}}]"
    if dtype.itemsize == 8:
        return f"vec2({word.format(f'2u * {index}')}, {word.format(f'2u * {index} + 1u')})"
    if dtype.itemsize == 4:
        return word.format(index)
    place, shift, mask = packed_position(index, dtype)
    return f"(({word.format(place)} >> {shift}) & {mask})"


def packed_position(index: str, dtype: DType) -> tuple[str, str, str]:
    """The word, the shift and the mask of an element that is smaller than a word."""
    share, bits = 4 // dtype.itemsize, 8 * dtype.itemsize
    return f"{index} / {share}u", f"(({index} % {share}u) * {bits}u)", f"{(1 << bits) - 1:#x}u"
