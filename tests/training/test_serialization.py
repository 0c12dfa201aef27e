import argparse
import copy
import io
import json
import pickle
import zipfile
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import safetensors.torch as real_safetensors

import tablab.torch as ours
import torch as real
from conformance.values import assert_matches, observe
from tablab._standins import safetensors
from tablab._standins.safetensors import torch as our_safetensors

DTYPES = [
    "bool", "uint8", "int8", "int16", "uint16", "int32", "int64", "float16", "bfloat16", "float32",
    "float64", "complex64",
]  # fmt: skip
DIRECTIONS = pytest.mark.parametrize(
    ("writer", "reader"), [(real, ours), (ours, real), (ours, ours)], ids=["in", "out", "back"]
)


def of_each_dtype(torch):
    values = torch.arange(6).view(2, 3)
    tensors = {name: values.to(getattr(torch, name), copy=True) for name in DTYPES}
    return {**tensors, "scalar": torch.tensor(2.5), "empty": torch.empty(0, 4)}


def saved(torch, value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def exchanged(writer, reader, value, **options):
    return reader.load(io.BytesIO(saved(writer, value)), **options)


def model_of(torch):
    nn = torch.nn
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv1d(2, 4, 1), nn.BatchNorm1d(4), nn.ReLU(), nn.Linear(3, 4), nn.Dropout(0.1),
        nn.TransformerEncoderLayer(4, 2, 8, activation="gelu"), nn.LSTM(4, 2),
    ).eval()  # fmt: skip


@DIRECTIONS
def test_tensors_of_every_dtype_are_exchanged(writer, reader):
    loaded = exchanged(writer, reader, of_each_dtype(writer))
    assert_matches(observe(reader, loaded), observe(real, of_each_dtype(real)))


@DIRECTIONS
@pytest.mark.filterwarnings("ignore:Sparse")
@pytest.mark.parametrize("layout", ["sparse_coo", "sparse_csr", "sparse_csc"])
def test_sparse_matrices_are_exchanged(writer, reader, layout):
    rows = [[0.0, 2, 3], [4, 0, 0]]
    loaded = exchanged(
        writer, reader, writer.tensor(rows).to_sparse(layout=getattr(writer, layout))
    )
    assert (loaded.layout, loaded.to_dense().tolist()) == (getattr(reader, layout), rows)


@DIRECTIONS
def test_views_parameters_and_plain_data_survive(writer, reader):
    base = writer.arange(12.0)
    base.note = "kept"
    plain = [{1, 2}, b"\xff", "é", 1j, None, 2**70]
    parameter = writer.nn.Parameter(writer.ones(2))
    value = [base, base.view(3, 4).T[1:], parameter, writer.int8, base.shape, base.device, plain]
    base, view, parameter, *rest = exchanged(writer, reader, value)
    base.neg_()
    assert (base.note, view.stride(), view[0].tolist()) == ("kept", (1, 4), [-1, -5, -9])
    assert type(parameter) is reader.nn.Parameter
    assert parameter.requires_grad
    assert rest == [reader.int8, reader.Size([12]), reader.device("cpu"), plain]


@DIRECTIONS
def test_a_whole_model_is_exchanged(writer, reader):
    model = exchanged(writer, reader, model_of(writer), weights_only=False)
    assert type(model[3]) is reader.nn.Linear
    actual = observe(reader, model(reader.ones(2, 2, 3)))
    assert_matches(actual, observe(real, model_of(real)(real.ones(2, 2, 3))))


def test_a_convolution_stored_with_only_its_padding_loads():
    layers = []
    for library in (ours, real):
        library.manual_seed(0)
        layers.append(library.nn.Conv1d(1, 1, 3, padding=2, padding_mode="circular"))
    del layers[0]._reversed_padding_repeated_twice
    loaded = exchanged(ours, ours, layers[0], weights_only=False)
    actual = observe(ours, loaded(ours.arange(4.0)[None]))
    assert_matches(actual, observe(real, layers[1](real.arange(4.0)[None])))


@pytest.mark.parametrize("name", ["RelaxedBernoulli", "RelaxedOneHotCategorical"])
def test_a_relaxed_distribution_stored_with_its_own_parameters_loads(name):
    stored = object.__new__(getattr(ours.distributions, name))
    vars(stored).update(temperature=ours.tensor(0.5), probs=ours.tensor([0.25, 0.75]))
    loaded = exchanged(ours, ours, stored, weights_only=False)
    theirs = getattr(real.distributions, name)(real.tensor(0.5), real.tensor([0.25, 0.75]))
    actual = observe(ours, loaded.log_prob(ours.tensor([0.4, 0.6])))
    assert_matches(actual, observe(real, theirs.log_prob(real.tensor([0.4, 0.6]))))


