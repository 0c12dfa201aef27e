"""Single layers and ops beside native PyTorch, to find the slow ones."""

from __future__ import annotations

from typing import Any

from bench.rows import Row, Target, beside_native, times_native

DEFAULT = False

_IMAGES = "layers:with_gradients", [64, 128, 32, 32], [2, 16, 9, 9]
_MATRIX = "layers:forward", [2048, 4096], [8, 128]
_KINDS = {
    "average_pool": _IMAGES,
    "adaptive_average_pool": _IMAGES,
    "adaptive_max_pool": _IMAGES,
    "bilinear_resize": _IMAGES,
    "reflection_pad": _IMAGES,
    "unfold": _IMAGES,
    "group_norm": _IMAGES,
    "depthwise_conv": _IMAGES,
    "transposed_conv": _IMAGES,
    "cumsum": _MATRIX,
    "topk": _MATRIX,
    "row_sort": _MATRIX,
    "argmax": _MATRIX,
    "mask": _MATRIX,
}

ROWS = [
    Row(
        kind.replace("_", "-"),
        beside_native(entry),
        size={"kind": kind, "shape": shape},
        quick={"shape": quick},
        targets=[Target(["native"], 1 / 15)],
        tolerance=1e-3,
        repeat=10,
    )
    for kind, (entry, shape, quick) in _KINDS.items()
]


def summary(rows: list[dict[str, Any]]) -> dict[str, float]:
    return times_native("layers", rows)
