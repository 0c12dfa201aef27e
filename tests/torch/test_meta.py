"""The meta device, on which a model is laid out before its weights are loaded."""

import copy
import io

import pytest

import tablab.torch as ours
import torch as real
from support.twin import same_as_pytorch


def facts(tensor):
    return str(tensor.device), tensor.is_meta, tensor.is_cpu, tensor.stride(), repr(tensor)


def network(torch):
    nn = torch.nn
    layers = [nn.Embedding(9, 4, padding_idx=0), nn.TransformerEncoderLayer(4, 2, 8, dropout=0)]
    return nn.Sequential(*layers, nn.Conv1d(3, 2, 1), nn.BatchNorm1d(2), nn.Linear(4, 2))


@same_as_pytorch
def test_factories_and_what_is_computed_from_them(torch):
    with torch.device("meta"):
        made = [torch.rand(2, 3), torch.randn(2), torch.randint(5, (2,)), torch.randperm(3)]
        made += [torch.arange(0, 8, 2), torch.tensor([1.0]), torch.eye(2), torch.linspace(0, 1, 3)]
        made += [torch.ones(0, 2).half(), torch.full((), True), torch.ones(4, 4).tril()]
        made.append(torch.ones(2, device="cpu"))
    x = torch.ones(2, 3).to("meta")
    made += [1 / 9 ** (x / 2), x.T.double(), x @ x.T, x.sum(0), x.cumsum(1), x[:, [0]]]
    made += [torch.cat([x, x]), torch.stack([x, x]), torch.zeros_like(x), x.new_ones(2)]
    made += [torch.nn.Parameter(x), copy.deepcopy(x), x.clone().normal_(), x[:0].sum()]
    return [facts(tensor) for tensor in made], torch.rand(1)


@pytest.mark.parametrize("torch", [real, ours])
def test_values_cannot_be_had(torch):
    x = torch.ones(1, device="meta")
    for call in (x.cpu, x.tolist, lambda: torch.ones(1).copy_(x), lambda: x.to("cpu", int)):
        with pytest.raises(NotImplementedError, match="Cannot copy out of meta tensor"):
            call()
    with pytest.raises(RuntimeError, match="meta"):
        x.item()
    with pytest.raises(TypeError, match="meta"):
        x.numpy()


def test_a_model_larger_than_memory_can_be_laid_out():
    layer = ours.nn.Linear(1 << 20, 1 << 20, device="meta").half()
    assert sum(parameter.numel() for parameter in layer.parameters()) == 2**40 + 2**20


@pytest.mark.parametrize("way", ["assign", "to_empty"])
@same_as_pytorch
def test_loading_weights_into_a_meta_model(torch, way):
    weights = network(torch).state_dict()
    with torch.device("meta"):
        model = network(torch)
    before = [facts(tensor) for tensor in model.state_dict().values()]
    if way == "to_empty":
        model.to_empty(device="cpu")
    model.load_state_dict(weights, assign=way == "assign")
    return before, model(torch.randint(9, (2, 3))), torch.rand(1)


def test_copying_weights_into_meta_parameters_warns():
    with pytest.warns(UserWarning, match="assign=True"):
        ours.nn.Linear(2, 2, device="meta").load_state_dict(ours.nn.Linear(2, 2).state_dict())


@same_as_pytorch
def test_skip_init_draws_nothing(torch):
    layer = torch.nn.utils.skip_init(torch.nn.Linear, 3, 2)
    return str(layer.weight.device), layer.weight.requires_grad, torch.rand(1)


@pytest.mark.parametrize(("writer", "reader"), [(ours, real), (real, ours)])
def test_files_exchange_meta_tensors(writer, reader):
    file, tensor = io.BytesIO(), writer.ones(2, 3, device="meta").T
    writer.save(tensor, file)
    assert facts(reader.load(io.BytesIO(file.getvalue()))) == facts(tensor)


@same_as_pytorch
def test_loading_only_the_shapes(torch):
    file = io.BytesIO()
    torch.save(torch.ones(2, 3)[1:], file)
    return facts(torch.load(io.BytesIO(file.getvalue()), map_location="meta"))


@same_as_pytorch
def test_the_default_device_does_not_reach_into_an_op(torch):
    matrix = torch.rand(3, 2)
    with torch.device("meta"):
        return torch.linalg.pinv(matrix), torch.linalg.matrix_rank(matrix, atol=0.01)
