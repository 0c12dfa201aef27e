"""Ops that give another look at the same memory."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import wraps
from itertools import accumulate
from math import prod
from typing import Any

import tablab.torch as torch
from tablab._engine import elementwise, views
from tablab._engine.array import Array, Storage
from tablab._engine.dtypes import DType
from tablab._engine.layout import Layout, Shape, broadcast_shapes
from tablab._engine.memo import memoize
from tablab.torch import _mutation
from tablab.torch._checks import shape_argument, wrap_dim, wrap_dims
from tablab.torch._device import Size
from tablab.torch._dtypes import as_dtype
from tablab.torch._graph import record
from tablab.torch._ops.conversion import pass_through
from tablab.torch._ops.strided import alias_of, as_strided, view_of, windows_of
from tablab.torch._registry import attribute, op
from tablab.torch._tensor import Tensor, wrap

_method = op(function=False)
# More parts are seldom cut twice, and would fill the cache.
_FEW_PARTS = 8


def _restriding(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The in-place form of a view op: the tensor itself takes the new shape."""

    @wraps(function)
    def mutate(input: Tensor, *arguments: Any, **options: Any) -> Tensor:
        _mutation.begin_write(input)
        result = function(input, *arguments, **options)
        input._stored = result._stored
        if result._edge is not None:
            input._edge = result._edge
        elif input._edge is not None:
            input._edge = (*input._edge[:2], result._stored.layout)
        return input

    return mutate


def _view_op(**options: Any) -> Callable[[Callable[..., Tensor]], Callable[..., Tensor]]:
    return lambda function: op(inplace=_restriding(function), **options)(function)


def _reshape_back(grad: Tensor, needs: Sequence[bool], shape: Shape) -> Tensor:
    return reshaped(grad, shape)


def reshaped(input: Tensor, shape: Shape, name: str = "ViewBackward0") -> Tensor:
    """`reshape` for a shape that is known to fit."""
    array = views.reshape(input._stored, shape)
    if array is None:
        return reshaped(input.contiguous(), shape, "UnsafeViewBackward0")
    return view_of(input, array, name, _reshape_back, input._stored.layout.shape)


@memoize
def _viewed(layout: Layout, wanted: Shape) -> Layout | None:
    return views.reshaped(layout, resolved(wanted, layout.size))


