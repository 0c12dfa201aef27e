"""NumPy's `nditer`, which sees a download of a GPU array, and so may only read one."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from tablab.numpy._array import ndarray

_WRITING = ("readwrite", "writeonly")


class _LikeNumPys(type):
    """NumPy's class cannot be subclassed, but its iterators must count as instances of ours."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, np.nditer)


class nditer(metaclass=_LikeNumPys):
    def __new__(
        cls, op: Any, flags: Any = None, op_flags: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        operands = op if isinstance(op, (list, tuple)) else [op]
        is_shared = not op_flags or isinstance(op_flags[0], str)
        each_flags = itertools.repeat(op_flags) if is_shared else op_flags
        if op_flags:
            # Gradient checks ask for "readwrite" and use only the index. A write raises.
            op_flags = [
                [
                    "readonly" if isinstance(x, ndarray) and flag in _WRITING else flag
                    for flag in own
                ]
                for x, own in zip(operands, each_flags, strict=False)
            ]
        return np.nditer(op, flags, op_flags, *args, **kwargs)
