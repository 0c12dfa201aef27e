"""Sobol sequences, which fill the unit cube more evenly than random points do."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab._engine.dtypes import DType
from tablab.torch._tensor import Tensor

__all__ = ["SobolEngine"]

_Integers = NDArray[np.int64]


class SobolEngine:
    """Point n is the shift, XORed with the direction for each bit of n's Gray code."""

    MAXBIT = 30
    MAXDIM = 21201

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        if not 1 <= dimension <= self.MAXDIM:
            raise ValueError(f"SobolEngine takes from 1 to {self.MAXDIM} dimensions")
        # SciPy has Joe and Kuo's table of directions, which is too large to ship again.
        from scipy.stats import qmc

        self.dimension, self.scramble, self.seed = dimension, scramble, seed
        self.num_generated = 0
        plain = qmc.Sobol(dimension, scramble=False, bits=self.MAXBIT)
        self._directions: _Integers = plain._sv.astype(np.int64)
        self._shift: _Integers = np.zeros(dimension, np.int64)
        if scramble:
            self._scramble()

    def _scramble(self) -> None:
        """Matousek's: a random shift, and a random triangular map of each direction's digits."""
        generator = None if self.seed is None else torch.Generator().manual_seed(self.seed)

        def coins(*shape: int) -> _Integers:
            drawn = torch.randint(2, (self.dimension, *shape), generator=generator, device="cpu")
            return np.asarray(drawn.numpy(), np.int64)

        places = np.arange(self.MAXBIT, dtype=np.int64)
        self._shift = (coins(self.MAXBIT) << places).sum(1)
        mixing = np.tril(coins(self.MAXBIT, self.MAXBIT), -1) + np.eye(self.MAXBIT, dtype=np.int64)
        digits = self._directions[:, :, None] >> places[::-1] & 1
        self._directions = ((digits @ mixing.mT & 1) << places[::-1]).sum(2)

    def draw(self, n: int = 1, out: Tensor | None = None, dtype: DType | None = None) -> Tensor:
        """The next n points, one in each row."""
        end = self.num_generated + n
        if end > 2**self.MAXBIT:
            raise ValueError(f"a Sobol sequence has only 2**{self.MAXBIT} points")
        numbers = np.arange(self.num_generated, end, dtype=np.int64)[:, None]
        codes, points = numbers ^ numbers >> 1, np.tile(self._shift, (n, 1))
        for bit in range(max(end - 1, 0).bit_length()):
            points ^= (codes >> bit & 1) * self._directions[:, bit]
        self.num_generated = end
        result = torch.from_numpy(points / 2**self.MAXBIT).to(dtype or torch.get_default_dtype())
        return result if out is None else out.resize_as_(result).copy_(result)

    def draw_base2(self, m: int, out: Tensor | None = None, dtype: DType | None = None) -> Tensor:
        """The next 2**m points, which must bring the total to a power of two."""
        if (total := self.num_generated + 2**m).bit_count() != 1:
            raise ValueError(f"Sobol points are balanced only in powers of 2, and not in {total}")
        return self.draw(2**m, out, dtype)

    def reset(self) -> Self:
        """Start the same sequence again."""
        self.num_generated = 0
        return self

    def fast_forward(self, n: int) -> Self:
        """Skip n points."""
        self.num_generated += n
        return self

    def __repr__(self) -> str:
        scramble = ", scramble=True" if self.scramble else ""
        seed = "" if self.seed is None else f", seed={self.seed}"
        return f"SobolEngine(dimension={self.dimension}{scramble}{seed})"
