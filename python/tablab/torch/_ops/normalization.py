"""Softmax, layer norm and batch norm. Their gradients recompute what is cheap, to save memory."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tablab._engine import composite, dtypes, elementwise, rows, views
from tablab._engine.array import Array
from tablab._engine.dtypes import DType
from tablab._engine.elementwise import apply, reshape
from tablab._engine.layout import Layout, Shape
from tablab._engine.reduction import reduce
from tablab._engine.replays import replayed
from tablab.torch._checks import wrap_dim
from tablab.torch._dtypes import scalar_name
from tablab.torch._facade import shown_as
from tablab.torch._graph import mode, record
from tablab.torch._ops.derivatives import NORMALIZE
from tablab.torch._tensor import Tensor, widened, wrap, wrap_each


def _check_floating(dtype: DType, name: str) -> None:
    if not dtype.is_floating_point:
        raise RuntimeError(f"\"{name}\" not implemented for '{scalar_name(dtype)}'")


def _softmax_backward(grad: Tensor, needs: Sequence[bool], result: Tensor, dim: int) -> Tensor:
    grad, result = widened(grad), widened(result)
    return (grad - (grad * result).sum(dim, True)) * result


def _log_softmax_backward(grad: Tensor, needs: Sequence[bool], result: Tensor, dim: int) -> Tensor:
    grad = widened(grad)
    return grad.addcmul(widened(result).exp(), grad.sum(dim, True), value=-1)


def softmax_of(kind: str, input: Tensor, dim: int, dtype: Any = None) -> Tensor:
    input = input if dtype is None else input.to(dtype)
    _check_floating(input.dtype, kind)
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
    grad, input = widened(grad), widened(input)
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
) -> Any:
    if mode.enabled:
        return *_recorded_gradients(grad, input, weight, (-1,), eps), grad
    arrays = grad._array, input._array, None if weight is None else weight._array, mean, scale
    return wrap_each(_layer_norm_gradients(*needs, *_layouts(arrays))(*arrays))


def _layouts(arrays: Sequence[Array | None]) -> list[Layout | None]:
    return [array and array.layout for array in arrays]


def _widened(array: Array) -> Array:
    return elementwise.convert(array, dtypes.widened(array.layout.dtype))


@replayed
def _layer_norm_gradients(for_input: bool, for_weight: bool, for_bias: bool, *kinds: Any) -> Any:
    def gradients(grad: Array, input: Array, weight: Array | None, *moments: Array) -> list[Any]:
        upstream, normalized = _widened(grad), (input, *moments)
        *outer, last = range(input.layout.ndim)
        of_input = of_weight = of_bias = None

        def weighted() -> Array:
            return upstream if weight is None else apply("mul", upstream, weight)

        if for_input:
            first_use = weighted()
            total = reduce("add", first_use, (last,), True)
            along = reduce("add", apply("times_normalized", first_use, *normalized), (last,), True)
            share = 1 / max(input.layout.shape[-1], 1)
            of_input = apply("normalize_gradient", weighted(), *normalized, total, along, share)
        if for_weight:
            of_weight = reduce("add", apply("times_normalized", upstream, *normalized), (*outer,))
        if for_bias:
            of_bias = reduce("add", upstream, (*outer,))
        return [of_input, of_weight, of_bias]

    return composite.prepare(gradients, *kinds)


@replayed
def _layer_normalizer(
    shape: Shape, eps: float, for_backward: bool, input: Layout, *affine: Layout | None
) -> Callable[..., Any] | None:
    """`for_backward` adds each row's mean and scale. None if several dimensions make a row."""
    _check_floating(input.dtype, "layer_norm")
    if not shape or input.shape[-len(shape) :] != shape:
        raise RuntimeError(
            f"Given normalized_shape={list(shape)}, expected input with shape [*, "
            f"{', '.join(map(str, shape))}], but got input of size{list(input.shape)}"
        )
    for name, each in zip(("weight", "bias"), affine, strict=True):
        if each is not None and each.shape != shape:
            raise RuntimeError(
                f"Expected {name} to be of same shape as normalized_shape, but got {name} of "
                f"shape {list(each.shape)} and normalized_shape = {list(shape)}"
            )

    def normalize(values: Array, gain: Array | None, shift: Array | None) -> Any:
        array, mean, scale = rows.normalize(values, eps)
        array = array if gain is None else apply("mul", array, gain)
        array = array if shift is None else apply("add", array, shift)
        array = elementwise.convert(array, input.dtype)
        return [array, mean, scale] if for_backward else array

    return composite.prepare(normalize, input, *affine) if len(shape) == 1 else None


