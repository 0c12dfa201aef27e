"""Sets up the GPU kernels behind matrix products and convolutions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple

from tablab import _gpu
from tablab._engine import dtypes, reduction, tape, tuning
from tablab._engine.array import Array
from tablab._engine.layout import UNALIGNED, Layout, Shape, collapse, dense
from tablab._engine.steps import Pattern, RoutineStep
from tablab._engine.tuning import Tile

# Costs, in the time that one core takes for a multiply-add.
_KERNEL_COST = 1_500_000
_PARTIAL_SUM_COST = 90
# With no tile, each multiply-add finds and loads both of its factors.
_THIN_COST = 40
# The k-steps that starting and ending a tile are worth.
_TILE_OVERHEAD = 32
_THREADS_TO_FILL_A_CORE = 256
# Sums run in order within a split, so their rounding error grows with its length.
_MAX_CHUNK = 16384
# From this length, a loop with no test for its end is worth a shader of its own.
_LONG_SUM = 256
# One thread adds up all of an output's splits, unless that would leave too few threads busy.
_FEW_SPLITS = 32
_MANY_OUTPUTS = 1 << 16
_FEWEST_THIN_TERMS, _MOST_THIN_TERMS = 32, 512
_TILED = "engine/contract"

_Placement = tuple[Pattern, Pattern, Pattern]


class Side(NamedTuple):
    """One factor. `outer` walks its rows or columns, and `inner` the summed index.

    For a sliding window the patterns also give coordinates, which start at `origin` and must stay
    below `bounds`. `start` is the address of that origin, relative to the array's first element.
    """

    layout: Layout
    batch: Pattern
    outer: Pattern
    inner: Pattern
    bounds: Shape = ()
    origin: Shape = ()
    start: int = 0


class _SideConstants(NamedTuple):
    name: str
    bounds: int
    load: str = "scalar"
    tile: int = 0
    each: int = 0
    threads: int = 0
    pitch: int = 0
    fetches: int = 0
    along_k: bool = False


class _Form(NamedTuple):
    """A kernel. Each workgroup takes `chunk` of the summed index."""

    template: str
    sides: tuple[_SideConstants, _SideConstants]
    chunk: int
    workgroups_per_split: int
    emit_width: int
    constants: dict[str, int]
    parameters: dict[str, int]


def pattern(sizes: Sequence[int], strides: Sequence[int], fixed: bool = False) -> Pattern:
    sizes, strides = collapse(sizes, strides)
    return Pattern(sizes, (0,) if sizes == (1,) else strides, fixed)


def contraction(
    name: str, a: Side, b: Side, shape: Shape, placement: _Placement
) -> Callable[[Array, Array], Array]:
    """`placement` takes the batch, the row and the column to their place in the result."""
    batches, rows, columns = (prod(each.sizes) for each in (a.batch, a.outer, b.outer))
    length, size = prod(a.inner.sizes), prod(shape)
    tile, chunk = _choose_tile(batches, rows, columns, length)
    tiles = batches * -(-rows // tile.rows) * -(-columns // tile.columns)
    tiled_cost = tiles * tile.rows * tile.columns * (length + _TILE_OVERHEAD) / tile.rate
    if _THIN_COST * size * length < tiled_cost > _KERNEL_COST * tuning.current().cores:
        form = _thin(a, b, size, length)
    else:
        form = _tiled(a, b, placement, tile, chunk)
    splits = -(-length // form.chunk)
    parameters = {"a_count": rows, "b_count": columns, "length": length, "size": size}
    parameters.update(form.parameters, chunk=form.chunk)
    patterns = dict(zip(("out_batch", "out_row", "out_column"), placement, strict=True))
    inputs = {}
    for side, constants in zip((a, b), form.sides, strict=True):
        key = constants.name
        inputs[key] = side.layout, "f32" if constants.load == "scalar" else "vec4<f32>"
        patterns[f"{key}_batch"], patterns[f"{key}_outer"] = side.batch, side.outer
        patterns[f"{key}_inner"], parameters[f"{key}_start"] = side.inner, side.start
        for dim, (bound, origin) in enumerate(zip(side.bounds, side.origin, strict=True)):
            parameters[f"{key}_bound{dim}"], parameters[f"{key}_origin{dim}"] = bound, origin
    output = dense(shape if splits == 1 else (splits, *shape), dtypes.float32, True)
    step = RoutineStep(
        name,
        form.template,
        inputs=inputs,
        outputs={"out": (output, "f32")},
        workgroups=form.workgroups_per_split * splits,
        constants={"sides": form.sides, "emit_width": form.emit_width, **form.constants},
        parameters=parameters,
        patterns=patterns,
        emit_width=form.emit_width,
        emits_often=form.template == _TILED,
        work=size * length * (1 if form.template == _TILED else _THIN_COST),
    )

    is_few = splits <= _FEW_SPLITS or size >= _MANY_OUTPUTS
    total = _sum_of_splits(output) if splits > 1 and is_few else None

    def run(first: Array, second: Array) -> Array:
        result = tape.record(step, first, second)
        if total is not None:
            return tape.record(total, result)
        return result if splits == 1 else reduction.reduce("add", result, (0,))

    return run


def _tiled(a: Side, b: Side, placement: _Placement, tile: Tile, chunk: int) -> _Form:
    batches, rows, columns = (prod(each.sizes) for each in (a.batch, a.outer, b.outer))
    row_tiles, column_tiles = -(-rows // tile.rows), -(-columns // tile.columns)
    sides = (
        _constants("a", a, tile, tile.rows, tile.thread_rows),
        _constants("b", b, tile, tile.columns, tile.thread_columns),
    )
    length = prod(a.inner.sizes)
    constants = {key: getattr(tile, key) for key in ("threads", "depth", "unroll", "stages")}
    return _Form(
        _TILED,
        sides,
        chunk,
        workgroups_per_split=row_tiles * column_tiles * batches,
        emit_width=4 if _runs_in_fours(placement[2], placement[:2]) else 1,
        constants={**constants, "whole_slices": length >= _LONG_SUM and not length % tile.depth},
        parameters={"a_tiles": row_tiles, "b_tiles": column_tiles, "batches": batches},
    )


def _thin(a: Side, b: Side, size: int, length: int) -> _Form:
    threads = _gpu.get_device().workgroup_size
    sharers = min(-(-tuning.current().busy_threads // size), -(-length // _FEWEST_THIN_TERMS))
    sharers = max(sharers, -(-length // _MOST_THIN_TERMS))
    lanes = min(threads, tuning.power_of_two_above(sharers))
    groups = -(-size // (threads // lanes))
    return _Form(
        "engine/contract_thin",
        (_SideConstants("a", len(a.bounds)), _SideConstants("b", len(b.bounds))),
        chunk=-(-length // -(-sharers // lanes)),
        workgroups_per_split=groups,
        emit_width=1,
        constants={"threads": threads},
        parameters={"groups": groups, "lanes": lanes},
    )


def _sum_of_splits(partial: Layout) -> RoutineStep:
    threads = _gpu.get_device().workgroup_size
    output = dense(partial.shape[1:], dtypes.float32, True)
    width = 1 if output.size % 4 else 4
    element = "f32" if width == 1 else "vec4<f32>"
    return RoutineStep(
        "sum_splits",
        "engine/sum_splits",
        inputs={"partial": (partial, element)},
        outputs={"out": (output, "f32")},
        workgroups=-(-output.size // (width * threads)),
        constants={"threads": threads, "width": width},
        parameters={"items": output.size // width, "splits": partial.shape[0]},
        emit_width=width,
    )


def _choose_tile(batches: int, rows: int, columns: int, length: int) -> tuple[Tile, int]:
    """The tile, and the share of the summed index for each workgroup, that should finish first."""
    machine = tuning.current()
    options = []
    for tile in machine.tiles:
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
            options.append((cost, tile, chunk))
    return min(options)[1:]


def _constants(name: str, side: Side, tile: Tile, extent: int, each: int) -> _SideConstants:
    load, share = "scalar", 4
    if not side.bounds and side.layout.shift != UNALIGNED:
        if _runs_in_fours(side.outer, (side.batch, side.inner)):
            load = "vector"
        elif tile.blocks and _runs_in_fours(side.inner, (side.batch, side.outer)):
            load, share = "block", 16
    return _SideConstants(
        name=name,
        tile=extent,
        each=each,
        threads=extent // each,
        # The spare vec4 keeps threads that differ in k out of each other's memory banks.
        pitch=extent // 4 + (load != "vector"),
        fetches=-(-tile.depth * extent // (share * tile.threads)),
        along_k=load == "scalar" and _closest_step(side.inner) < _closest_step(side.outer),
        load=load,
        bounds=len(side.bounds),
    )


def _closest_step(walk: Pattern) -> float:
    """How far apart neighbouring indices are. Short runs, such as taps, count as farther."""
    stride = walk.strides[-1]
    distance = abs(stride[0] if isinstance(stride, tuple) else stride)
    return distance + 1 / walk.sizes[-1] if distance else float("inf")


def _runs_in_fours(walk: Pattern, others: Sequence[Pattern]) -> bool:
    strides = [*walk.strides[:-1], *(stride for other in others for stride in other.strides)]
    aligned = all(isinstance(stride, int) and stride % 4 == 0 for stride in strides)
    return aligned and walk.strides[-1] == 1 and walk.sizes[-1] % 4 == 0
