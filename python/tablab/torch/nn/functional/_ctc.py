"""The loss for sequences whose alignment with their labels is unknown."""

from __future__ import annotations

import math
from typing import Any

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn.functional._reduction import reduced

# Stands for log(0) in the alignment sums, where -inf would make gradients NaN.
_IMPOSSIBLE = -1e30


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Any,
    target_lengths: Any,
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
    device = log_probs.device
    states = _ctc_states(targets.to(device).long(), sizes, blank)
    active = torch.arange(steps, device=device).unsqueeze(1) < torch.tensor(frames, device=device)
    lengths = torch.tensor(sizes, device=device)
    losses = -_ctc_likelihood(log_probs, states, active[: max(frames)], lengths)
    # PyTorch's gradient also holds the softmax term, which log_softmax's backward pass cancels.
    mass = torch.where(active.unsqueeze(2), log_probs, -math.inf).exp().sum((0, 2))
    losses = losses + (mass - mass.detach())
    losses = losses.masked_fill(losses > -_IMPOSSIBLE / 2, 0 if zero_infinity else math.inf)
    if reduction == "mean":
        return (losses / lengths.clamp(min=1)).mean()
    return reduced(losses if batched else losses.squeeze(0), reduction)


def _ctc_states(targets: Tensor, sizes: list[int], blank: int) -> Tensor:
    """Each target with blanks around and between its labels, padded with blanks."""
    if targets.ndim == 1 and len(sizes) > 1:
        rows = list(targets.split(sizes))
    else:
        rows = list(targets.reshape(len(sizes), targets.shape[-1]).unbind(0))
    states = targets.new_full((len(sizes), 2 * max(sizes) + 1), blank)
    for sample, (row, size) in enumerate(zip(rows, sizes, strict=True)):
        if not 0 <= size <= row.shape[0]:
            raise RuntimeError(
                f"Expected a target of length {size}, but it has {row.shape[0]} labels"
            )
        states[sample, 1 : 2 * size : 2] = row[:size]
    return states


def _ctc_likelihood(log_probs: Tensor, states: Tensor, active: Tensor, lengths: Tensor) -> Tensor:
    count = states.shape[1]
    emissions = log_probs.gather(2, states.expand(log_probs.shape[0], -1, -1)).clamp(
        min=_IMPOSSIBLE
    )
    # A path may skip the blank between two different labels.
    two_back = torch.cat([states[:, :2], states], 1)[:, :count]
    cannot_skip = states == two_back
    border = log_probs.new_full((states.shape[0], 2), _IMPOSSIBLE)
    paths = log_probs.new_full(states.shape, _IMPOSSIBLE)
    paths[:, 0] = 0
    removed = log_probs.new_zeros((states.shape[0], 1))
    for emission, running in zip(emissions.unbind(0), active.unbind(0), strict=False):
        shifted = torch.cat([border, paths], 1)
        skipping = shifted[:, :count].masked_fill(cannot_skip, _IMPOSSIBLE)
        arrived = torch.stack([paths, shifted[:, 1:-1], skipping]).logsumexp(0) + emission
        paths = torch.where(running.unsqueeze(1), arrived, paths)
        # Keeping the best path at zero keeps the precision of the others.
        best = paths.detach().amax(1, keepdim=True)
        paths, removed = paths - best, removed + best
    last_two = torch.stack([2 * lengths + 1, 2 * lengths + 2], 1)
    return torch.cat([border, paths], 1).gather(1, last_two).logsumexp(1) + removed.squeeze(1)
