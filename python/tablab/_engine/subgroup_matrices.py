"""Products on the GPU's matrix units, where the adapter offers subgroup matrices.

Their factors are float16 on most GPUs. bfloat16, and float32 when the user allows TF32, are scaled
into its range row by row, which keeps all of their digits that count.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from tablab import _gpu
from tablab._engine import dtypes
from tablab._engine.dtypes import DType
from tablab._engine.factors import PlainSide, Side
from tablab._engine.layout import dense
from tablab._engine.memo import memoize
from tablab._engine.sources import Source, source
from tablab._engine.steps import RoutineStep

TEMPLATE = "engine/contract_matrices"
# The rows, columns and depth of a tile, its subgroups down and across, and its rate as in `Tile`.
# The float16 rates were measured on NVIDIA's. The float32 ones, for Apple's, are a guess.
SHAPES = {
    "f16": ((128, 128, 32, 2, 2, 5.0), (64, 128, 32, 2, 2, 3.0), (64, 64, 32, 2, 2, 2.4)),
    "f32": ((64, 64, 16, 2, 2, 1.2), (32, 32, 16, 2, 2, 0.9)),
}
# Scaled, the least number of each type that float16 holds with no loss but TF32's own rounding.
_EXACT_FROM = {dtypes.bfloat16: 2.0**-17, dtypes.float32: 2.0**-14}
_RANGE_THREADS = 128


class MatrixTile(NamedTuple):
    """A workgroup's share of a product. `team` threads make a subgroup."""

    rows: int
    columns: int
    depth: int
    down: int
    across: int
    rate: float
    component: str
    edge: int
    team: int

    @property
    def threads(self) -> int:
        return self.down * self.across * self.team

    @property
    def per_cell(self) -> int:
        return 8 if self.component == "f16" else 4

    @property
    def workgroup_bytes(self) -> int:
        slices = (self.rows + self.columns) * (self.depth // self.per_cell + 1) * 16
        return max(slices, self.down * self.edge * (self.columns + 4 * self.across) * 4)

    def scales(self, dtype: DType) -> bool:
        return self.component == "f16" and dtype is not dtypes.float16


class _SideConstants(NamedTuple):
    """A slice has `lines` of `cells`. A thread fetches some, and a subgroup has fragments."""

    name: str
    source: Source
    bounds: int
    tile: int
    along_k: bool
    lines: int
    cells: int
    fetches: int
    fragments: int

    @property
    def pitch(self) -> int:
        """The spare cell keeps neighbouring lines out of each other's memory banks."""
        return self.cells + 1

    def scale(self, fetch: int, half: str) -> str:
        return f"{self.name}_scale{fetch}" if self.along_k else f"{self.name}_{half}"


@memoize
def tiles() -> tuple[MatrixTile, ...]:
    """For the best square shape with float32 sums that the adapter lists, if any."""
    device = _gpu.get_device()
    adapter = device.adapter
    offered = [
        (shape.component, shape.rows)
        for shape in adapter.matrix_shapes
        if shape.result == "f32" and shape.rows == shape.columns == shape.depth
    ]
    for component, edge in (("f16", 16), ("f16", 8), ("f32", 16), ("f32", 8)):
        if (component, edge) in offered:
            found = [
                MatrixTile(*x, component, edge, adapter.subgroup_size) for x in SHAPES[component]
            ]
            return tuple(
                tile
                for tile in found
                if tile.workgroup_bytes <= adapter.limits["maxComputeWorkgroupStorageSize"]
                and tile.threads <= device.workgroup_size
                and tile.rows * tile.depth >= tile.per_cell * tile.threads
            )
    return ()


def constants(
    a: Side, b: Side, tile: MatrixTile
) -> tuple[tuple[Source, Source], dict[str, object]]:
    left = _side_constants("a", a, tile, tile.rows, tile.down)
    right = _side_constants("b", b, tile, tile.columns, tile.across)
    shared = {key: getattr(tile, key) for key in ("component", "edge", "team", "across")}
    return (left.source, right.source), {
        **shared,
        "sides": (left, right),
        "per": tile.per_cell,
        "scaled": tile.scales(a.layout.dtype),
    }


def _side_constants(
    name: str, side: Side, tile: MatrixTile, extent: int, parts: int
) -> _SideConstants:
    along_k, per = side.lies_along_k(), tile.per_cell
    longest = per if side.layout.dtype.is_half else 4
    run = next((run for run in (longest, 4) if side.has_runs(run, along_k)), 1)
    lines, cells = (extent, tile.depth // per) if along_k else (tile.depth, extent // per)
    return _SideConstants(
        name,
        source(name, side.layout, run),
        len(side.bounds),
        extent,
        along_k,
        lines,
        cells,
        fetches=lines * cells // tile.threads,
        fragments=extent // parts // tile.edge,
    )


def ranges_step(side: Side) -> RoutineStep:
    """Finds each row's scale, and how small a sum can be before it must be made exactly."""
    along_k = side.lies_along_k()
    own = source("a", side.layout, 4 if side.has_runs(4, along_k) else 1)
    size, length = prod(side.batch.sizes) * side.count, prod(side.inner.sizes)
    # Across k, a few neighbouring teams read whole sectors of memory between them.
    teams = 4 if along_k or own.run == 4 else 16
    lanes = _RANGE_THREADS // teams * (1 if along_k else 2)
    return RoutineStep(
        "ranges",
        "engine/contract_ranges",
        inputs={"a": (side.layout, own.element)},
        outputs={"out": (dense((size, 2), dtypes.float32, True), "vec2<f32>")},
        workgroups=-(-size // (teams * (1 if along_k else own.run))),
        constants={
            "sides": (PlainSide("a", own, len(side.bounds)),),
            "run": own.run,
            "along_k": along_k,
            "teams": teams,
            "lanes": lanes,
            "exact_from": _EXACT_FROM[side.layout.dtype],
        },
        parameters={**side.parameters("a"), "size": size, "length": length},
        patterns=side.patterns("a"),
        work=20 * size * length,
    )
