"""Recursive filters. They run on the CPU in float64, which poles near the unit circle need."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

import tablab.torch as torch
from tablab.torch._tensor import Tensor

_Doubles = NDArray[np.float64]


def _run(series: _Doubles, feedback: _Doubles) -> None:
    """In place, along the first axis of (order + steps, channels, rows)."""
    order = feedback.shape[1]
    for step in range(len(series) - order):
        series[step + order] -= np.einsum("kcr,ck->cr", series[step : step + order], feedback)


def _in_blocks(signal: _Doubles, feedback: _Doubles, length: int) -> _Doubles:
    """All blocks are filtered side by side from rest, and then get what the one before left."""
    count, channels, samples = signal.shape
    order, blocks = feedback.shape[1], -(-samples // length)
    padded = np.pad(signal, ((0, 0), (0, 0), (0, blocks * length - samples)))
    series = np.zeros((order + length, channels, blocks * count + order))
    cut = padded.reshape(count, channels, blocks, length).transpose(3, 1, 2, 0)
    series[order:, :, :-order] = cut.reshape(length, channels, -1)
    # The last rows have no input, and find the response to each of the earlier outputs.
    series[:order, :, -order:] = np.eye(order)[:, None]
    _run(series, feedback)
    outputs = series[order:, :, :-order].reshape(length, channels, blocks, count)
    responses = series[order:, :, -order:]
    for block in range(1, blocks):
        outputs[:, :, block] += np.einsum("lck,kcn->lcn", responses, outputs[-order:, :, block - 1])
    return outputs.transpose(3, 1, 2, 0).reshape(count, channels, -1)[..., :samples]


def _holds(signal: _Doubles, feedback: _Doubles, output: _Doubles, eps: float) -> bool:
    """Whether the recurrence holds to rounding."""
    error = output - signal
    for lag, weights in enumerate(feedback.T[::-1], 1):
        error[..., lag:] += output[..., :-lag] * weights[:, None]
    size = np.abs(output).max(-1, keepdims=True) * (1 + np.abs(feedback).sum(1, keepdims=True))
    return bool((np.abs(error) <= eps * size).all())


def _filtered(signal: Tensor, feedback: _Doubles) -> Tensor:
    """`feedback` (channels, order) weighs the earlier outputs, the oldest first."""
    if not signal.numel() or not feedback.size:
        return signal
    values = signal.detach().cpu().double().numpy()
    samples = values.shape[2]
    length = max(math.isqrt(samples), feedback.shape[1])
    eps = 1e-14 if signal.dtype is torch.float64 else 1e-11
    with np.errstate(all="ignore"):
        output = _in_blocks(values, feedback, length)
        # A sharp filter of high order loses its digits between blocks.
        if not _holds(values, feedback, output, eps):
            output = _in_blocks(values, feedback, samples)
    return torch.from_numpy(output).to(signal.dtype).to(signal.device)


def feed_back(signal: Tensor, flipped_coefficients: Tensor, padded_output: Tensor) -> None:
    feedback = flipped_coefficients.detach().cpu().double().numpy()[:, :-1]
    padded_output[..., feedback.shape[1] :] = _filtered(signal, feedback)


def overdrive(
    waveform: Tensor, shaped: Tensor, last_in: Tensor, last_out: Tensor, output: Tensor
) -> None:
    """Blocks the offset that shaping leaves. torchaudio starts `last_in` and `last_out` at zero."""
    changes = shaped.diff(prepend=last_in[:, None])[:, None]
    output.copy_(waveform.detach() * 0.5 + _filtered(changes, np.array([[-0.995]]))[:, 0] * 0.75)
