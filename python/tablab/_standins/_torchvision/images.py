"""`torch.ops.image`: image files, through Pillow."""

from __future__ import annotations

import io
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._standins import _deep_png
from tablab.torch._tensor import Tensor

if TYPE_CHECKING:
    from PIL.Image import Image

    from tablab.torch._device import device as Device

# By the values of `ImageReadMode`.
_MODES = (None, "L", "LA", "RGB", "RGBA")


def _tensor_of(content: bytes) -> Tensor:
    return torch.from_numpy(np.frombuffer(content, np.uint8).copy())


def _bytes_of(data: Tensor) -> bytes:
    if data.dtype is not torch.uint8:
        raise RuntimeError(f"Input tensor must have uint8 data type, got {data.dtype}")
    if data.dim() != 1 or not data.numel():
        raise RuntimeError("Input tensor must be 1-dimensional and non-empty")
    return bytes(data.cpu().contiguous().numpy())


def read_file(path: str) -> Tensor:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise RuntimeError(str(error)) from None
    if not content:
        raise RuntimeError(f"Expected a non empty file, but {path} is empty")
    return _tensor_of(content)


def write_file(path: str, data: Tensor) -> None:
    Path(path).write_bytes(_bytes_of(data))


def _open(data: Tensor, kind: str | None) -> Image:
    from PIL import Image, UnidentifiedImageError

    try:
        return Image.open(io.BytesIO(_bytes_of(data)), formats=[kind] if kind else None)
    except UnidentifiedImageError:
        wanted = f"a {kind} file" if kind else "an image in a format that Pillow reads here"
        raise RuntimeError(f"Unsupported image file: the content is not {wanted}") from None


def _planes(image: Image) -> Tensor:
    return torch.from_numpy(np.atleast_3d(np.asarray(image)).transpose(2, 0, 1).copy())


def _frames(image: Image) -> Tensor:
    from PIL import ImageSequence

    frames = [_planes(frame.convert("RGB")) for frame in ImageSequence.Iterator(image)]
    return torch.stack(frames) if len(frames) > 1 else frames[0]


def _in_mode(pixels: NDArray[np.uint8 | np.uint16], mode: str | None) -> Tensor:
    """Converts as libpng does, which rounds gray down for bytes and to the nearest for words."""
    planes, white = list(np.moveaxis(pixels, 2, 0)), np.iinfo(pixels.dtype).max
    if mode:
        alpha = planes.pop() if len(planes) % 2 == 0 else np.full_like(planes[0], white)
        if mode.startswith("RGB"):
            planes = (planes * 3)[:3]
        elif len(planes) == 3:
            weighted = np.tensordot(np.array([9794, 19234, 3740], np.int64), planes, 1)
            planes = [(weighted + (white > 255) * 2**14) >> 15]
        planes += [alpha] * mode.endswith("A")
    return torch.from_numpy(np.array(planes, pixels.dtype))


def _decode(kind: str | None, data: Tensor, mode: int, upright: bool) -> Tensor:
    from PIL import ImageOps

    wanted = _MODES[mode]
    try:
        image = _open(data, kind)
        kind = image.format
        if kind == "GIF":
            return _frames(image)
        if kind == "PNG" and (deep := _deep_png.read(_bytes_of(data))) is not None:
            return _in_mode(deep, wanted)
        if wanted == "L":
            image.draft("L", None)  # A JPEG holds its brightness apart.
        if upright:
            image = ImageOps.exif_transpose(image)
        if image.mode.startswith("I;16"):
            return _in_mode(np.atleast_3d(np.asarray(image).astype(np.uint16)), wanted)
        if kind == "PNG" and wanted in ("L", "LA"):
            return _in_mode(np.asarray(image.convert("RGBA")), wanted)
        if kind == "JPEG" and image.mode == "CMYK" and not wanted:
            return 255 - _planes(image)  # As the file holds it.
        if image.mode == "1":
            wanted = wanted or "L"
        return _planes(image.convert(wanted) if wanted else image)
    except (OSError, SyntaxError) as error:
        raise RuntimeError(f"The image file is damaged: {error}") from None


def decode_image(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    return _decode(None, data, mode, apply_exif_orientation)


def decode_jpeg(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    return _decode("JPEG", data, mode, apply_exif_orientation)


def decode_jpegs_cuda(files: Sequence[Tensor], mode: int, device: Device) -> list[Tensor]:
    return [decode_jpeg(data, mode).to(device) for data in files]


def decode_png(data: Tensor, mode: int, apply_exif_orientation: bool = False) -> Tensor:
    return _decode("PNG", data, mode, apply_exif_orientation)


def decode_webp(data: Tensor, mode: int) -> Tensor:
    return _decode("WEBP", data, mode, False)


def decode_gif(data: Tensor) -> Tensor:
    return _decode("GIF", data, 0, False)


def _encode(image: Tensor, kind: str, **options: int) -> Tensor:
    from PIL import Image

    if image.dtype is not torch.uint8:
        raise RuntimeError(f"Input tensor dtype should be uint8, got {image.dtype}")
    if image.dim() != 3 or not 1 <= len(image) <= 4:
        raise RuntimeError(f"Input should have shape (1 to 4, H, W), got {tuple(image.shape)}")
    file = io.BytesIO()
    Image.fromarray(image.cpu().permute(1, 2, 0).squeeze(2).numpy()).save(file, kind, **options)
    return _tensor_of(file.getvalue())


def encode_png(image: Tensor, compression_level: int) -> Tensor:
    if not 0 <= compression_level <= 9:
        raise RuntimeError("Compression level should be between 0 and 9")
    return _encode(image, "PNG", compress_level=compression_level)


def encode_jpeg(image: Tensor, quality: int) -> Tensor:
    return _encode(image, "JPEG", quality=quality)


def encode_jpegs_cuda(images: Sequence[Tensor], quality: int) -> list[Tensor]:
    return [encode_jpeg(image, quality).to(image.device) for image in images]
