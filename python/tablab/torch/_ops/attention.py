"""Scaled dot-product attention."""

from __future__ import annotations

import math
from array import array
from collections.abc import Sequence

import tablab.torch as torch
from tablab._engine import attention as engine
from tablab._engine import decoding, dtypes, elementwise, residence
from tablab._engine.attention_problem import Options, Problem
from tablab._engine.compiler.registers import QUADS
from tablab._engine.layout import Layout, Shape, broadcast_shapes
from tablab._engine.memo import memoize
from tablab.torch._graph import mode, record
from tablab.torch._ops import gpu_random
from tablab.torch._ops.normalization import softmax_of
from tablab.torch._tensor import Tensor, widened, wrap, wrap_each


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    shares_heads: bool = False,
    dropout: float = 0.0,
) -> Tensor:
    """`mask` is added to the scores. A query that may see no key gives zeros."""
    q, k, v = query._array, key._array, value._array
    scale = 1 / math.sqrt(q.layout.shape[-1] or 1) if scale is None else float(scale)
    is_plain = mask is None and not (is_causal or dropout)
    if is_plain and not (mode.enabled and _any_needs_grad(query, key, value)):
        attend = _attender(q.layout, k.layout, v.layout, scale)
        if attend is not None and (shares_heads or k.layout.shape[-3] in (1, q.layout.shape[-3])):
            return wrap(elementwise.convert(attend(q, k, v), q.layout.dtype))
    options = Options(scale, bool(is_causal), float(dropout))
    if shares_heads and not query.shape[-3] == key.shape[-3] == value.shape[-3]:
        return _with_shared_heads(query, key, value, mask, options)
    return _attention(query, key, value, mask, options)


_attender = memoize(decoding.attender)


def _any_needs_grad(*tensors: Tensor) -> bool:
    return any(each.requires_grad for each in tensors)


