"""The v2 names of the functional transforms."""

from __future__ import annotations

from typing import Any

import numpy as np

from tablab._standins.torchvision import _images, tv_tensors
from tablab._standins.torchvision.transforms import functional as _first
from tablab.torch import float32
from tablab.torch._tensor import Tensor

horizontal_flip = _first.hflip
vertical_flip = _first.vflip


def get_size(inpt: Any) -> list[int]:
    return list(_images.height_and_width(inpt))


def to_image(inpt: Any) -> tv_tensors.Image:
    return tv_tensors.Image(_images.channels_first(inpt) if isinstance(inpt, np.ndarray) else inpt)


def to_dtype(inpt: Tensor, dtype: Any = float32, scale: bool = False) -> Tensor:
    if not scale:
        return inpt.to(dtype)
    if dtype.is_floating_point and not inpt.is_floating_point():
        # v2 multiplies where v1 divides, which rounds differently.
        return inpt.to(dtype).mul_(1 / _images.full_scale(inpt.dtype))
    return _images.convert_image_dtype(inpt, dtype)


def __getattr__(name: str) -> Any:
    if name not in _first.__all__:
        raise AttributeError(f"tablab's torchvision has no transforms.v2.functional.{name}")
    return getattr(_first, name)
