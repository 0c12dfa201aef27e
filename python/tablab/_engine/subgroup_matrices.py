"""Products on the GPU's matrix units, where the adapter offers subgroup matrices.

Their factors are float16 on most GPUs. bfloat16, and float32 when the user allows TF32, are scaled
into its range row by row, which keeps all of their digits that count.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from tablab import _gpu
from tablab._engine import dtypes, tuning
from tablab._engine.dtypes import DType
from tablab._engine.factors import PlainSide, Side
from tablab._engine.layout import dense
from tablab._engine.memo import memoize
from tablab._engine.sources import Source, source
from tablab._engine.steps import RoutineStep

TEMPLATE = "engine/contract_matrices"
# The rows, columns and depth of a tile, its subgroups down and across, and its rate as in `Tile`.
# The rates serve until they are measured.
SHAPES = {
    "f16": ((128, 128, 32, 2, 2, 5.0), (64, 128, 32, 2, 2, 3.0), (64, 64, 32, 2, 2, 2.4)),
    "f32": ((64, 64, 16, 2, 2, 1.2), (32, 32, 16, 2, 2, 0.9)),
}
# Scaled, the least number of each type that float16 holds with no loss but TF32's own rounding.
EXACT_FROM = {dtypes.bfloat16: 2.0**-17, dtypes.float32: 2.0**-14}
# A factor is worth copying into cells if it meets this many rows of the other.
_PACKED_FROM = 256
_MANY_TEAMS = 1024


class Unit(NamedTuple):
    """The adapter's square matrices, with float32 sums. `team` threads make a subgroup."""

    component: str
    edge: int
    team: int


