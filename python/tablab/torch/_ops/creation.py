"""Making tensors from data, or from a shape."""

from __future__ import annotations

import math
from array import ArrayType
from collections.abc import Sequence
from functools import cache
from mmap import mmap
from typing import Any

import numpy as np

from tablab._engine import dtypes, elementwise, fallback, meta, transfer, views
from tablab._engine.array import Array
from tablab._engine.dtypes import FLOATING, INTEGER, DType
from tablab._engine.layout import Layout, dense, reach
from tablab.torch import _device, _sharing
from tablab.torch._checks import shape_argument
from tablab.torch._device import GPU, META, dimension_order, resolve
from tablab.torch._dtypes import (
    as_dtype,
    get_default_dtype,
    of_number_type,
    promote_types,
    scalar_name,
)
from tablab.torch._registry import export, op
from tablab.torch._tensor import Tensor, wrap

_NUMBERS = {bool, int, float, complex}
_BOXES = (Tensor, np.generic)
_limits_of = cache(np.iinfo)
_function = op(method=False)
_method = op(function=False)


def _finish(array: Any, requires_grad: bool) -> Tensor:
    return wrap(array).requires_grad_() if requires_grad else wrap(array)


def _new_layout(
    shape: tuple[int, ...],
    dtype: Any = None,
    device: Any = None,
    layout: Any = None,
    pin_memory: bool | None = False,
    memory_format: Any = None,
) -> Layout:
    if layout not in (None, _device.strided):
        raise NotImplementedError(f"tablab has only dense tensors, not {layout}")
    if shape and min(shape) < 0:
        raise RuntimeError(
            f"Trying to create tensor with negative dimension {min(shape)}: {list(shape)}"
        )
    order = memory_format and dimension_order(memory_format, len(shape))
    chosen = get_default_dtype() if dtype is None else as_dtype(dtype)
    gpu = resolve(device) is GPU
    chosen = fallback.narrowed(chosen, gpu)
    return dense(shape, chosen, gpu) if order is None else dense(shape, chosen, gpu, order)


def layout_like(input: Tensor, memory_format: Any = None, **options: Any) -> Layout:
    own = input._array.layout
    if memory_format not in (None, _device.preserve_format):
        return _new_layout(own.shape, memory_format=memory_format, **_inherit(input, options))
    plain = _new_layout(own.shape, **_inherit(input, options))
    return elementwise.dense_like(own, plain.dtype, plain.gpu)


def _inherit(input: Tensor, options: dict[str, Any]) -> dict[str, Any]:
    if options.get("dtype") is None:
        options["dtype"] = input.dtype
    if options.get("device") is None:
        options["device"] = input.device
    return options


def checked_element(value: Any, dtype: DType) -> Any:
    """A number as an element of `dtype`. One that does not fit is an error."""
    if isinstance(value, _BOXES):
        value = value.item()
    if not isinstance(value, (int, float, complex)):
        raise TypeError(f"a tensor cannot be filled with a {type(value).__name__}")
    fits = dtype.is_complex or dtype is dtypes.bool_ or not value.imag
    if dtype.category == INTEGER:
        limits = _limits_of(dtype.stored)
        fits = fits and min(limits.min, -limits.max) <= value.real <= limits.max
    if not fits:
        raise RuntimeError(f"value cannot be converted to type {dtype.name} without overflow")
    return elementwise.as_element(value, dtype)


def _blank(layout: Layout, device: Any) -> Array:
    return meta.make(layout) if resolve(device) is META else transfer.empty(layout)


def _filled(layout: Layout, device: Any, value: Any, requires_grad: bool) -> Tensor:
    if value is None or (not layout.gpu and resolve(device) is META):
        return _finish(_blank(layout, device), requires_grad)
    return _finish(elementwise.full(layout, checked_element(value, layout.dtype)), requires_grad)


def _filled_like(input: Tensor, value: Any, requires_grad: bool, options: dict[str, Any]) -> Tensor:
    device = _inherit(input, options)["device"]
    return _filled(layout_like(input, **options), device, value, requires_grad)


def _publish_filled(name: str, value: int | None) -> None:
    def plain(*sizes: Any, size: Any = None, requires_grad: bool = False, **options: Any) -> Tensor:
        shape = shape_argument(sizes if size is None else [size])
        return _filled(_new_layout(shape, **options), options.get("device"), value, requires_grad)

    def like(input: Tensor, *, requires_grad: bool = False, **options: Any) -> Tensor:
        return _filled_like(input, value, requires_grad, options)

    def new(input: Tensor, *sizes: Any, **options: Any) -> Tensor:
        return plain(*sizes, **_inherit(input, options))

    op(method=False, name=name)(plain)
    op(method=False, name=f"{name}_like")(like)
    op(function=False, name=f"new_{name}")(new)


for _name, _value in {"empty": None, "zeros": 0, "ones": 1}.items():
    _publish_filled(_name, _value)


