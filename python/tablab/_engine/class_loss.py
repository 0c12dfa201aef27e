"""Mean cross-entropy of float32 logits, which nearly every training step ends in.

Composed from other primitives it takes twenty ops. This takes four, forward and backward together.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from tablab import _gpu
from tablab._engine import (
    composite,
    dtypes,
    elementwise,
    meta,
    residence,
    rows,
    simd,
    tape,
)
from tablab._engine.array import Array, allocate
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.replays import replayed
from tablab._engine.simd import rows as simd_rows
from tablab._engine.simd.calls import kernel
from tablab._engine.steps import RoutineStep

# One workgroup sums all rows.
_MAX_ROWS = 1 << 16


@replayed
def prepare(
    logits: Layout, targets: Layout, ignored: int, from_logits: bool
) -> Callable[[Array, Array], list[Array] | None] | None:
    """For logits [rows, classes] and int64 targets, or None if they do not suit.

    It gives the log-probabilities, the loss, the count of rows in it, and an int32 column of
    classes with -1 where ignored. On the CPU it gives None for what the general form must take.
    Unless `from_logits`, it takes log-probabilities.
    """
    if logits.gpu is not targets.gpu or logits.dtype is not dtypes.float32 or not logits.size:
        return None
    if not logits.gpu:
        return _host_form(logits, targets, ignored, from_logits)
    if targets.size > _MAX_ROWS or not from_logits:
        return None

    def mean_loss(given: Array, wanted: Array) -> list[Array]:
        scores = rows.softmax("log_softmax", given)
        return [
            scores,
            *tape.record_routine(_step(scores.layout, targets, ignored), scores, wanted),
        ]

    return composite.prepare(mean_loss, logits, targets)


def _host_form(
    logits: Layout, targets: Layout, ignored: int, from_logits: bool
) -> Callable[[Array, Array], list[Array] | None] | None:
    if not (simd.IS_AVAILABLE and -(2**31) <= ignored < 2**31):
        return None
    count, classes = logits.shape
    number, column = dense((), dtypes.float32, False), dense((count, 1), dtypes.int32, False)
    scores = dense(logits.shape, dtypes.float32, False)
    sizes = count, classes, ignored, targets.strides[0]
    run = partial(kernel(simd_rows.class_loss, from_logits), *sizes)

    def mean_loss(given: Array, wanted: Array) -> list[Array] | None:
        if residence.is_away(given) or meta.is_meta(given) or meta.is_meta(wanted):
            return None
        given = elementwise.contiguous(given)
        results = [allocate(scores) if from_logits else given]
        results += allocate(number), allocate(number), allocate(column)
        return results if run(wanted, given, *results) else None

    return mean_loss


def gradient(grad: Array, scores: Array, classes: Array, count: Array) -> Array:
    """For the logits that gave the scores."""
    if not scores.layout.gpu:
        result = allocate(scores.layout)
        kernel(simd_rows.class_gradient)(*scores.layout.shape, grad, count, scores, classes, result)
        return result
    run = _gradient(grad.layout, scores.layout, classes.layout, count.layout)
    return run(grad, scores, classes, count)


@replayed
def _gradient(*kinds: Layout) -> Callable[[Array, Array, Array, Array], Array]:
    def run(grad: Array, scores: Array, classes: Array, count: Array) -> Array:
        columns = elementwise.positions(scores.layout.shape, (0, 1), 0, True)
        return elementwise.apply("class_gradient", scores, columns, classes, grad, count)

    return composite.prepare(run, *kinds)


@memoize
def _step(scores: Layout, targets: Layout, ignored: int) -> RoutineStep:
    count, classes = scores.shape
    number = dense((), dtypes.float32, True), "f32"
    return RoutineStep(
        "cross_entropy",
        "engine/class_loss",
        inputs={"scores": (scores, "f32"), "targets": (targets, "vec2<u32>")},
        outputs={
            "loss": number,
            "count": number,
            "chosen": (dense((count, 1), dtypes.int32, True), "i32"),
        },
        workgroups=1,
        constants={"threads": _gpu.get_device().workgroup_size},
        parameters={
            "rows": count,
            "classes": classes,
            "stride": targets.strides[0],
            "ignored_low": ignored,
            "ignored_high": ignored >> 32,
        },
        faults=True,
    )
