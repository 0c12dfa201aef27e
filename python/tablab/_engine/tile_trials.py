"""Products with a given tile, for the self-check and for timing."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from tablab import _gpu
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
from tablab._engine.dtypes import Values
from tablab._engine.factors import Side, pattern
from tablab._engine.layout import Layout, dense
from tablab._engine.product_forms import Product
from tablab._engine.subgroup_matrices import MatrixTile
from tablab._engine.tuning import Tile

AnyTile = Tile | MatrixTile


def all_tiles() -> list[AnyTile]:
    return [*tuning.current().tiles, *subgroup_matrices.tiles()]


def is_sound(tile: AnyTile) -> bool:
    return self_check.passes(tile.name, partial(_try, tile))


def shaders_for(tile: AnyTile) -> list[_gpu.Shader]:
    return tape.rehearse(_start(tile))


def compile_ahead(tile: AnyTile) -> None:
    for shader in shaders_for(tile):
        _gpu.get_device().pipelines.prepare(shader)


def _start(tile: AnyTile, scale: int = 1) -> Callable[[], list[Array]]:
    """Uploads the trial's factors. The result queues their products."""
    numbers = scale * _numbers_and_products()[0]
    if isinstance(tile, MatrixTile):
        across = transfer.from_values(numbers.T.copy(), dtypes.bfloat16, True)
        factors = [transfer.from_values(numbers, dtypes.float16, True), views.transposed(across)]
    else:
        factors = [transfer.from_values(numbers, dtypes.float32, True)]
    return lambda: [_multiplier(tile, x.layout, x.layout)(x, x) for x in factors]


def product_of_ones(tile: AnyTile, rows: int, columns: int, length: int) -> Callable[[], Array]:
    """For sizes that 32 divides, it has the shader of the tile's trial."""
    dtype = dtypes.float16 if isinstance(tile, MatrixTile) else dtypes.float32
    a, b = (elementwise.full(dense((n, length), dtype, True), 1.0) for n in (rows, columns))
    tape.flush()
    return partial(_multiplier(tile, a.layout, b.layout), a, b)


def _try(tile: AnyTile) -> bool:
    """A program that needs a second tile is likely to need more, so then all are tried.

    Each trial waits for the program's own shaders, which would otherwise compile side by side.
    """
    kin = [each for each in all_tiles() if type(each) is type(tile)]
    untried = [each for each in kin if each.name not in self_check.findings()]
    if len(untried) < len(kin):
        for each in untried:
            compile_ahead(each)
        for each in untried:
            if each != tile:
                self_check.passes(each.name, partial(_is_right, each))
    return _is_right(tile)


def _is_right(tile: AnyTile) -> bool:
    # A buffer that is used again must not already hold the right answer.
    scale = 1 + len(self_check.findings()) % 16
    results, expected = _start(tile, scale)(), scale**2 * _numbers_and_products()[1]
    return all(np.array_equal(elementwise.values(x), expected, equal_nan=True) for x in results)


@cache
def _numbers_and_products() -> tuple[Values, Values]:
    """Whole numbers times powers of two have exact sums. The first row needs subnormal float16."""
    numbers = (np.arange(136 * 256).reshape(136, 256) ** 2 % 7 - 3).astype(np.float32)
    numbers[0] *= 2.0**-22
    numbers[1, 0] = np.inf
    with np.errstate(invalid="ignore"):
        return numbers, numbers @ numbers.T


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
