"""Planted faults in a small transformer, and the tools that must find them."""

import copy
import math
import sys
import warnings

import numpy as np
import pytest

import tablab.torch as torch
from tablab import debug
from tablab.debug import trace
from tablab.torch import nn


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(8, 24)

    def forward(self, x):
        q, k, v = self.qkv(x).chunk(3, -1)
        return nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True), (k, v)


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.attn = Attention()
        self.mlp = nn.Sequential(nn.Linear(8, 8), nn.ReLU())

    def forward(self, x):
        mixed, pair = self.attn(x)
        return x + mixed + self.mlp(x), pair


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = nn.Embedding(16, 8)
        self.blocks = nn.ModuleList(Block() for _ in range(3))
        self.head = nn.Linear(8, 16)

    def forward(self, ids):
        x, cache = self.tokens(ids), []
        for block in self.blocks:
            x, pair = block(x)
            cache.append(pair)
        return self.head(x), cache


@pytest.fixture
def model(device):
    torch.manual_seed(0)
    yield Model().cuda().requires_grad_(False)
    trace.disable()


@pytest.fixture
def ids():
    return torch.tensor([[3, 1, 4, 1, 5, 9]], device="cuda")


def test_the_trace_finds_an_exploding_layer(model, ids):
    model.blocks[1].mlp[0].weight.mul_(1e9)
    with trace("layers", model=model, history=2):
        model(ids)
    found = trace.first_issue
    assert (found.message, found.category, found.layer) == ("blocks.1.mlp.0", "ffn", 1)
    assert found.issues[0].startswith("extreme values")
    assert len(trace.history()) == 2
    assert "blocks.1.mlp.0" in trace._repr_html_()


def test_every_category_is_fed_without_editing_the_model(model, ids):
    with trace("full", model=model):
        model.load_state_dict(model.state_dict())
        logits, _ = model(ids)
    assert {entry.category for entry in trace.history()} == set(trace.categories)
    assert trace.history("logits")[0].data.max == logits.max().item()
    assert next(iter(trace.history("sample")[0].data["top"])) == logits[0, -1].argmax().item()
    assert trace.history("kv", layer=2)[0].data["keys"].shape == (1, 6, 8)
    assert trace.first_issue is None


def test_filters_and_the_step_limit(model, ids, capsys):
    with trace("attn, mine", model=model, layers=[1], max_decode_steps=1, echo=True):
        for _ in range(3):
            model(ids)
            trace.log("mine", "kept", data={"x": np.ones(3), "note": 7})
            trace.log("mine", "another layer", layer=0)
            trace.log("sample", "another category")
    expected = [
        (step, name) for step in (0, 1) for name in ("blocks.1.attn.qkv", "blocks.1.attn", "kept")
    ]
    assert [(entry.step, entry.message) for entry in trace.history()] == expected
    assert "[mine] step 1: kept | x: float64[3]" in capsys.readouterr().out
    with trace("all -kv"):
        assert (trace.wants("mine"), trace.wants("kv")) == (True, False)
    with pytest.raises(ValueError, match="unknown preset"):
        trace.enable(preset="slow")


def test_a_trace_that_is_off_leaves_nothing_running(model, ids, device):
    trace.attach(model)
    with trace("quick"):
        model(ids)
    assert trace.history("embed")
    assert not device.watchers
    assert not any(m._forward_hooks or m._forward_pre_hooks for m in model.modules())
    reads, count = device.readbacks, len(trace.history())
    trace.log("embed", "unseen", data=ids)
    assert (device.readbacks, len(trace.history())) == (reads, count)
    trace.detach(model)


def test_kernel_step_shows_outputs_whose_buffers_are_reused_later(device):
    x = torch.full((16, 16), 2.0, device="cuda")
    with trace("kernel step"):
        y = x @ x @ x @ x
        y[0].fill_(math.nan)
    outputs = [output for entry in trace.history() for output in entry.data["outputs"]]
    assert [output.max for output in outputs[:3]] == [64, 2048, 65536]
    assert all(entry.data["workgroups"] >= 1 for entry in trace.history())
    assert "matmul" in trace.history()[0].message
    assert (trace.first_issue is trace.history()[-1], outputs[-1].nan_count) == (True, 16)
    assert y[1, 0].item() == 65536


def test_kernel_step_blames_no_kernel_for_what_its_buffer_held_before(device):
    parts = [torch.ones(rows, 4).cuda() for rows in (3, 2, 3)]
    leftovers = [torch.full((32,), math.nan).cuda() * 1 for _ in range(40)]
    assert all(each.isnan().all() for each in leftovers)
    del leftovers
    with trace("kernel_step"):
        assert torch.cat(parts).cumsum(0)[-1].tolist() == [8] * 4
    assert trace.first_issue is None


def test_kernel_step_does_not_swallow_a_gpu_error(device):
    with trace("kernel_step"):
        y = torch.ones(4, device="cuda")[torch.tensor([9], device="cuda")].cumsum(0)
    assert "out of bounds" in str(trace.history()[-1])
    with pytest.raises(IndexError):
        y.tolist()


def test_compare_modules_finds_the_first_layer_that_differs(model, ids, tmp_path):
    assert debug.compare_modules(model, "cpu", ids).match
    debug.record_modules(model, ids).save(tmp_path / "good.npz")
    good = copy.deepcopy(model).cpu()
    model.blocks[1].attn.qkv.bias[3] += 0.01
    for reference in (good, tmp_path / "good.npz"):
        found = debug.compare_modules(model, reference, ids)
        assert (found.match, found.first_mismatch) == (False, "blocks.1.attn.qkv")
        assert "part at blocks.1.attn.qkv" in repr(found)
    del good.blocks[2]
    assert debug.compare_modules(model, good, ids, atol=10).first_mismatch == "blocks.2.attn.qkv"


