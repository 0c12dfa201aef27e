"""Copies: to another dtype, device or memory format, to NumPy, and into an existing tensor."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import tablab.torch as torch
from tablab._engine import dtypes, elementwise, fallback, meta
from tablab._engine.array import Array, NoDataError
from tablab._engine.dtypes import DType
from tablab._engine.layout import Layout, dense
from tablab.torch import _device, _mutation
from tablab.torch._dtypes import as_dtype, scalar_name
from tablab.torch._graph import record
from tablab.torch._ops.creation import LegacyType, checked_element, layout_like
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap
from tablab.torch.storage import TypedStorage

_method = op(function=False)


def pass_through(grad: Tensor, needs: Sequence[bool]) -> tuple[Tensor]:
    return (grad,)


def _copied(input: Tensor, layout: Layout, name: str) -> Tensor:
    array = own = input._array
    if array.layout.gpu is not layout.gpu:
        # Converting on the CPU side spares WebGPU the dtypes that it lacks.
        if layout.gpu:
            array = elementwise.convert(array, layout.dtype)
        array = elementwise.to_device(array, layout.gpu)
    if array is own or array.layout is not layout:
        array = elementwise.copy(array, layout)
    return record(wrap(array), name, (input,), pass_through) if input._watched else wrap(array)


@op()
def clone(input: Tensor, *, memory_format: Any = None) -> Tensor:
    """A copy with its own memory. Gradients flow back through it."""
    own = input._stored.layout
    if memory_format is None:
        return _copied(input, elementwise.dense_like(own, own.dtype, own.gpu), "CloneBackward0")
    return _copied(input, layout_like(input, memory_format), "CloneBackward0")


@_method
def contiguous(input: Tensor, memory_format: Any = _device.contiguous_format) -> Tensor:
    """The tensor itself if its elements lie in order, and else a copy in which they do."""
    if input.is_contiguous(memory_format):
        return input
    own = input._stored.layout
    order = _device.dimension_order(memory_format, own.ndim)
    return _copied(input, dense(own.shape, own.dtype, own.gpu, order), "CloneBackward0")


@_method
def to(
    input: Tensor,
    *targets: Any,
    device: Any = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: Any = None,
) -> Tensor:
    """The tensor on another device or in another dtype. It is copied only if that differs."""
    flags = 0
    for target in targets:
        if isinstance(target, (DType, type)):
            dtype = target
        elif isinstance(target, Tensor):
            device, dtype = target.device, target.dtype
        elif isinstance(target, bool):
            copy, flags = copy or (target and flags == 1), flags + 1
        elif target is not None:
            device = target
    own = input._stored.layout
    dtype = own.dtype if dtype is None else as_dtype(dtype)
    gpu = own.gpu
    if device is not None:
        device = _device.resolve(device)
        gpu = device is _device.GPU
        if (device is _device.META) is not input.is_meta:
            return _to_meta(input, dtype)
    dtype = fallback.narrowed(dtype, gpu)
    keeps_format = memory_format is None or input.is_contiguous(memory_format)
    if memory_format is _device.preserve_format:
        keeps_format = True
    if dtype is own.dtype and gpu is own.gpu and keeps_format and not copy:
        return input
    if keeps_format:
        return _copied(input, elementwise.dense_like(own, dtype, gpu), "ToCopyBackward0")
    order = _device.dimension_order(memory_format, own.ndim)
    return _copied(input, dense(own.shape, dtype, gpu, order), "ToCopyBackward0")


def parse_to(
    *targets: Any,
    device: Any = None,
    dtype: Any = None,
    tensor: Tensor | None = None,
    non_blocking: bool = False,
    memory_format: Any = None,
) -> tuple[Any, Any, bool, Any]:
    """The device, dtype, `non_blocking` and memory format that a module's `to` was given."""
    for target in (*targets, tensor):
        if isinstance(target, Tensor):
            device, dtype = target.device, target.dtype
        elif isinstance(target, DType):
            dtype = target
        elif isinstance(target, bool):
            non_blocking = target
        elif target is not None:
            device = target
    return None if device is None else _device.device(device), dtype, non_blocking, memory_format


def _to_meta(input: Tensor, dtype: DType) -> Tensor:
    if input.is_meta:
        raise NoDataError
    result = wrap(meta.make(elementwise.dense_like(input._stored.layout, dtype, False)))
    return record(result, "ToCopyBackward0", (input,), pass_through)


def _publish_cast(name: str, dtype: DType) -> None:
    def cast(input: Tensor, memory_format: Any = None) -> Tensor:
        if memory_format is None and input._stored.layout.dtype is dtype:
            return input
        return to(input, dtype=dtype, memory_format=memory_format)

    cast.__doc__ = f"The tensor as {dtype.name}. It is copied only if it has another dtype."
    op(function=False, name=name)(cast)


for _name, _dtype in {
    "bool": dtypes.bool_,
    "byte": dtypes.uint8,
    "char": dtypes.int8,
    "short": dtypes.int16,
    "int": dtypes.int32,
    "long": dtypes.int64,
    "half": dtypes.float16,
    "bfloat16": dtypes.bfloat16,
    "float": dtypes.float32,
    "double": dtypes.float64,
    "cfloat": dtypes.complex64,
    "cdouble": dtypes.complex128,
}.items():
    _publish_cast(_name, _dtype)


@_method
def cpu(input: Tensor, memory_format: Any = None) -> Tensor:
    """The tensor on the CPU. From the GPU it is a copy, and waits."""
    return to(input, device=_device.CPU, memory_format=memory_format)


@_method
def cuda(
    input: Tensor, device: Any = None, non_blocking: bool = False, memory_format: Any = None
) -> Tensor:
    """The tensor on the GPU."""
    return to(input, device="cuda" if device is None else device, memory_format=memory_format)


