"""The LU factorization with row pivoting, and the systems and determinants that it gives."""

from __future__ import annotations

from math import prod

from tablab import _gpu
from tablab._engine import elementwise, indexing, tape, views
from tablab._engine.array import Array
from tablab._engine.dtypes import float32, int32
from tablab._engine.elementwise import apply
from tablab._engine.forms import Pattern
from tablab._engine.layout import Layout, broadcast_shapes, collapse
from tablab._engine.linalg import matrices
from tablab._engine.linalg.matrices import block, new, one_entry
from tablab._engine.linalg.triangular import solve_triangular
from tablab._engine.memo import memoize
from tablab._engine.reduction import reduce
from tablab._engine.steps import RoutineStep

_WIDEST_PANEL = 32
_ROWS_ABREAST = 8
# One workgroup takes a panel, so a tall one must be narrow to end soon.
_MOST_PANEL_ELEMENTS = 1 << 19


@one_entry
def lu(a: Array, *, pivot: bool = True) -> list[Array]:
    """The packed factors, the row swaps counted from 1, and the place of the first zero pivot."""
    packed, swaps, status = _factor(a, pivot)
    return [elementwise.copy(packed, new(a.layout.shape, a.layout.dtype)), swaps, status]


@one_entry
def solve(a: Array, b: Array) -> list[Array]:
    """x with a @ x = b, and the status. A singular system gives infinities or NaN."""
    packed, swaps, status = _factor(a, True)
    rows = _reordered(b, row_order(swaps, a.layout.shape[-1]))
    halfway = solve_triangular(packed, rows, upper=False, unit=True)
    return [solve_triangular(packed, halfway, upper=True), status]


@one_entry
def determinant(a: Array) -> list[Array]:
    """The determinant, its sign, and the logarithm of its size."""
    packed, swaps, _ = _factor(a, True)
    pivots = matrices.diagonal(packed)
    if not a.layout.dtype.is_complex:
        return tape.record_routine(_determinant(pivots.layout, swaps.layout), pivots, swaps)
    sizes = matrices.sizes(pivots)
    *signed, logarithm = tape.record_routine(_determinant(sizes.layout, swaps.layout), sizes, swaps)
    phase = apply("sign", reduce("mul", apply("sign", pivots), (pivots.layout.ndim - 1,)))
    return [*[apply("mul", phase, each) for each in signed], logarithm]


def row_order(swaps: Array, rows: int) -> Array:
    """Which original row each row of the factors came from, as int32."""
    swaps = elementwise.contiguous(swaps)
    return tape.record(_row_order(swaps.layout, rows), swaps)


def _factor(a: Array, pivot: bool) -> tuple[Array, Array, Array]:
    space = matrices.Workspace(a)
    work = space.matrix

    def panel(first: int, last: int) -> None:
        tape.record(_panel(space.whole.layout, first, last, pivot), space.whole)
        if pivot and last - first < space.columns:
            tape.record(_swaps(space.whole.layout, first, last), space.whole)

    def update(first: int, middle: int, last: int) -> None:
        done, rest, below = slice(first, middle), slice(middle, last), slice(middle, None)
        beside = block(work, done, rest)
        solved = solve_triangular(block(work, done, done), beside, upper=False, unit=True)
        elementwise.assign(beside, solved)
        if middle < space.rows:
            matrices.subtract_product(block(work, below, rest), block(work, below, done), solved)

    space.factor(max(1, min(_MOST_PANEL_ELEMENTS // space.rows, _WIDEST_PANEL)), panel, update)
    notes = matrices.real_part(space.notes)
    shape = notes.layout.shape
    swaps = views.reinterpret(notes, int32, shape, notes.layout.strides, notes.offset)
    status = matrices.first_true(apply("eq", matrices.diagonal(work), 0.0))
    return work, elementwise.copy(swaps, new(shape, int32)), status


def _reordered(b: Array, order: Array) -> Array:
    batch = broadcast_shapes(b.layout.shape[:-2], order.layout.shape[:-1])
    b = views.expand(b, (*batch, *b.layout.shape[-2:]))
    rows = views.expand(matrices.as_column(order), b.layout.shape)
    return indexing.take(b, indexing.along(b.layout, len(batch), rows)._replace(trusted=True))


@memoize
def _panel(whole: Layout, first: int, last: int, pivot: bool) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    rows = whole.shape[-1]
    lanes = next((each for each in (4, 16, 64) if rows <= 2 * each), threads)
    constants = {"lanes": lanes, "abreast": _ROWS_ABREAST if rows > 2 * lanes else 1}
    return matrices.workspace_step(
        "lu", whole, "Bits", range(first, last), lanes, constants, pivots=pivot
    )


@memoize
def _swaps(whole: Layout, first: int, last: int) -> RoutineStep:
    columns = whole.shape[-2] - 1
    return matrices.workspace_step("swap_rows", whole, "Bits", range(first, last), columns, {})


@memoize
def _row_order(swaps: Layout, rows: int) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    count = prod(swaps.shape[:-1])
    return RoutineStep(
        "row_order",
        "linalg/row_order",
        inputs={"swaps": (swaps, "u32")},
        outputs={"order": (new((*swaps.shape[:-1], rows), int32), "u32")},
        workgroups=-(-count // threads),
        constants={"threads": threads},
        parameters={"matrices": count, "rows": rows, "count": swaps.shape[-1]},
    )


@memoize
def _determinant(pivots: Layout, swaps: Layout) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    result = new(pivots.shape[:-1], float32)
    return RoutineStep(
        "determinant",
        "linalg/determinant",
        inputs={"pivots": (pivots, "f32"), "swaps": (swaps, "u32")},
        outputs=dict.fromkeys(("value", "signs", "logarithm"), (result, "f32")),
        workgroups=-(-result.size // threads),
        constants={"threads": threads},
        parameters={"matrices": result.size, "size": pivots.shape[-1], "step": pivots.strides[-1]},
        patterns={"batch": Pattern(*collapse(result.shape, pivots.strides[:-1]))},
    )
