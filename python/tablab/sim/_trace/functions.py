"""The NumPy functions that move or choose a model's states, or look them up in a table.

Each takes only the arguments that it honours, so any other raises a TypeError that names it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tablab._algorithms import comparing, rearranging, searching
from tablab._engine.layout import with_size
from tablab.sim._errors import refusal
from tablab.sim._trace import build
from tablab.sim._trace.array import FUNCTIONS, LEFT_TO_NUMPY, Traced, apply, concrete, lift, varies
from tablab.sim._trace.node import literal
from tablab.sim._trace.primitives import TRACED

_Function = Callable[..., Any]

_LARGEST = float(np.finfo(np.float32).max)


def provides(*names: str, varying_only: bool = False) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        LEFT_TO_NUMPY.update(names if varying_only else ())
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def traced(value: Any) -> Traced:
    return value if isinstance(value, Traced) else Traced(lift(value))


def along(array: Traced, axis: int, key: Any) -> Traced:
    return array[(*[slice(None)] * normalize_axis_index(axis, array.ndim), key)]


# Shapes and movement


def _reshaping(function: _Function, a: Any, *args: Any, **options: Any) -> Traced:
    return traced(a).reshape(function(np.broadcast_to(0, traced(a).shape), *args, **options).shape)


def _reordering(function: _Function, a: Any, *args: Any, **options: Any) -> Traced:
    # An array whose axes have the lengths 0, 1, 2, ... shows where NumPy puts each.
    return traced(a).transpose(function(np.empty(range(traced(a).ndim)), *args, **options).shape)


def _picking(function: _Function, a: Any, *args: Any, **options: Any) -> Traced:
    """For a function that only copies elements or writes zeros: NumPy says which goes where."""
    if varies(args) or varies(list(options.values())):
        raise refusal(f"`np.{function.__name__}` needs fixed positions.", "Use `np.where`.")
    a = traced(a)
    numbers = np.arange(1, a.size + 1).reshape(a.shape)
    padded = build.concat([build.known([0.0]), a.flatten().node], 0)
    return Traced(build.gather(padded, function(numbers, *concrete(args), **options)))


def _each(function: _Function, *arrays: Any) -> Any:
    results = tuple(_reshaping(function, a) for a in arrays)
    return results[0] if len(results) == 1 else results


for _name in ("squeeze", "expand_dims"):
    FUNCTIONS[_name] = partial(_reshaping, getattr(np, _name))
for _name in ("atleast_1d", "atleast_2d", "atleast_3d"):
    FUNCTIONS[_name] = partial(_each, getattr(np, _name))
for _name in ("transpose", "swapaxes", "moveaxis"):
    FUNCTIONS[_name] = partial(_reordering, getattr(np, _name))
for _name in ("tile", "repeat", "take", "delete", "diag", "diagonal", "triu", "tril", "rot90"):
    FUNCTIONS[_name] = partial(_picking, getattr(np, _name))


@provides("full_like")
def full_like(a: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
    shape = traced(a).shape if shape is None else np.broadcast_shapes(shape)
    if np.dtype(dtype).kind == "c":
        return Traced(build.filled(shape, 0.0)) + (fill_value + 0j)
    if np.dtype(dtype or traced(a).dtype).kind != "f":
        return np.full(shape, fill_value, dtype or bool)
    return Traced(build.broadcast(lift(fill_value), shape))


@provides("concatenate")
def concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Traced:
    if axis is None:
        arrays, axis = [traced(a).flatten() for a in arrays], 0
    return Traced(build.concat([lift(a) for a in arrays], axis))


@provides("hstack")
def _hstack(arrays: Sequence[Any]) -> Any:
    parts = [FUNCTIONS["atleast_1d"](a) for a in arrays]
    return concatenate(parts, min(1, parts[0].ndim - 1))


@provides("block", varying_only=True)
def _block(arrays: Any) -> Any:
    if not isinstance(arrays[0], list):
        parts = [FUNCTIONS["atleast_1d"](a) for a in arrays]
        return concatenate(parts, -1)
    return concatenate([_block([FUNCTIONS["atleast_2d"](a) for a in row]) for row in arrays], -2)


@provides("insert", varying_only=True)
def _insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Traced:
    arr, values = traced(arr), traced(values)
    own = np.arange(arr.size).reshape(arr.shape)
    new = arr.size + np.arange(values.size).reshape(values.shape)
    both = concatenate([arr, values], None)
    return Traced(build.gather(both.node, np.insert(own, concrete(obj), new, axis)))


@provides("fill_diagonal", varying_only=True)
def _fill_diagonal(a: Any, val: Any) -> None:
    if not isinstance(a, Traced) or a.ndim != 2:
        raise refusal("`np.fill_diagonal` needs a matrix made in the model.", "Use `np.zeros`.")
    a[np.diag_indices(min(a.shape))] = val


@provides("meshgrid", varying_only=True)
def _meshgrid(*vectors: Any, indexing: str = "xy") -> tuple[Traced, ...]:
    flat = [traced(vector).flatten() for vector in vectors]
    meshgrid: _Function = np.meshgrid
    places = meshgrid(*(np.arange(vector.size) for vector in flat), indexing=indexing)
    return tuple(vector[place] for vector, place in zip(flat, places, strict=True))


@provides("split", "array_split")
def _split(a: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    runs = np.array_split(np.arange(a.shape[axis]), indices_or_sections)
    return [along(a, axis, slice(run[0], run[-1] + 1) if len(run) else slice(0)) for run in runs]


@provides("flip")
def _flip(a: Traced, axis: Any = None) -> Traced:
    for each in range(a.ndim) if axis is None else np.ravel(axis):
        a = TRACED.flip(a, normalize_axis_index(each, a.ndim))
    return a


@provides("roll")
def _roll(a: Traced, shift: Any, axis: Any = None) -> Any:
    return rearranging.roll(TRACED, a, *rearranging.paired_shifts(shift, axis, a.ndim))


@provides("pad")
def _pad(a: Traced, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Traced:
    widths = np.broadcast_to(pad_width, (a.ndim, 2)).tolist()
    if np.min(widths, initial=0) < 0:
        raise ValueError("np.pad takes no negative width")
    if mode in rearranging.PADDING_MODES:
        return rearranging.pad(TRACED, a, mode, widths).copy()
    if mode != "constant":
        raise refusal(f"`np.pad` has no mode {mode!r} in a model.", "Use `np.concatenate`.")
    values = Traced(build.broadcast(lift(constant_values), (a.ndim, 2)))
    for axis, pair in enumerate(widths):
        before, after = (
            TRACED.broadcast(values[axis, side], with_size(a.shape, axis, width))
            for side, width in enumerate(pair)
        )
        a = concatenate([before, a, after], axis)
    return a


# Choices and tables


@provides("where")
def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and not varies(condition):
        return np.where(concrete(condition))
    if x is None:
        raise refusal("`np.where` needs three arguments here.", "Write `np.where(mask, a, b)`.")
    return apply("where", condition, x, y)


@provides("select")
def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    return comparing.select(TRACED, condlist, choicelist, default)


@provides("piecewise", varying_only=True)
def _piecewise(x: Any, condlist: Any, funclist: Sequence[Any]) -> Any:
    conditions = condlist if isinstance(condlist, list | tuple) else [condlist]
    pieces = [piece(x) if callable(piece) else piece for piece in funclist]
    default = pieces.pop() if len(pieces) == len(conditions) + 1 else 0
    return _select(conditions[::-1], pieces[::-1], full_like(x, default, float))


@provides("nan_to_num", varying_only=True)
def _nan_to_num(x: Any, *, nan: Any = 0.0, posinf: Any = _LARGEST, neginf: Any = -_LARGEST) -> Any:
    bounded = apply("where", apply("isinf", x), apply("where", x > 0, posinf, neginf), x)
    return apply("where", apply("isnan", x), nan, bounded)


@provides("isclose", varying_only=True)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    a, b = traced(a), traced(b)
    return ((abs(a - b) <= atol + rtol * abs(b)) & apply("isfinite", b)) | (a == b)


@provides("clip")
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for op, bound in (("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max)):
        a = a if bound is None else apply(op, a, bound)
    return a


def entries(table: Any, positions: Traced) -> Traced:
    return Traced(build.take(lift(table), positions.node))


def find_interval(points: Traced, x: Traced) -> Traced:
    """The number of the gap between rising points that holds `x`, or of the nearest gap."""
    return searching.last_below(TRACED, points, x, True, 0, max(points.size - 2, 0))


@provides("interp")
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    x, xp, fp = traced(x), traced(xp), traced(fp)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError("np.interp needs `xp` and `fp` to be 1-D, not empty and of one length")
    if period is not None:
        order = np.argsort(concrete(xp % abs(period)) if not varies(xp) else xp)
        x, xp, fp = x % abs(period), (xp % abs(period))[order], fp[order]
        xp = _hstack([xp[-1] - abs(period), xp, xp[0] + abs(period)])
        fp, left, right = _hstack([fp[-1], fp, fp[0]]), None, None
    low = find_interval(xp, x)
    high = low + Traced(literal(min(xp.size - 1, 1)))
    x0, x1, f0, f1 = (entries(a, i) for a in (xp, fp) for i in (low, high))
    inside = apply("where", x >= x1, f1, f0 + (f1 - f0) * ((x - x0) / (x1 - x0)))
    inside = apply("where", x > xp[-1], fp[-1] if right is None else right, inside)
    return apply("where", x < xp[0], fp[0] if left is None else left, inside)


@provides("polyval")
def _polyval(p: Any, x: Any) -> Any:
    total = full_like(x, 0.0, float)
    for coefficient in traced(p):
        total = total * x + coefficient
    return total


@provides("round", "around")
def _round(a: Traced, decimals: int = 0) -> Any:
    return apply("rint", a * 10.0**decimals) / 10.0**decimals


@provides("sinc")
def _sinc(x: Traced) -> Traced:
    return apply("where", x == 0, 1.0, apply("sin", np.pi * x) / (np.pi * x))


FUNCTIONS.update(
    shape=lambda a: a.shape,
    ndim=lambda a: a.ndim,
    size=lambda a, axis=None: a.size if axis is None else a.shape[axis],
    copy=lambda a: a.copy(),
    real=lambda a: a,
    imag=lambda a: a.imag,
    reshape=lambda a, shape, order="C": a.reshape(shape, order=order),
    ravel=lambda a, order="C": a.reshape(-1, order=order),
    broadcast_to=lambda a, shape: Traced(build.broadcast(a.node, np.broadcast_shapes(shape))),
    zeros_like=lambda a, dtype=None, shape=None: full_like(a, 0.0, dtype, shape),
    empty_like=lambda a, dtype=None, shape=None: full_like(a, 0.0, dtype, shape),
    ones_like=lambda a, dtype=None, shape=None: full_like(a, 1.0, dtype, shape),
    stack=lambda arrays, axis=0: Traced(build.stack([lift(a) for a in arrays], axis)),
    vstack=lambda arrays: concatenate([FUNCTIONS["atleast_2d"](a) for a in arrays]),
    column_stack=lambda arrays: concatenate([traced(a).reshape(len(a), -1) for a in arrays], 1),
    append=lambda arr, values, axis=None: concatenate([arr, values], axis),
    fliplr=lambda m: _flip(m, 1),
    flipud=lambda m: _flip(m, 0),
    hsplit=lambda ary, sections: _split(ary, sections, min(1, ary.ndim - 1)),
    vsplit=lambda ary, sections: _split(ary, sections, 0),
    dstack=lambda arrays: concatenate([FUNCTIONS["atleast_3d"](a) for a in arrays], 2),
)
