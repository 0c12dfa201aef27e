"""Image files as arrays (H, W, C), through Pillow."""

from __future__ import annotations

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tablab._standins import _deep_png

_Pixels = NDArray[np.generic]


def _read(path: str, mode: str | None = None) -> _Pixels:
    from PIL import Image

    content = Path(path).read_bytes()
    try:
        if (deep := _deep_png.read(content)) is not None:
            return deep
        image = Image.open(io.BytesIO(content))
        mode = mode or ("L" if image.mode == "1" else None)
        return np.atleast_3d(np.array(image.convert(mode) if mode else image))
    except OSError as error:
        raise ValueError(str(error)) from None


def read_image(file_path: str) -> _Pixels:
    return _read(file_path)


def read_image_jpegturbo(file_path: str) -> _Pixels:
    return _read(file_path, "RGB")


def read_image_png_u8(file_path: str, mode: str) -> _Pixels:
    """kornia names the mode that the file has."""
    return _read(file_path)


read_image_png_u16 = read_image_png_u8


def _write(path: str, pixels: _Pixels, kind: str, **options: int) -> None:
    from PIL import Image

    if pixels.shape[2] > 1 and pixels.dtype != np.uint8:
        raise NotImplementedError(f"tablab writes colour images as uint8, not {pixels.dtype}")
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(path, kind, **options)


def write_image_jpeg(file_path: str, image: _Pixels, mode: str, quality: int) -> None:
    _write(file_path, image, "JPEG", quality=quality)


def write_image_png_u8(file_path: str, image: _Pixels, mode: str) -> None:
    _write(file_path, image, "PNG")


def write_image_tiff_u8(file_path: str, image: _Pixels, mode: str) -> None:
    _write(file_path, image, "TIFF")


write_image_png_u16 = write_image_png_u8
write_image_tiff_u16 = write_image_tiff_f32 = write_image_tiff_u8
