"""Transforms that move pixels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._standins.torchvision._images import get_dimensions, height_and_width
from tablab._standins.torchvision.transforms import _geometry
from tablab._standins.torchvision.transforms._base import (
    UNCHANGED,
    Sometimes,
    Transform,
    below,
    chance,
    uniform,
)
from tablab._standins.torchvision.transforms._geometry import InterpolationMode, pair

_ATTEMPTS = 10


def _symmetric(value: Any) -> list[float]:
    if isinstance(value, Sequence):
        return [float(bound) for bound in value]
    if value < 0:
        raise ValueError(f"A range given as a single number must be positive, but got {value}")
    return [-float(value), float(value)]


def _random_sides(area: float, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, int]:
    """The sides of a random box, first the one that `ratio` makes longer."""
    area *= uniform(*scale)
    aspect = float(np.exp(np.float32(uniform(*np.log(np.array(ratio, np.float32))))))
    return round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))


class Resize(Transform):
    _resize = staticmethod(_geometry.resize)

    def __init__(
        self,
        size: Any,
        interpolation: Any = InterpolationMode.BILINEAR,
        max_size: int | None = None,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size = size
        self.interpolation = interpolation
        self.max_size = max_size
        self.antialias = antialias

    def _transform(self, image: Any, drawn: Any) -> Any:
        return self._resize(image, self.size, self.interpolation, self.max_size, self.antialias)


class CenterCrop(Transform):
    def __init__(self, size: Any) -> None:
        super().__init__()
        self.size = pair(size)

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _geometry.center_crop(image, self.size)


class Pad(Transform):
    def __init__(self, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> None:
        super().__init__()
        self.padding = padding
        self.fill = fill
        self.padding_mode = padding_mode

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _geometry.pad(image, self.padding, self.fill, self.padding_mode)


class RandomHorizontalFlip(Sometimes):
    def _transform(self, image: Any, drawn: Any) -> Any:
        return _geometry.hflip(image)


class RandomVerticalFlip(Sometimes):
    def _transform(self, image: Any, drawn: Any) -> Any:
        return _geometry.vflip(image)


class RandomCrop(Transform):
    def __init__(
        self,
        size: Any,
        padding: Any = None,
        pad_if_needed: bool = False,
        fill: Any = 0,
        padding_mode: str = "constant",
    ) -> None:
        super().__init__()
        self.size = pair(size)
        self.padding = padding
        self.pad_if_needed = pad_if_needed
        self.fill = fill
        self.padding_mode = padding_mode

    @classmethod
    def get_params(cls, img: Any, output_size: Any) -> tuple[int, int, int, int]:
        height, width = height_and_width(img)
        top, left = cls._corner(height - output_size[0], width - output_size[1])
        return top, left, output_size[0], output_size[1]

    @staticmethod
    def _corner(spare_rows: int, spare_columns: int) -> tuple[int, int]:
        if not spare_rows and not spare_columns:
            return 0, 0
        return below(spare_rows + 1), below(spare_columns + 1)

    def _draw(self, image: Any) -> Any:
        height, width = height_and_width(image)
        left, top, right, bottom = _geometry.margins_of(self.padding or 0)
        spare = (top + height + bottom - self.size[0], left + width + right - self.size[1])
        if min(spare) < 0 and not self.pad_if_needed:
            raise ValueError(f"Required crop size {self.size} is larger than the padded image")
        # What is missing is added on both sides, which leaves as much to spare.
        rows, columns = (max(-extent, 0) for extent in spare)
        margins = (left + columns, top + rows, right + columns, bottom + rows)
        return margins, self._corner(abs(spare[0]), abs(spare[1]))

    def _transform(self, image: Any, drawn: Any) -> Any:
        margins, (top, left) = drawn
        if any(margins):
            image = _geometry.pad(image, margins, self.fill, self.padding_mode)
        return _geometry.crop(image, top, left, *self.size)


class RandomResizedCrop(Transform):
    _resize = staticmethod(_geometry.resize)

    def __init__(
        self,
        size: Any,
        scale: Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = InterpolationMode.BILINEAR,
        antialias: bool | None = True,
    ) -> None:
        super().__init__()
        self.size = pair(size)
        self.scale = scale
        self.ratio = ratio
        self.interpolation = interpolation
        self.antialias = antialias

    @staticmethod
    def get_params(img: Any, scale: Sequence[float], ratio: Sequence[float]) -> tuple[int, ...]:
        rows, columns = height_and_width(img)
        for _ in range(_ATTEMPTS):
            width, height = _random_sides(rows * columns, scale, ratio)
            if 0 < width <= columns and 0 < height <= rows:
                return below(rows - height + 1), below(columns - width + 1), height, width
        height = min(rows, round(columns / min(ratio)))
        width = min(columns, round(rows * max(ratio)))
        return (rows - height) // 2, (columns - width) // 2, height, width

    def _draw(self, image: Any) -> Any:
        return self.get_params(image, self.scale, self.ratio)

    def _transform(self, image: Any, drawn: Any) -> Any:
        window = _geometry.crop(image, *drawn)
        return self._resize(window, self.size, self.interpolation, antialias=self.antialias)


class RandomRotation(Transform):
    def __init__(
        self,
        degrees: Any,
        interpolation: Any = InterpolationMode.NEAREST,
        expand: bool = False,
        center: Sequence[float] | None = None,
        fill: Any = 0,
    ) -> None:
        super().__init__()
        self.degrees = _symmetric(degrees)
        self.interpolation = interpolation
        self.expand = expand
        self.center = center
        self.fill = fill

    def _draw(self, image: Any) -> Any:
        return uniform(*self.degrees)

    def _transform(self, image: Any, drawn: Any) -> Any:
        return _geometry.rotate(
            image, drawn, self.interpolation, self.expand, self.center, self.fill
        )


class RandomAffine(Transform):
    def __init__(
        self,
        degrees: Any,
        translate: Sequence[float] | None = None,
        scale: Sequence[float] | None = None,
        shear: Any = None,
        interpolation: Any = InterpolationMode.NEAREST,
        fill: Any = 0,
        center: Sequence[float] | None = None,
    ) -> None:
        super().__init__()
        self.degrees = _symmetric(degrees)
        self.translate = translate
        self.scale = scale
        self.shear = None if shear is None else _symmetric(shear)
        self.interpolation = interpolation
        self.fill = fill
        self.center = center

    def _draw(self, image: Any) -> Any:
        angle = uniform(*self.degrees)
        shift = [0, 0]
        if self.translate is not None:
            height, width = height_and_width(image)
            reaches = (self.translate[0] * width, self.translate[1] * height)
            shift = [round(uniform(-reach, reach)) for reach in reaches]
        scale = 1.0 if self.scale is None else uniform(*self.scale)
        ranges = (self.shear or [])[:2], (self.shear or [])[2:]
        return angle, shift, scale, [uniform(*bounds) if bounds else 0.0 for bounds in ranges]

    def _transform(self, image: Any, drawn: Any) -> Any:
        options = {"interpolation": self.interpolation, "fill": self.fill, "center": self.center}
        return _geometry.affine(image, *drawn, **options)


class RandomErasing(Sometimes):
    def __init__(
        self,
        p: float = 0.5,
        scale: Sequence[float] = (0.02, 0.33),
        ratio: Sequence[float] = (0.3, 3.3),
        value: Any = 0,
        inplace: bool = False,
    ) -> None:
        super().__init__(p)
        if isinstance(value, str) and value != "random":
            raise ValueError("If value is str, it should be 'random'")
        self.scale = scale
        self.ratio = ratio
        self.value = value
        self.inplace = inplace

    def _draw(self, image: Any) -> Any:
        channels, rows, columns = get_dimensions(image)
        for _ in range(_ATTEMPTS if chance(self.p) else 0):
            height, width = _random_sides(rows * columns, self.scale, self.ratio)
            if height >= rows or width >= columns:
                continue
            if isinstance(self.value, str):
                patch = torch.randn(channels, height, width, dtype=torch.float32, device="cpu")
            else:
                patch = torch.tensor(self.value).reshape(-1, 1, 1)
            return below(rows - height + 1), below(columns - width + 1), height, width, patch
        return UNCHANGED

    def _transform(self, image: Any, drawn: Any) -> Any:
        top, left, height, width, patch = drawn
        return _geometry.erase(image, top, left, height, width, patch, self.inplace)
