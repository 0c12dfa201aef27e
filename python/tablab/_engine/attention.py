"""Attention of float32 arrays on the GPU, and its gradients.

Where the weights would be large, they are made for a block of queries at a time and made again
for the gradients, so that memory grows with the length and not with its square.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import NamedTuple

from tablab._engine import elementwise, rows, tape, transfer, views
from tablab._engine.array import Array
from tablab._engine.elementwise import apply
from tablab._engine.layout import Layout, dense
from tablab._engine.matmul import matmul
from tablab._engine.reduction import reduce

# Half of what every adapter can bind.
_LARGEST_WEIGHTS_BYTES = 64 << 20
# A causal block skips the keys ahead of it, in steps so coarse that few buffer sizes arise.
_KEY_STEPS = 4


class Problem(NamedTuple):
    """The operands share their leading dimensions. `mask` is added to the scores."""

    query: Array
    key: Array
    value: Array
    mask: Array | None
    is_causal: bool
    scale: float
    # The place of the first query, if these are a block of them.
    start: int = 0


def attend(problem: Problem) -> list[Array | None]:
    """The result, and the weights if they are small enough to keep."""
    if _block_length(problem) is None:
        kept = weights(problem)
        return [matmul(kept, problem.value), kept]
    query, value = problem.query.layout, problem.value.layout
    result = transfer.empty(dense((*query.shape[:-1], value.shape[-1]), value.dtype, True))
    for block in _blocks(problem):
        elementwise.assign(_rows_of(result, block), matmul(weights(block), block.value))
    return [result, None]


def weights(problem: Problem) -> Array:
    scores = apply("mul", matmul(problem.query, _transposed(problem.key)), problem.scale)
    if problem.mask is not None:
        scores = apply("add", scores, problem.mask)
    if problem.is_causal:
        scores = apply("add", scores, causal_mask(scores.layout, problem.start))
    return rows.softmax("masked_softmax", scores)


def gradients(problem: Problem, grad: Array, kept: Array | None) -> list[Array]:
    """For the query, the key and the value. Those that nobody keeps are never computed."""
    if kept is not None:
        of_value = matmul(_transposed(kept), grad)
        of_weights = matmul(grad, _transposed(problem.value))
        mean = reduce("add", apply("mul", of_weights, kept), (kept.layout.ndim - 1,), True)
        of_scores = apply("mul", apply("mul", apply("sub", of_weights, mean), kept), problem.scale)
        of_key = matmul(_transposed(of_scores), problem.query)
        return [matmul(of_scores, problem.key), of_key, of_value]
    layouts = [dense(each.layout.shape, each.layout.dtype, True) for each in problem[:3]]
    totals = [elementwise.full(layout, 0) for layout in layouts]
    for block in _blocks(problem):
        of_query, *others = gradients(block, _rows_of(grad, block), weights(block))
        elementwise.assign(_rows_of(totals[0], block), of_query)
        for total, part in zip(totals[1:], others, strict=True):
            elementwise.update("add", _first_rows(total, part.layout.shape[-2]), part)
    return totals


def causal_mask(scores: Layout, start: int = 0) -> Array:
    """-inf for the keys ahead of each query. The first query is at `start`."""
    strides = (*[0] * (scores.ndim - 2), -1, 1)
    ahead = elementwise.positions(scores.shape, strides, -start, scores.gpu)
    return apply("where", apply("gt", ahead, 0), -math.inf, 0.0, dtype=scores.dtype)


def _block_length(problem: Problem) -> int | None:
    """None if all queries fit in one block."""
    *stack, queries, _ = problem.query.layout.shape
    most = _LARGEST_WEIGHTS_BYTES // (4 * math.prod(stack) * problem.key.layout.shape[-2])
    return None if queries <= most else 1 << max(most.bit_length() - 1, 0)


def _blocks(problem: Problem) -> Iterator[Problem]:
    query, key, value, mask = problem[:4]
    *stack, queries, _ = query.layout.shape
    keys, length = key.layout.shape[-2], _block_length(problem) or queries
    step = -(-keys // (4 * _KEY_STEPS)) * 4
    if mask is not None:
        mask = views.expand(mask, (*stack, queries, keys))
    for start in range(0, queries, length):
        count = min(length, queries - start)
        seen = min(keys, -(-(start + count) // step) * step) if problem.is_causal else keys
        part = mask and views.narrow(mask, len(stack), start, count)
        yield problem._replace(
            query=views.narrow(query, len(stack), start, count),
            key=_first_rows(key, seen),
            value=_first_rows(value, seen),
            mask=part and views.narrow(part, len(stack) + 1, 0, seen),
            start=start,
        )
        # Fusion would gather the sums of many blocks into one kernel, and keep them all till then.
        tape.flush()


def _rows_of(array: Array, block: Problem) -> Array:
    return views.narrow(array, array.layout.ndim - 2, block.start, block.query.layout.shape[-2])


def _first_rows(array: Array, count: int) -> Array:
    return views.narrow(array, array.layout.ndim - 2, 0, count)


def _transposed(array: Array) -> Array:
    return views.swap(array, array.layout.ndim - 2, array.layout.ndim - 1)