@DIRECTIONS
def test_a_whole_model_loads_once_its_classes_are_allowed(writer, reader):
    nn = reader.nn
    expected = nn.Sequential(nn.LSTM(2, 2), nn.TransformerEncoderLayer(4, 2, 8))
    model = writer.nn.Sequential(writer.nn.LSTM(2, 2), writer.nn.TransformerEncoderLayer(4, 2, 8))
    allowed = [nn.functional.relu, *{type(module) for module in expected.modules()}]
    with reader.serialization.safe_globals(allowed):
        assert repr(exchanged(writer, reader, model)) == repr(expected)


@DIRECTIONS
def test_training_resumes_from_a_checkpoint(writer, reader):
    def start(torch):
        torch.manual_seed(0)
        model = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
        optimizer = torch.optim.AdamW(model[1].parameters())
        return model, optimizer, torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 9)

    def train(torch, model, optimizer, schedule):
        for _ in range(3):
            optimizer.zero_grad()
            model(torch.arange(12.0).view(4, 3).sin()).exp().sum().backward()
            optimizer.step()
            schedule.step()
        return observe(torch, model.state_dict())

    first, resumed, unbroken = start(writer), start(reader), start(real)
    train(writer, *first)
    states = exchanged(writer, reader, [part.state_dict() for part in first])
    for part, state in zip(resumed, states, strict=True):
        part.load_state_dict(state)
    train(real, *unbroken)
    assert_matches(train(reader, *resumed), train(real, *unbroken))


def test_threads_can_share_a_safetensors_file(tmp_path):
    our_safetensors.save_file(
        {str(n): ours.full((200_000,), n) for n in range(8)}, tmp_path / "weights"
    )
    with safetensors.safe_open(tmp_path / "weights", "pt") as file, ThreadPoolExecutor(4) as pool:
        loaded = list(pool.map(file.get_tensor, "01234567" * 4))
    assert [(each.min().item(), each.max().item()) for each in loaded] == [
        (n, n) for n in range(8)
    ] * 4


def test_a_checkpoint_may_note_the_version():
    assert exchanged(ours, real, ours.__version__) == ours.__version__


def test_gpu_tensors_keep_their_device_unless_mapped():
    content = saved(ours, ours.arange(5, device="cuda").half()[1:])
    assert real.load(io.BytesIO(content), map_location="cpu").tolist() == [1, 2, 3, 4]
    for place, kind in [
        (None, "cuda"),
        ("cpu", "cpu"),
        ({"cuda:0": "cpu"}, "cpu"),
        (lambda storage, location: storage, "cpu"),
        (lambda storage, location: storage.cuda(), "cuda"),
    ]:
        loaded = ours.load(io.BytesIO(content), place)
        assert (loaded.device.type, loaded.tolist()) == (kind, [1, 2, 3, 4])


def test_the_format_before_zip_files_loads():
    content = saved(real, model_of(real).state_dict(), _use_new_zipfile_serialization=False)
    loaded = ours.load(io.BytesIO(content), "cuda")
    assert_matches(observe(ours, loaded), observe(real, model_of(real).state_dict()))


def test_weights_only_is_the_default():
    content = saved(real, argparse.Namespace(rate=real.ones(1)))
    with pytest.raises(pickle.UnpicklingError, match=r"argparse\.Namespace.*weights_only=False"):
        ours.load(io.BytesIO(content))
    with ours.serialization.safe_globals([argparse.Namespace]):
        assert ours.load(io.BytesIO(content)).rate.tolist() == [1]
    assert ours.serialization.get_safe_globals() == []
    assert ours.load(io.BytesIO(content), weights_only=False).rate.tolist() == [1]


@pytest.mark.parametrize(
    "value",
    [print, real.load, real.nn.ReLU(), np.array([None]), np.zeros(1, "i4,O")],
    ids=lambda value: type(value).__name__,
)
def test_weights_only_refuses_what_is_not_data(value):
    with pytest.raises(pickle.UnpicklingError, match="Weights only"):
        exchanged(real, ours, value)


def test_weights_only_reads_numeric_arrays():
    array, scalar = exchanged(real, ours, [np.arange(6.0).reshape(2, 3).T, np.float32(0.5)])
    assert (array.tolist(), type(scalar), scalar) == ([[0, 3], [1, 4], [2, 5]], np.float32, 0.5)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_file_cut_anywhere_is_called_truncated(zipped):
    content = saved(real, {"weight": real.ones(9)}, _use_new_zipfile_serialization=zipped)
    for length in range(16, len(content), 3):
        with pytest.raises(RuntimeError, match="truncated or corrupted"):
            ours.load(io.BytesIO(content[:length]))


def test_a_changed_byte_is_noticed():
    content = saved(real, real.full((64,), 7, dtype=real.uint8))
    with pytest.raises(RuntimeError, match="corrupted"):
        ours.load(io.BytesIO(content.replace(b"\7" * 64, b"\7" * 63 + b"\6")))


