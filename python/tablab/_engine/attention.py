"""Attention and its gradients on the GPU. No array of weights is made."""

from __future__ import annotations

import math
from functools import partial
from typing import Literal

import numpy as np

from tablab import _gpu
from tablab._engine import (
    attention_matrices,
    dtypes,
    elementwise,
    precision,
    self_check,
    tape,
    transfer,
    views,
)
from tablab._engine.array import Array
from tablab._engine.attention_problem import DRAW, Options, Problem, dropout_parameters
from tablab._engine.elementwise import apply, convert
from tablab._engine.factors import pattern
from tablab._engine.layout import Layout, Shape, broadcast_strides, dense
from tablab._engine.matmul import matmul
from tablab._engine.memo import memoize
from tablab._engine.reduction import reduce
from tablab._engine.replays import replayed
from tablab._engine.rows import softmax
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
# A workgroup's rows, and the workgroup memory that its kernel takes with 16 lanes.
_ROWS = 32
_WIDE_BYTES = 28 << 10
# The most of a row's result that one workgroup makes. For the rest, others redo the scores.
_WIDEST_PART = 128
_MOST_WEIGHTS_PER_ELEMENT = 8
# With so few, the kernel has too few workgroups to fill a GPU, and plain products are faster.
_FEW_WEIGHTS = 1 << 22


def attend(problem: Problem) -> tuple[Array, Array]:
    """The result, and the statistics of each query's scores that the gradients need."""
    result, statistics = _attend(problem, _takes_matrices(problem))
    return convert(result, problem.query.layout.dtype), statistics


def attend_anywhere(options: Options, stack: Shape, mask: Array | None, *operands: Array) -> Array:
    """The result alone, in float32 and on either device, as an offload needs it."""
    query, key, value = (views.expand(each, stack + each.layout.shape[-2:]) for each in operands)
    is_large = math.prod(query.layout.shape[:-1]) * key.layout.shape[-2] > _FEW_WEIGHTS
    if (
        is_large
        and query.layout.gpu
        and is_worthwhile(query.layout, value.layout)
        and is_sound(False)
    ):
        return _attend(Problem(query, key, value, mask, options, None), False)[0]
    scores = apply("mul", matmul(query, views.transposed(key)), options.scale)
    if mask is not None:
        scores = apply("add", scores, mask)
    if options.is_causal:
        scores = apply("add", scores, causal_mask(scores.layout))
    return matmul(softmax("masked_softmax", scores), value)


def gradients(problem: Problem, grad: Array, result: Array, statistics: Array) -> list[Array]:
    """For the query, the key and the value. Those that nobody keeps are never computed."""
    return _gradients(problem, grad, result, statistics, _takes_matrices(problem))


def is_worthwhile(query: Layout, value: Layout) -> bool:
    """Wide heads are several times faster as plain products, if their weights are few."""
    keys, width = value.shape[-2], min(query.shape[-1], value.shape[-1])
    weight_bytes = query.size // query.shape[-1] * keys * dtypes.float32.itemsize
    return (
        width <= _WIDEST_PART
        or keys > _MOST_WEIGHTS_PER_ELEMENT * width
        or weight_bytes > _gpu.get_device().max_buffer_bytes // 4
    )


def is_sound(on_matrices: bool) -> bool:
    feature = "attention on subgroup matrices" if on_matrices else "fused attention"
    return self_check.passes(feature, partial(_try_kernel, on_matrices))


def _takes_matrices(problem: Problem) -> bool:
    query = problem.query.layout
    return (
        (query.dtype.is_half or precision.may_round("matmul"))
        and attention_matrices.suits(query, problem.value.layout)
        and is_sound(True)
    )


def _attend(problem: Problem, on_matrices: bool) -> list[Array]:
    if not on_matrices:
        return _run("result", problem, None)
    packed = attention_matrices.pack(problem)
    exact = _run("result", problem, packed.doubts) if packed.doubts else []
    return attention_matrices.run("result", problem, packed, (), exact)


