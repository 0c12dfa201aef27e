"""Makes `RandomState`, and so `np.random.binomial` and its like, draw int64 as on 64-bit Linux.

These methods fill arrays of C's `long`, which has 32 bits here. A seed gives the same numbers
either way. The build mends the other methods: see packaging/numpy_random.py.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

from tablab._kernel.builtin_methods import wrap_methods

if TYPE_CHECKING:
    from numpy.random import RandomState
    from numpy.typing import ArrayLike

    Size = int | tuple[int, ...] | None
    Draw = Callable[..., object]

# A population that is given as a number stands for that many integers.
_INTEGERS = (int, np.integer)
# What a count past 32 bits raises, as a number and in an array.
_TOO_MANY = (OverflowError, IndexError)
_LARGEST_URN = 2**31 - 3

# Gives a draw that nothing else holds as the caller's default integer, with no copy.
_widened = sys.modules["numpy._core._multiarray_umath"]._set_numpy_warn_if_no_mem_policy


def install(mtrand: ModuleType) -> None:
    # Each spells out its parameters: passing on `*arguments` would take a third of a draw's time.
    wrappers = {
        "binomial": _binomial,
        "multinomial": _multinomial,
        "hypergeometric": _hypergeometric,
        "choice": _choice,
        "permutation": _permutation,
    }
    wrap_methods(mtrand.RandomState, wrappers)
    for name in wrappers:
        setattr(mtrand, name, getattr(mtrand._rand, name))
    # Most draws look one of these up, which is quicker where it does not depend on the caller.
    own_numpy = vars(mtrand)["np"] = ModuleType("numpy")
    vars(own_numpy).update(vars(np), long=np.int32, intp=np.int32)


def _in_64_bits(state: RandomState) -> np.random.Generator:
    """It draws from the same stream, and by the same method where the counts are large."""
    return np.random.Generator(state._bit_generator)


def _binomial(draw: Draw) -> Draw:
    def method(self: RandomState, n: int, p: float, size: Size = None) -> object:
        try:
            return _widened(draw(self, n, p, size))
        except _TOO_MANY:
            pass
        return _in_64_bits(self).binomial(n, p, size)

    return method


def _multinomial(draw: Draw) -> Draw:
    def method(self: RandomState, n: int, pvals: list[float], size: Size = None) -> object:
        try:
            return _widened(draw(self, n, pvals, size))
        except _TOO_MANY:
            pass
        return _in_64_bits(self).multinomial(int(n), pvals, size)

    return method


def _hypergeometric(draw: Draw) -> Draw:
    def method(
        self: RandomState, ngood: ArrayLike, nbad: ArrayLike, nsample: ArrayLike, size: Size = None
    ) -> object:
        if isinstance(ngood, _INTEGERS) and isinstance(nbad, _INTEGERS):
            urn = int(ngood) + int(nbad)
        else:
            urn = np.asarray(np.add(ngood, nbad, dtype=float)).max(initial=0)
        if urn > _LARGEST_URN:
            raise ValueError(
                f"ngood + nbad can be at most {_LARGEST_URN:,} in a browser: a small sample of so "
                "many is close to binomial(nsample, ngood / (ngood + nbad))"
            )
        return draw(self, ngood, nbad, nsample, size)

    return method


def _choice(draw: Draw) -> Draw:
    def method(
        self: RandomState,
        a: ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
    ) -> object:
        if isinstance(a, _INTEGERS):
            return _widened(draw(self, a, size, replace, p))
        return draw(self, a, size, replace, p)

    return method


def _permutation(draw: Draw) -> Draw:
    def method(self: RandomState, x: ArrayLike) -> object:
        if not isinstance(x, _INTEGERS):
            return draw(self, x)
        order = np.arange(x, dtype=int)
        self.shuffle(order)
        return order

    return method