def _with_shared_heads(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, options: Options
) -> Tensor:
    """The heads that share a key become a dimension of their own, over which the key broadcasts."""
    heads, own = query.shape[-3], key.shape[-3]
    if heads % own or heads % value.shape[-3]:
        raise RuntimeError(
            "Number of heads in key and value must divide the number of heads in query"
        )
    if own != value.shape[-3]:
        key, value = (each.repeat_interleave(heads // each.shape[-3], -3) for each in (key, value))
        return _attention(query, key, value, mask, options)
    if mask is not None and mask.ndim > 2:
        mask = mask.unflatten(-3, (1 if mask.shape[-3] == 1 else own, -1))
    grouped = query.unflatten(-3, (own, heads // own))
    return _attention(grouped, key.unsqueeze(-3), value.unsqueeze(-3), mask, options).flatten(
        -4, -3
    )


def _attention(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, options: Options
) -> Tensor:
    added = None if mask is None else mask._array
    given = query._array.layout, key._array.layout, value._array.layout
    stack = _stack_for_kernel(*given, added and added.layout)
    learns_mask = mask is not None and mask.requires_grad and mode.enabled
    # vmap must see the draw, to refuse it or to share it among the samples.
    if stack is None or learns_mask or (options.dropout and mode.transforms):
        return _composed(query, key, value, mask, options)
    query, key, value = inputs = [
        each if layout.shape[:-2] == stack else each.expand(*stack, -1, -1)
        for each, layout in zip((query, key, value), given, strict=True)
    ]
    draw = gpu_random.reserve() if options.dropout else None
    problem = Problem(query._array, key._array, value._array, added, options, draw)
    result, statistics = map(wrap, engine.attend(problem))
    saved = options, draw, query, key, value, mask, result, statistics
    record(result, "ScaledDotProductEfficientAttentionBackward0", inputs, _backward, saved)
    # For other ranks PyTorch keeps no result, so a program may change it in place.
    return result.clone() if len(stack) != 2 and result.requires_grad else result


@memoize
def _stack_for_kernel(
    query: Layout, key: Layout, value: Layout, mask: Layout | None
) -> Shape | None:
    """The leading dimensions that the operands broadcast to, or None if no kernel suits."""
    stack = _stack_of(query, key, value, mask) if query.resident else None
    suits = stack is not None and engine.is_worthwhile(query, value) and engine.is_sound(False)
    return stack if suits else None


def _stack_of(query: Layout, key: Layout, value: Layout, mask: Layout | None) -> Shape | None:
    given = [each for each in (query, key, value, mask) if each is not None]
    if not (
        all(each.gpu is query.gpu and each.size and each.dtype in QUADS for each in given)
        and query.dtype is key.dtype is value.dtype
        and min(query.ndim, key.ndim, value.ndim) >= 2
        and (query.shape[-1], key.shape[-2]) == (key.shape[-1], value.shape[-2])
    ):
        return None
    stack = broadcast_shapes(query.shape[:-2], key.shape[:-2], value.shape[:-2])
    scores = (*stack, query.shape[-2], key.shape[-2])
    return stack if mask is None or broadcast_shapes(scores, mask.shape) == scores else None


def _offloaded(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, options: Options
) -> Tensor | None:
    """Begins an offload if this is worth one. With no gradient to come, it is a single op there."""
    work = math.prod(query.shape[:-1]) * key.shape[-2] * (query.shape[-1] + value.shape[-1])
    q, k, v = inputs = query._array, key._array, value._array
    residence.consider("attention", work, inputs, q.layout.nbytes)
    is_learnt = mode.enabled and _any_needs_grad(query, key, value, query if mask is None else mask)
    if is_learnt or options.dropout or not residence.offload.is_on:
        return None
    added = None if mask is None else mask._array
    if (stack := _stack_of(q.layout, k.layout, v.layout, added and added.layout)) is None:
        return None
    done = residence.attempt(engine.attend_anywhere, options, stack, added, *inputs, work=work)
    return done and wrap(done)


def _composed(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, options: Options
) -> Tensor:
    dtype = query.dtype
    if not dtype is key.dtype is value.dtype:
        raise RuntimeError(
            "Expected query, key, and value to have the same dtype, but got "
            f"{dtype}, {key.dtype} and {value.dtype}"
        )
    may_offload = dtype is dtypes.float32 and query.is_cpu and not mode.transforms
    if may_offload and (result := _offloaded(query, key, value, mask, options)) is not None:
        return result
    weights = _weights(query, key, mask, options)
    if options.dropout:
        weights = torch.nn.functional.dropout(weights, options.dropout)
    return (weights @ widened(value)).to(dtype)


def _weights(query: Tensor, key: Tensor, mask: Tensor | None, options: Options) -> Tensor:
    query, key = widened(query), widened(key)
    if options.dropout:
        # PyTorch scales both factors here, and a seed should give its numbers.
        root = math.sqrt(abs(options.scale))
        scores = (query * math.copysign(root, options.scale)) @ (key * root).mT
    else:
        scores = (query @ key.mT) * options.scale
    if mask is not None:
        scores = scores + mask
    if options.is_causal:
        scores = scores + wrap(engine.causal_mask(scores._layout))
    return softmax_of("masked_softmax", scores, -1)


def _backward(
    grad: Tensor,
    needs: Sequence[bool],
    options: Options,
    draw: array[int] | None,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    result: Tensor,
    statistics: Tensor,
) -> Sequence[Tensor | None]:
    added = None if mask is None else mask._array
    problem = Problem(query._array, key._array, value._array, added, options, draw)
    if not mode.enabled:
        return wrap_each(engine.gradients(problem, grad._array, result._array, statistics._array))
    # For double backward the weights are made whole, from ops that have gradients of their own.
    dropped = weights = _weights(query, key, mask, options)
    query, key, value, grad = map(widened, (query, key, value, grad))
    of_weights = grad @ value.mT
    if options.dropout:
        factors = wrap(engine.dropout_factors(problem))
        dropped, of_weights = weights * factors, of_weights * factors
    of_scores = (of_weights - (of_weights * weights).sum(-1, True)) * weights * options.scale
    return of_scores @ key, of_scores.mT @ query, dropped.mT @ grad
