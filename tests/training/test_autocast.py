"""Autocast's types are PyTorch's. Its CUDA rules run here on tensors that have no data."""

import contextlib

import pytest
import torch.utils.checkpoint
from torch._subclasses import FakeTensorMode

import tablab.torch as ours
import torch
from support.oracle import assert_same_on
from support.twin import outcome, same_as_pytorch

CALLS = """
x @ y; t.matmul(x, y); x.mm(y); t.addmm(y, x, y); t.bmm(X, Y); F.linear(x, y, v)
t.einsum("ij,jk", x, y); t.tensordot(x, x, 1); t.linalg.multi_dot([x, x, x]); F.prelu(x, v)
F.conv1d(X, y.unsqueeze(2)); F.conv_transpose2d(X, Y.unsqueeze(0))
x + y; x * 2; x.relu(); x.tanh(); x.sigmoid(); F.gelu(x); F.silu(x); x.mean(); x.var(); x.amax(0)
x.exp(); x.log(); x**2; 2**x; x.square(); x.rsqrt(); x.sqrt(); 1 / x; x.sum(); x.cumsum(0); x.prod()
x.sum(dtype=x.dtype); x.softmax(0); F.log_softmax(x, 1); x.logsumexp(0); x.norm(); F.normalize(x)
F.softplus(x); F.layer_norm(x, (4,), v, v); F.group_norm(x, 2, v, v)
F.cosine_similarity(x, x)
F.mse_loss(x, y); F.l1_loss(x, x); F.cross_entropy(x, ids); F.nll_loss(x, ids); t.cdist(x, y)
F.binary_cross_entropy_with_logits(x, y); F.embedding(ids, x); F.interpolate(X, 2)
t.cat([x, y]); t.stack([x, x]); t.addcmul(x, x, y); t.atan2(x, x); x.clone().exp_(); ids.sum()
F.scaled_dot_product_attention(X, Y, Y); x.double() @ y.double()
F.linear_cross_entropy(x, y, ids); t.nn.AvgPool3d(1)(X.unsqueeze(0))
"""


def type_of(call, t, device, name):
    x, y = t.ones(4, 4, device=device, dtype=getattr(t, name)), t.ones(4, 4, device=device)
    names = {"t": t, "F": t.nn.functional, "x": x, "y": y, "X": x.unsqueeze(0), "Y": y.unsqueeze(0)}
    names.update(v=t.ones(4, device=device), ids=t.zeros(4, dtype=t.long, device=device))
    return str(eval(call, names).dtype)


@contextlib.contextmanager
def real_autocast(device, name):
    if device == "cpu":
        with torch.autocast("cpu", getattr(torch, name)):
            yield
        return
    torch.set_autocast_enabled("cuda", True)
    try:
        with FakeTensorMode():
            yield
    finally:
        torch.set_autocast_enabled("cuda", False)


@pytest.mark.parametrize(("device", "half"), [("cpu", "bfloat16"), ("cuda", "float16")])
@pytest.mark.parametrize("given", ["half", "float32"])
def test_each_op_gives_pytorchs_type(device, half, given):
    name = half if given == "half" else given
    calls = [call.strip() for line in CALLS.strip().splitlines() for call in line.split(";")]
    with real_autocast(device, half):
        expected = {call: type_of(call, torch, device, name) for call in calls}
    with ours.autocast(device, getattr(ours, half)):
        assert {call: type_of(call, ours, device, name) for call in calls} == expected


@pytest.mark.parametrize("layer", ["RNN", "GRU", "RNNCell", "GRUCell", "MultiheadAttention"])
def test_layers_on_the_cpu(layer):
    def program(t, device):
        module = getattr(t.nn, layer)(4, 2)
        with t.autocast("cpu"):
            result = module(*[t.randn(3, 4)] * (3 if layer == "MultiheadAttention" else 1))
        return result

    assert_same_on("cpu", program, tolerance=(2e-2, 2e-2))


