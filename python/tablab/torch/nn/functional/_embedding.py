"""Embedding look-ups and one-hot codes."""

from __future__ import annotations

import math
import weakref
from collections.abc import Sequence

import tablab.torch as torch
from tablab.torch._facade import one_op
from tablab.torch._graph import mode as graph_mode
from tablab.torch._graph import record
from tablab.torch._ops import neural
from tablab.torch._tensor import Tensor, widened

__all__ = ["embedding", "embedding_bag", "one_hot"]

_rows_read: dict[int, tuple[weakref.ref[Tensor], Tensor, int]] = {}


def _padding_row(padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is None:
        return None
    if not -rows <= padding_idx < rows:
        raise AssertionError("Padding_idx must be within num_embeddings")
    return padding_idx % rows


def _use_counts(ids: Tensor, weight: Tensor) -> Tensor:
    """How often each row is looked up, as a column."""
    flat = ids.reshape(-1)
    counts = weight.new_zeros(weight.shape[0], dtype=torch.int32)
    counts = counts.index_add(0, flat, counts.new_ones(flat.shape))
    return counts.unsqueeze(1)


def _limit_norms(ids: Tensor, weight: Tensor, max_norm: float, norm_type: float) -> None:
    with torch.no_grad():
        norms = torch.linalg.vector_norm(weight, norm_type, 1, keepdim=True)
        too_long = (norms > max_norm) & (_use_counts(ids, weight) > 0)
        weight.mul_(torch.where(too_long, max_norm / (norms + 1e-7), 1.0))


def take_rows_read(weight: Tensor) -> Tensor | None:
    """Which rows a sparse gradient would hold, as a column of flags. They are then forgotten."""
    return _rows_read.pop(id(weight), (None, None))[1]


def _noting_rows(ids: Tensor, weight: Tensor) -> Tensor:
    """The weight, with a gradient that notes its rows, since even one of zeros counts as read."""
    key = id(weight)
    reference = weakref.ref(weight, lambda _: _rows_read.pop(key, None))

    def rule(grad: Tensor, needs: Sequence[bool]) -> tuple[Tensor]:
        if (owner := reference()) is not None and not graph_mode.transforms:
            rows = _use_counts(ids, owner) > 0
            if key in _rows_read:
                _, earlier, pass_number = _rows_read[key]
                if pass_number == graph_mode.pass_number:
                    rows |= earlier
                elif owner.grad is not None:
                    # The model's own `zero_grad` may have cleared what those rows gave.
                    rows |= earlier & owner.grad.any()
            _rows_read[key] = reference, rows, graph_mode.pass_number
        return (grad,)

    return record(weight.detach(), "EmbeddingBackward0", (weight,), rule)


@one_op()
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` that `input` names. With `sparse` the gradient is still dense."""
    if weight.ndim != 2:
        raise RuntimeError("'weight' must be 2-D")
    if max_norm is not None:
        _limit_norms(input, weight, max_norm, norm_type)
    if sparse:
        weight = _noting_rows(input, weight)
    if scale_grad_by_freq:
        counts = _use_counts(input, weight).clamp(min=1)
        weight = record(
            weight.detach(), "EmbeddingBackward0", (weight,), lambda grad, needs: (grad / counts,)
        )
    return neural.embedding(weight, input, _padding_row(padding_idx, weight.shape[0]))


def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The sum, mean or maximum of each bag of embeddings."""
    if mode not in ("sum", "mean", "max"):
        raise ValueError("mode has to be one of sum, mean or max")
    if per_sample_weights is not None:
        if mode != "sum":
            raise NotImplementedError(
                "embedding_bag: per_sample_weights is only supported for mode='sum'"
            )
        if per_sample_weights.shape != input.shape:
            raise ValueError(
                "embedding_bag: per_sample_weights must have the same shape as the input"
            )
    ids = input.reshape(-1)
    bag_count, bags = _bag_of_each_id(input, offsets, include_last_offset)
    settings = padding_idx, max_norm, norm_type, scale_grad_by_freq, sparse
    rows = widened(embedding(ids, weight, *settings))
    if padding_idx is not None:
        bags = bags.masked_fill(ids == _padding_row(padding_idx, weight.shape[0]), bag_count)
    # One more bag collects padding, and whatever follows the last offset.
    totals = rows.new_zeros((bag_count + 1, weight.shape[1]))
    if mode == "max":
        return _bag_maxima(rows, bags, totals)[:bag_count].to(weight.dtype)
    if per_sample_weights is not None:
        rows = rows * per_sample_weights.reshape(-1, 1)
    result = totals.index_add(0, bags, rows)
    if mode == "mean":
        result = result / _use_counts(bags, totals).clamp(min=1)
    return result[:bag_count].to(weight.dtype)


def _bag_of_each_id(
    input: Tensor, offsets: Tensor | None, include_last_offset: bool
) -> tuple[int, Tensor]:
    total = input.numel()
    if input.ndim == 2:
        if offsets is not None:
            raise ValueError("if input is 2D, then offsets has to be None")
        return input.shape[0], torch.arange(total, device=input.device) // max(input.shape[1], 1)
    if input.ndim != 1:
        raise ValueError(
            f"input has to be 1D or 2D Tensor, but got Tensor of dimension {input.ndim}"
        )
    if offsets is None or offsets.ndim != 1:
        raise ValueError("offsets has to be a 1D Tensor when the input is 1D")
    starts = offsets.new_zeros(total + 1).index_add(0, offsets, torch.ones_like(offsets))
    return offsets.shape[0] - include_last_offset, starts.cumsum(0)[:total] - 1


def _bag_maxima(rows: Tensor, bags: Tensor, zeros: Tensor) -> Tensor:
    """Each bag's maximum, gathered from its first occurrence so that only that gets a gradient."""
    count = rows.shape[0]
    index = bags.unsqueeze(1).expand(rows.shape)
    with torch.no_grad():
        maxima = torch._scatter_extreme(zeros - math.inf, 0, index, rows, "amax")
        positions = torch.arange(count, dtype=torch.int32, device=rows.device).unsqueeze(1)
        candidates = torch.where(rows < maxima.gather(0, index), count, positions)
        nowhere = torch.full(zeros.shape, count, dtype=torch.int32, device=rows.device)
        first = torch._scatter_extreme(nowhere, 0, index, candidates, "amin")
    return torch.cat([rows, zeros[:1]]).gather(0, first)


@one_op()
def one_hot(input: Tensor, num_classes: int = -1) -> Tensor:
    """int64 codes with a one at each class, in a new last dimension."""
    if input.dtype not in (torch.int64, torch.int32):
        raise RuntimeError("one_hot is only applicable to index tensor of type LongTensor.")
    if num_classes == -1:
        if input.numel() == 0:
            raise RuntimeError("Can not infer total number of classes from empty tensor.")
        num_classes = int(input.max()) + 1
    codes = torch.zeros((*input.shape, num_classes), dtype=torch.int64, device=input.device)
    try:
        return codes.scatter(-1, input.unsqueeze(-1), 1)
    except RuntimeError:
        # On the GPU, scatter reports a bad class at the next read instead.
        if input.is_cpu and (input < 0).any():
            raise RuntimeError("Class values must be non-negative.") from None
        if input.is_cpu and (input >= num_classes).any():
            raise RuntimeError("Class values must be smaller than num_classes.") from None
        raise
