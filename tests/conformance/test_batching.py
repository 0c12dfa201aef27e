"""vmap and forward mode on op_db's samples and on random programs, against real PyTorch."""

import random

import numpy as np
import pytest

import tablab.torch as ours
import torch
from conformance import op_db, record, transformed
from support.random_programs import generate_function, run

NOT_COMPARABLE = {
    "searchsorted": "the second sample's sorter does not sort",
    "logcumsumexp": "PyTorch's double backward gives NaN",
}
SHARES = {"cpu": 60, "cuda": 6}


@pytest.mark.slow
@pytest.mark.parametrize("device", SHARES)
def test_a_share_of_op_db(device):
    statuses = {name: each.get("float32") for name, each in record.load("op_db", device).items()}
    names = {name for name, each in statuses.items() if each == record.PASS} - NOT_COMPARABLE.keys()
    chosen = random.Random(op_db.SEED).sample(sorted(names), SHARES[device])
    compared = sum(transformed.check(ours, name, device, 1, op_db.SEED) for name in chosen)
    assert compared > len(chosen)


def batch_of(library, inputs):
    return [library.stack([each, each.flip(0) + 0.5, -each]) for each in inputs]


def total(program):
    return lambda *inputs: program(*inputs).square().sum()


def mapped(library, function, batches):
    if library is ours:
        return library.vmap(function)(*batches)
    return library.stack([function(*sample) for sample in zip(*batches, strict=True)])


def plain_vmap(library, program, inputs):
    return mapped(library, program, batch_of(library, inputs))


def backward_through_vmap(library, program, inputs):
    batches = [each.requires_grad_() for each in batch_of(library, inputs)]
    loss = mapped(library, total(program), batches).sum()
    found = library.autograd.grad(loss, batches, materialize_grads=True)
    return library.cat([each.flatten() for each in found])


def gradient_of_each_sample(library, program, inputs):
    return mapped(library, library.func.grad(total(program), 2), batch_of(library, inputs))


def tangent(library, program, inputs):
    return library.func.jvp(program, tuple(inputs), tuple(each.flip(-1) for each in inputs))[1]


def tangent_of_each_sample(library, program, inputs):
    return mapped(library, lambda *x: tangent(library, program, x), batch_of(library, inputs))


def forward_jacobian(library, program, inputs):
    if library is ours:
        return library.func.jacfwd(program, 2)(*inputs)

    def column(unit):
        units = [unit.view(x.shape) if n == 2 else x * 0 for n, x in enumerate(inputs)]
        return library.func.jvp(program, tuple(inputs), tuple(units))[1]

    columns = [column(unit) for unit in library.eye(inputs[2].numel())]
    return library.stack(columns, 1).view(-1, *inputs[2].shape)


def reverse_jacobian(library, program, inputs):
    def few(x):
        return program(*inputs[:2], x, inputs[3]).cumsum(0)[::9]

    if library is ours:
        return library.func.jacrev(few)(inputs[2])
    return library.autograd.functional.jacobian(few, inputs[2])


TRANSFORMS = [
    *[plain_vmap, backward_through_vmap, gradient_of_each_sample, tangent],
    *[tangent_of_each_sample, forward_jacobian, reverse_jacobian],
]


@pytest.mark.parametrize(
    ("device", "seed"), [*(("cpu", n) for n in range(20)), *(("cuda", n) for n in range(1))]
)
def test_random_programs(device, seed):
    source = generate_function(seed)
    theirs, own = run(torch, source, "cpu"), run(ours, source, device)
    for transform in TRANSFORMS:
        try:
            expected = transform(torch, theirs["program"], theirs["inputs"]).detach().numpy()
        except RuntimeError:
            # The program writes to something that a gradient needs.
            assert transform is not plain_vmap
            continue
        found = transform(ours, own["program"], own["inputs"]).detach().cpu().numpy()
        limit = 1e-3 * np.abs(expected).max(initial=1)
        message = f"{transform.__name__}\n{source}"
        np.testing.assert_allclose(found, expected, rtol=0, atol=limit, err_msg=message)
