"""The classifiers that tutorials fine-tune: ResNet, VGG, AlexNet, DenseNet and MobileNetV2."""

from __future__ import annotations

from typing import Any

from tablab._standins.torchvision.models import _weights
from tablab._standins.torchvision.models.alexnet import *  # noqa: F403
from tablab._standins.torchvision.models.densenet import *  # noqa: F403
from tablab._standins.torchvision.models.mobilenetv2 import *  # noqa: F403
from tablab._standins.torchvision.models.resnet import *  # noqa: F403
from tablab._standins.torchvision.models.vgg import *  # noqa: F403


def list_models() -> list[str]:
    return sorted(name for name, value in globals().items() if value in _weights.BUILDERS)


def get_model(name: str, **config: Any) -> Any:
    if name.lower() not in list_models():
        raise ValueError(f"Unknown model {name}. tablab's torchvision has {list_models()}")
    return globals()[name.lower()](**config)


def __getattr__(name: str) -> Any:
    raise AttributeError(f"tablab's torchvision has no models.{name}. It has {list_models()}")
