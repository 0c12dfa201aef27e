"""Reads and writes at indices held in tensors. Each is the other's gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._engine import dtypes, elementwise, indexing
from tablab._engine.indexing import Selection
from tablab._engine.layout import Layout, Shape, repeats_elements
from tablab._engine.memo import memoize
from tablab.torch import _mutation
from tablab.torch._checks import wrap_dim
from tablab.torch._facade import shown_as
from tablab.torch._graph import record
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap


def _take_backward(
    grad: Tensor, needs: Sequence[bool], shape: Shape, selection: Selection, *_: Tensor
) -> Tensor:
    return put(grad.new_zeros(shape), selection, grad, "add")


def take(input: Tensor, selection: Selection, name: str) -> Tensor:
    result = wrap(indexing.take(input._array, selection))
    if not input._watched:
        return result
    # The indices are saved as tensors too, so that a later change to them is noticed.
    saved = input._array.layout.shape, selection, *map(wrap, selection.indices)
    return record(result, name, (input,), _take_backward, saved)


def _put_backward(
    grad: Tensor, needs: Sequence[bool], selection: Selection, combine: str, *_: Tensor
) -> tuple[Tensor | None, Tensor | None]:
    written = take(grad, selection, "IndexBackward0") if needs[1] else None
    if combine or not needs[0]:
        return grad, written
    return put(grad.clone(), selection, grad.new_zeros(()), distinct=True), written


def put(
    input: Tensor, selection: Selection, values: Tensor, combine: str = "", distinct: bool = False
) -> Tensor:
    """In place. `combine` is "" or, to accumulate, "add"."""
    array = input._array
    if repeats_elements(array.layout):
        raise RuntimeError(
            "unsupported operation: more than one element of the written-to tensor refers to a "
            "single memory location. Please clone() the tensor before performing the operation."
        )
    tracked = _mutation.begin_write(input, (values,))
    if tracked:
        saved = selection, combine, *map(wrap, selection.indices)
        result = record(wrap(array), "IndexPutBackward0", (input, values), _put_backward, saved)
    distinct = distinct or values._array.layout.size == 1
    indexing.put(array, selection, values._array, combine, distinct)
    _mutation.end_write(input, array)
    if tracked:
        _mutation.adopt_history(input, result)
    return input


def check_index(index: Tensor, input: Tensor, name: str) -> None:
    layout = index._array.layout
    if layout.dtype not in (dtypes.int64, dtypes.int32) and layout.size:
        raise RuntimeError(f"{name}(): Expected dtype int32 or int64 for index, not {index.dtype}")
    if layout.gpu is not input._array.layout.gpu:
        elementwise.check_one_device([input._array.layout, layout])


def is_source_for(source: Tensor, input: Tensor) -> bool:
    """Libraries in the browser give their indices in 32 bits, so int32 serves for int64."""
    given, wanted = source.dtype, input.dtype
    return given is wanted or (given is dtypes.int32 and wanted is dtypes.int64)


def _checked_source(source: Tensor, input: Tensor, name: str) -> Tensor:
    if not is_source_for(source, input):
        raise RuntimeError(f"{name}(): Expected self.dtype to be equal to src.dtype")
    elementwise.check_one_device([input._array.layout, source._array.layout])
    return source if source.dtype is input.dtype else source.long()


def _at_least_1d(tensor: Tensor) -> Tensor:
    return tensor if tensor.ndim else tensor.view(1)


def _along(input: Tensor, dim: int, index: Tensor, name: str) -> Selection:
    check_index(index, input, name)
    layout, places = input._array.layout, _at_least_1d(index)._array
    return indexing.along(
        layout, _fitting_dim(layout, wrap_dim(dim, layout.ndim), places.layout), places
    )


@memoize
def _fitting_dim(input: Layout, dim: int, index: Layout) -> int:
    if index.size and index.ndim != input.ndim:
        raise RuntimeError("Index tensor must have the same number of dimensions as input tensor")
    for each, (wanted, size) in enumerate(zip(index.shape, input.shape, strict=False)):
        if index.size and each != dim and wanted > size:
            raise RuntimeError(
                f"Size does not match at dimension {each} expected index {list(index.shape)} "
                f"to be no larger than self {list(input.shape)} apart from dimension {dim}"
            )
    return dim


class _IndexErrorAsRuntimeError:
    """On the CPU, PyTorch's gather and scatter raise RuntimeError for a bad index."""

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if kind is IndexError:
            raise RuntimeError(str(error)) from None


_bad_index_is_runtime_error = _IndexErrorAsRuntimeError()


