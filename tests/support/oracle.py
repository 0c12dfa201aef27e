"""Running one function of a library on both real PyTorch and ours."""

import tablab.torch as ours
import torch as real
from conformance.isolation import ForbidRealTorch
from conformance.values import assert_matches, observe


def assert_same(program, seed=0, tolerance=(0, 0)):
    """`program(torch)` gives the same nest of tensors, and leaves the CPU generator the same."""
    real.manual_seed(seed)
    expected = observe(real, [program(real), real.rand(2)])
    ours.manual_seed(seed)
    with ForbidRealTorch():
        actual = observe(ours, [program(ours), ours.rand(2)])
    assert_matches(actual, expected, tolerance=tolerance)


def assert_same_on(device, program, tolerance=(0, 0)):
    """`program(torch, device)` gives on our `device` what it gives on PyTorch's CPU."""
    assert_same(lambda torch: program(torch, device if torch is ours else "cpu"), 0, tolerance)
