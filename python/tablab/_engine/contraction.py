"""Chooses the kernel for a matrix product or a convolution."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from functools import partial
from math import prod

import numpy as np

from tablab._engine import (
    dtypes,
    elementwise,
    product_forms,
    self_check,
    subgroup_matrices,
    tape,
    transfer,
    tuning,
    views,
)
from tablab._engine.array import Array
from tablab._engine.dtypes import DType
from tablab._engine.factors import Placement, Side, pattern
from tablab._engine.layout import Layout, Shape, dense
from tablab._engine.memo import memoize
from tablab._engine.product_forms import Product
from tablab._engine.subgroup_matrices import MatrixTile
from tablab._engine.tuning import Tile

AnyTile = Tile | MatrixTile

# Costs, in the time that one core takes for a multiply-add.
_KERNEL_COST = 1_500_000
_PARTIAL_SUM_COST = 90
# The k-steps that starting and ending a tile are worth.
_TILE_OVERHEAD = 32
_THREADS_TO_FILL_A_CORE = 256
# Sums run in order within a split, so their rounding error grows with its length.
_MAX_CHUNK = 16384
# After this many products that differ in one size, their tile's cost counts for less.
_DRIFTING_FROM, _USUAL_TILE_SHARE = 4, 0.6


def contraction(
    name: str, a: Side, b: Side, shape: Shape, placement: Placement, may_round: bool
) -> Product:
    """The factors are of one floating type, and the result is float32."""
    batches, length, size = prod(a.batch.sizes), prod(a.inner.sizes), prod(shape)
    dtype, cores = a.layout.dtype, tuning.current().cores
    # Tiles are multiples of 16, so these sizes choose as the true ones would.
    rounded = [-(-each // 16) * 16 for each in (a.count, b.count, length)]
    tile, chunk = _choose_tile(dtype, dtype.is_half or may_round, batches, *rounded)
    if tile is not None:
        tiles = batches * -(-a.count // tile.rows) * -(-b.count // tile.columns)
        cost = tiles * tile.rows * tile.columns * (length + _TILE_OVERHEAD) / tile.rate
        if not product_forms.THIN_COST * size * length < cost > _KERNEL_COST * cores:
            form = product_forms.tiled(a, b, placement, tile, chunk)
            return product_forms.product(name, a, b, shape, placement, form)
    return product_forms.product(
        name, a, b, shape, placement, product_forms.thin(a, b, size, length)
    )


def is_sound(tile: AnyTile) -> bool:
    return self_check.passes(tile.name, partial(_try_tile, tile))


def trial_product(tile: AnyTile, rows: int, columns: int, length: int) -> Callable[[], Array]:
    """A product of ones, as a linear layer makes it. Sizes that four divides share its shader."""
    dtype = dtypes.float16 if isinstance(tile, MatrixTile) else dtypes.float32
    a, b = (elementwise.full(dense((n, length), dtype, True), 1.0) for n in (rows, columns))
    tape.flush()
    return partial(_multiplier(tile, a.layout, b.layout), a, b)


def _multiplier(tile: AnyTile, a: Layout, b: Layout) -> Product:
    """For `a` times the transpose of `b`, with this tile."""
    (rows, length), columns, whole = a.shape, b.shape[0], pattern([1], [0])
    left, right = (
        Side(x, whole, pattern(x.shape[:1], x.strides[:1]), pattern([length], x.strides[1:]))
        for x in (a, b)
    )
    placement = whole, pattern([rows], [columns]), pattern([columns], [1])
    form = product_forms.tiled(left, right, placement, tile, -(-length // tile.depth) * tile.depth)
    return product_forms.product("self_check", left, right, (rows, columns), placement, form)


def _try_tile(tile: AnyTile) -> bool:
    """Whole numbers times powers of two have exact sums. The first row needs subnormal float16."""
    numbers = (np.arange(136 * 256).reshape(136, 256) ** 2 % 7 - 3).astype(np.float32)
    numbers[0] *= 2.0**-22
    numbers[1, 0] = np.inf
    if isinstance(tile, MatrixTile):
        across = transfer.from_values(numbers.T.copy(), dtypes.bfloat16, True)
        factors = [transfer.from_values(numbers, dtypes.float16, True), views.transposed(across)]
    else:
        factors = [transfer.from_values(numbers, dtypes.float32, True)]
    results = [_multiplier(tile, x.layout, x.layout)(x, x) for x in factors]
    with np.errstate(invalid="ignore"):
        expected = numbers @ numbers.T
    return all(np.array_equal(elementwise.values(x), expected, equal_nan=True) for x in results)


@memoize
def _choose_tile(
    dtype: DType, may_round: bool, batches: int, rows: int, columns: int, length: int
) -> tuple[AnyTile | None, int]:
    """The tile, and the share of the summed index for each workgroup, that should finish first."""
    machine = tuning.current()
    options: list[tuple[float, AnyTile, int]] = []
    for tile in (*machine.tiles, *(subgroup_matrices.tiles() if may_round else ())):
        tiles = batches * -(-rows // tile.rows) * -(-columns // tile.columns)
        fewest = -(-length // _MAX_CHUNK)
        counts = {fewest, *(max(fewest, n * machine.cores // tiles) for n in (1, 2, 4, 8))}
        for splits in counts:
            chunk = -(-length // (splits * tile.depth)) * tile.depth
            rounds = -(-tiles * -(-length // chunk) // machine.cores)
            rounds = max(rounds, _THREADS_TO_FILL_A_CORE // tile.threads)
            cost = rounds * tile.rows * tile.columns * (chunk + _TILE_OVERHEAD) / tile.rate
            if splits > 1:
                partial_sums = splits * batches * rows * columns
                cost += _KERNEL_COST + _PARTIAL_SUM_COST * partial_sums / machine.cores
            if isinstance(tile, MatrixTile) and tile.scales(dtype):
                cost += 2 * _KERNEL_COST
            options.append((cost, tile, chunk))
    # Where one size keeps changing, another tile's shader would cost far more than it saves.
    kin = [
        _earlier_choices(dtype, may_round, *sizes)
        for sizes in ((0, columns, length), (rows, 0, length), (rows, columns, 0))
    ]
    usual = {each[-1] for each in kin if len(each) >= _DRIFTING_FROM}
    options.sort(key=lambda each: each[0] * (_USUAL_TILE_SHARE if each[1] in usual else 1))
    for _, tile, chunk in options:
        if is_sound(tile):
            for each in kin:
                each.append(tile)
            return tile, chunk
    return None, 0


@memoize
def _earlier_choices(dtype: DType, may_round: bool, *sizes: int) -> deque[AnyTile]:
    return deque(maxlen=_DRIFTING_FROM)
