"""Greedy decoding by a model of distilgpt2's shape. Each token is read before the next."""

from __future__ import annotations

from bench.rows import BROWSER_PEERS, Row, Target, pytorch_sides

_TOKENS = 32

ROWS = [
    Row(
        "distilgpt2",
        pytorch_sides("decoding:decode", inference=True),
        size={"tokens": _TOKENS, "width": 768, "layers": 6, "heads": 12, "vocabulary": 50257},
        quick={"tokens": 3, "width": 32, "layers": 2, "heads": 2, "vocabulary": 101},
        targets=[Target(BROWSER_PEERS, 1.2), Target(["native"], 1)],
        tolerance=1e-3,
        work=_TOKENS,
        unit="tokens/s",
    )
]
