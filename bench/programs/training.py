"""Ordinary training steps. The batch is on the GPU, and the loss is read each step."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from bench.programs import models
from bench.programs.kit import Trial, integers, parameter, uniform
from bench.programs.operations import DEVICE, on_device, synchronize

_IMAGES = {"mlp": (784,), "cnn": (1, 28, 28), "resnet": (3, 32, 32)}
_MODELS = {"mlp": models.MLP, "cnn": models.CNN, "resnet": models.ResNet18, "gpt": models.GPT}
_OPTIMIZERS: dict[str, Callable[[Any], Any]] = {
    "mlp": lambda parameters: torch.optim.SGD(parameters, lr=0.5),
    "cnn": lambda parameters: torch.optim.Adam(parameters, lr=3e-4),
    "resnet": lambda parameters: torch.optim.SGD(parameters, lr=0.01, momentum=0.9),
    "gpt": lambda parameters: torch.optim.AdamW(parameters, lr=1e-4, weight_decay=0.01),
}


def set_up(
    kind: str, batch: int, **architecture: int
) -> tuple[Callable[[Any, Any], Any], Any, Any]:
    """The function that trains on one batch and returns its loss, and that batch."""
    model = _MODELS[kind](**architecture)
    weights = {
        name: torch.from_numpy(parameter(name, tuple(value.shape)))
        for name, value in model.named_parameters()
    }
    model.load_state_dict(weights, strict=False)
    if DEVICE == "cuda":
        model.to(DEVICE)
    optimizer = _OPTIMIZERS[kind](model.parameters())

    def train_on(x: Any, y: Any) -> Any:
        optimizer.zero_grad()
        loss: Any = torch.nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss

    if kind == "gpt":
        context, vocabulary = architecture["context"], architecture["vocabulary"]
        x = integers("x", (batch, context), vocabulary)
        y = integers("y", (batch * context,), vocabulary)
    else:
        x, y = uniform("x", (batch, *_IMAGES[kind])), integers("y", (batch,), 10)
    return train_on, on_device(x), on_device(y)


def loss_check(step: Callable[[], float]) -> Callable[[float], list[float]]:
    """The first loss checks the model. Its next two changes check gradients and optimizer."""

    def result(first: float) -> list[float]:
        second, third = step(), step()
        return [first, first - second, second - third]

    return result


def train(**size: Any) -> Trial:
    notes = peak_memory()
    train_on, x, y = set_up(**size)

    def step() -> float:
        return float(train_on(x, y).item())

    return Trial(step, synchronize, loss_check(step), notes)


def train_long(steps: int, **size: Any) -> Trial:
    """Like `train`, and then it reports how much the memory in use grows over `steps` more."""
    trial = train(**size)

    def notes() -> dict[str, float]:
        before, peak_before = torch.cuda.memory_reserved(), torch.cuda.max_memory_allocated()
        for _ in range(steps):
            trial.step()
        return {
            "reserved_bytes": before,
            "growth_of_reserved_bytes": torch.cuda.memory_reserved() - before,
            "growth_of_peak_bytes": torch.cuda.max_memory_allocated() - peak_before,
        }

    return Trial(trial.step, trial.wait, trial.result, notes)


def peak_memory() -> Callable[[], dict[str, float]]:
    """Notes the most GPU memory in use from now on, beyond what earlier rows still hold."""
    if DEVICE != "cuda":
        return dict
    synchronize()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    held = torch.cuda.memory_allocated()
    return lambda: {"peak_bytes": torch.cuda.max_memory_allocated() - held}
