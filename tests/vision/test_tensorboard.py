"""Our logs, read by TensorBoard's own reader, beside those of PyTorch's writer."""

import importlib
import io

import numpy as np
import pytest
from PIL import Image

import tablab.torch
import torch


@pytest.fixture
def read(installed_aside, monkeypatch):
    monkeypatch.syspath_prepend(installed_aside("tensorboard==2.22.0", "absl-py"))
    reader = importlib.import_module("tensorboard.compat.tensorflow_stub.pywrap_tensorflow")
    event = importlib.import_module("tensorboard.compat.proto.event_pb2").Event

    def events(path):
        records = reader.PyRecordReader_New(str(path))
        while True:
            try:
                records.GetNext()
            except reader.errors.OutOfRangeError:
                return
            yield event.FromString(records.record())

    return lambda folder: [
        (str(path.parent.relative_to(folder)), each.step, value)
        for path in sorted(folder.rglob("events.*"), key=lambda path: path.parent)
        for each in events(path)
        for value in each.summary.value
    ]


def write(library, folder):
    library.manual_seed(0)
    module = importlib.import_module(f"{library.__name__}.utils.tensorboard")
    with module.SummaryWriter(folder) as writer:
        writer.add_scalar("loss/train", library.ones((), requires_grad=True) / 3, 300)
        writer.add_scalars("a/b", {"x": 1, "y": np.float32(2.5)}, 2**40)
        writer.add_text("note", "naïve", 1)
        writer.add_histogram("weights", library.rand(50) - 0.5, 2)
        writer.add_image("one", library.rand(1, 4, 5))
        writer.add_images("many", library.rand(9, 3, 2, 2), 3)


def test_logs_hold_what_pytorchs_hold(read, tmp_path):
    write(torch, tmp_path / "real")
    write(tablab.torch, tmp_path / "ours")
    pairs = list(zip(read(tmp_path / "ours"), read(tmp_path / "real"), strict=True))
    assert len(pairs) == 7
    for (*place, ours), (*real_place, real) in pairs:
        assert (place, ours.tag, ours.simple_value) == (real_place, real.tag, real.simple_value)
        assert (ours.tensor, ours.metadata) == (real.tensor, real.metadata)
        for name in ("min", "max", "num", "sum", "sum_squares", "bucket", "bucket_limit"):
            np.testing.assert_allclose(getattr(ours.histo, name), getattr(real.histo, name))
        if real.HasField("image"):
            pictures = [Image.open(io.BytesIO(x.image.encoded_image_string)) for x in (ours, real)]
            np.testing.assert_array_equal(*pictures)


def test_what_is_not_logged_warns(tmp_path):
    writer = tablab.torch.utils.tensorboard.SummaryWriter(tmp_path)
    with pytest.warns(UserWarning, match="add_video"):
        writer.add_video("film", None)


def test_tensorboard_reads_a_graph_and_obeys_a_purge(read, tmp_path):
    nn, module = tablab.torch.nn, importlib.import_module("tablab.torch.utils.tensorboard")
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3))
    first = module.SummaryWriter(tmp_path)
    first.add_graph(model, tablab.torch.ones(4, 2))
    for step in range(4):
        first.add_scalar("loss", step, step)
    first.close()
    with module.SummaryWriter(tmp_path, purge_step=2) as second:
        second.add_scalar("loss", 9, 2)
    reader = importlib.import_module("tensorboard.backend.event_processing.event_accumulator")
    logs = reader.EventAccumulator(str(tmp_path)).Reload()
    assert [each.value for each in logs.Scalars("loss")] == [0, 1, 9]
    nodes = logs.Graph().node
    assert [each.op for each in nodes] == ["IO Node", "aten::linear", "aten::batch_norm", "IO Node"]
    assert [each.input for each in nodes[1:]] == [[each.name] for each in nodes[:-1]]
    assert nodes[1].name.startswith("Sequential/Linear[0]/")
    assert [each.size for each in nodes[1].attr["_output_shapes"].list.shape[0].dim] == [4, 3]
    assert model[1].training and model[1].num_batches_tracked == 0
