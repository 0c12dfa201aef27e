"""One recurrent layer in one direction, step by step in tensor ops.

Sequences are packed: `sizes[t]` rows for each step t in turn, the longest sequence first.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

import tablab.torch as torch
from tablab.torch._tensor import Tensor
from tablab.torch.nn import functional as F

# (hidden,) or, for an LSTM, (hidden, cell); each is (batch, width).
State: TypeAlias = tuple[Tensor, ...]

GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}


def step(mode: str, driven: Tensor, state: State, weight: Tensor, bias: Tensor | None) -> State:
    """`driven` is the input's share of the gates, already projected."""
    recurrent = F.linear(state[0], weight, bias)
    if mode == "LSTM":
        admit, keep, candidate, show = (driven + recurrent).chunk(4, 1)
        cell = keep.sigmoid() * state[1] + admit.sigmoid() * candidate.tanh()
        return show.sigmoid() * cell.tanh(), cell
    if mode == "GRU":
        x_reset, x_update, x_new = driven.chunk(3, 1)
        h_reset, h_update, h_new = recurrent.chunk(3, 1)
        candidate = (x_new + (x_reset + h_reset).sigmoid() * h_new).tanh()
        return (candidate + (x_update + h_update).sigmoid() * (state[0] - candidate),)
    total = driven + recurrent
    return (total.tanh() if mode == "RNN_TANH" else total.relu(),)


def sweep(
    mode: str,
    sizes: Sequence[int],
    reverse: bool,
    driven: Tensor,
    state: State,
    weight: Tensor,
    bias: Tensor | None,
    projection: Tensor | None = None,
) -> tuple[Tensor, State]:
    """The hidden state at every row, and each sequence's last state."""
    if bias is not None and mode != "GRU":
        # One sum here saves a bias gradient at every step.
        driven, bias = driven + bias, None
    order = -1 if reverse else 1
    outputs = []
    for rows in driven.split(sizes)[::order]:
        count = len(rows)
        all_active = count == len(state[0])
        active = state if all_active else tuple(part[:count] for part in state)
        active = step(mode, rows, active, weight, bias)
        if projection is not None:
            active = (F.linear(active[0], projection), active[1])
        outputs.append(active[0])
        if not all_active:
            active = tuple(
                torch.cat([new, old[count:]]) for new, old in zip(active, state, strict=True)
            )
        state = active
    return torch.cat(outputs[::order]), state
