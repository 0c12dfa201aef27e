"""Reading and writing image files, through Pillow."""

from __future__ import annotations

import enum
import io
from typing import Any

from tablab._standins.torchvision._images import pil_to_tensor, to_pil_image
from tablab.torch._tensor import Tensor


class ImageReadMode(enum.Enum):
    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = 4


_PIL_MODES = (None, "L", "LA", "RGB", "RGBA")


def decode_image(
    input: Any, mode: ImageReadMode | str = "UNCHANGED", apply_exif_orientation: bool = False
) -> Tensor:
    """`input` is a path, or a uint8 tensor of the file's bytes."""
    from PIL import Image, ImageOps

    wanted = _PIL_MODES[(ImageReadMode[mode.upper()] if isinstance(mode, str) else mode).value]
    source = io.BytesIO(input.cpu().numpy().tobytes()) if isinstance(input, Tensor) else input
    with Image.open(source) as opened:
        image = ImageOps.exif_transpose(opened) if apply_exif_orientation else opened
        return pil_to_tensor(image.convert(wanted) if wanted else image)


def read_image(
    path: Any, mode: ImageReadMode | str = "UNCHANGED", apply_exif_orientation: bool = False
) -> Tensor:
    return decode_image(path, mode, apply_exif_orientation)


def write_png(input: Tensor, filename: Any, compression_level: int = 6) -> None:
    to_pil_image(input).save(filename, "PNG", compress_level=compression_level)


def write_jpeg(input: Tensor, filename: Any, quality: int = 75) -> None:
    to_pil_image(input).save(filename, "JPEG", quality=quality)
