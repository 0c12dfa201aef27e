"""Attention on emulated subgroup matrices, against PyTorch in float64."""

import pytest

import tablab.torch as ours
import torch
from support import matrices
from tablab._engine import attention, self_check

pytestmark = pytest.mark.slow


def results(library, query, key, value, grad, mask=None, **options):
    inputs = [each.requires_grad_() for each in (query, key, value)]
    result = library.nn.functional.scaled_dot_product_attention(*inputs, mask, **options)
    return [result, *library.autograd.grad(result, inputs, grad)]


def assert_rows_agree(found, expected, name):
    """Each row is held to its own size, however small that is beside the others."""
    for mine, theirs in zip(found, expected, strict=True):
        error = (torch.from_numpy(mine.detach().cpu().double().numpy()) - theirs).abs().amax(-1)
        size = theirs.abs().amax(-1)
        floor = 1e-2 * size.median(-1, keepdim=True).values * (size == 0)
        assert (error <= (0.05 if name == "bfloat16" else 0.01) * size + floor).all()


def compare(name, given, **options):
    given = [each.to(getattr(torch, name)).double() for each in given]
    mine = [ours.tensor(each.numpy()).to(getattr(ours, name)).cuda() for each in given]
    assert_rows_agree(results(ours, *mine, **options), results(torch, *given, **options), name)


def operands(heads, queries, keys, depth, width):
    torch.manual_seed(0)
    sizes = (queries, depth), (keys, depth), (keys, width), (queries, width)
    return [torch.randn(1, rows, heads, size).transpose(1, 2) for rows, size in sizes]


@pytest.fixture
def used(device, monkeypatch):
    with matrices.offered(monkeypatch, "f16", 16) as names:
        yield names
    assert len(set(names)) == 4


def test_bfloat16_keeps_the_range_of_each_row(used):
    query, key, value, grad = operands(3, 130, 140, 16, 8)
    query, key = query * 1e9, key * 1e-9
    value[..., 70:, :] *= 1e-9
    grad[..., 100:, :] *= 1e-12
    # No one scale suits these rows, so their head takes the ordinary kernels.
    query[:, 2, :, :8] *= 1e-15
    key[:, 2, :, :8] *= 1e15
    compare("bfloat16", (query, key, value, grad), is_causal=True)


def test_a_mask_and_odd_widths(used):
    mask = torch.randn(50, 68).masked_fill(torch.rand(50, 68) < 0.3, -torch.inf)
    mask[1, :40], mask[2] = -torch.inf, -torch.inf
    mask[3, 40:] += 20
    compare("float16", (*operands(1, 50, 68, 67, 5), mask))


def test_dropout_is_that_of_the_ordinary_kernels(used):
    query, key, value, grad = given = [x.half().double() for x in operands(2, 50, 60, 8, 8)]
    attend, zeros = ours.nn.functional.scaled_dot_product_attention, ours.zeros(1, 2, 60, 8).cuda()
    ours.manual_seed(0)
    shown = attend(zeros[:, :, :50], zeros, ours.eye(60).cuda(), dropout_p=0.25)
    ours.manual_seed(0)
    found = results(ours, *[ours.tensor(x.numpy()).half().cuda() for x in given], dropout_p=0.25)
    inputs = [each.requires_grad_() for each in (query, key, value)]
    result = (query @ key.mT / 8**0.5).softmax(-1) * torch.tensor(shown.tolist()) * 60 @ value
    assert_rows_agree(found, [result, *torch.autograd.grad(result, inputs, grad)], "float16")


@pytest.mark.parametrize("fault", ["", "* ratio"])
def test_the_trial_sees_a_wrong_kernel(device, monkeypatch, fault):
    def rewrite(text):
        return matrices.emulated(text.replace(fault, "", 1))

    with matrices.offered(monkeypatch, "f16", 16, rewrite, is_tried=True):
        assert attention.is_sound(True) == (not fault), self_check.turned_off()
