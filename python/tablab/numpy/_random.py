"""Random arrays, drawn on the GPU. A seed repeats its numbers, which are not NumPy's."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tablab._engine import dtypes, elementwise, fallback
from tablab._engine.layout import Shape
from tablab._engine.random import Stream
from tablab.numpy import _types
from tablab.numpy._array import asnumpy, finished, is_scalar, ndarray, on_cpu, upload, wrap
from tablab.numpy._creation import as_shape, asarray
from tablab.numpy._dispatch import on_host
from tablab.numpy._indexing import take
from tablab.numpy._sorting import argsort, searchsorted
from tablab.numpy._types import FLOAT32, INT64, ShapeLike
from tablab.numpy._ufuncs import primitive

# Taking 63 random bits modulo a range this small is uniform to one part in a million.
_WIDEST_RANGE = 1 << 43
# Counts that are drawn in float32 stay whole well past this mean.
_MOST_EVENTS = 1 << 22


class Generator:
    """As `numpy.random.Generator`. A distribution that is not defined here is drawn by NumPy."""

    def __init__(self, seed: Any = None) -> None:
        is_ready = isinstance(seed, np.random.SeedSequence)
        sequence = seed if is_ready else np.random.SeedSequence(on_cpu(seed))
        self._stream = Stream(int(sequence.generate_state(1, np.uint64)[0]))
        self._host = np.random.default_rng(sequence)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not callable(getattr(np.random.Generator, name, None)):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return functools.partial(self._draw_on_host, name)

    def random(self, size: ShapeLike | None = None, dtype: DTypeLike = FLOAT32) -> Any:
        if _types.resolve(dtype) != FLOAT32 or not _types.has_gpu():
            return self._draw_on_host("random", size, dtype=dtype)
        return wrap(self._stream.uniform(_shape(size)))

    def standard_normal(self, size: ShapeLike | None = None, dtype: DTypeLike = FLOAT32) -> Any:
        if _types.resolve(dtype) != FLOAT32 or not _types.has_gpu():
            return self._draw_on_host("standard_normal", size, dtype=dtype)
        return wrap(self._stream.normal(_shape(size)))

    def uniform(self, low: ArrayLike = 0.0, high: ArrayLike = 1.0, size: Any = None) -> Any:
        low, high = _parameter(low), _parameter(high)
        return self.random(_shape(size, low, high)) * (high - low) + low

    def normal(self, loc: ArrayLike = 0.0, scale: ArrayLike = 1.0, size: Any = None) -> Any:
        loc, scale = _parameter(loc), _scale(scale)
        return self.standard_normal(_shape(size, loc, scale)) * scale + loc

    def lognormal(self, mean: ArrayLike = 0.0, sigma: ArrayLike = 1.0, size: Any = None) -> ndarray:
        return primitive("exp", self.normal(mean, sigma, size))

    def exponential(self, scale: ArrayLike = 1.0, size: ShapeLike | None = None) -> Any:
        scale = _scale(scale)
        return primitive("log1p", -self.random(_shape(size, scale))) * -scale

    def standard_exponential(self, size: ShapeLike | None = None) -> Any:
        return self.exponential(1.0, size)

    def standard_gamma(self, shape: ArrayLike, size: Any = None, dtype: DTypeLike = FLOAT32) -> Any:
        if _types.resolve(dtype) != FLOAT32 or not _are_within(shape, math.inf):
            return self._draw_on_host("standard_gamma", shape, size, dtype=dtype)
        return self._by_rejection("gamma", size, shape)

    def gamma(self, shape: ArrayLike, scale: ArrayLike = 1.0, size: ShapeLike | None = None) -> Any:
        shape, scale = _parameter(shape), _scale(scale)
        return self.standard_gamma(shape, _shape(size, shape, scale)) * scale

    def poisson(self, lam: ArrayLike = 1.0, size: ShapeLike | None = None) -> Any:
        if not _are_within(lam, _MOST_EVENTS):
            return self._draw_on_host("poisson", lam, size)
        return self._by_rejection("poisson", size, lam).astype(INT64)

    def binomial(self, n: ArrayLike, p: ArrayLike, size: ShapeLike | None = None) -> Any:
        # Nearer to 1, float32 would lose the chance of failure.
        if not (_are_within(n, _MOST_EVENTS) and _are_within(p, 0.999)):
            return self._draw_on_host("binomial", n, p, size)
        return self._by_rejection("binomial", size, n, p).astype(INT64)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Any = None,
        dtype: Any = INT64,
        endpoint: bool = False,
    ) -> Any:
        low, high = _number(low), _number(high)
        start, stop = (0, low) if high is None else (low, high)
        wanted = _types.resolve(dtype)
        is_plain = all(isinstance(bound, (int, np.integer)) for bound in (start, stop))
        span = int(stop) - int(start) + endpoint if is_plain else 0
        if not 0 < span <= _WIDEST_RANGE or wanted not in _types.REAL_ON_GPU:
            return self._draw_on_host("integers", low, high, size, dtype=wanted, endpoint=endpoint)
        # NumPy checks the bounds against the dtype.
        np.random.default_rng(0).integers(low, high, None, wanted, endpoint)
        drawn = (self._bits(_shape(size)) & (2**63 - 1)) % span + int(start)
        return drawn.astype(wanted, copy=False)

    def permutation(self, x: ArrayLike, axis: int = 0) -> Any:
        x = _number(x)
        if not _holds_numbers(x):
            return self._host.permutation(x, axis)
        if isinstance(x, (int, np.integer)):
            return argsort(self._bits(as_shape(x)))
        return take(x, self.permutation(asarray(x).shape[axis]), axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        if isinstance(x, ndarray):
            x[...] = self.permutation(x, axis)
        else:
            self._host.shuffle(x, axis)

    def choice(
        self, a: Any, size: Any = None, replace: bool = True, p: Any = None, axis: int = 0
    ) -> Any:
        a = _number(a)
        if not _holds_numbers(a):
            return self._host.choice(a, size, replace, p if p is None else asnumpy(p), axis)
        is_count = isinstance(a, (int, np.integer))
        count, shape = int(a) if is_count else asarray(a).shape[axis], _shape(size)
        if count < 1 or (not replace and (p is not None or math.prod(shape) > count)):
            return self._draw_on_host("choice", a, size, replace, p, axis)
        if not replace:
            places = finished(self.permutation(count)[: math.prod(shape)].reshape(shape))
        elif p is None:
            places = self.integers(count, size=shape)
        else:
            weights = asnumpy(p)
            np.random.default_rng(0).choice(count, p=weights)
            ends = np.cumsum(weights, dtype=np.float64)
            places = searchsorted(asarray(ends / ends[-1], FLOAT32), self.random(shape), "right")
        return places if is_count else take(a, places, axis)

    def _bits(self, shape: Shape) -> ndarray:
        if _types.has_gpu():
            return wrap(self._stream.bits(shape))
        return upload(self._host.integers(-(2**63), 2**63, shape, np.int64))

    def _by_rejection(self, name: str, size: ShapeLike | None, *parameters: Any) -> ndarray:
        given = [asarray(each, FLOAT32) for each in parameters]
        arrays = [each._array for each in (self._bits(_shape(size, *given)), *given)]
        return wrap(elementwise.apply(f"random_{name}", *arrays, dtype=dtypes.float32))

    def _draw_on_host(self, name: str, *args: Any, **kwargs: Any) -> Any:
        before = fallback.counts.total()
        result = on_host(getattr(self._host, name), *args, **kwargs)
        if _types.has_gpu() and fallback.counts.total() == before:
            fallback.note(f"numpy.random.{name}")
        if not isinstance(result, (ndarray, int, float)):
            return result
        if "dtype" in kwargs:
            return finished(asarray(result, kwargs["dtype"]))
        drawn = asarray(result)
        given = [getattr(each, "dtype", None) for each in (*args, *kwargs.values())]
        return finished(asarray(drawn, _types.by_default(drawn.dtype, given)))


class RandomState(Generator):
    """As `numpy.random.RandomState`: a generator with NumPy's older names too."""

    def seed(self, seed: Any = None) -> None:
        Generator.__init__(self, seed)

    def rand(self, *shape: int) -> Any:
        return self.random(shape)

    def randn(self, *shape: int) -> Any:
        return self.standard_normal(shape)

    def random_sample(self, size: ShapeLike | None = None) -> Any:
        return self.random(size)

    sample = ranf = random_sample

    def randint(self, low: ArrayLike, high: Any = None, size: Any = None, dtype: Any = int) -> Any:
        return self.integers(low, high, size, dtype)


