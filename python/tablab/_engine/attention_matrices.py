"""Attention and its gradients on subgroup matrices, for half types and TF32."""

from __future__ import annotations

from array import array
from collections.abc import Mapping, Sequence
from math import prod
from typing import Literal, NamedTuple

from tablab import _gpu
from tablab._engine import dtypes, subgroup_matrices, tape, tuning, views
from tablab._engine.array import Array
from tablab._engine.attention_problem import DRAW, Options, Problem, dropout_parameters
from tablab._engine.elementwise import apply
from tablab._engine.factors import pattern
from tablab._engine.layout import Layout, broadcast_strides, dense
from tablab._engine.memo import memoize
from tablab._engine.reduction import reduce
from tablab._engine.replays import replayed
from tablab._engine.sources import rows_are_quads, source
from tablab._engine.steps import RoutineStep
from tablab._engine.subgroup_matrices import Unit

Mode = Literal["result", "queries", "keys", "values"]
# With fewer queries or keys, most of a block would be padding.
_FEWEST = 48
_WIDEST = 128
# A narrow tile leaves workgroup memory for several workgroups, which hide each other's waits.
_COLUMNS = 16
_PACK_THREADS = 128
# The packed rows are padded to whole blocks of any shape.
_ROW_MULTIPLE = 128
_MOST_BINDINGS = 9
# For each column that a kernel may need to know more of: a name, a type and its WGSL.
_UNITS = (
    ("first_units", "f32", "bitcast<f32>(tiles[note].x)"),
    ("second_units", "f32", "bitcast<f32>(tiles[note].y)"),
)
_STATISTICS = ("peaks", "f32", "statistics[query].x"), ("shares", "f32", "statistics[query].y")
_MEANS = (("means", "f32", "means[query]"),)
_DICE = ("first_dice", "u32", "dice_of(column).x"), ("second_dice", "u32", "dice_of(column).y")


