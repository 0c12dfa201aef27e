"""Mean cross-entropy of float32 logits on the GPU, which nearly every training step ends in.

Composed from other primitives it takes twenty ops. This takes four, forward and backward together.
"""

from __future__ import annotations

from tablab import _gpu
from tablab._engine import dtypes, elementwise, tape
from tablab._engine.array import Array
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.steps import RoutineStep

# One workgroup sums all rows.
_MAX_ROWS = 1 << 16


def applies(logits: Layout, targets: Layout) -> bool:
    return (
        logits.resident
        and targets.resident
        and logits.dtype is dtypes.float32
        and logits.size > 0
        and targets.size <= _MAX_ROWS
    )


def mean_loss(scores: Array, targets: Array, ignored: int) -> list[Array]:
    """For contiguous log-probabilities [rows, classes] and int64 targets.

    Gives the loss, the count of rows in it, and an int32 column of classes with -1 where ignored.
    """
    return tape.record_routine(_step(scores.layout, targets.layout, ignored), scores, targets)


def gradient(grad: Array, scores: Array, classes: Array, count: Array) -> Array:
    """For the logits that gave the scores."""
    columns = elementwise.positions(scores.layout.shape, (0, 1), 0, True)
    return elementwise.apply("class_gradient", scores, columns, classes, grad, count)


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