@op()
def gather(input: Tensor, dim: int, index: Tensor, *, sparse_grad: bool = False) -> Tensor:
    """Elements picked along `dim`: for dim 0, `out[i, j] = input[index[i, j], j]`."""
    input = _at_least_1d(input)
    selection = _along(input, dim, index, "gather")
    with _bad_index_is_runtime_error:
        result = take(input, selection, "GatherBackward0")
    return result if index.ndim else result.view(())


def _scattered_values(input: Tensor, index: Tensor, source: Tensor | float, name: str) -> Tensor:
    if not isinstance(source, Tensor):
        return input.new_full((), source)
    source = _checked_source(source, input, name)
    source, index = _at_least_1d(source), _at_least_1d(index)
    if not index.numel():
        return source.flatten()[:0].view(index.shape)
    if source.ndim != index.ndim or any(map(int.__gt__, index.shape, source.shape)):
        raise RuntimeError(
            f"Expected index {list(index.shape)} to be no larger than src {list(source.shape)}"
        )
    return source if source.shape == index.shape else source[tuple(map(slice, index.shape))]


def scatter_(
    input: Tensor,
    dim: int,
    index: Tensor,
    src: Any = None,
    *,
    value: Any = None,
    reduce: str | None = None,
) -> Tensor:
    source = value if src is None else src
    if reduce == "multiply":
        return input.copy_(_scatter_extreme(input, dim, index, source, "prod"))
    if reduce not in (None, "add"):
        raise RuntimeError("reduce argument must be either add or multiply.")
    target = _at_least_1d(input)
    selection = _along(target, dim, index, "scatter")
    values = _scattered_values(input, index, source, "scatter")
    with _bad_index_is_runtime_error:
        put(target, selection, values, reduce or "")
    return input


@op(inplace=scatter_)
def scatter(input: Tensor, dim: int, index: Tensor, src: Any = None, **options: Any) -> Tensor:
    """A copy with `src` written along `dim`: for dim 0, at `[index[i, j], j]`."""
    result = scatter_(input.clone(), dim, index, src, **options)
    return shown_as("ScatterBackward0", result, input, src)


def scatter_add_(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    return scatter_(input, dim, index, src, reduce="add")


@op(inplace=scatter_add_)
def scatter_add(input: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """As `scatter`, but it adds `src` to what is there."""
    return shown_as("ScatterAddBackward0", scatter_add_(input.clone(), dim, index, src), input, src)


def _no_gradient(*_: Any) -> None:
    raise RuntimeError('scatter with reduce="multiply" has no gradient; use scatter_reduce')


@op(method=False)
def _scatter_extreme(input: Tensor, dim: int, index: Tensor, src: Any, reduce: str) -> Tensor:
    result = input.detach().clone()
    target = _at_least_1d(result)
    values = _scattered_values(input, index, src, "scatter_reduce")
    combine = {"amax": "maximum", "amin": "minimum", "prod": "mul"}[reduce]
    indexing.put(
        target._array, _along(target, dim, index, "scatter_reduce"), values._array, combine
    )
    return record(result, "ScatterBackward0", (input, src), _no_gradient)


def _slices(input: Tensor, dim: int, index: Tensor, name: str) -> Selection:
    check_index(index, input, name)
    if index.ndim > 1:
        raise IndexError(f"{name}(): Index is supposed to be a vector")
    dims = (wrap_dim(dim, input.ndim),)
    return indexing.fancy(input._array.layout, dims, [_at_least_1d(index)._array], wrap=False)


@op()
def index_select(input: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along `dim` that the vector `index` names."""
    source = _at_least_1d(input)
    result = take(source, _slices(source, dim, index, "index_select"), "IndexSelectBackward0")
    return result if input.ndim else result.view(())


def index_add_(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    source = _checked_source(source, input, "index_add_")
    target, source = _at_least_1d(input), _at_least_1d(source)
    selection = _slices(target, dim, index, "index_add_")
    if source.shape != selection.shape:
        raise RuntimeError(
            f"index_add_(): the source has shape {list(source.shape)}, but the index selects "
            f"{list(selection.shape)}"
        )
    if alpha != 1:
        source = source * elementwise.as_element(alpha, source.dtype)
    put(target, selection, source, "add")
    return input


@op(inplace=index_add_)
def index_add(input: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: Any = 1) -> Tensor:
    """A copy with the slices of `source` added along `dim`, at the places in `index`."""
    result = index_add_(input.clone(), dim, index, source, alpha=alpha)
    return shown_as("IndexAddBackward0", result, input, source)


@op()
def nonzero(input: Tensor, *, as_tuple: bool = False) -> Any:
    """The indices of the nonzero elements, a row for each. It waits for the GPU."""
    columns = tuple(map(wrap, indexing.coordinates(input._array)))
    if as_tuple:
        return columns
    return torch.stack(columns, 1) if input.ndim else columns[0].new_empty(len(columns[0]), 0)
