"""Faults that op_db's samples are too small or too regular to show."""

import pytest

from conformance.programs import assert_same


def a_mask_stored_by_a_reduction_kernel(torch, data):
    mask = data(6, 4096) > 0
    return mask.sum(1), mask


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize("program", [a_mask_stored_by_a_reduction_kernel])
def test_as_pytorch(program, place):
    assert_same(program, place)
