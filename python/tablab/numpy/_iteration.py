"""NumPy's `nditer`, which sees a download of a GPU array, and so must not write to one."""

from __future__ import annotations

import itertools
from typing import Any

import numpy as np

from tablab.numpy._array import ndarray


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
        for operand, own in zip(operands, each_flags, strict=False):
            if isinstance(operand, ndarray) and {"readwrite", "writeonly"}.intersection(own or ()):
                raise TypeError(
                    "nditer cannot write to a GPU array: use asnumpy, or whole-array ops"
                )
        return np.nditer(op, flags, op_flags, *args, **kwargs)
