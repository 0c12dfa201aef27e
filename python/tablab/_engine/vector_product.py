"""A vector times a matrix in one kernel, into which a bias and an activation can fuse."""

from __future__ import annotations

from tablab import _gpu
from tablab._engine import dtypes, tuning
from tablab._engine.compiler.registers import QUADS
from tablab._engine.layout import UNALIGNED, Layout
from tablab._engine.steps import RoutineStep

# Beyond this a reduction is better, since it can split a long sum among workgroups.
_LONGEST = 16384
_ITEMS_PER_THREAD = 6
# Four threads of four columns each read a whole cache line.
_FEWEST_TEAMS = 4


def step_for(vector: Layout, matrix: Layout, output: Layout) -> RoutineStep | None:
    """For factors [..., 1, k] and [..., k, n], or None if they do not suit.

    The matrix may be of a half type. The vector and the result are float32.
    """
    length, columns = matrix.shape[-2:]
    along_k = matrix.strides[-2] == 1
    run, pitch = (length, matrix.strides[-1]) if along_k else (columns, matrix.strides[-2])
    suits = (
        output.size == columns > 1
        and length <= _LONGEST
        and output.dtype is dtypes.float32
        and vector.contiguous
        and (along_k or matrix.strides[-1] == 1)
        and run % 4 == pitch % 4 == 0
        and UNALIGNED not in (vector.shift, matrix.shift)
    )
    if not suits:
        return None
    threads = _gpu.get_device().workgroup_size
    items, outputs = (length // 4, columns) if along_k else (length, columns // 4)
    most_lanes = threads if along_k else threads // _FEWEST_TEAMS
    lanes = min(most_lanes, tuning.power_of_two_above(items // _ITEMS_PER_THREAD))
    quad, widen = QUADS[matrix.dtype]
    return RoutineStep(
        "vector_product",
        "engine/vector_product",
        inputs={"x": (vector, "vec4<f32>" if along_k else "f32"), "matrix": (matrix, quad)},
        outputs={"out": (output, "f32")},
        workgroups=-(-outputs // (threads // lanes)),
        constants={"threads": threads, "along_k": along_k, "widen": widen},
        parameters={"items": items, "outputs": outputs, "lanes": lanes, "pitch": pitch // 4},
        emit_width=1 if along_k else 4,
        # Memory sets its pace, and reading a number takes as long as many multiply-adds.
        work=20 * matrix.size,
    )