class Block(NamedTuple):
    """A workgroup's shape. `span` is the padded width, and `sharers` threads work on each row."""

    unit: Unit
    subgroups: int
    sharers: int
    columns: int
    span: int
    dots: int

    @property
    def pitch(self) -> int:
        """The cells in a line of a board. The spare one keeps lines out of each other's banks."""
        return self.dots * self.columns // 4 + 1

    @property
    def threads(self) -> int:
        return self.subgroups * self.unit.team

    @property
    def rows(self) -> int:
        return self.threads // self.sharers

    @property
    def workgroup_bytes(self) -> int:
        return 16 * (self.rows * self.pitch + self.columns * (self.span // 4 + 3) + 1)


class Packed(NamedTuple):
    """The queries with their results' gradients, and the keys with their values.

    `doubts` is not zero for a head that float16 cannot hold. For float16 itself it is None.
    """

    queries: Array
    keys: Array
    doubts: Array | None


@memoize
def suits(query: Layout, value: Layout) -> bool:
    *stack, queries, depth = query.shape
    keys, width = value.shape[-2:]
    if min(queries, keys) < _FEWEST or max(depth, width) > _WIDEST:
        return False
    device, span = _gpu.get_device(), _span(depth, width)
    packed_bytes = prod(stack) * _padded(max(queries, keys)) * (4 * span + 16)
    return (
        _choose_block(span, 2) is not None
        and device.max_bindings >= _MOST_BINDINGS
        and packed_bytes <= device.max_buffer_bytes
    )


def pack(problem: Problem, *grad: Array) -> Packed:
    span = _span(problem.key.layout.shape[-1], problem.value.layout.shape[-1])
    queries, keys = (
        tape.record(_pack_step(span, *[each.layout for each in pair]), *pair)
        for pair in ((problem.query, *grad), (problem.key, problem.value))
    )
    if problem.query.layout.dtype is dtypes.float16:
        return Packed(queries, keys, None)
    marks = [views.select(each, 2, each.layout.shape[2] - 2) for each in (queries, keys)]
    return Packed(queries, keys, apply("maximum", *[reduce("maximum", x, (1,)) for x in marks]))


def run(
    mode: Mode, problem: Problem, packed: Packed, known: Sequence[Array], exact: Sequence[Array]
) -> list[Array]:
    """`known` are the statistics and the means, and `exact` the results for doubtful heads."""
    own, tiles = packed[1::-1] if mode in ("keys", "values") else packed[:2]
    named = {
        "own": own,
        "tiles": tiles,
        "mask": problem.mask,
        "doubts": packed.doubts,
        **dict(zip(("statistics", "means"), known, strict=False)),
        **dict(zip(("exact", "exact_statistics"), exact, strict=False)),
    }
    given = {name: each for name, each in named.items() if each is not None}
    layouts = tuple([(name, each.layout) for name, each in given.items()])
    step = _step(mode, problem.options, problem.query.layout, problem.value.layout, layouts)
    draw: list[array[int]] = [problem.draw] if problem.draw else []
    return tape.record_routine(step, *given.values(), *draw)


def _span(depth: int, width: int) -> int:
    return -(-max(depth, width) // 32) * 32


def _padded(rows: int) -> int:
    return -(-rows // _ROW_MULTIPLE) * _ROW_MULTIPLE


@memoize
def _choose_block(span: int, dots: int) -> Block | None:
    """A thread has registers for the sums of 64 columns, so wider rows are shared by two."""
    unit, device = subgroup_matrices.unit(), _gpu.get_device()
    if unit is None or unit.component != "f16":
        return None
    sharers = 1 if span <= 64 else 2
    for subgroups in (4, 2, 1):
        block = Block(unit, subgroups, sharers, _COLUMNS, span, dots)
        if (
            block.workgroup_bytes <= device.adapter.limits["maxComputeWorkgroupStorageSize"]
            and block.columns <= block.threads <= device.workgroup_size
            and subgroups * unit.edge <= block.rows <= _ROW_MULTIPLE
            and block.columns * span // 4 % block.threads == 0
        ):
            return block
    return None


@replayed
def _pack_step(span: int, *layouts: Layout) -> RoutineStep:
    *stack, count, _ = layouts[0].shape
    batches, padded, dtype = prod(stack), _padded(count), layouts[0].dtype
    lanes = tuning.power_of_two_above(span // 8)
    parameters = {"batches": batches, "count": count, "padded": padded}
    sources, inputs, patterns = [], {}, {}
    for name, layout in zip(("first", "second"), layouts, strict=False):
        sources.append(source(name, layout, 4 if rows_are_quads(layout) else 1))
        inputs[name] = layout, sources[-1].element
        patterns[f"{name}_batch"] = pattern(stack, layout.strides[:-2])
        parameters[f"{name}_row"], parameters[f"{name}_step"] = layout.strides[-2:]
        parameters[f"{name}_width"] = layout.shape[-1]
    output = dense((batches, padded, len(layouts) * span // 2 + 4), dtypes.int32, True)
    return RoutineStep(
        "attention_pack",
        "engine/attention_pack",
        inputs=inputs,
        outputs={"out": (output, "vec4<u32>")},
        workgroups=batches * padded * lanes // _PACK_THREADS,
        constants={
            "threads": _PACK_THREADS,
            "lanes": lanes,
            "span": span,
            "sources": tuple(sources),
            "scaled": dtype is not dtypes.float16,
            "exact_from": subgroup_matrices.EXACT_FROM.get(dtype),
        },
        parameters=parameters,
        patterns=patterns,
    )


@replayed
def _step(
    mode: Mode,
    options: Options,
    query: Layout,
    value: Layout,
    given: tuple[tuple[str, Layout], ...],
) -> RoutineStep:
    *stack, queries, depth = query.shape
    (keys, value_width), batches, layouts = value.shape[-2:], prod(stack), dict(given)
    rows_are_keys, dots = mode in ("keys", "values"), 2 if mode in ("queries", "keys") else 1
    rows, columns = (keys, queries) if rows_are_keys else (queries, keys)
    width, block = (
        depth if dots == 2 else value_width,
        _choose_block(_span(depth, value_width), dots),
    )
    assert block is not None
    parameters: dict[str, int | float] = {
        **dropout_parameters(options.dropout),
        "scale": options.scale,
        "reach": 1 if options.is_causal else keys,
        "batches": batches,
        "queries": queries,
        "rows": rows,
        "columns": columns,
        "width": width,
        "own_padded": _padded(rows),
        "tile_padded": _padded(columns),
    }
    elements = dict.fromkeys(("statistics", "exact_statistics"), "vec2<f32>")
    elements.update(own="vec4<u32>", tiles="vec4<u32>", doubts="i32", means="f32", exact="f32")
    sources, patterns = [], {}
    if mask := layouts.get("mask"):
        strides = broadcast_strides(mask, (*stack, queries, keys))
        has_quads = not rows_are_keys and mask.shape[-1:] == (keys,) and rows_are_quads(mask)
        sources.append(source("mask", mask, 4 if has_quads else 1))
        elements["mask"], patterns["mask_batch"] = sources[0].element, pattern(stack, strides[:-2])
        steps = strides[:-3:-1] if rows_are_keys else strides[-2:]
        parameters["mask_down"], parameters["mask_across"] = steps
    if exact := layouts.get("exact"):
        parameters.update(exact_pitch=exact.shape[-1], exact_start=depth * (mode == "values"))
    outputs = {"out": (dense((*stack, rows, width), dtypes.float32, True), "f32")}
    if mode == "result":
        outputs["statistics"] = dense((*stack, rows, 2), dtypes.float32, True), "vec2<f32>"
    notes: tuple[tuple[str, str, str], ...] = _UNITS if exact else ()
    if rows_are_keys:
        notes += _STATISTICS + _MEANS * (mode == "keys") + _DICE * (options.dropout > 0)
    emit_width = 1 if width % 4 else 4
    return RoutineStep(
        "attention" if mode == "result" else f"attention_gradient_{mode}",
        "engine/attention_matrices",
        inputs={name: (layout, elements[name]) for name, layout in given},
        outputs=outputs,
        numbers=DRAW if options.dropout else (),
        workgroups=batches * -(-rows // block.rows),
        constants={
            **_block_constants(block),
            "mode": mode,
            "rows_are_keys": rows_are_keys,
            "notes": notes,
            "sources": tuple(sources),
            "scaled": exact is not None,
            "has_mask": mask is not None,
            "has_dropout": options.dropout > 0,
            "emit_width": emit_width,
        },
        parameters=parameters,
        patterns=patterns,
        emit_width=emit_width,
        emits_often=True,
        work=batches * queries * keys * block.span * (dots + 1),
    )


def _block_constants(block: Block) -> Mapping[str, object]:
    fragments, fit = block.span // block.unit.edge, (block.pitch - 1) * 4 // block.unit.edge
    return {
        **block.unit._asdict(),
        **block._asdict(),
        "threads": block.threads,
        "pitch": block.pitch,
        "lines": block.rows // block.subgroups,
        "fetches": block.columns * block.span // 4 // block.threads,
        # The columns of fragments of the sums that fit on a board at a time.
        "chunks": tuple(range(n, min(n + fit, fragments)) for n in range(0, fragments, fit)),
    }
