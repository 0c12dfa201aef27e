"""The yardstick for memory-bound work: a hand-written kernel that only copies."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench.programs.kit import Trial, uniform
from tablab import _gpu

_BYTES_PER_WORKGROUP = 256 * 4 * 16
_CHECKED_FLOATS = 4096


def copy(kind: str, shape: Sequence[int]) -> Trial:
    """Moves as many bytes as the operation must. A sum only reads, so half its input is copied."""
    device = _gpu.get_device()
    copied_bytes = math.prod(shape) * (2 if "sum" in kind else 4)
    workgroups = copied_bytes // _BYTES_PER_WORKGROUP
    values = uniform("x", [workgroups * _BYTES_PER_WORKGROUP // 4])
    source, target = device.upload(values.data.cast("B")), device.allocate(values.nbytes)
    shader = _gpu.Shader("stream", Path(__file__).with_suffix(".wgsl").read_text(), "rw")

    def check(_: None) -> list[float]:
        for start in (0, (values.size - _CHECKED_FLOATS) // 2, values.size - _CHECKED_FLOATS):
            copied = np.empty(_CHECKED_FLOATS, np.float32)
            device.read(target, copied.data.cast("B"), 4 * start)
            np.testing.assert_array_equal(copied, values[start : start + _CHECKED_FLOATS])
        return []

    def step() -> None:
        device.dispatch(shader, (workgroups, 1, 1), [source, target])

    return Trial(step, device.synchronize, check)
