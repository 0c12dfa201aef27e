"""The choices are tested on stated rates, since a test may not depend on this machine's speed."""

import dataclasses
import math

import numpy as np
import pytest

import tablab.torch as torch
import torch as real_torch
from tablab import _page, devices, gpu
from tablab._engine import residence
from tablab.devices import _overview, _rates, _router

RATES = devices.Rates(
    cpu_launch=5e-6,
    cpu_bandwidth=8e9,
    cpu_matmul=1e10,
    cpu_convolution=5e9,
    cpu_attention=3e9,
    launch=1e-5,
    readback=5e-4,
    upload=2e9,
    download=2e9,
    gpu_matmul=5e12,
)


@pytest.fixture
def adapter(device, monkeypatch):
    """Makes the adapter pass for a discrete GPU with RATES, and returns how to change it more."""

    def change(**fields):
        monkeypatch.setattr(device, "adapter", dataclasses.replace(device.adapter, **fields))

    # The engine's tuning is settled first, so that it stays that of the real adapter.
    (torch.ones(8, 8, device="cuda") @ torch.ones(8, 8, device="cuda")).cpu()
    change(name="NVIDIA test", is_software=False, features=frozenset())
    monkeypatch.setattr(_rates, "_known", {_rates._adapter_key(): RATES})
    monkeypatch.setattr(_router, "_account", _router._Account())
    monkeypatch.setattr(_router, "_cpu_ops_left", 0)
    yield change
    residence.end_offload()
    devices.set_routing("auto")


def test_heavy_products_go_to_the_gpu_and_single_passes_stay(adapter):
    square = np.random.default_rng(0).normal(size=(400, 400)).astype(np.float32)
    before = gpu.stats()
    product = torch.from_numpy(square) @ torch.from_numpy(square)
    heavy = devices.decisions()[-1]
    assert (heavy.device, product.device.type) == ("gpu", "cpu")
    assert "matmul of 400x400 and 400x400 ran on the GPU: about" in str(heavy)
    assert gpu.stats().dispatches > before.dispatches
    np.testing.assert_allclose(product.numpy(), square @ square, atol=1e-3)
    assert gpu.stats().bytes_in_use == before.bytes_in_use

    residence.end_offload()
    before = gpu.stats()
    torch.from_numpy(np.ones((2048, 2048), np.float32)) @ torch.ones(2048, 1)
    assert devices.decisions()[-1].device == "cpu"
    devices.set_routing("cpu")
    torch.from_numpy(square) @ torch.from_numpy(square)
    assert devices.decisions()[-1].reason == "routing is turned off"
    assert gpu.stats().dispatches == before.dispatches


def test_a_routed_op_sees_writes_made_through_numpy(adapter):
    devices.set_routing("gpu")
    memory = np.ones((64, 64), np.float32)
    tensor = torch.from_numpy(memory)
    first = tensor @ tensor
    memory *= 2
    assert (first[0, 0].item(), (tensor @ tensor)[0, 0].item()) == (64, 256)


@pytest.mark.parametrize(
    ("op", "shapes"),
    [("convolution", [(2, 8, 12, 12), (8, 8, 3, 3)]), ("attention", [(2, 2, 32, 16)] * 3)],
)
def test_routed_ops_and_their_gradients_match_pytorch(adapter, op, shapes):
    def run(library):
        rng = np.random.default_rng(0)
        inputs = [
            library.tensor(rng.normal(size=s).astype("f4"), requires_grad=True) for s in shapes
        ]
        functions = library.nn.functional
        output = (
            functions.conv2d if op == "convolution" else functions.scaled_dot_product_attention
        )(*inputs)
        output.square().sum().backward()
        return [each.detach().numpy() for each in (output, *(x.grad for x in inputs))]

    devices.set_routing("gpu")
    _router._recent.clear()
    for got, expected in zip(run(torch), run(real_torch), strict=True):
        np.testing.assert_allclose(got, expected, atol=1e-5 * np.abs(expected).max())
    assert (devices.decisions()[0].op, devices.decisions()[0].device) == (op, "gpu")


