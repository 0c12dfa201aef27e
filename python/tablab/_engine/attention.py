"""Attention on the GPU in one kernel, and its gradients in two. No array of weights is made."""

from __future__ import annotations

import math
from array import array
from typing import Literal, NamedTuple

from tablab import _gpu
from tablab._engine import dtypes, elementwise, tape, views
from tablab._engine.array import Array
from tablab._engine.elementwise import apply, convert
from tablab._engine.factors import pattern
from tablab._engine.layout import Layout, Shape, broadcast_strides, dense
from tablab._engine.memo import memoize
from tablab._engine.reduction import reduce
from tablab._engine.sources import rows_are_quads, source
from tablab._engine.steps import RoutineStep

_Mode = Literal["result", "queries", "keys"]
# The kernel's parameters for each array's rows and for their length.
_EXTENTS = {
    "query": ("queries", "depth"),
    "key": ("keys", "depth"),
    "value": ("keys", "width"),
    "grad": ("queries", "width"),
}
# The pairs of arrays whose rows a kernel multiplies, and the arrays whose rows it weighs and sums.
_WORK: dict[_Mode, tuple[tuple[tuple[str, str], ...], tuple[str, ...]]] = {
    "result": ((("query", "key"),), ("value",)),
    "queries": ((("query", "key"), ("grad", "value")), ("key",)),
    "keys": ((("key", "query"), ("value", "grad")), ("query", "grad")),
}
_DRAW = "seed_low", "seed_high", "draw"


class Options(NamedTuple):
    scale: float
    is_causal: bool
    dropout: float


class Problem(NamedTuple):
    """The operands share their leading dimensions. `mask` is added to the scores.

    With dropout, `draw` is from `Stream.reserve`.
    """

    query: Array
    key: Array
    value: Array
    mask: Array | None
    options: Options
    draw: array[int] | None


# A workgroup's rows, and the workgroup memory that its kernel takes with 16 lanes.
_ROWS = 32
_WIDE_BYTES = 28 << 10


def attend(problem: Problem) -> tuple[Array, Array]:
    """The result, and the statistics of each query's scores that the gradients need."""
    result, statistics = _run("result", problem)
    return convert(result, problem.query.layout.dtype), statistics


def gradients(problem: Problem, grad: Array, result: Array, statistics: Array) -> list[Array]:
    """For the query, the key and the value. Those that nobody keeps are never computed."""
    dtype, last = grad.layout.dtype, grad.layout.ndim - 1
    means = reduce("add", apply("mul", grad, result, dtype=dtypes.float32), (last,))
    known = grad, statistics, elementwise.contiguous(means)
    of_query = convert(_run("queries", problem, *known)[0], dtype)
    joined = convert(_run("keys", problem, *known)[0], dtype)
    depth, width = problem.key.layout.shape[-1], problem.value.layout.shape[-1]
    return [
        of_query,
        views.narrow(joined, last, 0, depth),
        views.narrow(joined, last, depth, width),
    ]


def dropout_factors(problem: Problem) -> Array:
    """What the kernels multiply the weights by."""
    shape = (*problem.query.layout.shape[:-1], problem.key.layout.shape[-2])
    return tape.record(_dropout_step(shape, problem.options.dropout), problem.draw)


def causal_mask(scores: Layout) -> Array:
    """-inf for the keys ahead of each query, in a matrix of scores."""
    ahead = elementwise.positions(scores.shape, (-1, 1), 0, scores.gpu)
    return apply("where", apply("gt", ahead, 0), -math.inf, 0.0, dtype=scores.dtype)


def _run(mode: _Mode, problem: Problem, *known: Array) -> list[Array]:
    query, key, value, *others = [each.layout for each in (*problem[:3], *known)]
    mask = problem.mask and problem.mask.layout
    step = _step(mode, problem.options, query, key, value, mask, *others)
    given = [each for each in (*problem[:4], *known, problem.draw) if each is not None]
    return tape.record_routine(step, *given)


