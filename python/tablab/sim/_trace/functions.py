"""The NumPy functions that a model may call on the time, the state or a swept parameter.

Each takes only the arguments that it honours, so any other raises a TypeError that names it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tablab.sim._errors import refusal
from tablab.sim._trace import build
from tablab.sim._trace.array import FUNCTIONS, Traced, apply, concrete, lift, varies
from tablab.sim._trace.node import Node, literal

_Function = Callable[..., Any]


def _provides(*names: str) -> Callable[[_Function], _Function]:
    def register(function: _Function) -> _Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def traced(value: Any) -> Traced:
    return value if isinstance(value, Traced) else Traced(lift(value))


def _along(array: Traced, axis: int, key: Any) -> Traced:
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


for _name in ("squeeze", "expand_dims", "atleast_1d", "atleast_2d"):
    FUNCTIONS[_name] = partial(_reshaping, getattr(np, _name))
for _name in ("transpose", "swapaxes", "moveaxis"):
    FUNCTIONS[_name] = partial(_reordering, getattr(np, _name))
for _name in ("tile", "repeat", "take", "delete", "diag", "diagonal", "triu", "tril", "rot90"):
    FUNCTIONS[_name] = partial(_picking, getattr(np, _name))


@_provides("full_like")
def _full_like(a: Any, fill_value: Any, dtype: Any = None, shape: Any = None) -> Any:
    shape = traced(a).shape if shape is None else np.broadcast_shapes(shape)
    if np.dtype(dtype or traced(a).dtype).kind != "f":
        return np.full(shape, fill_value, dtype or bool)
    return Traced(build.broadcast(lift(fill_value), shape))


@_provides("concatenate")
def _concatenate(arrays: Sequence[Any], axis: int | None = 0) -> Traced:
    if axis is None:
        arrays, axis = [traced(a).flatten() for a in arrays], 0
    return Traced(build.concat([lift(a) for a in arrays], axis))


@_provides("hstack")
def _hstack(arrays: Sequence[Any]) -> Any:
    parts = [FUNCTIONS["atleast_1d"](a) for a in arrays]
    return _concatenate(parts, min(1, parts[0].ndim - 1))


@_provides("split", "array_split")
def _split(a: Traced, indices_or_sections: Any, axis: int = 0) -> list[Traced]:
    runs = np.array_split(np.arange(a.shape[axis]), indices_or_sections)
    return [_along(a, axis, slice(run[0], run[-1] + 1) if len(run) else slice(0)) for run in runs]


@_provides("flip")
def _flip(a: Traced, axis: Any = None) -> Traced:
    for each in range(a.ndim) if axis is None else np.ravel(axis):
        a = _along(a, each, slice(None, None, -1))
    return a


@_provides("roll")
def _roll(a: Traced, shift: Any, axis: Any = None) -> Any:
    if axis is None:
        return _roll(a.flatten(), shift, 0).reshape(a.shape)
    node = a.node
    for amount, each in np.broadcast(shift, axis):
        node = build.roll(node, int(amount), int(each))
    return Traced(node)


@_provides("pad")
def _pad(a: Traced, pad_width: Any, mode: str = "constant", constant_values: Any = 0) -> Traced:
    if mode not in ("constant", "edge", "wrap", "reflect", "symmetric"):
        raise refusal(f"`np.pad` has no mode {mode!r} in a model.", "Use `np.concatenate`.")
    pad: _Function = np.pad
    values = Traced(build.broadcast(lift(constant_values), (a.ndim, 2)))
    for axis, (before, after) in enumerate(np.broadcast_to(pad_width, (a.ndim, 2))):
        size = a.shape[axis]
        sources = pad(np.arange(size), (before, after), mode)
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        sides = [
            [
                _full_like(a, values[axis, side], float, edge)
                if mode == "constant"
                else _along(a, axis, slice(source, source + 1))
                for source in run
            ]
            for side, run in enumerate((sources[:before], sources[before + size :]))
        ]
        a = _concatenate([*sides[0], a, *sides[1]], axis)
    return a


# Choices and tables


@_provides("where")
def _where(condition: Any, x: Any = None, y: Any = None) -> Any:
    if x is None and not varies(condition):
        return np.where(concrete(condition))
    if x is None:
        raise refusal("`np.where` needs three arguments here.", "Write `np.where(mask, a, b)`.")
    return apply("where", condition, x, y)


@_provides("select")
def _select(condlist: Sequence[Any], choicelist: Sequence[Any], default: Any = 0) -> Any:
    for condition, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        default = apply("where", condition, choice, default)
    return default


@_provides("clip")
def _clip(a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None) -> Any:
    for op, bound in (("maximum", a_min), ("maximum", min), ("minimum", a_max), ("minimum", max)):
        a = a if bound is None else apply(op, a, bound)
    return a


@_provides("interp")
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
    # A binary search with a fixed number of turns needs no loop in the shader.
    last = max(xp.size - 2, 0)
    low = Traced(build.broadcast(literal(0), x.shape))
    for bit in reversed(range(last.bit_length())):
        probe = apply("minimum", low + Traced(literal(1 << bit)), Traced(literal(last)))
        low = apply("where", Traced(build.take(xp.node, probe.node)) <= x, probe, low)
    high = low + Traced(literal(min(xp.size - 1, 1)))
    x0, x1, f0, f1 = (Traced(build.take(a.node, i.node)) for a in (xp, fp) for i in (low, high))
    inside = apply("where", x >= x1, f1, f0 + (f1 - f0) * ((x - x0) / (x1 - x0)))
    inside = apply("where", x > xp[-1], fp[-1] if right is None else right, inside)
    return apply("where", x < xp[0], fp[0] if left is None else left, inside)


@_provides("polyval")
def _polyval(p: Any, x: Any) -> Any:
    total = _full_like(x, 0.0, float)
    for coefficient in traced(p):
        total = total * x + coefficient
    return total


@_provides("sinc")
def _sinc(x: Traced) -> Traced:
    return apply("where", x == 0, 1.0, apply("sin", np.pi * x) / (np.pi * x))


# Reductions and differences


def _reduce(op: str, a: Any, axis: Any = None, *, keepdims: bool = False) -> Traced:
    return Traced(build.reduce(op, lift(a), axis, keepdims))


_sum = partial(_reduce, "add")


@_provides("mean")
def _mean(a: Traced, axis: Any = None, *, keepdims: bool = False) -> Any:
    total = _sum(a, axis, keepdims=keepdims)
    return total / (a.size // total.size)


@_provides("var")
def _var(a: Traced, axis: Any = None, *, ddof: int = 0, keepdims: bool = False) -> Any:
    total = _sum((a - _mean(a, axis, keepdims=True)) ** 2, axis, keepdims=keepdims)
    return total / (a.size // total.size - ddof)


@_provides("norm")
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = traced(x)
    if ord is None or ord == "fro":
        return _sum(x**2, axis, keepdims=keepdims) ** 0.5
    if ord == 0 or (x.ndim if axis is None else np.size(axis)) != 1:
        raise refusal(f"This norm (ord={ord!r}) is not supported in a model.", "Use `np.sum`.")
    if np.isinf(ord):
        return _reduce("maximum" if ord > 0 else "minimum", abs(x), axis, keepdims=keepdims)
    return _sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1 / ord)


@_provides("cumsum")
def _cumsum(a: Traced, axis: int | None = None) -> Any:
    a, axis = (a.flatten(), 0) if axis is None else (a, axis)
    size = a.shape[axis]
    for reach in (1 << bit for bit in range((size - 1).bit_length())):
        head, tail = _along(a, axis, slice(reach)), _along(a, axis, slice(reach, None))
        a = _concatenate([head, tail + _along(a, axis, slice(size - reach))], axis)
    return a


@_provides("diff")
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = traced(a)
    edge = _along(a, axis, slice(1))
    parts = [part for part in (prepend, a, append) if part is not None]
    a = _concatenate([p if traced(p).ndim else _full_like(edge, p, float) for p in parts], axis)
    for _ in range(n):
        a = _along(a, axis, slice(1, None)) - _along(a, axis, slice(-1))
    return a


@_provides("gradient")
def _gradient(f: Traced, *spacing: Any, axis: Any = None) -> Any:
    axes = list(range(f.ndim) if axis is None else np.ravel(axis))
    if any(traced(step).ndim for step in spacing):
        raise refusal("`np.gradient` needs an even spacing in a model.", "Use slices.")
    steps = spacing if len(spacing) > 1 else (spacing or (1.0,)) * len(axes)
    slopes = []
    for each, step in zip(axes, steps, strict=True):
        first, last = (
            _diff(_along(f, each, end), axis=each) for end in (slice(2), slice(-2, None))
        )
        middle = (_along(f, each, slice(2, None)) - _along(f, each, slice(-2))) / 2
        slopes.append(_concatenate([first, middle, last], each) / step)
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


# Linear algebra


@_provides("dot")
def _dot(a: Any, b: Any) -> Any:
    a, b = traced(a), traced(b)
    if b.ndim > 2:
        raise refusal("`np.dot` takes vectors and matrices in a model.", "Use `@` or `np.einsum`.")
    return a @ b if a.ndim and b.ndim else a * b


@_provides("cross")
def _cross(a: Any, b: Any, *, axis: int = -1) -> Traced:
    u, v = (FUNCTIONS["moveaxis"](operand, axis, 0) for operand in (a, b))
    if len(u) != 3 or len(v) != 3:
        raise ValueError("np.cross needs vectors of three components")
    parts = [(u[i - 2] * v[i - 1] - u[i - 1] * v[i - 2]).node for i in range(3)]
    return Traced(build.stack(parts, axis))


@_provides("einsum")
def _einsum(subscripts: str, *operands: Any, optimize: Any = False) -> Traced:
    if "." in subscripts:
        raise refusal("`np.einsum` takes no `...` in a model.", "Name every axis.")
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    every = sorted(set(inputs) - {","})
    kept = list(output) if arrow else [name for name in every if inputs.count(name) == 1]
    names = kept + [name for name in every if name not in kept]
    product: Node | None = None
    for term, node in zip(inputs.split(","), map(lift, operands), strict=True):
        sizes = dict(zip(term, node.shape, strict=True))
        shape = tuple(sizes.get(name, 1) for name in names)
        factor = build.view(node, shape, [(0, 1, names.index(name)) for name in term])
        product = factor if product is None else build.elementwise("multiply", product, factor)
    assert product is not None
    return Traced(build.reduce("add", product, range(len(kept), len(names)), False))


@_provides("solve")
def _solve(a: Any, b: Any) -> Any:
    """Gauss-Jordan elimination, with the pivoting written as choices."""
    a, b = traced(a), traced(b)
    if not varies((a, b)):
        return np.linalg.solve(concrete(a), concrete(b))
    size = len(a)
    if a.shape != (size, size) or b.ndim > 2 or len(b) != size:
        raise ValueError(f"np.linalg.solve: shapes {a.shape} and {b.shape} do not fit")
    rows = list(_concatenate([a, b.reshape(size, -1)], 1))
    for k in range(size):
        for i in range(k + 1, size):
            swap = abs(rows[i][k]) > abs(rows[k][k])
            rows[k], rows[i] = _where(swap, rows[i], rows[k]), _where(swap, rows[k], rows[i])
        pivot = rows[k] / rows[k][k]
        rows = [pivot if i == k else row - row[k] * pivot for i, row in enumerate(rows)]
    return traced(rows)[:, size:].reshape(b.shape)


FUNCTIONS.update(
    shape=lambda a: a.shape,
    ndim=lambda a: a.ndim,
    size=lambda a, axis=None: a.size if axis is None else a.shape[axis],
    copy=lambda a: a.copy(),
    real=lambda a: a,
    reshape=lambda a, shape: a.reshape(shape),
    ravel=lambda a: a.reshape(-1),
    broadcast_to=lambda a, shape: Traced(build.broadcast(a.node, np.broadcast_shapes(shape))),
    zeros_like=lambda a, dtype=None, shape=None: _full_like(a, 0.0, dtype, shape),
    empty_like=lambda a, dtype=None, shape=None: _full_like(a, 0.0, dtype, shape),
    ones_like=lambda a, dtype=None, shape=None: _full_like(a, 1.0, dtype, shape),
    stack=lambda arrays, axis=0: Traced(build.stack([lift(a) for a in arrays], axis)),
    vstack=lambda arrays: _concatenate([FUNCTIONS["atleast_2d"](a) for a in arrays]),
    column_stack=lambda arrays: _concatenate([traced(a).reshape(len(a), -1) for a in arrays], 1),
    append=lambda arr, values, axis=None: _concatenate([arr, values], axis),
    round=lambda a, decimals=0: apply("rint", a * 10.0**decimals) / 10.0**decimals,
    sum=_sum,
    prod=partial(_reduce, "multiply"),
    max=partial(_reduce, "maximum"),
    amax=partial(_reduce, "maximum"),
    min=partial(_reduce, "minimum"),
    amin=partial(_reduce, "minimum"),
    any=lambda a, axis=None, keepdims=False: _sum(a != 0, axis, keepdims=keepdims) > 0,
    all=lambda a, axis=None, keepdims=False: _sum(a == 0, axis, keepdims=keepdims) == 0,
    std=lambda a, axis=None, **options: _var(a, axis, **options) ** 0.5,
    outer=lambda a, b: traced(a).reshape(-1, 1) * traced(b).reshape(-1),
    trace=lambda a: _sum(FUNCTIONS["diagonal"](a), -1),
    inv=lambda a: _solve(a, np.eye(len(a))),
)
