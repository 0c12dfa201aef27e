"""AlexNet, in its one-column form (Krizhevsky, 2014)."""

from __future__ import annotations

from typing import Any

from tablab._standins.torchvision.models._weights import WeightsEnum, builder
from tablab.torch import nn
from tablab.torch._tensor import Tensor

__all__ = ["AlexNet", "AlexNet_Weights", "alexnet"]

# Input and output channels, kernel size, stride and padding, and whether pooling follows.
_STAGES = (
    ((3, 64, 11, 4, 2), True),
    ((64, 192, 5, 1, 2), True),
    ((192, 384, 3, 1, 1), False),
    ((384, 256, 3, 1, 1), False),
    ((256, 256, 3, 1, 1), True),
)


class AlexNet(nn.Module):
    def __init__(self, num_classes: int = 1000, dropout: float = 0.5) -> None:
        super().__init__()
        self.features = nn.Sequential()
        for convolution, pools in _STAGES:
            self.features.extend([nn.Conv2d(*convolution), nn.ReLU(inplace=True)])
            if pools:
                self.features.append(nn.MaxPool2d(3, 2))
        self.avgpool = nn.AdaptiveAvgPool2d((6, 6))
        self.classifier = nn.Sequential()
        for inputs in (256 * 6 * 6, 4096):
            self.classifier.extend([nn.Dropout(dropout), nn.Linear(inputs, 4096), nn.ReLU(True)])
        self.classifier.append(nn.Linear(4096, num_classes))

    def forward(self, x: Tensor) -> Any:
        return self.classifier(self.avgpool(self.features(x)).flatten(1))


class AlexNet_Weights(WeightsEnum):
    IMAGENET1K_V1 = DEFAULT = ("alexnet-owt-7be5be79", 256)


alexnet = builder(AlexNet_Weights, AlexNet)
