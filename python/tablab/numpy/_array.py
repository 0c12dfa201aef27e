"""The array class, and its way to and from NumPy memory. Its methods call the registered forms."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tablab._engine import dtypes, elementwise, transfer
from tablab._engine.array import Array
from tablab._engine.dtypes import Values
from tablab._engine.layout import Shape, dense
from tablab.numpy import _types
from tablab.numpy._types import COMPLEX64, HELD_AS, DType

API_VERSION = "2025.12"

# Our form of each NumPy function and ufunc, and of what an array needs beyond them.
FORMS: dict[Any, Callable[..., Any]] = {}

_OPERANDS = (bool, int, float, complex, list, tuple, np.ndarray, np.generic)
_DLPACK_CPU = (1, 0)


def _defers_to(other: object) -> bool:
    return not (isinstance(other, _OPERANDS) or hasattr(other, "_engine_array"))


def _binary(ufunc: np.ufunc) -> Callable[[ndarray, Any], ndarray]:
    def method(self: ndarray, other: Any) -> Any:
        return NotImplemented if _defers_to(other) else FORMS[ufunc](self, other)

    return method


def _reflected(ufunc: np.ufunc) -> Callable[[ndarray, Any], ndarray]:
    def method(self: ndarray, other: Any) -> Any:
        return NotImplemented if _defers_to(other) else FORMS[ufunc](other, self)

    return method


def _in_place(ufunc: np.ufunc) -> Callable[[ndarray, Any], ndarray]:
    def method(self: ndarray, other: Any) -> Any:
        if _defers_to(other) or not (self._writable or self.ndim):
            return NotImplemented
        return FORMS[ufunc](self, other, out=self)

    return method


def _method(function: Any) -> Callable[..., ndarray]:
    def method(self: ndarray, *args: Any, **kwargs: Any) -> Any:
        return FORMS["lookup"](function)(self, *args, **kwargs)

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

    def __init__(self, array: Array, dtype: DType, writable: bool = True) -> None:
        if array.__class__ is not Array:
            raise TypeError("make a GPU array with asarray, empty, zeros or the like")
        self._array = array
        self._writable = writable
        self.dtype = dtype

    @property
    def shape(self) -> Shape:
        return tuple(self._array.layout.shape)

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
    __eq__: Any = _binary(np.equal)
    __ne__: Any = _binary(np.not_equal)
    __hash__: Any = None
    __neg__, __pos__ = _method(np.negative), _method(np.positive)
    __abs__, __invert__ = _method(np.absolute), _method(np.invert)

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
    conj = conjugate = _method(np.conjugate)
    astype, choose = _method(np.astype), _method(np.choose)

    def reshape(self, *shape: Any, **options: Any) -> ndarray:
        return _method(np.reshape)(self, _unpacked(shape), **options)

    def transpose(self, *axes: Any) -> ndarray:
        return _method(np.transpose)(self, _unpacked(axes) if axes else None)

    def flatten(self, order: str = "C") -> ndarray:
        return self.ravel(order).copy()

    def copy(self, order: str = "C") -> ndarray:
        return _method(np.copy)(self, order)

    def view(self, dtype: Any = None) -> ndarray:
        """The same memory, as another dtype if one is given."""
        result: ndarray = FORMS["view"](self, self.dtype if dtype is None else np.dtype(dtype))
        return result

    def fill(self, value: Any) -> None:
        self[...] = value

    def sort(self, axis: int = -1, *args: Any, **kwargs: Any) -> None:
        self[...] = FORMS[np.sort](self, operator.index(axis), *args, **kwargs)

    def get(self) -> Values:
        """A NumPy copy, as `asnumpy` gives."""
        return asnumpy(self)

    def item(self, *index: Any) -> Any:
        return host_view(self).item(*index)

    def tolist(self) -> Any:
        return host_view(self).tolist()

    def tobytes(self, order: Any = "C") -> bytes:
        return host_view(self).tobytes(order)

    def to_device(self, device: object, /, *, stream: None = None) -> ndarray:
        if stream is not None:
            raise ValueError("to_device takes no stream")
        _types.check_device(device)
        return self

    def __getitem__(self, key: Any) -> ndarray:
        result: ndarray = FORMS["getitem"](self, key)
        return result

    def __setitem__(self, key: Any, value: Any) -> None:
        FORMS["setitem"](self, key, value)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len() of unsized object")
        return self.shape[0]

    def __iter__(self) -> Iterator[ndarray]:
        if not self.ndim:
            raise TypeError("iteration over a 0-d array")
        return (self[place] for place in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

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
        return FORMS[np.asarray], (asnumpy(self),)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Values:
        if copy is False:
            raise ValueError("a GPU array cannot become a NumPy array without a copy")
        return asnumpy(self).astype(dtype or self.dtype, copy=False)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return getattr(FORMS["lookup"](ufunc), method)(*inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        return FORMS["lookup"](function)(*args, **kwargs)

    def __array_namespace__(self, /, *, api_version: str | None = None) -> Any:
        if api_version not in (None, "2021.12", "2022.12", "2023.12", "2024.12", API_VERSION):
            raise ValueError(f"version {api_version!r} of the Array API is not supported")
        import tablab.numpy

        return tablab.numpy

    def __dlpack__(self, *, copy: bool | None = None, **options: Any) -> Any:
        """DLPack has no way to lend a WebGPU buffer, so other libraries get a copy on the CPU."""
        if copy is False:
            raise BufferError("a GPU array cannot be exported without a copy")
        return asnumpy(self).__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _DLPACK_CPU

    def _engine_array(self) -> Array:
        """How `torch` comes to share this memory. What a tensor cannot be is copied."""
        if self.dtype == COMPLEX64:
            return transfer.from_values(asnumpy(self), dtypes.complex64, self._array.layout.gpu)
        is_lendable = self._writable and min(self.strides, default=0) >= 0
        return self._array if is_lendable else self.copy()._array


def wrap(array: Array, dtype: DType | None = None) -> ndarray:
    """A computed result."""
    layout = array.layout
    return ndarray(array, dtype or layout.dtype.stored, layout.ndim > 0)


def upload(values: Values) -> ndarray:
    """A copy of NumPy data, of a dtype that `resolve` gave."""
    held = HELD_AS[values.dtype]
    layout = dense(values.shape, held, _types.has_gpu())
    memory = values if layout.resident else values.copy()
    return ndarray(transfer.from_memory(memory.view(held.stored), layout), values.dtype)


def host_view(array: ndarray) -> Values:
    """A download, or the very memory where that is on the CPU."""
    return elementwise.stored_values(array._array).view(array.dtype)


def asnumpy(array: Any) -> Values:
    """The values as a NumPy array. For a GPU array this waits for the GPU, and is a copy."""
    if not isinstance(array, ndarray):
        return np.asarray(array)
    return host_view(array) if array._array.layout.resident else host_view(array).copy()
