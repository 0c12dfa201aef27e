import pytest

import tablab.torch as ours
import torch as real

CASES = [
    "t.tensor(3)", "t.tensor(2.5)", "t.tensor([True, False])", "t.tensor([1.0, -20.0, 0.0])",
    "t.tensor([1e-5, 1.0])", "t.tensor([1e9, 1.0])", "t.tensor([0.0, 0.0])",
    "t.tensor([1.5, float('nan'), -float('inf')])", "t.tensor([float('inf'), 2.0])",
    "t.tensor([float('nan')])", "t.tensor([-0.0, 12345.678])", "t.tensor([2**40, -1])",
    "t.rand(30)", "t.rand(2, 3, 4) - 0.5", "t.rand(2, 1, 2, 12)", "t.arange(2000)",
    "t.rand(40, 40)", "t.rand(7, 3, 60)", "t.rand(400, 3).T", "t.empty(0)", "t.empty(2, 0, 3)",
    "t.empty(0, dtype=t.int64)", "t.arange(30, dtype=t.uint8)", "t.rand(3).half()",
    "t.rand(3).bfloat16()", "t.rand(8).double()", "t.tensor([1 + 2j, -0.5j])",
    "t.tensor(1j, dtype=t.complex128)", "t.rand(8, requires_grad=True)",
    "t.rand(17, requires_grad=True) * 2", "t.rand(2, 2, requires_grad=True).sum()",
    "t.nn.Linear(2, 3)(t.ones(1, 2))", "t.nn.Linear(2, 3).weight", "t.rand(2, 3).max(1)",
    "t.rand(2, 3).shape",
]  # fmt: skip
OPTIONS = [
    {},
    {"precision": 2, "linewidth": 40},
    {"sci_mode": False},
    {"sci_mode": True},
    {"threshold": 5, "edgeitems": 1},
    {"profile": "short"},
]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_tensors_print_as_in_pytorch(options):
    printed = {}
    for library in (real, ours):
        library.manual_seed(0)
        library.set_printoptions(**options)
        try:
            printed[library] = {code: repr(eval(code, {"t": library})) for code in CASES}
        finally:
            library.set_printoptions(profile="default")
    for code in CASES:
        assert printed[ours][code] == printed[real][code], code


LABELLED = [
    "F.mse_loss(w, x)", "F.smooth_l1_loss(w, x)", "F.cross_entropy(w, x.argmax(1))",
    "F.nll_loss(w, x.argmax(1))", "F.binary_cross_entropy(w, x)", "F.leaky_relu(w)", "F.silu(w)",
    "F.binary_cross_entropy_with_logits(w, x)", "w.norm()", "w.var()", "w.square()", "w.tril()",
    "w.repeat(2, 1)", "w[0].dot(w[1])", "w.logsumexp(0)",
]  # fmt: skip


@pytest.mark.parametrize("code", LABELLED)
def test_a_composed_op_prints_pytorchs_grad_fn(code):
    def label(library):
        x = library.rand(3, 4)
        names = {"F": library.nn.functional, "x": x, "w": x.clone().requires_grad_()}
        return eval(code, names).grad_fn.name()

    assert label(ours) == label(real)


def test_a_gpu_tensor_names_its_device():
    text = repr(ours.arange(4000, dtype=ours.int32, device="cuda").view(2, -1))
    assert text == (
        "tensor([[   0,    1,    2,  ..., 1997, 1998, 1999],\n"
        "        [2000, 2001, 2002,  ..., 3997, 3998, 3999]], device='cuda:0',\n"
        "       dtype=torch.int32)"
    )


@pytest.mark.parametrize("spec", ["", ".2f", ">12.3e"])
def test_scalars_format_as_numbers(spec):
    assert format(ours.tensor(0.1, device="cuda"), spec) == format(real.tensor(0.1), spec)