def test_a_software_adapter_gets_no_work(adapter):
    adapter(is_software=True)
    torch.ones(400, 400) @ torch.ones(400, 400)
    assert "software" in devices.decisions()[-1].reason


def test_every_two_strategies_disagree_somewhere(adapter):
    sizes = [(10 ** (power / 8), batch) for power in range(24, 56) for batch in (1, 16)]
    choices = {
        tuple(devices.route(size, batch, strategy=strategy).device for size, batch in sizes)
        for strategy in ("auto", "latency", "throughput", "power")
    }
    assert len(choices) == 4
    assert all((each[0], each[-1]) == ("cpu", "cuda") for each in choices)


def test_only_precisions_that_the_adapter_has_are_recommended(adapter):
    for wanted in ("float16", "bfloat16"):
        advice = devices.route(1e6, 256, wanted, training=True)
        assert (advice.device, advice.precision, advice.mixed_precision) == (
            "cuda",
            "float32",
            False,
        )
        assert f"no {wanted}" in advice.reason
    assert devices.route(1e6, 256, "float64").device == "cpu"
    adapter(features=frozenset({"shader-f16"}))
    advice = devices.route(1e6, 256, "float16", training=True)
    assert (advice.precision, advice.mixed_precision) == ("float16", True)
    assert 0.5 <= advice.confidence < 1


def test_a_model_is_never_sent_where_it_does_not_fit(adapter, device):
    size = device.max_buffer_bytes // 3
    assert devices.route(size, 64).device == "cpu"
    adapter(features=frozenset({"shader-f16"}))
    assert devices.route(size, 64).precision == "float16"
    with pytest.raises(MemoryError, match="fits no device"):
        devices.route(1e13)


@pytest.mark.parametrize(
    "bad",
    [
        {"model_size": math.nan},
        {"model_size": "1M"},
        {"batch_size": 0},
        {"precision": "int3"},
        {"strategy": "x"},
    ],
)
def test_bad_arguments_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        devices.route(**{"model_size": 1e6, **bad})


@pytest.mark.parametrize("stored", [None, "{", "[]", '{"launch": 1}', '{"cpu_launch": -1}'])
def test_damaged_stored_rates_are_ignored(monkeypatch, stored):
    monkeypatch.setattr(_page, "ask", lambda *_, **__: stored)
    assert _rates._recall("key") is None


def test_the_overview_tells_the_kinds_apart(monkeypatch, device):
    def offered(name, software=False):
        limits = {"maxBufferSize": 1 << 28}
        return {"name": name, "vendor": "", "software": software, "features": [], "limits": limits}

    adapters = [offered("amd <rdna-3>"), offered("intel gen-12lp"), offered("swiftshader", True)]
    hardware = {"cores": 8, "adapters": adapters, "npu": True}
    monkeypatch.setattr(_overview, "_list_hardware", lambda: hardware)
    found = devices.overview()
    assert [each.kind for each in found] == ["cpu", "discrete", "integrated", "software", "npu"]
    assert not found[-1].in_use
    assert "<td>amd &lt;rdna-3&gt;</td>" in found._repr_html_()


def test_a_full_gpu_leaves_the_op_to_the_cpu(adapter, device, monkeypatch):
    def refuse(data):
        raise gpu.OutOfMemoryError("full")

    monkeypatch.setattr(device, "upload", refuse)
    assert (torch.ones(400, 400) @ torch.ones(400, 400))[0, 0].item() == 400


def test_light_work_comes_home_and_a_loop_does_not_thrash(adapter):
    def reads_in(steps, step):
        before = gpu.stats().readbacks
        for _ in range(steps):
            step()
        return gpu.stats().readbacks - before

    weight = torch.ones(512, 512) @ torch.ones(512, 512)
    small = weight[:4, :4] / 512
    assert residence.is_away(small._array)
    assert reads_in(200, lambda: (small * 2).sum().item()) < 60
    assert "too light" in str(devices.decisions()[-1])
    assert reads_in(20, lambda: (small * 2).sum().item()) == 0

    # It would pay if its result stayed, but each one is read.
    x = torch.ones(130, 130)
    assert 0 < reads_in(400, lambda: (x @ x)[0, 0].item()) < 40
