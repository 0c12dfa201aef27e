"""Element-by-element comparison."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._engine.dtypes import Values
from tablab.debug import _values
from tablab.debug._display import Displayed, Table, View, show
from tablab.torch._tensor import Tensor


@dataclass(frozen=True, repr=False)
class Comparison(Displayed):
    """What `compare` found. It is true when the arrays match.

    A NaN or an infinity that does not match counts as an infinite difference in `max_diff`, and
    is left out of `mean_diff`. `values` are the two elements at `max_diff_index`.
    """

    match: bool
    shapes: tuple[tuple[int, ...], tuple[int, ...]]
    max_diff: float
    max_diff_index: tuple[int, ...] | None
    values: tuple[Any, Any] | None
    mean_diff: float
    mismatch_count: int
    mismatch_share: float
    rtol: float
    atol: float

    def __bool__(self) -> bool:
        return self.match

    def _view(self) -> View:
        if self.shapes[0] != self.shapes[1]:
            return View(
                f"Mismatch: the shapes are {list(self.shapes[0])} and {list(self.shapes[1])}", False
            )
        title = (
            "Match"
            if self.match
            else f"Mismatch in {self.mismatch_count} of {math.prod(self.shapes[0])} values"
        )
        where = None if self.max_diff_index is None else str(list(self.max_diff_index))
        row = [
            self.max_diff,
            where,
            *(self.values or (None, None)),
            self.mean_diff,
            f"{self.mismatch_share:.3%}",
        ]
        table = Table(["max_diff", "at", "a", "b", "mean_diff", "mismatch_share"], [row])
        return View(
            f"{title} (rtol={show(self.rtol)}, atol={show(self.atol)})", self.match, (), [table]
        )


def _host_pair(a: Values, b: Values) -> list[Tensor]:
    """Both arrays in one type that holds them exactly, where there is one."""
    kinds = {a.dtype.kind, b.dtype.kind}
    if not kinds <= set("biu"):
        wide = np.complex128 if "c" in kinds else np.float64
        return [torch.from_numpy(np.array(x, dtype=wide, order="C")) for x in (a, b)]
    if all(x.dtype != np.uint64 or x.max(initial=0) < 2**63 for x in (a, b)):
        return [torch.from_numpy(np.array(x, dtype=np.int64, order="C")) for x in (a, b)]
    if all(x.min(initial=0) >= 0 for x in (a, b)):
        # Moving both down by 2**63 keeps every difference.
        moved = (np.array(x.astype(np.uint64) ^ np.uint64(2**63), order="C") for x in (a, b))
        return [torch.from_numpy(x.view(np.int64)) for x in moved]
    return _host_pair(a.astype(np.float64), b)


def _differences(
    a: Tensor, b: Tensor, rtol: float, atol: float, equal_nan: bool
) -> tuple[Tensor, Tensor]:
    """Each difference's size (infinite where a non-finite value differs), and the mismatches."""
    real = torch.float32 if a.is_cuda else torch.float64
    if not (a.is_floating_point() or a.is_complex()):
        a, b = a.long(), b.long()
        # A difference across zero could wrap around as an integer.
        exact = torch.where((a < 0) == (b < 0), (a - b).to(real), a.to(real) - b.to(real))
        return exact.abs(), a != b
    if not a.is_complex():
        a, b = a.to(real), b.to(real)
    finite = a.isfinite() & b.isfinite()
    same = a.isinf() & (a == b) & ~(a.isnan() | b.isnan())
    if equal_nan:
        same = same | (a.isnan() & b.isnan())
    sizes = torch.where(finite, (a - b).abs(), math.inf).masked_fill(same, 0)
    return sizes, torch.where(finite, sizes > atol + rtol * b.abs(), ~same)


def _kind(tensor: Tensor) -> tuple[bool, bool]:
    return tensor.is_floating_point(), tensor.is_complex()


def compare(
    a: Any, b: Any, rtol: float = 1e-5, atol: float = 1e-8, *, equal_nan: bool = False
) -> Comparison:
    """Check that `|a - b| <= atol + rtol * |b|` everywhere; two integer arrays must be equal.

    Shapes must be the same: nothing is broadcast. NaN matches nothing, unless `equal_nan`.
    """
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"tolerances must not be negative, but are rtol={rtol} and atol={atol}")
    left, right = _values.resident(a), _values.resident(b)
    sources: tuple[Any, Any] = left, right
    if left is None or right is None or _kind(left) != _kind(right):
        sources = _values.to_numpy(a), _values.to_numpy(b)
        left, right = _host_pair(*sources)
    shapes = tuple(left.shape), tuple(right.shape)
    if shapes[0] != shapes[1]:
        count = max(left.numel(), right.numel())
        return Comparison(False, shapes, math.inf, None, None, math.inf, count, 1.0, rtol, atol)
    size = left.numel()
    if size == 0:
        return Comparison(True, shapes, 0.0, None, None, 0.0, 0, 0.0, rtol, atol)

    rows = []
    for pair in zip(*(x.reshape(-1).split(_values.CHUNK) for x in (left, right)), strict=True):
        sizes, wrong = _differences(pair[0], pair[1], rtol, atol, equal_nan)
        unbounded = sizes.isinf()
        mean = (sizes.masked_fill(unbounded, 0) / size).sum()
        # A chunk is small enough for float32 to hold its counts and positions exactly.
        numbers = (*sizes.max(0), wrong.sum(), unbounded.sum(), mean)
        rows.append(torch.stack([number.to(sizes.dtype) for number in numbers]))
    largest, places, wrong_counts, unbounded_counts, means = zip(
        *torch.stack(rows).tolist(), strict=True
    )
    chunk = largest.index(max(largest))
    index = _values.position(chunk * _values.CHUNK + int(places[chunk]), shapes[0])
    values = sources[0][index].item(), sources[1][index].item()
    count = int(sum(wrong_counts))
    mean_diff = sum(means) * size / max(size - sum(unbounded_counts), 1)
    return Comparison(
        count == 0, shapes, max(largest), index, values, mean_diff, count, count / size, rtol, atol
    )
