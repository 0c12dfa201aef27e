"""The NumPy functions that move or choose a model's states.

Each takes only the arguments that it honours, so any other raises a TypeError that names it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tablab._algorithms import comparing
from tablab._algorithms.numpy_api import choosing
from tablab._algorithms.numpy_api.primitives import Forms
from tablab.sim._errors import refusal
from tablab.sim._trace import build
from tablab.sim._trace.array import Traced, apply, concrete, lift, traced, varies
from tablab.sim._trace.primitives import TRACED

_Function = Callable[..., Any]


def _reshaping(function: _Function, a: object, *args: Any, **options: Any) -> Traced:
    return traced(a).reshaped_view(
        function(np.broadcast_to(0, traced(a).shape), *args, **options).shape
    )


def _reordering(function: _Function, a: object, *args: Any, **options: Any) -> Traced:
    # An array whose axes have the lengths 0, 1, 2, ... shows where NumPy puts each.
    return traced(a).transpose(function(np.empty(range(traced(a).ndim)), *args, **options).shape)


def _picking(function: _Function, a: object, *args: Any, **options: Any) -> Traced:
    """For a function that only copies elements or writes zeros: NumPy says which goes where."""
    if varies(args) or varies(list(options.values())):
        raise refusal(f"`np.{function.__name__}` needs fixed positions.", "Use `np.where`.")
    a = traced(a)
    numbers = np.arange(1, a.size + 1).reshape(a.shape)
    padded = build.concat([build.known([a.dtype.type(0)]), a.flatten().node], 0)
    return Traced(build.gather(padded, function(numbers, *concrete(args), **options)))


def _viewing(function: _Function, a: object, *args: Any, **options: Any) -> Traced:
    """As `_picking`, where NumPy gives a view of a matrix."""
    if traced(a).ndim < 2:
        return _picking(function, a, *args, **options)
    return traced(a).follower(
        lambda now: _picking(function, now, *args, **options),
        lambda real: function(real, *concrete(args), **options),
    )


def _broadcast_to(array: Traced, shape: int | Sequence[int]) -> Traced:
    sizes = np.broadcast_shapes(shape)
    return array.follower(
        lambda now: TRACED.broadcast(now, sizes), lambda real: np.broadcast_to(real, sizes)
    )


def _each(function: _Function, *arrays: Any) -> Any:
    results = tuple(_reshaping(function, a) for a in arrays)
    return results[0] if len(results) == 1 else results


def full_like(a: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
    shape = traced(a).shape if shape is None else np.broadcast_shapes(shape)
    if np.dtype(dtype).kind == "c":
        return Traced(build.filled(shape, 0.0)) + (fill_value + 0j)
    if dtype is None and lift(a).is_int:
        return TRACED.filled(shape, fill_value, traced(a))
    if np.dtype(dtype or traced(a).dtype).kind != "f":
        return np.full(shape, fill_value, dtype or bool)
    return TRACED.broadcast(TRACED.as_inexact(fill_value), shape)


def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Traced:
    if axis is None:
        arrays, axis = [traced(a).flatten() for a in arrays], 0
    return Traced(build.concat([lift(a) for a in arrays], axis))


def _insert(arr: object, obj: object, values: object, axis: int | None = None) -> Traced:
    arr = traced(arr)
    values = TRACED.cast(traced(values), arr)
    own = np.arange(arr.size).reshape(arr.shape)
    new = arr.size + np.arange(values.size).reshape(values.shape)
    both = concatenate([arr, values], None)
    return Traced(build.gather(both.node, np.insert(own, concrete(obj), new, axis)))


def _fill_diagonal(a: object, val: object) -> None:
    if not isinstance(a, Traced) or a.ndim != 2:
        raise refusal("`np.fill_diagonal` needs a matrix made in the model.", "Use `np.zeros`.")
    a[np.diag_indices(min(a.shape))] = val


def _split(function: _Function, a: Traced, cuts: object, axis: int = 0) -> Sequence[Traced]:
    axis = normalize_axis_index(axis, a.ndim)
    runs = function(np.arange(a.shape[axis]), concrete(cuts))
    return [TRACED.narrow(a, axis, run[0] if len(run) else 0, len(run)) for run in runs]


def _flip(a: Traced, axis: Any = None) -> Traced:
    for each in range(a.ndim) if axis is None else np.ravel(axis):
        a = TRACED.flip(a, normalize_axis_index(each, a.ndim))
    return a


def _where(condition: object, x: object = None, y: object = None) -> Any:
    if x is None and not varies(condition):
        return np.where(concrete(condition))
    if x is None:
        raise refusal("`np.where` needs three arguments here.", "Write `np.where(mask, a, b)`.")
    return apply("where", condition, x, y)


def _piecewise(x: object, condlist: Any, funclist: Sequence[Any]) -> Any:
    conditions = condlist if isinstance(condlist, (list, tuple)) else [condlist]
    pieces = [piece(x) if callable(piece) else piece for piece in funclist]
    default = pieces.pop() if len(pieces) == len(conditions) + 1 else 0
    chosen = comparing.select(TRACED, conditions[::-1], pieces[::-1], full_like(x, default, float))
    return TRACED.cast(chosen, traced(x))


def _round(a: Traced, decimals: int = 0) -> Any:
    rounded = apply("rint", a * 10.0**decimals) / 10.0**decimals
    return TRACED.cast(apply("rint", rounded), a) if lift(a).is_int else rounded


def _isclose(a: object, *args: Any, **options: Any) -> Traced:
    return choosing.isclose(TRACED, TRACED.as_inexact(a), *args, **options)


def _by_numpy(form: _Function, names: str) -> Forms:
    return {name: partial(form, attrgetter(name)(np)) for name in names.split()}


FUNCTIONS: Forms = {
    **_by_numpy(_reshaping, "squeeze expand_dims"),
    **_by_numpy(_each, "atleast_1d atleast_2d atleast_3d"),
    **_by_numpy(_reordering, "transpose swapaxes moveaxis"),
    **_by_numpy(_picking, "tile repeat take delete triu tril"),
    **_by_numpy(_viewing, "diag diagonal linalg.diagonal rot90"),
    **_by_numpy(_split, "split array_split"),
    "hsplit": lambda ary, sections: _split(np.split, ary, sections, min(1, ary.ndim - 1)),
    "vsplit": lambda ary, sections: _split(np.split, ary, sections),
    **{name: attrgetter(name) for name in ("shape", "ndim", "real", "imag")},
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "copy": lambda a: Traced(a.node),
    "reshape": lambda a, shape, order="C": a.reshape(shape, order=order),
    "ravel": Traced.ravel,
    "broadcast_to": _broadcast_to,
    "full_like": full_like,
    "zeros_like": lambda a, dtype=None, shape=None: full_like(a, 0.0, dtype, shape),
    "empty_like": lambda a, dtype=None, shape=None: full_like(a, 0.0, dtype, shape),
    "ones_like": lambda a, dtype=None, shape=None: full_like(a, 1.0, dtype, shape),
    "concatenate": concatenate,
    "stack": lambda arrays, axis=0: Traced(build.stack([lift(a) for a in arrays], axis)),
    "insert": _insert,
    "fill_diagonal": _fill_diagonal,
    "flip": _flip,
    "fliplr": lambda m: _flip(m, 1),
    "flipud": lambda m: _flip(m, 0),
    "where": _where,
    "piecewise": _piecewise,
    "isclose": _isclose,
    **dict.fromkeys(("round", "around"), _round),
}
