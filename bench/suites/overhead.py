"""The Python time of a small add with autograd, and of a trace that is off."""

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
    ),
    Row(
        "trace-off",
        {
            OURS: Program("kernel", "overhead:layers", {"traced": True}),
            "untraced": Program("kernel", "overhead:layers", {"traced": False}),
        },
        size={"depth": 50},
        quick={"depth": 2},
        targets=[Target(["untraced"], 0.98)],
        reference="untraced",
        repeat=20,
    ),
]
