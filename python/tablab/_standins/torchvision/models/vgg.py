"""VGG (Simonyan and Zisserman, 2015)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tablab._standins.torchvision.models._weights import WeightsEnum, builder, initialise_by_fan_out
from tablab.torch import nn
from tablab.torch._tensor import Tensor

__all__ = [
    "VGG",
    "VGG11_BN_Weights",
    "VGG11_Weights",
    "VGG13_BN_Weights",
    "VGG13_Weights",
    "VGG16_BN_Weights",
    "VGG16_Weights",
    "VGG19_BN_Weights",
    "VGG19_Weights",
    "vgg11",
    "vgg11_bn",
    "vgg13",
    "vgg13_bn",
    "vgg16",
    "vgg16_bn",
    "vgg19",
    "vgg19_bn",
]

_WIDTHS = (64, 128, 256, 512, 512)


class VGG(nn.Module):
    def __init__(
        self,
        features: nn.Module,
        num_classes: int = 1000,
        init_weights: bool = True,
        dropout: float = 0.5,
    ) -> None:
        super().__init__()
        self.features = features
        self.avgpool = nn.AdaptiveAvgPool2d((7, 7))
        self.classifier = nn.Sequential()
        for inputs in (512 * 7 * 7, 4096):
            self.classifier.extend([nn.Linear(inputs, 4096), nn.ReLU(True), nn.Dropout(dropout)])
        self.classifier.append(nn.Linear(4096, num_classes))
        if init_weights:
            self.apply(initialise_by_fan_out)

    def forward(self, x: Tensor) -> Any:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


def _features(depths: Sequence[int], batch_norm: bool) -> nn.Sequential:
    layers, inputs = nn.Sequential(), 3
    for depth, width in zip(depths, _WIDTHS, strict=True):
        for _ in range(depth):
            layers.append(nn.Conv2d(inputs, width, 3, padding=1))
            if batch_norm:
                layers.append(nn.BatchNorm2d(width))
            layers.append(nn.ReLU(inplace=True))
            inputs = width
        layers.append(nn.MaxPool2d(2, 2))
    return layers


def _vgg(depths: Sequence[int], batch_norm: bool, **options: Any) -> VGG:
    return VGG(_features(depths, batch_norm), **options)


class VGG11_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("vgg11-8a719046", 256)


class VGG11_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("vgg11_bn-6002323d", 256)


class VGG13_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("vgg13-19584684", 256)


class VGG13_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("vgg13_bn-abd245e5", 256)


class VGG16_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("vgg16-397923af", 256)


class VGG16_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("vgg16_bn-6c64b313", 256)


class VGG19_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("vgg19-dcbb9e9d", 256)


class VGG19_BN_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("vgg19_bn-c79401a0", 256)


vgg11 = builder(VGG11_Weights, _vgg, (1, 1, 2, 2, 2), batch_norm=False)
vgg11_bn = builder(VGG11_BN_Weights, _vgg, (1, 1, 2, 2, 2), batch_norm=True)
vgg13 = builder(VGG13_Weights, _vgg, (2, 2, 2, 2, 2), batch_norm=False)
vgg13_bn = builder(VGG13_BN_Weights, _vgg, (2, 2, 2, 2, 2), batch_norm=True)
vgg16 = builder(VGG16_Weights, _vgg, (2, 2, 3, 3, 3), batch_norm=False)
vgg16_bn = builder(VGG16_BN_Weights, _vgg, (2, 2, 3, 3, 3), batch_norm=True)
vgg19 = builder(VGG19_Weights, _vgg, (2, 2, 4, 4, 4), batch_norm=False)
vgg19_bn = builder(VGG19_BN_Weights, _vgg, (2, 2, 4, 4, 4), batch_norm=True)
