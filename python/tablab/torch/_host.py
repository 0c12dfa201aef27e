"""Runs a NumPy function in place of an op that has no GPU form."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tablab._engine import dtypes, elementwise, fallback, transfer
from tablab.torch._tensor import Tensor, wrap


def on_host(name: str, function: Callable[..., Any], *tensors: Tensor) -> Any:
    """The result, or a tuple of them, on the inputs' device and with no gradient.

    Half types arrive as float32. NumPy's index type comes back as int64, also in 32-bit Python.
    """
    layouts = [tensor._array.layout for tensor in tensors]
    gpu = any(layout.gpu for layout in layouts)
    if gpu:
        fallback.note(name, *[layout.dtype for layout in layouts])
    half = next((layout.dtype for layout in layouts[:1] if layout.dtype.is_half), None)
    keeps_int32 = any(layout.dtype is dtypes.int32 for layout in layouts)

    def to_tensor(result: Any) -> Tensor:
        values = np.array(result)
        dtype = dtypes.from_numpy(values.dtype)
        if half is not None and dtype is dtypes.float32:
            dtype = half
        elif values.dtype == np.intp and not keeps_int32:
            dtype = dtypes.int64
        return wrap(transfer.from_values(values, dtype, gpu))

    with np.errstate(all="ignore"):
        results = function(*[elementwise.working_values(tensor._array) for tensor in tensors])
    return tuple(map(to_tensor, results)) if isinstance(results, tuple) else to_tensor(results)
