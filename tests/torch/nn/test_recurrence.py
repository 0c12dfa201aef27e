"""The kernels that run recurrent layers through time, at sizes that module_db does not reach."""

import pytest

import tablab.torch
from support.oracle import assert_same_on
from tablab import gpu

TOLERANCE = (1e-4, 2e-5)


def results_and_gradients(torch, layer, inputs, output, state):
    results = [output, *(state if isinstance(state, tuple) else [state])]
    weights = [torch.randn(each.shape).to(each.device) for each in results]
    return results, torch.autograd.grad(results, [*inputs, *layer.parameters()], weights)


@pytest.mark.parametrize(
    ("kind", "width", "shape", "options"),
    [
        ("LSTM", 7, (5, 6), {"num_layers": 2, "bidirectional": True, "batch_first": True}),
        ("GRU", 33, (4, 5), {"bidirectional": True}),
        ("RNN", 6, (5, 9), {"bias": False, "nonlinearity": "relu"}),
        ("GRU", 261, (3, 2), {}),
        ("LSTM", 258, (3, 1), {}),
        ("RNN", 3, (1030, 1), {"bidirectional": True}),
    ],
)
def test_outputs_states_and_gradients(kind, width, shape, options):
    def program(torch, device):
        layer = getattr(torch.nn, kind)(3, width, **options).to(device)
        x = torch.randn(*shape, 3).to(device).requires_grad_()
        with torch.no_grad():
            untracked, state = layer(x)
        parts = [each.requires_grad_() for each in (state if kind == "LSTM" else [state])]
        return untracked, results_and_gradients(torch, layer, [x, *parts], *layer(x, state))

    assert_same_on("cuda", program, TOLERANCE)


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_packed_sequences_of_different_lengths(kind):
    def program(torch, device):
        layer = getattr(torch.nn, kind)(3, 7, bidirectional=True).to(device)
        x = torch.randn(6, 6, 3).to(device).requires_grad_()
        packed = torch.nn.utils.rnn.pack_padded_sequence(x, [2, 6, 1, 4, 4, 3], False, False)
        output, state = layer(packed)
        return results_and_gradients(torch, layer, [x], output.data, state)

    assert_same_on("cuda", program, TOLERANCE)


def test_a_second_derivative_through_a_carried_state():
    def program(torch, device):
        layer = torch.nn.GRU(3, 7).to(device)
        x = torch.randn(3, 2, 3).to(device)
        output, _ = layer(x, layer(x)[1])
        slopes = torch.autograd.grad(output.sum(), list(layer.parameters()), create_graph=True)
        penalty = sum(slope.square().sum() for slope in slopes)
        return slopes, torch.autograd.grad(penalty, list(layer.parameters()))

    assert_same_on("cuda", program, TOLERANCE)


def test_a_longer_sequence_costs_no_more_dispatches():
    def dispatches(length):
        layer = tablab.torch.nn.LSTM(3, 7).cuda()
        gpu.synchronize()
        before = gpu.stats().dispatches
        layer(tablab.torch.ones(length, 1, 3, device="cuda"))[0].sum().backward()
        gpu.synchronize()
        return gpu.stats().dispatches - before

    assert dispatches(60) <= dispatches(4) + 2 < 30
