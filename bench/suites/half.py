"""Half types: inference beside ONNX Runtime Web, and training that must follow PyTorch's."""

from __future__ import annotations

from bench.rows import Program, Row, Target, beside_native

DEFAULT = False
_TOKENS = 32
_TARGETS = [Target(["onnxruntime"], 1.5)]
# SmolLM2-135M's shape.
_LLAMA = {
    "width": 576,
    "hidden": 1536,
    "layers": 30,
    "heads": 9,
    "shared_heads": 3,
    "vocabulary": 49152,
}
# A rehearsal is in float32, since ONNX Runtime needs `shader-f16`, which SwiftShader lacks.
_SMALL_LLAMA = {
    "width": 64,
    "hidden": 32,
    "layers": 2,
    "heads": 4,
    "shared_heads": 2,
    "vocabulary": 101,
}


def _sides(entry: str) -> dict[str, Program]:
    return {**beside_native(entry), "onnxruntime": Program("onnxruntime", entry.partition(":")[2])}


ROWS = [
    Row(
        "matmul-4096-float16",
        _sides("operations:operate"),
        size={"kind": "matmul", "shape": [4096, 4096], "other": [4096, 4096], "dtype": "float16"},
        quick={"shape": [16, 16], "other": [16, 16], "dtype": "float32"},
        targets=_TARGETS,
        # ONNX Runtime may sum in float16.
        tolerance=0.05,
        repeat=10,
        work=2 * 4096**3 / 1e12,
        unit="TFLOP/s",
    ),
    Row(
        "llama-float16",
        _sides("llama:llama"),
        size={**_LLAMA, "tokens": _TOKENS, "dtype": "float16"},
        quick={**_SMALL_LLAMA, "tokens": 3, "dtype": "float32"},
        targets=_TARGETS,
        tolerance=0.05,
        work=_TOKENS,
        unit="tokens/s",
        limit=60,
    ),
    *[
        Row(
            f"loss-curve-{half}",
            beside_native("everyday:trial"),
            size={"kind": "loss_curve", "steps": 500, "batch": 16, "context": 96, "half": half},
            quick={"steps": 2, "batch": 1, "context": 4},
            tolerance=0.01,
            limit=60,
        )
        for half in ("float16", "bfloat16")
    ],
]