def test_an_lstm_takes_the_half_result_of_a_linear_layer():
    first, second = ours.nn.Linear(4, 4).cuda(), ours.nn.LSTM(4, 2).cuda()
    with ours.autocast("cuda"):
        result, (_, cell) = second(first(ours.randn(3, 1, 4).cuda()))
    result.float().sum().backward()
    assert (result.dtype, cell.dtype) == (ours.float16, ours.float16)
    assert first.weight.grad.dtype is second.weight_hh_l0.grad.dtype is ours.float32


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_training_follows_pytorch_with_weights_changed_inside_the_block(device):
    def program(t, place):
        layers = t.nn.Linear(8, 8), t.nn.BatchNorm1d(8), t.nn.GELU(), t.nn.Linear(8, 3)
        model = t.nn.Sequential(*layers).to(place)
        x, y = t.randn(16, 8).to(place), t.randint(3, (16,)).to(place)
        optimizer, losses = t.optim.SGD(model.parameters(), 0.5), []
        # PyTorch's cache would go on using the first weights.
        with t.autocast(place, t.bfloat16, cache_enabled=t is ours):
            with t.no_grad():
                model(x)
            for _ in range(4):
                logits = t.utils.checkpoint.checkpoint(model, x, use_reentrant=False)
                losses.append(t.nn.functional.cross_entropy(logits, y))
                optimizer.zero_grad()
                losses[-1].backward()
                optimizer.step()
        return [each.detach() for each in losses], model[0].weight.grad

    assert_same_on(device, program, tolerance=(1e-2, 2e-3))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_frozen_weight_follows_writes_through_data_inside_the_block(device):
    def program(t, place):
        teacher, x = t.nn.Linear(4, 2).to(place).requires_grad_(False), t.randn(3, 4).to(place)
        with t.autocast(place, t.bfloat16):
            before = teacher(x)
            teacher.weight.data.mul_(2)
            return before, teacher(x)

    assert_same_on(device, program, tolerance=(1e-2, 1e-2))


def test_an_op_made_of_products_is_not_cast_inside():
    x = torch.randn(6, 6, generator=torch.Generator().manual_seed(0))
    with ours.autocast("cuda"):
        result = ours.linalg.matrix_exp(ours.tensor(x.tolist()).cuda())
    torch.testing.assert_close(torch.tensor(result.tolist()), x.matrix_exp(), rtol=1e-4, atol=1e-4)


def test_nesting_and_custom_functions():
    def program(t, device):
        seen = []

        class Product(t.autograd.Function):
            @staticmethod
            @t.amp.custom_fwd(device_type="cpu", cast_inputs=t.float32)
            def forward(ctx, x):
                return x @ x

        class Kept(t.autograd.Function):
            forward = staticmethod(t.amp.custom_fwd(lambda ctx, x: x * 1, device_type="cpu"))

            @staticmethod
            @t.amp.custom_bwd(device_type="cpu")
            def backward(ctx, grad):
                seen.append(grad @ grad)
                return grad

        x = t.ones(2, 2, requires_grad=True)
        with t.autocast("cpu"):
            with t.autocast("cpu", enabled=False):
                seen += [x @ x, t.is_autocast_enabled("cpu")]
            seen += [x @ x, t.is_autocast_enabled("cpu"), t.is_autocast_enabled("cuda")]
            seen.append(Product.apply(x.detach().bfloat16()))
            kept = Kept.apply(x)
        kept.sum().backward()
        return seen, x @ x

    assert_same_on("cpu", program)


def test_a_loss_of_half_inputs_does_not_overflow_and_bce_is_refused():
    F, x = ours.nn.functional, ours.full((100,), 300.0, device="cuda").half()
    with ours.autocast("cuda"):
        assert F.mse_loss(x, x * 0).item() == 300**2
        assert outcome(F.binary_cross_entropy, x * 0, x * 0) == "RuntimeError"


@same_as_pytorch(tolerance=(3e-2, 3e-2))
def test_padding_and_statistics_on_the_cpu(torch):
    x = torch.randn(3, 9)
    blocks = [torch.rand(1, 1, *[2] * rank).bfloat16() for rank in (1, 2, 3)]
    with torch.autocast("cpu"):
        padded = [
            torch.nn.functional.pad(each, [1] * 2 * (each.dim() - 2), mode=mode)
            for each in blocks
            for mode in ("constant", "reflect", "replicate", "circular")
        ]
        return padded, x.cov(), x.corrcoef(), torch.linalg.pinv(x)
