"""Running a pipeline over many images at once, where that gives the very same numbers.

The usual pipeline is crops and flips, a conversion to a tensor, and then scaling. The first part
runs on NumPy pixels, image by image so that its random draws keep their order. The rest runs once
on the batch. No PIL image is made.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._standins.torchvision import _images, transforms
from tablab._standins.torchvision.transforms import v2
from tablab._standins.torchvision.transforms._base import UNCHANGED
from tablab.torch._tensor import Tensor


def _both_versions(*names: str) -> frozenset[type]:
    return frozenset(getattr(module, name) for module in (transforms, v2) for name in names)


# Exact types: a subclass may do anything.
_MOVES = _both_versions(
    "CenterCrop", "Pad", "RandomCrop", "RandomHorizontalFlip", "RandomVerticalFlip"
)
_CONVERSIONS = _both_versions("PILToTensor", "ToTensor") | {v2.ToImage}
_POINTWISE = _both_versions("ConvertImageDtype", "Normalize") | {v2.ToDtype, v2.ToPureTensor}


def _steps(transform: Any) -> Iterator[Any]:
    if type(transform) in (transforms.Compose, v2.Compose):
        for step in transform.transforms:
            yield from _steps(step)
    else:
        yield transform


@dataclasses.dataclass
class BatchPipeline:
    moves: list[Any]
    scales: bool
    pointwise: list[Any]

    def move(self, pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        for step in self.moves:
            drawn = step._draw(pixels)
            pixels = pixels if drawn is UNCHANGED else step._transform(pixels, drawn)
        return pixels

    def finish(self, images: Iterable[NDArray[np.uint8]]) -> Tensor:
        pixels = np.asarray(images)
        planes = pixels[:, None] if pixels.ndim == 3 else pixels.transpose(0, 3, 1, 2)
        batch = torch.from_numpy(planes.copy())
        if self.scales:
            batch = _images.unit_range(batch)
        for step in self.pointwise:
            batch = step(batch)
        return batch


def batch_pipeline(transform: Any) -> BatchPipeline | None:
    """The batched form of a transform of uint8 images, if it has one."""
    steps = list(_steps(transform))
    conversions = [step for step in steps if type(step) in _CONVERSIONS]
    if len(conversions) != 1:
        return None
    middle = steps.index(conversions[0])
    moves, rest = steps[:middle], steps[middle + 1 :]
    scales = isinstance(conversions[0], transforms.ToTensor)
    # Without scaling the tensor still holds the bytes, so the moves may come after it.
    while not scales and rest and type(rest[0]) in _MOVES:
        moves.append(rest.pop(0))
    if {type(step) for step in moves} <= _MOVES and {type(step) for step in rest} <= _POINTWISE:
        return BatchPipeline(moves, scales, rest)
    return None
