"""The smaller primitives of `nn.functional`: GELU, banded sums, embeddings and class losses."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence

import tablab.torch as torch
from tablab._engine import band, class_loss, composite, dtypes, elementwise, indexing
from tablab._engine.array import Array
from tablab._engine.elementwise import apply
from tablab._engine.indexing import Selection
from tablab._engine.layout import Layout, Shape
from tablab._engine.replays import replayed
from tablab.torch._graph import edge_of, mode, record
from tablab.torch._ops.derivatives import GELU, TANH_GELU
from tablab.torch._ops.gathering import check_index, put
from tablab.torch._ops.normalization import softmax
from tablab.torch._tensor import Tensor, wrap


def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    if approximate not in ("none", "tanh"):
        raise RuntimeError("approximate argument must be either none or tanh.")
    return (GELU if approximate == "none" else TANH_GELU).unary(input)


def band_sums(input: Tensor, dim: int, terms: band.Band) -> Tensor:
    result = wrap(band.apply(terms, input._array, dim))
    return record(
        result, "SumBackward1", (input,), lambda grad, _: band_sums(grad, dim, terms.transposed)
    )


def _embedding_backward(
    grad: Tensor, needs: Sequence[bool], ids: Tensor, shape: Shape, padding_idx: int | None
) -> Tensor:
    table = grad.new_zeros(shape)
    if padding_idx is not None:
        grad = grad.masked_fill((ids == padding_idx).unsqueeze(-1), 0)
    return put(table, _rows(table._layout, ids._array), grad, "add")


def _rows(table: Layout, ids: Array) -> Selection:
    return indexing.fancy(table, (0,), [ids], wrap=False)


@replayed
def _row_taker(table: Layout, ids: Layout) -> Callable[[Array, Array], Array]:
    if table.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    return composite.prepare(
        lambda whole, at: indexing.take(whole, _rows(whole.layout, at)), table, ids
    )


def embedding(weight: Tensor, ids: Tensor, padding_idx: int | None = None) -> Tensor:
    check_index(ids, weight, "embedding")
    layout = weight._array.layout
    result = wrap(_row_taker(layout, ids._array.layout)(weight._array, ids._array))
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
    picked = indexing.take(input._array, Selection(layout.shape[:1], (1,), [classes], (0,), False))
    result = wrap(apply("where", ignored, 0.0, picked, dtype=layout.dtype))
    saved = target, layout.shape, ignore_index
    return record(result, "NllLossBackward0", (input,), _pick_class_backward, saved)


def _cross_entropy_backward(
    grad: Tensor, needs: Sequence[bool], scores: Tensor, classes: Array, count: Array
) -> Tensor:
    if not mode.enabled:
        return wrap(class_loss.gradient(grad._array, scores._array, classes, count))
    chosen = _pick_class_backward(grad / wrap(count), needs, wrap(classes)[:, 0], scores.shape, -1)
    return softmax(scores, 1) * chosen.sum(1, True) - chosen


def _class_score_backward(
    grad: Tensor, needs: Sequence[bool], shape: Shape, classes: Array, count: Array
) -> Tensor:
    return _pick_class_backward(-grad / wrap(count), needs, wrap(classes)[:, 0], shape, -1)


def mean_cross_entropy(
    logits: Tensor, target: Tensor, ignore_index: int, from_logits: bool = True
) -> Tensor | None:
    """The usual loss in one piece, for 2-D logits and int64 classes, or None if it cannot be.

    Unless `from_logits`, the first are log-probabilities.
    """
    layout, ignored = logits._array.layout, operator.index(ignore_index)
    mean_loss = class_loss.prepare(layout, target._array.layout, ignored, from_logits)
    parts = mean_loss and mean_loss(logits._array, target._array)
    if not parts:
        return None
    log_probabilities, loss, count, classes = parts
    if not from_logits:
        kept = layout.shape, classes, count
        return record(wrap(loss), "NllLossBackward0", (logits,), _class_score_backward, kept)
    scores = wrap(log_probabilities)
    # Softmax gives the same for these as for the logits, so they stand in for a second derivative.
    scores._edge = edge_of(logits)
    saved = scores, classes, count
    return record(wrap(loss), "NllLossBackward0", (logits,), _cross_entropy_backward, saved)
