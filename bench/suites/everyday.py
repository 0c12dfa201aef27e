"""Whole programs of the kinds that users bring, beside native PyTorch on the same host."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from bench.rows import Row, Target, beside_native, times_native

DEFAULT = False


def _row(
    name: str,
    kind: str,
    size: Mapping[str, object],
    quick: Mapping[str, object],
    most: float | None = None,
    **options: Any,
) -> Row:
    """`most` is the target, in times native's time."""
    targets = [*([Target(["native"], 1 / most)] if most else []), *options.pop("targets", [])]
    sides = beside_native("everyday:trial", options.pop("runtime", "kernel"))
    # In a half type, the two sides round at different places.
    options.setdefault("tolerance", 0.03 if size.get("half") else 0.005)
    return Row(name, sides, {"kind": kind, **size}, quick, targets, limit=60, **options)


_GPT2 = {"width": 768, "layers": 12, "vocabulary": 50257, "context": 1024}
_SMALL_GPT2 = {"width": 24, "layers": 1, "vocabulary": 50, "context": 8}
_RESNET, _SMALL_RESNET = {"batch": 32, "side": 224}, {"batch": 2, "side": 32}
_ENCODER = {"batch": 32, "width": 256, "layers": 4}
_SMALL_ENCODER = {"batch": 2, "width": 16, "layers": 1}
_ON_THE_CPU: dict[str, tuple[Mapping[str, object], Mapping[str, object]]] = {
    "transformer": ({"batch": 16, "width": 128, "layers": 4}, _SMALL_ENCODER),
    "cnn": ({"batch": 64}, {"batch": 2}),
    "pinn": ({"points": 4096, "device": "cpu"}, {"points": 16}),
}

ROWS = [
    _row("gpt2-124m", "gpt2", {**_GPT2, "half": None}, _SMALL_GPT2),
    _row(
        "gpt2-124m-autocast",
        "gpt2",
        {**_GPT2, "half": "bfloat16"},
        _SMALL_GPT2,
        1.8,
        targets=[Target(["native"], 1 / 1.3, "peak_bytes")],
    ),
    *[
        _row(
            f"matmul-{half}",
            "half_matmul",
            {"n": 4096, "half": half},
            {"n": 16},
            repeat=10,
            work=2 * 4096**3 / 1e12,
            unit="TFLOP/s",
        )
        for half in ("float16", "bfloat16")
    ],
    _row(
        "attention-4k",
        "attention",
        {"length": 4096, "half": "float16"},
        {"length": 16},
        4,
        repeat=10,
    ),
    _row("resnet-50", "resnet50", {**_RESNET, "half": None}, _SMALL_RESNET, 1.5, tolerance=0.03),
    _row("resnet-50-autocast", "resnet50", {**_RESNET, "half": "float16"}, _SMALL_RESNET, 1.3),
    # Its figure is the first step, which should take under a second.
    _row(
        "resnet-50-second-start",
        "resnet50",
        {**_RESNET, "half": None},
        _SMALL_RESNET,
        tolerance=0.03,
        runtime="kernel-second-start",
    ),
    _row("encoder-new-lengths", "encoder", {**_ENCODER, "lengths": [20, 200]}, _SMALL_ENCODER, 1.5),
    _row("gru-cell-loop", "gru_cell_loop", {"steps": 50}, {"steps": 3}),
    _row("pinn", "pinn", {"points": 4096}, {"points": 16}),
    _row("fourier-layer", "fourier_layer", {"batch": 16, "side": 128}, {"batch": 1, "side": 16}, 3),
    _row("gaussian-process", "gaussian_process", {"points": 2048}, {"points": 16}, 10),
    _row("per-sample-gradients", "per_sample_gradients", {"batch": 256}, {"batch": 4}, 3),
    _row("neural-ode", "neural_ode", {"times": 50}, {"times": 3}),
    _row("dataset-epoch", "tensor_dataset_epoch", {"samples": 6400}, {"samples": 64}),
    _row("tiny-steps-cpu", "tiny_steps", {"steps": 100}, {"steps": 2}, 4),
    _row("policy-rollout-cpu", "policy_rollout", {"steps": 100}, {"steps": 2}, 3),
    *[_row(f"{kind}-cpu", kind, *sizes, 1) for kind, sizes in _ON_THE_CPU.items()],
    *[
        _row(f"{kind}-no-gpu", kind, {**size, "threads": 1}, quick, 4, runtime="kernel-without-gpu")
        for kind, (size, quick) in _ON_THE_CPU.items()
    ],
]


def summary(rows: list[dict[str, Any]]) -> dict[str, float]:
    with_gpu = [row for row in rows if not row["name"].endswith(("-no-gpu", "-second-start"))]
    return times_native("everyday rows with a GPU", with_gpu)
