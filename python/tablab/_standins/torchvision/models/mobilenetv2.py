"""MobileNetV2 (Sandler et al., 2018)."""

from __future__ import annotations

from typing import Any

from tablab._standins.torchvision.models._weights import WeightsEnum, builder, initialise_by_fan_out
from tablab.torch import nn
from tablab.torch._tensor import Tensor

__all__ = ["MobileNetV2", "MobileNet_V2_Weights", "mobilenet_v2"]

# The paper's table 2: expansion, output channels, blocks, and the first block's stride.
_STAGES = (
    (1, 16, 1, 1),
    (6, 24, 2, 2),
    (6, 32, 3, 2),
    (6, 64, 4, 2),
    (6, 96, 3, 1),
    (6, 160, 3, 2),
    (6, 320, 1, 1),
)


def _rounded(channels: float) -> int:
    """The nearest multiple of eight, but no more than a tenth below."""
    nearest = max(int(channels + 4) // 8 * 8, 8)
    return nearest + 8 * (nearest < 0.9 * channels)


class Conv2dNormActivation(nn.Sequential):
    """The name under which torchvision prints these three layers."""


def _unit(inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, 1, groups, bias=False)
    return Conv2dNormActivation(convolution, nn.BatchNorm2d(outputs), nn.ReLU6(inplace=True))


class InvertedResidual(nn.Module):
    def __init__(self, inp: int, oup: int, stride: int, expand_ratio: int) -> None:
        super().__init__()
        wide = inp * expand_ratio
        self.use_res_connect = stride == 1 and inp == oup
        self.conv = nn.Sequential(
            *([_unit(inp, wide, 1)] if expand_ratio != 1 else []),
            _unit(wide, wide, 3, stride, groups=wide),
            nn.Conv2d(wide, oup, 1, bias=False),
            nn.BatchNorm2d(oup),
        )

    def forward(self, x: Tensor) -> Any:
        return x + self.conv(x) if self.use_res_connect else self.conv(x)


class MobileNetV2(nn.Module):
    def __init__(
        self, num_classes: int = 1000, width_mult: float = 1.0, *, dropout: float = 0.2
    ) -> None:
        super().__init__()
        inputs = _rounded(32 * width_mult)
        self.last_channel = _rounded(1280 * max(width_mult, 1))
        self.features = nn.Sequential(_unit(3, inputs, 3, 2))
        for expansion, channels, blocks, stride in _STAGES:
            outputs = _rounded(channels * width_mult)
            for step in [stride] + [1] * (blocks - 1):
                self.features.append(InvertedResidual(inputs, outputs, step, expansion))
                inputs = outputs
        self.features.append(_unit(inputs, self.last_channel, 1))
        self.classifier = nn.Sequential(
            nn.Dropout(dropout), nn.Linear(self.last_channel, num_classes)
        )
        self.apply(initialise_by_fan_out)

    def forward(self, x: Tensor) -> Any:
        return self.classifier(self.features(x).mean((2, 3)))


class MobileNet_V2_Weights(WeightsEnum):
    IMAGENET1K_V1 = ("mobilenet_v2-b0353104", 256)
    IMAGENET1K_V2 = DEFAULT = ("mobilenet_v2-7ebf99e0", 232)


mobilenet_v2 = builder(MobileNet_V2_Weights, MobileNetV2)
