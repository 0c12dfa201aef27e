"""Faults that op_db's samples are too small or too regular to show."""

import pytest

from conformance.programs import assert_same


def a_mask_stored_by_a_reduction_kernel(torch, data):
    mask = data(6, 4096) > 0
    return mask.sum(1), mask


def numpy_spellings(torch, data):
    x = data(3, 4)
    return x.var(axis=0), torch.std(x, axis=1, keepdims=True), torch.linalg.norm(x, axis=1)


def results_that_can_be_changed_and_viewed(torch, data):
    x = data(3, 4, requires_grad=True)
    y = torch.logaddexp(x, x * 2).add_(1) + x.lgamma().mul_(2) + torch.gradient(x)[0].view(-1).sum()
    return y, torch.autograd.grad(y.sum(), x)


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "program",
    [a_mask_stored_by_a_reduction_kernel, numpy_spellings, results_that_can_be_changed_and_viewed],
)
def test_as_pytorch(program, place):
    assert_same(program, place)
