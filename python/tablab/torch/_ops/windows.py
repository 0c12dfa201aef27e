"""Convolution and max pooling, on batched inputs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import tablab.torch as torch
from tablab._engine import convolution as engine
from tablab._engine import dtypes, elementwise, indexing, pooling
from tablab._engine.array import Array
from tablab._engine.convolution import Window
from tablab._engine.layout import Layout, Shape
from tablab._engine.memo import memoize
from tablab.torch._graph import record
from tablab.torch._ops.gathering import put
from tablab.torch._tensor import Tensor, wrap

_LABEL = "ConvolutionBackward0"


# Correlation and its two gradients are each bilinear, and their gradients are again these three.
def _correlate(images: Tensor, weight: Tensor, window: Window, groups: int) -> Tensor:
    def rule(grad: Tensor, needs: Sequence[bool], images: Any, weight: Any, sizes: Shape) -> Any:
        return (
            _spread(grad, weight.conj(), window, groups, sizes) if needs[0] else None,
            _match(images.conj(), grad, window, groups) if needs[1] else None,
        )

    result = wrap(engine.correlate(images._array, _grouped(weight, groups), window))
    saved = images if weight._watched else None, weight, images._array.layout.shape[2:]
    return record(result, _LABEL, (images, weight), rule, saved)


def _spread(values: Tensor, weight: Tensor, window: Window, groups: int, sizes: Shape) -> Tensor:
    def rule(grad: Tensor, needs: Sequence[bool], values: Tensor, weight: Tensor) -> Any:
        return (
            _correlate(grad, weight.conj(), window, groups) if needs[0] else None,
            _match(grad, values.conj(), window, groups) if needs[1] else None,
        )

    result = wrap(engine.input_gradient(values._array, _grouped(weight, groups), window, sizes))
    return record(result, _LABEL, (values, weight), rule, (values, weight))


def _match(images: Tensor, values: Tensor, window: Window, groups: int) -> Tensor:
    def rule(grad: Tensor, needs: Sequence[bool], images: Tensor, values: Tensor) -> Any:
        sizes = tuple(images.shape[2:])
        return (
            _spread(values.conj(), grad, window, groups, sizes) if needs[0] else None,
            _correlate(images.conj(), grad, window, groups) if needs[1] else None,
        )

    result = wrap(engine.weight_gradient(images._array, values._array, window, groups))
    return record(result, _LABEL, (images, values), rule, (images, values))


def _grouped(weight: Tensor, groups: int) -> Array:
    shape = weight._array.layout.shape
    return elementwise.reshape(weight._array, (groups, shape[0] // groups, *shape[1:]))


def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Tensor:
    window, sizes = _convolution_window(
        input._array.layout,
        weight._array.layout,
        tuple(stride),
        tuple(padding),
        tuple(dilation),
        tuple(output_padding),
        transposed,
        groups,
    )
    if bias is not None and input.dtype.is_half and bias.dtype is input.dtype:
        # The bias joins the sum before it is rounded.
        settings = stride, padding, dilation, transposed, output_padding, groups
        return convolution(input.float(), weight.float(), bias.float(), *settings).to(input.dtype)
    if transposed:
        result = _spread(input, weight, window, groups, sizes)
    else:
        result = _correlate(input, weight, window, groups)
    if bias is None:
        return result
    if bias.shape != result.shape[1:2] or bias.dtype is not result.dtype:
        raise RuntimeError(
            f"Given weight of size {list(weight.shape)}, expected a {result.dtype} bias with "
            f"{result.shape[1]} elements, but got a {bias.dtype} bias of size {list(bias.shape)}"
        )
    result = result + bias.view(-1, *[1] * len(sizes))
    if result._edge is not None:
        result._edge[0].label = _LABEL
    return result


@memoize
def _convolution_window(
    input: Layout,
    weight: Layout,
    stride: Shape,
    padding: Shape,
    dilation: Shape,
    extra: Shape,
    transposed: bool,
    groups: int,
) -> tuple[Window, Shape]:
    """The window, and the sizes of the result."""
    rank = weight.ndim - 2
    stride, padding, dilation, extra = (
        each * rank if len(each) == 1 else each
        for each in (stride, padding, dilation, extra or (0,))
    )
    if input.ndim != weight.ndim or any(len(each) != rank for each in (stride, padding, dilation)):
        raise RuntimeError(
            f"a weight of size {list(weight.shape)} needs a {weight.ndim}-dimensional input and "
            f"{rank} strides, paddings and dilations, but the input has size {list(input.shape)}"
        )
    if input.dtype is not weight.dtype or input.gpu is not weight.gpu:
        kinds = [f"{each.dtype} on {'cuda' if each.gpu else 'cpu'}" for each in (input, weight)]
        raise RuntimeError(
            f"Input type ({kinds[0]}) and weight type ({kinds[1]}) should be the same"
        )
    if min(*stride, *dilation, groups) <= 0 or min(*padding, *extra) < 0:
        raise RuntimeError("stride, dilation and groups must be positive, and padding not negative")
    channels = weight.shape[0] if transposed else weight.shape[1] * groups
    if input.shape[1] != channels or weight.shape[0] % groups:
        raise RuntimeError(
            f"Given groups={groups}, weight of size {list(weight.shape)}, expected "
            f"input{list(input.shape)} to have {channels} channels, but got {input.shape[1]} "
            "channels instead"
        )
    kernel, given = weight.shape[2:], input.shape[2:]
    spans = [(k - 1) * d + 1 - 2 * p for k, d, p in zip(kernel, dilation, padding, strict=True)]
    if transposed:
        if any(e >= max(s, d) for e, s, d in zip(extra, stride, dilation, strict=True)):
            raise RuntimeError("output padding must be smaller than either stride or dilation")
        parts = zip(given, stride, spans, extra, strict=True)
        sizes = tuple((n - 1) * step + span + more for n, step, span, more in parts)
    else:
        sizes = tuple((n - span) // s + 1 for n, s, span in zip(given, stride, spans, strict=True))
    if min(sizes) <= 0:
        raise RuntimeError(
            f"Kernel size can't be greater than actual input size: kernel {list(kernel)}, input "
            f"{list(given)} and padding {list(padding)} give an output of {list(sizes)}"
        )
    origin = tuple(-each for each in padding)
    return Window(kernel, stride, origin, dilation, given if transposed else sizes), sizes


def max_pool(
    input: Tensor,
    kernel: Sequence[int],
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    ceil_mode: bool,
) -> tuple[Tensor, Tensor]:
    shape = input._array.layout.shape
    window = _pool_window(
        shape, tuple(kernel), tuple(stride), tuple(padding), tuple(dilation), ceil_mode
    )
    values, places = pooling.max_pool(input._array, window)
    label = f"MaxPool{len(kernel)}DWithIndicesBackward0"
    result = record(
        wrap(values), label, (input,), _max_pool_backward, (wrap(places), shape, window)
    )
    return result, wrap(elementwise.convert(places, dtypes.int64))


def _max_pool_backward(
    grad: Tensor, needs: Sequence[bool], places: Tensor, shape: Shape, window: Window
) -> Tensor:
    planes = grad.new_zeros(*shape[:2], torch.Size(shape[2:]).numel())
    selection = indexing.along(planes._array.layout, 2, places.flatten(2)._array)
    selection = selection._replace(trusted=True)
    spans = zip(window.kernel, window.spacing, window.stride, strict=True)
    overlaps = any((kernel - 1) * spacing >= stride for kernel, spacing, stride in spans)
    return put(planes, selection, grad.flatten(2), "add" if overlaps else "", True).view(shape)


@memoize
def _pool_window(
    shape: Shape, kernel: Shape, stride: Shape, padding: Shape, dilation: Shape, ceil_mode: bool
) -> Window:
    if min(*kernel, *stride, *dilation) <= 0:
        raise RuntimeError("kernel size, stride and dilation must be greater than zero")
    outputs = []
    for size, taps, step, pad, gap in zip(
        shape[2:], kernel, stride, padding, dilation, strict=True
    ):
        span = (taps - 1) * gap + 1
        if not 0 <= pad <= span // 2:
            raise RuntimeError(
                f"pad should be at most half of effective kernel size, but got pad={pad}, "
                f"kernel_size={taps} and dilation={gap}"
            )
        count = (size + 2 * pad - span + (step - 1) * ceil_mode) // step + 1
        outputs.append(count - (ceil_mode and (count - 1) * step >= size + pad))
    if min(outputs) <= 0:
        raise RuntimeError(
            f"Given input size {list(shape[1:])}, the calculated output size {outputs} is too small"
        )
    return Window(kernel, stride, tuple(-pad for pad in padding), dilation, tuple(outputs))
