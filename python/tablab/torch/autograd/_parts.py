"""Gradients through many small views of one tensor, in time that is linear in their number.

Each view's own rule makes a gradient of the whole tensor's size. Where the pass alone holds that
gradient, the next view changes its part in place instead.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tablab._engine.layout import Shape, is_dense, reach
from tablab.torch._graph import Unbatchable
from tablab.torch._ops.strided import Place
from tablab.torch._tensor import Tensor


def add_part(
    whole: Tensor, grad: Tensor, shape: Shape, function: Callable[..., Tensor], *rest: Any
) -> bool:
    """For a view that was read. False where `grad` is batched and `whole` is not."""
    try:
        function(whole, *rest).add_(grad)
    except Unbatchable:
        return False
    return True


def view_in(whole: Tensor, base: Place, view: Place) -> Tensor | None:
    """The part of `whole` that the view is of its base. None where they do not lie alike."""
    layout, (shape, strides, offset) = whole._layout, view
    start = offset - base[2]
    is_inside = start >= 0 and start + reach(shape, strides)[1] < layout.size
    if layout.strides != base[1] or 0 in shape or not (is_inside and is_dense(layout)):
        return None
    return whole.as_strided(shape, strides, whole.storage_offset() + start)


def take_part(whole: Tensor, base: Place, view: Place) -> tuple[Tensor, Tensor] | None:
    """For a view that was overwritten: `whole` with that part cleared, and the part."""
    if (part := view_in(whole, base, view)) is None:
        return None
    written = part.clone()
    part.zero_()
    return whole, written
