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
# The kernel's packed panel and its edge tile, in floats.
_SCRATCH = 256 * 8 + 4 * 8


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
    if columns < 4 <= rows:
        # A panel is eight columns wide, so a thin result is better made lying on its side.
        return product(b.swapaxes(-1, -2), a.swapaxes(-1, -2)).swapaxes(-1, -2)
    left = _stack(a if a.strides[-1] == a.itemsize else a.copy(), batch)
    right = _stack(b, batch)
    result, scratch = np.zeros((*batch, rows, columns), np.float32), np.empty(_SCRATCH, np.float32)
    multiply(
        *(count, rows, length, columns),
        *(_address(left), *left.strides[:2]),
        *(_address(right), *right.strides),
        *(_address(result), _address(scratch)),
    )
    return result


def _stack(matrices: Values, batch: tuple[int, ...]) -> Values:
    shape = matrices.shape[-2:]
    if matrices.shape[:-2] != batch:
        matrices = np.broadcast_to(matrices, (*batch, *shape))
    return matrices.reshape(-1, *shape)


def _address(values: Values) -> int:
    return int(values.__array_interface__["data"][0])
