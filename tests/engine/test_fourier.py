"""Each way of computing a transform, against NumPy in double precision and PyTorch's gradients."""

import numpy as np
import pytest

import tablab.numpy as xp
import tablab.torch
import torch
from tablab import gpu
from tablab._engine import fourier_passes, memo

RANDOM = np.random.default_rng(0)
# One stage, several, odd radices, several passes, and large primes alone and as factors.
LENGTHS = [1, 2, 4, 6, 15, 64, 77, 400, 1024, 2048, 4096, 3 * 2**13, 97, 2 * 101, 4099]


def signal(*shape, dtype=np.complex64):
    values = RANDOM.normal(size=shape) + 1j * RANDOM.normal(size=shape)
    return (values if dtype is np.complex64 else values.real).astype(dtype)


def assert_transform(name, values, view=lambda x: x, **options):
    before = gpu.stats().fallbacks
    found = getattr(xp.fft, name)(view(xp.asarray(values)), **options).get()
    wide = view(values).astype(np.result_type(values, np.float64))
    expected = getattr(np.fft, name)(wide, **options)
    assert gpu.stats().fallbacks == before
    assert (found.shape, found.dtype.kind) == (expected.shape, expected.dtype.kind)
    assert np.linalg.norm(found - expected) <= 5e-7 * np.linalg.norm(expected), name


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("axis", [1, 2])
def test_any_length_is_within_a_few_roundings(device, length, axis):
    shape = (2, length, 3) if axis == 1 else (2, 3, length)
    for name in ("fft", "ifft"):
        assert_transform(name, signal(*shape), axis=axis)
    for name in ("rfft", "ihfft"):
        assert_transform(name, signal(*shape, dtype=np.float32), axis=axis)
    for name in ("irfft", "hfft"):
        assert_transform(name, signal(*shape), n=length, axis=axis)


def test_the_workgroups_of_a_real_gpu(device, monkeypatch):
    monkeypatch.setattr(fourier_passes, "_MOST_POINTS_IN_SOFTWARE", 2048)
    memo.forget_all()
    try:
        for shape in ((70, 2), (3, 2048), (1024, 3), (2**19,)):
            assert_transform("fftn", signal(*shape))
        assert_transform("irfft", signal(3, 2049))
    finally:
        memo.forget_all()


@pytest.mark.parametrize(
    "view",
    [lambda x: x[::-1, ::-1, ::-1], lambda x: x[1:, :8, 2:], lambda x: x.T, lambda x: x[:, ::2, 1]],
)
def test_views_are_read_in_place_or_copied(device, view):
    assert_transform("fftn", signal(4, 12, 10), view)
    assert_transform("rfftn", signal(4, 12, 10, dtype=np.float32), view, norm="ortho")
    assert_transform("irfftn", signal(4, 12, 10), view, norm="forward")


def test_a_row_is_untouched_by_its_neighbours(device):
    rows = signal(3, 64, dtype=np.float32) * np.float32([[1e20], [1], [np.nan]])
    found = xp.fft.rfft(xp.asarray(rows)).get()[1]
    np.testing.assert_allclose(found, np.fft.rfft(rows[1]), atol=1e-5)
    assert found[0].imag == found[-1].imag == 0


def test_lengths_with_the_same_primes_share_a_shader(device):
    xp.fft.fft(xp.asarray(signal(3, 64))).get()
    before = gpu.pipelines.stats().misses
    for length in (8, 32, 256):
        xp.fft.fft(xp.asarray(signal(5, length))).get()
    assert gpu.pipelines.stats().misses == before


def fourier_layer(library, where, size):
    torch.manual_seed(0)
    x, w = torch.randn(2, 3, 8, size), torch.randn(3, 3, 2, 2, dtype=torch.cfloat)
    x, w = (library.tensor(each.numpy(), device=where, requires_grad=True) for each in (x, w))
    optimizer = library.optim.Adam([w], lr=0.1)
    for _ in range(2):
        terms = library.fft.rfft2(x)
        kept = library.zeros_like(terms)
        kept[..., :2, :2] = library.einsum("bixy,ioxy->boxy", terms[..., :2, :2], w)
        optimizer.zero_grad()
        library.fft.irfft2(kept, s=x.shape[-2:]).square().mean().backward()
        optimizer.step()
    return [each.detach().cpu().numpy() for each in (w, w.grad, x.grad)]


@pytest.mark.parametrize("size", [8, 5])
def test_a_fourier_layer_trains_on_the_gpu(device, size):
    before = gpu.stats().fallbacks
    found = fourier_layer(tablab.torch, "cuda", size)
    assert gpu.stats().fallbacks == before
    for ours, theirs in zip(found, fourier_layer(torch, "cpu", size), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("where", ["cpu", "cuda"])
def test_istft_undoes_stft_or_says_that_it_cannot(device, where):
    ours, values = tablab.torch, signal(2, 3000, dtype=np.float32)
    window = ours.hann_window(64, device=where)
    before = gpu.stats()
    terms = ours.stft(ours.tensor(values, device=where), 64, 16, window=window, return_complex=True)
    restored = ours.istft(terms, 64, 16, window=window, length=3000)
    assert (gpu.stats().readbacks, gpu.stats().fallbacks) == (before.readbacks, before.fallbacks)
    expected = torch.stft(
        torch.tensor(values), 64, 16, window=torch.hann_window(64), return_complex=True
    )
    np.testing.assert_allclose(terms.cpu().numpy(), expected, atol=1e-5)
    np.testing.assert_allclose(restored.cpu().numpy(), values, atol=2e-6)
    with pytest.raises(RuntimeError, match="overlap"):
        ours.istft(terms, 64, 64, window=window).cpu()
