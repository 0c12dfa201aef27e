"""Fusion and the plan cache must not change a result. Programs run twice, with other scalars."""

import numpy as np
import pytest

import tablab.torch
import torch
from support.random_programs import generate, run


def assert_same_as_pytorch(source, salt, seen, grow=1):
    expected = run(torch, source, "cpu", salt, grow)["seen"]
    assert len(seen) == len(expected) > 2
    for ours, theirs in zip(seen, expected, strict=True):
        scale = np.abs(theirs).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5 * scale, err_msg=source)


@pytest.mark.parametrize(
    ("where", "seed"), [*(("cpu", n) for n in range(150)), *(("cuda", n) for n in range(50))]
)
def test_natively(where, seed):
    source = generate(seed)
    for salt in (0, 1):
        assert_same_as_pytorch(source, salt, run(tablab.torch, source, where, salt)["seen"])


def test_changing_sizes_natively(device):
    """Odd factors keep a size's alignment, so that the kernels of one size serve the next."""
    tried = 0
    for seed in range(12):
        source = generate(seed)
        for grow in (1, 3, 5):
            try:
                run(torch, source, "cpu", grow=grow)
            except (RuntimeError, IndexError):
                break
            assert_same_as_pytorch(
                source, 0, run(tablab.torch, source, "cuda", 0, grow)["seen"], grow
            )
            tried += grow > 1
    assert tried >= 8


@pytest.mark.filterwarnings("ignore:Casting complex values to real")
@pytest.mark.parametrize(
    ("where", "seed"), [*(("cpu", n) for n in range(100)), *(("cuda", n) for n in range(20))]
)
def test_complex_numbers_natively(where, seed):
    source = generate(seed, is_complex=True)
    for salt in (0, 1):
        assert_same_as_pytorch(source, salt, run(tablab.torch, source, where, salt)["seen"])


@pytest.mark.parametrize("seed", range(1000, 1007))
def test_in_the_browser(kernel, seed):
    source = generate(seed, is_complex=seed >= 1005)
    for salt in (0, 1):
        scope = f"dict(torch=__import__('torch'), device='cuda', salt={salt}, grow=1)"
        seen = kernel.value(f"scope = {scope}; exec({source!r}, scope); scope['seen']")
        assert_same_as_pytorch(source, salt, seen)
