"""A model's first weights, drawn or published, and the preprocessing for the published ones."""

from __future__ import annotations

import enum
from collections.abc import Callable
from typing import Any

from tablab._standins.torchvision import _images
from tablab._standins.torchvision.transforms import functional
from tablab._standins.torchvision.transforms._base import Transform
from tablab.torch import nn
from tablab.torch.hub import load_state_dict_from_url

BUILDERS: list[Callable[..., Any]] = []


class ImageClassification(Transform):
    def __init__(self, *, crop_size: int = 224, resize_size: int = 256, antialias: Any = True):
        super().__init__()
        self.crop_size = [crop_size]
        self.resize_size = [resize_size]
        self.antialias = antialias
        self.mean = [0.485, 0.456, 0.406]
        self.std = [0.229, 0.224, 0.225]

    def _transform(self, image: Any, drawn: Any) -> Any:
        image = functional.resize(image, self.resize_size, antialias=self.antialias)
        image = functional.center_crop(image, self.crop_size)
        tensor = functional.pil_to_tensor(image) if _images.is_pil(image) else image
        return functional.normalize(functional.convert_image_dtype(tensor), self.mean, self.std)


class WeightsEnum(enum.Enum):
    """A member's value is the name of its file, and the size to which images are resized."""

    @property
    def url(self) -> str:
        return f"https://download.pytorch.org/models/{self.value[0]}.pth"

    @property
    def meta(self) -> Any:
        raise NotImplementedError("tablab's torchvision has no `meta`, and so no class names")

    def transforms(self, **options: Any) -> ImageClassification:
        return ImageClassification(**{"resize_size": self.value[1], **options})

    def get_state_dict(self, *args: Any, **kwargs: Any) -> Any:
        return load_state_dict_from_url(self.url, *args, **kwargs)

    def _for_model(self, state: dict[str, Any]) -> dict[str, Any]:
        return state

    @classmethod
    def verify(cls, weights: Any) -> Any:
        if isinstance(weights, str):
            return cls[weights.removeprefix(f"{cls.__name__}.")]
        if weights is True:
            return cls["IMAGENET1K_V1"]
        if weights and not isinstance(weights, cls):
            raise TypeError(f"Expected {cls.__name__}, but got {type(weights).__name__}.")
        return weights or None


def builder(
    published: type[WeightsEnum], make: Callable[..., nn.Module], *shape: Any, **named_shape: Any
) -> Callable[..., Any]:
    """The function for one size of a model, such as `resnet18`."""

    def build(
        pretrained: bool = False, progress: bool = True, *, weights: Any = None, **options: Any
    ) -> Any:
        chosen = published.verify(weights or pretrained)
        if chosen is not None and options.get("num_classes", 1000) != 1000:
            raise ValueError("The published weights need num_classes=1000")
        model = make(*shape, **named_shape, **options)
        if chosen is not None:
            state = chosen.get_state_dict(progress=progress, check_hash=True)
            model.load_state_dict(chosen._for_model(state))
        return model

    BUILDERS.append(build)
    return build


def initialise_by_fan_out(module: nn.Module) -> None:
    if isinstance(module, nn.Conv2d):
        nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")
    elif isinstance(module, nn.Linear):
        nn.init.normal_(module.weight, 0, 0.01)
    if isinstance(module, nn.Conv2d | nn.Linear) and module.bias is not None:
        nn.init.zeros_(module.bias)
