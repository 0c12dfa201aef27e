"""Gradients for the gaps of a sparse tensor: the places where it has no entry.

In PyTorch, `@`, `sum` and the addition of a dense tensor give one to every place. So a sparse
tensor may have a function that makes its gaps as dense zeros, whose history leads to the leaf or
the dense tensor that it came from. Only those ops call it, since the zeros may be far too many.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import tablab.torch as torch
from tablab.torch._tensor import Tensor

Gaps: TypeAlias = Callable[[], Tensor]


def without(dense: Tensor, places: Tensor) -> Tensor:
    return dense.index_put(tuple(places), dense.new_zeros(()))


class LeafGaps:
    """Once an op has asked for them, the leaf's gradient is dense, and collects in `zeros`."""

    zeros: Tensor | None = None

    def __init__(self, places: Tensor, entries: Tensor, size: Sequence[int]) -> None:
        self._places, self._entries, self._size = places, entries, size

    def collector(self) -> Tensor:
        if self.zeros is None:
            self.zeros = self._entries.new_zeros(self._size, requires_grad=True)
        return self.zeros

    def __call__(self) -> Tensor:
        return without(self.collector(), self._places)


class _AlsoThrough(torch.autograd.Function):
    """Adds zeros without reading them: a gap times an infinity would be NaN."""

    @staticmethod
    def forward(result: Tensor, zeros: Tensor) -> Tensor:
        return result.clone()

    @staticmethod
    def setup_context(ctx: object, inputs: object, output: object) -> None:
        pass

    @staticmethod
    def backward(ctx: object, *grads: Tensor) -> tuple[Tensor, ...]:
        return grads * 2


also_through: Callable[[Tensor, Tensor], Tensor] = _AlsoThrough.apply
