"""Mean cross-entropy of float32 logits on the GPU, which nearly every training step ends in.

Composed from other primitives it takes twenty ops. This takes four, forward and backward together.
"""

from __future__ import annotations

from collections.abc import Callable

from tablab import _gpu
from tablab._engine import composite, dtypes, elementwise, rows, tape
from tablab._engine.array import Array
from tablab._engine.layout import Layout, dense
from tablab._engine.memo import memoize
from tablab._engine.steps import RoutineStep

# One workgroup sums all rows.
_MAX_ROWS = 1 << 16


@memoize
def prepare(
    logits: Layout, targets: Layout, ignored: int
) -> Callable[[Array, Array], list[Array]] | None:
    """For logits [rows, classes] and int64 targets, or None if they do not suit.

    It gives the log-probabilities, the loss, the count of rows in it, and an int32 column of
    classes with -1 where ignored.
    """
    on_gpu = logits.resident and targets.resident
    if not (
        on_gpu and logits.dtype is dtypes.float32 and logits.size and targets.size <= _MAX_ROWS
    ):
        return None

    def mean_loss(given: Array, wanted: Array) -> list[Array]:
        scores = rows.softmax("log_softmax", given)
        return [
            scores,
            *tape.record_routine(_step(scores.layout, targets, ignored), scores, wanted),
        ]

    return composite.prepare(mean_loss, logits, targets)


def gradient(grad: Array, scores: Array, classes: Array, count: Array) -> Array:
    """For the logits that gave the scores."""
    run = _gradient(grad.layout, scores.layout, classes.layout, count.layout)
    return run(grad, scores, classes, count)


@memoize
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
