"""Initialisers, clipping, packed sequences and parametrizations."""

import copy
import math

import pytest

from support.oracle import assert_same
from support.twin import outcome, same_as_pytorch


@pytest.mark.parametrize(
    ("name", "shape", "arguments"),
    [
        ("uniform_", (5, 7), (-2, 3)),
        ("normal_", (5, 7), (1, 2)),
        ("trunc_normal_", (9, 7), (0, 1, -1, 1)),
        ("trunc_normal_", (9, 7), (0, 1, 0.5, 0.9)),
        ("xavier_uniform_", (4, 3, 2), (2,)),
        ("xavier_normal_", (4, 3, 2), ()),
        ("kaiming_uniform_", (4, 3, 2), (0.3,)),
        ("kaiming_normal_", (4, 3, 2), (0, "fan_out", "relu")),
        ("orthogonal_", (3, 4, 2), (2,)),
        ("orthogonal_", (6, 3), ()),
        ("sparse_", (6, 4), (0.4,)),
        ("eye_", (3, 5), ()),
        ("dirac_", (6, 2, 3, 4), (2,)),
    ],
)
@same_as_pytorch
def test_initialisers_follow_the_seeded_stream(torch, name, shape, arguments):
    weight = torch.nn.Parameter(torch.empty(shape))
    return getattr(torch.nn.init, name)(weight, *arguments), torch.rand(2)


@pytest.mark.parametrize("norm_type", [1, 2, math.inf])
@pytest.mark.parametrize("limit", [0.1, 100])
@same_as_pytorch
def test_gradient_clipping(torch, norm_type, limit):
    utils, layer = torch.nn.utils, torch.nn.Linear(3, 2)
    layer(torch.randn(4, 3)).square().sum().backward()
    total = utils.clip_grad_norm_(layer.parameters(), limit, norm_type)
    scaled = layer.weight.grad.clone()
    utils.clip_grad_value_(layer.parameters(), 0.01)
    layer.bias.grad[0] = math.nan
    refused = outcome(utils.clip_grad_norm_, layer.parameters(), 1, error_if_nonfinite=True)
    return total, scaled, layer.weight.grad, refused


@same_as_pytorch
def test_parameters_as_a_vector(torch):
    layer = torch.nn.Linear(3, 2)
    vector = torch.nn.utils.parameters_to_vector(layer.parameters())
    torch.nn.utils.vector_to_parameters(vector * 2, layer.parameters())
    return vector, list(layer.parameters())


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
@same_as_pytorch
def test_packed_sequences_through_a_recurrent_layer(torch, kind):
    rnn = torch.nn.utils.rnn
    layer = getattr(torch.nn, kind)(3, 4, 2, bidirectional=True, dropout=0.3)
    sequences = [torch.randn(length, 3, requires_grad=True) for length in (2, 5, 1, 4)]
    packed = rnn.pack_sequence(sequences, enforce_sorted=False)
    start = torch.randn(4, 4, 4)
    output, state = layer(packed, (start, -start) if kind == "LSTM" else start)
    padded, lengths = rnn.pad_packed_sequence(output, True, -1.0, total_length=6)
    padded.square().sum().backward()
    left = rnn.pad_sequence(sequences, True, 9.0, "left")
    unsorted = outcome(rnn.pack_sequence, sequences)
    return packed, padded, lengths, state, [x.grad for x in sequences], left, unsorted


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm"])
@pytest.mark.parametrize("kind", ["Conv1d", "ConvTranspose1d"])
@pytest.mark.parametrize("with_hooks", [False, True])
@same_as_pytorch
def test_weight_normalisations(torch, name, kind, with_hooks):
    utils = torch.nn.utils
    normalise = getattr(utils if with_hooks else utils.parametrizations, name)
    layer, batch = normalise(getattr(torch.nn, kind)(3, 4, 2)), torch.randn(2, 3, 5)
    (layer(batch) + layer(-batch) * 2).square().mean().backward()
    seen = [repr(layer), {key: value.clone() for key, value in layer.state_dict().items()}]
    seen.append([parameter.grad for parameter in layer.parameters()])
    if with_hooks:
        getattr(utils, f"remove_{name}")(layer)
    else:
        utils.parametrize.remove_parametrizations(layer.eval(), "weight")
    return seen, repr(layer), dict(layer.named_parameters())


@same_as_pytorch
def test_custom_parametrization(torch):
    parametrize = torch.nn.utils.parametrize

    class Symmetric(torch.nn.Module):
        def forward(self, x):
            return x.triu() + x.triu(1).t()

        def right_inverse(self, x):
            return x.triu()

    layer = parametrize.register_parametrization(torch.nn.Linear(3, 3), "weight", Symmetric())
    other = copy.deepcopy(layer)
    layer.weight = torch.ones(3, 3)
    with parametrize.cached():
        is_cached = layer.weight is layer.weight
    reshaping = outcome(parametrize.register_parametrization, layer, "weight", torch.nn.Flatten(0))
    return layer.weight, other.weight, is_cached, dict(layer.state_dict()), reshaping


@pytest.mark.parametrize("use_trivialization", [True, False])
@pytest.mark.parametrize("orthogonal_map", [None, "cayley"])
@pytest.mark.parametrize("sizes", [(4, 4), (3, 5), (5, 3)])
def test_an_orthogonal_weight_trains_as_pytorchs(sizes, orthogonal_map, use_trivialization):
    def program(torch):
        layer = torch.nn.utils.parametrizations.orthogonal(
            torch.nn.Linear(*sizes), "weight", orthogonal_map, use_trivialization=use_trivialization
        )
        optimizer = torch.optim.SGD(layer.parameters(), 0.1)
        for _ in range(2):
            layer(torch.rand(2, sizes[0])).sin().sum().backward()
            optimizer.step()
        return layer.weight, dict(layer.state_dict())

    assert_same(program, tolerance=(1e-5, 1e-5))
