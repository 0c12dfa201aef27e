"""Makes arrays, and moves their values between NumPy and the GPU."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from tablab import _gpu
from tablab._engine import dtypes, meta, tape
from tablab._engine.array import BLANK, PINNED, Array, Storage, adopt
from tablab._engine.dtypes import DType, Values
from tablab._engine.layout import UNSHIFTED, Layout, dense, reach, strided
from tablab._engine.replays import replayed
from tablab._engine.steps import allocation


def empty(layout: Layout) -> Array:
    """New storage for a dense layout, holding anything."""
    if layout.resident:
        return tape.record(_allocation(layout))
    return blank(layout, np.empty(layout.size, layout.dtype.stored))


def blank(layout: Layout, memory: Values) -> Array:
    """A CPU array on memory that is zeros, or whose values do not matter."""
    storage = Storage(layout.nbytes, -1, memory)
    storage.copy = BLANK
    return Array(storage, layout, 0)


def empty_for(layout: Layout, operands: Iterable[object]) -> Array:
    """As `empty`, to hold what is computed from these operands."""
    is_meta = not layout.gpu and meta.is_among(operands)
    return meta.make(layout) if is_meta else empty(layout)


def share(memory: Values, dtype: DType | None = None) -> Array:
    """A CPU array on this very NumPy memory."""
    array = _on(memory, dtype or dtypes.from_numpy(memory.dtype))
    array.storage.copy = PINNED
    return array


def _on(memory: Values, dtype: DType) -> Array:
    if memory.flags.c_contiguous:
        return adopt(memory.view(), dense(memory.shape, dtype, False))
    if any(stride % memory.itemsize for stride in memory.strides):
        raise ValueError("the NumPy array's strides are not a multiple of its element size")
    strides = tuple(stride // memory.itemsize for stride in memory.strides)
    lowest, highest = reach(memory.shape, strides)
    if lowest < 0:
        raise ValueError(
            "At least one stride in the given numpy array is negative, and tensors with negative "
            "strides are not supported. Make a copy of the array with array.copy()."
        )
    span = np.lib.stride_tricks.as_strided(memory, (highest + 1,), (memory.itemsize,))
    layout = strided(memory.shape, strides, dtype, False, UNSHIFTED)
    return Array(Storage(span.nbytes, -1, span), layout, 0)


def from_values(values: Any, dtype: DType, gpu: bool) -> Array:
    """A contiguous array. On the CPU it may take over `values`, which the caller gives up."""
    memory = dtypes.encode(values, dtype)
    return from_memory(memory, dense(memory.shape, dtype, gpu))


def from_memory(memory: Values, layout: Layout) -> Array:
    """As `from_values`, for encoded elements and any dense layout of their shape."""
    if not layout.contiguous:
        order = sorted(range(layout.ndim), key=lambda dim: -layout.strides[dim])
        memory = memory.transpose(order)
    if not (memory.flags.c_contiguous and (layout.resident or memory.flags.writeable)):
        memory = memory.copy()
    if layout.resident:
        tape.note_upload(layout.nbytes)
        storage = Storage(layout.nbytes, -1, None)
        storage.buffer = _gpu.get_device().upload(_bytes_of(memory))
        return Array(storage, layout, 0)
    if layout.contiguous:
        return adopt(memory, layout)
    return Array(Storage(layout.nbytes, -1, memory), layout, 0)


def read_span(array: Array, count: int) -> Values:
    """Download `count` neighbouring elements, starting with the array's first."""
    dtype = array.layout.dtype
    start = array.offset * dtype.itemsize
    slack = start % 4
    memory = np.empty(count + slack // dtype.itemsize, dtype.stored)
    if count:
        tape.flush(start=False)
        _gpu.get_device().read(array.storage.buffer, _bytes_of(memory), start - slack)
    return memory[slack // dtype.itemsize :] if slack else memory


def expect_read(array: Array) -> None:
    """Start the work so far. If the array is one number, a later read of it may need no wait."""
    is_number = array.layout.resident and array.storage.nbytes == 4
    tape.flush(start=not is_number)
    if is_number:
        _gpu.get_device().expect_read(array.storage.buffer)


def _bytes_of(memory: Values) -> memoryview:
    return memory.reshape(-1).view(np.uint8).data


_allocation = replayed(allocation)
