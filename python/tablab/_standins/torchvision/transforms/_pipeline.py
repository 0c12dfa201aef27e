"""Transforms that join others, or convert between the forms of an image."""

from __future__ import annotations

import random
import textwrap
from collections.abc import Callable, Sequence
from typing import Any

from tablab._standins.torchvision import _images
from tablab._standins.torchvision.transforms._base import Sometimes, Transform
from tablab.torch import float32


class Compose:
    def __init__(self, transforms: Sequence[Callable[..., Any]]) -> None:
        self.transforms = transforms

    def __call__(self, img: Any) -> Any:
        for transform in self.transforms:
            img = transform(img)
        return img

    def __repr__(self) -> str:
        steps = "".join(f"{transform}\n" for transform in self.transforms)
        return f"{type(self).__name__}(\n{textwrap.indent(steps, '    ')})"


class RandomApply(Sometimes):
    def __init__(self, transforms: Any, p: float = 0.5) -> None:
        super().__init__(p)
        self.transforms = transforms

    def _transform(self, image: Any, drawn: Any) -> Any:
        return Compose(self.transforms)(image)


class RandomChoice(Compose):
    def __init__(self, transforms: Any, p: Sequence[float] | None = None) -> None:
        super().__init__(transforms)
        self.p = p

    def __call__(self, *inputs: Any) -> Any:
        return random.choices(self.transforms, weights=self.p)[0](*inputs)


class Lambda(Transform):
    def __init__(self, lambd: Callable[[Any], Any]) -> None:
        super().__init__()
        if not callable(lambd):
            raise TypeError(f"Argument lambd should be callable, got {type(lambd).__name__!r}")
        self.lambd = lambd

    def _transform(self, image: Any, drawn: Any) -> Any:
        return self.lambd(image)


class ToTensor(Transform):
    def _transform(self, image: Any, drawn: Any) -> Any:
        return _images.to_tensor(image)


class PILToTensor(Transform):
    def _transform(self, image: Any, drawn: Any) -> Any:
        return _images.pil_to_tensor(image)


class ToPILImage(Transform):
    def __init__(self, mode: str | None = None) -> None:
        super().__init__()
        self.mode = mode

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _images.to_pil_image(image, self.mode)


class ConvertImageDtype(Transform):
    def __init__(self, dtype: Any = float32) -> None:
        super().__init__()
        self.dtype = dtype

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _images.convert_image_dtype(image, self.dtype)
