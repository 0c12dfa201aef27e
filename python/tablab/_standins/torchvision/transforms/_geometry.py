"""Moving pixels. Crops, pads and flips also take NumPy pixels, which is how datasets batch them."""

from __future__ import annotations

import enum
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._standins.torchvision._images import height_and_width
from tablab.torch._tensor import Tensor
from tablab.torch.nn import functional


class InterpolationMode(enum.Enum):
    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    BOX = "box"
    HAMMING = "hamming"
    LANCZOS = "lanczos"


# In the order of Pillow's numbers for them.
_PIL_FILTERS = ("nearest", "lanczos", "bilinear", "bicubic", "box", "hamming")
_SMOOTH_MODES = ("bilinear", "bicubic", "lanczos")


def _mode_name(interpolation: Any) -> str:
    if isinstance(interpolation, int):
        return _PIL_FILTERS[interpolation]
    return InterpolationMode(interpolation).value


def _pil_filter(interpolation: Any) -> int:
    return _PIL_FILTERS.index(_mode_name(interpolation).removesuffix("-exact"))


def _pil_colour(image: Any, fill: Any) -> Any:
    values = np.broadcast_to(0 if fill is None else fill, len(image.getbands())).tolist()
    values = values if image.mode == "F" else [int(value) for value in values]
    return tuple(values) if len(values) > 1 else values[0]


def pair(value: Any) -> tuple[Any, Any]:
    values = tuple(value) if isinstance(value, Sequence) else (value,)
    if len(values) not in (1, 2):
        raise ValueError(f"Expected one value or two, but got {value}")
    return values[0], values[-1]


def as_float_batch(image: Tensor) -> Tensor:
    batch = image.reshape(-1, *image.shape[-3:]) if image.dim() > 2 else image[None, None]
    return batch if batch.dtype in (torch.float32, torch.float64) else batch.float()


def restored(batch: Tensor, original: Tensor) -> Tensor:
    """Undo `as_float_batch`."""
    if not original.is_floating_point():
        batch = (batch.clamp(0, 255) if original.dtype is torch.uint8 else batch).round()
    return batch.to(original.dtype).reshape(*original.shape[:-2], *batch.shape[-2:])


def hflip(img: Any) -> Any:
    if isinstance(img, Tensor):
        return img.flip(-1)
    return img[:, ::-1] if isinstance(img, np.ndarray) else img.transpose(0)


def vflip(img: Any) -> Any:
    if isinstance(img, Tensor):
        return img.flip(-2)
    return img[::-1] if isinstance(img, np.ndarray) else img.transpose(1)


def margins_of(padding: int | Sequence[int]) -> tuple[int, ...]:
    """Left, top, right and bottom."""
    if isinstance(padding, Sequence) and len(padding) == 4:
        return tuple(padding)
    return pair(padding) * 2


def _pad_with_colour(img: Any, left: int, top: int, right: int, bottom: int, fill: Any) -> Any:
    height, width = height_and_width(img)
    size = (top + height + bottom, left + width + right)
    inside = (slice(top, top + height), slice(left, left + width))
    if isinstance(img, np.ndarray):
        pixels = np.full(size + img.shape[2:], fill, img.dtype)
        pixels[inside] = img
        return pixels
    if isinstance(img, Tensor):
        colour = torch.tensor(fill, device=img.device).to(img.dtype)
        canvas = img.new_empty((*img.shape[:-2], *size))
        canvas.copy_(colour[:, None, None] if colour.dim() else colour)
        canvas[(..., *inside)] = img
        return canvas
    from PIL import ImageOps

    return ImageOps.expand(img, (left, top, right, bottom), _pil_colour(img, fill))


