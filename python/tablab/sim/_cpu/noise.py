"""The GPU's random numbers (shaders/lib/random.wgsl), so that a seed means one path anywhere."""

from __future__ import annotations

import numpy as np

from tablab.sim._trace.node import Array

_ROTATIONS = ((13, 15, 26, 6), (17, 29, 16, 24))


def normal(seed: tuple[int, int], size: int, members: Array, steps: Array) -> Array:
    """Standard normal numbers of shape (size, members)."""
    first = np.full((size, 1), seed[0], np.uint32)
    second = np.uint32(seed[1]) + np.arange(size, dtype=np.uint32)[:, None]
    keys = (first, second, first ^ second ^ np.uint32(0x1BD11BDA))
    x, y = members.astype(np.uint32) + first, steps.astype(np.uint32) + second
    for block in range(1, 6):
        for rotation in _ROTATIONS[(block - 1) % 2]:
            x = x + y
            y = ((y << rotation) | (y >> (32 - rotation))) ^ x
        x, y = x + keys[block % 3], y + keys[(block + 1) % 3] + np.uint32(block)
    radius = np.sqrt(-2 * np.log((x + 0.5) / 2.0**32))
    result: Array = radius * np.cos(2 * np.pi * ((y >> 8) / 2.0**24 - 0.5))
    return result
