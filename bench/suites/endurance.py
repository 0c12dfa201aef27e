"""Whether GPU memory stays flat over 1,000 GPT steps."""

from __future__ import annotations

from bench.rows import OURS, Program, Row
from bench.suites.training import GPT, SMALL_GPT, TOLERANCE

DEFAULT = False

ROWS = [
    Row(
        "gpt-1000-steps",
        {
            OURS: Program("kernel", "training:train_long", {"steps": 1000}),
            "native": Program("native", "training:train"),
        },
        size=GPT,
        quick=SMALL_GPT,
        tolerance=TOLERANCE,
        limit=200,
    )
]
