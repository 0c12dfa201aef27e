"""Makes `RandomState`, and so `np.random.randint` and its like, draw int64 as on 64-bit Linux.

They use C's `long`, which has 32 bits here. A seed gives the same numbers either way. Here
`int` is the caller's default integer: see integers.py.
"""

from __future__ import annotations

import functools
import gc
import sys
from collections.abc import Callable
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.random import RandomState
    from numpy.typing import ArrayLike, DTypeLike, NDArray

    Size = int | tuple[int, ...] | None
    Draw = Callable[..., object]

_COUNTING = ("binomial", "hypergeometric", "logseries", "multinomial", "negative_binomial")
# With a chance as large as this, a geometric wait never reaches 2**31.
_RARE = 2e-8


def install(mtrand: ModuleType) -> None:
    wrappers = dict.fromkeys((*_COUNTING, "poisson"), _counting) | {
        "randint": _randint,
        "choice": _drawing_from,
        "permutation": _drawing_from,
        "geometric": _geometric,
        "zipf": _zipf,
    }
    # The class is immutable, and a subclass would not be the class of pickled generators.
    (methods,) = gc.get_referents(vars(mtrand.RandomState))
    for name, wrap in wrappers.items():
        methods[name] = functools.wraps(methods[name])(wrap(methods[name]))
    sys._clear_internal_caches()  # type: ignore[attr-defined]
    for name in wrappers:
        setattr(mtrand, name, getattr(mtrand._rand, name))


def _counting(draw: Draw) -> Draw:
    def method(*arguments: object, **options: object) -> object:
        drawn = draw(*arguments, **options)
        return drawn.astype(int, copy=False) if type(drawn) is np.ndarray else drawn

    return method


def _randint(draw: Draw) -> Draw:
    def method(
        self: RandomState,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = int,
    ) -> object:
        if dtype is not int:
            return draw(self, low, high, size, dtype)
        drawn = draw(self, low, high, size, np.dtype(int))
        return int(drawn) if isinstance(drawn, np.integer) else drawn

    return method


def _drawing_from(draw: Draw) -> Draw:
    """A population that is given as a number stands for that many integers."""

    def method(self: RandomState, *arguments: object, **options: object) -> object:
        drawn = draw(self, *arguments, **options)
        population = arguments[0] if arguments else options["a"]
        if type(drawn) is np.ndarray and isinstance(population, int | np.integer):
            return drawn.astype(int, copy=False)
        return drawn

    return method


def _geometric(draw: Draw) -> Draw:
    counted = _counting(draw)

    def method(self: RandomState, p: ArrayLike, size: Size = None) -> object:
        if (p >= _RARE) if isinstance(p, float) else not np.any(np.less(p, _RARE)):
            return counted(self, p, size)
        # Each draw takes one uniform number, so those that overflowed can be worked out again.
        before = self.get_state(legacy=False)
        waits = np.asarray(draw(self, p, size))
        self.set_state(before)
        with np.errstate(divide="ignore"):
            exact = np.ceil(np.log1p(-self.random_sample(waits.shape)) / np.log(np.subtract(1, p)))
        return _as_drawn(np.where(np.less(p, _RARE), exact, waits).astype(np.int64), size)

    return method


def _zipf(draw: Draw) -> Draw:
    """Devroye's rejection method, as in NumPy, whose own would cut the tail off at 2**31."""

    def several(state: RandomState, exponent: float, count: int) -> NDArray[np.int64]:
        kept, scale = [np.empty(0)], 2.0**exponent
        while count:
            u, v = state.random_sample((count, 2)).T
            with np.errstate(all="ignore"):
                x = np.floor((1 - u) ** (-1 / exponent))
                t = (1 + 1 / x) ** exponent
                kept.append(x[(x < 2.0**63) & (v * x * (t - 1) / (scale - 1) <= t / scale)])
            count -= len(kept[-1])
        return np.concatenate(kept).astype(np.int64)

    def method(self: RandomState, a: ArrayLike, size: Size = None) -> object:
        exponents = np.subtract(a, 1.0)
        # From 2 on, the tail holds less than one draw in 2**62.
        if not np.any(exponents < 2) or not np.all(exponents > 0):
            return _counting(draw)(self, a, size)
        each = np.broadcast_to(exponents, exponents.shape if size is None else size)
        if exponents.ndim:
            drawn = np.array([several(self, exponent, 1) for exponent in each.flat], np.int64)
        else:
            drawn = several(self, float(exponents), each.size)
        return _as_drawn(drawn.reshape(each.shape), size)

    return method


def _as_drawn(values: NDArray[np.int64], size: Size) -> object:
    return values.item() if size is None and values.ndim == 0 else values
