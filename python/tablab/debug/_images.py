"""Regression checks for pictures."""

from __future__ import annotations

import base64
import io
import math
import os
import struct
import zlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from tablab._engine.dtypes import Values
from tablab.debug import _values
from tablab.debug._display import Displayed, Table, View, show

_FNV_OFFSET, _FNV_PRIME = 0x811C9DC5, 0x01000193
_CHANNEL_COUNTS = (1, 3, 4)


@dataclass(frozen=True, repr=False)
class ImageMetrics(Displayed):
    """Differences over all channels, in the images' own units. `psnr` is in decibels.

    `difference` is a PNG file's bytes: white where the images agree, red where they differ most.
    """

    mae: float
    mse: float
    rmse: float
    max_abs_diff: float
    psnr: float
    difference: bytes = field(compare=False)

    def _view(self) -> View:
        names = ("mae", "mse", "rmse", "max_abs_diff", "psnr")
        table = Table(names, [[getattr(self, name) for name in names]])
        if self.max_abs_diff == 0:
            return View("The images are identical", True, (), [table])
        encoded = base64.b64encode(self.difference).decode()
        picture = f'<img alt="where the images differ" src="data:image/png;base64,{encoded}">'
        return View("The images differ", None, (), [table], picture)


def _pixels(image: Any) -> Values:
    if hasattr(image, "savefig"):
        rendered = io.BytesIO()
        image.savefig(rendered, format="png")
        image = rendered.getvalue()
    if isinstance(image, (bytes, str, os.PathLike)):
        from PIL import Image

        with Image.open(io.BytesIO(image) if isinstance(image, bytes) else image) as opened:
            return _pixels(opened)
    if getattr(image, "mode", None) in ("P", "PA"):  # Such pixels are places in a palette.
        image = image.convert("RGBA")
    pixels = _values.to_numpy(image)
    if pixels.size == 0 or pixels.dtype.kind == "c":
        raise ValueError(
            f"an image needs real pixels, but got {pixels.dtype} of shape {pixels.shape}"
        )
    return pixels


def _png(rgb: Values) -> bytes:
    def chunk(kind: bytes, data: bytes) -> bytes:
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    height, width, _ = rgb.shape
    rows = np.pad(rgb.reshape(height, -1), ((0, 0), (1, 0)))
    header = struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    body = (
        chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows.tobytes())) + chunk(b"IEND", b"")
    )
    return b"\x89PNG\r\n\x1a\n" + body


def _picture(sizes: Values) -> bytes:
    if sizes.ndim > 2:
        channels_last = sizes.shape[-1] in _CHANNEL_COUNTS or sizes.shape[-3] not in _CHANNEL_COUNTS
        sizes = sizes.max(-1 if channels_last else -3)
    sizes = sizes.reshape(-1, sizes.shape[-1] if sizes.ndim else 1)
    largest = sizes[np.isfinite(sizes)].max(initial=0) or 1
    # The smallest difference is still a quarter as red as the largest, so that it can be seen.
    strength = np.where(sizes > 0, 0.25 + 0.75 * np.minimum(sizes / largest, 1), 0)
    pale = (255 * (1 - strength)).astype(np.uint8)
    return _png(np.stack([np.full_like(pale, 255), pale, pale], -1))


def image_metrics(a: Any, b: Any, *, data_range: float | None = None) -> ImageMetrics:
    """Compare two images: arrays, tensors, Pillow images, Matplotlib figures, files or their bytes.

    `data_range` is the value of white for `psnr`: by default 1 for floats, 65535 for uint16 and
    255 for other integers. A pixel that is not finite counts as an infinite difference.
    """
    first, second = _pixels(a), _pixels(b)
    if first.shape != second.shape:
        raise ValueError(f"the images have different shapes: {first.shape} and {second.shape}")
    if data_range is None:
        ranges = {
            1 if x.dtype.kind in "fb" else 65535 if x.dtype == np.uint16 else 255
            for x in (first, second)
        }
        if len(ranges) > 1:
            raise ValueError(
                f"{first.dtype} and {second.dtype} images usually have different ranges: "
                "convert one, or pass data_range"
            )
        data_range = ranges.pop()
    if not data_range > 0:
        raise ValueError(f"data_range must be positive, but is {data_range}")
    with np.errstate(all="ignore"):
        sizes = np.abs(first.astype(np.float64) - second.astype(np.float64))
        sizes = np.where(np.isnan(sizes), np.inf, sizes)
        mse = float(np.mean(sizes * sizes))
        psnr = float(10 * (2 * np.log10(data_range) - np.log10(mse)))
        return ImageMetrics(
            float(sizes.mean()), mse, math.sqrt(mse), float(sizes.max()), psnr, _picture(sizes)
        )


def image_fingerprint(image: Any) -> str:
    """The 32-bit FNV-1a hash of the pixels' bytes, in row order, as eight hex digits.

    Bytes are hashed as they are.
    """
    if not isinstance(image, (bytes, bytearray, memoryview)):
        pixels = _pixels(image)
        image = pixels.astype(pixels.dtype.newbyteorder("<")).tobytes()
    value = _FNV_OFFSET
    for byte in bytes(image):
        value = (value ^ byte) * _FNV_PRIME & 0xFFFFFFFF
    return f"{value:08x}"


class ImageMismatch(AssertionError):
    """Raised by `assert_image_close`. `metrics` is None when the shapes differ."""

    metrics: ImageMetrics | None = None


def assert_image_close(
    actual: Any,
    expected: Any,
    *,
    max_abs_diff: float | None = None,
    mae: float | None = None,
    rmse: float | None = None,
    min_psnr: float | None = None,
    data_range: float | None = None,
    diff_path: str | os.PathLike[str] | None = None,
) -> ImageMetrics:
    """Raise unless the images are within every tolerance given; with none, they must be equal.

    On failure the difference picture is written to `diff_path`, and is in the error's `metrics`.
    """
    first, second = _pixels(actual), _pixels(expected)
    if first.shape != second.shape:
        raise ImageMismatch(f"the image has shape {first.shape}, but {second.shape} was expected")
    metrics = image_metrics(first, second, data_range=data_range)
    if max_abs_diff is mae is rmse is min_psnr is None:
        max_abs_diff = 0
    failures = [
        f"{name} is {show(getattr(metrics, name))}, above {show(limit)}"
        for name, limit in (("max_abs_diff", max_abs_diff), ("mae", mae), ("rmse", rmse))
        if limit is not None and not getattr(metrics, name) <= limit
    ]
    if min_psnr is not None and not metrics.psnr >= min_psnr:
        failures.append(f"psnr is {show(metrics.psnr)}, below {show(min_psnr)}")
    if not failures:
        return metrics
    if diff_path is not None:
        Path(diff_path).write_bytes(metrics.difference)
        failures.append(f"see {diff_path}")
    error = ImageMismatch(f"the images differ: {'; '.join(failures)}")
    error.metrics = metrics
    raise error
