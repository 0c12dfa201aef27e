"""Runs one function, written against `torch`, on real PyTorch and on ours."""

import warnings

import numpy as np

import tablab.torch
import torch as real_torch
from conformance import values
from conformance.isolation import ForbidRealTorch


def assert_same(program, device, tolerance=(0, 0)):
    """`program(torch, data)` returns a nest of results; `data(*shape)` gives seeded tensors."""

    def run(torch, device):
        generator = np.random.default_rng(0)

        def data(*shape, dtype="float32", requires_grad=False):
            array = np.array(generator.normal(size=shape), dtype)
            return torch.from_numpy(array).to(device).requires_grad_(requires_grad)

        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return values.observe(torch, program(torch, data))

    expected = run(real_torch, "cpu")
    assert expected, "the program returned nothing to compare"
    with ForbidRealTorch():
        actual = run(tablab.torch, device)
    values.assert_matches(actual, expected, tolerance=tolerance)
