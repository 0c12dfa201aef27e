"""Matrix and tensor products, all by way of the engine's matmul."""

from __future__ import annotations

from typing import Any

import numpy as np

from tablab._algorithms import einsum as summation
from tablab._algorithms import products
from tablab._engine import matmul as engine_matmul
from tablab.numpy import _creation, _reductions
from tablab.numpy._array import finished, ndarray, wrap
from tablab.numpy._creation import as_number, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements, lookup
from tablab.numpy._manipulation import pad
from tablab.numpy._primitives import ARRAYS
from tablab.numpy._types import BOOL, COMPLEX64, INT32
from tablab.numpy._ufuncs import composes, form_of
from tablab.numpy._views import broadcast_arrays, moveaxis, ravel


def _factors(*operands: Any) -> list[ndarray]:
    return [as_number(each) for each in _creation.promoted(*operands)]


@composes(np.matmul, "biufc")
def matmul(a: ndarray, b: ndarray) -> ndarray:
    """Of operands that have one dtype."""
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise ValueError(f"matmul: shapes {a.shape} and {b.shape} are not aligned")
    if b.ndim == 1:
        return finished(matmul(a, b[:, None])[..., 0])
    if a.ndim == 1:
        return matmul(a[None], b)[..., 0, :]
    if a.shape[:-2] != b.shape[:-2]:
        np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    if a.dtype == BOOL:
        return matmul(a.astype(INT32), b.astype(INT32)).astype(BOOL)
    return wrap(engine_matmul.matmul(a._array, b._array))


@composes(np.vecdot, "biufc")
def _vector_dot(a: ndarray, b: ndarray) -> ndarray:
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-1]:
        raise ValueError(f"vecdot: shapes {a.shape} and {b.shape} are not aligned")
    return _reductions.total((a.conj() if a.dtype == COMPLEX64 else a) * b, -1, a.dtype)


@implements(np.linalg.vecdot)
def vecdot(x1: Any, x2: Any, /, *, axis: int = -1) -> ndarray:
    return _vector_dot(*(moveaxis(each, axis, -1) for each in _factors(x1, x2)))


implements(np.linalg.matmul)(lambda x1, x2, /: form_of(np.matmul)(x1, x2))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> ndarray:
    a, b = _factors(a, b)
    return finished(products.tensordot(ARRAYS, a, b, *products.paired_axes(axes, a.ndim, b.ndim)))


@implements(np.dot)
def dot(a: Any, b: Any) -> ndarray:
    a, b = _factors(a, b)
    return tensordot(a, b, (-1, -min(b.ndim, 2))) if a.ndim and b.ndim else asarray(a * b)


@implements(np.inner)
def inner(a: Any, b: Any, /) -> ndarray:
    a, b = _factors(a, b)
    return tensordot(a, b, (-1, -1)) if a.ndim and b.ndim else asarray(a * b)


@implements(np.vdot)
def vdot(a: Any, b: Any, /) -> ndarray:
    return vecdot(ravel(a), ravel(b))


@implements(np.outer)
def outer(a: Any, b: Any) -> ndarray:
    return ravel(a)[:, None] * ravel(b)


@implements(np.linalg.outer)
def _outer_of_vectors(x1: Any, x2: Any, /) -> ndarray:
    if asarray(x1).ndim != 1 or asarray(x2).ndim != 1:
        raise ValueError("Input arrays must be one-dimensional")
    return outer(x1, x2)


@implements(np.cross, np.linalg.cross)
def cross(a: Any, b: Any, *, axis: int = -1) -> ndarray:
    u, v = (moveaxis(each, axis, -1) for each in _factors(a, b))
    if u.shape[-1] != 3 or v.shape[-1] != 3:
        raise NoGpuFormError
    u, v = broadcast_arrays(u, v)
    return moveaxis(products.cross(ARRAYS, u, v, u.ndim - 1), -1, axis)


@implements(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> ndarray:
    return _reductions.total(asarray(a).diagonal(offset, axis1, axis2), -1, dtype)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> ndarray:
    signal, taps = sorted(_factors(a, v), key=lambda each: -each.size)
    if signal.ndim != 1 or taps.ndim != 1 or not taps.size:
        raise NoGpuFormError
    margins = products.convolution_margins(len(taps))
    if mode not in margins or signal.size * taps.size >= 2**30:
        raise NoGpuFormError
    windows = lookup(np.lib.stride_tricks.sliding_window_view)(
        pad(signal, margins[mode]), len(taps)
    )
    return matmul(windows, taps[::-1])


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> ndarray:
    signal, taps = _factors(a, v)
    if taps.ndim != 1 or taps.size > signal.size:
        raise NoGpuFormError
    return convolve(signal, (taps.conj() if taps.dtype == COMPLEX64 else taps)[::-1], mode)


@implements(np.kron)
def kron(a: Any, b: Any) -> ndarray:
    return products.kron(as_number(a), as_number(b))


@implements(np.einsum)
def einsum(*args: Any, optimize: Any = False) -> ndarray:
    """The order of contraction is always optimised."""
    is_spelled = isinstance(args[0], str)
    equation, operands = (args[0], args[1:]) if is_spelled else summation.from_sublists(args)
    arrays = _factors(*operands)
    # NumPy is the stricter, so it checks the call, on operands with one element each.
    np.einsum(equation, *(np.zeros((1,) * each.ndim) for each in arrays))
    return finished(summation.einsum(ARRAYS, equation, arrays))
