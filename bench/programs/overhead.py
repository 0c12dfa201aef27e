"""The Python time of a small operation. Recording, flushing and one wait are all counted."""

from __future__ import annotations

from typing import Any

from bench.programs.kit import Trial, digest, uniform
from bench.programs.operations import on_device, synchronize, tensor_digest


def _chains(x: Any, w: Any, operations: int) -> list[Any]:
    return [x + w + w + w + w + w + w + w + w + w + w for _ in range(operations // 10)]


def tensor_adds(operations: int) -> Trial:
    x, w = on_device(uniform("x", [16])), on_device(uniform("w", [16])).requires_grad_()
    return Trial(lambda: _chains(x, w, operations), synchronize, lambda ys: tensor_digest(ys[-1]))


def layers(depth: int, traced: bool) -> Trial:
    """With `traced`, the model is attached to a trace that is off, and the loop logs to it."""
    import tablab.torch as torch
    from tablab.debug import trace

    torch.manual_seed(0)
    model = torch.nn.Sequential(*(torch.nn.Linear(16, 16) for _ in range(depth))).cuda()
    x = on_device(uniform("x", [4, 16]))
    if traced:
        trace.attach(model)

    def run() -> Any:
        y = model(x)
        if traced:
            trace.log("logits", "output", data=y)
        return y

    return Trial(run, synchronize, tensor_digest)


def array_adds(operations: int) -> Trial:
    x, w = uniform("x", [16]), uniform("w", [16])
    return Trial(lambda: _chains(x, w, operations), result=lambda ys: digest(ys[-1]))
