"""Whether saving and opening a notebook grows no faster than its size."""

from __future__ import annotations

from bench.rows import OURS, Program, Row, Target

DEFAULT = False

ROWS = [
    Row(
        "save-and-open-100-mb",
        {
            OURS: Program("native", "files:save_and_open", checks_itself=True),
            "a-tenth": Program("native", "files:save_and_open", {"share": 0.1}, checks_itself=True),
        },
        size={"megabytes": 100},
        quick={"megabytes": 1},
        targets=[Target(["a-tenth"], 1 / 12)],
        reference=OURS,
        limit=300,
    )
]
