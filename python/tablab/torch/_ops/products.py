"""Matrix products."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import tablab.torch as torch
from tablab._engine import composite, dtypes, views
from tablab._engine import matmul as engine
from tablab._engine.array import Array
from tablab._engine.dtypes import DType
from tablab._engine.elementwise import apply, convert, reshape
from tablab._engine.layout import Layout
from tablab._engine.reduction import reduce
from tablab._engine.replays import replayed
from tablab.torch._facade import one_op, shown_as
from tablab.torch._graph import mode, record
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor, wrap, wrap_each

# As PyTorch prints them for a vector, a matrix and a batch of matrices, with a bias and without.
_LINEAR_LABELS = (
    ("ViewBackward0", "SqueezeBackward4"),
    ("AddmmBackward0", "MmBackward0"),
    ("ViewBackward0", "UnsafeViewBackward0"),
)


def check_factors(a: Layout, b: Layout, b_shape: Sequence[int]) -> None:
    if a.dtype is not b.dtype:
        raise RuntimeError(
            f"mat1 and mat2 must have the same dtype, but got {a.dtype} and {b.dtype}"
        )
    if a.dtype is dtypes.bool_:
        raise RuntimeError("matrix products are not implemented for 'Bool'")
    if a.shape[-1] != b_shape[-2]:
        rows = prod(a.shape[:-1]) if len(b_shape) == 2 else a.shape[-2]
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
    if a._is_sparse or b._is_sparse:
        return torch.sparse._functions.matmul(a, b)
    left, right = a._stored.layout, b._stored.layout
    check_factors(left, right, right.shape)
    result = wrap(engine.layer_matmul(a._array, b._array))
    if not (a._watched or b._watched):
        return result
    saved = (
        a if b.requires_grad else None,
        b if a.requires_grad else None,
        right.ndim == 2,
        right.ndim == 2 and right.strides[0] < right.strides[1],
    )
    name = "MmBackward0" if left.ndim == right.ndim == 2 else "UnsafeViewBackward0"
    return record(result, name, (a, b), _matmul_backward, saved)


def _product_as(out_dtype: DType | None, a: Tensor, b: Tensor) -> Tensor:
    if out_dtype is None or out_dtype is a.dtype or a.dtype is not b.dtype:
        return _product(a, b)
    if not (a.dtype.is_half and out_dtype is dtypes.float32):
        raise RuntimeError("out_dtype must be the same as input dtype or fp32 for fp16/bf16 inputs")
    return _product(a.float(), b.float())


@op()
def matmul(input: Tensor, other: Tensor) -> Tensor:
    """`input @ other`, for vectors, matrices, and stacks of matrices that broadcast."""
    if not (isinstance(input, Tensor) and isinstance(other, Tensor)):
        raise TypeError("matmul(): both arguments must be Tensors")
    if input.ndim > 1 and other.ndim > 1:
        return _product(input, other)
    if not (input.ndim and other.ndim):
        raise RuntimeError(
            f"both arguments to matmul need to be at least 1D, but they are {input.ndim}D and "
            f"{other.ndim}D"
        )
    if other.ndim == 1:
        result = matmul(input, other.unsqueeze(1)).squeeze(-1)
        return shown_as("MvBackward0" if input.ndim > 1 else "DotBackward0", result, input, other)
    result = _product(input.unsqueeze(0), other).squeeze(-2)
    return shown_as("SqueezeBackward4", result, input, other)


@op()
def mm(input: Tensor, mat2: Tensor, out_dtype: DType | None = None) -> Tensor:
    """The product of two matrices."""
    if input.ndim != 2 or mat2.ndim != 2:
        raise RuntimeError(f"{'self' if input.ndim != 2 else 'mat2'} must be a matrix")
    return _product_as(out_dtype, input, mat2)


@op()
@one_op("BmmBackward0")
def bmm(input: Tensor, mat2: Tensor, out_dtype: DType | None = None) -> Tensor:
    """The products of two equally long stacks of matrices."""
    if input.ndim != 3 or mat2.ndim != 3 or len(input) != len(mat2):
        raise RuntimeError(
            "bmm needs two 3D tensors with the same batch size, but got "
            f"{list(input.shape)} and {list(mat2.shape)}"
        )
    return _product_as(out_dtype, input, mat2)


@op(inplace=True)
def addmm(
    input: Tensor, mat1: Any, mat2: Any, *legacy: Tensor, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`."""
    if legacy:  # Older programs write x.addmm_(beta, alpha, mat1, mat2).
        beta, alpha, (mat1, mat2) = mat1, mat2, legacy
    if not (mode.enabled or mat1._is_sparse or mat2._is_sparse) and alpha == beta == 1:
        bias, a, b = input._array, mat1._array, mat2._array
        if (run := _biased_product(bias.layout, a.layout, b.layout)) is not None:
            return wrap(run(bias, a, b))
    if input.dtype.is_half and input.dtype is mat1.dtype is mat2.dtype:
        # The terms often cancel, so they are rounded once, at the end.
        is_layer = mat1.ndim == mat2.ndim == 2 and input.shape == mat2.shape[1:]
        if is_layer and alpha == beta == 1 and not (mat1._is_sparse or mat2._is_sparse):
            return linear(mat1, mat2.t(), input)
        wide = addmm(input.float(), mat1.float(), mat2.float(), beta=beta, alpha=alpha)
        return wide.to(input.dtype)
    product = mm(mat1, mat2)
    if product.dtype.category < dtypes.FLOATING:
        alpha, beta = int(alpha), int(beta)
    term, input = input, input.expand(product.shape)
    if beta == 0:
        # The input is ignored, NaN and all, but it still gets its zero gradient.
        input = input.where(input.new_zeros((), dtype=bool), 0)
    result = (input if beta in (0, 1) else input * beta).add(product, alpha=alpha)
    return shown_as("AddmmBackward0", result, term, mat1, mat2)


