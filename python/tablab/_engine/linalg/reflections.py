"""The QR factorization by Householder's reflections, with LAPACK's signs."""

from __future__ import annotations

from tablab import _gpu
from tablab._engine import elementwise, tape, tuning, views
from tablab._engine.array import Array
from tablab._engine.elementwise import apply
from tablab._engine.layout import Layout
from tablab._engine.linalg import matrices
from tablab._engine.linalg.matrices import block, new, one_entry, where
from tablab._engine.linalg.triangular import solve_triangular
from tablab._engine.matmul import matmul
from tablab._engine.memo import memoize
from tablab._engine.reduction import reduce
from tablab._engine.steps import RoutineStep
from tablab._engine.views import transposed

_NARROWEST_PANEL, _USUAL_PANEL, _WIDEST_PANEL = 2, 16, 32
# A wider panel saves dispatches, but every one of its columns takes longer by its height.
_ROWS_OF_A_WIDE_PANEL = 128
# One workgroup takes a panel. Columns too tall for that are reflected singly, by the whole GPU.
_MOST_PANEL_ELEMENTS = 1 << 16
_REFLECTORS_AT_ONCE = 128
# Columns are scaled to about 1. Below this, a sum of squares may have lost terms to underflow.
_NEGLIGIBLE = 1e-28
_ALL = slice(None)


@one_entry
def reflectors(a: Array) -> list[Array]:
    """R with the reflectors below it, and their weights, as LAPACK's geqrf gives them."""
    scales = matrices.magnitude(a, (a.layout.ndim - 2,))
    space = matrices.Workspace(apply("div", a, scales))
    work = space.matrix
    width = _WIDEST_PANEL if space.rows <= _ROWS_OF_A_WIDE_PANEL else _USUAL_PANEL
    width = min(_MOST_PANEL_ELEMENTS // tuning.power_of_two_above(space.rows), width)

    def weights(first: int, last: int) -> Array:
        return views.narrow(space.notes, a.layout.ndim - 2, first, last - first)

    def panel(first: int, last: int) -> None:
        if width < _NARROWEST_PANEL:
            _reflect_column(
                block(work, slice(first, None), slice(first, last)), weights(first, last)
            )
        else:
            tape.record(_panel(space.whole.layout, first, last), space.whole)

    def update(first: int, middle: int, last: int) -> None:
        below = slice(first, None)
        vectors = block(work, below, slice(first, middle))
        _reflect(vectors, weights(first, middle), block(work, below, slice(middle, last)), True)

    space.factor(max(width, 1), panel, update)
    is_reflector = apply("gt", matrices.depths(a.layout.shape), 0)
    packed = where(is_reflector, work, apply("mul", work, scales))
    return [packed, elementwise.copy(space.notes, new(space.notes.layout.shape))]


@one_entry
def orthogonal_factor(packed: Array, weights: Array, *, columns: int) -> Array:
    """The first columns of Q, from what `reflectors` gives."""
    q = matrices.identity((*packed.layout.shape[:-1], columns))
    for first, vectors, their_weights in reversed(_groups(packed, weights)):
        _reflect(vectors, their_weights, block(q, slice(first, None), slice(first, None)), False)
    return q


@one_entry
def qr(a: Array, *, complete: bool = False) -> list[Array]:
    """Q and R."""
    rows = a.layout.shape[-2]
    inner = rows if complete else min(a.layout.shape[-2:])
    packed, weights = reflectors(a)
    q = orthogonal_factor(packed, weights, columns=inner)
    return [q, upper_triangle(block(packed, slice(inner), _ALL))]


def upper_triangle(a: Array) -> Array:
    return where(apply("gt", matrices.depths(a.layout.shape), 0), 0.0, a)


def _groups(packed: Array, weights: Array) -> list[tuple[int, Array, Array]]:
    last, count = weights.layout.ndim - 1, weights.layout.shape[-1]
    groups = []
    for first in range(0, count, _REFLECTORS_AT_ONCE):
        length = min(_REFLECTORS_AT_ONCE, count - first)
        vectors = block(packed, slice(first, None), slice(first, first + length))
        groups.append((first, vectors, views.narrow(weights, last, first, length)))
    return groups


def _reflect(vectors: Array, weights: Array, target: Array, transpose: bool) -> None:
    """Multiplies `target` by the reflections' product, or by its transpose.

    The product is I - V (I + W U)^-1 W V^T, where U is V^T V above its diagonal.
    """
    # Stored by columns, as the workspace is.
    rows, weights = transposed(vectors), matrices.as_column(weights)
    depths = matrices.depths(rows.layout.shape)
    rows = where(apply("lt", depths, 0), rows, apply("eq", depths, 0))
    amounts = apply("mul", matmul(rows, target), weights)
    if weights.layout.shape[-2] > 1:
        overlaps = apply("mul", matmul(rows, transposed(rows)), weights)
        amounts = solve_triangular(overlaps, amounts, upper=not transpose, unit=True)
    matrices.subtract_product(target, transposed(rows), amounts)


def _reflect_column(column: Array, weight: Array) -> None:
    """The step of householder.wgsl, in whole-array ops."""
    corner, below = block(column, slice(1), _ALL), block(column, slice(1, None), _ALL)
    tail = reduce("add", apply("square", below), (column.layout.ndim - 2,), keep=True)
    is_done = apply("le", tail, _NEGLIGIBLE)
    length = apply("sqrt", apply("add", tail, apply("square", corner)))
    diagonal = where(is_done, corner, apply("copysign", length, apply("neg", corner)))
    gap = apply("sub", corner, diagonal)
    elementwise.update("mul", below, where(is_done, 0.0, apply("reciprocal", gap)))
    ratio = apply("div", gap, apply("neg", diagonal))
    elementwise.assign(matrices.as_column(weight), where(is_done, 0.0, ratio))
    elementwise.assign(corner, diagonal)


@memoize
def _panel(whole: Layout, first: int, last: int) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    width = tuning.power_of_two_above(last - first)
    depth = min(tuning.power_of_two_above(-(-(whole.shape[-1] - first) // 8)), threads // width)
    constants = {"negligible": _NEGLIGIBLE}
    return matrices.workspace_step(
        "householder", whole, "f32", range(first, last), width * depth, constants, depth=depth
    )
