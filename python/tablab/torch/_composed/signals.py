"""The short-time Fourier transform and its windows."""

from __future__ import annotations

from typing import Any

import tablab.torch as torch
from tablab.torch._assertions import raise_if
from tablab.torch._registry import op
from tablab.torch._tensor import Tensor


def _window(kind: str, length: int, periodic: bool, **options: Any) -> Tensor:
    window: Tensor = getattr(torch.signal.windows, kind)(length, sym=not periodic, **options)
    return window


@op(method=False)
def hann_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A raised cosine that falls to 0 at its ends."""
    return _window("hann", window_length, periodic, **options)


@op(method=False)
def bartlett_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A triangle that falls to 0 at its ends."""
    return _window("bartlett", window_length, periodic, **options)


@op(method=False)
def blackman_window(window_length: int, periodic: bool = True, **options: Any) -> Tensor:
    """A window of three cosine terms, with low side lobes."""
    return _window("blackman", window_length, periodic, **options)


@op(method=False)
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    **options: Any,
) -> Tensor:
    """A raised cosine that stays above 0 at its ends."""
    return _window("general_cosine", window_length, periodic, a=(alpha, beta), **options)


@op(method=False)
def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, **options: Any
) -> Tensor:
    """A window whose `beta` trades the main lobe's width for lower side lobes."""
    return _window("kaiser", window_length, periodic, beta=beta, **options)


def _framing(
    input: Tensor, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None
) -> tuple[int, Tensor]:
    """The hop, and the window centred in a frame."""
    hop = n_fft // 4 if hop_length is None else hop_length
    width = n_fft if win_length is None else win_length
    if hop <= 0 or not 0 < width <= n_fft:
        raise RuntimeError("expected hop_length > 0 and 0 < win_length <= n_fft")
    window = input.real.new_ones(width) if window is None else window
    if window.shape != (width,):
        raise RuntimeError(f"expected a 1D window tensor of size equal to win_length={width}")
    if width == n_fft:
        return hop, window
    before = (n_fft - width) // 2
    return hop, torch.constant_pad_nd(window, (before, n_fft - width - before))


@op()
def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The Fourier transform of each of a signal's overlapping frames."""
    if input.ndim not in (1, 2):
        raise RuntimeError("stft: expected a 1D or 2D tensor")
    hop, window = _framing(input, n_fft, hop_length, win_length, window)
    is_complex = input.is_complex() or window.is_complex()
    if return_complex is None and not is_complex:
        raise RuntimeError("stft requires the return_complex parameter be given for real inputs")
    if center and align_to_window is not None:
        raise RuntimeError("stft align_to_window should only be set when center = false.")
    if align_to_window:
        input = torch.constant_pad_nd(input, [(n_fft - (win_length or n_fft)) // 2] * 2)
    if center:
        input = torch.nn.functional.pad(input[None], (n_fft // 2, n_fft // 2), pad_mode).squeeze(0)
    transform = (
        torch.fft.rfft if (not is_complex if onesided is None else onesided) else torch.fft.fft
    )
    frames = input.unfold(-1, n_fft, hop) * window
    spectrum: Tensor = transform(frames, norm="ortho" if normalized else None).mT
    return torch.view_as_real(spectrum) if return_complex is False else spectrum


@op()
def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` this is."""
    if not input.is_complex() or input.ndim not in (2, 3):
        raise RuntimeError("istft requires a complex 2D or 3D input, as stft returns")
    hop, window = _framing(input, n_fft, hop_length, win_length, window)
    onesided = input.shape[-2] != n_fft if onesided is None else onesided
    if input.shape[-2] != (n_fft // 2 + 1 if onesided else n_fft) or (onesided and return_complex):
        raise RuntimeError(f"istft: {input.shape[-2]} frequencies do not fit the other arguments")
    if window.is_complex() and not return_complex:
        raise RuntimeError("Complex windows are incompatible with return_complex=False")
    transform = torch.fft.ifft if return_complex else torch.fft.irfft
    frames = transform(input.mT, n_fft, norm="ortho" if normalized else None) * window
    total = n_fft + hop * (frames.shape[-2] - 1)
    slots = torch.arange(total, device=input.device).unfold(0, n_fft, hop).flatten()

    def overlap_add(pieces: Tensor) -> Tensor:
        start = n_fft // 2 if center else 0
        whole = pieces.new_zeros((*pieces.shape[:-2], total))
        stop = total - start if length is None else start + length
        return whole.index_add(-1, slots, pieces.flatten(-2))[..., start:stop]

    envelope = overlap_add(window.square().expand(frames.shape[-2:]))
    problem = "istft: the windows do not overlap enough to invert the transform"
    has_gap = raise_if(envelope.abs() < 1e-11, problem)
    signal = overlap_add(frames) / envelope.masked_fill(has_gap, 1)
    return torch.constant_pad_nd(signal, (0, (length or signal.shape[-1]) - signal.shape[-1]))
