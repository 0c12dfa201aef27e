"""Common layers with their gradients, and other ops that no model row covers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from bench.programs.kit import Trial, parameter, uniform
from bench.programs.operations import DEVICE, copies, on_device, synchronize, tensor_digest

nn = torch.nn

_LAYERS: dict[str, Callable[[int], Any]] = {
    "average_pool": lambda channels: nn.AvgPool2d(3, 1, 1),
    "adaptive_average_pool": lambda channels: nn.AdaptiveAvgPool2d(7),
    "adaptive_max_pool": lambda channels: nn.AdaptiveMaxPool2d(7),
    "bilinear_resize": lambda channels: nn.Upsample(scale_factor=2, mode="bilinear"),
    "reflection_pad": lambda channels: nn.ReflectionPad2d(3),
    "unfold": lambda channels: nn.Unfold(3, padding=1),
    "group_norm": lambda channels: nn.GroupNorm(8, channels),
    "depthwise_conv": lambda channels: nn.Conv2d(channels, channels, 3, 1, 1, groups=channels),
    "transposed_conv": lambda channels: nn.ConvTranspose2d(channels, channels // 2, 4, 2, 1),
}
_OPERATIONS: dict[str, Callable[[Any], Any]] = {
    "cumsum": lambda x: x.cumsum(1),
    "topk": lambda x: x.topk(8).values,
    "row_sort": lambda x: x.sort().values,
    "argmax": lambda x: x.argmax(1).float(),
    "mask": lambda x: x[x > 1],
}


def with_gradients(kind: str, shape: Sequence[int]) -> Trial:
    layer, next_input = _LAYERS[kind](shape[1]), copies(on_device(uniform("x", shape)))
    weights = layer.named_parameters()
    layer.load_state_dict({k: torch.from_numpy(parameter(k, tuple(v.shape))) for k, v in weights})
    parameters = list(layer.to(DEVICE).parameters())

    def step() -> Any:
        x = next_input().requires_grad_()
        return torch.autograd.grad(layer(x).sin().sum(), [x, *parameters])

    return Trial(step, synchronize, lambda gradients: tensor_digest(gradients[0]))


def forward(kind: str, shape: Sequence[int]) -> Trial:
    next_input = copies(on_device(uniform("x", shape, 1, 1)))
    return Trial(lambda: _OPERATIONS[kind](next_input()), synchronize, tensor_digest)