@memoize
def resolved(shape: Shape, size: int) -> Shape:
    if shape.count(-1) > 1:
        raise RuntimeError("only one dimension can be inferred")
    known = prod(each for each in shape if each != -1)
    if -1 in shape and not known and not size:
        raise RuntimeError(
            f"cannot reshape tensor of 0 elements into shape {list(shape)} because the "
            "unspecified dimension size -1 can be any value and is ambiguous"
        )
    sizes = tuple(size // (known or 1) if each == -1 else each for each in shape)
    if prod(sizes) != size or min(sizes, default=0) < 0:
        raise RuntimeError(f"shape '{list(shape)}' is invalid for input of size {size}")
    return sizes


@op()
def reshape(input: Tensor, *sizes: Any, shape: Any = None) -> Tensor:
    """The same elements in another shape, as a view if it can be. One size may be -1."""
    array, wanted = input._stored, shape_argument(sizes if shape is None else [shape])
    layout = _viewed(array.layout, wanted)
    if layout is None:
        return reshaped(input, resolved(wanted, array.layout.size))
    viewed = Array(array.storage, layout, array.offset)
    return view_of(input, viewed, "ViewBackward0", _reshape_back, array.layout.shape)


@_method
def view(input: Tensor, *sizes: Any, size: Any = None, dtype: DType | None = None) -> Tensor:
    """The same memory in another shape or dtype. One size may be -1."""
    if dtype is not None or (sizes and isinstance(sizes[0], DType)):
        return _view_as_dtype(input, as_dtype(dtype or sizes[0]))
    array = input._stored
    layout = _viewed(array.layout, shape_argument(sizes if size is None else [size]))
    if layout is None:
        raise RuntimeError(
            "view size is not compatible with input tensor's size and stride (at least one "
            "dimension spans across two contiguous subspaces). Use .reshape(...) instead."
        )
    viewed = Array(array.storage, layout, array.offset)
    return view_of(input, viewed, "ViewBackward0", _reshape_back, array.layout.shape)


def _view_as_dtype(input: Tensor, dtype: DType) -> Tensor:
    array = input._stored
    layout = array.layout
    if dtype is layout.dtype:
        return view(input, layout.shape)
    if input._is_lazy:
        raise RuntimeError(
            "a conjugate or negative view cannot be viewed as another dtype. Call resolve_conj() "
            "or resolve_neg() first."
        )
    if layout.gpu and bool(dtype.register) != layout.resident:
        raise NotImplementedError(
            f"on the GPU, {layout.dtype} cannot be viewed as {dtype}: only one of them is stored "
            "there. Move the tensor to the CPU first."
        )
    viewed = views.as_dtype(array, dtype)
    if viewed is None:
        raise RuntimeError(
            f"a tensor of {layout.dtype} with shape {list(layout.shape)} and strides "
            f"{list(layout.strides)} cannot be viewed as {dtype}: its last dimension must be "
            "contiguous and divide"
        )
    return wrap(viewed)


@_method
def view_as(input: Tensor, other: Tensor) -> Tensor:
    """`view` with the shape of `other`."""
    return view(input, other.shape)


@_method
def reshape_as(input: Tensor, other: Tensor) -> Tensor:
    """`reshape` with the shape of `other`."""
    return reshape(input, other.shape)


@op()
def flatten(input: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """The dimensions from `start_dim` to `end_dim` merged into one."""
    shape = input._stored.layout.shape
    first, last = wrap_dim(start_dim, len(shape)), wrap_dim(end_dim, len(shape))
    if first > last:
        raise RuntimeError("flatten() has invalid args: start_dim cannot come after end_dim")
    if first == last and shape:
        return input
    return reshaped(input, (*shape[:first], prod(shape[first : last + 1]), *shape[last + 1 :]))


def _permute_back(grad: Tensor, needs: Sequence[bool], dims: Shape) -> Tensor:
    return permute(grad, _inverse(dims))


@memoize
def _inverse(dims: Shape) -> Shape:
    return tuple(map(dims.index, range(len(dims))))


@memoize
def _permutation(dims: Shape, ndim: int) -> Shape:
    if len(dims) != ndim:
        raise RuntimeError(
            f"permute: the tensor has {ndim} dimensions, but the ordering has {len(dims)}"
        )
    return wrap_dims(dims, ndim)


@op()
def permute(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """A view with the dimensions in the given order."""
    array = input._stored
    dims = _permutation(shape_argument(order if dims is None else [dims]), array.layout.ndim)
    return view_of(input, views.permute(array, dims), "PermuteBackward0", _permute_back, dims)


def _transpose_back(grad: Tensor, needs: Sequence[bool], first: int, second: int) -> Tensor:
    return transpose(grad, first, second)


@_view_op(aliases=["swapdims"])
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """A view with two dimensions exchanged."""
    array = input._stored
    ndim = array.layout.ndim
    first, second = wrap_dim(dim0, ndim), wrap_dim(dim1, ndim)
    swapped = views.swap(array, first, second) if ndim else array
    return view_of(input, swapped, "TransposeBackward0", _transpose_back, first, second)


@_view_op()
def t(input: Tensor) -> Tensor:
    """A view of a matrix with rows and columns exchanged."""
    if input.ndim > 2:
        raise RuntimeError(f"t() expects a tensor with <= 2 dimensions, but self is {input.ndim}D")
    result = transpose(input, 0, -1)
    if result._edge is not None:
        result._edge[0].label = "TBackward0"
    return result


@attribute
def T(input: Tensor) -> Tensor:
    """A view with the dimensions in reverse order."""
    return permute(input, range(input.ndim)[::-1])


@attribute
def mT(input: Tensor) -> Tensor:
    """A view with the last two dimensions exchanged."""
    if input.ndim == 1:
        raise RuntimeError("tensor.mT is only supported on matrices or batches of matrices.")
    return transpose(input, -2, -1) if input.ndim else input


@attribute
def H(input: Tensor) -> Tensor:
    """The conjugate transpose of a matrix."""
    return t(input).conj()


@attribute
def mH(input: Tensor) -> Tensor:
    """The conjugate transpose of the last two dimensions."""
    return mT(input).conj()


@_method
def expand(input: Tensor, *sizes: Any, size: Any = None) -> Tensor:
    """A view that repeats dimensions of size 1, with no copy. -1 keeps a size."""
    array = input._stored
    shape = expanded_shape(array.layout.shape, shape_argument(sizes if size is None else [size]))
    return view_of(input, views.expand(array, shape), "ExpandBackward0", pass_through)


@memoize
def expanded_shape(own: Shape, wanted: Shape) -> Shape:
    added = len(wanted) - len(own)
    if added < 0 or min(wanted[:added], default=0) < 0:
        raise RuntimeError(f"a tensor of size {list(own)} cannot be expanded to {list(wanted)}")
    shape = list(wanted)
    for dim, size in enumerate(own, added):
        if shape[dim] == -1:
            shape[dim] = size
        elif size not in (1, shape[dim]) or shape[dim] < 0:
            raise RuntimeError(
                f"The expanded size of the tensor ({shape[dim]}) must match the existing size "
                f"({size}) at non-singleton dimension {dim}.  Target sizes: {list(wanted)}.  "
                f"Tensor sizes: {list(own)}"
            )
    return tuple(shape)


@_method
def expand_as(input: Tensor, other: Tensor) -> Tensor:
    """`expand` to the shape of `other`."""
    return expand(input, other.shape)


@op(method=False, name="broadcast_shapes")
def _broadcast_shapes(*shapes: Any) -> Size:
    """The shape that tensors of these shapes broadcast to."""
    return Size(broadcast_shapes(*[shape_argument([shape]) for shape in shapes]))


@op(method=False)
def broadcast_tensors(*tensors: Tensor) -> tuple[Tensor, ...]:
    """Views of the tensors, all expanded to one shape."""
    shape = broadcast_shapes(*[tensor.shape for tensor in tensors])
    return tuple(each if each.shape == shape else expand(each, shape) for each in tensors)


@_view_op()
def squeeze(input: Tensor, dim: Any = None, *more: int) -> Tensor:
    """A view without the dimensions of size 1, or without the named ones among them."""
    array = input._stored
    shape, strides = array.layout.shape, array.layout.strides
    dims = (
        range(len(shape)) if dim is None else wrap_dims((dim, *more) if more else dim, len(shape))
    )
    kept = [n for n, size in enumerate(shape) if size != 1 or n not in dims]
    sizes, steps = tuple(shape[n] for n in kept), tuple(strides[n] for n in kept)
    squeezed = views.restride(array, sizes, steps, array.offset)
    name = "SqueezeBackward0" if dim is None else "SqueezeBackward1"
    return view_of(input, squeezed, name, _reshape_back, shape)


@_view_op()
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """A view with a new dimension of size 1 at `dim`."""
    layout = input._stored.layout
    array = views.unsqueeze(input._stored, wrap_dim(dim, layout.ndim + 1))
    return view_of(input, array, "UnsqueezeBackward0", _reshape_back, layout.shape)


def embed(
    grad: Tensor, needs: Sequence[bool], shape: Shape, function: Callable[..., Tensor], *rest: Any
) -> Tensor:
    whole = grad.new_zeros(shape)
    function(whole, *rest).copy_(grad)
    return whole


def part_of(
    input: Tensor, array: Array, name: str, function: Callable[..., Tensor], *rest: Any
) -> Tensor:
    """A view of distinct elements, which `function(input, *rest)` would also give."""
    return view_of(input, array, name, embed, input._stored.layout.shape, function, *rest)


def _existing_dim(input: Tensor, dim: int, name: str) -> int:
    if not (ndim := input._layout.ndim):
        error = IndexError if name in ("select", "unbind") else RuntimeError
        raise error(f"{name}() cannot be applied to a 0-dim tensor.")
    return wrap_dim(dim, ndim)


@op()
def narrow(input: Tensor, dim: int, start: Any, length: int) -> Tensor:
    """A view of `length` slices along `dim`, from `start`."""
    dim, start = _existing_dim(input, dim, "narrow"), operator.index(start)
    size, length = input.shape[dim], operator.index(length)
    if not -size <= start <= size:
        raise IndexError(
            f"start out of range (expected to be in range of [{-size}, {size}], but got {start})"
        )
    start += size * (start < 0)
    if length < 0 or start + length > size:
        raise RuntimeError(f"start ({start}) + length ({length}) exceeds dimension size ({size}).")
    array = views.narrow(input._stored, dim, start, length)
    return part_of(input, array, "SliceBackward0", narrow, dim, start, length)


@op()
def select(input: Tensor, dim: int, index: int) -> Tensor:
    """A view of one slice along `dim`, without that dimension."""
    dim, index = _existing_dim(input, dim, "select"), operator.index(index)
    size = input._stored.layout.shape[dim]
    if not -size <= index < size:
        raise IndexError(f"index {index} is out of bounds for dimension {dim} with size {size}")
    array = views.select(input._stored, dim, index % size)
    return part_of(input, array, "SelectBackward0", select, dim, index)


@op()
def diagonal(input: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A view of the diagonal of two dimensions, which becomes the last one."""
    array, offset = input._stored, operator.index(offset)
    shape, strides = array.layout.shape, array.layout.strides
    first, second = wrap_dim(dim1, len(shape)), wrap_dim(dim2, len(shape))
    if first == second:
        raise RuntimeError(f"diagonal dimensions cannot be identical {dim1}, {dim2}")
    down, right = max(-offset, 0), max(offset, 0)
    length = max(min(shape[first] - down, shape[second] - right), 0)
    others = [dim for dim in range(len(shape)) if dim not in (first, second)]
    result = views.restride(
        array,
        (*(shape[dim] for dim in others), length),
        (*(strides[dim] for dim in others), strides[first] + strides[second]),
        array.offset + (down * strides[first] + right * strides[second] if length else 0),
    )
    return part_of(input, result, "DiagonalBackward0", diagonal, offset, first, second)


@_method
def unfold(input: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """A view of the windows of `size` along a dimension, `step` apart."""
    dim, size, step = wrap_dim(dimension, input.ndim), operator.index(size), operator.index(step)
    if not input.ndim:
        return unfold(unsqueeze(input, 0), 0, size, step)[0]
    if not 0 <= size <= input.shape[dim] or step <= 0:
        raise RuntimeError(
            f"maximum size for tensor at dimension {dim} is {input.shape[dim]} and the step must "
            f"be positive, but size is {size} and step is {step}"
        )
    return windows_of(input, dim, size, step)


@op(aliases=["split_with_sizes", "unsafe_split"])
def split(
    input: Tensor, split_size_or_sections: Any = None, dim: int = 0, **named: Any
) -> tuple[Tensor, ...]:
    """Views of consecutive parts along `dim`, of one size or of the listed sizes."""
    sizes = split_size_or_sections
    if named:
        sizes = named.pop("split_size", named.pop("split_sizes", sizes))
        if named:
            raise TypeError(f"split() got an unexpected keyword argument '{next(iter(named))}'")
    if sizes.__class__ is not int:
        sizes = shape_argument([sizes]) if isinstance(sizes, Sequence) else operator.index(sizes)
    array, dim = input._stored, _existing_dim(input, dim, "split")
    count = array.layout.shape[dim] // (sizes or 1) if isinstance(sizes, int) else len(sizes)
    cut = _remembered_parts if count <= _FEW_PARTS else _parts
    parts = [
        alias_of(input, Array(array.storage, layout, offset))
        for layout, offset in cut(array.layout, array.offset, sizes, dim)
    ]
    name = "SplitBackward0" if sizes.__class__ is int else "SplitWithSizesBackward0"
    return record(tuple(parts), name, (input,), _join, (torch.cat, dim))


def _parts(whole: Layout, offset: int, sizes: Any, dim: int) -> list[tuple[Layout, int]]:
    total = whole.shape[dim]
    if isinstance(sizes, int):
        if sizes <= 0 and (sizes or total):
            raise RuntimeError(f"split expects a positive split_size, but got {sizes}")
        sizes = [min(sizes, total - start) for start in range(0, total or 1, sizes or 1)]
    if sum(sizes) != total or min(sizes, default=0) < 0:
        raise RuntimeError(
            f"split_with_sizes expects split_sizes to sum exactly to {total} (input tensor's size "
            f"at dimension {dim}), but got split_sizes={list(sizes)}"
        )
    stand_in = Array(Storage(0, -1, None), whole, offset)
    starts = accumulate(sizes, initial=0)
    parts = [views.narrow(stand_in, dim, *each) for each in zip(starts, sizes, strict=False)]
    return [(part.layout, part.offset) for part in parts]


_remembered_parts = memoize(_parts)


def _join(grads: Sequence[Tensor], needs: Sequence[bool], join: Any, dim: int) -> Any:
    return join(grads, dim)


@op(aliases=["unsafe_chunk"])
def chunk(input: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Views of up to `chunks` parts of equal size along `dim`. The last may be smaller."""
    if chunks <= 0:
        raise RuntimeError(f"chunk expects `chunks` to be greater than 0, got: {chunks}")
    total = input.shape[_existing_dim(input, dim, "chunk")]
    return split(input, -(-total // chunks) if total else [0] * chunks, dim)


@op()
def unbind(input: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """A view of each slice along `dim`."""
    dim, array = _existing_dim(input, dim, "unbind"), input._stored
    parts = [alias_of(input, views.select(array, dim, n)) for n in range(input.shape[dim])]
    return record(tuple(parts), "UnbindBackward0", (input,), _join, (torch.stack, dim))


@op()
def flip(input: Tensor, *order: Any, dims: Any = None) -> Tensor:
    """A copy with the order reversed along the given dimensions."""
    dims = wrap_dims(shape_argument(order if dims is None else [dims]), input.ndim)
    array = input._array
    for dim in dims if input.ndim else ():
        array = views.reverse(array, dim)
    result = wrap(elementwise.clone(array))
    return record(result, "FlipBackward0", (input,), lambda grad, _: flip(grad, dims))


_as_strided_in_place = _restriding(as_strided)
_as_strided_in_place.__doc__ = "`as_strided`, in place."
op(function=False, name="as_strided_")(_as_strided_in_place)
