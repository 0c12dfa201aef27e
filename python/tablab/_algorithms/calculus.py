"""Finite differences and the trapezoid rule."""

from __future__ import annotations

from tablab._algorithms.primitives import A, Primitives, along
from tablab._engine.layout import with_size


def diff(
    ops: Primitives[A],
    a: A,
    axis: int,
    order: int = 1,
    prepend: A | None = None,
    append: A | None = None,
) -> A:
    """An end with no dimensions stands for one slice. Of order 0, the result is `a` itself."""
    if order < 0:
        raise ops.error(f"order must be non-negative but got {order}")
    if order and (prepend is not None or append is not None):
        edge = with_size(a.shape, axis, 1)
        parts = [part for part in (prepend, a, append) if part is not None]
        a = ops.concat([part if part.ndim else ops.broadcast(part, edge) for part in parts], axis)
    for _ in range(min(order, a.shape[axis])):
        before, after = _neighbours(ops, a, axis)
        a = after != before if ops.is_bool(a) else after - before
    return a


def doubled_areas(ops: Primitives[A], y: A, x: A | None, step: A | complex, axis: int) -> A:
    """Twice each trapezoid's area. The samples are at `x`, or else `step` apart."""
    if x is not None:
        x = along(x, axis, y.ndim) if x.ndim == 1 else x
        step = diff(ops, x, axis + x.ndim - y.ndim)
    left, right = _neighbours(ops, y, axis)
    return (left + right) * step


def gradient(ops: Primitives[A], a: A, spacing: A | float, axis: int, edge_order: int) -> A:
    """The slope of the parabola through each point and its two neighbours.

    `spacing` is the step between points, or a vector of their coordinates.
    """
    size = a.shape[axis]
    if edge_order not in (1, 2):
        raise ops.error("gradient only supports edge_order=1 and edge_order=2.")
    if size <= edge_order:
        raise ops.error("gradient expected each dimension size to be at least edge_order+1")
    gaps = None
    if not isinstance(spacing, (int, float)) and spacing.ndim:
        if tuple(spacing.shape) != (size,):
            raise ops.error("gradient expected one coordinate for each point")
        gaps = along(diff(ops, spacing, 0), axis, a.ndim)

    def rises(start: int, count: int, reach: int) -> A:
        return ops.narrow(a, axis, start + reach, count) - ops.narrow(a, axis, start, count)

    def gap(start: int, count: int) -> A | float:
        return spacing if gaps is None else ops.narrow(gaps, axis, start, count)

    def chords(start: int, count: int = 1) -> A:
        return rises(start, count, 1) / gap(start, count)

    def bends(start: int, count: int = 1) -> A:
        span = gap(start, count) + gap(start + 1, count)
        return (chords(start + 1, count) - chords(start, count)) / span

    first, last, inner = chords(0), chords(size - 2), size - 2
    if edge_order == 2:
        first, last = first - bends(0) * gap(0, 1), last + bends(size - 3) * gap(size - 2, 1)
    if gaps is None:
        middle = rises(0, inner, 2) / (spacing * 2)
    else:
        middle = chords(0, inner) + bends(0, inner) * gap(0, inner)
    return ops.concat([first, middle, last], axis)


def _neighbours(ops: Primitives[A], a: A, axis: int) -> tuple[A, A]:
    """All but the last, and all but the first."""
    count = max(a.shape[axis] - 1, 0)
    return ops.narrow(a, axis, 0, count), ops.narrow(a, axis, a.shape[axis] - count, count)
