"""Checks of values raise at once on the CPU, and by the next read on the GPU."""

import pytest

import tablab.torch as ours
from tablab import gpu
from tablab.torch._assertions import raise_if


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_failed_check_raises_its_own_error_with_the_number(device):
    values = ours.tensor([0, 0, -(2**40), 0, 0], device=device)
    with pytest.raises(ValueError, match=f"bad entry {-(2**40)}"):
        raise_if(values > 5, "never")
        raise_if(values != 0, "bad entry {}", ValueError, values)
        ours.ones(1, device=device).item()
    assert ours.ones(1, device=device).item() == 1


def test_a_check_adds_neither_a_kernel_nor_a_read():
    x = ours.tensor([1.0, 4.0, 9.0], device="cuda")
    gpu.synchronize()
    before = gpu.stats()
    roots = ours.where(raise_if(x < 0, "negative"), 0.0, x.sqrt())
    assert roots.tolist() == pytest.approx([1, 2, 3])
    after = gpu.stats()
    assert (after.dispatches - before.dispatches, after.readbacks - before.readbacks) == (1, 1)


def test_what_follows_from_a_failed_check_raises_again():
    x = ours.tensor([[1.0, -4.0], [9.0, 1.0]], device="cuda")
    guarded = ours.where(raise_if((x < 0).any(1, keepdim=True), "negative"), 0.0, x)
    for _ in range(2):
        with pytest.raises(RuntimeError, match="negative"):
            guarded.tolist()
