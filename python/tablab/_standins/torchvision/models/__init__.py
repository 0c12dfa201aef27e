"""The ResNet family."""

from __future__ import annotations

from typing import Any

from tablab._standins.torchvision.models import resnet
from tablab._standins.torchvision.models.resnet import *  # noqa: F403


def list_models() -> list[str]:
    return sorted(name for name in resnet.__all__ if name.islower())


def get_model(name: str, **config: Any) -> Any:
    if name.lower() not in list_models():
        raise ValueError(f"Unknown model {name}. tablab's torchvision has {list_models()}")
    return getattr(resnet, name.lower())(**config)


def __getattr__(name: str) -> Any:
    raise AttributeError(f"tablab's torchvision has no models.{name}. It has {list_models()}")
