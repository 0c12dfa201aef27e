"""The profiler, fused sources and the user's own WGSL, natively and in the browser."""

import dataclasses
import json
import re

import pytest

import tablab.torch as torch
from tablab import debug, gpu

SCALE = """
struct Settings { factor: f32, shift: i32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;  // @binding(9) is only a comment
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> settings: Settings;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if (id.x >= arrayLength(&y)) { return; }
  y[id.x] = x[arrayLength(&x) - 1u - id.x] * settings.factor + f32(settings.shift);
}
"""
BROKEN = SCALE.replace("settings.factor", "missing_name")

pytestmark = pytest.mark.filterwarnings("ignore::tablab._engine.fallback.FallbackWarning")


@pytest.mark.parametrize("clock", ["gpu", "wall"])
def test_a_profile_accounts_for_all_the_work(device, monkeypatch, tmp_path, clock):
    if clock == "wall":
        monkeypatch.setattr(
            device, "adapter", dataclasses.replace(device.adapter, features=frozenset())
        )
    elif "timestamp-query" not in device.adapter.features:
        clock = "wall"
    gpu.pipelines.clear()
    before = gpu.stats()
    with debug.profile() as profile:
        x = torch.ones(64, 64).cuda()
        product = x @ x @ x
        corner = product[0, 0].item()
        product[0, :2].double().exp()
    assert (corner, profile.clock) == (4096, clock)
    assert sum(k.calls for k in profile.kernels) == gpu.stats().dispatches - before.dispatches
    assert sum(k.calls for k in profile.kernels if "matmul" in k.name) == 2
    assert all(k.milliseconds > 0 for k in profile.kernels)
    assert any("matmul" in event.name for event in profile.compiles)
    assert [(e.kind, e.nbytes) for e in profile.transfers[:2]] == [("upload", 16384), ("read", 4)]
    assert sum(profile.fallbacks.values()) == gpu.stats().fallbacks - before.fallbacks > 0
    assert profile.peak_bytes >= before.bytes_in_use + 3 * 16384
    assert "<svg" in profile._repr_html_()
    profile.events += profile.compiles * 50
    assert float(re.search(r"compiles: \d+, (\S+) ms", repr(profile))[1]) <= profile.milliseconds
    assert not device.watchers

    profile.export(tmp_path / "trace.json")
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = [event for event in events if event.get("cat") == "kernel"]
    assert sum(event["dur"] for event in slices) == pytest.approx(
        1000 * sum(k.milliseconds for k in profile.kernels)
    )
    assert {event["ph"] for event in events} == {"M", "X", "b", "e", "C"}


def test_a_profile_that_fails_leaves_the_device_unwatched(device):
    with pytest.raises(RuntimeError, match="already running"), debug.profile(), debug.profile():
        pass
    assert not device.watchers


def test_wgsl_shows_one_kernel_for_an_elementwise_chain(device):
    x = torch.ones(8).cuda()
    (kernel,) = debug.wgsl(lambda: (x * 2 + 1).tanh()).kernels
    assert kernel.name == "mul+add+tanh"
    assert "fn main" in kernel.source
    assert "No GPU kernel" in repr(debug.wgsl(torch.exp, x.cpu()))
    with pytest.raises(TypeError, match="lambda"):
        debug.wgsl(x)


def test_custom_kernels_work_on_views_and_aliases_and_are_cached(device):
    kernel = debug.Kernel(SCALE, "scale")
    x, grid = torch.arange(3.0, device="cuda") + 1, torch.zeros(3, 2, device="cuda")
    kernel(x, grid[:, 1], workgroups=1, factor=2, shift=-1)
    assert grid.tolist() == [[0, 5], [0, 3], [0, 1]]
    compilations = gpu.pipelines.stats().compilations
    y = torch.ones(3).cuda()
    debug.Kernel(SCALE)(x, y, workgroups=(1, 1), factor=0.5, shift=0)
    assert (y.tolist(), y._version) == ([1.5, 1, 0.5], 1)
    assert gpu.pipelines.stats().compilations == compilations
    kernel(x, x, workgroups=1, factor=1, shift=0)
    assert x.tolist() == [3, 2, 1]


def test_a_compile_error_names_the_line_and_spoils_nothing(device):
    x, y = torch.ones(3, device="cuda"), torch.zeros(3, device="cuda")
    for _ in range(2):
        with pytest.raises(gpu.ShaderError, match=r"at line 10:\n.*missing_name"):
            debug.Kernel(BROKEN)(x, y, workgroups=1, factor=1, shift=0)
    assert y.tolist() == [0, 0, 0]


def test_bad_launches_are_refused(device):
    kernel, x = debug.Kernel(SCALE), torch.ones(3, device="cuda")
    good = {"workgroups": 1, "factor": 1, "shift": 0}
    for tensors, changes, message in [
        ((x,), {}, r"takes 2 tensors \(x, y\)"),
        ((x.cpu(), x), {}, "GPU memory"),
        ((x.long(), x), {}, "holds f32, but the tensor is int64"),
        ((x, x.clone().requires_grad_()), {}, "requires grad"),
        ((x, x), {"shift": 2**31}, "does not fit in i32"),
        ((x, x), {"extra": 1}, "uniform values"),
        ((x, x), {"workgroups": 2**32}, "workgroups"),
    ]:
        with pytest.raises((TypeError, ValueError, RuntimeError), match=message):
            kernel(*tensors, **good | changes)


def test_in_the_browser(kernel):
    found = kernel.value(f"""
        import math, torch
        from tablab import debug, gpu
        x, y = torch.arange(3.0, device="cuda"), torch.zeros(3, device="cuda")
        debug.Kernel({SCALE!r})(x, y, workgroups=1, factor=2, shift=1)
        try:
            debug.Kernel({BROKEN!r})(x, y, workgroups=1, factor=2, shift=1)
        except gpu.ShaderError as error:
            problem = str(error).splitlines()[0]
        big = torch.ones(300, 1000, device="cuda", dtype=torch.float16)
        big[-1, -1] = math.nan
        with debug.profile() as profile:
            z = x.exp()
        with debug.trace("kernel_step"):
            z = x * 3
        stepped = debug.trace.history()[0].data["outputs"][0].max
        differs = debug.compare(x, [0, 1, 2.5]).max_diff_index
        y.tolist(), problem, debug.inspect(big).first_nonfinite, profile.clock, stepped, differs
    """)
    assert found == ([5, 3, 1], "custom did not compile, at line 10:", (299, 999), "gpu", 6, (2,))
    messages = kernel.run("%%gpu_profile\nz = x.sin()")
    (shown,) = (m["content"]["data"] for m in messages if m["msg_type"] == "display_data")
    assert "1 dispatches" in shown["text/plain"]
    assert ">sin<" in shown["text/html"]
    messages = kernel.run("with torch.autograd.detect_anomaly():\n    z = torch.log(x - 1)")
    assert "line 2: z = torch.log(x - 1)" in "".join(m["content"].get("text", "") for m in messages)
