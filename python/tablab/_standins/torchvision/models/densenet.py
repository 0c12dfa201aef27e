"""DenseNet (Huang et al., 2017)."""

from __future__ import annotations

import re
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._standins.torchvision.models._weights import WeightsEnum, builder
from tablab.torch import nn
from tablab.torch._tensor import Tensor

__all__ = [
    "DenseNet",
    "DenseNet121_Weights",
    "DenseNet161_Weights",
    "DenseNet169_Weights",
    "DenseNet201_Weights",
    "densenet121",
    "densenet161",
    "densenet169",
    "densenet201",
]


def _unit(suffix: str, inputs: int, outputs: int, kernel: int) -> dict[str, nn.Module]:
    return {
        f"norm{suffix}": nn.BatchNorm2d(inputs),
        f"relu{suffix}": nn.ReLU(inplace=True),
        f"conv{suffix}": nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False),
    }


class _DenseLayer(nn.Sequential):
    def __init__(self, inputs: int, growth: int, bottleneck: int, drop_rate: float) -> None:
        super().__init__(
            OrderedDict(_unit("1", inputs, bottleneck, 1) | _unit("2", bottleneck, growth, 3))
        )
        self.drop_rate = drop_rate

    def forward(self, input: Tensor) -> Tensor:
        return nn.functional.dropout(super().forward(input), self.drop_rate, self.training)


class _DenseBlock(nn.ModuleDict):
    def forward(self, input: Tensor) -> Tensor:
        for layer in self.values():
            input = torch.cat([input, layer(input)], 1)
        return input


class _Transition(nn.Sequential):
    def __init__(self, inputs: int) -> None:
        super().__init__(OrderedDict(_unit("", inputs, inputs // 2, 1), pool=nn.AvgPool2d(2, 2)))


class DenseNet(nn.Module):
    def __init__(
        self,
        growth_rate: int = 32,
        block_config: Sequence[int] = (6, 12, 24, 16),
        num_init_features: int = 64,
        bn_size: int = 4,
        drop_rate: float = 0,
        num_classes: int = 1000,
    ) -> None:
        super().__init__()
        width = num_init_features
        layers = OrderedDict(
            conv0=nn.Conv2d(3, width, 7, 2, 3, bias=False),
            norm0=nn.BatchNorm2d(width),
            relu0=nn.ReLU(inplace=True),
            pool0=nn.MaxPool2d(3, 2, 1),
        )
        for number, depth in enumerate(block_config, 1):
            block = layers[f"denseblock{number}"] = _DenseBlock()
            for place in range(1, depth + 1):
                sizes = width, growth_rate, bn_size * growth_rate
                block[f"denselayer{place}"] = _DenseLayer(*sizes, drop_rate)
                width += growth_rate
            if number < len(block_config):
                layers[f"transition{number}"] = _Transition(width)
                width //= 2
        self.features = nn.Sequential(OrderedDict(layers, norm5=nn.BatchNorm2d(width)))
        self.classifier = nn.Linear(width, num_classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight)
        nn.init.zeros_(self.classifier.bias)

    def forward(self, x: Tensor) -> Any:
        return self.classifier(self.features(x).relu().mean((2, 3)))


class _OldWeights(WeightsEnum):
    def _for_model(self, state: dict[str, Any]) -> dict[str, Any]:
        """The files date from when a layer could be named `norm.1`."""
        return {re.sub(r"(norm|conv)\.([12])\.", r"\1\2.", key): state[key] for key in state}


class DenseNet121_Weights(_OldWeights):
    IMAGENET1K_V1 = DEFAULT = ("densenet121-a639ec97", 256)


class DenseNet161_Weights(_OldWeights):
    IMAGENET1K_V1 = DEFAULT = ("densenet161-8d451a50", 256)


class DenseNet169_Weights(_OldWeights):
    IMAGENET1K_V1 = DEFAULT = ("densenet169-b2777c0a", 256)


class DenseNet201_Weights(_OldWeights):
    IMAGENET1K_V1 = DEFAULT = ("densenet201-c1103571", 256)


densenet121 = builder(DenseNet121_Weights, DenseNet, 32, (6, 12, 24, 16), 64)
densenet161 = builder(DenseNet161_Weights, DenseNet, 48, (6, 12, 36, 24), 96)
densenet169 = builder(DenseNet169_Weights, DenseNet, 32, (6, 12, 32, 32), 64)
densenet201 = builder(DenseNet201_Weights, DenseNet, 32, (6, 12, 48, 32), 64)
