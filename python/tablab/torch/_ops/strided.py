"""What makes views exact under autograd: any view is `as_strided` of its base."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import tablab.torch as torch
from tablab._engine import elementwise, views
from tablab._engine.array import Array
from tablab._engine.layout import Shape, dense, reach, with_size
from tablab.torch._checks import shape_argument
from tablab.torch._graph import Edge, Leaf, Node, Rule, attach, edge_of, mode
from tablab.torch._lazy import set_lazy
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, same_memory, wrap

Place = tuple[Shape, Shape, int]
_FEW_TAPS = 7


def view_of(input: Tensor, array: Array, name: str, rule: Rule, *saved: Any) -> Tensor:
    """`array` as a view of `input`, with the gradient `rule(grad, needs, *saved)`."""
    result = alias_of(input, array)
    if result._watched and input._watched and (edge := edge_of(input)) is not None:
        result._edge = Node(name, rule, (edge,), saved), 0, array.layout
    return result


def alias(input: Tensor) -> Tensor:
    return view_of(input, input._stored, "AliasBackward0", unchanged)


def unchanged(grad: Tensor, needs: Sequence[bool]) -> Tensor:
    return grad


def alias_of(input: Tensor, array: Array) -> Tensor:
    """A view with no gradient rule yet."""
    result = wrap(array)
    base = input._base
    result._base = input if base is None else base
    if mode.enabled and (base is None or input._watched):
        result._watched = True
        result._stamp = array.storage.version
    return set_lazy(result, True) if input._is_lazy else result


def refresh_view(view: Tensor) -> None:
    """The storage was written since the view got its history, so take that anew from the base."""
    base = view._base
    assert base is not None
    view._stamp = view._stored.storage.version
    if base._edge is None or base._stored.storage is not view._stored.storage:
        return
    if view._edge is not None and isinstance(base._edge[0], Leaf):
        return
    _keep_custom_rule(view)
    if read_alike(view, base):
        saved = place_of(base._stored), place_of(view._stored)
        attach(view, "AsStridedBackward0", (base._edge,), _as_strided_backward, saved)
    else:
        _attach_in_memory(view, "AsStridedBackward0", (base._edge,), _as_strided_backward, view)


def rewrite_base(view: Tensor, edge: Edge | None) -> None:
    """A view was overwritten with values whose gradient goes to `edge`."""
    base = view._base
    assert base is not None
    if edge is None and base._edge is None:
        return
    _keep_custom_rule(view)
    result = same_memory(base)
    if read_alike(view, base):
        saved = place_of(base._stored), place_of(view._stored)
        attach(result, "CopySlices", (base._edge, edge), split_gradient, saved)
    else:
        _attach_in_memory(result, "CopySlices", (base._edge, edge), split_gradient, view)
    torch._mutation.adopt_history(base, result)


def _keep_custom_rule(view: Tensor) -> None:
    if view._edge is not None and getattr(view._edge[0].rule, "is_users", False):
        raise RuntimeError(
            f"An output of {view._edge[0].label} is a view of its input, and one of them was "
            "modified inplace, which would pass over the custom backward. Clone the output."
        )


def read_alike(view: Tensor, base: Tensor) -> bool:
    return view.dtype is base.dtype and view._is_lazy is base._is_lazy


class InMemory(NamedTuple):
    """How a tensor's values relate to the real numbers that it has in memory."""

    place: Place
    is_complex: bool
    is_lazy: bool

    @classmethod
    def of(cls, tensor: Tensor) -> InMemory:
        array, is_complex = tensor._stored, tensor.is_complex()
        place = place_of(views.as_pairs(array) if is_complex else array)
        return cls(place, is_complex, tensor._is_lazy)

    def encode(self, values: Tensor) -> Tensor:
        if not self.is_complex:
            return -values if self.is_lazy else values
        return torch.view_as_real((values.conj() if self.is_lazy else values).resolve_conj())

    def decode(self, reals: Tensor) -> Tensor:
        if not self.is_complex:
            return -reals if self.is_lazy else reals
        real, imag = reals.unbind(-1)
        return torch.complex(real, -imag if self.is_lazy else imag)


def _attach_in_memory(
    result: Tensor, name: str, edges: Sequence[Edge | None], rule: Rule, view: Tensor
) -> None:
    """A view and its base read their memory in different ways. The rule sees that memory."""
    assert view._base is not None
    own, *forms = map(InMemory.of, (result, view._base, view))

    def in_memory(grad: Tensor, needs: Sequence[bool]) -> list[Tensor | None]:
        found = rule(own.encode(grad), needs, *[each.place for each in forms])
        pairs = zip([found] if isinstance(found, Tensor) else found, forms, strict=False)
        return [None if each is None else form.decode(each) for each, form in pairs]

    attach(result, name, edges, in_memory, ())