@op(function=False, name="type")
def type_(input: Tensor, dtype: Any = None, non_blocking: bool = False) -> Any:
    """The name of the tensor's legacy type, or the tensor converted to the given one."""
    if dtype is None:
        return f"torch.{'cuda.' * input.is_cuda}{scalar_name(input.dtype)}Tensor"
    if isinstance(dtype, str):
        home: Any = torch.cuda if ".cuda." in dtype else torch
        dtype = getattr(home, dtype.rpartition(".")[2])
    if dtype is Tensor:
        return to(input, "cpu", torch.get_default_dtype())
    if isinstance(dtype, LegacyType):
        return to(input, "cuda" if dtype.is_cuda else "cpu", dtype.dtype)
    return to(input, dtype=dtype)


@_method
def type_as(input: Tensor, other: Tensor) -> Tensor:
    """The tensor with the dtype and device of `other`."""
    return to(input, other)


@op(function=False)
def pin_memory(input: Tensor, device: Any = None) -> Tensor:
    """A plain copy: uploads need no special memory here."""
    return clone(input)


@op(function=False)
def is_pinned(input: Tensor) -> bool:
    """False: tablab has no pinned memory."""
    return False


@op()
def is_inference(input: Tensor) -> bool:
    """Whether its memory was made in `inference_mode`."""
    return input._stored.storage.is_inference


@_method
def numpy(input: Tensor, *, force: bool = False) -> Any:
    """An array that shares a CPU tensor's memory. `force` first detaches and downloads."""
    if force:
        input = cpu(input.detach()).resolve_conj().resolve_neg()
    if not input.is_cpu:
        raise TypeError(
            f"can't convert {input.device} device type tensor to numpy. Use Tensor.cpu() to copy "
            "the tensor to host memory first."
        )
    if input._watched and torch.is_grad_enabled() and input.requires_grad:
        raise RuntimeError(
            "Can't call numpy() on Tensor that requires grad. Use tensor.detach().numpy() instead."
        )
    if input.dtype is dtypes.bfloat16:
        raise TypeError("Got unsupported ScalarType BFloat16")
    return _shareable(input).shared_memory().view()


def _shareable(input: Tensor) -> Array:
    if input._is_lazy:
        bit, name = ("conjugate", "conj") if input.is_complex() else ("negative", "neg")
        raise RuntimeError(
            f"Can't call numpy() on Tensor that has {bit} bit set. "
            f"Use tensor.resolve_{name}().numpy() instead."
        )
    return input._array


@op(function=False, name="_engine_array")
def _lend_memory(input: Tensor) -> Any:
    """How `tablab.numpy` comes to share this tensor's memory."""
    if input.requires_grad and torch.is_grad_enabled():
        raise RuntimeError("a tensor that requires grad cannot become an array: use .detach()")
    return _shareable(input)


@op(function=False, name="__array__")
def _as_numpy(input: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
    return np.array(numpy(input), dtype, copy=copy or None)


@op(function=False, name="__array_wrap__")
def _from_numpy_result(input: Tensor, array: Any, *context: Any) -> Tensor:
    return torch.from_numpy(np.asarray(array))


def _overwritten(grad: Tensor, needs: Sequence[bool]) -> tuple[Tensor | None, Tensor]:
    return (torch.zeros_like(grad) if needs[0] else None), grad


@_method
def copy_(input: Tensor, other: Any, non_blocking: bool = False) -> Tensor:
    """Overwrite the elements with those of `other`, which is broadcast and converted."""
    if isinstance(other, Tensor) and other._array.storage is input._array.storage:
        _mutation.refuse_partial_overlap(input._array, other._array)
    tracked = _mutation.begin_write(input, (other,))
    if tracked:
        result = record(wrap(input._stored), "CopyBackwards", (input, other), _overwritten)
    _mutation.assign(input, other._array if isinstance(other, Tensor) else other)
    if tracked:
        _mutation.adopt_history(input, result)
    return input


@op()
def fill_(input: Tensor, value: Any) -> Tensor:
    """Set every element to `value`, in place."""
    if not isinstance(value, Tensor):
        value = checked_element(value, input.dtype)
        if 0 in input.stride():
            # Every element gets the same number, so repeated ones do no harm.
            pairs = zip(input.shape, input.stride(), strict=True)
            distinct = [size if stride else min(size, 1) for size, stride in pairs]
            copy_(input.as_strided(distinct, input.stride()), value)
            return input
    elif value.ndim:
        raise RuntimeError(f"fill_ only supports a 0-dimension value tensor, not {value.ndim}")
    label = "FillBackward3" if isinstance(value, Tensor) else "FillBackward2"
    return _mutation.name_write(label, copy_(input, value))


@op()
def zero_(input: Tensor) -> Tensor:
    """Set every element to 0, in place."""
    return _mutation.name_write("ZeroBackward0", fill_(input, 0))


@_method
def set_(
    input: Tensor,
    source: Tensor | TypedStorage | None = None,
    storage_offset: int = 0,
    size: Any = None,
    stride: Any = None,
) -> Tensor:
    """Make this tensor show the memory of `source`."""
    if source is None:
        source = input.new_empty(0)
    elif not isinstance(source, Tensor):
        source = source.elements.view(input.dtype)
    elif source.dtype is not input.dtype:
        raise RuntimeError(f"Could not set tensor of type {source.dtype} to one of {input.dtype}")
    if size is not None:
        strides = stride or dense(tuple(size), source.dtype, False).strides
        source = source.detach().as_strided(size, strides, source.storage_offset() + storage_offset)
    _mutation.begin_write(input)
    input.data = source
    return input
