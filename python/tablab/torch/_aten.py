"""The operators of `torch.ops.aten` that have no public function, which libraries call directly."""

from __future__ import annotations

import math
from collections.abc import Sequence
from types import SimpleNamespace
from typing import NoReturn

import tablab.torch as torch
from tablab.torch._checks import wrap_dim
from tablab.torch._tensor import Tensor
from tablab.torch.nn import _top_level
from tablab.torch.nn import functional as F
from tablab.torch.nn.functional._interpolation import filtered


def _native_batch_norm_legit(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, *settings: Tensor | float
) -> tuple[Tensor, Tensor, Tensor]:
    """`native_batch_norm`, whose running statistics may be left out."""
    running = () if len(settings) == 5 else (None, None)
    return _top_level.native_batch_norm(input, weight, bias, *running, *settings)


def _batch_norm_with_update(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor,
    running_var: Tensor,
    momentum: float,
    eps: float,
) -> tuple[Tensor, ...]:
    """`native_batch_norm` in training, and an empty workspace."""
    running = running_mean, running_var
    results = _top_level.native_batch_norm(input, weight, bias, *running, True, momentum, eps)
    return *results, input.new_empty(0, dtype=torch.uint8)


def _chunk_cat(tensors: Sequence[Tensor], dim: int, num_chunks: int) -> Tensor:
    """Pads `dim` to so many equal chunks, and joins the tensors' flattened chunks."""
    dim = wrap_dim(dim, tensors[0].ndim)

    def chunks(x: Tensor) -> Tensor:
        padding = x.new_zeros((*x.shape[:dim], -x.shape[dim] % num_chunks, *x.shape[dim + 1 :]))
        return torch.cat([x, padding], dim).reshape((*x.shape[:dim], num_chunks, -1))

    return torch.cat([chunks(each) for each in tensors], -1)


def _safe_softmax(input: Tensor, dim: int) -> Tensor:
    """A softmax that gives zeros where all is masked."""
    is_masked = (input == -math.inf).all(dim, keepdim=True)
    return input.masked_fill(is_masked, 0).softmax(dim).masked_fill(is_masked, 0)


def _clamped(input: Tensor, indices: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(i.clamp(-size, size - 1) for i, size in zip(indices, input.shape, strict=False))


def _unsafe_masked_index(
    input: Tensor, mask: Tensor, indices: Sequence[Tensor], fill: float
) -> Tensor:
    """`input[indices]` where `mask` holds, and `fill` elsewhere."""
    return input[_clamped(input, indices)].masked_fill(~mask, fill)


def _unsafe_masked_index_put_accumulate(
    input: Tensor, mask: Tensor, indices: Sequence[Tensor], values: Tensor
) -> Tensor:
    """A copy with `values` added at `indices`, where `mask` holds."""
    return input.index_put(_clamped(input, indices), values.masked_fill(~mask, 0), accumulate=True)


def _upsample_bilinear2d_aa(
    input: Tensor,
    output_size: Sequence[int] | None,
    align_corners: bool,
    scale_factors: Sequence[float] | None = None,
    *,
    scales_h: float | None = None,
    scales_w: float | None = None,
) -> Tensor:
    """Bilinear `interpolate` with antialiasing."""
    if output_size is None:
        return F.interpolate(input, None, scale_factors, "bilinear", align_corners, antialias=True)
    return filtered(input, output_size, (scales_h, scales_w), "bilinear", align_corners, True)


def native_dropout_backward(grad_output: Tensor, mask: Tensor, scale: float) -> Tensor:
    """Dropout's gradient, from its mask."""
    return grad_output * mask * scale


def max_pool2d_with_indices_backward(
    grad_output: Tensor,
    input: Tensor,
    kernel_size: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
    indices: Tensor,
) -> Tensor:
    """Max pooling's gradient, from its indices."""
    zeros = input.flatten(-2).masked_fill(input.new_ones((), dtype=torch.bool), 0)
    return zeros.scatter_add(-1, indices.flatten(-2), grad_output.flatten(-2)).view(input.shape)


# Operators with neither a public function nor a method of their name.
_INTERNAL = ("_pin_memory", "_sparse_addmm", "_to_copy", "alias", "index", "slice")


class _Key:
    """An operator or overload as a key, in the tables that libraries fill while they load."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, overload: str) -> _Key:
        if overload.startswith("__"):
            raise AttributeError(overload)
        setattr(self, overload, key := _Key(f"{self.__name__}.{overload}"))
        return key

    def __call__(self, *arguments: object, **options: object) -> NoReturn:
        raise NotImplementedError(_refusal(self.__name__))


class _Namespace(SimpleNamespace):
    def __getattr__(self, name: str) -> _Key:
        is_known = name in _INTERNAL or hasattr(Tensor, name) or hasattr(torch, name)
        if name.startswith("__") or not is_known:
            raise AttributeError(_refusal(name))
        setattr(self, name, key := _Key(name))
        return key


def _refusal(name: str) -> str:
    return f"tablab has no torch.ops.aten.{name}: use the public function"


namespace = _Namespace()
for _function in (
    *(_batch_norm_with_update, _chunk_cat, _native_batch_norm_legit, _safe_softmax),
    *(_unsafe_masked_index, _unsafe_masked_index_put_accumulate, _upsample_bilinear2d_aa),
    *(max_pool2d_with_indices_backward, native_dropout_backward),
):
    vars(_function)["default"] = vars(namespace)[_function.__name__] = _function
