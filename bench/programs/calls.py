"""Single calls that lie off the usual path of training. Each builds its operands, then the call."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import torch
from bench.programs.kit import Trial, digest
from bench.programs.operations import DEVICE, synchronize

F, linalg = torch.nn.functional, torch.linalg
Call = Callable[[], Any]


def _gpu(*shape: int) -> Any:
    return torch.randn(shape).to(DEVICE)


def _definite(n: int) -> Any:
    x = torch.randn(n, n).double()
    return (x @ x.T / n + torch.eye(n)).float().to(DEVICE)


def _ids(count: int, high: int) -> Any:
    return torch.randint(high, (count,)).to(DEVICE)


def _spectrogram(n: int) -> Call:
    sound, window = _gpu(16, n * 625 // 2), torch.hann_window(400, device=DEVICE)
    return lambda: torch.stft(sound, 400, 160, window=window, return_complex=True).abs()


def _scatter(n: int, largest: bool) -> Call:
    ids, rows = _ids(400 * n, 16 * n), _gpu(400 * n, 64)
    if largest:
        spread = ids[:, None].expand(-1, 64)
        return lambda: rows.new_zeros(16 * n, 64).scatter_reduce(0, spread, rows, "amax")
    return lambda: rows.new_zeros(16 * n, 64).index_add_(0, ids, rows)


def _ctc(n: int) -> Call:
    scores = _gpu(max(n * 25 // 64, 24), 32, 30).log_softmax(-1)
    targets = torch.randint(1, 30, (32, 10)).to(DEVICE)
    lengths: list[Any] = [[len(scores)] * 32, [10] * 32]
    return partial(F.ctc_loss, scores, targets, *lengths)


def _sampled_class(n: int) -> Call:
    logits = _gpu(n // 8, 50000)
    # One class is all but certain, so that the two sides' random numbers agree.
    logits[:, 777] = 50
    return lambda: torch.multinomial(logits.softmax(-1), 1)


def _lstm(n: int) -> Call:
    layer, x = torch.nn.LSTM(256, n * 375 // 128, 2).to(DEVICE), _gpu(35, 20, 256)
    return lambda: layer(x)[0]


def _square(n: int, dtype: Any = None) -> Any:
    return torch.randn(n, n).to(dtype)


def _small(function: Callable[[Any], Any]) -> Callable[[int], Call]:
    return lambda n: partial(function, torch.randn(32, 64))


def _large(function: Callable[[Any], Any]) -> Callable[[int], Call]:
    return lambda n: partial(function, _square(2 * n))


def _few(function: Callable[[Any], Any]) -> Callable[[int], Call]:
    return lambda n: partial(function, torch.tensor([2, 0, 1, 1, 0, 2]))


# `n` is 512 at full size.
CALLS: dict[str, Callable[[int], Call]] = {
    "gpu-solve": lambda n: partial(linalg.solve, _definite(n), _gpu(n, n)),
    "gpu-cholesky": lambda n: partial(linalg.cholesky, _definite(n)),
    "gpu-qr": lambda n: partial(linalg.qr, _gpu(n, n)),
    "gpu-svd": lambda n: partial(linalg.svd, _gpu(n, n)),
    "gpu-eigh": lambda n: partial(linalg.eigh, _definite(n)),
    "gpu-batched-inv": lambda n: partial(
        linalg.inv, _gpu(8 * n, 4, 4) + 8 * torch.eye(4).to(DEVICE)
    ),
    "gpu-fft2": lambda n: partial(torch.fft.fft2, _gpu(n // 16, 32, 64, 64)),
    "gpu-stft": _spectrogram,
    "gpu-multinomial": _sampled_class,
    "gpu-sort": lambda n: _gpu(n // 8, 50000).sort,
    "gpu-cdist": lambda n: partial(torch.cdist, _gpu(8 * n, 3), _gpu(8 * n, 3)),
    "gpu-index-add": partial(_scatter, largest=False),
    "gpu-scatter-max": partial(_scatter, largest=True),
    "gpu-unique": lambda n: _ids(400 * n, 16 * n).unique,
    "gpu-grid-sample": lambda n: partial(
        F.grid_sample,
        _gpu(n // 16, 32, 64, 64),
        _gpu(n // 16, 64, 64, 2).tanh(),
        align_corners=False,
    ),
    "gpu-lstm": _lstm,
    "gpu-ctc": _ctc,
    "gpu-conv3d": lambda n: partial(
        F.conv3d, _gpu(2, 16, n * 3 // 32, 48, 48), _gpu(16, 16, 3, 3, 3), padding=1
    ),
    "gpu-median": lambda n: partial(_gpu(n // 8, 50000).median, -1),
    "gpu-beta": lambda n: torch.distributions.Beta(_gpu(n, n).abs() + 1, 2.0).sample,
    "cpu-add": _large(lambda x: x + x),
    "cpu-exp": _large(torch.exp),
    "cpu-tanh": _large(torch.tanh),
    "cpu-gelu": _large(F.gelu),
    "cpu-softmax": _large(lambda x: x.softmax(-1)),
    "cpu-layer-norm": _large(lambda x: F.layer_norm(x, x.shape[1:])),
    "cpu-sum": _large(torch.sum),
    "cpu-randn": _large(torch.randn_like),
    "cpu-dropout": _large(F.dropout),
    "cpu-max-pool": lambda n: partial(F.max_pool2d, torch.randn(n // 16, 32, 32, 32), 2),
    # The product may run on the GPU, and is finished only when it is read.
    "cpu-matmul": lambda n: partial(lambda a, b: (a @ b).numpy(), _square(n), _square(n)),
    "cpu-matmul64": lambda n: partial(torch.matmul, *[_square(n, torch.float64)] * 2),
    "cpu-numpy-matmul": lambda n: partial(np.matmul, *[_square(n).numpy()] * 2),
    "cpu-numpy-matmul64": lambda n: partial(np.matmul, *[_square(n, torch.float64).numpy()] * 2),
    "tiny-add": _small(lambda x: x + x),
    "tiny-matmul": lambda n: partial(torch.matmul, torch.randn(32, 64), _square(64)),
    "tiny-row": _small(lambda x: x[3]),
    "tiny-item": _few(lambda ids: ids[1].item()),
    "tiny-take": lambda n: partial(
        torch.randn(32, 64).__getitem__, torch.tensor([2, 0, 1, 1, 0, 2])
    ),
    "tiny-tensor": lambda n: partial(torch.tensor, [1.0, 2.0]),
    "tiny-randint": lambda n: partial(torch.randint, 3, (6,)),
    "tiny-cat": _few(lambda ids: torch.cat([ids, ids])),
    "tiny-stack": _few(lambda ids: torch.stack([ids] * 32)),
    "tiny-unique": _few(torch.unique),
    "tiny-sort": _few(torch.sort),
    "tiny-mean": _small(torch.mean),
    "tiny-softmax": _small(lambda x: x.softmax(-1)),
    "tiny-cross-entropy": lambda n: partial(
        F.cross_entropy, torch.randn(32, 64), torch.zeros(32, dtype=torch.long)
    ),
}
# Where a result is free in its signs or is random, what is checked of it.
_CHECKED: dict[str, Callable[[Any], Any]] = {
    "gpu-qr": lambda parts: parts.Q @ parts.R,
    "gpu-svd": lambda parts: parts.U * parts.S @ parts.Vh,
    "gpu-eigh": lambda parts: parts.eigenvectors * parts.eigenvalues @ parts.eigenvectors.T,
    "gpu-fft2": lambda spectrum: spectrum.real + 2 * spectrum.imag,
    "gpu-beta": lambda samples: torch.stack([samples.mean(), samples.std()]),
}


def call(kind: str, n: int) -> Trial:
    torch.set_num_threads(1)
    torch.manual_seed(0)

    def result(output: Any) -> list[float]:
        if kind in _CHECKED:
            output = _CHECKED[kind](output)
        output = output[0] if isinstance(output, tuple) else output
        return digest(output.detach().cpu().numpy() if torch.is_tensor(output) else output)

    return Trial(CALLS[kind](n), synchronize if kind.startswith("gpu") else lambda: None, result)
