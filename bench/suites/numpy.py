"""Whole NumPy programs on `tablab.numpy`, beside NumPy in the same Pyodide."""

from __future__ import annotations

import statistics
from typing import Any

from bench.rows import OURS, Program, Row, Target


def _row(name: str, size: dict[str, int], quick: dict[str, int], tolerance: float = 1e-3) -> Row:
    libraries = {OURS: "tablab.numpy", "numpy": "numpy"}
    return Row(
        f"numpy-{name.replace('_', '-')}",
        {
            side: Program("kernel", f"arrays:{name}", {"library": x})
            for side, x in libraries.items()
        },
        size,
        quick,
        targets=[Target(["numpy"], 8.8)],
        reference="numpy",
        tolerance=tolerance,
        limit=60,
    )


ROWS = [
    _row("matmul", {"n": 768}, {"n": 32}),
    _row("elementwise_chain", {"n": 1 << 21, "steps": 10}, {"n": 256, "steps": 2}),
    _row("reductions", {"n": 2048, "steps": 40}, {"n": 32, "steps": 2}),
    _row("stencil", {"n": 1024, "steps": 200}, {"n": 18, "steps": 3}),
    _row("n_body", {"n": 2048, "steps": 4}, {"n": 16, "steps": 2}),
    _row(
        "k_means",
        {"n": 1 << 16, "dimensions": 16, "clusters": 16, "steps": 8},
        {"n": 128, "steps": 2},
    ),
    _row("monte_carlo", {"n": 1 << 20, "steps": 32}, {"n": 1 << 17, "steps": 2}, tolerance=5e-3),
    _row("sort", {"n": 1 << 23}, {"n": 1000}),
]


def summary(rows: list[dict[str, Any]]) -> dict[str, float]:
    ratios = [target["ratio"] for row in rows for target in row["targets"]]
    if len(ratios) < len(ROWS):
        return {}
    return {"geometric mean over NumPy (target 100)": statistics.geometric_mean(ratios)}
