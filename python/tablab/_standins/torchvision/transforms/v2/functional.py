"""The v2 names of the functional transforms."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from tablab._standins.torchvision import _images, tv_tensors
from tablab._standins.torchvision.transforms import functional as _first
from tablab.torch import float32
from tablab.torch._tensor import Tensor

horizontal_flip = _first.hflip
vertical_flip = _first.vflip
resize = partial(_first.resize, _keeps_bytes=True)


def get_size(inpt: Any) -> list[int]:
    return list(_images.height_and_width(inpt))


def resized_crop(
    inpt: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = _first.InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> Any:
    window = _first.crop(inpt, top, left, height, width)
    return resize(window, size, interpolation, antialias=antialias)


def grayscale_to_rgb(inpt: Any) -> Any:
    if not isinstance(inpt, Tensor):
        return inpt.convert("RGB")
    return inpt if inpt.shape[-3] >= 3 else inpt.repeat_interleave(3, -3)


def to_image(inpt: Any) -> tv_tensors.Image:
    return tv_tensors.Image(_images.channels_first(inpt) if isinstance(inpt, np.ndarray) else inpt)


def to_dtype(inpt: Tensor, dtype: Any = float32, scale: bool = False) -> Tensor:
    if not scale:
        return inpt.to(dtype)
    if dtype.is_floating_point and not inpt.is_floating_point():
        # v2 multiplies where v1 divides, which rounds differently.
        return inpt.to(dtype).mul_(1 / _images.full_scale(inpt.dtype))
    return _images.convert_image_dtype(inpt, dtype)


to_dtype_image = to_dtype


def __getattr__(name: str) -> Any:
    if name not in _first.__all__:
        raise AttributeError(f"tablab's torchvision has no transforms.v2.functional.{name}")
    return getattr(_first, name)
