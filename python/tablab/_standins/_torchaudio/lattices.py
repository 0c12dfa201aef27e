"""Paths through the lattice of frames and labels: CTC's best one, and the transducer's sum.

Each step needs the one before, so NumPy walks the lattice. Whatever has the size of the vocabulary
stays on its device.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab.torch._tensor import Tensor

_Doubles = NDArray[np.float64]


def _require(condition: object, message: str) -> None:
    if not condition:
        raise RuntimeError(message)


def forced_align(
    log_probs: Tensor, targets: Tensor, input_lengths: Tensor, target_lengths: Tensor, blank: int
) -> tuple[Tensor, Tensor]:
    _require(log_probs.dim() == 3, "log_probs must be 3-D (batch_size, input length, num classes)")
    _require(targets.dim() == 2, "targets must be 2-D (batch_size, target length,)")
    _require(len(log_probs) == len(targets) == 1, "forced_align takes a batch of size 1")
    _require(not targets.is_floating_point(), "targets must be int32 or int64")
    _require(0 <= blank < log_probs.size(2), "blank must be within [0, num classes)")
    _require(input_lengths.tolist() == [log_probs.size(1)], "input length mismatch")
    _require(target_lengths.tolist() == [targets.size(1)], "target length mismatch")
    labels, frames = targets[0].cpu().numpy(), log_probs.size(1)
    repeats = labels[1:] == labels[:-1]
    _require(
        frames >= len(labels) + repeats.sum(),
        f"targets length is too long for CTC. Found log_probs length: {frames}, "
        f"targets length: {len(labels)}, and number of repeats: {repeats.sum()}",
    )
    states = np.full(2 * len(labels) + 1, blank, np.int64)
    states[1::2] = labels
    chosen = log_probs[0].detach().index_select(1, torch.from_numpy(states).to(log_probs.device))
    scores = chosen.cpu().double().numpy()
    # A state is reached from itself, from the one before, or over a blank between unlike labels.
    ways = np.full((3, len(states)), -np.inf)
    skipping = 2 * np.flatnonzero(~repeats) + 3
    best = np.where(np.arange(len(states)) < 2, scores[0], -np.inf)
    steps = np.zeros(scores.shape, np.int8)
    for frame in range(1, frames):
        ways[0], ways[1, 1:], ways[2, skipping] = best, best[:-1], best[skipping - 2]
        steps[frame], best = ways.argmax(0), ways.max(0) + scores[frame]
    state = len(states) - (1 if best[-1] > best[-2] else 2)
    path = np.empty((1, frames), np.int64)
    for frame in reversed(range(frames)):
        path[0, frame] = states[state]
        state -= int(steps[frame, state])
    return torch.from_numpy(path).to(log_probs.device, targets.dtype), log_probs


def _arrivals(down: _Doubles, across: _Doubles) -> _Doubles:
    """The log of the summed paths from the first corner, given each step's log probability."""
    frames, places = across.shape[0], down.shape[1]
    # With a border of impossible places before the first row and column.
    total = np.full((frames + 1, places + 1), -np.inf)
    down, across = np.pad(down, ((1, 0), (0, 0))), np.pad(across, ((0, 0), (1, 0)))
    total[1, 1] = 0
    for diagonal in range(1, frames + places - 1):
        t = np.arange(max(diagonal - places + 1, 0), min(diagonal + 1, frames))
        u = diagonal - t
        total[t + 1, u + 1] = np.logaddexp(
            total[t, u + 1] + down[t, u], total[t + 1, u] + across[t, u]
        )
    return total[1:, 1:]


def _expected_steps(blanks: _Doubles, labels: _Doubles, shares: _Doubles) -> float:
    """Gives the loss, and writes the chance of taking the blank and the label at each place."""
    before = _arrivals(blanks[:-1], labels)
    after = _arrivals(blanks[:-1][::-1, ::-1], labels[::-1, ::-1])[::-1, ::-1] + blanks[-1, -1]
    total = after[0, 0]
    shares[:-1, :, 0] = np.exp(before[:-1] + blanks[:-1] + after[1:] - total)
    shares[-1, -1, 0] = 1
    shares[:, :-1, 1] = np.exp(before[:, :-1] + labels + after[:, 1:] - total)
    return float(-total)


def transducer_loss(
    logits: Tensor,
    targets: Tensor,
    logit_lengths: Tensor,
    target_lengths: Tensor,
    blank: int,
    clamp: float,
    fused_log_softmax: bool,
) -> tuple[Tensor, Tensor]:
    """Each sequence's loss, and its gradient."""
    _require(logits.dim() == 4, "logits must be 4-D (batch, time, target, class)")
    _require(targets.dim() == 2, "targets must be 2-D (batch, max target length)")
    count, longest, places, classes = logits.shape
    frames, lengths = logit_lengths.tolist(), target_lengths.tolist()
    _require(count == len(targets) == len(frames) == len(lengths), "batch dimension mismatch")
    _require(0 <= blank < classes, "blank must be within [0, logits.shape[-1])")
    _require(max(frames) == longest and min(frames) > 0, "input length mismatch")
    _require(max(lengths) + 1 == places and min(lengths) >= 0, "output length mismatch")
    _require(targets.size(1) + 1 == places, "target length mismatch")
    taken = np.full((count, 1, places, 2), blank, np.int64)
    for row, labels, length in zip(taken, targets.cpu().numpy(), lengths, strict=True):
        row[0, :length, 1] = labels[:length]
    _require(((taken >= 0) & (taken < classes)).all(), "targets must be within [0, num classes)")
    index = torch.from_numpy(taken).to(logits.device).expand(-1, longest, -1, -1)
    log_probs = logits.float().log_softmax(3) if fused_log_softmax else logits.float()
    scores = log_probs.gather(3, index).cpu().double().numpy()
    shares, losses = np.zeros_like(scores), []
    with np.errstate(invalid="ignore"):
        for own, own_shares, t, u in zip(scores, shares, frames, lengths, strict=True):
            blanks, labels = own[:t, : u + 1, 0], own[:t, :u, 1]
            losses.append(_expected_steps(blanks, labels, own_shares[:t, : u + 1]))
    expected = torch.from_numpy(shares).float().to(logits.device)
    gradient = torch.zeros_like(log_probs).scatter_add_(3, index, -expected)
    if fused_log_softmax:
        visits = expected.sum(3, keepdim=True)
        # Padding may hold anything.
        gradient += (log_probs.exp() * visits).where(visits != 0, 0)
    if clamp > 0:
        gradient.clamp_(-clamp, clamp)
    return logits.new_tensor(losses), gradient.to(logits.dtype)
