"""Makes arrays, and converts between dtypes."""

from __future__ import annotations

import operator
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from tablab._engine import dtypes, elementwise, transfer, views
from tablab._engine.array import Array
from tablab._engine.dtypes import Values
from tablab._engine.layout import Layout, Shape, dense
from tablab.numpy import _types
from tablab.numpy._array import host_view, ndarray, on_cpu, upload
from tablab.numpy._dispatch import NoFormError, implements
from tablab.numpy._precision import (
    LARGE,
    check_kept_apart,
    has_large_integers,
    need_double,
)
from tablab.numpy._timestamps import Timestamps
from tablab.numpy._types import (
    DEFAULTS,
    FLOAT32,
    FLOAT64,
    HELD_AS,
    ON_GPU,
    REAL_ON_GPU,
    DType,
    ShapeLike,
    resolve,
)


@implements(np.asarray, np.asanyarray)
def asarray(
    a: Any,
    dtype: DTypeLike | None = None,
    order: str | None = None,
    *,
    device: object = None,
    copy: bool | None = None,
) -> ndarray:
    is_plain = a.__class__ is ndarray and order is device is copy is None
    if is_plain and (dtype is None or (dtype is a.dtype and dtype in ON_GPU)):
        return a  # type: ignore[no-any-return]
    _types.check_device(device)
    wanted = None if dtype is None else resolve(dtype)
    if isinstance(a, ndarray):
        array, is_shared = a, True
    elif hasattr(a, "_engine_array"):
        array, is_shared = _from_tensor(a._engine_array())
    else:
        array, is_shared = _from_host(a, wanted), False
    result = _in_order(astype(array, wanted or array.dtype, copy=False), order)
    is_shared &= result is array
    if copy is False and not is_shared:
        raise ValueError("Unable to avoid copy while creating an array as requested.")
    return duplicate(result) if copy and is_shared else result


@implements(np.array)
def array(
    object: Any,
    dtype: DTypeLike | None = None,
    *,
    copy: bool | None = True,
    order: str | None = None,
    ndmin: int = 0,
) -> ndarray:
    result = asarray(object, dtype, order, copy=copy)
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


@implements(np.ascontiguousarray)
def ascontiguousarray(a: ArrayLike, dtype: DTypeLike | None = None) -> ndarray:
    return array(a, dtype, copy=None, order="C", ndmin=1)


@implements(np.asfortranarray)
def asfortranarray(a: ArrayLike, dtype: DTypeLike | None = None) -> ndarray:
    return array(a, dtype, copy=None, order="F", ndmin=1)


@implements(np.from_dlpack)
def from_dlpack(x: Any, /, *, device: object = None, copy: bool | None = None) -> ndarray:
    source = x if hasattr(x, "_engine_array") else np.from_dlpack(x)
    return asarray(source, device=device, copy=copy)


@implements(np.copy)
def duplicate(a: Any, order: str = "K") -> ndarray:
    a = asarray(a)
    layout = a._array.layout
    target = dense(layout.shape, layout.dtype, layout.gpu, dimension_order(a, order))
    return ndarray(elementwise.copy(a._array, target), a.dtype)


@implements(np.astype)
def _as_method(x: Any, dtype: Any, /, *, copy: bool = True, device: object = None) -> ndarray:
    return asarray(x).astype(dtype, copy=copy, device=device)


def astype(x: Any, dtype: Any, /, *, copy: bool = True, device: object = None) -> ndarray:
    _types.check_device(device)
    source, wanted = asarray(x), resolve(dtype)
    if source.dtype == wanted:
        return duplicate(source) if copy else source
    if source.dtype not in ON_GPU or wanted not in ON_GPU:
        return upload(host_view(source).astype(wanted))
    if source.dtype.kind == "c" and wanted.kind != "b":
        message = "Casting complex values to real discards the imaginary part"
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)
    return ndarray(elementwise.clone(source._array, HELD_AS[wanted]), wanted)


def as_real(a: Any) -> ndarray:
    """An operand for a form that computes with the GPU's real types."""
    result = a if a.__class__ is ndarray else asarray(a)
    if result.dtype not in REAL_ON_GPU:
        raise NoFormError
    return result


def as_number(a: Any) -> ndarray:
    """As `as_real`, for a form that takes complex64 too."""
    result = a if a.__class__ is ndarray else asarray(a)
    if result.dtype not in ON_GPU:
        raise NoFormError
    return result


