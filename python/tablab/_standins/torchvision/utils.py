"""Showing and saving a batch of images as one picture."""

from __future__ import annotations

import math
from typing import Any

import tablab.torch as torch
from tablab._standins.torchvision._images import to_pil_image
from tablab.torch._tensor import Tensor


def _stretched(images: Tensor, value_range: tuple[float, float] | None, each: bool) -> Tensor:
    if value_range is not None:
        low, high = value_range
        return (images.clamp(low, high) - low) / max(high - low, 1e-5)
    dims = (1, 2, 3) if each else (0, 1, 2, 3)
    least, most = images.amin(dims, keepdim=True), images.amax(dims, keepdim=True)
    return (images - least) / (most - least).clamp(min=1e-5)


def make_grid(
    tensor: Tensor | list[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """`nrow` is the number of images in each row."""
    images = torch.stack(tensor) if isinstance(tensor, list) else tensor
    if not isinstance(images, Tensor):
        raise TypeError(f"tensor or list of tensors expected, got {type(tensor)}")
    images = images.detach()[(None,) * (4 - images.dim())]
    if images.shape[1] == 1:
        images = images.repeat(1, 3, 1, 1)
    if normalize:
        images = _stretched(images, value_range, scale_each)
    count, channels, height, width = images.shape
    if count == 1:
        return images[0]
    columns = min(nrow, count)
    rows = math.ceil(count / columns)
    tall, wide = height + padding, width + padding
    cells = images.new_full((rows * columns, channels, tall, wide), pad_value)
    cells[:count, :, padding:, padding:] = images
    cells = cells.view(rows, columns, channels, tall, wide).permute(2, 0, 3, 1, 4)
    grid = images.new_full((channels, rows * tall + padding, columns * wide + padding), pad_value)
    grid[:, : rows * tall, : columns * wide] = cells.reshape(channels, rows * tall, columns * wide)
    return grid


def save_image(
    tensor: Tensor | list[Tensor], fp: Any, format: str | None = None, **grid_options: Any
) -> None:
    grid = make_grid(tensor, **grid_options)
    to_pil_image((grid * 255 + 0.5).clamp(0, 255).to(torch.uint8)).save(fp, format=format)
