"""Single calls off the usual path, beside native PyTorch with one thread, to find the slow ones."""

from __future__ import annotations

from typing import Any

from bench.rows import Row, Target, beside_native, times_native

DEFAULT = False

# For each group: its calls, how many make a sample, and the target in times native's time.
_GROUPS = {
    "gpu": (
        "solve cholesky qr svd eigh batched-inv fft2 stft multinomial sort cdist index-add "
        "scatter-max unique grid-sample lstm ctc conv3d median beta",
        1,
        15,
    ),
    "cpu": (
        "add exp tanh gelu softmax layer-norm sum randn dropout max-pool matmul matmul64 "
        "numpy-matmul numpy-matmul64",
        1,
        8,
    ),
    "tiny": (
        "add matmul row item take tensor randint cat stack unique sort mean softmax cross-entropy",
        200,
        8,
    ),
}

ROWS = [
    Row(
        f"{group}-{name}",
        beside_native("calls:call"),
        size={"kind": f"{group}-{name}", "n": 512},
        quick={"n": 32},
        targets=[Target(["native"], 1 / most)],
        tolerance=0.01 if name == "beta" else 2e-3,
        repeat=repeat,
    )
    for group, (names, repeat, most) in _GROUPS.items()
    for name in names.split()
]


def summary(rows: list[dict[str, Any]]) -> dict[str, float]:
    figures: dict[str, float] = {}
    for group in _GROUPS:
        own = [row for row in rows if row["name"].startswith(group)]
        figures |= times_native(f"{group} calls", own)
    return figures
