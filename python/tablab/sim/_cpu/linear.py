"""Solves linear systems of one pattern, with a matrix for each member.

SciPy's sparse solvers are a large download in a browser. A band is solved by block cyclic
reduction instead, which is a few products of stacks of small matrices and so suits NumPy.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tablab.sim._cpu.structure import Structure
from tablab.sim._trace.node import Array

# From right-hand sides to solutions, both (states, members).
Solver = Callable[[Array], Array]

MOST_DENSE_STATES = 8192
_SMALLEST_BLOCK = 4
_FEWEST_BLOCKS = 8
_FEW_UNKNOWNS = 32
_WORST_RESIDUAL = 1e-7


class Matrices:
    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        block = self._block = max(structure.bandwidth, _SMALLEST_BLOCK)
        self._blocks = -(-structure.size // block)
        self._is_banded = self._blocks >= _FEWEST_BLOCKS
        check_size(structure.size, 3 * block if self._is_banded else structure.size)
        if self._is_banded:
            row, column = structure.places[structure.rows], structure.places[structure.columns]
            side = column // block - row // block + 1
            self._slots = (side * self._blocks * block + row) * block + column % block
            self._row_starts = np.searchsorted(structure.rows, np.arange(structure.size))

    def solver(self, values: Array) -> Solver:
        """`values` is (entries, members). A member whose matrix is singular gets NaN."""
        structure = self._structure
        if self._is_banded:
            solve = self._banded(values)
            # Blocks are not pivoted among themselves, so the result is put to a test.
            probe = np.cos(np.arange(structure.size))[:, None].repeat(values.shape[1], 1)
            terms = values * solve(probe)[structure.columns]
            found, scale = (np.add.reduceat(each, self._row_starts) for each in (terms, abs(terms)))
            is_good = abs(found - probe) <= _WORST_RESIDUAL * (scale + 1)
            if (is_good.all(0) | ~np.isfinite(values).all(0)).all():
                return solve
            if structure.size > MOST_DENSE_STATES:  # a shorter step has a heavier diagonal
                return lambda right: right * np.nan
        matrices = np.zeros((values.shape[1], structure.size, structure.size))
        matrices[:, structure.rows, structure.columns] = values.T
        inverse = inverted(matrices)
        return lambda right: np.einsum("mij,jm->im", inverse, right)

    def _banded(self, values: Array) -> Solver:
        block, blocks, members = self._block, self._blocks, values.shape[1]
        places, size = self._structure.places, self._structure.size
        bands = np.zeros((3, blocks, block, block, members))
        bands.reshape(-1, members)[self._slots] = values
        padding = np.arange(size, blocks * block)
        bands[1, -1, padding % block, padding % block] = 1
        reduced = _reduction(*np.ascontiguousarray(bands.transpose(0, 1, 4, 2, 3)))

        def solve(right: Array) -> Array:
            ordered = np.zeros((blocks * block, members))
            ordered[places] = right
            x = reduced(ordered.reshape(blocks, block, members, 1).swapaxes(1, 2))
            return x.swapaxes(1, 2).reshape(-1, members)[places]

        return solve


def check_size(states: int, width: int) -> None:
    if states * width > MOST_DENSE_STATES**2:
        raise MemoryError(
            f"an implicit step on {states:,} states needs a matrix {width:,} wide here, which is "
            f"over {MOST_DENSE_STATES**2:,} entries. Use a coarser grid or an explicit method, and "
            "avoid terms that couple all states. A model that is not traced needs jac_sparsity."
        )


def _reduction(lower: Array, middle: Array, upper: Array) -> Solver:
    """The first axis counts blocks. The odd ones are eliminated, which leaves half the system."""
    if len(middle) == 1 or len(middle) * middle.shape[-1] <= _FEW_UNKNOWNS:
        return _whole(lower, middle, upper)
    inverse = inverted(middle[1::2])
    # Every odd block has an even one before it, and all but perhaps the last have one after it.
    odd, inner = len(inverse), (len(middle) - 1) // 2
    from_after, from_before = upper[:-1:2] @ inverse, lower[2::2] @ inverse[:inner]
    before, after = lower[1::2], upper[1::2]
    rest = np.zeros_like(lower[::2]), middle[::2].copy(), np.zeros_like(upper[::2])
    rest[0][1:] = -from_before @ before[:inner]
    rest[1][1:] -= from_before @ after[:inner]
    rest[1][:odd] -= from_after @ before
    rest[2][:odd] = -from_after @ after
    solve_rest = _reduction(*rest)

    def solve(right: Array) -> Array:
        evens, odds = right[::2].copy(), right[1::2]
        evens[:odd] -= from_after @ odds
        evens[1:] -= from_before @ odds[:inner]
        x = np.empty(right.shape)
        x[::2] = evens = solve_rest(evens)
        odds = odds - before @ evens[:odd]
        odds[:inner] -= after[:inner] @ evens[1:]
        x[1::2] = inverse @ odds
        return x

    return solve


def _whole(lower: Array, middle: Array, upper: Array) -> Solver:
    count, members, block, _ = middle.shape
    matrices, each = np.zeros((members, count, block, count, block)), np.arange(count)
    matrices[:, each, :, each] = middle
    matrices[:, each[1:], :, each[:-1]] = lower[1:]
    matrices[:, each[:-1], :, each[1:]] = upper[:-1]
    inverse = inverted(matrices.reshape(members, count * block, -1))

    def solve(right: Array) -> Array:
        x: Array = inverse @ right.swapaxes(0, 1).reshape(members, -1, 1)
        return x.reshape(members, count, block, 1).swapaxes(0, 1)

    return solve


def inverted(matrices: Array) -> Array:
    try:
        return np.linalg.inv(matrices)
    except np.linalg.LinAlgError:
        is_singular = (np.linalg.slogdet(matrices)[0] == 0)[..., None, None]
        usable = np.where(is_singular, np.eye(matrices.shape[-1]), matrices)
        return np.where(is_singular, np.nan, np.linalg.inv(usable))
