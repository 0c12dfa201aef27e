"""PNG files of 16 bits a sample. Of those in colour, Pillow keeps only the high bytes."""

from __future__ import annotations

import io

import numpy as np
from numpy.typing import NDArray

_GRAY, _RGB, _GRAY_ALPHA = 0, 2, 4


def _unpacked(content: bytes, layout: str) -> NDArray[np.uint16]:
    from PIL import Image

    image = Image.open(io.BytesIO(content))
    image.tile = [tile._replace(args=layout) for tile in image.tile]
    return np.atleast_3d(np.asarray(image).astype(np.uint16))


def read(content: bytes) -> NDArray[np.uint16] | None:
    """As (H, W, C), or None for any other kind of file."""
    if not content.startswith(b"\x89PNG") or content[24:25] != b"\x10":
        return None
    kind = int.from_bytes(content[25:26])
    if kind == _GRAY:
        return _unpacked(content, "I;16B")
    if kind == _GRAY_ALPHA:
        halves = _unpacked(content, "RGBA")
        high, low = halves[..., ::2], halves[..., 1::2]
    else:
        # Read as if their order were the opposite, the samples give their low bytes.
        bands = "RGB" if kind == _RGB else "RGBA"
        high, low = (_unpacked(content, f"{bands};16{order}") for order in "BL")
    return (high << 8 | low).astype(np.uint16)