@_function
def full(size: Any, fill_value: Any, *, requires_grad: bool = False, **options: Any) -> Tensor:
    """A tensor of this size, filled with `fill_value`. It takes `dtype` and `device`."""
    if isinstance(fill_value, Tensor):
        fill_value = fill_value.item()
    if options.get("dtype") is None:
        options["dtype"] = of_number_type(type(fill_value))
    layout = _new_layout(shape_argument([size]), **options)
    return _filled(layout, options.get("device"), fill_value, requires_grad)


@_function
def full_like(
    input: Tensor, fill_value: Any, *, requires_grad: bool = False, **options: Any
) -> Tensor:
    """`fill_value` everywhere, with the shape, dtype and device of `input`."""
    return _filled_like(input, fill_value, requires_grad, options)


@_method
def new_full(input: Tensor, size: Any, fill_value: Any, **options: Any) -> Tensor:
    """As `torch.full`, with this tensor's dtype and device."""
    return full(size, fill_value, **_inherit(input, options))


@_function
def empty_strided(size: Any, stride: Any, *, requires_grad: bool = False, **options: Any) -> Tensor:
    """As `empty`, with the given strides."""
    shape, strides = shape_argument([size]), shape_argument([stride])
    count = 0 if 0 in shape else reach(shape, strides)[1] + 1
    whole = _blank(_new_layout((count,), **options), options.get("device"))
    return _finish(views.restride(whole, shape, strides, 0), requires_grad)


@_method
def new_empty_strided(input: Tensor, size: Any, stride: Any, **options: Any) -> Tensor:
    """As `torch.empty_strided`, with this tensor's dtype and device."""
    return empty_strided(size, stride, **_inherit(input, options))


