"""How large the GPU is taken to be. WebGPU does not say, so this goes by the adapter's vendor."""

from __future__ import annotations

from typing import NamedTuple

from tablab import _gpu
from tablab._engine.memo import memoize


class Tile(NamedTuple):
    """A workgroup's share of a product, a thread's share of that, and the slice depth along k.

    `rate` is the tile's speed on a full GPU, relative to the fastest tile's. Two `stages` of
    workgroup memory save a barrier. `blocks` loads 4x4 blocks from a factor stored along k.
    The threads form a multiple of 4 rows by a multiple of 8 columns.
    """

    rows: int
    columns: int
    thread_rows: int
    thread_columns: int
    depth: int
    unroll: int
    rate: float
    stages: int = 1
    blocks: bool = False

    @property
    def threads(self) -> int:
        return self.rows // self.thread_rows * self.columns // self.thread_columns

    @property
    def workgroup_bytes(self) -> int:
        return self.stages * self.depth * (self.rows + self.columns + 8) * 4


class Tuning(NamedTuple):
    cores: int
    tiles: tuple[Tile, ...]

    @property
    def busy_threads(self) -> int:
        """Enough threads to hide the latency of memory."""
        return self.cores * 2048


# Few enough registers for any GPU. The rates were measured on NVIDIA's.
SMALL_TILES = (
    Tile(64, 128, 8, 4, 16, 16, 0.85),
    Tile(64, 64, 8, 4, 16, 16, 0.8),
    Tile(32, 128, 4, 8, 16, 16, 0.75),
    Tile(32, 32, 4, 4, 16, 16, 0.65),
    Tile(16, 64, 4, 4, 16, 16, 0.6),
)
NVIDIA_TILES = (
    Tile(128, 128, 16, 8, 8, 8, 1.0, stages=2, blocks=True),
    Tile(64, 128, 8, 8, 16, 16, 0.9, blocks=True),
    Tile(128, 64, 8, 8, 16, 16, 0.9, blocks=True),
    *SMALL_TILES[1:],
)
# Compiling dominates on a software adapter, so it gets one small kernel.
_SOFTWARE_TILES = (Tile(32, 32, 4, 4, 8, 1, 1.0),)

override: Tuning | None = None


@memoize
def current() -> Tuning:
    device = _gpu.get_device()
    adapter = device.adapter
    if override is not None:
        tuning = override
    elif adapter.is_software:
        tuning = Tuning(1, _SOFTWARE_TILES)
    elif "nvidia" in f"{adapter.vendor} {adapter.name}".lower():
        tuning = Tuning(128, NVIDIA_TILES)
    else:
        tuning = Tuning(24, SMALL_TILES)
    room = adapter.limits["maxComputeWorkgroupStorageSize"]
    tiles = [
        tile
        for tile in tuning.tiles
        if tile.workgroup_bytes <= room and tile.threads <= device.workgroup_size
    ]
    return tuning._replace(tiles=tuple(tiles))


def power_of_two_above(number: int) -> int:
    """The smallest power of two that is at least `number`."""
    return 1 << max(number - 1, 0).bit_length()
