"""An op that is composed of others must not round to a half type midway."""

import pytest

import tablab.torch
from conformance import op_db, record
from conformance.programs import assert_same

LOSSES = (
    *("binary_cross_entropy_with_logits", "cross_entropy", "hinge_embedding_loss", "huber_loss"),
    *("kl_div", "multilabel_soft_margin_loss", "nll_loss"),
)
COMPOSED = (
    *(f"nn.functional.{name}" for name in (*LOSSES, "instance_norm")),
    *("addmm.decomposed", "linalg.multi_dot", "linalg.vecdot", "trapezoid"),
)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
@pytest.mark.parametrize("name", COMPOSED)
def test_op_db_samples_with_other_numbers(name, dtype, monkeypatch):
    # Terms cancel in few samples, so op_db's own numbers seldom show an early rounding.
    for seed in range(1, 10):
        monkeypatch.setattr(op_db, "_SAMPLE_SEED", seed)
        verdict = op_db.run_entry(tablab.torch, name, "cpu", dtype)
        assert verdict.status == record.PASS, f"seed {seed}, {verdict.reason}"


def products_that_cancel(torch, half):
    x, y = half([300, 300, 1]), half([300, -300, 5])
    return [torch.linalg.vecdot(x, y)]


def a_bias_that_brings_a_product_into_range(torch, half):
    a, b = half([[300.0], [290]]), half([[300.0, 280]])
    return [torch.addmm(half(bias), a, b) for bias in ([-6e4, -5e4], [[-6e4], [-5e4]])]


def a_wide_smooth_l1(torch, half):
    return [torch.nn.functional.smooth_l1_loss(half([500, 20]), half([0, 0]), beta=1000)]


def a_weighted_mean_of_many_errors(torch, half):
    x = half([90.0] * 1000).requires_grad_()
    loss = torch.nn.functional.l1_loss(x, half([0.0] * 1000), weight=half([2.0] * 1000))
    return [loss, *torch.autograd.grad(loss, x)]


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize(
    "program",
    [
        products_that_cancel,
        a_bias_that_brings_a_product_into_range,
        a_wide_smooth_l1,
        a_weighted_mean_of_many_errors,
    ],
)
def test_a_step_past_the_range_of_float16_leaves_the_result_right(program, place):
    def run(torch, data):
        # PyTorch's own half kernels overflow in some of these, so its double result is rounded.
        is_ours = torch is tablab.torch
        like = {"dtype": torch.float16 if is_ours else torch.float64, "device": data(1).device}
        found = program(torch, lambda values: torch.tensor(values, **like))
        return found if is_ours else [each.half() for each in found]

    assert_same(run, place)
