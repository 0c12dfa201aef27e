"""PyTorch's CPU stream: MT19937 words, and the way it makes numbers of them.

Every dtype is named, since NumPy's default integer has 32 bits in the browser.
"""

from __future__ import annotations

import math
import struct
from itertools import chain
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tablab._engine import simd
from tablab._engine.simd import mersenne as kernels
from tablab._engine.simd.calls import kernel

_Number = TypeVar("_Number", bound=np.generic)

_WORDS = 624
# PyTorch's state: seed, words left, seeded, next word, the words, and the spare normal.
_LAYOUT = struct.Struct(f"<QiiQ{_WORDS}Q8xd8xi12x")
_BLOCK = 16
# Narrower ranges take one word for each integer, and accept the bias of the remainder.
_ONE_WORD_RANGE = 1 << 28


class Mersenne:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._bits = np.random.MT19937(0)
        np.random.RandomState(self._bits).seed(seed & 0xFFFFFFFF)
        # Box-Muller makes normals in pairs. The second waits here for the next draw.
        self._spare: float | None = None

    def state(self) -> bytes:
        state = self._bits.state["state"]
        position = int(state["pos"])
        header = (self.seed, _WORDS + 1 - position, 1, position % _WORDS)
        spare = (self._spare or 0.0, self._spare is not None)
        return _LAYOUT.pack(*header, *state["key"].tolist(), *spare)

    def restore(self, state: bytes) -> None:
        if len(state) != _LAYOUT.size:
            raise RuntimeError(f"Expected an RNG state of size {_LAYOUT.size}, got {len(state)}")
        seed, left, seeded, _, *words, spare, has_spare = _LAYOUT.unpack(state)
        if not seeded or not 0 < left <= _WORDS:
            raise RuntimeError("Invalid mt19937 state")
        key = np.array(words, np.uint64).astype(np.uint32)
        position = _WORDS + 1 - left
        self._bits.state = {"bit_generator": "MT19937", "state": {"key": key, "pos": position}}
        self.seed = seed
        self._spare = spare if has_spare else None

    def word(self) -> int:
        return int(self._bits.random_raw())

    def words(self, count: int) -> NDArray[np.uint64]:
        return self._bits.random_raw(count)

    def long_words(self, count: int) -> NDArray[np.uint64]:
        halves = self.words(2 * count)
        return (halves[0::2] << np.uint64(32)) | halves[1::2]

    def _drawn(
        self, target: NDArray[_Number], count: int, as_floats: bool = False
    ) -> NDArray[_Number]:
        kernel(kernels.draw, as_floats)(self._bits.ctypes.state_address, count, target)
        return target

    def single(self) -> np.float32:
        return np.float32((self.word() & 0xFFFFFF) * 2.0**-24)

    def double(self) -> float:
        return (((self.word() & 0x1FFFFF) << 32) | self.word()) * 2.0**-53

    def floats(self, count: int) -> NDArray[np.float32]:
        if simd.IS_AVAILABLE:
            return self._drawn(np.empty(count, np.float32), count, as_floats=True)
        bits = self.words(count).astype(np.int32)
        bits &= 0xFFFFFF
        return bits.astype(np.float32) * np.float32(2.0**-24)

    def doubles(self, count: int) -> NDArray[np.float64]:
        if simd.IS_AVAILABLE:
            values = self._drawn(np.empty(count), 2 * count)
            kernel(kernels.to_doubles)(count, values)
            return values
        bits = self.long_words(count).view(np.int64)
        bits &= np.int64((1 << 53) - 1)
        return bits.astype(np.float64) * 2.0**-53

    def integer(self, low: int, high: int) -> int:
        span = high - low
        word = self.word() if span < _ONE_WORD_RANGE else (self.word() << 32) | self.word()
        return low + word % span

    def integers(self, count: int, low: int, high: int) -> NDArray[np.int64]:
        span = high - low
        if simd.IS_AVAILABLE and span < _ONE_WORD_RANGE and -(2**31) <= low < high <= 2**31:
            values = self._drawn(np.empty(count, np.int64), count)
            kernel(kernels.to_integers)(count, low, span, values)
            return values
        if span == 1 << 64:
            return self.long_words(count).view(np.int64)
        words = self.words(count) if span < _ONE_WORD_RANGE else self.long_words(count)
        return (words % np.uint64(span)).view(np.int64) + np.int64(low)

    def permutation(self, count: int) -> NDArray[np.int64]:
        """Fisher-Yates. The draws are vectorised, but each swap depends on those before it."""
        order = list(range(count))
        remaining = np.arange(count, 1, -1, dtype=np.uint64)
        for index, jump in enumerate((self.words(len(remaining)) % remaining).tolist()):
            order[index], order[index + jump] = order[index + jump], order[index]
        return np.array(order, np.int64)

    def normal(self) -> float:
        if self._spare is not None:
            spare, self._spare = self._spare, None
            return spare
        first, self._spare = _normal_pair(self.double(), self.double())
        return first

    def serial_normals(self, count: int) -> NDArray[np.float64]:
        """What `count` calls of `normal` give."""
        head = [self.normal()] if count and self._spare is not None else []
        uniforms = self.doubles((count - len(head) + 1) // 2 * 2)
        if count < _BLOCK:
            # Python is done with so few before NumPy has begun.
            few = iter(uniforms.tolist())
            values = np.array([*head, *chain.from_iterable(map(_normal_pair, few, few))])
        else:
            angle = 2 * math.pi * uniforms[0::2]
            radius = np.sqrt(-2 * np.log1p(-uniforms[1::2]))
            pairs = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
            values = np.concatenate([head, pairs.ravel()])
        if len(values) > count:
            self._spare = float(values[-1])
        return values[:count]

    def normals(self, count: int, itemsize: int) -> NDArray[Any]:
        """Normals for a contiguous tensor, which PyTorch fills in blocks if it has room for one."""
        if count < _BLOCK:
            return self.serial_normals(count)
        draw = self.doubles if itemsize == 8 else self.floats
        whole = count - count % _BLOCK
        # Except for half types, it also draws for the ragged end, and then throws those away.
        values = _transformed(draw(whole if itemsize == 2 else count)[:whole])
        if whole == count:
            return values
        return np.concatenate([values[: count - _BLOCK], _transformed(draw(_BLOCK))])


def _normal_pair(turn: float, share: float) -> tuple[float, float]:
    angle, radius = 2 * math.pi * turn, math.sqrt(-2 * math.log1p(-share))
    return radius * math.cos(angle), radius * math.sin(angle)


def _transformed(uniforms: NDArray[Any]) -> NDArray[Any]:
    """Box-Muller in place: half of each block gives the radii and half the angles."""
    if simd.IS_AVAILABLE and uniforms.itemsize == 4:
        kernel(kernels.to_normals)(len(uniforms), uniforms)
        return uniforms
    blocks = uniforms.reshape(-1, 2, _BLOCK // 2)
    radius = np.sqrt(-2 * np.log(1 - blocks[:, 0]))
    angle = 2 * math.pi * blocks[:, 1]
    blocks[:, 0] = radius * np.cos(angle)
    blocks[:, 1] = radius * np.sin(angle)
    return uniforms
