"""The routines that also take complex64, as real matrices of twice the size.

Each element p + qi becomes the block [[p, -q], [q, p]], which keeps sums, products and triangles,
and gives each eigenvalue and singular value twice.
"""

from __future__ import annotations

from tablab._engine import elementwise, transfer, views
from tablab._engine.array import Array
from tablab._engine.dtypes import complex64
from tablab._engine.elementwise import apply
from tablab._engine.linalg import elimination, matrices, spectral, triangular


def solve(a: Array, b: Array) -> list[Array]:
    if not a.layout.dtype.is_complex:
        return elimination.solve(a, b)
    x, status = elimination.solve(_as_blocks(a), _as_row_pairs(b))
    return [_from_row_pairs(x), _halved(status)]


def solve_triangular(a: Array, b: Array, *, upper: bool, unit: bool = False) -> Array:
    if not a.layout.dtype.is_complex:
        return triangular.solve_triangular(a, b, upper=upper, unit=unit)
    if not unit:
        # A block on the diagonal is itself triangular only if its element is real.
        pivots = matrices.as_column(matrices.diagonal(a))
        a, b = apply("div", a, pivots), apply("div", b, pivots)
    blocks = _as_blocks(a, real_diagonal=True)
    x = triangular.solve_triangular(blocks, _as_row_pairs(b), upper=upper, unit=True)
    return _from_row_pairs(x)


def cholesky(a: Array) -> list[Array]:
    if not a.layout.dtype.is_complex:
        return triangular.cholesky(a)
    blocks, status = triangular.cholesky(_as_blocks(a, real_diagonal=True))
    lower = _from_row_pairs(_every_other(blocks))
    elementwise.assign(matrices.diagonal(views.parts(lower)[1]), 0)
    return [lower, _halved(status)]


def eigvalsh(a: Array, *, upper: bool = False) -> Array:
    if not a.layout.dtype.is_complex:
        return spectral.eigvalsh(a, upper=upper)
    values = spectral.eigvalsh(_as_blocks(a, real_diagonal=True), upper=upper)
    return elementwise.clone(_every_other(values))


def svdvals(a: Array) -> Array:
    if not a.layout.dtype.is_complex:
        return spectral.svdvals(a)
    return elementwise.clone(_every_other(spectral.svdvals(_as_blocks(a))))


def _as_blocks(a: Array, real_diagonal: bool = False) -> Array:
    *batch, rows, columns = a.layout.shape
    p, q = views.parts(a)
    if real_diagonal:
        q = matrices.where(apply("eq", matrices.depths((rows, columns)), 0), 0.0, q)
    blocks = transfer.empty(matrices.new((*batch, 2 * rows, 2 * columns)))
    for row, parts in enumerate([(p, apply("neg", q)), (q, p)]):
        strip = views.narrow(blocks, len(batch), row, rows, 2)
        for column, part in enumerate(parts):
            elementwise.assign(views.narrow(strip, len(batch) + 1, column, columns, 2), part)
    return blocks


def _as_row_pairs(b: Array) -> Array:
    """The first column of each block."""
    *batch, rows, columns = b.layout.shape
    return elementwise.reshape(views.transposed(views.as_pairs(b)), (*batch, 2 * rows, columns))


def _from_row_pairs(x: Array) -> Array:
    dim, rows = x.layout.ndim - 2, x.layout.shape[-2] // 2
    parts = [views.narrow(x, dim, first, rows, 2) for first in (0, 1)]
    return apply("complex", *parts, dtype=complex64)


def _every_other(a: Array) -> Array:
    return views.narrow(a, a.layout.ndim - 1, 0, a.layout.shape[-1] // 2, 2)


def _halved(status: Array) -> Array:
    return apply("floor_divide", apply("add", status, 1), 2)
