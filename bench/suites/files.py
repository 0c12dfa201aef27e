"""A notebook's cost beside its size, small files beside memory, and a package's second import."""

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
    ),
    Row(
        "pass-over-small-images",
        {
            OURS: Program("native", "files:image_pass", checks_itself=True),
            "from-memory": Program(
                "native", "files:image_pass", {"from_memory": True}, checks_itself=True
            ),
        },
        size={"count": 10_000},
        quick={"count": 100},
        targets=[Target(["from-memory"], 1 / 1.5)],
        reference=OURS,
        limit=300,
    ),
    Row(
        "second-import-of-pandas",
        {
            OURS: Program("native", "files:import_pandas", checks_itself=True),
            "first": Program(
                "native", "files:import_pandas", {"is_first": True}, checks_itself=True
            ),
        },
        size={},
        quick={},
        targets=[Target(["first"], 3)],
        reference=OURS,
        limit=300,
    ),
]
