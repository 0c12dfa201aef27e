"""Fusion and the plan cache must not change a result. Programs run twice, with other scalars."""

import numpy as np
import pytest

import tablab.torch
import torch
from support.random_programs import generate, run


def assert_same_as_pytorch(source, salt, seen):
    expected = run(torch, source, "cpu", salt)["seen"]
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
        scope = f"dict(torch=__import__('torch'), device='cuda', salt={salt})"
        seen = kernel.value(f"scope = {scope}; exec({source!r}, scope); scope['seen']")
        assert_same_as_pytorch(source, salt, seen)
