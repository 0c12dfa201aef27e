"""Complex tensors, which live in host memory on either device."""

from __future__ import annotations

import numpy as np

import tablab.torch as torch
from tablab._engine import views
from tablab._engine.array import Array
from tablab.torch._graph import record
from tablab.torch._host import on_host
from tablab.torch._ops.derivatives import CONJUGATE
from tablab.torch._ops.strided import view_of
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor

_function = op(method=False)


def _pairs(array: Array) -> Array:
    layout = array.layout
    strides = (*(2 * stride for stride in layout.strides), 1)
    real = layout.dtype.to_real()
    return views.reinterpret(array, real, (*layout.shape, 2), strides, 2 * array.offset)


@_function
def view_as_real(input: Tensor) -> Tensor:
    """On the GPU it is a read-only copy, since float32 and complex64 live in different memories."""
    if not input.is_complex():
        raise RuntimeError("view_as_real is only supported for complex tensors")
    if input.is_cuda:
        copy = view_as_real(input.cpu()).cuda()
        copy._is_stand_in = True
        return copy.view(copy.shape)
    return view_of(
        input,
        _pairs(input._array),
        "ViewAsRealBackward0",
        lambda grad, _: view_as_complex(grad.clone(memory_format=torch.contiguous_format)),
    )


@_function
def view_as_complex(input: Tensor) -> Tensor:
    if input.is_cuda:
        return view_as_complex(input.cpu().contiguous()).cuda()
    array = input._array
    *shape, pair = input.shape or (0,)
    *strides, last = input.stride() or (0,)
    if input.dtype not in (torch.float32, torch.float64) or pair != 2:
        raise RuntimeError("view_as_complex needs float32 or float64, with a last dimension of 2")
    odd = any(stride % 2 and size > 1 for size, stride in zip(shape, strides, strict=True))
    if last != 1 or odd or array.offset % 2:
        raise RuntimeError("view_as_complex needs a last stride of 1, and even ones elsewhere")
    halved = tuple(stride // 2 for stride in strides)
    array = views.reinterpret(
        array, input.dtype.to_complex(), tuple(shape), halved, array.offset // 2
    )
    return view_of(input, array, "ViewAsComplexBackward0", lambda grad, _: view_as_real(grad))


@_function
def real(input: Tensor) -> Tensor:
    return view_as_real(input).select(-1, 0) if input.is_complex() else input


@_function
def imag(input: Tensor) -> Tensor:
    if not input.is_complex():
        raise RuntimeError("imag is not implemented for tensors with non-complex dtypes.")
    return view_as_real(input).select(-1, 1)


@op(method=False, name="complex")
def from_parts(real: Tensor, imag: Tensor) -> Tensor:
    if real.dtype is not imag.dtype:
        raise RuntimeError(f"complex needs parts of one dtype, not {real.dtype} and {imag.dtype}")
    return view_as_complex(torch.stack(torch.broadcast_tensors(real, imag), -1))


@op()
def conj(input: Tensor) -> Tensor:
    return CONJUGATE.unary(input) if input.is_complex() else input


op(name="conj_physical", inplace=True)(conj)


@op(aliases=["resolve_neg"])
def resolve_conj(input: Tensor) -> Tensor:
    return input


@op(aliases=["is_neg"])
def is_conj(input: Tensor) -> bool:
    return False


def magnitude(input: Tensor) -> Tensor:
    result: Tensor = on_host("abs", np.abs, input)
    return record(
        result,
        "AbsBackward0",
        (input,),
        lambda grad, _, x, size: grad * torch.where(size == 0, 0, x / size),
        (input, result),
    )


for _part in (real, imag):
    setattr(Tensor, _part.__name__, property(_part))
