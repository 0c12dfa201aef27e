"""A small add with autograd, beside NumPy's small add in the same Pyodide."""

from __future__ import annotations

from bench.rows import OURS, Program, Row, Target

ROWS = [
    Row(
        "1000-small-adds",
        {
            OURS: Program("kernel", "overhead:tensor_adds"),
            "numpy": Program("kernel", "overhead:array_adds"),
            "native": Program("native", "overhead:tensor_adds"),
        },
        size={"operations": 1000},
        quick={"operations": 20},
        targets=[Target(["numpy"], 1 / 10)],
    )
]