@op()
def as_strided(input: Tensor, size: Any, stride: Any, storage_offset: int | None = None) -> Tensor:
    """A view of the same memory with any sizes, strides and offset."""
    array = input._stored
    shape, strides = shape_argument([size]), shape_argument([stride])
    offset = array.offset if storage_offset is None else operator.index(storage_offset)
    if len(shape) != len(strides) or min((*shape, *strides, offset)) < 0:
        raise RuntimeError(
            f"as_strided: sizes {list(shape)}, strides {list(strides)} and offset {offset} must "
            "match in length and not be negative"
        )
    needed = (offset + reach(shape, strides)[1] + 1) * input.itemsize
    if 0 not in shape and needed > array.storage.nbytes:
        raise RuntimeError(
            f"setStorage: sizes {list(shape)}, strides {list(strides)} and storage offset {offset} "
            f"need {needed} bytes, out of bounds for storage of size {array.storage.nbytes}"
        )
    view = views.restride(array, shape, strides, offset)
    places = place_of(array), place_of(view)
    return view_of(input, view, "AsStridedBackward0", _as_strided_backward, *places)


def windows_of(input: Tensor, dim: int, size: int, step: int) -> Tensor:
    view = views.windows(input._stored, dim, size, step)
    return view_of(input, view, "UnfoldBackward0", _add_windows, tuple(input.shape), dim, step)


def _add_windows(grad: Tensor, needs: Sequence[bool], shape: Shape, dim: int, step: int) -> Tensor:
    if not grad.numel():
        return grad.new_zeros(shape)
    whole = dense(shape, grad.dtype, False)
    strides = (*with_size(whole.strides, dim, whole.strides[dim] * step), whole.strides[dim])
    return _spread(grad, (tuple(grad.shape), strides, 0), 0, whole.size).view(shape)


def place_of(array: Array) -> Place:
    return array.layout.shape, array.layout.strides, array.offset


def _may_overlap(shape: Shape, strides: Shape) -> bool:
    covered = 0
    for stride, size in sorted(zip(strides, shape, strict=True)):
        if size > 1 and stride <= covered:
            return True
        covered += stride * (size - 1)
    return False


def _spread(values: Tensor, place: Place, start: int, length: int) -> Tensor:
    """Flat memory from `start`, in which each of `values` is added at its place."""
    shape, strides, offset = place
    memory = values.new_zeros(length)
    if not _may_overlap(shape, strides):
        memory.as_strided(shape, strides, offset - start).copy_(values)
        return memory
    # The taps of a short window never meet on their own, so they need no atomics.
    for dim, size in enumerate(shape):
        rest = shape[:dim] + shape[dim + 1 :], strides[:dim] + strides[dim + 1 :]
        if size <= _FEW_TAPS and not _may_overlap(*rest):
            for tap, part in enumerate(values.unbind(dim)):
                memory.as_strided(*rest, offset - start + tap * strides[dim]).add_(part)
            return memory
    places = wrap(elementwise.positions(shape, strides, offset - start, values.is_cuda))
    return memory.index_put_((places,), values, accumulate=True)


def _extent(*places: Place) -> tuple[int, int]:
    start = min(offset for _, _, offset in places)
    return start, max(offset + reach(*geometry)[1] for *geometry, offset in places) + 1 - start


def _as_strided_backward(grad: Tensor, needs: Sequence[bool], source: Place, view: Place) -> Any:
    shape, strides, offset = source
    if 0 in shape or 0 in view[0]:
        return grad.new_zeros(shape)
    start, length = _extent(source, view)
    memory = _spread(grad, view, start, length)
    if _may_overlap(shape, strides):
        memory = memory / _spread(grad.real.new_ones(shape), source, start, length).clamp(min=1)
    return memory.as_strided(shape, strides, offset - start)


def split_gradient(grad: Tensor, needs: Sequence[bool], base: Place, view: Place) -> Any:
    """The overwritten part's gradient goes to what was written, and the rest to the old base."""
    if 0 in view[0]:
        return grad, grad.new_zeros(view[0])
    start, length = _extent(base, view)
    memory = _spread(grad, base, start, length)
    part = memory.as_strided(view[0], view[1], view[2] - start)
    written = part.clone()
    if not needs[0]:
        return None, written
    part.zero_()
    return memory.as_strided(base[0], base[1], base[2] - start), written
