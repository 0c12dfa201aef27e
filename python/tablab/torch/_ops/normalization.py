"""Softmax, layer norm and batch norm. Their gradients recompute what is cheap, to save memory."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from tablab._engine import dtypes, elementwise, rows, views
from tablab._engine.array import Array
from tablab._engine.elementwise import apply, reshape
from tablab._engine.layout import Shape
from tablab._engine.reduction import reduce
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


def _scaled(normalized: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    if weight is None:
        return normalized if bias is None else normalized + bias
    return normalized * weight if bias is None else normalized * weight + bias


def _recorded_gradients(
    grad: Tensor, input: Tensor, weight: Tensor | None, dims: Shape, eps: float
) -> tuple[Tensor, Tensor]:
    """For double backward: the input's gradient, and the weight's before it is summed."""
    grad, input = _wide(grad), _wide(input)
    centred = input - input.mean(dims, True)
    scale = ((centred * centred).mean(dims, True) + eps).rsqrt()
    normalized, weighted = centred * scale, _scaled(grad, weight, None)
    along = (weighted * normalized).mean(dims, True)
    return (weighted - weighted.mean(dims, True) - normalized * along) * scale, grad * normalized


def _layer_norm_backward(
    grad: Tensor,
    needs: Sequence[bool],
    input: Tensor,
    weight: Tensor | None,
    mean: Array,
    scale: Array,
    eps: float,
) -> tuple[Tensor | None, Tensor | None, Tensor]:
    if mode.enabled:
        return *_recorded_gradients(grad, input, weight, (-1,), eps), grad
    upstream, normalized = _wide(grad)._array, (input._array, mean, scale)
    grad_weight = wrap(apply("times_normalized", upstream, *normalized)) if needs[1] else None
    if not needs[0]:
        return None, grad_weight, grad

    def weighted() -> Array:
        return upstream if weight is None else apply("mul", upstream, weight._array)

    last, share = (input.ndim - 1,), 1 / max(input._array.layout.shape[-1], 1)
    first_use = weighted()
    total = reduce("add", first_use, last, True)
    along = reduce("add", apply("times_normalized", first_use, *normalized), last, True)
    grad_input = apply("normalize_gradient", weighted(), *normalized, total, along, share)
    return wrap(grad_input), grad_weight, grad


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
        array = apply("mul", array, weight._array)
    if bias is not None:
        array = apply("add", array, bias._array)
    result = wrap(elementwise.convert(array, input.dtype))
    saved = input, weight, mean, scale, eps
    return record(
        result, "NativeLayerNormBackward0", (input, weight, bias), _layer_norm_backward, saved
    )


def _batch_norm_backward(
    grad: Tensor,
    needs: Sequence[bool],
    input: Tensor,
    weight: Tensor | None,
    mean: Array,
    scale: Array,
    dims: Shape,
    eps: float,
) -> tuple[Tensor | None, Tensor, Tensor]:
    shape, channels = mean.layout.shape, (mean.layout.size,)
    if mode.enabled:
        weight = None if weight is None else weight.view(shape)
        grad_input, grad_weight = _recorded_gradients(grad, input, weight, dims, eps)
        return grad_input, grad_weight.sum(dims), grad.sum(dims)
    upstream, normalized = _wide(grad)._array, (input._array, mean, scale)
    total = reduce("add", upstream, dims, True)
    along = reduce("add", apply("times_normalized", upstream, *normalized), dims, True)
    sums = wrap(reshape(along, channels)), wrap(reshape(total, channels))
    if not needs[0]:
        return None, *sums
    share = mean.layout.size / max(upstream.layout.size, 1)
    result = apply("normalize_gradient", upstream, *normalized, total, along, share)
    if weight is not None:
        result = apply("mul", result, reshape(weight._array, shape))
    return wrap(result), *sums


def _track(running: Tensor | None, statistic: Array, momentum: float) -> None:
    """As in PyTorch, this is no change in autograd's eyes."""
    if running is not None:
        array = running._array
        statistic = reshape(statistic, array.layout.shape)
        if array.layout.dtype.is_half:
            # Rounded once, after the blend.
            wide = elementwise.convert(array, statistic.layout.dtype)
            elementwise.assign(array, apply("lerp", wide, statistic, momentum))
        else:
            elementwise.update("lerp", array, statistic, momentum)
        array.storage.version -= 1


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
        factor = (_wide(per_channel(running_var)) + eps).rsqrt()
        normalized = NORMALIZE.call(_wide(input), per_channel(running_mean), factor)
        return _scaled(normalized, per_channel(weight), per_channel(bias)).to(input.dtype)
    dims = (0, *range(2, input.ndim))
    array = elementwise.convert(input._array, dtypes.widened(input.dtype))
    count = array.layout.size // max(channels, 1)
    mean = reduce("add", array, dims, True, divisor=float(count))
    variance = reduce("add", apply("squared_gap", array, mean), dims, True, divisor=float(count))
    scale = apply("inverse_root", variance, eps)
    if count:
        _track(running_mean, mean, momentum)
        _track(running_var, apply("mul", variance, count / max(count - 1, 1)), momentum)
    gain = 1.0 if weight is None else reshape(weight._array, shape)
    shift = 0.0 if bias is None else reshape(bias._array, shape)
    result = wrap(apply("normalize_affine", array, mean, scale, gain, shift, to=input.dtype))
    saved = input, weight, mean, scale, dims, eps
    return record(
        result, "NativeBatchNormBackward0", (input, weight, bias), _batch_norm_backward, saved
    )