def pad(img: Any, padding: Any, fill: Any = 0, padding_mode: str = "constant") -> Any:
    if padding_mode not in ("constant", "edge", "reflect", "symmetric"):
        raise ValueError("Padding mode should be either constant, edge, reflect or symmetric")
    height, width = height_and_width(img)
    left, top, right, bottom = margins = margins_of(padding)
    if min(margins) < 0:
        left, top, right, bottom = (max(-margin, 0) for margin in margins)
        inner = crop(img, top, left, height - top - bottom, width - left - right)
        return pad(inner, [max(margin, 0) for margin in margins], fill, padding_mode)
    if padding_mode == "constant":
        return _pad_with_colour(img, left, top, right, bottom, fill or 0)
    mode: Any = padding_mode
    rows = np.pad(np.arange(height, dtype=np.int64), (top, bottom), mode)
    columns = np.pad(np.arange(width, dtype=np.int64), (left, right), mode)
    if isinstance(img, Tensor):
        taller = img.index_select(-2, torch.from_numpy(rows).to(img.device))
        return taller.index_select(-1, torch.from_numpy(columns).to(img.device))
    pixels = np.asarray(img)[rows][:, columns]
    if isinstance(img, np.ndarray):
        return pixels
    from PIL import Image

    padded = Image.fromarray(pixels)
    if img.mode == "P":
        padded.putpalette(img.getpalette())
    return padded


def crop(img: Any, top: int, left: int, height: int, width: int) -> Any:
    """What lies outside the image is black."""
    rows, columns = height_and_width(img)
    if not isinstance(img, Tensor | np.ndarray):
        return img.crop((left, top, left + width, top + height))
    overhang = (-left, -top, left + width - columns, top + height - rows)
    if max(overhang) > 0:
        img = pad(img, [max(margin, 0) for margin in overhang])
        top, left = max(top, 0), max(left, 0)
    window = (slice(top, top + height), slice(left, left + width))
    return img[(..., *window)] if isinstance(img, Tensor) else img[window]