@replayed
def _biased_product(bias: Layout, a: Layout, b: Layout) -> Callable[..., Array] | None:
    """One tape entry for a linear layer as GPT-2 writes it. None for other operands."""
    is_layer = a.ndim == b.ndim == 2 and b.shape == (a.shape[1], *bias.shape)
    if not (is_layer and bias.dtype is a.dtype is b.dtype is dtypes.float32):
        return None
    return composite.prepare(lambda c, x, y: apply("add", engine.layer_matmul(x, y), c), bias, a, b)


def _as_rows(array: Array) -> Array:
    shape = array.layout.shape
    return array if len(shape) == 2 else reshape(array, (prod(shape[:-1]), shape[-1]))


@replayed
def _linear_gradients(for_input: bool, for_weight: bool, for_bias: bool, *kinds: Any) -> Any:
    def gradients(grad: Array, input: Array, weight: Array) -> list[Array | None]:
        rows = _as_rows(grad)
        of_input = engine.layer_matmul(rows, weight) if for_input else None
        return [
            of_input and reshape(of_input, (*grad.layout.shape[:-1], weight.layout.shape[1])),
            engine.layer_matmul(views.swap(rows, 0, 1), _as_rows(input)) if for_weight else None,
            reduce("add", rows, (0,)) if for_bias else None,
        ]

    return composite.prepare(gradients, *kinds)


def _linear_backward(grad: Tensor, needs: Sequence[bool], input: Any, weight: Any) -> Any:
    if not (mode.enabled or grad.is_complex()):
        upstream = grad._array
        x, w = None if input is None else input._array, None if weight is None else weight._array
        run = _linear_gradients(*needs, upstream.layout, x and x.layout, w and w.layout)
        return wrap_each(run(upstream, x, w))
    grad_input = matmul(grad, weight.conj()) if needs[0] else None
    if not needs[1]:
        return grad_input, None, grad
    rows, given = (each.flatten(0, -2) if each.ndim > 1 else each[None] for each in (grad, input))
    return grad_input, _product(rows.mT, given.conj()), rows


def _affine(input: Array, weight: Array, bias: Array | None) -> Array:
    factors, dtype = (input, views.swap(weight, 0, 1)), weight.layout.dtype
    if bias is None:
        return engine.layer_matmul(*factors)
    # In half types too, the bias joins the sum before it is rounded.
    product = (engine.widened_matmul if dtype.is_half else engine.layer_matmul)(*factors)
    return convert(apply("add", product, convert(bias, product.layout.dtype)), dtype)


def _affine_of_vector(input: Array, weight: Array, bias: Array | None) -> Array:
    return reshape(_affine(views.unsqueeze(input, 0), weight, bias), weight.layout.shape[:1])


@replayed
def _linear_form(input: Layout, weight: Layout, bias: Layout | None) -> Callable[..., Array] | None:
    """None for operands of an unusual rank or type."""
    if not input.ndim or weight.ndim != 2:
        return None
    if bias is not None and (bias.shape, bias.dtype) != (weight.shape[:1], weight.dtype):
        return None
    check_factors(input, weight, weight.shape[::-1])
    return composite.prepare(_affine if input.ndim > 1 else _affine_of_vector, input, weight, bias)


def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    x, w, b = input._array, weight._array, None if bias is None else bias._array
    run = _linear_form(x.layout, w.layout, b and b.layout)
    if run is None:
        product = matmul(input, weight.t())
        return product if bias is None else product + bias
    result = wrap(run(x, w, b))
    if not mode.enabled:
        return result
    saved = input if weight._watched else None, weight if input._watched else None
    name = _LINEAR_LABELS[min(x.layout.ndim, 3) - 1][bias is None]
    return record(result, name, (input, weight, bias), _linear_backward, saved)
