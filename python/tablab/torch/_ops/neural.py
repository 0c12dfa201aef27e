"""The primitives that `nn.functional` is built on."""

from __future__ import annotations

import math
from collections.abc import Sequence

import tablab.torch as torch
from tablab._engine import class_loss, dtypes, elementwise, indexing, routing, rows
from tablab._engine.array import Array
from tablab._engine.elementwise import apply
from tablab._engine.indexing import Selection
from tablab._engine.layout import Layout, Shape
from tablab.torch._graph import edge_of, mode, record
from tablab.torch._ops.derivatives import GELU, TANH_GELU
from tablab.torch._ops.gathering import check_index, put
from tablab.torch._ops.normalization import batch_norm, layer_norm, log_softmax, softmax, softmax_of
from tablab.torch._ops.products import linear
from tablab.torch._ops.windows import convolution, max_pool
from tablab.torch._tensor import Tensor, wrap

__all__ = [
    "attention",
    "batch_norm",
    "convolution",
    "embedding",
    "gelu",
    "layer_norm",
    "linear",
    "log_softmax",
    "max_pool",
    "mean_cross_entropy",
    "pick_class",
    "softmax",
]


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    if approximate not in ("none", "tanh"):
        raise RuntimeError("approximate argument must be either none or tanh.")
    return (GELU if approximate == "none" else TANH_GELU).unary(input)


def _attends_faster_on_gpu(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None) -> bool:
    inputs = [each._array for each in (query, key, value, mask) if each is not None]
    if any(each.layout.gpu for each in inputs):
        return False
    scores = math.prod(query.shape[:-1]) * key.shape[-2]
    work = scores * (query.shape[-1] + value.shape[-1])
    fits = work >= routing.WORTH_ASKING and 4 * scores <= routing.LARGEST_SCRATCH_BYTES
    return fits and routing.prefers_gpu("attention", work, inputs, query._array.layout.nbytes)


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
) -> Tensor:
    """`mask` is added to the scores. A query that may see no key gives zeros."""
    dtype = query.dtype
    if dtype is dtypes.float32 and _attends_faster_on_gpu(query, key, value, mask):
        mask = None if mask is None else mask.cuda()
        return attention(query.cuda(), key.cuda(), value.cuda(), mask, is_causal, scale).cpu()
    if dtype.is_half:
        query, key, value = query.float(), key.float(), value.float()
    scale = 1 / math.sqrt(query.shape[-1] or 1) if scale is None else scale
    scores = (query @ key.mT) * scale
    if mask is not None:
        scores = scores + mask
    if is_causal:
        layout = scores._array.layout
        ahead = elementwise.positions(
            layout.shape, (*[0] * (layout.ndim - 2), -1, 1), 0, layout.gpu
        )
        hidden = apply("where", apply("gt", ahead, 0), -math.inf, 0.0, dtype=layout.dtype)
        scores = scores + wrap(hidden)
    return (softmax_of("masked_softmax", scores, -1) @ value).to(dtype)


def _embedding_backward(
    grad: Tensor, needs: Sequence[bool], ids: Tensor, shape: Shape, padding_idx: int | None
) -> Tensor:
    table = grad.new_zeros(shape)
    if padding_idx is not None:
        grad = grad.masked_fill((ids == padding_idx).unsqueeze(-1), 0)
    return put(table, _rows(table._array.layout, ids), grad, "add")


def _rows(table: Layout, ids: Tensor) -> Selection:
    return indexing.fancy(table, (0,), [ids._array], wrap=False)


def embedding(weight: Tensor, ids: Tensor, padding_idx: int | None = None) -> Tensor:
    check_index(ids, weight, "embedding")
    if weight.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    layout = weight._array.layout
    result = wrap(indexing.take(weight._array, _rows(layout, ids)))
    saved = ids, layout.shape, padding_idx
    return record(result, "EmbeddingBackward0", (weight,), _embedding_backward, saved)


def _pick_class_backward(
    grad: Tensor, needs: Sequence[bool], target: Tensor, shape: Shape, ignore_index: int
) -> Tensor:
    """Elementwise, so that it fuses into the gradient of log_softmax."""
    classes = wrap(elementwise.positions(shape, (0, 1), 0, grad.is_cuda))
    grad = torch.where(target == ignore_index, 0, grad)
    return torch.where(classes == target.unsqueeze(1), grad.unsqueeze(1), 0)


def pick_class(input: Tensor, target: Tensor, ignore_index: int) -> Tensor:
    """`input[i, target[i]]`, and 0 where the target is ignored."""
    target = target.long() if target.dtype is dtypes.uint8 else target
    check_index(target, input, "nll_loss")
    layout, classes = input._array.layout, target._array
    ignored = apply("eq", classes, ignore_index, dtype=dtypes.int64)
    classes = apply("where", ignored, 0, classes, dtype=dtypes.int64)
    picked = indexing.take(input._array, Selection(layout.shape[:1], (1,), [classes], [0], False))
    result = wrap(apply("where", ignored, 0.0, picked, dtype=layout.dtype))
    saved = target, layout.shape, ignore_index
    return record(result, "NllLossBackward0", (input,), _pick_class_backward, saved)


def _cross_entropy_backward(
    grad: Tensor,
    needs: Sequence[bool],
    scores: Tensor,
    classes: Array,
    count: Array,
) -> Tensor:
    if not mode.enabled:
        return wrap(class_loss.gradient(grad._array, scores._array, classes, count))
    chosen = _pick_class_backward(grad / wrap(count), needs, wrap(classes)[:, 0], scores.shape, -1)
    return softmax(scores, 1) * chosen.sum(1, True) - chosen


def mean_cross_entropy(logits: Tensor, target: Tensor, ignore_index: int) -> Tensor | None:
    """The usual loss in one piece, for 2-D logits and int64 classes, or None if it cannot be."""
    if not class_loss.applies(logits._array.layout, target._array.layout):
        return None
    scores = wrap(rows.softmax("log_softmax", logits._array))
    loss, count, classes = class_loss.mean_loss(scores._array, target._array, ignore_index)
    # Softmax gives the same for these as for the logits, so they stand in for a second derivative.
    scores._edge = edge_of(logits)
    saved = scores, classes, count
    return record(wrap(loss), "NllLossBackward0", (logits,), _cross_entropy_backward, saved)