def as_inexact(a: Any) -> ndarray:
    result = as_number(a)
    if result.dtype.kind in "fc":
        return result
    if has_large_integers(result):
        raise NoFormError
    return astype(result, FLOAT32)


def kind_of(operand: Any) -> Any:
    """What promotion goes by: a Python number's type, or an array's dtype."""
    return operand.__class__ if operand.__class__ in DEFAULTS else operand.dtype


def promoted(*operands: Any) -> list[ndarray]:
    """The operands as arrays of their common dtype."""
    operands = tuple(x if x.__class__ in DEFAULTS else asarray(x) for x in operands)
    dtype = common_dtype(operands)
    return [asarray(operand, dtype) for operand in operands]


def common_dtype(operands: Sequence[ndarray | complex]) -> DType:
    """Of arrays and Python numbers. It is NumPy's float64 where their values need that."""
    kinds = list(map(kind_of, operands))
    dtype = _types.promote(*kinds)
    if dtype != FLOAT32 or not _types.is_narrowed(*kinds):
        return dtype
    numbers = [each for each in operands if isinstance(each, (int, float))]
    arrays = [each for each in operands if isinstance(each, ndarray)]
    is_wide = (numbers and need_double(numbers)) or any(map(has_large_integers, arrays))
    return resolve(FLOAT64) if is_wide else dtype


def default_float(numbers: ArrayLike) -> DType:
    return FLOAT64 if need_double(numbers) else FLOAT32


def parts(z: ndarray) -> tuple[ndarray, ndarray]:
    """Views of a complex array's real and imaginary parts."""
    real, imaginary = views.parts(z._array)
    dtype = real.layout.dtype.stored
    return ndarray(real, dtype, z._writable), ndarray(imaginary, dtype, z._writable)


def as_shape(shape: ShapeLike) -> Shape:
    sizes = shape if shape.__class__ is not int and np.iterable(shape) else [shape]
    result = tuple([operator.index(size) for size in sizes])
    if result and min(result) < 0:
        raise ValueError("negative dimensions are not allowed")
    return result


@implements(np.empty)
def empty(shape: Any, dtype: Any = None, order: str = "C", *, device: object = None) -> ndarray:
    wanted = FLOAT32 if dtype is None else resolve(dtype)
    return ndarray(transfer.empty(_layout(shape, wanted, order, device)), wanted)


@implements(np.full)
def full(
    shape: Any, fill_value: Any, dtype: Any = None, order: str = "C", *, device: object = None
) -> ndarray:
    if fill_value.__class__ not in DEFAULTS:
        value = asarray(fill_value, dtype)
        result = empty(shape, value.dtype, order, device=device)
        result[...] = value
        return result
    if dtype is None:
        is_float = fill_value.__class__ is float
        dtype = default_float(fill_value) if is_float else DEFAULTS[fill_value.__class__]
    wanted = resolve(dtype)
    layout = _layout(shape, wanted, order, device)
    return ndarray(elementwise.full(layout, element(fill_value, wanted)), wanted)


def element(number: complex, dtype: DType) -> Any:
    """A Python number, checked and rounded by NumPy's rules."""
    value = np.array(number, dtype).item()
    if value.__class__ is int and LARGE < abs(value) < 2**62:
        Timestamps.note(value, value)
    return value


@implements(np.zeros)
def zeros(shape: Any, dtype: Any = None, order: str = "C", *, device: object = None) -> ndarray:
    return full(shape, 0.0, FLOAT32 if dtype is None else dtype, order, device=device)


@implements(np.ones)
def ones(shape: Any, dtype: Any = None, order: str = "C", *, device: object = None) -> ndarray:
    return full(shape, 1.0, dtype, order, device=device)


@implements(np.full_like)
def full_like(
    a: ArrayLike,
    fill_value: ArrayLike,
    dtype: DTypeLike | None = None,
    order: str = "K",
    *,
    shape: ShapeLike | None = None,
    device: object = None,
) -> ndarray:
    # A NumPy array's values are not needed, and so are not uploaded.
    a = a if isinstance(a, np.ndarray) else asarray(a)
    sizes, wanted = a.shape if shape is None else shape, a.dtype if dtype is None else dtype
    return full(sizes, fill_value, wanted, "F" if is_fortran(a, order) else "C", device=device)


