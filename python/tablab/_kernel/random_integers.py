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

# With a chance as large as this, a geometric wait never reaches 2**31.
_RARE = 2e-8
# A population that is given as a number stands for that many integers.
_INTEGERS = (int, np.integer)


# Gives a draw that nothing else holds as the caller's default integer, with no copy.
_widened = sys.modules["numpy._core._multiarray_umath"]._set_numpy_warn_if_no_mem_policy


def install(mtrand: ModuleType) -> None:
    # Passing on `*arguments` would take as long as a third of a draw.
    wrappers: dict[str, Callable[[Draw], Draw]] = {
        "binomial": lambda draw: lambda self, n, p, size=None: _widened(draw(self, n, p, size)),
        "poisson": lambda draw: lambda self, lam=1.0, size=None: _widened(draw(self, lam, size)),
        "logseries": _counting,
        "negative_binomial": lambda draw: (
            lambda self, n, p, size=None: _widened(draw(self, n, p, size))
        ),
        "multinomial": lambda draw: (
            lambda self, n, pvals, size=None: _widened(draw(self, n, pvals, size))
        ),
        "hypergeometric": lambda draw: (
            lambda self, ngood, nbad, nsample, size=None: _widened(
                draw(self, ngood, nbad, nsample, size)
            )
        ),
        "randint": _randint,
        "choice": _choice,
        "permutation": _permutation,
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
    return lambda self, p, size=None: _widened(draw(self, p, size))


def _randint(draw: Draw) -> Draw:
    def method(
        self: RandomState,
        low: ArrayLike,
        high: ArrayLike | None = None,
        size: Size = None,
        dtype: DTypeLike = int,
    ) -> object:
        size = int(size) if type(size) is np.intp else size  # type: ignore[comparison-overlap]
        if dtype is not int:
            return draw(self, low, high, size, dtype)
        drawn = draw(self, low, high, size, np.dtype(int))
        return int(drawn) if isinstance(drawn, np.integer) else drawn

    return method


def _choice(draw: Draw) -> Draw:
    def method(
        self: RandomState,
        a: ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: ArrayLike | None = None,
    ) -> object:
        if type(a) is type(size) is int and a > 0 and replace and p is None:
            return self.randint(0, a, size)
        # It multiplies the sizes out in the index type, and a cast would take a third of its time.
        size = np.intp(size) if type(size) is int and 0 < size <= sys.maxsize else size  # type: ignore[assignment]
        if isinstance(a, _INTEGERS):
            return _widened(draw(self, a, size, replace, p))
        return draw(self, a, size, replace, p)

    return method


def _permutation(draw: Draw) -> Draw:
    def method(self: RandomState, x: ArrayLike) -> object:
        return _widened(draw(self, x)) if isinstance(x, _INTEGERS) else draw(self, x)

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
