"""Batching rules for products, convolutions, norms and the other primitives of `nn.functional`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from tablab._engine.convolution import Window
from tablab._engine.layout import Shape
from tablab.torch._batched import Level
from tablab.torch._graph import Unbatchable, mode, record
from tablab.torch._ops import attention, neural, normalization, products, windows
from tablab.torch._tensor import Tensor, widened
from tablab.torch.func._batching import aligned, broadcasting, decided, rule


@rule(products._product)
def _product(level: Level, a: Tensor, b: Tensor) -> Tensor:
    if a._is_sparse or b._is_sparse:
        return NotImplemented  # type: ignore[no-any-return]
    return level.wrap(products._product(*broadcasting(level, (a, b))))


@rule("addmm")
def _addmm(level: Level, input: Tensor, mat1: Any, mat2: Any, *legacy: Any, **scales: Any) -> Any:
    if legacy or mode.enabled or any(each != 1 for each in scales.values()):
        return NotImplemented
    product = mat1.mm(mat2)
    return input.expand(product.shape) + product


@rule(products.linear)
def _linear(level: Level, input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    (matrix, own_weight), (shift, own_bias) = level.unwrap(weight), level.unwrap(bias)
    if not input.ndim or weight.ndim != 2:
        product = input @ weight.t()
        return product if bias is None else product + bias
    if not (own_weight or own_bias) and (bias is None or bias.ndim <= 1):
        return level.wrap(products.linear(level.rows(input), weight, bias))
    if not own_weight:
        return products.linear(input, weight) + bias
    rows, leading = level.rows(input), input._layout.shape[:-1]
    product = products._product(rows.flatten(1, -2) if leading else rows.unsqueeze(1), matrix.mT)
    result = level.wrap(product.view(level.size, *leading, product.shape[-1]))
    return result if bias is None else result + (level.wrap(shift) if own_bias else bias)


def _as_more_images(level: Level, images: Tensor) -> Tensor:
    return level.rows(images).flatten(0, 1)


def _from_more_images(level: Level, result: Tensor, images: Tensor) -> Tensor:
    return level.wrap(result.unflatten(0, (level.size, len(images))))


def _as_more_channels(level: Level, images: Tensor) -> Tensor:
    return level.rows(images).transpose(0, 1).flatten(1, 2)


def _from_more_channels(level: Level, result: Tensor) -> Tensor:
    return level.wrap(result.unflatten(1, (level.size, -1)).transpose(0, 1))


def _filters(level: Level, weight: Tensor) -> Tensor | None:
    """The filters of all samples, one after another, or None if they share theirs."""
    rows, has_rows = level.unwrap(weight)
    if has_rows and not level.size:
        raise Unbatchable("vmap: a convolution cannot have no groups")
    return rows.flatten(0, 1) if has_rows else None


@rule(windows._correlate)
def _correlate(
    level: Level,
    images: Tensor,
    weight: Tensor,
    window: Window,
    groups: int,
    bias: Tensor | None = None,
) -> Tensor:
    filters = _filters(level, weight)
    if bias is not None and (filters is not None or level.unwrap(bias)[1]):
        result = windows._correlate(images, weight, window, groups)
        return result + bias.view(-1, *[1] * len(window.kernel))
    if filters is None:
        result = windows._correlate(_as_more_images(level, images), weight, window, groups, bias)
        return _from_more_images(level, result, images)
    if groups > 1 or level.unwrap(images)[1]:
        images, groups = _as_more_channels(level, images), groups * level.size
    return _from_more_channels(level, windows._correlate(images, filters, window, groups))


@rule(windows._spread)
def _spread(
    level: Level, values: Tensor, weight: Tensor, window: Window, groups: int, sizes: Shape
) -> Tensor:
    if (filters := _filters(level, weight)) is None:
        result = windows._spread(_as_more_images(level, values), weight, window, groups, sizes)
        return _from_more_images(level, result, values)
    values, groups = _as_more_channels(level, values), groups * level.size
    return _from_more_channels(level, windows._spread(values, filters, window, groups, sizes))


@rule(windows._match)
def _match(level: Level, images: Tensor, values: Tensor, window: Window, groups: int) -> Tensor:
    if groups > 1 or level.unwrap(images)[1]:
        images, groups = _as_more_channels(level, images), groups * level.size
    result = windows._match(images, _as_more_channels(level, values), window, groups)
    return level.wrap(result.unflatten(0, (level.size, -1)))


@rule(windows.max_pool)
def _max_pool(level: Level, input: Tensor, *settings: Any, **options: Any) -> tuple[Tensor, ...]:
    results = windows.max_pool(_as_more_images(level, input), *settings, **options)
    return tuple(_from_more_images(level, each, input) for each in results)


def _is_shared(level: Level, *tensors: Tensor | None) -> bool:
    return not any(level.unwrap(each)[1] for each in tensors)


def _scaled(normal: Tensor, shape: Sequence[int], *affine: Tensor | None) -> Tensor:
    weight, bias = (each if each is None else each.reshape(shape) for each in affine)
    normal = normal if weight is None else normal * weight
    return normal if bias is None else normal + bias


@rule(normalization.layer_norm)
def _layer_norm(
    level: Level,
    input: Tensor,
    shape: Shape,
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> Tensor:
    if len(shape) > input.ndim:
        raise Unbatchable("vmap: a sample has fewer dimensions than normalized_shape")
    if _is_shared(level, weight, bias):
        return level.wrap(normalization.layer_norm(level.rows(input), shape, weight, bias, eps))
    normal = normalization.layer_norm(widened(input), shape, None, None, eps)
    return _scaled(normal, shape, weight, bias).to(input.dtype)


@rule(normalization.batch_norm)
def _batch_norm(
    level: Level,
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> Tensor:
    running = running_mean, running_var
    settings: tuple[Any, ...] = training, momentum, eps
    if weight is not None or bias is not None:
        normal = normalization.batch_norm(widened(input), *running, None, None, *settings)
        return _scaled(normal, (-1, *[1] * (input.ndim - 2)), weight, bias).to(input.dtype)
    if not training and _is_shared(level, *running):
        result = normalization.batch_norm(
            _as_more_images(level, input), *running, None, None, *settings
        )
        return _from_more_images(level, result, input)
    if training and not all(each is None or level.has(each) for each in running):
        raise RuntimeError(
            "Batch norm got a batched tensor as input while the running_mean or running_var, which "
            "will be updated in place, were not batched. Use eval mode, GroupNorm, or "
            "torch.func.replace_all_batch_norm_modules_."
        )
    mean, var = (each if each is None else level.rows(each).flatten().clone() for each in running)
    result = normalization.batch_norm(
        _as_more_channels(level, input), mean, var, None, None, *settings
    )
    for old, new in zip(running, (mean, var), strict=True):
        if training and old is not None and new is not None:
            level.rows(old).data.copy_(new.view(level.size, *old.shape))
    return _from_more_channels(level, result)


@rule(neural.embedding)
def _embedding(level: Level, weight: Tensor, ids: Tensor, padding_idx: int | None = None) -> Tensor:
    if _is_shared(level, weight):
        return level.wrap(neural.embedding(weight, level.rows(ids), padding_idx))
    width = weight.shape[1]
    found = weight.gather(0, ids.reshape(ids.numel(), 1).expand(-1, width)).view(*ids.shape, width)
    if padding_idx is None:
        return found
    saved = ((ids == padding_idx).unsqueeze(-1),)
    return record(found.detach(), "EmbeddingBackward0", (found,), _without_padding, saved)


def _without_padding(grad: Tensor, needs: Sequence[bool], is_padding: Tensor) -> Tensor:
    return grad.masked_fill(is_padding, 0)


@rule(neural.pick_class)
def _pick_class(level: Level, input: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    scores, classes = _as_more_images(level, input), _as_more_images(level, target)
    return _from_more_images(level, neural.pick_class(scores, classes, ignore_index), input)


@rule(neural.mean_cross_entropy)
def _mean_cross_entropy(level: Level, *arguments: Any) -> None:
    """The one-piece form has a single mean, so the caller composes the loss."""


@rule(attention.attention)
def _attention(
    level: Level,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    *settings: Any,
    **options: Any,
) -> Tensor:
    ndim = max(each.ndim for each in (query, key, value))
    query, key, value = (aligned(level.rows(each), ndim) for each in (query, key, value))
    if mask is not None:
        (mask,) = broadcasting(level, [mask], ndim)
    # With dropout, one draw for the whole batch differs between its samples.
    with decided(level) if level.randomness == "different" else nullcontext():
        return level.wrap(attention.attention(query, key, value, mask, *settings, **options))