def _filled_like(fill_value: int) -> Callable[..., ndarray]:
    def form(
        a: Any, dtype: Any = None, order: str = "K", *, shape: Any = None, device: object = None
    ) -> ndarray:
        return full_like(a, fill_value, dtype, order, shape=shape, device=device)

    return form


zeros_like = implements(np.zeros_like, np.empty_like)(_filled_like(0))
implements(np.ones_like)(_filled_like(1))


def positions(shape: Shape, strides: Shape, start: int = 0) -> ndarray:
    """int32 `start + sum(index * stride)`, which is never stored if it need not be."""
    return ndarray(elementwise.positions(shape, strides, start, _types.has_gpu()), _types.INT32)


def positions_along(shape: Shape, axis: int) -> ndarray:
    return positions(shape, tuple(int(each == axis) for each in range(len(shape))))


@implements(np.arange)
def arange(
    start: Any = None, stop: Any = None, step: Any = 1, dtype: Any = None, *, device: object = None
) -> ndarray:
    _types.check_device(device)
    start, stop = (0, start) if stop is None else (0 if start is None else start, stop)
    bounds = [each.item() if hasattr(each, "item") else each for each in (start, stop, step)]
    is_whole = all(isinstance(each, int) for each in bounds)
    if dtype is None:
        dtype = int if is_whole else dtype_of_table(np.array(bounds[:2], float), ())
    wanted = resolve(dtype)
    if not is_whole or wanted not in REAL_ON_GPU or max(map(abs, bounds)) >= 2**62 or not step:
        return upload(
            np.arange(*bounds, dtype=None if wanted.kind == "f" else wanted).astype(wanted)
        )
    numbers = range(*bounds)
    # NumPy raises if the ends do not fit.
    np.array([*numbers[:1], *numbers[-1:]], wanted)
    steps = astype(positions((len(numbers),), (1,)), _types.INT64)
    return astype(steps * numbers.step + numbers.start, wanted, copy=False)


@implements(np.eye)
def eye(
    N: int, M: int | None = None, k: int = 0, dtype: Any = None, *, device: object = None
) -> ndarray:
    offsets = positions(as_shape((N, N if M is None else M)), (-1, 1))
    on_diagonal = offsets == max(min(operator.index(k), 2**31 - 1), 1 - 2**31)
    return astype(on_diagonal, FLOAT32 if dtype is None else dtype, device=device)


@implements(np.identity)
def identity(n: int, dtype: DTypeLike | None = None) -> ndarray:
    return eye(n, dtype=dtype)


def dtype_of_table(table: Values, given: Sequence[object]) -> DType:
    """For a range that NumPy made from numbers of the `given` dtypes. Only its ends need stay
    apart, or a fine `linspace` would leave the GPU."""
    dtype = _types.by_default(table.dtype, given)
    if dtype != FLOAT32 or not table.size:
        return dtype
    low, high = table.min(), table.max()
    is_extreme = any(end and not 1e-38 < abs(end) < 1e38 for end in (low, high))
    is_in_doubt = is_extreme or high - low < abs(high) / 16
    return FLOAT64 if is_in_doubt and need_double([low, high]) else dtype


def _built_on_host(function: Callable[..., Any]) -> Callable[..., Any]:
    """For tables that NumPy computes exactly from a few numbers, and that are rounded once."""

    def build(*args: Any, **kwargs: Any) -> Any:
        _types.check_device(kwargs.pop("device", None))
        dtype = kwargs.pop("dtype", None)
        given = [
            np.dtype(each)
            if isinstance(each, (type, str, np.dtype))
            else getattr(each, "dtype", None)
            for each in (*args, *kwargs.values())
        ]
        if dtype is not None and not function.__name__.endswith("freq"):
            kwargs["dtype"] = resolve(dtype)
        result = function(*map(on_cpu, args), **{name: on_cpu(x) for name, x in kwargs.items()})
        table, *rest = result if isinstance(result, tuple) else (result,)
        made = asarray(table, dtype_of_table(table, given) if dtype is None else dtype)
        return (made, *rest) if rest else made

    return build


for _table in (
    *(np.linspace, np.logspace, np.geomspace, np.tri, np.fft.fftfreq, np.fft.rfftfreq),
    *(np.hanning, np.hamming, np.blackman, np.bartlett, np.kaiser),
):
    implements(_table)(_built_on_host(_table))


