"""The array class, and its way to and from NumPy memory.

Its methods are the package's functions, which in turn make arrays. That is the package's one import
cycle, so they are reached through `package`, at the time of the call.
"""

from __future__ import annotations

import operator
import sys
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

import tablab.numpy as package
from tablab._engine import elementwise, transfer, views
from tablab._engine.array import Array
from tablab._engine.dtypes import Values
from tablab._engine.layout import Shape, dense
from tablab.numpy import _downloads, _types
from tablab.numpy._attributes import Flags, Flat
from tablab.numpy._timestamps import Timestamps
from tablab.numpy._types import DEFAULTS, HELD_AS, DType, ShapeLike

API_VERSION = "2025.12"

_OPERANDS = (bool, int, float, complex, list, tuple, range, deque, Flat, np.ndarray, np.generic)
_DLPACK_CPU = (1, 0)


def _defers_to(other: object) -> bool:
    return not (isinstance(other, _OPERANDS) or hasattr(other, "_engine_array"))


def _in_general(ufunc: np.ufunc, other: object, *operands: object) -> Any:
    # As with NumPy's integers, `[0] * count` repeats the list.
    is_repeated = ufunc is np.multiply and isinstance(other, (list, tuple, deque))
    if _defers_to(other) or (is_repeated and any(map(is_whole_scalar, operands))):
        return NotImplemented
    return package._ufuncs.form_of(ufunc)(*operands)


def _unary(ufunc: np.ufunc) -> Callable[[ndarray], ndarray]:
    def method(self: ndarray) -> Any:
        return package._ufuncs.prepared(ufunc, self.dtype, self._array.layout)(self)

    return method


def _binary(ufunc: np.ufunc) -> Callable[[ndarray, Any], ndarray]:
    def method(self: ndarray, other: Any) -> Any:
        kind, layout = other.__class__, None
        if kind is ndarray:
            kind, layout = other.dtype, other._array.layout
        elif kind not in DEFAULTS:
            return _in_general(ufunc, other, self, other)
        call = package._ufuncs.prepared(ufunc, self.dtype, self._array.layout, kind, layout)
        return call(self, other)

    return method


def _equality(ufunc: np.ufunc, compare: Callable[..., Any]) -> Callable[[ndarray, Any], ndarray]:
    with_numbers = _binary(ufunc)

    def method(self: ndarray, other: object) -> Any:
        result = with_numbers(self, other)
        if result is not NotImplemented or hasattr(other, "__array_ufunc__"):
            return result
        # Python would compare identities, where NumPy compares each element with the object.
        if other is None or isinstance(other, (str, bytes)):
            return finished(package._creation.full(self.shape, ufunc is np.not_equal))
        return package._dispatch.on_host(compare, self, other)

    return method


def _reflected(ufunc: np.ufunc) -> Callable[[ndarray, Any], ndarray]:
    def method(self: ndarray, other: object) -> Any:
        kind = other.__class__
        if kind not in DEFAULTS:
            return _in_general(ufunc, other, other, self)
        call = package._ufuncs.prepared(ufunc, kind, None, self.dtype, self._array.layout)
        return call(other, self)

    return method


def _in_place(ufunc: np.ufunc) -> Callable[[ndarray, Any], ndarray]:
    def method(self: ndarray, other: object) -> Any:
        if _defers_to(other) or not (self._writable or self.ndim):
            return NotImplemented
        return package._ufuncs.form_of(ufunc)._update(self, other)

    return method


def _method(function: Callable[..., Any]) -> Callable[..., ndarray]:
    def method(self: ndarray, *args: Any, **kwargs: Any) -> Any:
        return package._dispatch.lookup(function)(self, *args, **kwargs)

    method.__doc__ = f"As `numpy.{function.__name__}`."
    return method


def _unpacked(arguments: tuple[Any, ...]) -> Any:
    return arguments[0] if len(arguments) == 1 else arguments


