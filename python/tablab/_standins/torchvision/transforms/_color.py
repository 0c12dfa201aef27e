"""Changing the values of pixels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._standins.torchvision._images import (
    convert_image_dtype,
    full_scale,
    get_dimensions,
    pil_to_tensor,
    to_pil_image,
)
from tablab._standins.torchvision.transforms._geometry import as_float_batch, pair, restored
from tablab.torch._tensor import Tensor
from tablab.torch.nn import functional


def _per_channel(values: Any, image: Tensor) -> Tensor:
    return torch.as_tensor(values, dtype=image.dtype, device=image.device).reshape(-1, 1, 1)


def normalize(tensor: Tensor, mean: Any, std: Any, inplace: bool = False) -> Tensor:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"img should be Tensor Image. Got {type(tensor)}")
    if not tensor.is_floating_point():
        raise TypeError(f"Input tensor should be a float tensor. Got {tensor.dtype}.")
    if tensor.dim() < 3:
        raise ValueError(f"Expected a tensor image of size (..., C, H, W). Got {tensor.shape}")
    if not np.all(std.tolist() if isinstance(std, Tensor) else std):
        raise ValueError("std evaluated to zero, leading to division by zero.")
    result = tensor if inplace else tensor.clone()
    return result.sub_(_per_channel(mean, tensor)).div_(_per_channel(std, tensor))


def rgb_to_grayscale(img: Any, num_output_channels: int = 1) -> Any:
    if num_output_channels not in (1, 3):
        raise ValueError("num_output_channels should be either 1 or 3")
    if not isinstance(img, Tensor):
        return img.convert("L").convert("RGB" if num_output_channels == 3 else "L")
    gray = img.clone()
    if get_dimensions(img)[0] != 1:
        red, green, blue = img.unbind(-3)
        gray = (0.2989 * red + 0.587 * green + 0.114 * blue).to(img.dtype).unsqueeze(-3)
    return gray.expand(*gray.shape[:-3], num_output_channels, *gray.shape[-2:])


def invert(img: Any) -> Any:
    if isinstance(img, Tensor):
        return full_scale(img.dtype) - img
    from PIL import ImageOps

    return ImageOps.invert(img)


def _blend(img: Tensor, neutral: Tensor | float, factor: float) -> Tensor:
    return (factor * img + (1 - factor) * neutral).clamp(0, full_scale(img.dtype)).to(img.dtype)


def _enhance(img: Any, quality: str, factor: float) -> Any:
    from PIL import ImageEnhance

    return getattr(ImageEnhance, quality)(img).enhance(factor)


def adjust_brightness(img: Any, brightness_factor: float) -> Any:
    if not isinstance(img, Tensor):
        return _enhance(img, "Brightness", brightness_factor)
    return _blend(img, 0.0, brightness_factor)


def adjust_contrast(img: Any, contrast_factor: float) -> Any:
    if not isinstance(img, Tensor):
        return _enhance(img, "Contrast", contrast_factor)
    gray = rgb_to_grayscale(img)
    gray = gray if gray.is_floating_point() else gray.float()
    return _blend(img, gray.mean((-3, -2, -1), keepdim=True), contrast_factor)


def adjust_saturation(img: Any, saturation_factor: float) -> Any:
    if not isinstance(img, Tensor):
        return _enhance(img, "Color", saturation_factor)
    return _blend(img, rgb_to_grayscale(img), saturation_factor)


def _turn_hue(image: Tensor, turns: float) -> Tensor:
    red, green, blue = image.unbind(-3)
    value = image.amax(-3)
    chroma = value - image.amin(-3)
    divisor = chroma.masked_fill(chroma == 0, 1)
    sixths = torch.where(value == green, (blue - red) / divisor + 2, (red - green) / divisor + 4)
    sixths = torch.where(value == red, (green - blue) / divisor, sixths) + 6 * turns
    phases = [(sixths + offset) % 6 for offset in (5, 3, 1)]
    return torch.stack([value - chroma * k.minimum(4 - k).clamp(0, 1) for k in phases], -3)


def adjust_hue(img: Any, hue_factor: float) -> Any:
    if not -0.5 <= hue_factor <= 0.5:
        raise ValueError(f"hue_factor ({hue_factor}) is not in [-0.5, 0.5].")
    if get_dimensions(img)[0] == 1:
        return img
    if isinstance(img, Tensor):
        return convert_image_dtype(_turn_hue(convert_image_dtype(img), hue_factor), img.dtype)
    from PIL import Image

    hue, *rest = img.convert("HSV").split()
    turned = hue.point([(level + int(hue_factor * 255)) % 256 for level in range(256)])
    return Image.merge("HSV", (turned, *rest)).convert(img.mode)


def _bell(size: int, sigma: float, like: Tensor) -> Tensor:
    if size <= 0 or size % 2 == 0 or sigma <= 0:
        raise ValueError(f"A blur needs an odd positive size and positive sigma: {size}, {sigma}")
    offsets = torch.arange(size, dtype=like.dtype, device=like.device) - size // 2
    return torch.softmax(-0.5 * (offsets / sigma) ** 2, 0)


def gaussian_blur(img: Any, kernel_size: Any, sigma: float | Sequence[float] | None = None) -> Any:
    if not isinstance(img, Tensor):
        return to_pil_image(gaussian_blur(pil_to_tensor(img), kernel_size, sigma), img.mode)
    wide, tall = pair(kernel_size)
    across, down = (wide * 0.15 + 0.35, tall * 0.15 + 0.35) if sigma is None else pair(sigma)
    batch = as_float_batch(img)
    channels = batch.shape[1]
    kernel = _bell(tall, down, batch)[:, None] * _bell(wide, across, batch)
    padded = functional.pad(batch, [wide // 2] * 2 + [tall // 2] * 2, mode="reflect")
    blurred = functional.conv2d(padded, kernel.expand(channels, 1, tall, wide), groups=channels)
    return restored(blurred, img)
