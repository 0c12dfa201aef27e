"""The sums, running sums and counts that a model may take of its states."""

from __future__ import annotations

from functools import partial

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tablab._algorithms.numpy_api.primitives import Axes, Forms, axes_of
from tablab.sim._errors import refusal
from tablab.sim._trace import build
from tablab.sim._trace.array import Traced, apply, concrete, lift, traced, varies
from tablab.sim._trace.functions import concatenate
from tablab.sim._trace.primitives import TRACED


def _reduce(
    op: str, a: object, axis: Axes = None, dtype: object = None, *, keepdims: bool = False
) -> Traced:
    a = a if dtype is None else traced(a).astype(dtype)
    return Traced(build.reduce(op, lift(a), axis, keepdims))


_sum = partial(_reduce, "add")


def _scan(op: str, a: Traced, axis: int | None = None) -> Traced:
    a, axis = (a.flatten(), 0) if axis is None else (a, normalize_axis_index(axis, a.ndim))
    a, size = Traced(build.retyped(a.node, a.node.is_whole)), a.shape[axis]
    for reach in (1 << bit for bit in range((size - 1).bit_length())):
        head, tail = TRACED.split(a, axis, (reach, size - reach))
        a = TRACED.concat([head, apply(op, tail, TRACED.narrow(a, axis, 0, size - reach))], axis)
    return a


def add_at(a: object, indices: object, values: object) -> None:
    """Each entry sums a row of its own terms, padded with a zero to the longest row."""
    if not isinstance(a, Traced) or varies(indices):
        raise refusal(
            "This needs fixed indices, and an array made in the model.", "Use `np.zeros_like(y)`."
        )
    targets = np.arange(a.size).reshape(a.shape)[concrete(indices)]
    terms = concatenate([Traced(build.broadcast(lift(values), targets.shape)), [0]], None)
    counts = np.bincount(targets.ravel(), minlength=a.size)
    rows = np.full((a.size, counts.max()), targets.size)
    rows[np.arange(counts.max()) < counts[:, None]] = np.argsort(targets, None, kind="stable")
    a += _sum(terms[rows], -1).reshape(a.shape)


def _bincount(x: object, weights: object = None, minlength: int = 0) -> Traced:
    size = minlength if varies(x) else len(np.bincount(concrete(x), minlength=minlength))
    totals = Traced(build.filled((size,), 0.0))
    add_at(totals, x, weights)
    return totals


FUNCTIONS: Forms = {
    "sum": _sum,
    "prod": partial(_reduce, "multiply"),
    **dict.fromkeys(("max", "amax"), partial(_reduce, "maximum")),
    **dict.fromkeys(("min", "amin"), partial(_reduce, "minimum")),
    "mean": lambda a, axis=None, *, keepdims=False: TRACED.mean(a, axes_of(a, axis), keepdims),
    "any": lambda a, axis=None, keepdims=False: _sum(a != 0, axis, keepdims=keepdims) > 0,
    "all": lambda a, axis=None, keepdims=False: _sum(a == 0, axis, keepdims=keepdims) == 0,
    "cumsum": partial(_scan, "add"),
    "cumprod": partial(_scan, "multiply"),
    "bincount": _bincount,
}
