"""Chooses the kernel for a matrix product or a convolution."""

from __future__ import annotations

from collections import deque
from functools import lru_cache
from math import prod
from operator import itemgetter

from tablab._engine import (
    product_forms,
    tuning,
)
from tablab._engine.dtypes import DType
from tablab._engine.factors import Placement, Side
from tablab._engine.layout import Shape, with_size
from tablab._engine.memo import memoize
from tablab._engine.product_forms import Product
from tablab._engine.sizes import untraced
from tablab._engine.subgroup_matrices import MatrixTile
from tablab._engine.tile_trials import AnyTile, all_tiles, is_sound

# Costs, in the time that one core takes for a multiply-add.
_KERNEL_COST = 1_500_000
_PARTIAL_SUM_COST = 90
# The k-steps that starting and ending a tile are worth.
_TILE_OVERHEAD = 32
_THREADS_TO_FILL_A_CORE = 256
# Sums run in order within a split, so their rounding error grows with its length.
_MAX_CHUNK = 16384
# After this many products that differ in one size, their tile's cost counts for less, and sizes
# are rounded further.
_DRIFTING_FROM, _USUAL_TILE_SHARE, _DRIFTING_BITS = 4, 0.6, 3


def contraction(
    name: str, a: Side, b: Side, shape: Shape, placement: Placement, may_round: bool
) -> Product:
    """The factors are of one floating type, and the result is float32."""
    batches, length, size = prod(a.batch.sizes), prod(a.inner.sizes), prod(shape)
    dtype = a.layout.dtype
    tile, chunk = tiling(dtype, dtype.is_half or may_round, batches, a.count, b.count, length)
    if tile is None:
        form = product_forms.thin(a, b, size, length)
    else:
        form = product_forms.tiled(a, b, placement, tile, chunk)
    return product_forms.product(name, a, b, shape, placement, form)


@untraced
def tiling(
    dtype: DType, may_round: bool, batches: int, rows: int, columns: int, length: int
) -> tuple[AnyTile | None, int]:
    """The tile, unless the kernel with none is faster, and how much of the sum a split takes."""
    tile, splits = _choose_tile(dtype, may_round, batches, *map(_rounded, (rows, columns, length)))
    if tile is None:
        return None, 0
    tiles = batches * -(-rows // tile.rows) * -(-columns // tile.columns)
    cost = tiles * tile.rows * tile.columns * (length + _TILE_OVERHEAD) / tile.rate
    thin_cost = product_forms.THIN_COST * batches * rows * columns * length
    if thin_cost < cost > _KERNEL_COST * tuning.current().cores:
        return None, 0
    return tile, -(-length // (splits * tile.depth)) * tile.depth


@lru_cache(1024)
def _rounded(size: int, bits: int = 5) -> int:
    """Up to whole tiles and to a few bits, so that a drifting size seldom needs a new choice."""
    unit = max(1 << size.bit_length() >> bits, 16)
    return -(-size // unit) * unit


@memoize
def _choose_tile(
    dtype: DType, may_round: bool, batches: int, rows: int, columns: int, length: int
) -> tuple[AnyTile | None, int]:
    """The tile, and the number of splits of the summed index, that should finish first."""
    sizes = rows, columns, length
    kin = [_earlier_choices(dtype, may_round, *with_size(sizes, dim, 0)) for dim in range(3)]
    # Where one size keeps changing, another tile's shader would cost far more than it saves.
    usual = {each[-1] for each in kin if len(each) >= _DRIFTING_FROM}
    if usual:
        rows, columns, length = (_rounded(size, _DRIFTING_BITS) for size in sizes)
    options = _options(dtype, may_round, batches, rows, columns, length)
    ranked = sorted(options, key=lambda x: x[0] * (_USUAL_TILE_SHARE if x[1] in usual else 1))
    for _, tile, splits in ranked:
        if is_sound(tile):
            for each in kin:
                each.append(tile)
            return tile, splits
    return None, 0


@memoize
def _options(
    dtype: DType, may_round: bool, batches: int, rows: int, columns: int, length: int
) -> list[tuple[float, AnyTile, int]]:
    """Each tile's least cost, and the splits that give it."""
    machine = tuning.current()
    options: list[tuple[float, AnyTile, int]] = []
    for tile in all_tiles() if may_round else machine.tiles:
        tiles = batches * -(-rows // tile.rows) * -(-columns // tile.columns)
        fewest = -(-length // _MAX_CHUNK)
        counts = {fewest, *(max(fewest, n * machine.cores // tiles) for n in (1, 2, 4, 8))}
        costs = []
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
            costs.append((cost, tile, splits))
        options.append(min(costs, key=itemgetter(0)))
    return options


@memoize
def _earlier_choices(dtype: DType, may_round: bool, *sizes: int) -> deque[AnyTile]:
    return deque(maxlen=_DRIFTING_FROM)
