"""Ops on CPU tensors, under each setting of the router."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import torch
from bench.programs.kit import Trial, digest, uniform
from tablab import devices

F = torch.nn.functional
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "matmul": torch.matmul,
    "convolution": lambda images, filters: F.conv2d(images, filters, padding=1),
    "attention": lambda q, k: F.scaled_dot_product_attention(q, k, k),
}


def operate(mode: str, kind: str, shapes: Sequence[Sequence[int]]) -> Trial:
    inputs = [torch.from_numpy(uniform(f"x{n}", shape)) for n, shape in enumerate(shapes)]
    if mode == "auto":
        devices.rates()

    def step() -> Any:
        devices.set_routing(mode)
        try:
            return _OPERATIONS[kind](*inputs).numpy()
        finally:
            devices.set_routing("auto")

    def predictions() -> dict[str, float]:
        earlier = devices.decisions()[-1:]
        step()
        made = devices.decisions()[-1:]
        if not made or (earlier and made[0] is earlier[0]) or not made[0].cpu_seconds:
            return {}
        return {"predicted_cpu": made[0].cpu_seconds, "predicted_gpu": made[0].gpu_seconds or 0}

    return Trial(step, notes=predictions)


def calibration() -> Trial:
    def step() -> float:
        started = time.perf_counter()
        devices.calibrate()
        return time.perf_counter() - started

    return Trial(step, result=lambda _: [], notes=lambda: vars(devices.rates()), times_itself=True)


def cpu_matmul(n: int, dtype: str) -> Trial:
    a, b = (uniform(name, (n, n)).astype(dtype) for name in "ab")
    return Trial(lambda: a @ b, result=digest)
