"""Complex tensors: their parts, which are views, and their sizes and angles."""

from __future__ import annotations

import tablab.torch as torch
from tablab._engine import views
from tablab._engine.elementwise import apply
from tablab.torch._graph import record
from tablab.torch._ops.derivatives import CONJUGATE
from tablab.torch._ops.strided import view_of
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap

_function = op(method=False)


@_function
def view_as_real(input: Tensor) -> Tensor:
    """A view with one more dimension, which holds each element's real and imaginary parts."""
    if not input.is_complex():
        raise RuntimeError("view_as_real is only supported for complex tensors")
    return view_of(
        input,
        views.as_pairs(input._array),
        "ViewAsRealBackward0",
        lambda grad, _: view_as_complex(grad.clone(memory_format=torch.contiguous_format)),
    )


@_function
def view_as_complex(input: Tensor) -> Tensor:
    """A view that takes the last dimension, of size 2, as real and imaginary parts."""
    *shape, pair = input.shape or (0,)
    *strides, last = input.stride() or (0,)
    if input.dtype not in (torch.float32, torch.float64) or pair != 2:
        raise RuntimeError("view_as_complex needs float32 or float64, with a last dimension of 2")
    odd = any(stride % 2 and size > 1 for size, stride in zip(shape, strides, strict=True))
    if last != 1 or odd or input.storage_offset() % 2:
        raise RuntimeError("view_as_complex needs a last stride of 1, and even ones elsewhere")
    array = views.from_pairs(input._array)
    return view_of(input, array, "ViewAsComplexBackward0", lambda grad, _: view_as_real(grad))


@_function
def real(input: Tensor) -> Tensor:
    """A view of the real parts."""
    return view_as_real(input).select(-1, 0) if input.is_complex() else input


@_function
def imag(input: Tensor) -> Tensor:
    """A view of the imaginary parts."""
    if not input.is_complex():
        raise RuntimeError("imag is not implemented for tensors with non-complex dtypes.")
    return view_as_real(input).select(-1, 1)


@op(method=False, name="complex")
def from_parts(real: Tensor, imag: Tensor) -> Tensor:
    """Complex numbers with these real and imaginary parts."""
    if real.dtype is not imag.dtype or real.dtype not in (torch.float32, torch.float64):
        raise RuntimeError(
            f"complex needs two float32 or two float64 parts, not {real.dtype} and {imag.dtype}"
        )
    if real.is_cuda != imag.is_cuda and not (real.ndim and imag.ndim):
        real, imag = (each if each.ndim else each.cuda() for each in (real, imag))
    result = wrap(apply("complex", real._array, imag._array, dtype=real.dtype.to_complex()))
    return record(result, "ComplexBackward0", (real, imag), lambda grad, _: (grad.real, grad.imag))


@op()
def conj(input: Tensor) -> Tensor:
    """The complex conjugate of each element."""
    return CONJUGATE.unary(input) if input.is_complex() else input


@op(inplace=True)
def conj_physical(input: Tensor) -> Tensor:
    """As `conj`, which is never lazy here."""
    return conj(input)


@op(aliases=["resolve_neg"])
def resolve_conj(input: Tensor) -> Tensor:
    """The tensor itself, since conjugation and negation are never lazy here."""
    return input


@op(aliases=["is_neg"])
def is_conj(input: Tensor) -> bool:
    """False, since conjugation and negation are never lazy here."""
    return False


def magnitude(input: Tensor) -> Tensor:
    result = wrap(apply("abs", input._array, to=input.dtype.to_real()))
    return record(result, "AbsBackward0", (input,), lambda grad, _, z: grad * z.sgn(), (input,))


def phase(input: Tensor) -> Tensor:
    result = wrap(apply("angle", input._array, to=input.dtype.to_real()))
    return record(
        result,
        "AngleBackward0",
        (input,),
        lambda grad, _, z: torch.where(z == 0, 0, grad * 1j / z.conj()),
        (input,),
    )


def _set_real(input: Tensor, value: Tensor | float) -> None:
    real(input)[...] = value


def _set_imag(input: Tensor, value: Tensor | float) -> None:
    imag(input)[...] = value


for _part, _setter in ((real, _set_real), (imag, _set_imag)):
    setattr(Tensor, _part.__name__, property(_part, _setter))