class ndarray:
    """An array on the GPU. Make one with `asarray` or another creation function.

    Where NumPy gives a scalar, this gives a 0-d array that, like a scalar, cannot be written to.
    """

    __slots__ = ("__weakref__", "_array", "_writable", "dtype")
    __array_priority__ = 100

    def __init__(self, shape: Any, dtype: Any = None, _writable: bool = True) -> None:
        """As `empty`. This package passes an engine array in place of the shape, to wrap it."""
        array, writable = shape, _writable
        if array.__class__ is not Array:
            made = package._creation.empty(shape, dtype)
            array, dtype, writable = made._array, made.dtype, True
        self._array: Array = array
        self._writable = writable
        self.dtype: DType = dtype

    @property
    def shape(self) -> Shape:
        return self._array.layout.shape

    @shape.setter
    def shape(self, shape: ShapeLike) -> None:
        self._array = self.reshape(shape, copy=False)._array

    @property
    def ndim(self) -> int:
        return self._array.layout.ndim

    @property
    def size(self) -> int:
        return self._array.layout.size

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self._array.layout.nbytes

    @property
    def strides(self) -> Shape:
        return tuple(stride * self.itemsize for stride in self._array.layout.strides)

    @property
    def device(self) -> str:
        return "cuda" if self._array.layout.gpu else "cpu"

    flags = property(Flags)
    flat = property(Flat, lambda self, value: self.flat.__setitem__(..., value))
    T = property(_method(np.transpose))
    mT = property(_method(np.matrix_transpose))
    real = property(_method(np.real), lambda self, value: self.real.__setitem__(..., value))
    imag = property(_method(np.imag), lambda self, value: self.imag.__setitem__(..., value))

    __add__, __radd__, __iadd__ = _binary(np.add), _reflected(np.add), _in_place(np.add)
    __sub__, __rsub__ = _binary(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _binary(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _binary(np.divide), _reflected(np.divide)
    __floordiv__, __rfloordiv__ = _binary(np.floor_divide), _reflected(np.floor_divide)
    __mod__, __rmod__ = _binary(np.remainder), _reflected(np.remainder)
    __divmod__, __rdivmod__ = _binary(np.divmod), _reflected(np.divmod)
    __pow__, __rpow__ = _binary(np.power), _reflected(np.power)
    __matmul__, __rmatmul__ = _binary(np.matmul), _reflected(np.matmul)
    __and__, __rand__ = _binary(np.bitwise_and), _reflected(np.bitwise_and)
    __or__, __ror__ = _binary(np.bitwise_or), _reflected(np.bitwise_or)
    __xor__, __rxor__ = _binary(np.bitwise_xor), _reflected(np.bitwise_xor)
    __lshift__, __rlshift__ = _binary(np.left_shift), _reflected(np.left_shift)
    __rshift__, __rrshift__ = _binary(np.right_shift), _reflected(np.right_shift)
    __isub__, __imul__ = _in_place(np.subtract), _in_place(np.multiply)
    __itruediv__, __ifloordiv__ = _in_place(np.divide), _in_place(np.floor_divide)
    __imod__, __ipow__ = _in_place(np.remainder), _in_place(np.power)
    __iand__, __ior__ = _in_place(np.bitwise_and), _in_place(np.bitwise_or)
    __ixor__, __imatmul__ = _in_place(np.bitwise_xor), _in_place(np.matmul)
    __ilshift__, __irshift__ = _in_place(np.left_shift), _in_place(np.right_shift)
    __lt__, __le__ = _binary(np.less), _binary(np.less_equal)
    __gt__, __ge__ = _binary(np.greater), _binary(np.greater_equal)
    __eq__: Any = _equality(np.equal, operator.eq)
    __ne__: Any = _equality(np.not_equal, operator.ne)
    __neg__, __pos__ = _unary(np.negative), _unary(np.positive)
    __abs__, __invert__ = _unary(np.absolute), _unary(np.invert)

    all, any, nonzero = _method(np.all), _method(np.any), _method(np.nonzero)
    sum, prod, mean = _method(np.sum), _method(np.prod), _method(np.mean)
    var, std = _method(np.var), _method(np.std)
    max, argmax = _method(np.max), _method(np.argmax)
    min, argmin = _method(np.min), _method(np.argmin)
    cumsum, cumprod = _method(np.cumsum), _method(np.cumprod)
    argsort, argpartition = _method(np.argsort), _method(np.argpartition)
    searchsorted, take, put = _method(np.searchsorted), _method(np.take), _method(np.put)
    ravel, squeeze, swapaxes = _method(np.ravel), _method(np.squeeze), _method(np.swapaxes)
    diagonal, trace, dot = _method(np.diagonal), _method(np.trace), _method(np.dot)
    clip, round, repeat = _method(np.clip), _method(np.round), _method(np.repeat)
    conj = conjugate = _unary(np.conjugate)
    choose = _method(np.choose)

    def astype(
        self,
        dtype: DTypeLike,
        order: str = "K",
        casting: Any = "unsafe",
        subok: bool = True,
        copy: bool = True,
        *,
        device: object = None,
    ) -> ndarray:
        if casting != "unsafe" and not np.can_cast(self.dtype, dtype, casting):
            raise TypeError(
                f"Cannot cast array data from {self.dtype!r} to {np.dtype(dtype)!r} "
                f"according to the rule {casting!r}"
            )
        result = package._creation.astype(self, dtype, copy=copy, device=device)
        if not (self._writable or self.ndim):
            return finished(result)
        return result if order == "K" else package._creation.asarray(result, None, order)

    def compress(self, condition: ArrayLike, *args: Any, **kwargs: Any) -> ndarray:
        result: ndarray = package._dispatch.lookup(np.compress)(condition, self, *args, **kwargs)
        return result

    def reshape(self, *shape: Any, **options: Any) -> ndarray:
        return package._views.reshape(self, _unpacked(shape), **options)

    def transpose(self, *axes: Any) -> ndarray:
        result: ndarray = package._dispatch.lookup(np.transpose)(
            self, _unpacked(axes) if axes else None
        )
        return result

    def flatten(self, order: str = "C") -> ndarray:
        return self.ravel(order).copy()

    def copy(self, order: str = "C") -> ndarray:
        result = package._creation.duplicate(self, order)
        return result if self._writable else finished(result)

    def view(self, dtype: DTypeLike | None = None) -> ndarray:
        """The same memory, as another dtype if one is given."""
        if isinstance(dtype, type) and issubclass(dtype, (ndarray, np.ndarray)):
            raise TypeError("a GPU array can be viewed as another dtype, but not as another class")
        return package._views.reinterpret(self, self.dtype if dtype is None else np.dtype(dtype))

    def fill(self, value: object) -> None:
        self[...] = value

    def sort(self, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        self[...] = package._dispatch.lookup(np.sort)(self, operator.index(axis), *args, **kwargs)

    def partition(self, kth: ArrayLike, axis: int = -1) -> None:
        self[...] = package._dispatch.lookup(np.partition)(self, kth, operator.index(axis))

    def set(self, values: Values) -> None:
        """Upload NumPy data of this shape and dtype into the array."""
        if (values.shape, _types.resolve(values.dtype)) != (self.shape, self.dtype):
            raise ValueError(
                f"the array is {self.dtype} of shape {self.shape}, "
                f"but the values are {values.dtype} of shape {values.shape}"
            )
        self[...] = values

    def get(self) -> Values:
        """A NumPy copy, as `asnumpy` gives."""
        return asnumpy(self)

    def item(self, *index: Any) -> Any:
        return host_view(self).item(*index)

    def tolist(self) -> Any:
        return host_view(self).tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        return host_view(self).tobytes(order)

    def tofile(self, *args: Any, **kwargs: Any) -> None:
        host_view(self).tofile(*args, **kwargs)

    def to_device(self, device: object, /, *, stream: None = None) -> ndarray:
        if stream is not None:
            raise ValueError("to_device takes no stream")
        _types.check_device(device)
        return self

    def __getitem__(self, key: object) -> ndarray:
        return package._indexing.getitem(self, key)

    def __setitem__(self, key: object, value: object) -> None:
        package._indexing.setitem(self, key, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[ndarray]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return (self[place] for place in range(len(self)))

    def __contains__(self, value: object) -> bool:
        return bool((self == value).any())

    def __hash__(self) -> int:
        if not is_scalar(self):
            raise TypeError("unhashable type: 'ndarray'")
        return hash(self.item())

    def __bool__(self) -> bool:
        return bool(host_view(self))

    def __int__(self) -> int:
        return int(host_view(self))

    def __float__(self) -> float:
        return float(host_view(self))

    def __complex__(self) -> complex:
        return complex(host_view(self))

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError("only integer scalar arrays can be converted to a scalar index")
        return int(self)

    def __round__(self, digits: int | None = None) -> Any:
        return round(self.item(), digits)

    def __repr__(self) -> str:
        return repr(host_view(self))

    def __str__(self) -> str:
        return str(host_view(self))

    def __format__(self, spec: str) -> str:
        return format(host_view(self), spec)

    def __copy__(self) -> ndarray:
        return self.copy()

    def __deepcopy__(self, memo: object) -> ndarray:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        if is_scalar(self):
            return operator.getitem, (self[None], 0)
        return package._dispatch.lookup(np.asarray), (asnumpy(self),)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Values:
        if copy is False:
            raise ValueError("a GPU array cannot become a NumPy array without a copy")
        if dtype is not None and np.dtype(dtype) != self.dtype:
            return host_view(self).astype(dtype)
        if copy:
            return asnumpy(self)
        is_restrided = sys._getframe(1).f_code is np.lib.stride_tricks.as_strided.__code__
        return _downloads.guarded(_amid_storage(self) if is_restrided else asnumpy(self), self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(package._ufuncs.form_of(ufunc), method)(*inputs, **options)

    def __array_function__(self, function: Any, types: object, args: Any, kwargs: Any) -> Any:
        return package._dispatch.lookup(function)(*args, **kwargs)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in (None, "2021.12", "2022.12", "2023.12", "2024.12", API_VERSION):
            raise ValueError(f"version {api_version!r} of the Array API is not supported")
        return package

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        """DLPack has no way to lend a WebGPU buffer, so other libraries get a copy on the CPU."""
        if copy is False:
            raise BufferError("a GPU array cannot be exported without a copy")
        # Before version 1 it cannot say that memory is read-only.
        has_flags = (options.get("max_version") or (0,))[0] >= 1
        return self.__array__(copy=copy if has_flags else True).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def _engine_array(self) -> Array:
        """How `torch` comes to share this memory. What a tensor cannot be is copied."""
        Timestamps.note_sharing(self.dtype)
        is_lendable = self._writable and min(self.strides, default=0) >= 0
        return self._array if is_lendable else self.copy()._array


def wrap(array: Array, dtype: DType | None = None) -> ndarray:
    """A computed result."""
    layout = array.layout
    return ndarray(array, dtype or layout.dtype.stored, layout.ndim > 0)


def is_scalar(a: object) -> bool:
    """Whether it stands for one of NumPy's scalars."""
    return isinstance(a, ndarray) and not (a._writable or a._array.layout.ndim)


def is_whole_scalar(a: Any) -> bool:
    return is_scalar(a) and a.dtype.kind in "iu"


def on_cpu(value: Any) -> Any:
    """What NumPy would have had in place of one of our arrays or scalars."""
    return asnumpy(value)[()] if isinstance(value, ndarray) else value


def finished(a: ndarray) -> ndarray:
    """A view of a temporary, as a result: writable, unless it stands for a scalar."""
    return wrap(a._array, a.dtype)


def upload(values: Values) -> ndarray:
    """A copy of NumPy data, of a dtype that `resolve` gave."""
    Timestamps.look_for(values)
    held = HELD_AS[values.dtype]
    order = tuple(reversed(range(values.ndim))) if values.flags.fnc else None
    layout = dense(values.shape, held, _types.has_gpu(), order)
    memory = values if layout.resident else values.copy("A")
    return ndarray(transfer.from_memory(memory, layout), _types.STANDARD[values.dtype])


def host_view(array: ndarray) -> Values:
    """A download, or the very memory where that is on the CPU."""
    held = array._array
    memory = elementwise.stored_values(held) if held.layout.gpu else held.shared_memory()
    return memory.view(array.dtype)


def asnumpy(array: Any) -> Values:
    """The values as a NumPy array. For a GPU array this waits for the GPU, and is a copy."""
    if not isinstance(array, ndarray):
        return np.asarray(array)
    return host_view(array) if array._array.layout.resident else host_view(array).copy()


def _amid_storage(array: ndarray) -> Values:
    """A download with the array's own strides and surroundings, on which `as_strided` relies."""
    held, size = array._array, array.itemsize
    whole = views.restride(held, (held.storage.nbytes // size,), (1,), 0)
    memory = asnumpy(ndarray(whole, array.dtype))
    return np.ndarray(array.shape, array.dtype, memory, held.offset * size, array.strides)


def get_array_module(*arrays: Any) -> Any:
    """`tablab.numpy` if any argument is a GPU array, and otherwise `numpy`."""
    return next((each.__array_namespace__() for each in arrays if isinstance(each, ndarray)), np)