def _layout(shape: ShapeLike, dtype: DType, order: str, device: object) -> Layout:
    _types.check_device(device)
    sizes = as_shape(shape)
    dims = tuple(reversed(range(len(sizes)))) if order_letter(order) == "F" else None
    return dense(sizes, HELD_AS[dtype], _types.has_gpu(), dims)


def order_letter(order: str | None) -> str:
    letter = "C" if order is None else str(order).upper()
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be one of 'C', 'F', 'A', or 'K' (got {order!r})")
    return letter


@implements(np.isfortran)
def _has_fortran_order(a: Any) -> bool:
    return bool(not a.flags.c_contiguous and a.flags.f_contiguous)


def is_fortran(a: ArrayLike, order: str | None) -> bool:
    """Whether `order` means that the first index changes fastest, for this array."""
    letter = order_letter(order)
    return letter == "F" or (letter != "C" and _has_fortran_order(a))


def dimension_order(a: ndarray, order: str | None) -> Shape:
    """What `order` means for this array: its dimensions from outermost to innermost."""
    layout = a._array.layout
    dims = tuple(range(layout.ndim))
    if order_letter(order) == "K" and not layout.contiguous:
        return tuple(sorted(dims, key=lambda dim: -abs(layout.strides[dim])))
    return dims[::-1] if is_fortran(a, order) else dims


def _in_order(a: ndarray, order: str | None) -> ndarray:
    if order is None or order_letter(order) in "AK":
        return a
    is_ready = views.permute(a._array, dimension_order(a, order)).layout.contiguous
    return a if is_ready else duplicate(a, order)


def _from_tensor(source: Array) -> tuple[ndarray, bool]:
    layout = source.layout
    if layout.dtype is dtypes.bfloat16:
        raise TypeError("NumPy has no bfloat16: convert the tensor with .float() first")
    dtype = layout.dtype.stored
    if layout.gpu is _types.has_gpu() and HELD_AS[resolve(dtype)] is layout.dtype:
        Timestamps.note_sharing(dtype)
        return ndarray(source, dtype), True
    return _from_host(elementwise.values(source), None), False


def _leaf_types(value: object) -> set[type]:
    if not isinstance(value, (list, tuple, range)):
        return {type(value)}
    found = set(map(type, value))
    if any(issubclass(kind, (list, tuple, range)) for kind in found):
        return set().union(*map(_leaf_types, value))
    return found


def check_written(target: ndarray, value: ArrayLike) -> None:
    """`value` is a Python float, or a list or tuple, for a float32 array."""
    is_small = isinstance(value, float) and -LARGE < value < LARGE
    if not is_small and _leaf_types(value) <= {int, float}:
        check_kept_apart(target, value)


def _stacked(items: Sequence[Any], dtype: DType | None) -> ndarray:
    if dtype is None:
        items = [x if x.__class__ in DEFAULTS else asarray(x) for x in items]
        # In a list, a Python number does not adapt to a narrow dtype.
        numbers = {DEFAULTS[x.__class__] for x in items if x.__class__ in DEFAULTS}
        dtype = _types.promote(common_dtype(items), *numbers)
    rows = [asarray(each, dtype) for each in items]
    if len({row.shape for row in rows}) > 1:
        raise ValueError("all input arrays must have the same shape")
    result = empty((len(rows), *rows[0].shape), rows[0].dtype)
    for place, row in enumerate(rows):
        elementwise.assign(views.select(result._array, 0, place), row._array)
    return result


def _from_host(value: Any, wanted: DType | None) -> ndarray:
    leaves = _leaf_types(value)
    if ndarray in leaves:
        return _stacked(value, wanted)
    if wanted is None and leaves <= DEFAULTS.keys():
        wanted = _types.promote(*leaves) if leaves else FLOAT32
        if wanted == FLOAT32:
            value = value if value.__class__ is float else np.asarray(value, FLOAT64)
            wanted = default_float(value)
    if value.__class__ in DEFAULTS:
        return full((), value, wanted)
    if isinstance(value, np.ma.MaskedArray):
        raise TypeError("a GPU array has no mask: pass the masked array's .filled(value)")
    values = np.asarray(value, wanted)
    return upload(values.astype(resolve(values.dtype), copy=False))
