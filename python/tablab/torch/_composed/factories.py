"""Tensors made from a description."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._algorithms import rearranging
from tablab.torch._composed.support import DType, Operand, is_inexact, working_dtype
from tablab.torch._primitives import TENSORS
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor


def from_table(values: NDArray[np.number], dtype: DType | None, options: dict[str, Any]) -> Tensor:
    """Numbers that NumPy made in double precision, which the GPU lacks, rounded once."""
    result = torch.empty(values.shape, dtype=dtype, **options)
    result.detach().copy_(torch.from_numpy(values).to(result.dtype))
    return result


@op(method=False)
def scalar_tensor(s: complex, *, dtype: DType | None = None, **options: Any) -> Tensor:
    """A number as a tensor with no dimensions."""
    return torch.full((), s, dtype=dtype or torch.get_default_dtype(), **options)


@op(method=False)
def eye(n: int, m: int | None = None, *, dtype: DType | None = None, **options: Any) -> Tensor:
    """A matrix with ones on its diagonal and zeros elsewhere."""
    m = n if m is None else m
    if n < 0 or m < 0:
        raise RuntimeError(f"n and m must be greater or equal to 0, got {n} and {m}")
    result = torch.zeros((n, m), dtype=dtype, **options)
    result.detach().diagonal().fill_(1)
    return result


@op(method=False)
def empty_permuted(size: Sequence[int], physical_layout: Sequence[int], **options: Any) -> Tensor:
    """As `empty`, with the dimensions in memory in the given order."""
    if sorted(physical_layout) != list(range(len(size))):
        raise RuntimeError(f"physical_layout {physical_layout} is not a permutation of the dims")
    strides, step = [0] * len(size), 1
    for dim in reversed(physical_layout):
        strides[dim] = step
        step *= max(size[dim], 1)
    return torch.empty_strided(size, strides, **options)


def _spacing_arguments(
    name: str, start: Operand, end: Operand, steps: int, dtype: DType | None
) -> tuple[Any, Any, DType]:
    if operator.index(steps) < 0:
        raise RuntimeError("number of steps must be non-negative")
    if any(isinstance(bound, Tensor) and bound.ndim for bound in (start, end)):
        raise RuntimeError(f"{name} only supports 0-dimensional start and end tensors")
    first, last = (bound.item() if isinstance(bound, Tensor) else bound for bound in (start, end))
    is_complex = isinstance(first, complex) or isinstance(last, complex)
    if is_complex and dtype is not None and not dtype.is_complex:
        raise RuntimeError(f"{name}(): complex bounds can't be safely cast to {dtype}")
    return first, last, dtype or (torch.complex64 if is_complex else torch.get_default_dtype())


def _evenly_spaced(first: Any, last: Any, steps: int, single: bool = False) -> Any:
    """Each half counts from its own end, so both ends are exact."""
    index = np.arange(steps, dtype=np.float64)
    if steps < 2:
        return index + first
    step = (last - first) / (steps - 1)
    if single and abs(last - first) < 1e38:
        # PyTorch's very bits, since programs cut these numbers down to integers.
        first, last = np.float32(first), np.float32(last)
        step = (last - first) / np.float32(steps - 1)
    return np.where(index < steps // 2, first + step * index, last - step * (steps - 1 - index))


@op(method=False)
def linspace(
    start: Operand, end: Operand, steps: int, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    """`steps` evenly spaced numbers, with both ends included."""
    first, last, dtype = _spacing_arguments("linspace", start, end, steps, dtype)
    if not is_inexact(dtype):
        first, last = int(first), int(last)
    with np.errstate(all="ignore"):
        values = _evenly_spaced(first, last, steps, single=dtype is torch.float32)
        return from_table(values, dtype, options)


@op(method=False)
def logspace(
    start: Operand,
    end: Operand,
    steps: int,
    base: float = 10.0,
    *,
    dtype: DType | None = None,
    **options: Any,
) -> Tensor:
    """`base` to the power of each number of a `linspace`."""
    first, last, dtype = _spacing_arguments("logspace", start, end, steps, dtype)
    if steps > 1 and not dtype.is_complex:
        rounded = torch.tensor([first, last], dtype=torch.float64, device="cpu").to(dtype)
        first, last = rounded.to(working_dtype(dtype)).tolist()
    with np.errstate(all="ignore"):
        return from_table(float(base) ** _evenly_spaced(first, last, steps), dtype, options)


@op(method=False, name="range")
def inclusive_range(
    start: float, end: float, step: float = 1, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    """As `arange`, but it includes the end. Prefer `arange`."""
    if step == 0 or (end - start) * step < 0:
        raise RuntimeError("step must be nonzero, and lead from start to end")
    values = start + step * np.arange(math.floor((end - start) / step) + 1, dtype=np.float64)
    return from_table(values, dtype, options)


def _runs(starts: Tensor, stops: Tensor, total: int) -> tuple[Tensor, Tensor]:
    """The numbers of these ranges, which are `total` in all, and before that each one's range."""
    ends = (stops - starts).cumsum(0)
    places = torch.arange(total, device=starts.device)
    owners = torch.searchsorted(ends, places, right=True)
    return owners, places + (stops - ends).index_select(0, owners)