def _gradients(
    problem: Problem, grad: Array, result: Array, statistics: Array, on_matrices: bool
) -> list[Array]:
    dtype, last = grad.layout.dtype, grad.layout.ndim - 1
    means = reduce("add", apply("mul", grad, result, dtype=dtypes.float32), (last,))
    known = statistics, elementwise.contiguous(means)
    if on_matrices:
        packed = attention_matrices.pack(problem, grad)
        of_query, joined = (
            _run(mode, problem, packed.doubts, grad, *known) if packed.doubts else []
            for mode in ("queries", "keys")
        )
        return [
            convert(attention_matrices.run("queries", problem, packed, known, of_query)[0], dtype),
            convert(attention_matrices.run("keys", problem, packed, known, joined)[0], dtype),
            convert(attention_matrices.run("values", problem, packed, known[:1], joined)[0], dtype),
        ]
    of_query, joined = (_run(mode, problem, None, grad, *known) for mode in ("queries", "keys"))
    both = convert(joined[0], dtype)
    depth, width = problem.key.layout.shape[-1], problem.value.layout.shape[-1]
    return [
        convert(of_query[0], dtype),
        views.narrow(both, last, 0, depth),
        views.narrow(both, last, depth, width),
    ]


def _try_kernel(on_matrices: bool) -> bool:
    """The last keys score far higher, so the sums are rescaled. The second head has a NaN."""
    length, width = 72, 64
    numbers = (np.arange(3 * length * width).reshape(3, 1, length, width) ** 2 % 11 - 5) / 4
    query, key, value = np.repeat(numbers, 2, axis=1)
    key[:, -4:], query[1, 0, 0] = 4 * query[:, -4:], np.nan
    weights = np.exp(query @ key.mT / 8) * np.tri(length)
    expected = weights / weights.sum(-1, keepdims=True) @ value
    given = [transfer.from_values(each, dtypes.float16, True) for each in (query, key, value)]
    problem = Problem(given[0], given[1], given[2], None, Options(1 / 8, True, 0.0), None)
    found = elementwise.values(_attend(problem, on_matrices)[0])
    return np.allclose(found, expected, rtol=0, atol=0.005, equal_nan=True)


def dropout_factors(problem: Problem) -> Array:
    """What the kernels multiply the weights by."""
    shape = (*problem.query.layout.shape[:-1], problem.key.layout.shape[-2])
    return tape.record(_dropout_step(shape, problem.options.dropout), problem.draw)


def causal_mask(scores: Layout) -> Array:
    """-inf for the keys ahead of each query, in one matrix of these scores."""
    ahead = elementwise.positions(scores.shape[-2:], (-1, 1), 0, scores.gpu)
    return apply("where", apply("gt", ahead, 0), -math.inf, 0.0, dtype=scores.dtype)


def _run(mode: _Mode, problem: Problem, doubts: Array | None, *known: Array) -> list[Array]:
    """With `doubts`, only the heads that it marks are computed."""
    query, key, value, *others = [each.layout for each in (*problem[:3], *known)]
    optional = problem.mask and problem.mask.layout, doubts and doubts.layout
    step = _step(mode, problem.options, query, key, value, *optional, *others)
    given = [each for each in (*problem[:4], *known, doubts, problem.draw) if each is not None]
    return tape.record_routine(step, *given)


@memoize
def _dropout_step(shape: Shape, chance: float) -> RoutineStep:
    threads, output = _gpu.get_device().workgroup_size, dense(shape, dtypes.float32, True)
    return RoutineStep(
        "attention_dropout",
        "engine/attention_dropout",
        inputs={},
        outputs={"out": (output, "f32")},
        numbers=DRAW,
        workgroups=-(-output.size // threads),
        constants={"threads": threads},
        parameters={"size": output.size, "keys": shape[-1], **dropout_parameters(chance)},
        emit_width=1,
    )


def _choose_lanes(widest: int) -> int:
    """Small workgroups hide latency best, but a thread can hold only so much of a wide output."""
    room = _gpu.get_device().adapter.limits["maxComputeWorkgroupStorageSize"]
    return 16 if widest > 64 and room >= _WIDE_BYTES else 8


@replayed
def _step(
    mode: _Mode,
    options: Options,
    query: Layout,
    key: Layout,
    value: Layout,
    mask: Layout | None,
    doubts: Layout | None,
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
    parameters: dict[str, int | float] = {**sizes, **dropout_parameters(options.dropout)}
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
    if doubts:
        inputs["doubts"] = doubts, "i32"
    emit_width = 1 if any(each % 4 for each in widths) else 4
    return RoutineStep(
        "attention" if mode == "result" else f"attention_gradient_{mode}",
        "engine/attention",
        inputs=inputs,
        outputs=outputs,
        numbers=DRAW if options.dropout else (),
        workgroups=batches * parts * -(-rows // _ROWS),
        constants={
            "lanes": lanes,
            "mode": mode,
            "held": held,
            "sources": tuple(sources),
            "extents": tuple(_EXTENTS.items()),
            "dots": dots,
            "weighed": weighed,
            "has_doubts": doubts is not None,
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
