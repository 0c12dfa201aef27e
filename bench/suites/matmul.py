"""Matrix products of float32 operands."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bench.rows import BROWSER_PEERS, Row, Target, pytorch_sides

_OTHER_SHAPES = (Target(BROWSER_PEERS, 1.3),)


def _shapes(kind: str, batch: Sequence[int], m: int, k: int, n: int) -> dict[str, object]:
    return {
        "kind": kind,
        "shape": [*batch, k, m] if kind == "matmul_left_transposed" else [*batch, m, k],
        "other": [*batch, n, k] if kind == "matmul_right_transposed" else [*batch, k, n],
    }


def _row(
    name: str,
    sizes: tuple[int, int, int],
    kind: str = "matmul",
    batch: Sequence[int] = (),
    targets: Sequence[Target] = _OTHER_SHAPES,
) -> Row:
    return Row(
        f"matmul-{name}",
        pytorch_sides("operations:operate", inference=True),
        size=_shapes(kind, batch, *sizes),
        quick=_shapes(kind, [2] * len(batch), *(size // 64 + 3 for size in sizes)),
        targets=targets,
        repeat=10,
        work=2e-12 * math.prod([*batch, *sizes]),
        unit="TFLOP/s",
        limit=15,
    )


ROWS = [
    _row(
        "4096",
        (4096, 4096, 4096),
        targets=[Target(BROWSER_PEERS, 1.7), Target(["tfjs"], 1.3), Target(["native"], 0.75)],
    ),
    _row("1024", (1024, 1024, 1024)),
    _row("odd", (2047, 1531, 3001)),
    _row("left-transposed", (2048, 2048, 2048), "matmul_left_transposed"),
    _row("right-transposed", (2048, 2048, 2048), "matmul_right_transposed"),
    _row("batched", (512, 64, 512), batch=[64]),
    _row("skinny", (16, 4096, 4096)),
]