def layer_norm(
    input: Tensor, shape: Shape, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    x = input._array
    gain, shift = None if weight is None else weight._array, None if bias is None else bias._array
    normalize = _layer_normalizer(
        shape, float(eps), mode.enabled, x.layout, gain and gain.layout, shift and shift.layout
    )
    if normalize is None:
        weight, bias = (each if each is None else each.flatten() for each in (weight, bias))
        flat = layer_norm(input.flatten(-len(shape)), (math.prod(shape),), weight, bias, eps)
        return flat.view(input.shape)
    if not mode.enabled:
        return wrap(normalize(x, gain, shift))
    result, mean, scale = normalize(x, gain, shift)
    saved = input, weight, mean, scale, eps
    name = "NativeLayerNormBackward0"
    return record(wrap(result), name, (input, weight, bias), _layer_norm_backward, saved)


def _batch_norm_backward(
    grad: Tensor,
    needs: Sequence[bool],
    input: Tensor,
    weight: Tensor | None,
    mean: Array,
    scale: Array,
    eps: float,
) -> Any:
    if mode.enabled:
        dims = _all_but_channels(input.ndim)
        weight = None if weight is None else weight.view(mean.layout.shape)
        grad_input, grad_weight = _recorded_gradients(grad, input, weight, dims, eps)
        return grad_input, grad_weight.sum(dims), grad.sum(dims)
    arrays = grad._array, input._array, None if weight is None else weight._array, mean, scale
    return wrap_each(_batch_norm_gradients(needs[0], *_layouts(arrays))(*arrays))


def _all_but_channels(ndim: int) -> Shape:
    return (0, *range(2, ndim))


@replayed
def _batch_norm_gradients(for_input: bool, *kinds: Any) -> Any:
    def gradients(grad: Array, input: Array, weight: Array | None, *moments: Array) -> list[Any]:
        upstream, normalized = _widened(grad), (input, *moments)
        dims, statistic = _all_but_channels(input.layout.ndim), moments[0].layout
        total = reduce("add", upstream, dims, True)
        along = reduce("add", apply("times_normalized", upstream, *normalized), dims, True)
        of_input = None
        if for_input:
            share = statistic.size / max(upstream.layout.size, 1)
            of_input = apply("normalize_gradient", upstream, *normalized, total, along, share)
            if weight is not None:
                of_input = apply("mul", of_input, reshape(weight, statistic.shape))
        return [of_input, reshape(along, (statistic.size,)), reshape(total, (statistic.size,))]

    return composite.prepare(gradients, *kinds)


def _track(running: Array, statistic: Array, momentum: float) -> None:
    """As in PyTorch, this is no change in autograd's eyes."""
    statistic = reshape(statistic, running.layout.shape)
    if running.layout.dtype.is_half:
        # Rounded once, after the blend.
        wide = elementwise.convert(running, statistic.layout.dtype)
        elementwise.assign(running, apply("lerp", wide, statistic, momentum))
    else:
        elementwise.update("lerp", running, statistic, momentum)
    running.storage.version -= 1


@replayed
def _batch_normalizer(training: bool, eps: float, input: Layout, *others: Layout | None) -> Any:
    """It gives the result, and each channel's mean and scale. In evaluation this only checks."""
    _check_floating(input.dtype, "batch_norm")
    channels = input.shape[1]
    for name, each in zip(("running_mean", "running_var", "weight", "bias"), others, strict=True):
        if each is not None and each.size != channels:
            raise RuntimeError(f"{name} should contain {channels} elements not {each.size}")
    dims, count = _all_but_channels(input.ndim), input.size // max(channels, 1)

    def normalize(
        values: Array,
        running_mean: Array | None,
        running_var: Array | None,
        weight: Array | None,
        bias: Array | None,
        momentum: float,
    ) -> list[Array]:
        array = _widened(values)
        mean = reduce("add", array, dims, True, divisor=1.0 * count)
        squares = apply("squared_gap", array, mean)
        variance = reduce("add", squares, dims, True, divisor=1.0 * count)
        scale = apply("inverse_root", variance, eps)
        if count and running_mean is not None:
            _track(running_mean, mean, momentum)
        if count and running_var is not None:
            _track(running_var, apply("mul", variance, count / max(count - 1, 1)), momentum)
        gain = 1.0 if weight is None else reshape(weight, mean.layout.shape)
        shift = 0.0 if bias is None else reshape(bias, mean.layout.shape)
        result = apply("normalize_affine", array, mean, scale, gain, shift, to=input.dtype)
        return [result, mean, scale]

    return composite.prepare(normalize, input, *others, float) if training else None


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
    given = input, running_mean, running_var, weight, bias
    arrays = [None if each is None else each._array for each in given]
    normalize = _batch_normalizer(training, float(eps), input._array.layout, *_layouts(arrays[1:]))
    if training:
        result, mean, scale = normalize(*arrays, float(momentum))
        saved = input, weight, mean, scale, eps
        name = "NativeBatchNormBackward0"
        return record(wrap(result), name, (input, weight, bias), _batch_norm_backward, saved)
    if running_mean is None or running_var is None:
        raise RuntimeError("running_mean and running_var must be defined in evaluation mode")
    shape = (1, input.shape[1], *[1] * (input.ndim - 2))

    def per_channel(tensor: Tensor | None) -> Any:
        return None if tensor is None else tensor.view(shape)

    factor = (widened(per_channel(running_var)) + eps).rsqrt()
    normalized = NORMALIZE.call(widened(input), per_channel(running_mean), factor)
    result = _scaled(normalized, per_channel(weight), per_channel(bias)).to(input.dtype)
    return shown_as("NativeBatchNormBackward0", result, input, weight, bias)
