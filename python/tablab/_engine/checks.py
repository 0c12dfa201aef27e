"""Checks of values that cost no read. On the GPU they fuse, and raise by the next read."""

from __future__ import annotations

import numpy as np

from tablab._engine import dtypes, elementwise, meta
from tablab._engine.array import Array
from tablab._gpu import faults


def raise_if(
    failed: Array, error_type: type[Exception], message: str, number: Array | int = 0
) -> Array:
    """Raise if any element is true. `{}` in the message stands for `number` at such an element.

    The result equals `failed`, and after a failure whatever was computed from it raises again.
    """
    if failed.layout.resident:
        code = faults.code_of(error_type, message)
        return elementwise.apply("check", failed, code, number, dtype=dtypes.int64)
    if meta.is_meta(failed) or not (flags := elementwise.values(failed)).any():
        return failed
    numbers = elementwise.values(number) if isinstance(number, Array) else number
    flags, numbers = np.broadcast_arrays(flags, numbers)
    raise error_type(message.replace("{}", str(int(numbers.flat[flags.argmax()]))))
