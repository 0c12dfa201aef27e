"""How long Firefox takes to answer a read, against its own 100 ms timer."""

from __future__ import annotations

from bench.rows import OURS, Program, Row, Target

DEFAULT = False

ROWS = [
    Row(
        "firefox-readback",
        {
            OURS: Program("native", "firefox:readback", {"polled": True}, checks_itself=True),
            "unpolled": Program(
                "native", "firefox:readback", {"polled": False}, checks_itself=True
            ),
        },
        size={"reads": 20},
        quick={"reads": 2},
        targets=[Target(["unpolled"], 10)],
        reference=OURS,
        limit=180,
    )
]