def _band(
    rows: int, columns: int, lowest: int, highest: int, dtype: DType | None, **options: object
) -> Tensor:
    """The places from the diagonal `lowest` to before `highest`."""
    if min(rows, columns) < 0:
        raise RuntimeError(f"row and col must be non-negative, got {rows} and {columns}")
    bounds = np.add.outer([lowest, highest], np.arange(rows, dtype=np.int64)).clip(0, columns)
    starts, stops = from_table(bounds, torch.int64, options)
    places = _runs(starts, stops, int(np.diff(bounds, axis=0).sum()))
    return torch.stack(places).to(dtype or torch.int64)


@op(method=False)
def tril_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    """The rows and columns of a matrix's lower triangle."""
    return _band(row, col, min(-row, offset), offset + 1, dtype, **options)


@op(method=False)
def triu_indices(
    row: int, col: int, offset: int = 0, *, dtype: DType | None = None, **options: Any
) -> Tensor:
    """The rows and columns of a matrix's upper triangle."""
    return _band(row, col, offset, max(col, offset), dtype, **options)


@op(method=False)
def meshgrid(*tensors: Any, indexing: str | None = None) -> tuple[Tensor, ...]:
    """Each vector spread over the grid that all of them span."""
    if len(tensors) == 1 and isinstance(tensors[0], Sequence):
        tensors = tuple(tensors[0])
    if indexing not in (None, "ij", "xy"):
        raise RuntimeError(f'torch.meshgrid: indexing must be one of "xy" or "ij", got {indexing}')
    if not tensors or any(tensor.ndim > 1 for tensor in tensors):
        raise RuntimeError("torch.meshgrid: Expected one or more 0D or 1D tensors")
    if len({(tensor.dtype, tensor.device) for tensor in tensors}) > 1:
        raise RuntimeError("meshgrid expects all tensors to have the same dtype and device")
    return rearranging.meshgrid(TENSORS, tensors, indexing == "xy", sparse=False)


@op(method=False)
def cartesian_prod(*tensors: Tensor) -> Tensor:
    """A row for each way to pick one element from each vector."""
    if any(tensor.ndim != 1 for tensor in tensors):
        raise RuntimeError("cartesian_prod: Expect 1D vectors")
    if len(tensors) == 1:
        return tensors[0]
    return torch.stack([grid.flatten() for grid in meshgrid(*tensors)], dim=1)


@op(method=False)
def combinations(input: Tensor, r: int = 2, with_replacement: bool = False) -> Tensor:
    """A row for each way to choose `r` elements of a vector."""
    if input.ndim != 1 or r < 0:
        raise RuntimeError(f"Expect a 1D vector and r >= 0, but got {input.shape} and {r}")
    if r == 0:
        return input.new_empty(0)
    # Each further column extends every row by the places that leave room for the rest.
    step = int(not with_replacement)
    choices = max(len(input) - step * (r - 1), 0)
    columns = [torch.arange(choices, device=input.device)]
    for done in range(1, r if choices else 1):
        stops = torch.full_like(columns[-1], choices + step * done)
        owners, last = _runs(columns[-1] + step, stops, math.comb(choices + done, done + 1))
        columns = [*[each.index_select(0, owners) for each in columns], last]
    return input[torch.stack(columns, 1).view(-1, r)]
