"""The sums, differences and sliding windows that a model may take of its states."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tablab._algorithms import calculus, products
from tablab.sim._errors import refusal
from tablab.sim._trace import build
from tablab.sim._trace.array import FUNCTIONS, Traced, apply, concrete, lift, varies
from tablab.sim._trace.functions import along, concatenate, provides, traced
from tablab.sim._trace.primitives import TRACED


def _reduce(
    op: str, a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False
) -> Traced:
    a = a if dtype is None else traced(a).astype(dtype)
    return Traced(build.reduce(op, lift(a), axis, keepdims))


_sum = partial(_reduce, "add")


@provides("mean")
def _mean(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = _sum(a, axis, keepdims=keepdims)
    return total / (a.size // total.size)


@provides("var")
def _var(a: Traced, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    total = _sum((a - _mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return total / (a.size // total.size - ddof)


@provides("norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = traced(x)
    if ord is None or ord == "fro":
        return _sum(x**2, axis, keepdims=keepdims) ** 0.5
    if ord == 0 or (x.ndim if axis is None else np.size(axis)) != 1:
        raise refusal(f"This norm (ord={ord!r}) is not supported in a model.", "Use `np.sum`.")
    if np.isinf(ord):
        return _reduce("maximum" if ord > 0 else "minimum", abs(x), axis, keepdims=keepdims)
    return _sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


def _scan(op: str, a: Traced, axis: int | None = None) -> Any:
    a, axis = (a.flatten(), 0) if axis is None else (a, axis)
    a = a.astype(float, copy=False)
    size = a.shape[axis]
    for reach in (1 << bit for bit in range((size - 1).bit_length())):
        head, tail = along(a, axis, slice(reach)), along(a, axis, slice(reach, None))
        a = concatenate([head, apply(op, tail, along(a, axis, slice(size - reach)))], axis)
    return a


@provides("diff")
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = traced(a)
    ends = [None if end is None else traced(end) for end in (prepend, append)]
    return calculus.diff(TRACED, a, normalize_axis_index(axis, a.ndim), n, *ends)


@provides("gradient")
def _gradient(f: Any, *spacing: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = traced(f)
    axes = range(f.ndim) if axis is None else normalize_axis_tuple(axis, f.ndim)
    steps = spacing if len(spacing) > 1 else (spacing or (1.0,)) * len(axes)
    slopes = [
        calculus.gradient(TRACED, f, traced(step), each, edge_order)
        for each, step in zip(axes, steps, strict=True)
    ]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


@provides("trapezoid", varying_only=True)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y, x = traced(y), None if x is None else traced(x)
    if x is not None and x.ndim not in (1, y.ndim):
        raise refusal("`np.trapezoid` needs `x` to be 1-D or like `y`.", "Use `np.broadcast_to`.")
    axis = normalize_axis_index(axis, y.ndim)
    return _sum(calculus.doubled_areas(TRACED, y, x, dx, axis), axis) / 2


@provides("average", varying_only=True)
def _average(a: Any, axis: Any = None, weights: Any = None) -> Any:
    a = traced(a)
    if weights is None:
        return _mean(a, axis)
    weights = traced(weights)
    if weights.shape != a.shape:
        return FUNCTIONS["moveaxis"](a, axis, -1) @ weights / _sum(weights)
    return _sum(a * weights, axis) / _sum(weights, axis)


@provides("convolve", varying_only=True)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    short, long = sorted((traced(a).reshape(-1), traced(v).reshape(-1)), key=len)
    reach, margins = len(short) - 1, products.convolution_margins(len(short))
    if mode not in margins:
        raise ValueError(f"mode must be 'full', 'same' or 'valid', got {mode!r}")
    before, after = margins[mode]
    padded = concatenate([np.zeros(before), long, np.zeros(after)])
    size = len(padded) - reach
    return sum(weight * padded[reach - i : reach - i + size] for i, weight in enumerate(short))


@provides("add.at")
def _add_at(a: Any, indices: Any, values: Any) -> None:
    """Each entry sums a row of its own terms, padded with a zero to the longest row."""
    if not isinstance(a, Traced) or varies(indices):
        raise refusal(
            "This needs fixed indices, and an array made in the model.", "Use `np.zeros_like(y)`."
        )
    targets = np.arange(a.size).reshape(a.shape)[concrete(indices)]
    terms = concatenate([Traced(build.broadcast(lift(values), targets.shape)), [0.0]], None)
    counts = np.bincount(targets.ravel(), minlength=a.size)
    rows = np.full((a.size, counts.max()), targets.size)
    rows[np.arange(counts.max()) < counts[:, None]] = np.argsort(targets, None, kind="stable")
    a += _sum(terms[rows], -1).reshape(a.shape)


@provides("bincount", varying_only=True)
def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Traced:
    size = minlength if varies(x) else len(np.bincount(concrete(x), minlength=minlength))
    totals = Traced(build.filled((size,), 0))
    _add_at(totals, x, weights)
    return totals


provides("cumprod", varying_only=True)(partial(_scan, "multiply"))
provides("count_nonzero", varying_only=True)(lambda a, axis=None: _sum(a != 0, axis))
FUNCTIONS.update(
    sum=_sum,
    cumsum=partial(_scan, "add"),
    prod=partial(_reduce, "multiply"),
    max=partial(_reduce, "maximum"),
    amax=partial(_reduce, "maximum"),
    min=partial(_reduce, "minimum"),
    amin=partial(_reduce, "minimum"),
    any=lambda a, axis=None, keepdims=False: _sum(a != 0, axis, keepdims=keepdims) > 0,
    all=lambda a, axis=None, keepdims=False: _sum(a == 0, axis, keepdims=keepdims) == 0,
    std=lambda a, axis=None, **options: _var(a, axis, **options) ** 0.5,
)
