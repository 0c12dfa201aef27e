"""Counter-based random numbers on the GPU. They fuse into whatever uses them."""

from __future__ import annotations

import secrets
from array import array

from tablab._engine import dtypes, elementwise
from tablab._engine.array import Array
from tablab._engine.layout import Shape, dense


class Stream:
    """An element's number depends on the seed, on how many draws came before, and on its place."""

    def __init__(self, seed: int | None = None, draws: int = 0) -> None:
        self.seed = secrets.randbits(63) if seed is None else seed % 2**64
        self.draws = draws

    def uniform(self, shape: Shape) -> Array:
        """float32 in [0, 1)."""
        return self._draw("random_uniform", shape)

    def normal(self, shape: Shape) -> Array:
        return self._draw("random_normal", shape)

    def bits(self, shape: Shape) -> Array:
        """int64 over its whole range."""
        return self._draw("random_bits", shape)

    def reserve(self) -> array[int]:
        """A draw for a kernel that makes its own numbers: the seed's two words, and the count."""
        self.draws += 1
        return array("q", [self.seed & 0xFFFFFFFF, self.seed >> 32, self.draws])

    def _draw(self, name: str, shape: Shape) -> Array:
        places = elementwise.positions(shape, dense(shape, dtypes.int32, True).strides, 0, True)
        signed_seed = self.seed - (self.seed >> 63 << 64)
        self.draws += 1
        return elementwise.apply(name, places, signed_seed, self.draws, dtype=dtypes.int64)