def _number(value: object) -> Any:
    return on_cpu(value) if is_scalar(value) else value


def _holds_numbers(values: Any) -> bool:
    is_ours = hasattr(values, "_engine_array")
    is_listed = isinstance(values, (list, tuple)) and any(isinstance(x, ndarray) for x in values)
    return is_ours or is_listed or np.asarray(values).dtype.kind in "biufc"


def _parameter(value: object) -> Any:
    return float(value) if isinstance(value, (int, float, np.number)) else asarray(value)


def _are_within(values: Any, most: float) -> bool:
    """Whether the GPU can draw with them. NumPy takes the rest, and raises for what is invalid."""
    given = _parameter(values)
    is_single = isinstance(given, float) or given.dtype in _types.REAL_ON_GPU
    return is_single and _types.has_gpu() and bool(np.all((given >= 0) & (given < most)))


def _scale(value: object) -> Any:
    scale = _parameter(value)
    if np.any(scale < 0):
        raise ValueError("scale < 0")
    return scale


def _shape(size: ShapeLike | None, *parameters: Any) -> Shape:
    shapes = [getattr(parameter, "shape", ()) for parameter in parameters]
    if size is None:
        return np.broadcast_shapes(*shapes)
    shape = as_shape(size)
    if any(shapes) and np.broadcast_shapes(shape, *shapes) != shape:
        raise ValueError(f"parameters of shapes {shapes} do not broadcast to size {size}")
    return shape
