"""The three forms of an image: a tensor (..., C, H, W), a PIL image, and NumPy pixels (H, W[, C]).

Pillow is imported only where a PIL image is made, since the kernel has to fetch it first.
"""

from __future__ import annotations

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab.torch._tensor import Tensor

_LARGEST = {"uint8": 255, "int8": 127, "int16": 2**15 - 1, "int32": 2**31 - 1, "int64": 2**63 - 1}


def is_pil(image: object) -> bool:
    pillow = sys.modules.get("PIL.Image")
    return pillow is not None and isinstance(image, pillow.Image)


def height_and_width(image: Any) -> tuple[int, int]:
    if isinstance(image, Tensor) and image.dim() >= 2:
        return image.shape[-2], image.shape[-1]
    if isinstance(image, np.ndarray):
        return image.shape[0], image.shape[1]
    if is_pil(image):
        return image.height, image.width
    raise TypeError(f"img should be a PIL Image or a Tensor of images. Got {type(image)}")


def get_dimensions(img: Any) -> list[int]:
    size = height_and_width(img)
    if isinstance(img, Tensor):
        return [img.shape[-3] if img.dim() > 2 else 1, *size]
    return [len(img.getbands()), *size]


def get_image_size(img: Any) -> list[int]:
    return list(height_and_width(img)[::-1])


def full_scale(dtype: Any) -> int:
    """The value of white."""
    return _LARGEST.get(str(dtype).removeprefix("torch."), 1)


def channels_first(pixels: NDArray[Any]) -> Tensor:
    if pixels.ndim not in (2, 3):
        raise ValueError(f"pic should be 2/3 dimensional. Got {pixels.ndim} dimensions.")
    return torch.from_numpy(np.atleast_3d(pixels).transpose(2, 0, 1).copy())


def pil_to_tensor(pic: Any) -> Tensor:
    if not is_pil(pic):
        raise TypeError(f"pic should be PIL Image. Got {type(pic)}")
    pixels = np.asarray(pic)
    return channels_first(pixels.astype(np.int32) if pixels.dtype == np.uint16 else pixels)


def unit_range(image: Tensor) -> Tensor:
    return image.to(torch.get_default_dtype()).div_(255) if image.dtype is torch.uint8 else image


def to_tensor(pic: Any) -> Tensor:
    if isinstance(pic, np.ndarray):
        return unit_range(channels_first(pic))
    if not is_pil(pic):
        raise TypeError(f"pic should be PIL Image or ndarray. Got {type(pic)}")
    return unit_range(pil_to_tensor(pic.convert("L") if pic.mode == "1" else pic))


def to_pil_image(pic: Any, mode: str | None = None) -> Any:
    from PIL import Image

    if isinstance(pic, Tensor):
        pic = pic.detach().cpu()
        pic = (pic.permute(1, 2, 0) if pic.dim() == 3 else pic).numpy()
    if not isinstance(pic, np.ndarray):
        raise TypeError(f"pic should be Tensor or ndarray. Got {type(pic)}.")
    if pic.ndim not in (2, 3) or (pic.ndim == 3 and pic.shape[2] > 4):
        raise ValueError(f"pic should be 2/3 dimensional with at most 4 channels. Got {pic.shape}")
    if pic.dtype.kind == "f" and mode != "F":
        pic = (pic * 255).astype(np.uint8)
    return Image.fromarray(pic[:, :, 0] if pic.shape[2:] == (1,) else pic, mode)


def convert_image_dtype(image: Tensor, dtype: Any = torch.float32) -> Tensor:
    """Change the dtype and keep the brightness."""
    if not isinstance(image, Tensor):
        raise TypeError("Input img should be Tensor Image")
    old, new = full_scale(image.dtype), full_scale(dtype)
    if image.dtype is dtype or old == new:
        return image.to(dtype)
    if dtype.is_floating_point:
        return image.to(dtype) / old
    if image.is_floating_point():
        if new * torch.finfo(image.dtype).eps > 1:
            raise RuntimeError(
                f"The cast from {image.dtype} to {dtype} cannot be performed safely."
            )
        # Just short of the next integer, so that 1.0 gives white and the bins are equal.
        return (image * (new + 0.999)).to(dtype)
    if old > new:
        return (image // ((old + 1) // (new + 1))).to(dtype)
    return image.to(dtype) * ((new + 1) // (old + 1))