def test_foreign_files_are_named_for_what_they_are():
    other_zip = io.BytesIO()
    with zipfile.ZipFile(other_zip, "w") as archive:
        archive.writestr("notes.txt", "")
    for content, message in [
        (b"", "empty"),
        (b"<!doctype html>", "web page"),
        (b"version https://git-lfs", "LFS pointer"),
        (pickle.dumps([1]), "plain pickle"),
        (real_safetensors.save({"x": real.ones(1)}), "safetensors"),
        (other_zip.getvalue(), r"not written by torch\.save"),
    ]:
        with pytest.raises((EOFError, RuntimeError, pickle.UnpicklingError), match=message):
            ours.load(io.BytesIO(content))


def test_a_failed_save_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.pt"
    ours.save(ours.ones(2), path)
    with pytest.raises(pickle.PicklingError):
        ours.save([ours.zeros(2), lambda: 0], path)
    with pytest.raises(ValueError, match="not a tensor"):
        our_safetensors.save_file({"x": 1}, path)
    assert real.load(path).tolist() == [1, 1]
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["cpu", "cuda"])
def test_pickle_and_deepcopy(name):
    base = ours.arange(6.0, device=name)
    leaf = ours.ones(2, device=name, requires_grad=True)
    (3 * leaf).sum().backward()
    twin, view, twin_leaf = copy.deepcopy([base, base[3:], leaf])
    twin.zero_()
    assert (base.sum().item(), view.tolist(), twin_leaf.grad.tolist()) == (15, [0, 0, 0], [3, 3])
    with pytest.raises(RuntimeError, match="graph leaves"):
        copy.deepcopy(leaf * 2)
    model = model_of(ours).to(name)
    for duplicate in (copy.deepcopy(model), pickle.loads(pickle.dumps(model))):
        weight = duplicate[0].weight
        assert (type(weight), weight.device.type) == (ours.nn.Parameter, name)
        assert_matches(observe(ours, duplicate.state_dict()), observe(ours, model.state_dict()))
        weight.data.zero_()
        assert model[0].weight.any()


def test_safetensors_are_exchanged(tmp_path):
    expected = observe(real, of_each_dtype(real))
    real_safetensors.save_file(of_each_dtype(real), tmp_path / "in", {"format": "pt"})
    assert_matches(observe(ours, our_safetensors.load_file(tmp_path / "in")), expected)
    assert_matches(
        observe(real, real_safetensors.load(our_safetensors.save(of_each_dtype(ours)))), expected
    )
    with safetensors.safe_open(tmp_path / "in", "pt", device="cuda") as file:
        assert file.metadata() == {"format": "pt"}
        assert file.get_tensor("int8").is_cuda
        assert file.get_slice("int64")[1, 1:].tolist() == [4, 5]


def test_safetensors_store_tied_weights_once(tmp_path):
    def tied(torch):
        model = torch.nn.Sequential(torch.nn.Embedding(3, 2), torch.nn.Linear(2, 3))
        model[1].weight = model[0].weight
        return model

    source, middle, target = tied(ours), tied(real), tied(ours)
    with pytest.raises(RuntimeError, match="share memory"):
        our_safetensors.save(source.state_dict())
    our_safetensors.save_model(source, tmp_path / "tied")
    real_safetensors.load_model(middle, tmp_path / "tied")
    our_safetensors.load_model(target, tmp_path / "tied")
    assert middle[1].weight.tolist() == target[1].weight.tolist() == source[0].weight.tolist()


def test_damaged_safetensors_raise():
    content = real_safetensors.save({"x": real.ones(3)})
    header = json.dumps({"x": {"dtype": "F32", "shape": [2], "data_offsets": [0, 4]}}).encode()
    wrong_shape = len(header).to_bytes(8, "little") + header + bytes(4)
    cuts = [content[:length] for length in range(len(content))]
    for damaged in [*cuts, content + b"\0", wrong_shape, saved(real, real.ones(1))]:
        with pytest.raises(safetensors.SafetensorError):
            our_safetensors.load(damaged)


def test_files_are_exchanged_with_the_browser(kernel):
    folder = kernel.server.folder
    real.save(model_of(real), folder / "model.pt")
    real_safetensors.save_file(of_each_dtype(real), folder / "dtypes.safetensors")
    plain = pickle.dumps(real.tensor([2**40]))
    unpickled = kernel.value(f"""
        import pickle, safetensors.torch, torch
        model = torch.load("model.pt", weights_only=False).cuda()
        tensors = safetensors.torch.load_file("dtypes.safetensors")
        torch.save([model.state_dict(), tensors], "back.pt")
        pickle.loads({plain!r}).tolist()
    """)
    assert unpickled == [2**40]
    expected = observe(real, [model_of(real).state_dict(), of_each_dtype(real)])
    assert_matches(observe(real, real.load(folder / "back.pt", "cpu")), expected)