def _dropout_parameters(chance: float) -> dict[str, int | float]:
    boost = 1 / (1 - chance) if chance < 1 else 0.0
    return {"threshold": min(round(chance * 2**32), 2**32 - 1), "boost": boost}


@memoize
def _dropout_step(shape: Shape, chance: float) -> RoutineStep:
    threads, output = _gpu.get_device().workgroup_size, dense(shape, dtypes.float32, True)
    return RoutineStep(
        "attention_dropout",
        "engine/attention_dropout",
        inputs={},
        outputs={"out": (output, "f32")},
        numbers=_DRAW,
        workgroups=-(-output.size // threads),
        constants={"threads": threads},
        parameters={"size": output.size, "keys": shape[-1], **_dropout_parameters(chance)},
        emit_width=1,
    )


def _choose_lanes(widest: int) -> int:
    """Small workgroups hide latency best, but a thread can hold only so much of a wide output."""
    room = _gpu.get_device().adapter.limits["maxComputeWorkgroupStorageSize"]
    return 16 if widest > 64 and room >= _WIDE_BYTES else 8


@memoize
def _step(
    mode: _Mode,
    options: Options,
    query: Layout,
    key: Layout,
    value: Layout,
    mask: Layout | None,
    *known: Layout,
) -> RoutineStep:
    *stack, queries, depth = query.shape
    (keys, width), batches = value.shape[-2:], math.prod(stack)
    rows = keys if mode == "keys" else queries
    sizes = {"queries": queries, "keys": keys, "depth": depth, "width": width}
    dots, weighed = _WORK[mode]
    widths = [sizes[_EXTENTS[name][1]] for name in weighed]
    lanes = _choose_lanes(max(widths))
    slices = -(-max(widths) // (4 * lanes))
    held = min(slices, 2)
    parts = -(-slices // held)

    layouts = {"query": query, "key": key, "value": value, "mask": mask, "grad": None}
    if known:
        layouts["grad"] = known[0]
    parameters: dict[str, int | float] = {**sizes, **_dropout_parameters(options.dropout)}
    parameters.update(rows=rows, batches=batches, parts=parts, pitch=sum(widths))
    sources, inputs, patterns = [], {}, {}
    for name, layout in layouts.items():
        if layout is not None:
            is_mask = name == "mask"
            strides = (
                broadcast_strides(layout, (*stack, queries, keys)) if is_mask else layout.strides
            )
            sources.append(source(name, layout, 4 if not is_mask and rows_are_quads(layout) else 1))
            inputs[name] = layout, sources[-1].element
            patterns[f"{name}_batch"] = pattern(stack, strides[:-2])
            parameters[f"{name}_row"], parameters[f"{name}_step"] = strides[-2:]
    outputs = {"out": (dense((*stack, rows, sum(widths)), dtypes.float32, True), "f32")}
    if known:
        inputs.update(statistics=(known[1], "vec2<f32>"), means=(known[2], "f32"))
    else:
        outputs["statistics"] = dense((*stack, rows, 2), dtypes.float32, True), "vec2<f32>"
    emit_width = 1 if any(each % 4 for each in widths) else 4
    return RoutineStep(
        "attention" if mode == "result" else f"attention_gradient_{mode}",
        "engine/attention",
        inputs=inputs,
        outputs=outputs,
        numbers=_DRAW if options.dropout else (),
        workgroups=batches * parts * -(-rows // _ROWS),
        constants={
            "lanes": lanes,
            "mode": mode,
            "held": held,
            "sources": tuple(sources),
            "extents": tuple(_EXTENTS.items()),
            "dots": dots,
            "weighed": weighed,
            "has_mask": mask is not None,
            "has_dropout": options.dropout > 0,
            "emit_width": emit_width,
        },
        parameters={
            **parameters,
            "scale": options.scale,
            "reach": 1 if options.is_causal else keys,
        },
        patterns=patterns,
        emit_width=emit_width,
        emits_often=True,
        work=2 * batches * queries * keys * (parts * (depth + width) + sum(widths)),
    )
