"""The GPU kernels behind matrix products and convolutions, set up for a given tile."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import NamedTuple, cast

from tablab import _gpu
from tablab._engine import dtypes, reduction, subgroup_matrices, tape, tuning
from tablab._engine.array import Array
from tablab._engine.factors import Form, Placement, PlainSide, Side, runs_in
from tablab._engine.forms import RoutineForm
from tablab._engine.layout import Layout, Shape, dense
from tablab._engine.sources import Source, source
from tablab._engine.steps import RoutineStep
from tablab._engine.subgroup_matrices import MatrixTile
from tablab._engine.tuning import Tile

# With no tile, each multiply-add finds and loads both of its factors.
THIN_COST = 40
# From this length, a loop with no test for its end is worth a shader of its own.
_LONG_SUM = 256
# One thread adds up all of an output's splits, unless that would leave too few threads busy.
_FEW_SPLITS = 32
_MANY_OUTPUTS = 1 << 16
_FEWEST_THIN_TERMS, _MOST_THIN_TERMS = 32, 512
_THIN = "engine/contract_thin"

Product = Callable[[Array, Array], Array]


class _SideConstants(NamedTuple):
    name: str
    source: Source
    bounds: int
    load: str
    tile: int
    each: int
    threads: int
    pitch: int
    fetches: int
    along_k: bool


def product(name: str, a: Side, b: Side, shape: Shape, placement: Placement, form: Form) -> Product:
    length, size = prod(a.inner.sizes), prod(shape)
    splits = -(-length // form.chunk)
    output = dense(shape if splits == 1 else (splits, *shape), dtypes.float32, True)
    inputs = {"a": (a.layout, form.sources[0].element), "b": (b.layout, form.sources[1].element)}
    for key, each in zip("ab", form.preparations, strict=True):
        if each is not None:
            for (kind, _), layout in zip(
                cast(RoutineForm, each.form).bindings[1:], each.outputs, strict=True
            ):
                inputs[f"{key}_{kind}"] = layout, "vec4<f32>" if kind == "ranges" else "vec4<u32>"
    step = RoutineStep(
        name,
        form.template,
        inputs=inputs,
        outputs={"out": (output, "f32")},
        workgroups=form.workgroups_per_split * splits,
        constants={"emit_width": form.emit_width, **form.constants},
        parameters={
            **a.parameters("a"),
            **b.parameters("b"),
            **form.parameters,
            "length": length,
            "size": size,
            "chunk": form.chunk,
        },
        patterns={
            **dict(zip(("out_batch", "out_row", "out_column"), placement, strict=True)),
            **a.patterns("a"),
            **b.patterns("b"),
        },
        emit_width=form.emit_width,
        emits_often=form.template != _THIN,
        work=size * length * (THIN_COST if form.template == _THIN else 1),
    )

    preparations = form.preparations if any(form.preparations) else ()
    is_few = splits <= _FEW_SPLITS or size >= _MANY_OUTPUTS
    total = _sum_of_splits(output) if splits > 1 and is_few else None

    def run(*factors: Array) -> Array:
        if preparations:
            for each, factor in zip(preparations, factors, strict=True):
                factors += tuple(tape.record_routine(each, factor)) if each else ()
        result = tape.record(step, *factors)
        if total is not None:
            return tape.record(total, result)
        return result if splits == 1 else reduction.reduce("add", result, (0,))

    return run


def tiled(a: Side, b: Side, placement: Placement, tile: Tile | MatrixTile, chunk: int) -> Form:
    batches, length = prod(a.batch.sizes), prod(a.inner.sizes)
    row_tiles, column_tiles = -(-a.count // tile.rows), -(-b.count // tile.columns)
    preparations: Sequence[RoutineStep | None] = None, None
    if isinstance(tile, MatrixTile):
        preparations = subgroup_matrices.preparations(a, b, tile)
        template = subgroup_matrices.TEMPLATE
        sources, constants = subgroup_matrices.constants(a, b, tile)
    else:
        left = _constants("a", a, tile, tile.rows, tile.thread_rows)
        right = _constants("b", b, tile, tile.columns, tile.thread_columns)
        template, sources = "engine/contract", (left.source, right.source)
        constants = {"sides": (left, right), "unroll": tile.unroll, "stages": tile.stages}
        constants["whole_slices"] = length >= _LONG_SUM and not length % tile.depth
    return Form(
        template,
        sources,
        chunk,
        workgroups_per_split=row_tiles * column_tiles * batches,
        emit_width=4 if runs_in(4, placement[2], placement[:2]) else 1,
        constants={**constants, "threads": tile.threads, "depth": tile.depth},
        parameters={"a_tiles": row_tiles, "b_tiles": column_tiles, "batches": batches},
        preparations=preparations,
    )


def thin(a: Side, b: Side, size: int, length: int) -> Form:
    threads = _gpu.get_device().workgroup_size
    sharers = min(-(-tuning.current().busy_threads // size), -(-length // _FEWEST_THIN_TERMS))
    sharers = max(sharers, -(-length // _MOST_THIN_TERMS))
    lanes = min(threads, tuning.power_of_two_above(sharers))
    groups = -(-size // (threads // lanes))
    sources = source("a", a.layout), source("b", b.layout)
    sides = PlainSide("a", sources[0], len(a.bounds)), PlainSide("b", sources[1], len(b.bounds))
    return Form(
        _THIN,
        sources,
        chunk=-(-length // -(-sharers // lanes)),
        workgroups_per_split=groups,
        emit_width=1,
        constants={"threads": threads, "sides": sides},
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


def _constants(name: str, side: Side, tile: Tile, extent: int, each: int) -> _SideConstants:
    load, share = "scalar", 4
    if side.has_runs(4, along_k=False):
        load = "vector"
    elif tile.blocks and side.has_runs(4, along_k=True):
        load, share = "block", 16
    return _SideConstants(
        name=name,
        source=source(name, side.layout, 1 if load == "scalar" else 4),
        tile=extent,
        each=each,
        threads=extent // each,
        # The spare vec4 keeps threads that differ in k out of each other's memory banks.
        pitch=extent // 4 + (load != "vector"),
        fetches=-(-tile.depth * extent // (share * tile.threads)),
        along_k=load == "scalar" and side.lies_along_k(),
        load=load,
        bounds=len(side.bounds),
    )
