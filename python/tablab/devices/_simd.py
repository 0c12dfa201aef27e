"""Matrix products by the WebAssembly SIMD kernel, web/src/kernel/matmul.wat."""

from __future__ import annotations

import importlib
import math
import sys
from functools import cache
from typing import Any

import numpy as np

from tablab._engine.dtypes import Values

# Multiply-adds that NumPy does in the time that a call into the kernel takes.
_WORTH_A_CALL = 8192
_SCRATCH_BYTES = 272_640
_CACHE_LINE_BYTES = 64


@cache
def kernel() -> Any:
    """The kernel's function, or None outside the notebook kernel."""
    if sys.platform != "emscripten":
        return None
    try:
        return importlib.import_module("_tablab_simd").matmul
    except ImportError:
        return None


def product(a: Values, b: Values) -> Any:
    """`np.matmul` for float32 stacks of matrices."""
    multiply = kernel()
    if multiply is None or min(a.ndim, b.ndim) < 2 or b.dtype != np.float32:
        return np.matmul(a, b)
    (rows, length), columns = a.shape[-2:], b.shape[-1]
    batch = a.shape[:-2]
    if batch != b.shape[:-2]:
        batch = np.broadcast_shapes(batch, b.shape[:-2])
    count = math.prod(batch)
    if count * rows * length * columns < _WORTH_A_CALL or b.shape[-2] != length:
        return np.matmul(a, b)
    left, right = _stack(a, batch), _stack(b, batch)
    result = np.zeros((*batch, rows, columns), np.float32)
    multiply(
        *(count, rows, length, columns),
        *(_address(left), *left.strides),
        *(_address(right), *right.strides),
        *(_address(result), _address(_scratch())),
    )
    return result


@cache
def _scratch() -> Values:
    """Zeros at first, since the kernel also multiplies what it has not packed, and drops it."""
    memory = np.zeros(_SCRATCH_BYTES + _CACHE_LINE_BYTES, np.uint8)
    return memory[-_address(memory) % _CACHE_LINE_BYTES :]


def _stack(matrices: Values, batch: tuple[int, ...]) -> Values:
    shape = matrices.shape[-2:]
    if matrices.shape[:-2] != batch:
        matrices = np.broadcast_to(matrices, (*batch, *shape))
    return matrices.reshape(-1, *shape)


def _address(values: Values) -> int:
    return int(values.__array_interface__["data"][0])
