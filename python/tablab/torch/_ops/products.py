"""Matrix products."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any

from tablab._engine import dtypes, views
from tablab._engine import matmul as engine
from tablab._engine.array import Array
from tablab._engine.elementwise import apply, convert, reshape
from tablab._engine.layout import Layout
from tablab._engine.reduction import reduce
from tablab.torch._graph import mode, record
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap


def check_factors(a: Layout, b: Layout, b_shape: Sequence[int]) -> None:
    if a.dtype is not b.dtype:
        raise RuntimeError(
            f"mat1 and mat2 must have the same dtype, but got {a.dtype} and {b.dtype}"
        )
    if a.dtype is dtypes.bool_:
        raise RuntimeError("matrix products are not implemented for 'Bool'")
    if a.shape[-1] != b_shape[-2]:
        rows = a.size // a.shape[-1] if a.shape[-1] and len(b_shape) == 2 else a.shape[-2]
        raise RuntimeError(
            f"mat1 and mat2 shapes cannot be multiplied ({rows}x{a.shape[-1]} and "
            f"{b_shape[-2]}x{b_shape[-1]})"
        )


def _matmul_backward(
    grad: Tensor, needs: Sequence[bool], a: Any, b: Any, b_is_matrix: bool, b_is_transposed: bool
) -> tuple[Tensor | None, Tensor | None]:
    grad_a = _product(grad, b.mH) if needs[0] else None
    if not needs[1]:
        return grad_a, None
    if b_is_matrix and a.ndim > 2:
        a, grad = a.flatten(0, -2), grad.flatten(0, -2)
    # A weight used transposed gets its gradient in its own memory order.
    return grad_a, _product(grad.mT, a.conj()).mT if b_is_transposed else _product(a.mH, grad)


def _product(a: Tensor, b: Tensor) -> Tensor:
    left, right = a._array.layout, b._array.layout
    check_factors(left, right, right.shape)
    result = wrap(engine.matmul(a._array, b._array))
    if not (a._watched or b._watched):
        return result
    saved = (
        a if b.requires_grad else None,
        b if a.requires_grad else None,
        right.ndim == 2,
        right.ndim == 2 and right.strides[0] < right.strides[1],
    )
    name = "MmBackward0" if left.ndim == right.ndim == 2 else "BmmBackward0"
    return record(result, name, (a, b), _matmul_backward, saved)


@op()
def matmul(input: Tensor, other: Tensor) -> Tensor:
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        raise TypeError("matmul(): both arguments must be Tensors")
    if not (input.ndim and other.ndim):
        raise RuntimeError(
            f"both arguments to matmul need to be at least 1D, but they are {input.ndim}D and "
            f"{other.ndim}D"
        )
    if other.ndim == 1:
        return matmul(input, other.unsqueeze(1)).squeeze(-1)
    if input.ndim == 1:
        return _product(input.unsqueeze(0), other).squeeze(-2)
    return _product(input, other)


@op()
def mm(input: Tensor, mat2: Tensor) -> Tensor:
    if input.ndim != 2 or mat2.ndim != 2:
        raise RuntimeError(f"{'self' if input.ndim != 2 else 'mat2'} must be a matrix")
    return _product(input, mat2)


@op()
def bmm(input: Tensor, mat2: Tensor) -> Tensor:
    if input.ndim != 3 or mat2.ndim != 3 or len(input) != len(mat2):
        raise RuntimeError(
            "bmm needs two 3D tensors with the same batch size, but got "
            f"{list(input.shape)} and {list(mat2.shape)}"
        )
    return _product(input, mat2)


@op(inplace=True)
def addmm(input: Tensor, mat1: Tensor, mat2: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    if input.dtype.is_half and input.dtype is mat1.dtype is mat2.dtype and (alpha, beta) != (1, 1):
        # Scaled terms often cancel, so they are rounded once, at the end.
        wide = addmm(input.float(), mat1.float(), mat2.float(), beta=beta, alpha=alpha)
        return wide.to(input.dtype)
    product = mm(mat1, mat2)
    if product.dtype.category < dtypes.FLOATING:
        alpha, beta = int(alpha), int(beta)
    input = input.expand(product.shape)
    if beta == 0:
        # The input is ignored, NaN and all, but it still gets its zero gradient.
        input = input.where(input.new_zeros((), dtype=bool), 0)
    return (input if beta in (0, 1) else input * beta).add(product, alpha=alpha)


def _as_rows(array: Array) -> Array:
    shape = array.layout.shape
    return array if len(shape) == 2 else reshape(array, (prod(shape[:-1]), shape[-1]))


def _plain_linear_backward(
    grad: Array, needs: Sequence[bool], input: Any, weight: Any
) -> tuple[Any, Any, Any]:
    """The same as below with no graph, straight on the engine: it runs in every training step."""
    rows = _as_rows(grad)
    return (
        wrap(engine.matmul(grad, weight._array)) if needs[0] else None,
        wrap(engine.matmul(views.swap(rows, 0, 1), _as_rows(input._array))) if needs[1] else None,
        wrap(reduce("add", rows, (0,))) if needs[2] else None,
    )


def _linear_backward(
    grad: Tensor, needs: Sequence[bool], input: Any, weight: Any
) -> tuple[Tensor | None, Tensor | None, Tensor]:
    if not (mode.enabled or grad.is_complex()):
        return _plain_linear_backward(grad._array, needs, input, weight)
    grad_input = _product(grad, weight.conj()) if needs[0] else None
    if not needs[1]:
        return grad_input, None, grad
    rows = grad.flatten(0, -2)
    return grad_input, _product(rows.mT, input.flatten(0, -2).conj()), rows


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    left, right = input._array.layout, weight._array.layout
    if left.ndim == 1 and right.ndim == 2 and right.dtype.is_half:
        return linear(input.unsqueeze(0), weight, bias).squeeze(0)
    is_usual = left.ndim >= 2 and right.ndim == 2
    if not is_usual or (
        bias is not None and (bias.shape, bias.dtype) != (right.shape[:1], right.dtype)
    ):
        product = matmul(input, weight.t())
        return product if bias is None else product + bias
    check_factors(left, right, right.shape[::-1])
    factors = input._array, views.swap(weight._array, 0, 1)
    if bias is None:
        array = engine.matmul(*factors)
    elif right.dtype.is_half:
        # The bias joins the sum before it is rounded.
        product32 = engine.matmul(*(convert(each, dtypes.float32) for each in factors))
        array = convert(apply("add", product32, convert(bias._array, dtypes.float32)), right.dtype)
    else:
        array = apply("add", engine.matmul(*factors), bias._array)
    saved = input if weight._watched else None, weight if input._watched else None
    name = "MmBackward0" if bias is None else "AddmmBackward0"
    return record(wrap(array), name, (input, weight, bias), _linear_backward, saved)
