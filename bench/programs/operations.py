"""Single operations on data that is already on the GPU, in plain PyTorch."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

import torch
from bench.programs.kit import Trial, digest, parameter, uniform

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
_STEPS_IN_A_SAMPLE = 10


def on_device(values: np.ndarray) -> Any:
    tensor = torch.from_numpy(values)
    return tensor.to(DEVICE) if DEVICE == "cuda" else tensor


def synchronize() -> None:
    if DEVICE == "cuda":
        torch.cuda.synchronize()


def tensor_digest(tensor: Any) -> list[float]:
    return digest(tensor.detach().cpu().numpy())


def copies(x: Any, count: int = _STEPS_IN_A_SAMPLE) -> Callable[[], Any]:
    """Gives equal tensors in turn. tablab would fuse the sums of one tensor, and read it once."""
    return itertools.cycle([x, *(x.clone() for _ in range(count - 1))]).__next__


def operation(
    kind: str,
    shape: Sequence[int],
    other: Sequence[int] = (),
    summed_copies: int = 1,
    dtype: str = "",
) -> Callable[[], Any]:
    if other:
        a, b = on_device(uniform("a", shape)), on_device(uniform("b", other))
        if dtype:
            a, b = a.to(getattr(torch, dtype)), b.to(getattr(torch, dtype))
        products = {
            "matmul": lambda: a @ b,
            "matmul_left_transposed": lambda: a.T @ b,
            "matmul_right_transposed": lambda: a @ b.T,
        }
        return products[kind]
    x = on_device(uniform("x", shape, 2, 0.5))
    weight, bias = (on_device(parameter(name, shape[-1:])) for name in ("weight", "bias"))
    summed = copies(x, summed_copies if "sum" in kind else 1)
    passes = {
        "elementwise": lambda: torch.tanh(x * 0.5 + 0.25) * x + torch.relu(x - 1) * 2,
        "sum": lambda: summed().sum(),
        "row_sums": lambda: summed().sum(1),
        "column_sums": lambda: summed().sum(0),
        "softmax": lambda: torch.softmax(x, -1),
        "layer_norm": lambda: torch.nn.functional.layer_norm(x, shape[-1:], weight, bias),
    }
    return passes[kind]


def operate(**size: Any) -> Trial:
    return Trial(operation(**size, summed_copies=_STEPS_IN_A_SAMPLE), synchronize, tensor_digest)
