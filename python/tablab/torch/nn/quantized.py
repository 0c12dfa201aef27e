"""What models that are ready for quantization use while they stay in floating point."""

from __future__ import annotations

from collections.abc import Sequence

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.modules import Identity, Module


class FloatFunctional(Module):
    """Arithmetic as a module, where an observer could be put."""

    def __init__(self) -> None:
        super().__init__()
        self.activation_post_process = Identity()

    def add(self, x: Tensor, y: Tensor | float) -> Tensor:
        return x + y

    def mul(self, x: Tensor, y: Tensor | float) -> Tensor:
        return x * y

    add_scalar, mul_scalar = add, mul

    def add_relu(self, x: Tensor, y: Tensor) -> Tensor:
        return (x + y).relu()

    def cat(self, x: Sequence[Tensor], dim: int = 0) -> Tensor:
        return torch.cat(x, dim)
