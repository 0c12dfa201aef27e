"""Running a pipeline over many images at once, where that gives the very same numbers.

The usual pipeline is crops and flips, a conversion to a tensor, and then scaling. The first part
runs on NumPy pixels, image by image so that its random draws keep their order. The rest runs once
on the batch. No PIL image is made.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._standins._torchvision.draws import below, fraction
from tablab.torch._tensor import Tensor

# As (H, W) or (H, W, C).
Pixels = NDArray[np.uint8]
_Move = Callable[[Pixels], Pixels]
_CONVERSIONS = {"PILToTensor", "ToImage", "ToTensor"}
_POINTWISE = {"ConvertImageDtype", "Normalize", "ToDtype", "ToPureTensor"}


def _kind(step: object) -> str | None:
    """The name of torchvision's own class. A subclass may do anything, and so may a hook."""
    is_hooked = getattr(step, "_forward_hooks", None) or getattr(step, "_forward_pre_hooks", None)
    is_own = type(step).__module__.startswith("torchvision.transforms.")
    return type(step).__name__ if is_own and not is_hooked else None


def _steps(transform: Any) -> Iterator[Any]:
    if _kind(transform) == "Compose":
        for step in transform.transforms:
            yield from _steps(step)
    else:
        yield transform


def _margins(padding: int | Sequence[int]) -> Sequence[int]:
    """Left, top, right and bottom."""
    given = list(padding) if isinstance(padding, Sequence) else [padding]
    return (given * 4)[:4]


def _pad(pixels: Pixels, margins: Sequence[int], fill: Any = 0, mode: Any = "constant") -> Pixels:
    if not any(margins):
        return pixels
    if min(margins) < 0:
        left, top, right, bottom = (max(-margin, 0) for margin in margins)
        pixels = pixels[top : len(pixels) - bottom, left : pixels.shape[1] - right]
        return _pad(pixels, [max(margin, 0) for margin in margins], fill, mode)
    left, top, right, bottom = margins
    height, width = pixels.shape[:2]
    if mode != "constant":
        rows = np.pad(np.arange(height), (top, bottom), mode)
        return pixels.take(rows, 0).take(np.pad(np.arange(width), (left, right), mode), 1)
    size = (top + height + bottom, left + width + right, *pixels.shape[2:])
    padded = np.full(size, fill or 0, np.uint8)
    padded[top : top + height, left : left + width] = pixels
    return padded


def _center_crop(size: Sequence[int], pixels: Pixels) -> Pixels:
    rows, columns = max(size[0] - pixels.shape[0], 0), max(size[1] - pixels.shape[1], 0)
    pixels = _pad(pixels, (columns // 2, rows // 2, (columns + 1) // 2, (rows + 1) // 2))
    top, left = round((pixels.shape[0] - size[0]) / 2), round((pixels.shape[1] - size[1]) / 2)
    return pixels[top : top + size[0], left : left + size[1]]


def _random_crop(step: Any, margins: Sequence[int], is_v2: bool, pixels: Pixels) -> Pixels:
    height, width = step.size
    pads = [margins]
    if step.pad_if_needed:
        # What is missing is added on both sides, by v2 together with the padding.
        across = max(width - pixels.shape[1] - margins[0] - margins[2], 0)
        down = max(height - pixels.shape[0] - margins[1] - margins[3], 0)
        more = (across, down) * 2
        pads = [np.add(margins, more).tolist()] if is_v2 else [margins, more]
    for each in pads:
        pixels = _pad(pixels, each, step.fill, step.padding_mode)
    rows, columns = pixels.shape[0] - height, pixels.shape[1] - width
    if min(rows, columns) < 0:
        raise ValueError(
            f"Required crop size {(height, width)} is larger than input image size "
            f"{pixels.shape[:2]}"
        )
    # v2 draws nothing for a side that has no room, and v1 only if neither has.
    top = below(rows + 1) if rows or (columns and not is_v2) else 0
    left = below(columns + 1) if columns or (rows and not is_v2) else 0
    return pixels[top : top + height, left : left + width]


def _move(step: Any) -> _Move | None:
    """The step as a function of pixels, if it has that form."""
    kind = _kind(step)
    if kind == "RandomHorizontalFlip":
        return lambda pixels: pixels[:, ::-1] if fraction() < step.p else pixels
    if kind == "RandomVerticalFlip":
        return lambda pixels: pixels[::-1] if fraction() < step.p else pixels
    if kind == "CenterCrop":
        return partial(_center_crop, step.size)
    if kind not in ("Pad", "RandomCrop"):
        return None
    margins = _margins(step.padding or 0)
    fills = step.fill if isinstance(step.fill, (tuple, list)) else [step.fill or 0]
    if not all(isinstance(fill, (int, float)) and 0 <= fill <= 255 for fill in fills):
        return None
    if kind == "Pad":
        return partial(_pad, margins=margins, fill=step.fill, mode=step.padding_mode)
    is_v2 = ".v2." in type(step).__module__
    if is_v2:  # It holds left, right, top and bottom.
        margins = [margins[side] for side in (0, 2, 1, 3)]
    return partial(_random_crop, step, margins, is_v2)


@dataclasses.dataclass
class BatchPipeline:
    moves: list[_Move]
    conversion: str | None
    pointwise: list[Callable[[Tensor], Tensor]]

    def move(self, pixels: Pixels) -> Pixels:
        for move in self.moves:
            pixels = move(pixels)
        return pixels

    def batch(self, images: Sequence[Pixels] | Pixels) -> Tensor:
        pixels = np.asarray(images)
        planes = pixels[:, None] if pixels.ndim == 3 else pixels.transpose(0, 3, 1, 2)
        # While a `tv_tensors.Image` is about, every op is diverted. Only a dict can tell it apart.
        by_type = any(isinstance(getattr(step, "dtype", None), dict) for step in self.pointwise)
        batch: Tensor = self._finish(planes, by_type).as_subclass(Tensor)
        return batch

    def sample(self, pixels: Pixels) -> Tensor:
        return self._finish(np.atleast_3d(self.move(pixels)).transpose(2, 0, 1), is_typed=True)

    def _finish(self, planes: Pixels, is_typed: bool) -> Tensor:
        images = torch.from_numpy(planes.copy())
        if self.conversion == "ToTensor":
            images = images.to(torch.get_default_dtype()).div_(255)
        elif self.conversion == "ToImage" and is_typed:
            from torchvision import tv_tensors

            images = tv_tensors.Image(images)
        for step in self.pointwise:
            images = step(images)
        return images


def batch_pipeline(transform: object) -> BatchPipeline | None:
    """The batched form of a transform of uint8 images, if it has one."""
    moves, conversion = [], None
    steps = list(_steps(transform))
    while steps:
        # Until scaling the tensor still holds the bytes, so moves may follow the conversion.
        if conversion != "ToTensor" and (move := _move(steps[0])):
            moves.append(move)
        elif conversion is None and _kind(steps[0]) in _CONVERSIONS:
            conversion = _kind(steps[0])
        else:
            break
        del steps[0]
    if conversion and all(_kind(step) in _POINTWISE for step in steps):
        return BatchPipeline(moves, conversion, steps)
    return None
