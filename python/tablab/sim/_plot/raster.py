"""Arrays as palette PNG images."""

from __future__ import annotations

import base64
import struct
import zlib
from typing import NamedTuple

import numpy as np

from tablab.sim._trace.node import Array

SEQUENTIAL = ("#440154", "#3b528b", "#21918c", "#5ec962", "#fde725")
DIVERGING = ("#1f4e9c", "#7fb0dc", "#f7f7f7", "#ee9877", "#a81529")
INK = ("#ffffff", "#8f8aef", "#4f46e5", "#1e1b66")

_LEVELS = 255
_MISSING = bytes.fromhex("4a4f5c")


class Scale(NamedTuple):
    low: float
    high: float
    colors: tuple[str, ...]


def choose_scale(values: Array, limits: tuple[float, float] | None) -> Scale:
    """Signed data gets a scale that is white at zero."""
    if limits is None:
        finite = values[np.isfinite(values)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
        if min(-low, high) > 0.05 * (high - low):
            low, high = -max(-low, high), max(-low, high)
    else:
        low, high = map(float, limits)
        if not low < high:
            raise ValueError(f"limits must be (low, high), got {limits!r}")
    return Scale(low, high if high > low else low + 1, DIVERGING if low == -high else SEQUENTIAL)


def encode_png(values: Array, scale: Scale) -> str:
    """In base64. Values that are not finite are grey."""
    height, width = values.shape
    with np.errstate(all="ignore"):
        levels = np.rint((values - scale.low) * ((_LEVELS - 1) / (scale.high - scale.low)))
    rows = np.zeros((height, width + 1), np.uint8)  # each row starts with its filter type
    rows[:, 1:] = np.where(np.isfinite(values), levels.clip(0, _LEVELS - 1), _LEVELS)
    anchors = np.array([list(bytes.fromhex(color[1:])) for color in scale.colors])
    places = np.linspace(0, len(anchors) - 1, _LEVELS)
    palette = np.stack([np.interp(places, range(len(anchors)), each) for each in anchors.T], 1)
    chunks = (
        b"IHDR" + struct.pack(">2I5B", width, height, 8, 3, 0, 0, 0),
        b"PLTE" + np.rint(palette).astype(np.uint8).tobytes() + _MISSING,
        b"IDAT" + zlib.compress(rows.tobytes(), 1),
        b"IEND",
    )
    body = [struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks]
    return base64.b64encode(b"\x89PNG\r\n\x1a\n" + b"".join(body)).decode()
