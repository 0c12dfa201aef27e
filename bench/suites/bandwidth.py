"""Memory-bound operations on 256 MiB of float32."""

from __future__ import annotations

import math

from bench.rows import BROWSER_PEERS, Program, Row, Target, pytorch_sides

# With 65,536 rows, pyborch exceeds the limit on workgroups.
_SHAPE = [32768, 2048]


def _row(kind: str) -> Row:
    passes = 1 if "sum" in kind else 2
    return Row(
        kind.replace("_", "-"),
        {
            **pytorch_sides("operations:operate", inference=True),
            "stream": Program("kernel", "stream:copy", checks_itself=True),
        },
        size={"kind": kind, "shape": _SHAPE},
        quick={"shape": [128, 128]},
        targets=[Target(BROWSER_PEERS, 1.3), Target(["stream"], 0.8)],
        tolerance=1e-3,
        repeat=10,
        work=4e-9 * passes * math.prod(_SHAPE),
        unit="GB/s",
        limit=15,
    )


ROWS = [
    _row(kind)
    for kind in ("elementwise", "sum", "row_sums", "column_sums", "softmax", "layer_norm")
]
