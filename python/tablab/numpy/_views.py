"""Views. NumPy works out their shapes and strides, on a stand-in whose elements have no bytes."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterable
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.typing import ArrayLike, DTypeLike

from tablab._engine import elementwise, views
from tablab._engine.dtypes import Values
from tablab._engine.layout import Layout, Shape
from tablab._engine.memo import memoize
from tablab.numpy import _creation, _types
from tablab.numpy._array import is_scalar, ndarray
from tablab.numpy._creation import asarray
from tablab.numpy._dispatch import implements, lookup
from tablab.numpy._types import HELD_AS, DType

# An address that is never read. A stand-in's distance from it is its offset in elements.
_ORIGIN = 1 << 30


def _stand_in(shape: Shape, strides: Shape, typestr: str, start: int = 0) -> Values:
    interface = {
        "version": 3,
        "shape": shape,
        "strides": strides,
        "typestr": typestr,
        "data": (_ORIGIN + start, False),
    }
    return np.asarray(SimpleNamespace(__array_interface__=interface))


@memoize
def placeholder(layout: Layout) -> Values:
    return _stand_in(tuple(layout.shape), layout.strides, "|V0")


def offset_of(stand_in: Values) -> int:
    return int(stand_in.__array_interface__["data"][0] - _ORIGIN)


def view_like(base: ndarray, stand_in: Values) -> ndarray:
    """The view of `base` that `stand_in` is of its placeholder."""
    offset = base._array.offset + offset_of(stand_in) if stand_in.size else 0
    array = views.restride(base._array, stand_in.shape, stand_in.strides, offset)
    return ndarray(array, base.dtype, base._writable and stand_in.flags.writeable)


def _plain(option: Any) -> Any:
    return option.tolist() if isinstance(option, ndarray) else option


def _through_placeholder(function: Callable[..., Any]) -> Callable[..., Any]:
    def form(a: ArrayLike, /, *args: Any, **kwargs: Any) -> Any:
        a = asarray(a)
        # An array among the options, such as the places of a split, would bring the call back here.
        args = tuple(map(_plain, args))
        kwargs = {name: _plain(value) for name, value in kwargs.items()}
        result = function(placeholder(a._array.layout), *args, **kwargs)
        if isinstance(result, (list, tuple)):
            return type(result)(view_like(a, each) for each in result)
        return view_like(a, result)

    return form


def _for_each(function: Callable[..., Any]) -> Callable[..., Any]:
    def form(*arrays: Any) -> Any:
        results = tuple(map(_through_placeholder(function), arrays))
        return results[0] if len(results) == 1 else results

    return form


for _function in (
    *(np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis, np.rollaxis, np.rot90),
    *(np.squeeze, np.expand_dims, np.broadcast_to, np.fliplr, np.flipud, np.diagonal),
    *(np.split, np.array_split, np.hsplit, np.vsplit, np.dsplit),
    *(np.linalg.diagonal, np.linalg.matrix_transpose, np.lib.stride_tricks.sliding_window_view),
):
    implements(_function)(_through_placeholder(_function))
for _function in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
    implements(_function)(_for_each(_function))

broadcast_to: Callable[..., ndarray] = lookup(np.broadcast_to)
moveaxis: Callable[..., ndarray] = lookup(np.moveaxis)
sliding_window_view: Callable[..., ndarray] = lookup(np.lib.stride_tricks.sliding_window_view)
expand_dims: Callable[..., ndarray] = lookup(np.expand_dims)


def as_strided(
    x: ArrayLike,
    shape: Iterable[int] | None = None,
    strides: Iterable[int] | None = None,
    subok: bool = False,
    writeable: bool = True,
) -> ndarray:
    """As NumPy's, but read-only, since threads would race to write where elements overlap."""
    x = asarray(x)
    sizes = x.shape if shape is None else _creation.as_shape(shape)
    steps = x.strides if strides is None else tuple(map(operator.index, strides))
    if any(step % x.itemsize for step in steps):
        raise ValueError(f"strides {steps} are not whole items of {x.dtype}")
    stand_in = _stand_in(sizes, tuple(step // x.itemsize for step in steps), "|V0")
    low, high = (x._array.offset + end - _ORIGIN for end in byte_bounds(stand_in))
    if stand_in.size and (low < 0 or high >= x._array.storage.nbytes // x.itemsize):
        raise ValueError(f"strides {steps} reach outside the memory of this {x.dtype} array")
    stand_in.flags.writeable = False
    return view_like(x, stand_in)


@implements(np.flip)
def flip(m: Any, axis: Any = None) -> ndarray:
    m = asarray(m)
    return view_like(m, np.flip(placeholder(m._array.layout), axis)) if m.ndim else m


@implements(np.unstack)
def unstack(x: ArrayLike, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    return tuple(moveaxis(x, axis, 0))


@implements(np.broadcast_arrays)
def broadcast_arrays(*arrays: Any) -> tuple[ndarray, ...]:
    operands = [asarray(each) for each in arrays]
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    return tuple(each if each.shape == shape else broadcast_to(each, shape) for each in operands)


@implements(np.reshape)
def reshape(a: Any, /, shape: Any, order: str = "C", *, copy: bool | None = None) -> ndarray:
    a = asarray(a)
    sizes = placeholder(a._array.layout).reshape(shape).shape
    if order != "C":
        if _creation.order_letter(order) == "K":
            raise ValueError("order 'K' is not permitted for reshaping")
        if _creation.is_fortran(a, order):
            return reshape(a.transpose(), sizes[::-1], copy=copy).transpose()
    view = None if copy else views.reshape(a._array, sizes)
    if view is not None:
        return ndarray(view, a.dtype, a._writable)
    if copy is False:
        raise ValueError("Unable to avoid creating a copy while reshaping.")
    return ndarray(elementwise.reshape(a.copy()._array, sizes), a.dtype)


def _iteration_order(layout: Layout) -> list[int]:
    """How NumPy's iterator sorts dimensions. A broadcast one has no say, and is passed over."""
    steps = [abs(s) * (size > 1) for size, s in zip(layout.shape, layout.strides, strict=True)]
    order: list[int] = []
    for dim in reversed(range(layout.ndim)):
        outside = [n for n, other in enumerate(order) if steps[other] > steps[dim] > 0]
        order.insert(max(outside, default=-1) + 1, dim)
    return order


@implements(np.ravel)
def ravel(a: ArrayLike, order: str = "C") -> ndarray:
    a = asarray(a)
    if _creation.order_letter(order) == "K":
        a = a.transpose(_iteration_order(a._array.layout))
    elif order != "C":
        a = a.transpose(_creation.dimension_order(a, order))
    return reshape(a if a._array.layout.contiguous else a.copy(), -1)


@implements(np.real)
def real(val: ArrayLike) -> ndarray:
    z = asarray(val)
    return _creation.parts(z)[0] if z.dtype.kind == "c" else z


@implements(np.imag)
def imag(val: ArrayLike) -> ndarray:
    z = asarray(val)
    if z.dtype.kind == "c":
        return _creation.parts(z)[1]
    return broadcast_to(_creation.zeros((), z.dtype), z.shape)


def reinterpret(a: ndarray, dtype: DType) -> ndarray:
    source, held = a._array, HELD_AS.get(dtype)
    if held is None or (a.device != "cpu" and bool(held.register) != source.layout.resident):
        raise TypeError(f"cannot view {a.dtype} as {dtype}: they are not in one kind of memory")
    if (view := views.as_dtype(source, held)) is None:
        raise ValueError(f"the last axis must be contiguous, and whole, aligned items of {dtype}")
    return ndarray(view, dtype, a._writable)


@implements(np.may_share_memory)
def may_share_memory(a: ArrayLike, b: ArrayLike, /) -> bool:
    if not (hasattr(a, "_engine_array") and hasattr(b, "_engine_array")):
        return False
    return asarray(a)._array.storage is asarray(b)._array.storage


@implements(np.shares_memory)
def shares_memory(a: ArrayLike, b: ArrayLike, /) -> bool:
    def bytes_of(array: ndarray) -> Values:
        start = array._array.offset * array.itemsize
        return _stand_in(array.shape, array.strides, array.dtype.str, start)

    # NumPy answers from the addresses alone.
    return may_share_memory(a, b) and np.shares_memory(bytes_of(asarray(a)), bytes_of(asarray(b)))


def _from_description(function: Callable[..., Any]) -> Callable[..., Any]:
    """For questions about shape and dtype, which need no download."""

    def form(*args: Any, **kwargs: Any) -> Any:
        def described(a: ArrayLike) -> Any:
            if not isinstance(a, ndarray):
                return a
            takes_dtype = function in (np.iinfo, np.can_cast)
            return a.dtype if takes_dtype else np.broadcast_to(np.zeros((), a.dtype), a.shape)

        return function(*map(described, args), **kwargs)

    return form


for _question in ("shape", "ndim", "size", "iscomplexobj", "isrealobj", "can_cast", "iinfo"):
    implements(getattr(np, _question))(_from_description(getattr(np, _question)))


implements(np.isscalar)(lambda element: is_scalar(element) or np.isscalar(element))


@implements(np.finfo)
def finfo(dtype: DTypeLike, /) -> SimpleNamespace:
    """As NumPy's, with the limits as Python floats, which the Array API asks for."""
    found = np.finfo(dtype.dtype if isinstance(dtype, ndarray) else dtype)
    limits = ("eps", "epsneg", "max", "min", "resolution", "smallest_normal", "tiny")
    others = ("bits", "dtype", "iexp", "maxexp", "minexp", "nexp", "nmant", "precision")
    return SimpleNamespace(
        **{name: float(getattr(found, name)) for name in (*limits, "smallest_subnormal")},
        **{name: getattr(found, name) for name in others},
    )


@implements(np.result_type)
def result_type(*arrays_and_dtypes: Any) -> DType:
    def kind(value: Any) -> Any:
        is_operand = value.__class__ in _types.DEFAULTS or isinstance(value, ndarray)
        return _creation.kind_of(value) if is_operand else np.result_type(value)

    return _types.promote(*map(kind, arrays_and_dtypes))