def center_crop(img: Any, output_size: Any) -> Any:
    height, width = pair(output_size)
    rows, columns = height_and_width(img)
    top, left = (
        round(spare / 2) if spare > 0 else -(-spare // 2)
        for spare in (rows - height, columns - width)
    )
    return crop(img, top, left, height, width)


def _resized_shape(height: int, width: int, size: Any, max_size: int | None) -> tuple[int, int]:
    if isinstance(size, Sequence) and len(size) == 2:
        if max_size is not None:
            raise ValueError("max_size should only be passed if size is the smaller edge's length")
        return size[0], size[1]
    short = pair(size)[0]
    long = int(short * max(height, width) / min(height, width))
    if max_size is not None and long > max_size:
        short, long = int(max_size * short / long), max_size
    return (long, short) if width <= height else (short, long)


def resize(
    img: Any,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
    *,
    _keeps_bytes: bool = False,
) -> Any:
    """v2 keeps bytes as bytes, and so rounds after each axis, where v1 rounds once."""
    shape = _resized_shape(*height_and_width(img), size, max_size)
    if shape == height_and_width(img):
        return img
    if not isinstance(img, Tensor):
        return img.resize(shape[::-1], _pil_filter(interpolation))
    mode = _mode_name(interpolation)
    antialias = mode in _SMOOTH_MODES and bool(antialias)
    if _keeps_bytes and img.dtype is torch.uint8 and img.is_cpu:
        batch = img.reshape(-1, *img.shape[-3:])
        resized = functional.interpolate(batch, shape, mode=mode, antialias=antialias)
        return resized.reshape(*img.shape[:-2], *shape)
    resized = functional.interpolate(as_float_batch(img), shape, mode=mode, antialias=antialias)
    return restored(resized, img)


def resized_crop(
    img: Any,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Any,
    interpolation: Any = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> Any:
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def erase(img: Tensor, i: int, j: int, h: int, w: int, v: Tensor, inplace: bool = False) -> Tensor:
    if not isinstance(img, Tensor):
        raise TypeError(f"img should be Tensor Image. Got {type(img)}")
    erased = img if inplace else img.clone()
    erased[..., i : i + h, j : j + w] = v.to(img.device)
    return erased


def _source_matrix(
    angle: float, translate: Sequence[float], scale: float, shear: Any, centre: Sequence[float]
) -> list[float]:
    """The 2 x 3 matrix, by rows, from a point of the result to where it came from."""
    turn = math.radians(angle)
    shear_x, shear_y = map(math.radians, pair(shear) if isinstance(shear, Sequence) else (shear, 0))
    a, c = (wave(turn - shear_y) / math.cos(shear_y) for wave in (math.cos, math.sin))
    b = -a * math.tan(shear_x) - math.sin(turn)
    d = -c * math.tan(shear_x) + math.cos(turn)
    x, y = centre[0] + translate[0], centre[1] + translate[1]
    rows = ((d / scale, -b / scale, centre[0]), (-c / scale, a / scale, centre[1]))
    return [value for p, q, origin in rows for value in (p, q, origin - p * x - q * y)]


def _warp(
    img: Tensor, matrix: list[float], size: tuple[int, int], interpolation: Any, fill: Any
) -> Tensor:
    """The matrix works in pixels from the middle of the image."""
    batch = as_float_batch(img)
    height, width = height_and_width(img)
    ys, xs = (torch.arange(n, dtype=batch.dtype, device=img.device) - (n - 1) / 2 for n in size)
    sources = [
        (p * xs + q * ys[:, None] + shift) / (extent / 2)
        for (p, q, shift), extent in ((matrix[:3], width), (matrix[3:], height))
    ]
    grid = torch.stack(sources, -1).expand(len(batch), *size, 2)
    if fill is not None:
        batch = torch.cat([batch, torch.ones_like(batch[:, :1])], 1)
    warped = functional.grid_sample(batch, grid, _mode_name(interpolation), align_corners=False)
    if fill is not None:
        colour = batch.new_tensor(fill).view(-1, 1, 1)
        covered = warped[:, -1:]
        warped = warped[:, :-1] * covered + colour * (1 - covered)
    return restored(warped, img)


def _from_middle(img: Any, center: Sequence[float] | None) -> tuple[float, float]:
    height, width = height_and_width(img)
    return (0, 0) if center is None else (center[0] - width / 2, center[1] - height / 2)


def affine(
    img: Any,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Any,
    interpolation: Any = InterpolationMode.NEAREST,
    fill: Any = None,
    center: Sequence[float] | None = None,
) -> Any:
    height, width = height_and_width(img)
    if isinstance(img, Tensor):
        matrix = _source_matrix(angle, translate, scale, shear, _from_middle(img, center))
        return _warp(img, matrix, (height, width), interpolation, fill)
    from PIL import Image

    matrix = _source_matrix(angle, translate, scale, shear, center or (width / 2, height / 2))
    options = {"resample": _pil_filter(interpolation), "fillcolor": _pil_colour(img, fill)}
    return img.transform(img.size, Image.Transform.AFFINE, matrix, **options)


def _enclosing(matrix: list[float], height: int, width: int) -> tuple[int, int]:
    """The size that holds the whole of a turned image."""
    sizes = []
    for (p, q, shift), extent in ((matrix[3:], height), (matrix[:3], width)):
        reach = (abs(p) * width + abs(q) * height) / 2
        low, high = (round(shift + extent / 2 + sign * reach, 4) for sign in (-1, 1))
        sizes.append(math.ceil(high) - math.floor(low))
    return sizes[0], sizes[1]


def rotate(
    img: Any,
    angle: float,
    interpolation: Any = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Any = None,
) -> Any:
    size = height_and_width(img)
    if not isinstance(img, Tensor):
        colour = _pil_colour(img, fill)
        return img.rotate(angle, _pil_filter(interpolation), expand, center, fillcolor=colour)
    matrix = _source_matrix(-angle, (0, 0), 1, 0, _from_middle(img, center))
    return _warp(img, matrix, _enclosing(matrix, *size) if expand else size, interpolation, fill)
