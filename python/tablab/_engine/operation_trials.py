"""The self-check of elementwise formulas: NaN and infinity, 64-bit integers and half types."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, self_check
from tablab._engine.compiler import builder
from tablab._engine.compiler.registers import TYPES
from tablab._engine.dtypes import DType, Values
from tablab._engine.memo import memoize
from tablab._engine.operations import OPERATIONS, Operation
from tablab._gpu import wgsl
from tablab._gpu.errors import GPUError

_SHARED = "add sub mul abs sign maximum minimum relu eq ne lt le gt ge"
_FLOAT_ONLY = "div sqrt rsqrt exp log pow tanh sigmoid sin cos floor isnan isinf isfinite"
# The operations that are tried for each register, and the numbers that they are tried on.
TRIED = {
    "f32": f"{_SHARED} {_FLOAT_ONLY}".split(),
    "i64": f"{_SHARED} neg bitwise_xor".split(),
}
_NUMBERS: dict[str, Values] = {
    "f32": np.array([np.nan, np.inf, -np.inf, 0, 1.5, -2, 300, -300], np.float32),
    "i64": np.array([0, 1, -1, 2**31, -(2**32), 2**32 - 1, 7**22, -(3**39)], np.int64),
}
_BUILT_IN = "built-in float16 rounding"
_TOPICS = {"f32": "NaN and infinity in {}", "i64": "64-bit integers in {}"}


def has_kernel(operation: Operation, compute: DType) -> bool:
    """Whether there is a formula for the GPU, and this one computes it rightly."""
    name, register = operation.name, compute.register
    if not operation.wgsl.get(register):
        return False
    if name not in TRIED.get(register, ()):
        return True
    return self_check.passes(_TOPICS[register].format(name), lambda: _verdicts(register)[name])


@memoize
def require_halves() -> None:
    """Takes the GPU's own float16 conversions where they are exact, as they are much faster."""
    device = _gpu.get_device()
    if not self_check.passes("half types", lambda: _converts_halves(False)):
        raise GPUError("this GPU's driver computes half types wrongly; use float32 or the CPU")
    self_check.passes(_BUILT_IN, lambda: _converts_halves(True))
    device.has_exact_float16 = self_check.findings().get(_BUILT_IN) == ""


def shader_for(register: str) -> _gpu.Shader:
    widen = "f32({})" if register == "f32" else "i64_from_i32({})"
    formulas = [
        (widen if each.result else "{}").format(each.wgsl[register].format("a", "b"))
        for each in map(OPERATIONS.__getitem__, TRIED[register])
    ]
    return _shader(formulas, TYPES[register])


@memoize
def _verdicts(register: str) -> dict[str, bool]:
    pairs = np.array(list(itertools.product(_NUMBERS[register], repeat=2)))
    operations = [OPERATIONS[name] for name in TRIED[register]]
    results = _evaluate(shader_for(register), len(operations), pairs)
    verdicts = {}
    for each, found in zip(operations, results, strict=True):
        assert each.numpy is not None
        with np.errstate(all="ignore"):
            expected = each.numpy(*pairs.T.copy()[: 1 + ("{1}" in each.wgsl[register])])
        is_close = np.allclose(found, expected, rtol=1e-3, atol=1e-30, equal_nan=True)
        verdicts[each.name] = is_close if register == "f32" else np.array_equal(found, expected)
    return verdicts


def _converts_halves(is_built_in: bool) -> bool:
    """Many float16 numbers, subnormal ones too, the ties between them, and those past the ends."""
    exact = np.arange(0, 1 << 16, 61, dtype=np.uint16).view(np.float16)
    with np.errstate(all="ignore"):
        ties = (exact.astype(np.float32) + np.nextafter(exact, 0).astype(np.float32)) / 2
        numbers = np.concatenate(
            [exact, ties, [65519, 65520, -1e9, np.inf, 1e-8]], dtype=np.float32
        )
        expected = [
            dtypes.decode(dtypes.encode(numbers, each), each)
            for each in (dtypes.float16, dtypes.bfloat16)
        ]
    formulas = "f16_decode(f16_encode(a))", "bf16_decode(bf16_encode(a))"
    found = _evaluate(_shader(formulas, "f32", is_built_in), 2, np.stack([numbers, numbers], 1))
    return np.array_equal(found, expected, equal_nan=True)


def _shader(formulas: Sequence[str], operand: str, is_built_in: bool = False) -> _gpu.Shader:
    text = wgsl.expand("engine/trial", operand=operand, formulas=formulas)
    return _gpu.Shader("self_check", builder.link(text, is_built_in), "rw")


def _evaluate(shader: _gpu.Shader, formulas: int, pairs: Values) -> Values:
    device, results = _gpu.get_device(), np.empty((formulas, len(pairs)), pairs.dtype)
    buffers = device.upload(pairs.data.cast("B")), device.allocate(results.nbytes)
    device.dispatch(shader, [-(-len(pairs) // 64)], buffers, [len(pairs), 0])
    device.read(buffers[1], results.data.cast("B"))
    return results
