"""SciPy's interpolants, sparse products and waveforms, for traced values."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from tablab._algorithms import searching
from tablab.sim._errors import refusal
from tablab.sim._trace import build
from tablab.sim._trace.array import Traced, apply, holds_traced, lift, new_array, traced
from tablab.sim._trace.node import Array
from tablab.sim._trace.primitives import TRACED

_Form = Callable[..., Any]

_FORMATS = ("csr", "csc", "coo", "dia", "lil", "bsr")
# A long row would make every row as long.
_MOST_PADDED_ENTRIES = 1 << 24


def square(t: Traced, duty: Any = 0.5) -> Any:
    return apply("where", t % (2 * np.pi) < 2 * np.pi * duty, 1.0, -1.0)


def sawtooth(t: Traced, width: object = 1.0) -> Any:
    phase, width = t % (2 * np.pi) / (2 * np.pi), traced(width)
    return 2 * apply("where", phase < width, phase / width, (1 - phase) / (1 - width)) - 1


@contextmanager
def patched_methods() -> Iterator[None]:
    with ExitStack() as undo:
        for owner, name, form in _methods():
            original = vars(owner).get(name)
            setattr(owner, name, _for_traced(getattr(owner, name), form))
            if original is None:
                undo.callback(delattr, owner, name)
            else:
                undo.callback(setattr, owner, name, original)
        yield


def _methods() -> Iterator[tuple[type, str, _Form]]:
    if interpolate := sys.modules.get("scipy.interpolate"):
        yield interpolate.interp1d, "__call__", _interp1d
        yield interpolate.PPoly, "__call__", _piecewise_polynomial
        yield interpolate.BSpline, "__call__", _b_spline
    if sparse := sys.modules.get("scipy.sparse"):
        for layout in _FORMATS:
            for kind, names in (("array", ()), ("matrix", ("__mul__",))):
                for name in ("__matmul__", "dot", *names):
                    yield getattr(sparse, f"{layout}_{kind}"), name, _sparse_product


def _for_traced(original: _Form, form: _Form) -> _Form:
    def call(self: Any, *args: Any, **options: Any) -> Any:
        if args and holds_traced(args[0]):
            return new_array(lift(form(self, traced(args[0]), *args[1:], **options)))
        return original(self, *args, **options)

    return call


def _evaluate(x: Traced, breaks: Array, coefficients: Array, widths: Array | None = None) -> Any:
    """A row of coefficients for each power, highest first, of the distance into each piece."""
    if coefficients.ndim != 2 or breaks[0] > breaks[-1]:
        raise refusal(
            "A model can call an interpolant of one quantity over rising points.",
            "Make an interpolant for each quantity.",
        )
    piece = searching.interval(TRACED, traced(breaks), x)
    start, total, *lower = (TRACED.gather(traced(row), piece) for row in (breaks, *coefficients))
    offset = x - start if widths is None else (x - start) / TRACED.gather(traced(widths), piece)
    for coefficient in lower:
        total = total * offset + coefficient
    return total


def _piecewise_polynomial(curve: Any, x: Traced, nu: int = 0, extrapolate: Any = None) -> Any:
    extrapolate = curve.extrapolate if extrapolate is None else extrapolate
    first, last = curve.x[0], curve.x[-1]
    if extrapolate == "periodic":
        x = first + (x - first) % (last - first)
    value = _evaluate(x, curve.x, curve.derivative(nu).c)
    return value if extrapolate else apply("where", (x < first) | (x > last), np.nan, value)


def _b_spline(curve: Any, x: Traced, *args: Any, **options: Any) -> Any:
    polynomial = sys.modules["scipy.interpolate"].PPoly
    pieces = polynomial.from_spline(curve)
    # The knots at each end that only pad the spline make pieces that it does not have.
    first, last = curve.k, len(curve.t) - curve.k - 1
    inner = polynomial(pieces.c[:, first:last], pieces.x[first : last + 1], curve.extrapolate)
    return _piecewise_polynomial(inner, x, *args, **options)


def _interp1d(curve: Any, x: Traced) -> Any:
    """Whatever its kind, it is at most cubic from a point to a midpoint, so four values fix it."""
    points = np.unique(curve.x).astype(np.float64)
    breaks = np.sort(np.concatenate([points, (points[1:] + points[:-1]) / 2]))
    span = points[-1] - points[0]
    breaks = np.concatenate([[points[0] - span], breaks, [points[-1] + span]])
    widths, shares = np.diff(breaks), np.array([0.1, 0.35, 0.65, 0.9, 0.5])
    places = breaks[:-1] + widths * shares[:, None]
    is_outside = (places < points[0]) | (places > points[-1])
    values = curve(places.clip(points[0], points[-1]) if curve.bounds_error else places)
    if values.shape != places.shape:
        return _evaluate(x, breaks, values)
    values = np.where(is_outside & bool(curve.bounds_error), np.nan, values)
    # Fitted around the middle value, a piece that is flat comes out exactly flat.
    coefficients = np.linalg.inv(np.vander(shares[:4])) @ (values[:4] - values[4])
    if (abs(np.polyval(coefficients, 0.5)) > 1e-9 * np.nanmax(abs(values))).any():
        raise refusal("A model can call an `interp1d` that is at most cubic.", 'Pass kind="cubic".')
    coefficients[-1] += values[4]
    value = _evaluate(x, breaks, coefficients, widths)
    return apply("where", x == points[-1], curve(points[-1]), value)


def _sparse_product(matrix: Any, x: Traced) -> Any:
    """Every row is padded to the longest, which makes the product a gather and a short sum."""
    matrix = matrix.tocsr()
    counts = np.diff(matrix.indptr)
    width = max(int(counts.max()), 1)
    if x.shape != matrix.shape[1:] or width * len(counts) > _MOST_PADDED_ENTRIES:
        raise refusal(
            f"A sparse matrix of shape {matrix.shape}, with up to {width} entries in a row, cannot "
            f"multiply an array of shape {x.shape} in a model.",
            "Multiply one vector at a time, or use `.toarray()`.",
        )
    is_entry = np.arange(width) < counts[:, None]
    # Padding reads a zero placed after the vector, since zero times a NaN would be NaN.
    columns, values = np.full(is_entry.shape, x.size), np.zeros(is_entry.shape, matrix.dtype)
    columns[is_entry], values[is_entry] = matrix.indices, matrix.data
    padded = build.concat([x.node, build.known([0.0])], 0)
    return (Traced(build.gather(padded, columns)) * values).sum(-1)
