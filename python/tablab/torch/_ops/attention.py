"""Scaled dot-product attention."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from tablab._engine import attention as engine
from tablab._engine import composite, decoding, dtypes, elementwise, routing
from tablab._engine.array import Array
from tablab._engine.attention import Problem
from tablab._engine.layout import Layout, broadcast_shapes
from tablab._engine.memo import memoize
from tablab.torch._graph import mode, record
from tablab.torch._ops.normalization import softmax_of
from tablab.torch._tensor import Tensor, wrap, wrap_each


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    shares_heads: bool = False,
) -> Tensor:
    """`mask` is added to the scores. A query that may see no key gives zeros."""
    q, k, v = query._array, key._array, value._array
    scale = 1 / math.sqrt(q.layout.shape[-1] or 1) if scale is None else float(scale)
    if mask is None and not (is_causal or (mode.enabled and _any_needs_grad(query, key, value))):
        attend = _attender(q.layout, k.layout, v.layout, scale)
        if attend is not None and (shares_heads or k.layout.shape[-3] in (1, q.layout.shape[-3])):
            return wrap(elementwise.convert(attend(q, k, v), q.layout.dtype))
    if shares_heads:
        return attention(query, *repeat_heads(query, key, value), mask, is_causal, scale)
    added = None if mask is None else mask._array
    run = _forward(q.layout, k.layout, v.layout, added and added.layout, is_causal, scale)
    if run is None or (mask is not None and mask.requires_grad):
        return _composed(query, key, value, mask, is_causal, scale)
    result, weights = run(q, k, v, added)
    last = (mask, None) if weights is None else (None, wrap(weights))
    saved = is_causal, scale, query, key, value, *last
    name = "ScaledDotProductEfficientAttentionBackward0"
    return record(wrap(result), name, (query, key, value), _backward, saved)


_attender = memoize(decoding.attender)


def repeat_heads(query: Tensor, key: Tensor, value: Tensor) -> tuple[Tensor, Tensor]:
    """The key and the value, with a head for each of the query's."""

    def repeated(input: Tensor) -> Tensor:
        *batch, own, length, width = input.shape
        heads = query.shape[-3]
        if heads % own:
            raise RuntimeError(
                "Number of heads in key and value must divide the number of heads in query"
            )
        spread = input.unsqueeze(-3).expand(*batch, own, heads // own, length, width)
        return spread.reshape(*batch, heads, length, width)

    return repeated(key), repeated(value)


def _any_needs_grad(*tensors: Tensor) -> bool:
    return any(each.requires_grad for each in tensors)


def _composed(
    query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, scale: float
) -> Tensor:
    dtype = query.dtype
    if dtype is dtypes.float32 and _is_faster_on_gpu(query, key, value, mask):
        mask = None if mask is None else mask.cuda()
        return attention(query.cuda(), key.cuda(), value.cuda(), mask, is_causal, scale).cpu()
    if dtype.is_half:
        mask = None if mask is None else mask.float()
        return attention(query.float(), key.float(), value.float(), mask, is_causal, scale).to(
            dtype
        )
    scores = (query @ key.mT) * scale
    if mask is not None:
        scores = scores + mask
    if is_causal:
        scores = scores + wrap(engine.causal_mask(scores._array.layout))
    return softmax_of("masked_softmax", scores, -1) @ value


def _is_faster_on_gpu(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> bool:
    inputs = [each._array for each in (query, key, value, mask) if each is not None]
    if any(each.layout.gpu for each in inputs):
        return False
    scores = math.prod(query.shape[:-1]) * key.shape[-2]
    work = scores * (query.shape[-1] + value.shape[-1])
    fits = work >= routing.WORTH_ASKING and 4 * scores <= routing.LARGEST_SCRATCH_BYTES
    return fits and routing.prefers_gpu("attention", work, inputs, query._array.layout.nbytes)


@memoize
def _forward(
    query: Layout, key: Layout, value: Layout, mask: Layout | None, is_causal: bool, scale: float
) -> Callable[..., Any] | None:
    """It gives the result and the weights, for the usual float32 operands on the GPU."""
    given = [each for each in (query, key, value, mask) if each is not None]
    if not (
        all(each.resident and each.size and each.dtype is dtypes.float32 for each in given)
        and min(query.ndim, key.ndim) >= 2
        and (query.shape[:-2], query.shape[-1]) == (key.shape[:-2], key.shape[-1])
        and key.shape[:-1] == value.shape[:-1]
    ):
        return None
    shape = (*query.shape[:-1], key.shape[-2])
    if mask is not None and broadcast_shapes(shape, mask.shape) != shape:
        return None

    def attend(q: Array, k: Array, v: Array, added: Array | None) -> list[Array | None]:
        return engine.attend(Problem(q, k, v, added, is_causal, scale))

    return composite.prepare(attend, query, key, value, mask)


def _backward(
    grad: Tensor, needs: Sequence[bool], is_causal: bool, scale: float, *saved: Any
) -> Any:
    """The query, key, value, mask and weights are saved. Only one of the last two is needed."""
    arrays = [None if each is None else each._array for each in (*saved, grad)]
    if not mode.enabled:
        kinds = [array and array.layout for array in arrays]
        return wrap_each(_gradients(is_causal, scale, *kinds)(*arrays))
    query, key, value = saved[:3]
    problem = Problem(query._array, key._array, value._array, arrays[3], is_causal, scale)
    return _recorded_backward(grad, query, key, value, arrays[4] or engine.weights(problem), scale)


@memoize
def _gradients(is_causal: bool, scale: float, *kinds: Layout | None) -> Any:
    def gradients(
        q: Array, k: Array, v: Array, mask: Array | None, weights: Array | None, grad: Array
    ) -> list[Array]:
        return engine.gradients(Problem(q, k, v, mask, is_causal, scale), grad, weights)

    return composite.prepare(gradients, *kinds)


def _recorded_backward(
    grad: Tensor, query: Tensor, key: Tensor, value: Tensor, weights: Array, scale: float
) -> tuple[Tensor, Tensor, Tensor]:
    """For double backward. The weights get their history back, as a softmax of the scores."""

    def rule(upstream: Tensor, needs: Sequence[bool], q: Tensor, k: Tensor, own: Tensor) -> Any:
        of_scores = _through_softmax(upstream, own, scale)
        return of_scores @ k, of_scores.mT @ q

    tracked = wrap(weights)
    record(tracked, "SoftmaxBackward0", (query, key), rule, (query, key, tracked))
    of_scores = _through_softmax(grad @ value.mT, tracked, scale)
    return of_scores @ key, of_scores.mT @ query, tracked.mT @ grad


def _through_softmax(grad: Tensor, weights: Tensor, scale: float) -> Tensor:
    return (grad - (grad * weights).sum(-1, True)) * weights * scale