class MatrixTile(NamedTuple):
    """A workgroup's share of a product."""

    rows: int
    columns: int
    depth: int
    down: int
    across: int
    rate: float
    unit: Unit

    @property
    def name(self) -> str:
        return f"subgroup matrix tile {self.rows}x{self.columns}"

    @property
    def threads(self) -> int:
        return self.down * self.across * self.unit.team

    @property
    def per_cell(self) -> int:
        return 8 if self.unit.component == "f16" else 4

    @property
    def boards(self) -> int:
        return max(self.down + self.across, self.down * self.across)

    @property
    def board_cells(self) -> int:
        """A board holds a subgroup's part of a slice, either way round, or a row of its sums."""
        longest, per = max(self.rows // self.down, self.columns // self.across), self.per_cell
        part = longest * self.depth // per + max(longest, self.depth)
        return max(part, self.unit.edge * (self.columns // self.across // 4 + 1))

    @property
    def workgroup_bytes(self) -> int:
        return 16 * self.boards * self.board_cells

    def scales(self, dtype: DType) -> bool:
        return self.unit.component == "f16" and dtype is not dtypes.float16


class _SideConstants(NamedTuple):
    """A slice has `lines` of `cells`. A thread fetches some, and a subgroup has fragments."""

    name: str
    source: Source
    bounds: int
    tile: int
    along_k: bool
    packed: bool
    lines: int
    cells: int
    fetches: int
    parts: int
    fragments: int

    @property
    def pitch(self) -> int:
        """The spare cell keeps neighbouring lines out of each other's memory banks."""
        return (self.cells if self.along_k else self.cells // self.parts) + 1

    def place(self, line: str) -> tuple[str, str]:
        """The board, counted from the side's first, and the place on it of this thread's cell."""
        cell, pitch = f"{self.name}_cell", self.pitch
        if self.along_k:
            each = self.lines // self.parts
            return f"{line} / {each}u", f"{line} % {each}u * {pitch}u + {cell}"
        return f"{cell} / {pitch - 1}u", f"{line} * {pitch}u + {cell} % {pitch - 1}u"

    def scale(self, fetch: int, half: str) -> str:
        return f"{self.name}_scale{fetch}" if self.along_k else f"{self.name}_{half}"


@memoize
def unit() -> Unit | None:
    """The best square shape with float32 sums that the adapter lists, if any."""
    adapter = _gpu.get_device().adapter
    offered = [
        (shape.component, shape.rows)
        for shape in adapter.matrix_shapes
        if shape.result == "f32" and shape.rows == shape.columns == shape.depth
    ]
    for component, edge in (("f16", 16), ("f16", 8), ("f32", 16), ("f32", 8)):
        if (component, edge) in offered:
            return Unit(component, edge, adapter.subgroup_size)
    return None


@memoize
def tiles() -> tuple[MatrixTile, ...]:
    device, offered = _gpu.get_device(), unit()
    found = [MatrixTile(*shape, offered) for shape in SHAPES[offered.component]] if offered else []
    return tuple(
        tile._replace(rate=tuning.measured().get(tile.name, tile.rate))
        for tile in found
        if tile.workgroup_bytes <= device.adapter.limits["maxComputeWorkgroupStorageSize"]
        and tile.threads <= device.workgroup_size
        and tile.rows * tile.depth >= tile.per_cell * tile.threads
        and tile.columns // tile.across <= 4 * tile.unit.team
    )


def constants(
    a: Side, b: Side, tile: MatrixTile
) -> tuple[tuple[Source, Source], dict[str, object]]:
    left = _side_constants("a", a, tile, tile.rows, tile.down, _is_packed(a, b, tile))
    right = _side_constants("b", b, tile, tile.columns, tile.across, _is_packed(b, a, tile))
    shared = {key: getattr(tile, key) for key in ("down", "across", "boards", "board_cells")}
    return (left.source, right.source), {
        **shared,
        **tile.unit._asdict(),
        "sides": (left, right),
        "per": tile.per_cell,
        "scaled": tile.scales(a.layout.dtype),
    }


def _side_constants(
    name: str, side: Side, tile: MatrixTile, extent: int, parts: int, packed: bool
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
        packed,
        lines,
        cells,
        fetches=lines * cells // tile.threads,
        parts=parts,
        fragments=extent // parts // tile.unit.edge,
    )


def preparations(a: Side, b: Side, tile: MatrixTile) -> list[RoutineStep | None]:
    """For each factor, the step whose outputs the product also reads, if there is one."""
    scaled = tile.scales(a.layout.dtype)
    return [
        _preparation(side, scaled, packs) if scaled or packs else None
        for side, packs in ((a, _is_packed(a, b, tile)), (b, _is_packed(b, a, tile)))
    ]


def _is_packed(side: Side, other: Side, tile: MatrixTile) -> bool:
    """Converting or gathering inside the product would be done again for each tile."""
    is_ready = side.layout.dtype is dtypes.float16 and side.has_runs(4, side.lies_along_k())
    size = prod(side.batch.sizes) * (side.count + 8) * (prod(side.inner.sizes) + 8)
    return (
        tile.unit.component == "f16"
        and not (is_ready or side.bounds)
        and other.count >= _PACKED_FROM
        and 2 * size <= _gpu.get_device().max_buffer_bytes
    )


def _preparation(side: Side, scaled: bool, packs: bool) -> RoutineStep:
    along_k, limits = side.lies_along_k(), _gpu.get_device().adapter.limits
    own = source("a", side.layout, 4 if side.has_runs(4, along_k) else 1)
    batches, count, length = prod(side.batch.sizes), side.count, prod(side.inner.sizes)
    in_batch, padded = (count, -(-length // 8) * 8) if along_k else (-(-count // 8) * 2, length)
    # Across k, neighbouring teams read whole sectors of memory between them, or whole lines.
    teams = 4 if along_k or batches * in_batch < _MANY_TEAMS else 16
    # There a workgroup has whole columns to itself, so it needs many threads to hide latency.
    most = min(
        limits["maxComputeInvocationsPerWorkgroup"], limits["maxComputeWorkgroupSizeX"], 1024
    )
    threads = 128 if along_k else 1 << (most.bit_length() - 1)
    outputs = {}
    if packs:
        size = batches * in_batch * padded * (1 if along_k else 4)
        outputs["packed"] = dense((size,), dtypes.float16, True), "vec2<u32>"
    if scaled:
        outputs["ranges"] = dense((batches, count, 4), dtypes.float32, True), "vec4<f32>"
    return RoutineStep(
        "prepare_factor",
        "engine/contract_prepare",
        inputs={"a": (side.layout, own.element)},
        outputs=outputs,
        workgroups=-(-batches * in_batch // teams),
        constants={
            "sides": (PlainSide("a", own, len(side.bounds)),),
            "run": own.run,
            "at_once": 8 if own.run == 4 and along_k else 4,
            "along_k": along_k,
            "teams": teams,
            "lanes": threads // teams,
            "scaled": scaled,
            "packs": packs,
            "exact_from": EXACT_FROM.get(side.layout.dtype),
        },
        parameters={
            **side.parameters("a"),
            "batches": batches,
            "teams_in_batch": in_batch,
            "length": length,
            "padded_length": padded,
        },
        patterns=side.patterns("a"),
        work=20 * batches * count * length,
    )
