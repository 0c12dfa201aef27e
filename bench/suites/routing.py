"""The router's choice beside each device, its calibration, and the matmul that needs no GPU."""

from __future__ import annotations

from bench.rows import OURS, Program, Row, Target

DEFAULT = False

_SIDES = {
    side: Program("kernel", "routing:operate", {"mode": mode})
    for side, mode in {OURS: "auto", "cpu": "cpu", "gpu": "gpu"}.items()
}


def _row(name: str, kind: str, *shapes: tuple[int, ...]) -> Row:
    return Row(
        f"route-{name}",
        _SIDES,
        size={"kind": kind, "shapes": shapes},
        quick={"shapes": [[min(size, 8 if len(s) > 2 else 40) for size in s] for s in shapes]},
        targets=[Target(["cpu", "gpu"], 1 / 1.25)],
        reference="cpu",
    )


ROWS = [
    Row(
        "calibration",
        {OURS: Program("kernel", "routing:calibration", checks_itself=True)},
        reference=OURS,
    ),
    *(_row(f"matmul-{n}", "matmul", (n, n), (n, n)) for n in (64, 128, 192, 256, 384, 512, 1024)),
    _row("one-pass", "matmul", (2048, 2048), (2048, 1)),
    _row("skinny", "matmul", (16, 1024), (1024, 1024)),
    *(_row(f"conv-{n}", "convolution", (n, 16, 28, 28), (32, 16, 3, 3)) for n in (1, 4, 64)),
    *(_row(f"attention-{n}", "attention", (1, 4, n, 64), (1, 4, n, 64)) for n in (32, 128, 512)),
    *(
        Row(
            f"numpy-matmul-{dtype}",
            {
                OURS: Program("kernel-without-gpu", "routing:cpu_matmul"),
                "native": Program("native", "routing:cpu_matmul"),
            },
            size={"n": 512, "dtype": dtype},
            quick={"n": 40, "dtype": dtype},
            targets=[Target(["native"], 1 / 8)],
            work=2e-9 * 512**3,
            unit="GFLOP/s",
        )
        for dtype in ("float32", "float64")
    ),
]