@_function
def arange(
    start: Any = 0, end: Any = None, step: Any = 1, *, requires_grad: bool = False, **options: Any
) -> Tensor:
    """The numbers from `start` up to but not including `end`, `step` apart."""
    if end is None:
        start, end = 0, start
    start, end, step = [x.item() if isinstance(x, _BOXES) else x for x in (start, end, step)]
    is_whole = not (isinstance(start, float) or isinstance(end, float) or isinstance(step, float))
    if options.get("dtype") is None and is_whole:
        options["dtype"] = dtypes.int64
    if not (math.isfinite(start) and math.isfinite(end)):
        raise RuntimeError(f"unsupported range: {start} -> {end}")
    if options.get("dtype") is dtypes.int64:
        start, end, step, is_whole = int(start), int(end), int(step), True
    if step == 0:
        raise RuntimeError("step must be nonzero")
    if (end - start) * step < 0:
        raise RuntimeError("upper bound and lower bound inconsistent with step sign")
    count = -((start - end) // step) if is_whole else math.ceil((end - start) / step)
    layout = _new_layout((count,), **options)
    if resolve(options.get("device")) is META:
        return _finish(meta.make(layout), requires_grad)
    if layout.dtype.category == INTEGER:
        start, step, is_whole = int(start), int(step), True
    if layout.resident and is_whole and max(abs(start), abs(start + count * step)) < 2**31:
        array = elementwise.positions((count,), (step,), start, True)
        return _finish(elementwise.convert(array, layout.dtype), requires_grad)
    values = start + np.arange(count, dtype=np.int64 if is_whole else np.float64) * step
    return _finish(transfer.from_values(values, layout.dtype, layout.gpu), requires_grad)


@_function
def from_numpy(array: Any) -> Tensor:
    """A CPU tensor that shares the array's memory."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {type(array).__name__})")
    return wrap(transfer.share(_sharing.writable(np.asarray(array))))


def _as_numbers(data: Any) -> tuple[Any, DType | None]:
    """Nested data with no tensor left in it, and the dtype that it implies."""
    if data.__class__ is list and len(kinds := set(map(type, data))) == 1 and kinds < _NUMBERS:
        return data, of_number_type(kinds.pop())
    if isinstance(data, Tensor):
        return (data.item() if data.numel() == 1 else float(data)), data.dtype
    if isinstance(data, (np.ndarray, np.generic)):
        return data, dtypes.from_numpy(data.dtype)
    if (dtype := of_number_type(type(data))) is not None:
        return data, dtype
    if isinstance(data, (str, bytes, dict, set)) or not hasattr(data, "__getitem__"):
        error = TypeError if isinstance(data, (str, bytes)) else RuntimeError
        raise error(f"Could not infer dtype of {type(data).__name__}")
    if not isinstance(data, Sequence) and hasattr(data, "__array__"):
        return _as_numbers(np.asarray(data))
    kinds = set(map(type, data))
    if kinds <= _NUMBERS:
        items, found = data, [of_number_type(kind) for kind in kinds]
    else:
        items, found = zip(*map(_as_numbers, data), strict=True)
    for each in set(found) - {None}:
        dtype = promote_types(dtype or each, each)  # type: ignore[arg-type]
    return items, dtype


@_function
def tensor(
    data: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    requires_grad: bool = False,
    pin_memory: bool = False,
) -> Tensor:
    """A new tensor with a copy of `data`: a number, nested lists, or an array."""
    if hasattr(data, "_engine_array"):
        source = wrap(data._array if isinstance(data, Tensor) else data._engine_array())
        return source.to(device, dtype, copy=True).requires_grad_(requires_grad)
    items, implied = _as_numbers(data)
    chosen = (implied or get_default_dtype()) if dtype is None else as_dtype(dtype)
    device = resolve(device)
    chosen = fallback.narrowed(chosen, device is GPU)
    if isinstance(items, np.ndarray):
        values = np.array(dtypes.encode(items, chosen), order="C")
    else:
        if implied is not None and implied.is_complex and chosen.category in (INTEGER, FLOATING):
            raise TypeError(f"complex data cannot be converted to {chosen}")
        widest = (np.bool_, np.int64, np.float64, np.complex128)[(implied or chosen).category]
        values = np.array(items, chosen.stored if chosen is dtypes.uint64 else widest)
        if chosen.category == INTEGER and chosen.itemsize < 8 and values.size:
            for extreme in (values.min(), values.max()):
                checked_element(extreme, chosen)
        values = dtypes.encode(values, chosen)
    layout = dense(values.shape, chosen, device is GPU)
    array = meta.make(layout) if device is META else transfer.from_memory(values, layout)
    return _finish(array, requires_grad)


@_function
def as_tensor(data: Any, dtype: Any = None, device: Any = None) -> Tensor:
    """`data` as a tensor, which shares its memory where dtype and device allow."""
    if isinstance(data, Tensor):
        return data.to(device, dtype)
    if hasattr(data, "_engine_array"):
        return wrap(data._engine_array()).to(device, dtype)
    if isinstance(data, np.ndarray):
        return from_numpy(data).to(resolve(device), dtype)
    return tensor(data, dtype=dtype, device=device)


@_function
def asarray(
    obj: Any,
    *,
    dtype: Any = None,
    device: Any = None,
    copy: bool | None = None,
    requires_grad: bool | None = None,
) -> Tensor:
    """As `as_tensor`, with a choice of whether to copy. A buffer's bytes are read as `dtype`."""
    if isinstance(obj, (bytes, bytearray, memoryview, ArrayType, mmap)):
        obj = frombuffer(obj, dtype=dtype or get_default_dtype())
    result = as_tensor(obj, dtype, device)
    is_shared = isinstance(obj, np.ndarray) or hasattr(obj, "_engine_array")
    if copy is False and not (is_shared and (own := as_tensor(obj)).to(result) is own):
        raise ValueError("can't alias this object with that dtype and device. Allow a copy.")
    result = result.clone() if copy else result
    if requires_grad is None or requires_grad == result.requires_grad:
        return result
    return result.detach().requires_grad_(requires_grad)


@_function
def frombuffer(
    buffer: Any, *, dtype: DType, count: int = -1, offset: int = 0, requires_grad: bool = False
) -> Tensor:
    """A vector that shares the memory of a bytes-like object."""
    memory = _sharing.writable(np.frombuffer(buffer, dtype.stored, count, offset))
    return _finish(transfer.share(memory, dtype), requires_grad)


@_method
def new_tensor(input: Tensor, data: Any, **options: Any) -> Tensor:
    """As `torch.tensor`, with this tensor's dtype and device."""
    return tensor(data, **_inherit(input, options))


def legacy_tensor(dtype: DType, *arguments: Any, device: Any = None, size: Any = None) -> Tensor:
    """`Tensor(2, 3)` takes sizes, and `Tensor([2, 3])` takes data."""
    arguments = arguments if size is None else (_device.Size(size),)
    if len(arguments) == 1 and not isinstance(arguments[0], (int, np.integer, _device.Size)):
        if isinstance(arguments[0], Tensor):
            return arguments[0].view(arguments[0].shape)
        return as_tensor(arguments[0], dtype, device)
    return _filled(_new_layout(shape_argument(arguments or [0]), dtype, device), device, 0, False)


@_method
def new(input: Tensor, *arguments: Any, **options: Any) -> Tensor:
    """A tensor from sizes or data, with this one's dtype and device."""
    return legacy_tensor(input.dtype, *arguments, **{"device": input.device, **options})


class LegacyType(type):
    """`FloatTensor` and its kin: a dtype and a device in one."""

    dtype: DType
    is_cuda: bool

    def __instancecheck__(cls, instance: object) -> bool:
        return (
            isinstance(instance, Tensor)
            and instance.dtype is cls.dtype
            and instance.is_cuda == cls.is_cuda
        )

    def __call__(cls, *arguments: Any, **options: Any) -> Any:
        options.setdefault("device", "cuda" if cls.is_cuda else "cpu")
        return legacy_tensor(cls.dtype, *arguments, **options).to(cls.dtype)


def legacy_types(module: str, is_cuda: bool) -> dict[str, LegacyType]:
    names = {f"{scalar_name(dtype)}Tensor": dtype for dtype in dtypes.BY_NAME.values()}
    return {
        name: LegacyType(name, (), {"dtype": dtype, "is_cuda": is_cuda, "__module__": module})
        for name, dtype in names.items()
        if name[0].isupper()
    }


for _name, _type in legacy_types("torch", False).items():
    export(_name, _type)
