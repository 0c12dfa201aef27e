"""Softmax and layer norm, on rows that fill, underfill and overflow the threads' registers."""

import pytest

import tablab.torch
import torch

FUNCTIONS = {
    "softmax": lambda library, x: x.softmax(-1),
    "log_softmax": lambda library, x: x.log_softmax(-1),
    "layer_norm": lambda library, x: library.nn.functional.layer_norm(x, x.shape[-1:]),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_rows_of_every_kind_of_length(device, name):
    for length in (1, 3, 4, 5, 17, 68, 1023, 1025, 2049, 4092, 4096, 4100, 9000):
        x = torch.randn(7, length, generator=torch.Generator().manual_seed(length)) * 3 + 5
        x[1, -1], x[2, 0], x[3, -1], x[4, :-1] = 100, torch.nan, torch.nan, -torch.inf
        x[5] -= 200
        ours = FUNCTIONS[name](tablab.torch, tablab.torch.tensor(x.numpy(), device="cuda"))
        expected = FUNCTIONS[name](torch, x.double()).float()
        tolerance = {"rtol": 2e-5, "atol": 1e-9 if name == "softmax" else 1e-4}
        torch.testing.assert_close(
            torch.tensor(ours.tolist()), expected, equal_nan=True, **tolerance
        )
