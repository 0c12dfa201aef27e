"""Training steps, with the loss read each step."""

from __future__ import annotations

from bench.rows import BROWSER_PEERS, Row, Target, pytorch_sides

GPT = {
    "kind": "gpt",
    "batch": 32,
    "width": 384,
    "layers": 6,
    "heads": 6,
    "context": 256,
    "vocabulary": 65,
}
SMALL_GPT = {"batch": 2, "width": 16, "layers": 2, "heads": 2, "context": 8}
# The checked numbers include changes of the loss, in which rounding weighs far more.
TOLERANCE = 0.02
# A sample is a short loop, so that the wait that ends it does not count once for every step.
STEPS = 10

_SIDES = pytorch_sides("training:train")

ROWS = [
    Row(
        "mlp",
        _SIDES,
        size={"kind": "mlp", "batch": 128, "width": 512},
        quick={"batch": 8, "width": 16},
        targets=[Target(BROWSER_PEERS, 2.5), Target(["native"], 1)],
        tolerance=TOLERANCE,
        repeat=STEPS,
    ),
    Row(
        "cnn",
        _SIDES,
        size={"kind": "cnn", "batch": 128, "width": 32},
        quick={"batch": 4, "width": 2},
        targets=[Target(BROWSER_PEERS, 2), Target(["native"], 1 / 1.5)],
        tolerance=TOLERANCE,
        repeat=STEPS,
    ),
    Row(
        "resnet-18",
        _SIDES,
        size={"kind": "resnet", "batch": 128, "width": 64},
        quick={"batch": 4, "width": 2},
        targets=[Target(BROWSER_PEERS, 2), Target(["native"], 1 / 2.5)],
        tolerance=TOLERANCE,
        repeat=STEPS,
    ),
    Row(
        "gpt",
        _SIDES,
        size=GPT,
        quick=SMALL_GPT,
        targets=[
            Target(BROWSER_PEERS, 2),
            Target(["native"], 1 / 2),
            Target(["native"], 1 / 1.5, "peak_bytes"),
        ],
        tolerance=TOLERANCE,
    ),
]
