"""Values of "cpu" tensors that stay on the GPU. Nothing but time may show it."""

import dataclasses
import gc
import random

import numpy as np
import pytest

import tablab.torch as ours
import torch
from conformance import op_db, record, values
from support.moves import forced, send_away, sending
from support.oracle import assert_same_on
from support.random_programs import assert_close, generate_with_moves, run
from tablab import devices, gpu
from tablab._engine import residence
from tablab.devices import _rates, _router

LOOSE = {"tolerance": (2e-4, 2e-5)}


@pytest.fixture(autouse=True, scope="module")
def _no_garbage_on_the_gpu():
    """What another file left in a cycle, or for the next wait, would count as lost with the GPU."""
    gpu.synchronize()
    gc.collect()


@pytest.fixture(autouse=True)
def _every_product_is_offloaded(device):
    with forced():
        yield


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


def test_a_wait_reports_a_lost_gpu_only_if_the_program_had_values_there(device):
    product = ours.ones(2, 2) @ ours.ones(2, 2)
    device.destroy()
    gpu.synchronize()
    assert (product @ product).tolist() == [[8, 8], [8, 8]]
    named = product.cuda()
    device.destroy()
    with pytest.raises(gpu.DeviceLostError):
        gpu.synchronize()
    with pytest.raises(gpu.DeviceLostError):
        named.tolist()


def test_a_gpu_that_fails_while_it_is_measured_leaves_the_work_on_the_cpu(device, monkeypatch):
    monkeypatch.setattr(device, "adapter", dataclasses.replace(device.adapter, is_software=False))
    monkeypatch.setattr(_router, "_work_so_far", 1 << 40)
    monkeypatch.setattr(_router, "_cpu_ops_left", 0)
    monkeypatch.setattr(_rates, "_known", {})
    devices.set_routing("auto")
    device.destroy()
    assert (ours.ones(200, 200) @ ours.ones(200, 200)).unique().tolist() == [200]
    assert "the GPU failed" in devices.decisions()[-1].reason


def test_a_replay_starts_from_the_values_that_were_sent(device):
    memory = np.ones((2, 2), np.float32)
    own, shared = ours.ones(2, 2), ours.from_numpy(memory)
    product = own @ shared
    own.add_(5)
    memory *= 3
    device.destroy()
    assert product.tolist() == [[2, 2], [2, 2]]


@pytest.mark.parametrize("is_lost", [False, True])
def test_products_of_numpy_memory_that_are_read_at_once_need_no_note(device, is_lost):
    a, b = np.arange(12, dtype=np.float32).reshape(3, 4), np.ones((5, 4), np.float32)
    left, right = ours.from_numpy(a), ours.from_numpy(b).T
    gpu.synchronize()
    (ours.ones(2, 2) @ ours.ones(2, 2)).numpy()  # A new device clears the caches at its first plan.
    (left @ right).numpy()
    results, expected, stayed = [], [], []
    for turn in range(residence._ROUND_TRIPS + 2):
        if is_lost and turn == 3:
            device.destroy()
        results.append(left @ right)
        expected.append(a @ b.T)
        stayed.append(residence.is_away(results[-1]._array))
        a += 1
        b[turn % 5] *= 2
    np.testing.assert_array_equal([each.numpy() for each in results], expected)
    assert not any(stayed[:3])
    assert stayed[-1]


@pytest.mark.parametrize("is_lost", [False, True])
@pytest.mark.parametrize("few_weights", [0, 1 << 22])
def test_attention_with_no_gradient(device, monkeypatch, few_weights, is_lost):
    monkeypatch.setattr("tablab._engine.attention._FEW_WEIGHTS", few_weights)

    def program(t, _):
        attend = t.nn.functional.scaled_dot_product_attention
        query, key = t.randn(2, 7, 4, 8).transpose(1, 2), t.randn(2, 2, 9, 8)
        seen = (t.rand(2, 1, 7, 9) > 0.3) & (t.arange(7)[:, None] != 2)
        results = [
            attend(query, key, key + 1, seen, enable_gqa=True),
            attend(query, query, query, is_causal=True, scale=0.1),
            attend(query[0], key[0, :1], key[1, :1], t.randn(9)),
        ]
        if t is ours:
            assert all(residence.is_away(each._array) for each in results)
            if is_lost:
                device.destroy()
        return [each.contiguous() for each in results]

    assert_same_on("cpu", program, **LOOSE)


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
    source = generate_with_moves(seed)
    expected = run(torch, source, "cpu", kept=[], move=id, lose=list)["seen"]
    seen = run(ours, source, "cpu", kept=[], move=send_away, lose=device.destroy)["seen"]
    assert_close(seen, expected, source)
    gpu.synchronize()


def passing_on_both_devices():
    records = [record.load("op_db", device) for device in ("cpu", "cuda")]
    return [
        name for name in records[0] if all(r[name].get("float32") == record.PASS for r in records)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("name", random.Random(op_db.SEED).sample(passing_on_both_devices(), 40))
def test_an_op_whose_operands_are_on_the_gpu(monkeypatch, name):
    monkeypatch.setattr(values, "_unpack_tensor", sending(values._unpack_tensor))
    verdict = op_db.run_entry(ours, name, "cpu", "float32", limit=1, seed=op_db.SEED)
    assert verdict.status == record.PASS, verdict.reason
