"""Matrix and tensor products, all by way of the engine's matmul."""

from __future__ import annotations

import math
import string
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tablab import devices  # noqa: F401  (it supplies the SIMD matmul where there is no GPU)
from tablab._engine import matmul as engine_matmul
from tablab._engine import views
from tablab.numpy import _creation, _reductions
from tablab.numpy._array import FORMS, finished, ndarray, wrap
from tablab.numpy._creation import as_number, asarray
from tablab.numpy._dispatch import NoGpuFormError, implements
from tablab.numpy._manipulation import pad, stack
from tablab.numpy._types import BOOL, COMPLEX64, INT32
from tablab.numpy._ufuncs import composes
from tablab.numpy._views import moveaxis, ravel

_Term = tuple[ndarray, str]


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


implements(np.linalg.matmul)(lambda x1, x2, /: FORMS[np.matmul](x1, x2))


@implements(np.tensordot, np.linalg.tensordot)
def tensordot(a: Any, b: Any, axes: Any = 2) -> ndarray:
    a, b = _factors(a, b)
    pair = axes if np.iterable(axes) else (range(a.ndim - axes, a.ndim), range(axes))
    left, right = (normalize_axis_tuple(dims, x.ndim) for dims, x in zip(pair, (a, b), strict=True))
    summed = [a.shape[dim] for dim in left]
    if summed != [b.shape[dim] for dim in right]:
        raise ValueError(f"shape-mismatch for sum: {a.shape} and {b.shape} over axes {axes}")
    a, b = moveaxis(a, left, range(-len(left), 0)), moveaxis(b, right, range(len(right)))
    rows, columns = a.shape[: a.ndim - len(left)], b.shape[len(right) :]
    length = math.prod(summed)
    flat = matmul(a.reshape(math.prod(rows), length), b.reshape(length, math.prod(columns)))
    return finished(flat.reshape((*rows, *columns)))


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
    components = [
        u[..., i] * v[..., j] - u[..., j] * v[..., i] for i, j in ((1, 2), (2, 0), (0, 1))
    ]
    return stack(components, axis)


@implements(np.trace)
def trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> ndarray:
    return _reductions.total(asarray(a).diagonal(offset, axis1, axis2), -1, dtype)


@implements(np.convolve)
def convolve(a: Any, v: Any, mode: str = "full") -> ndarray:
    signal, taps = sorted(_factors(a, v), key=lambda each: -each.size)
    if signal.ndim != 1 or taps.ndim != 1 or not taps.size:
        raise NoGpuFormError
    reach = len(taps) - 1
    margins = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    if mode not in margins or signal.size * taps.size >= 2**30:
        raise NoGpuFormError
    windows = FORMS[np.lib.stride_tricks.sliding_window_view](pad(signal, margins[mode]), len(taps))
    return matmul(windows, taps[::-1])


@implements(np.correlate)
def correlate(a: Any, v: Any, mode: str = "valid") -> ndarray:
    signal, taps = _factors(a, v)
    if taps.ndim != 1 or taps.size > signal.size:
        raise NoGpuFormError
    return convolve(signal, (taps.conj() if taps.dtype == COMPLEX64 else taps)[::-1], mode)


@implements(np.kron)
def kron(a: Any, b: Any) -> ndarray:
    a, b = as_number(a), as_number(b)
    left, right = ((1,) * (max(a.ndim, b.ndim) - x.ndim) + x.shape for x in (a, b))
    blocks = a.reshape([n for size in left for n in (size, 1)])
    within = b.reshape([n for size in right for n in (1, size)])
    product: ndarray = blocks * within
    return product.reshape([m * n for m, n in zip(left, right, strict=True)])