def test_real_pytorch_can_be_the_reference(device):
    import torch as real

    def build(library):
        library.manual_seed(0)
        shared = library.nn.Linear(4, 4)
        return library.nn.Sequential(shared, library.nn.ReLU(inplace=True), shared)

    recording = debug.record_modules(build(real), real.ones(2, 4))
    found = debug.compare_modules(build(torch).cuda(), recording, torch.ones(2, 4))
    assert (found.match, list(found.layers)) == (True, ["0", "1", "0#2", "(model)"])
    assert recording.outputs["0"].min() < 0


def test_damaged_and_future_recordings_are_refused(tmp_path):
    path = tmp_path / "run.npz"
    debug.Recording({"a": np.ones(100)}).save(path)
    path.write_bytes(path.read_bytes()[:-50])
    with pytest.raises(ValueError, match="not a whole recording"):
        debug.Recording.load(path)
    np.savez(path, format=2, names=["a"])
    with pytest.raises(ValueError, match="later release"):
        debug.Recording.load(path)


def test_the_cache_report_finds_stale_entries(model, ids):
    fresh = model(ids)[1]
    cache = [[nn.functional.pad(part, (0, 0, 0, 2)) for part in pair] for pair in fresh]
    assert debug.kv_cache_report(cache, length=6, reference=fresh).healthy
    cache[1][0][0, 4] = model(ids.flip(1))[1][1][0][0, 4]
    assert debug.kv_cache_report(cache, length=6).healthy
    report = debug.kv_cache_report(cache, length=6, reference=fresh)
    assert report.issues == ["layer 1 keys: stale: positions [4] differ from the reference"]
    cache[0][1][0, 2] = 0
    cache[2][0][0, 7] = 1
    report = debug.kv_cache_report(cache, length=6)
    assert [layer.stale_positions for layer in report.layers] == [[2], [], [7]]
    assert "short" in debug.kv_cache_report([fresh[0], [x[:, :5] for x in fresh[1]]]).issues[0]
    with pytest.raises(TypeError, match="pair"):
        debug.kv_cache_report([ids])


@pytest.mark.parametrize("place", ["cpu", "cuda"])
@pytest.mark.parametrize(
    ("compute", "name"),
    [
        (lambda x: torch.log(x - 2), "log"),
        (lambda x: (x - 1) / (x - 1), "div"),
        (lambda x: (-x).sqrt_(), "sqrt"),
        (lambda x: torch.softmax(x * -math.inf, dim=0), "softmax"),
        (lambda x: nn.LogSoftmax(0)(x * math.inf), "log_softmax"),
    ],
)
def test_detect_anomaly_names_the_first_forward_nan(place, compute, name):
    x = torch.ones(3, device=place)
    with warnings.catch_warnings(record=True) as caught, torch.autograd.detect_anomaly():
        warnings.simplefilter("always")
        torch.empty(50, device=place)[1:]
        (compute(x) * 2).add_(1).sum()
    messages = [str(each.message) for each in caught if "NaN" in str(each.message)]
    assert len(messages) == 1
    assert messages[0].startswith(
        f"{name} produced NaN at {__file__}, line {compute.__code__.co_firstlineno}"
    )
    assert sys.getprofile() is None


@pytest.mark.parametrize("place", ["cpu", "cuda"])
def test_detect_anomaly_names_a_backward_nan(place):
    x = torch.zeros(3, device=place, requires_grad=True)
    with torch.autograd.detect_anomaly():
        root = x.sqrt()
        with pytest.raises(RuntimeError, match=r"SqrtBackward0.*line \d+: root = x.sqrt\(\)"):
            (root * 0).sum().backward()
        with (
            pytest.warns(RuntimeWarning),
            pytest.raises(RuntimeError, match="Earlier, log produced NaN"),
        ):
            ((x - 1).log() ** 2).sum().backward()


def test_detect_anomaly_reports_the_same_line_each_time():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for _ in range(3):
            with torch.autograd.detect_anomaly():
                torch.tensor([-1.0]).log()
    assert sum("log produced NaN" in str(each.message) for each in caught) == 3


@pytest.mark.parametrize("filler", [-np.inf, -1e9, np.finfo(np.float32).min])
def test_a_mask_is_no_issue_but_what_comes_after_it_is(device, filler):
    scores = torch.ones(4, 4, device="cuda")
    masked = scores.masked_fill(scores.triu(1).bool(), float(filler))
    with trace("mine"):
        trace.log("mine", "masked", data=[masked, masked.cpu().numpy()])
        assert trace.first_issue is None
        trace.log("mine", "blown", data=masked * torch.tensor([3e7, 1, 1, 1], device="cuda"))
    assert trace.first_issue.message == "blown"


def test_a_long_trace_shows_its_end_and_its_issues():
    with trace("mine", history=900):
        for i in range(1000):
            trace.log("mine", f"entry {i}.", data=np.array([np.nan if i % 400 == 50 else 1]))
    for shown in (repr(trace), trace._repr_html_()):
        assert all(part in shown for part in ("last 900 of 1,000", "entry 450.", "entry 999."))


def test_a_misspelt_preset_or_category_is_pointed_out():
    for slip, meant in [("atention", "attention"), ("layres", "layers"), ("Quick", "quick")]:
        with pytest.raises(ValueError, match=f"did you mean '{meant}'"):
            trace(slip)
    with pytest.warns(UserWarning, match="'logits'"), trace("attn, logit, verbose"):
        pass
    assert "nothing was logged under logit, verbose" in repr(trace)
