"""What 64-bit integers add to a small NumPy call. It needs no GPU, and downloads NumPy's wheel."""

from __future__ import annotations

from bench.programs.integer_calls import CALLS
from bench.rows import OURS, Program, Row, Target

DEFAULT = False

_CALLS = "integers:small_calls"

ROWS = [
    Row(
        "small-integer-calls",
        {
            OURS: Program("native", _CALLS, {"side": 0}, checks_itself=True),
            "unchanged": Program("native", _CALLS, {"side": 1}, checks_itself=True),
        },
        targets=[Target(["unchanged"], 1 / 1.2, name) for name in CALLS],
        reference=OURS,
        limit=240,
    )
]
