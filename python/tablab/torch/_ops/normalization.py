"""Softmax, layer norm and batch norm. Their gradients recompute what is cheap, to save memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._engine import elementwise, rows, views
from tablab._engine.layout import Shape
from tablab.torch._checks import wrap_dim
from tablab.torch._dtypes import scalar_name
from tablab.torch._graph import mode, record
from tablab.torch._ops.derivatives import NORMALIZE
from tablab.torch._tensor import Tensor, wrap


def _check_floating(input: Tensor, name: str) -> None:
    if not input.is_floating_point():
        raise RuntimeError(f"\"{name}\" not implemented for '{scalar_name(input.dtype)}'")


def _wide(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor._array.layout.dtype.is_half else tensor


def _softmax_backward(grad: Tensor, needs: Sequence[bool], result: Tensor, dim: int) -> Tensor:
    grad, result = _wide(grad), _wide(result)
    return (grad - (grad * result).sum(dim, True)) * result


def _log_softmax_backward(grad: Tensor, needs: Sequence[bool], result: Tensor, dim: int) -> Tensor:
    grad = _wide(grad)
    return grad.addcmul(_wide(result).exp(), grad.sum(dim, True), value=-1)


def softmax_of(kind: str, input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    input = input if dtype is None else input.to(dtype)
    _check_floating(input, kind)
    ndim = input.ndim
    dim = wrap_dim(dim, ndim)
    if not ndim:
        return softmax_of(kind, input.view(1), 0).view(())
    if dim == ndim - 1:
        array = rows.softmax(kind, input._array)
    else:
        moved = rows.softmax(kind, views.move_to_end(input._array, dim))
        array = elementwise.contiguous(views.move_from_end(moved, dim))
    result = wrap(array)
    if kind == "log_softmax":
        return record(result, "LogSoftmaxBackward0", (input,), _log_softmax_backward, (result, dim))
    return record(result, "SoftmaxBackward0", (input,), _softmax_backward, (result, dim))


def softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    return softmax_of("softmax", input, dim, dtype)


def log_softmax(input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    return softmax_of("log_softmax", input, dim, dtype)


def _statistics(input: Tensor, dims: Shape, eps: float) -> tuple[Tensor, Tensor, Tensor]:
    """The mean, the variance and 1 / sqrt(variance + eps)."""
    mean = input.mean(dims, True)
    variance = ((input - mean) ** 2).mean(dims, True)
    return mean, variance, (variance + eps).rsqrt()


def _scaled(normalized: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight is None:
        return normalized if bias is None else normalized + bias
    return normalized * weight if bias is None else normalized * weight + bias


def _layer_norm_backward(
    grad: Tensor,
    needs: Sequence[bool],
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    scale: Tensor,
    eps: float,
) -> tuple[Tensor | None, Tensor | None, Tensor]:
    grad, input = _wide(grad), _wide(input)
    if mode.enabled:
        mean, _, scale = _statistics(input, (-1,), eps)

    def normalized() -> Tensor:
        return NORMALIZE.call(input, mean, scale)

    def weighted() -> Tensor:
        return grad if weight is None else grad * weight

    grad_input = None
    if needs[0]:
        shift = weighted().mean(-1, True)
        slope = (weighted() * normalized()).mean(-1, True)
        grad_input = NORMALIZE.call(weighted().addcmul(normalized(), slope, value=-1), shift, scale)
    return grad_input, grad * normalized() if needs[1] else None, grad


def layer_norm(
    input: Tensor, shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    _check_floating(input, "layer_norm")
    shape = tuple(shape)
    if not shape or input._array.layout.shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"Given normalized_shape={list(shape)}, expected input with shape [*, "
            f"{', '.join(map(str, shape))}], but got input of size{list(input.shape)}"
        )
    for name, each in (("weight", weight), ("bias", bias)):
        if each is not None and each.shape != shape:
            raise RuntimeError(
                f"Expected {name} to be of same shape as normalized_shape, but got {name} of "
                f"shape {list(each.shape)} and normalized_shape = {list(shape)}"
            )
    if len(shape) > 1:
        weight, bias = (each if each is None else each.flatten() for each in (weight, bias))
        flat = layer_norm(input.flatten(-len(shape)), [math.prod(shape)], weight, bias, eps)
        return flat.view(input.shape)
    array, mean, scale = rows.normalize(input._array, eps)
    if weight is not None:
        array = elementwise.apply("mul", array, weight._array)
    if bias is not None:
        array = elementwise.apply("add", array, bias._array)
    result = wrap(elementwise.convert(array, input.dtype))
    saved = input, weight, wrap(mean), wrap(scale), eps
    return record(
        result, "NativeLayerNormBackward0", (input, weight, bias), _layer_norm_backward, saved
    )


def _batch_norm_backward(
    grad: Tensor,
    needs: Sequence[bool],
    input: Tensor,
    weight: Tensor | None,
    mean: Tensor,
    scale: Tensor,
    dims: Shape,
    eps: float,
) -> tuple[Tensor | None, Tensor, Tensor]:
    grad, input = _wide(grad), _wide(input)
    if mode.enabled:
        mean, _, scale = _statistics(input, dims, eps)
    total = grad.sum(dims, True)
    along = (grad * NORMALIZE.call(input, mean, scale)).sum(dims, True)
    grad_input = None
    if needs[0]:
        share = -mean.numel() / max(input.numel(), 1)
        centred = grad.addcmul(NORMALIZE.call(input, mean, scale), along, value=share)
        grad_input = centred.add(total, alpha=share) * scale
        if weight is not None:
            grad_input = grad_input * weight.view(mean.shape)
    return grad_input, along.view(-1), total.view(-1)


def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    _check_floating(input, "batch_norm")
    channels = input.shape[1]
    names = ("running_mean", "running_var", "weight", "bias")
    for name, each in zip(names, (running_mean, running_var, weight, bias), strict=True):
        if each is not None and each.numel() != channels:
            raise RuntimeError(f"{name} should contain {channels} elements not {each.numel()}")
    shape = (1, channels, *[1] * (input.ndim - 2))

    def per_channel(tensor: Tensor | None) -> Any:
        return None if tensor is None else tensor.view(shape)

    if not training:
        if running_mean is None or running_var is None:
            raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
        scale = (_wide(per_channel(running_var)) + eps).rsqrt()
        normalized = NORMALIZE.call(_wide(input), per_channel(running_mean), scale)
        return _scaled(normalized, per_channel(weight), per_channel(bias)).to(input.dtype)
    dims = (0, *range(2, input.ndim))
    with torch.no_grad():
        mean, variance, scale = _statistics(_wide(input), dims, eps)
        count = input.numel() // max(channels, 1)
        if running_mean is not None and count:
            running_mean.data.lerp_(mean.view(-1), momentum)
        if running_var is not None and count:
            running_var.data.lerp_(variance.view(-1) * (count / max(count - 1, 1)), momentum)
        normalized = NORMALIZE.call(_wide(input), mean, scale)
        result = _scaled(normalized, per_channel(weight), per_channel(bias)).to(input.dtype)
    saved = input, weight, mean, scale, dims, eps
    return record(
        result, "NativeBatchNormBackward0", (input, weight, bias), _batch_norm_backward, saved
    )
