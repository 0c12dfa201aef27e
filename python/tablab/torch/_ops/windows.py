"""Convolution and max pooling, on batched inputs."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from math import prod
from typing import Any

from tablab._engine import composite, dtypes, elementwise, indexing, pooling
from tablab._engine import convolution as engine
from tablab._engine.array import Array
from tablab._engine.convolution import Window
from tablab._engine.layout import Layout, Shape, dense
from tablab._engine.memo import memoize
from tablab._engine.reduction import reduce
from tablab._engine.replays import Extents, replayed
from tablab.torch._facade import shown_as
from tablab.torch._graph import mode, record
from tablab.torch._ops.gathering import put
from tablab.torch._tensor import Tensor, wrap, wrap_each

_LABEL = "ConvolutionBackward0"


# Correlation and its two gradients are each bilinear, and their gradients are again these three.
def _correlate(
    images: Tensor, weight: Tensor, window: Window, groups: int, bias: Tensor | None = None
) -> Tensor:
    x, w, b = images._array, weight._array, None if bias is None else bias._array
    result = wrap(_correlator(window, groups, x.layout, w.layout, b and b.layout)(x, w, b))
    saved = images if weight._watched else None, weight, window, groups, x.layout.shape[2:]
    return record(result, _LABEL, (images, weight, bias), _correlate_backward, saved)


@replayed
def _correlator(window: Window, groups: int, *kinds: Layout | None) -> Callable[..., Array]:
    def correlate(images: Array, weight: Array, bias: Array | None) -> Array:
        result = engine.correlate(images, _grouped(weight, groups), window)
        if bias is None:
            return result
        shape = (bias.layout.size, *[1] * len(window.kernel))
        return elementwise.apply("add", result, elementwise.reshape(bias, shape))

    return composite.prepare(correlate, *kinds)


def _correlate_backward(
    grad: Tensor,
    needs: Sequence[bool],
    images: Any,
    weight: Tensor,
    window: Window,
    groups: int,
    sizes: Shape,
) -> Any:
    if not (mode.enabled or grad.is_complex()):
        upstream, x, w = grad._array, None if images is None else images._array, weight._array
        kinds = upstream.layout, x and x.layout, w.layout
        return wrap_each(
            _correlation_gradients(window, groups, Extents(sizes), tuple(needs), *kinds)(
                upstream, x, w
            )
        )
    return (
        _spread(grad, weight.conj(), window, groups, sizes) if needs[0] else None,
        _match(images.conj(), grad, window, groups) if needs[1] else None,
        grad.sum((0, *range(2, grad.ndim))) if needs[2] else None,
    )


@replayed
def _correlation_gradients(
    window: Window, groups: int, sizes: Shape, needs: tuple[bool, ...], *kinds: Layout | None
) -> Callable[..., list[Array | None]]:
    def gradients(grad: Array, images: Array, weight: Array) -> list[Array | None]:
        # First, so that it fuses with whatever made the gradient.
        of_bias = reduce("add", grad, (0, *range(2, grad.layout.ndim))) if needs[2] else None
        filters = _grouped(weight, groups)
        return [
            engine.input_gradient(grad, filters, window, sizes) if needs[0] else None,
            engine.weight_gradient(images, grad, window, groups) if needs[1] else None,
            of_bias,
        ]

    return composite.prepare(gradients, *kinds)


def _spread(values: Tensor, weight: Tensor, window: Window, groups: int, sizes: Shape) -> Tensor:
    def rule(grad: Tensor, needs: Sequence[bool], values: Tensor, weight: Tensor) -> Any:
        return (
            _correlate(grad, weight.conj(), window, groups) if needs[0] else None,
            _match(grad, values.conj(), window, groups) if needs[1] else None,
        )

    result = wrap(
        engine.input_gradient(values._array, _grouped(weight._array, groups), window, sizes)
    )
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


def _grouped(weight: Array, groups: int) -> Array:
    shape = weight.layout.shape
    return elementwise.reshape(weight, (groups, shape[0] // groups, *shape[1:]))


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
    groups = operator.index(groups)
    window, sizes = _convolution_window(
        input._layout,
        weight._layout,
        None if bias is None else bias._layout,
        tuple(stride),
        tuple(padding),
        tuple(dilation),
        tuple(output_padding),
        transposed,
        groups,
    )
    if bias is not None and input.dtype.is_half:
        # The bias joins the sum before it is rounded.
        settings = stride, padding, dilation, transposed, output_padding, groups
        return convolution(input.float(), weight.float(), bias.float(), *settings).to(input.dtype)
    if not transposed:
        return _correlate(input, weight, window, groups, bias)
    result = _spread(input, weight, window, groups, sizes)
    if bias is None:
        return result
    return shown_as(_LABEL, result + bias.view(-1, *[1] * len(sizes)), input, weight, bias)


@memoize
def _convolution_window(
    input: Layout,
    weight: Layout,
    bias: Layout | None,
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
    filters = weight.shape[1] * groups if transposed else weight.shape[0]
    if bias is not None and (bias.shape, bias.dtype) != ((filters,), input.dtype):
        raise RuntimeError(
            f"Given weight of size {list(weight.shape)}, expected a {input.dtype} bias with "
            f"{filters} elements, but got a {bias.dtype} bias of size {list(bias.shape)}"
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
    return Window(kernel, stride, origin, dilation, Extents(given if transposed else sizes)), sizes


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
    if not mode.enabled:
        run = _unpooler(Extents(shape), window, grad._array.layout, places._array.layout)
        return wrap(run(grad._array, places._array))
    planes = grad.new_zeros(*shape[:2], prod(shape[2:]))
    selection = _winners(planes._layout, places._array)
    return put(planes, selection, grad.flatten(2), _merging(window), True).view(shape)


@replayed
def _unpooler(shape: Shape, window: Window, *kinds: Layout) -> Callable[[Array, Array], Array]:
    def unpool(grad: Array, places: Array) -> Array:
        flat = dense((*shape[:2], prod(shape[2:])), grad.layout.dtype, grad.layout.gpu)
        planes = elementwise.full(flat, 0)
        selection = _winners(planes.layout, places)
        values = elementwise.reshape(grad, selection.shape)
        indexing.put(planes, selection, values, _merging(window), True)
        return elementwise.reshape(planes, shape)

    return composite.prepare(unpool, *kinds)


def _winners(planes: Layout, places: Array) -> indexing.Selection:
    shape = places.layout.shape
    flat = elementwise.reshape(places, (*shape[:2], prod(shape[2:])))
    return indexing.along(planes, 2, flat)._replace(trusted=True)


def _merging(window: Window) -> str:
    """Where windows overlap, one element may win several."""
    spans = zip(window.kernel, window.spacing, window.stride, strict=True)
    return "add" if any((kernel - 1) * gap >= stride for kernel, gap, stride in spans) else ""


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
    return Window(kernel, stride, tuple(-pad for pad in padding), dilation, Extents(outputs))
