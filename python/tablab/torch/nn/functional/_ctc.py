"""The loss for sequences whose alignment with their labels is unknown."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import NoReturn

import tablab.torch as torch
from tablab._engine import alignments
from tablab._engine.alignments import IMPOSSIBLE
from tablab.torch._graph import record
from tablab.torch._tensor import Tensor, widened, wrap
from tablab.torch.nn.functional._reduction import reduced

_Lengths = Tensor | Sequence[int] | int


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: _Lengths,
    target_lengths: _Lengths,
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """Connectionist temporal classification: the likelihood summed over all alignments."""
    batched = log_probs.ndim == 3
    log_probs = log_probs if batched else log_probs.unsqueeze(1)
    steps, batch, classes = log_probs.shape
    frames, sizes = (
        torch.as_tensor(n).reshape(-1).tolist() for n in (input_lengths, target_lengths)
    )
    if len(frames) != batch or len(sizes) != batch:
        raise RuntimeError("input_lengths and target_lengths must be of size batch_size")
    if not 0 <= min(frames) <= max(frames) <= steps:
        raise RuntimeError(f"Expected input_lengths to be between 0 and {steps}, but got {frames}")
    if not 0 <= blank < classes:
        raise RuntimeError("blank must be in label range")
    starts = _target_starts(targets, sizes)
    table = torch.tensor([frames, sizes, starts], dtype=torch.int64, device=log_probs.device)
    labels = _state_labels(targets.to(log_probs.device), table, max(sizes), blank)
    losses = _losses(widened(log_probs), labels, table)
    losses = losses.masked_fill(losses > -IMPOSSIBLE / 2, 0 if zero_infinity else math.inf)
    if reduction == "mean":
        return (losses / table[1].clamp(min=1)).mean().to(log_probs.dtype)
    return reduced(losses if batched else losses.squeeze(0), reduction).to(log_probs.dtype)


def _target_starts(targets: Tensor, sizes: list[int]) -> list[int]:
    """Where each sample's labels start among the flattened targets."""
    if targets.ndim == 1 and len(sizes) > 1:
        if min(sizes) < 0 or sum(sizes) != len(targets):
            raise RuntimeError(f"Expected targets of {sizes} labels, but they have {len(targets)}")
        return list(accumulate(sizes[:-1], initial=0))
    length = targets.shape[-1]
    if targets.numel() != len(sizes) * length or not 0 <= min(sizes) <= max(sizes) <= length:
        raise RuntimeError(
            f"Expected targets of {sizes} labels, but they have the shape {list(targets.shape)}"
        )
    return [sample * length for sample in range(len(sizes))]


def _state_labels(targets: Tensor, table: Tensor, longest: int, blank: int) -> Tensor:
    """Each target with blanks around and between its labels, padded with blanks."""
    labels = table.new_full((table.shape[1], 2 * longest + 1), blank)
    if longest:
        places = torch.arange(longest, device=table.device)
        is_padding = places >= table[1, :, None]
        given = targets.flatten()[(places + table[2, :, None]).masked_fill(is_padding, 0)]
        labels[:, 1::2] = given.long().masked_fill(is_padding, blank)
    return labels


def _losses(log_probs: Tensor, labels: Tensor, table: Tensor) -> Tensor:
    emissions = log_probs.detach().gather(2, labels.expand(len(log_probs), -1, -1)).contiguous()
    directions = 2 if log_probs.requires_grad and torch.is_grad_enabled() else 1
    results = alignments.walk(emissions._array, labels._array, table._array, directions)
    likelihoods, arrivals = map(wrap, results)
    saved = log_probs, labels, table, emissions, arrivals
    return record(-likelihoods, "CtcLossBackward0", (log_probs,), _rule, saved)


def _rule(
    grad: Tensor,
    needs: Sequence[bool],
    log_probs: Tensor,
    labels: Tensor,
    table: Tensor,
    emissions: Tensor,
    arrivals: Tensor,
) -> tuple[Tensor]:
    frames, states = (torch.arange(n, device=grad.device) for n in emissions.shape[::2])
    weights = (arrivals[0] + arrivals[1] + emissions).clamp(min=IMPOSSIBLE)
    visits = weights.masked_fill(states > 2 * table[1, :, None], -math.inf).softmax(2)
    # PyTorch's gradient also holds the softmax term, which log_softmax's backward pass cancels.
    slopes = log_probs.detach().exp().scatter_add(2, labels.expand(visits.shape), -visits)
    slopes = slopes.masked_fill((frames[:, None] >= table[0]).unsqueeze(2), 0)
    return (grad[:, None] * record(slopes, "CtcLossBackwardBackward0", (log_probs,), _refuse),)


def _refuse(grad: Tensor, needs: Sequence[bool]) -> NoReturn:
    raise RuntimeError("derivative for aten::_ctc_loss_backward is not implemented")
