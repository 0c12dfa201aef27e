"""Values of "cpu" tensors that stay on the GPU. Nothing but time may show it."""

import contextlib
import random
import re

import numpy as np
import pytest

import tablab.torch as ours
import torch
from conformance import op_db, record, values
from support.oracle import assert_same_on
from support.random_programs import generate, run
from tablab import devices, gpu
from tablab._engine import residence, routing, tape

LOOSE = {"tolerance": (2e-4, 2e-5)}


@pytest.fixture(autouse=True)
def _every_product_travels(device, monkeypatch):
    monkeypatch.setattr(routing, "WORTH_ASKING", 1)
    tape.forget_plans()
    devices.set_routing("gpu")
    yield
    devices.set_routing("auto")
    tape.forget_plans()


def send_away(x):
    """Moves the tensor's storage, and spoils the bytes that it leaves behind."""
    if x._array.layout.size:
        residence.offload.is_on = True
        residence.attempt(lambda array: None, x._array, written=x._array, work=1)
    storage = x._array.storage
    if residence.is_away(x._array) and storage.copy.shadow.host is storage.host is not None:
        left = residence._bytes_of(storage)
        storage.copy.shadow.host = left.copy()
        left[:] = 0x7F


def trainer(t, kind):
    nn = t.nn
    if kind == "cnn":
        layers = nn.Conv2d(2, 4, 3), nn.BatchNorm2d(4), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
        model, x = nn.Sequential(*layers, nn.Dropout(0.2), nn.Linear(16, 3)), t.randn(6, 2, 6, 6)
    else:
        layer = nn.TransformerEncoderLayer(8, 2, 8, 0.0, "gelu", batch_first=True)
        model = nn.Sequential(nn.Embedding(5, 8), layer, nn.Flatten(), nn.Linear(32, 3))
        x = t.randint(5, (6, 4))
    y, optimizer = t.randint(3, (6,)), t.optim.SGD(model.parameters(), 0.1, momentum=0.9)

    def step():
        loss = nn.functional.cross_entropy(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return t.tensor(loss.item())

    return model, step


@pytest.mark.parametrize("kind", ["cnn", "transformer"])
def test_training_is_pytorchs_and_reads_only_its_loss(kind):
    def program(t, _):
        model, step = trainer(t, kind)
        losses = [step(), step()]
        before = gpu.stats().readbacks
        losses += [step(), step()]
        assert t is torch or gpu.stats().readbacks - before == 2
        return losses, model.state_dict(), [each.device.type for each in model.parameters()]

    assert_same_on("cpu", program, **LOOSE)


@pytest.mark.parametrize("failure", ["lost", "lost after saving", "full"])
def test_a_failed_gpu_costs_no_value(device, monkeypatch, failure):
    def refuse(*arguments):
        raise gpu.OutOfMemoryError("full")

    def program(t, _):
        model, step = trainer(t, "cnn")
        losses = [step(), step()]
        if t is ours and failure == "full":
            monkeypatch.setattr(device.pool, "lend", refuse)
        elif t is ours:
            assert all(residence.is_away(each._array) for each in model.parameters())
            device.destroy()
        return [*losses, step(), step()], model.state_dict()

    if failure == "lost after saving":
        monkeypatch.setattr(residence, "_MOST_NOTES", 100)
    assert_same_on("cpu", program, **LOOSE)
    assert any("the GPU failed" in each.reason for each in devices.decisions())


def test_a_replay_starts_from_the_values_that_were_sent(device):
    memory = np.ones((2, 2), np.float32)
    own, shared = ours.ones(2, 2), ours.from_numpy(memory)
    product = own @ shared
    own.add_(5)
    memory *= 3
    device.destroy()
    assert product.tolist() == [[2, 2], [2, 2]]


def test_numpy_shares_memory_as_ever():
    def program(t, _):
        x = t.ones(2, 2) @ t.ones(2, 2)
        row, seen = x[0], x.numpy()
        row.add_(x.sum(0) @ x)
        first = seen.copy()
        seen *= 2
        return first.tolist(), x @ x, row

    assert_same_on("cpu", program)


def test_errors_are_raised_at_the_call():
    x = ours.ones(2, 2) @ ours.ones(2, 2)
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        x[ours.tensor([2])]
    with pytest.raises(RuntimeError, match="ZeroDivision"):
        x.argmax(0) // x.argmin(0)
    assert x.tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize("seed", range(2000, 2016))
def test_random_programs_with_moves_and_numpy_at_random_points(device, seed):
    rng, lines = random.Random(seed), []
    for line in generate(seed).splitlines():
        lines.append(line)
        if made := re.match(r"(v\d+) = ", line):
            name = made[1]
            view = f"{name}.detach().numpy()"
            extra = [f"move({name})"] * 6 + [
                f"seen.append({view}.ravel().tolist())",
                f"kept.append({view})",
            ]
            lines += [rng.choice(extra)]
            if rng.random() < 0.2:
                lines.append("for each in kept: each[...] = salt + 1")
    if seed % 8 == 0:
        lines.insert(len(lines) - 6, "lose()")
    source = "\n".join(lines)
    expected = run(torch, source, "cpu", kept=[], move=id, lose=list)["seen"]
    seen = run(ours, source, "cpu", kept=[], move=send_away, lose=device.destroy)["seen"]
    for found, wanted in zip(seen, expected, strict=True):
        scale = np.abs(wanted).max(initial=1)
        np.testing.assert_allclose(found, wanted, rtol=0, atol=1e-5 * scale, err_msg=source)
    if seed % 8 == 0:
        with contextlib.suppress(gpu.DeviceLostError):
            gpu.synchronize()


def passing_on_both_devices():
    records = [record.load("op_db", device) for device in ("cpu", "cuda")]
    return [
        name for name in records[0] if all(r[name].get("float32") == record.PASS for r in records)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", random.Random(op_db.SEED).sample(passing_on_both_devices(), 40))
def test_an_op_whose_operands_are_on_the_gpu(monkeypatch, name):
    unpack = values._unpack_tensor

    def unpack_and_send(library, *rest):
        tensor = unpack(library, *rest)
        if library is ours and not tensor.is_sparse:
            # Nothing else has the NumPy array that it was made from.
            tensor._array.storage.copy = None
            send_away(tensor)
        return tensor

    monkeypatch.setattr(values, "_unpack_tensor", unpack_and_send)
    verdict = op_db.run_entry(ours, name, "cpu", "float32", limit=1, seed=op_db.SEED)
    assert verdict.status == record.PASS, verdict.reason