@implements(np.einsum)
def einsum(subscripts: Any, /, *operands: Any, optimize: Any = False) -> ndarray:
    """The order of contraction is always optimised."""
    if not isinstance(subscripts, str):
        raise NoGpuFormError
    arrays = _factors(*operands)
    # NumPy checks the call, on operands with one element each.
    np.einsum(subscripts, *(np.zeros((1,) * each.ndim) for each in arrays))
    labels, output = _spell_out(subscripts, [each.ndim for each in arrays])
    terms = [_take_diagonals(*term) for term in zip(arrays, labels, strict=True)]
    sizes = _label_sizes(terms)
    while len(terms) > 1:
        first, second = _cheapest_pair(terms, sizes)
        others = [term for place, term in enumerate(terms) if place not in (first, second)]
        needed = output + "".join(names for _, names in others)
        terms = [*others, _contract(terms[first], terms[second], needed, sizes)]
    return finished(_arranged(_summed(terms[0], output), output))


def _spell_out(subscripts: str, ranks: Sequence[int]) -> tuple[list[str], str]:
    """Each operand's labels and the result's, with letters in place of any ellipsis."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    words = inputs.split(",")
    widths = [
        rank - len(word) + 3 * ("..." in word) for word, rank in zip(words, ranks, strict=True)
    ]
    spare = "".join(letter for letter in string.ascii_letters if letter not in subscripts)
    leading = spare[: max(widths)]
    if not arrow:
        output = "..." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    labels = [
        word.replace("...", leading[len(leading) - width :])
        for word, width in zip(words, widths, strict=True)
    ]
    return labels, output.replace("...", leading)


def _take_diagonals(a: ndarray, labels: str) -> _Term:
    sizes: dict[str, int] = {}
    strides = dict.fromkeys(labels, 0)
    for label, size, stride in zip(labels, a.shape, a._array.layout.strides, strict=True):
        if sizes.setdefault(label, size) != size:
            raise ValueError(f"einsum: the dimensions labelled {label!r} differ in one operand")
        strides[label] += stride
    view = views.restride(a._array, tuple(sizes.values()), tuple(strides.values()), a._array.offset)
    return ndarray(view, a.dtype), "".join(sizes)


def _label_sizes(terms: Sequence[_Term]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for a, labels in terms:
        for label, size in zip(labels, a.shape, strict=True):
            sizes[label] = np.broadcast_shapes(sizes.get(label, 1), size)[0]
    return sizes


def _cheapest_pair(terms: Sequence[_Term], sizes: dict[str, int]) -> tuple[int, int]:
    def work(pair: tuple[int, int]) -> int:
        return math.prod(sizes[label] for label in {*terms[pair[0]][1], *terms[pair[1]][1]})

    return min(((i, j) for j in range(len(terms)) for i in range(j)), key=work)


def _summed(term: _Term, needed: str) -> _Term:
    a, labels = term
    dims = tuple(dim for dim, label in enumerate(labels) if label not in needed)
    kept = "".join(label for label in labels if label in needed)
    return (_reductions.total(a, dims, a.dtype) if dims else a), kept


def _arranged(term: _Term, order: Sequence[str]) -> ndarray:
    return term[0].transpose([term[1].index(label) for label in order])


def _contract(first: _Term, second: _Term, needed: str, sizes: dict[str, int]) -> _Term:
    first, second = _summed(first, needed + second[1]), _summed(second, needed + first[1])
    batch = [x for x in first[1] if x in second[1] and x in needed]
    summed = [x for x in first[1] if x in second[1] and x not in needed]
    rows = [x for x in first[1] if x not in second[1]]
    columns = [x for x in second[1] if x not in first[1]]

    def matrices(term: _Term, *groups: list[str]) -> ndarray:
        order = [label for group in groups for label in group]
        full = FORMS[np.broadcast_to](_arranged(term, order), [sizes[label] for label in order])
        return asarray(full.reshape([math.prod(sizes[x] for x in group) for group in groups]))

    product = matmul(matrices(first, batch, rows, summed), matrices(second, batch, summed, columns))
    labels = "".join(batch + rows + columns)
    return product.reshape([sizes[label] for label in labels]), labels
