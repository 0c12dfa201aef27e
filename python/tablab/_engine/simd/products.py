"""Calls the loop that serves NumPy's `matmul`, without NumPy's preparation for each call."""

from __future__ import annotations

import ctypes

import numpy as np

from tablab._engine import dtypes, simd
from tablab._engine.layout import Layout, broadcast_strides, collapse
from tablab._engine.simd import assembly, loops
from tablab._engine.simd.calls import Call, kernel, packed
from tablab._engine.simd.maps import Loop

_TYPES = {dtypes.float32: "ff->f", dtypes.float64: "dd->d"}
# The loop's three lists: 3 addresses, 4 sizes and 9 strides.
_lists = (ctypes.c_uint32 * 16)()


def prepare(a: Layout, b: Layout, output: Layout) -> Loop | None:
    """`run(table, a, b, output)`. None if NumPy must do the work."""
    if not (simd.IS_AVAILABLE and a.dtype in _TYPES and output.size) or a.gpu:
        return None
    *batch, rows, columns = output.shape
    length, size = a.shape[-1], a.dtype.itemsize
    left = broadcast_strides(a, (*batch, rows, length))
    right = broadcast_strides(b, (*batch, length, columns))
    placed = output.strides
    counts, steps = collapse((*batch, rows), left[:-1])
    if len(counts) == 1 and all(size == 1 for size in b.shape[:-2]):
        # One right factor serves the whole stack, so it is packed once.
        batch, rows, left = [], counts[0], (steps[0], left[-1])
    strides = [tuple([size * stride for stride in each]) for each in (left, right, placed)]
    nest, numbers = loops.plan(tuple(batch), strides, range(len(batch)))
    inner = [stride for each in strides for stride in each[-2:]]
    table = packed(1, rows, length, columns, 0, 0, 0, *inner, *numbers)
    return Loop(kernel(_write, nest._replace(strides=(None,) * 3), a.dtype), table)


def _write(call: Call, nest: loops.Nest, dtype: dtypes.DType) -> None:
    read, lists = call.integers(), assembly.integer(ctypes.addressof(_lists))
    starts = [call.array(dtype.itemsize) for _ in range(3)]
    for place in range(3, len(_lists)):
        lists.store(read(), 4 * place)
    loop = simd.loop_of(np.matmul, _TYPES[dtype])
    for row in loops.rows(nest, read)(starts):
        for turn in assembly.repeat(row.length):
            for place, (start, stride) in enumerate(zip(row.addresses, row.strides, strict=True)):
                lists.store(start + turn * stride, 4 * place)
            assembly.emit(assembly.called(loop, lists, lists + 12, lists + 28, 0, result=b""))
