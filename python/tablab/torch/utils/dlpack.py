"""Exchange of CPU tensors with other array libraries."""

from __future__ import annotations

from tablab.torch._composed.interface import from_dlpack
from tablab.torch._tensor import Tensor

__all__ = ["from_dlpack", "to_dlpack"]


def to_dlpack(tensor: Tensor) -> Tensor:
    """An object with `__dlpack__`, which today's libraries take in place of a capsule."""
    return tensor.detach()
