"""Looking values up, and finding the distinct ones."""

from __future__ import annotations

import math
from typing import Any

import tablab.torch as torch
from tablab.torch._checks import wrap_dim
from tablab.torch._composed.support import Operand, promote
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor


def _bisect(rows: Tensor, values: Tensor, right: bool) -> Tensor:
    """A binary search of every value in its row, all in step."""
    length = rows.shape[-1]
    passed = torch.zeros_like(values, dtype=torch.int64)
    for bit in reversed(range(length.bit_length())):
        further = passed + (1 << bit)
        probe = rows.gather(-1, further.clamp(max=length) - 1)
        stops = probe > values if right else probe >= values
        passed = torch.where(stops | (further > length), passed, further)
    return passed


@op(method=False)
def searchsorted(
    sorted_sequence: Tensor,
    input: Operand,
    *,
    out_int32: bool = False,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
) -> Tensor:
    """Where each value would go in a sorted sequence, to keep it sorted."""
    if side not in (None, "left", "right") or (right and side == "left"):
        raise RuntimeError(f"torch.searchsorted(): side={side!r} is invalid with right={right}")
    rows, values = (each.detach() for each in promote(sorted_sequence, input))
    if rows.ndim == 0 or (rows.ndim > 1 and rows.shape[:-1] != values.shape[:-1]):
        raise RuntimeError(
            "torch.searchsorted(): boundaries tensor should be 1 dimension or the first N-1 "
            f"dimensions must match the input's, but got {list(rows.shape)} and "
            f"{list(values.shape)}"
        )
    if sorter is not None:
        rows = rows.gather(-1, sorter)
    found = _bisect(rows, values.flatten() if rows.ndim == 1 else values, right or side == "right")
    return found.reshape(values.shape).to(torch.int32 if out_int32 else torch.int64)


@op(method=False)
def bucketize(
    input: Operand, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """The number of the interval between `boundaries` that each element lies in."""
    if boundaries.ndim != 1:
        raise RuntimeError(f"boundaries tensor must be 1 dimension, but got dim({boundaries.ndim})")
    return searchsorted(boundaries, input, out_int32=out_int32, right=right)


@op(method=False)
def isin(
    elements: Operand, test_elements: Operand, *, assume_unique: bool = False, invert: bool = False
) -> Tensor:
    """True where an element occurs among `test_elements`."""
    values, candidates = (each.detach() for each in promote(elements, test_elements))
    candidates = candidates.flatten()
    if len(candidates) <= 16:
        found = (values.unsqueeze(-1) == candidates).any(-1)
    else:
        ordered = candidates.sort()[0]
        found = ordered[searchsorted(ordered, values).clamp(max=len(ordered) - 1)] == values
    return ~found if invert else found


@op()
def argwhere(input: Tensor) -> Tensor:
    """The indices of the nonzero elements, a row for each."""
    return input.nonzero()


@op()
def nonzero_static(input: Tensor, *, size: int, fill_value: int = -1) -> Tensor:
    """As `nonzero`, cut or padded to `size` rows."""
    if size < 0:
        raise RuntimeError("nonzero_static: 'size' must be an non-negative integer")
    found = input.nonzero()[:size]
    return torch.constant_pad_nd(found, (0, 0, 0, size - len(found)), fill_value)


def _run_starts(rows: Tensor) -> Tensor:
    """Whether each slice along the first dimension differs from the one before."""
    differs = rows[1:] != rows[:-1]
    differs = differs.reshape(len(differs), math.prod(rows.shape[1:])).any(1)
    return torch.cat([differs.new_ones(min(len(rows), 1)), differs])


def _lexical_order(rows: Tensor) -> Tensor:
    """Sorts a matrix's rows. Each round ranks every column, then merges the columns in pairs."""
    keys = rows
    while keys.shape[1] > 1:
        values, order = keys.sort(dim=0, stable=True)
        steps = torch.constant_pad_nd((values[1:] != values[:-1]).long(), (0, 0, 1, 0))
        ranks = torch.empty_like(order).scatter_(0, order, steps.cumsum(0))
        ranks = torch.constant_pad_nd(ranks, (0, ranks.shape[1] % 2))
        keys = ranks[:, ::2] * len(rows) + ranks[:, 1::2]
    return keys[:, 0].sort(stable=True)[1]


def _distinct(
    input: Tensor, dim: int | None, sorts: bool, return_inverse: bool, return_counts: bool
) -> Any:
    x = input.detach()
    rows = x.flatten() if dim is None else x.movedim(wrap_dim(dim, x.ndim), 0)
    order = _lexical_order(rows.reshape(len(rows), -1)) if sorts and rows.numel() else None
    if order is not None:
        rows = rows.index_select(0, order)
    is_start = _run_starts(rows)
    starts = is_start.nonzero().flatten()
    values = rows.index_select(0, starts)
    results = [values if dim is None else values.movedim(0, dim)]
    if return_inverse:
        groups = is_start.cumsum(0) - 1
        if order is not None:
            groups = torch.empty_like(groups).scatter_(0, order, groups)
        results.append(groups.view(x.shape) if dim is None else groups)
    if return_counts:
        results.append(starts.diff(append=starts.new_full((1,), len(rows))))
    return results[0] if len(results) == 1 else tuple(results)


@op()
def unique(
    input: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements or slices in order, and if asked their inverse and counts."""
    return _distinct(input, dim, True, return_inverse, return_counts)


@op()
def unique_consecutive(
    input: Tensor, return_inverse: bool = False, return_counts: bool = False, dim: int | None = None
) -> Any:
    """As `unique`, but it only merges equal neighbours."""
    return _distinct(input, dim, False, return_inverse, return_counts)
