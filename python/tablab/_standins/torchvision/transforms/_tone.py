"""Transforms that change the values of pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from tablab._standins.torchvision._images import get_dimensions
from tablab._standins.torchvision.transforms import _color
from tablab._standins.torchvision.transforms._base import Sometimes, Transform, uniform
from tablab._standins.torchvision.transforms._geometry import pair
from tablab.torch._random.generator import cpu_stream


class Normalize(Transform):
    def __init__(self, mean: Any, std: Any, inplace: bool = False) -> None:
        super().__init__()
        self.mean = mean
        self.std = std
        self.inplace = inplace

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _color.normalize(image, self.mean, self.std, self.inplace)


class Grayscale(Transform):
    def __init__(self, num_output_channels: int = 1) -> None:
        super().__init__()
        self.num_output_channels = num_output_channels

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _color.rgb_to_grayscale(image, self.num_output_channels)


class RandomGrayscale(Sometimes):
    def __init__(self, p: float = 0.1) -> None:
        super().__init__(p)

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _color.rgb_to_grayscale(image, get_dimensions(image)[0])


class RandomInvert(Sometimes):
    def _transform(self, image: Any, drawn: Any) -> Any:
        return _color.invert(image)


def _jitter_range(name: str, value: Any, neutral: float) -> tuple[float, float] | None:
    if not isinstance(value, Sequence):
        low = neutral - (value or 0)
        value = (max(low, 0) if neutral else low, neutral + (value or 0))
    least, most = (0, float("inf")) if neutral else (-0.5, 0.5)
    if not least <= value[0] <= value[1] <= most:
        raise ValueError(f"{name} values should be between {(least, most)}, but got {value}.")
    return None if value[0] == value[1] == neutral else (float(value[0]), float(value[1]))


class ColorJitter(Transform):
    def __init__(
        self, brightness: Any = 0, contrast: Any = 0, saturation: Any = 0, hue: Any = 0
    ) -> None:
        super().__init__()
        self.brightness = _jitter_range("brightness", brightness, 1)
        self.contrast = _jitter_range("contrast", contrast, 1)
        self.saturation = _jitter_range("saturation", saturation, 1)
        self.hue = _jitter_range("hue", hue, 0)

    def _draw(self, image: Any) -> Any:
        order = cpu_stream(None).permutation(4)
        adjustments = (
            (_color.adjust_brightness, self.brightness),
            (_color.adjust_contrast, self.contrast),
            (_color.adjust_saturation, self.saturation),
            (_color.adjust_hue, self.hue),
        )
        steps = [bounds and (adjust, uniform(*bounds)) for adjust, bounds in adjustments]
        return [steps[index] for index in order if steps[index]]

    def _transform(self, image: Any, drawn: Any) -> Any:
        for adjust, factor in drawn:
            image = adjust(image, factor)
        return image


class GaussianBlur(Transform):
    def __init__(self, kernel_size: Any, sigma: Any = (0.1, 2.0)) -> None:
        super().__init__()
        self.kernel_size = pair(kernel_size)
        self.sigma = pair(sigma)

    def _draw(self, image: Any) -> Any:
        return uniform(*self.sigma)

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _color.gaussian_blur(image, self.kernel_size, drawn)
