"""Sorting. It is always stable."""

from __future__ import annotations

import operator
from typing import Any

from tablab._engine import sorting
from tablab.torch._checks import wrap_dim
from tablab.torch._facade import shown_as
from tablab.torch._registry import op, result_tuple
from tablab.torch._tensor import Tensor, wrap

_Sort = result_tuple("sort", "values", "indices")
_TopK = result_tuple("topk", "values", "indices")


@op()
def argsort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = False
) -> Tensor:
    """The indices that put the elements along `dim` in order."""
    dim = wrap_dim(dim, input.ndim)
    if input.is_complex():
        raise RuntimeError("Sort does not support complex dtypes")
    if not input.ndim:
        return input.new_zeros((), dtype=int)
    return wrap(sorting.argsort(input._array, dim, descending))


@op()
def sort(
    input: Tensor, dim: int = -1, descending: bool = False, stable: bool | None = False
) -> Any:
    """The elements along `dim` in order, and where each came from."""
    indices = argsort(input, dim, descending)
    values = shown_as("SortBackward0", input.gather(dim, indices), input)
    return _Sort(values, indices)


@op()
def topk(input: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """The `k` largest or smallest elements along `dim`, and their indices."""
    dim, k = wrap_dim(dim, input.ndim), operator.index(k)
    if not 0 <= k <= (input.shape[dim] if input.ndim else 1):
        raise RuntimeError("selected index k out of range")
    if input.ndim and not input.is_complex():
        indices = wrap(sorting.first_sorted(input._array, dim, largest, k))
    else:
        indices = argsort(input, dim, largest)
    values = shown_as("TopkBackward0", input.gather(dim, indices), input)
    return _TopK(values, indices)
