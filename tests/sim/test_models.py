"""Models that are run again, and what a solution offers."""

import gc
import pickle

import numpy as np
import pytest

from support import equations as eq
from support.equations import GPU, event, on_both, reference
from tablab import _gpu, sim
from tablab._gpu.errors import DeviceLostError
from tablab.sim import _model
from tablab.sim._trace.equations import Equations


def test_an_ensemble_is_one_solver_dispatch_and_stays_on_the_gpu(device):
    rhos = np.linspace(0, 28, 2000)
    model = sim.Model(eq.lorenz, (0, 1), [1, 1, 1], dt=0.005, sweep={"rho": rhos}, t_eval=[0.5, 1])
    model.solve()
    dispatches, uploaded, read = device.dispatches, device.bytes_uploaded, device.bytes_read
    run = model.solve(params={"sigma": 9})
    assert (run.success, run.details.device, run.status.shape) == (True, "gpu", (2000,))
    assert device.dispatches - dispatches <= 2
    assert device.bytes_uploaded - uploaded < 64
    assert device.bytes_read - read < 64
    assert (type(run.y), run.y.shape, run.y.dtype) == (np.ndarray, (2000, 3, 2), np.float32)
    for member in (0, 1234, 1999):
        expected = reference(eq.lorenz, (0, 1), [1, 1, 1], run.t, sigma=9, rho=rhos[member])
        np.testing.assert_allclose(run.y[member], expected, atol=2e-4)


def test_more_members_than_one_row_of_workgroups_holds(device, monkeypatch):
    monkeypatch.setitem(device.adapter.limits, "maxComputeWorkgroupsPerDimension", 7)
    rates = np.linspace(0, 1, 1001)
    run = sim.solve(eq.decay, (0, 1), [1], dt=0.1, sweep={"rate": rates}, **GPU)
    np.testing.assert_allclose(run.y[:, 0], np.exp(-np.outer(rates, run.t)), atol=2e-6)


def test_models_keep_their_programs_and_results_stay_apart(device):
    first = sim.Model(eq.decay, (0, 1), [1], dt=0.01, params={"rate": 2})
    second = sim.Model(eq.lorenz, (0, 1), [1, 1, 1], dt=0.01)
    unread = first.solve()
    second.solve()
    before = device.pipelines.stats().compilations
    for rate in range(3):
        assert first.solve(params={"rate": rate}, y0=[3]).y[0, -1] == pytest.approx(
            3 / np.e**rate, 1e-5
        )
        second.solve(t_span=(0, 2), dt=0.02)
    assert device.pipelines.stats().compilations == before
    assert unread.y[0, -1] == first.solve().y[0, -1] == pytest.approx(np.exp(-2), 1e-5)
    first.params["rate"] = 1
    assert first.solve().y[0, -1] == pytest.approx(np.exp(-1), 1e-5)


def test_a_steady_model_is_traced_while_the_gpu_works_and_an_edit_wastes_one_launch(device):
    rate, launches = [1.0], []

    def f(t, y):
        launches.append(device.dispatches - before)
        return -rate[0] * y

    model = sim.Model(f, (0, 1), [1], dt=0.01, **GPU)
    costs = []
    for rate[0], start in ((1, 1), (1, 2), (1, 3), (2, 1), (3, 1), (4, 1)):
        before, launches[:] = device.dispatches, []
        assert model.solve(y0=[start]).y[0, -1] == pytest.approx(start / np.e ** rate[0], 1e-5)
        costs.append((launches[0], device.dispatches - before))
    assert costs == [(0, 2), (0, 2), (2, 2), (2, 4), (0, 2), (0, 2)]


@pytest.mark.parametrize("options", [{"device": "cpu"}, {"y0": np.ones(100)}])
def test_a_steady_model_sees_an_edit_on_every_solver(options):
    model = sim.Model(**{"f": eq.decay, "t_span": (0, 1), "y0": [1], "dt": 0.05, **options})
    for model.params["rate"] in (1, 1, 1, 2):
        assert model.solve().y[0, -1] == pytest.approx(np.exp(-model.params["rate"]), 1e-4)


def test_an_old_trace_is_not_refused_in_place_of_the_mended_model():
    model = sim.Model(eq.decay, (0, 1), [0], dt=0.1, params={"rate": 1e50}, device="cpu")
    for _ in range(3):
        model.solve()
    model.params["rate"] = 1
    assert model.solve(y0=[1], **GPU).y_final.item() == pytest.approx(np.exp(-1), 1e-5)


def test_buffers_go_when_the_model_and_its_results_do(device):
    gc.collect()
    before = device.pool.bytes_in_use
    model = sim.Model(eq.decay, (0, 1), [1], dt=0.1, sweep={"rate": np.ones(5000)})
    for _ in range(2):
        model.solve()
    held = device.pool.bytes_in_use
    for _ in range(5):
        model.solve().mean()
    assert before < held == device.pool.bytes_in_use
    del model
    assert device.pool.bytes_in_use == before


def test_a_model_rebuilds_after_a_lost_device(device):
    model = sim.Model(eq.decay, (0, 1), [1], dt=0.1, sweep={"rate": np.ones(1000)}, **GPU)
    expected, unread = model.solve().y, model.solve()
    device.destroy()
    np.testing.assert_array_equal(model.solve().y, expected)
    with pytest.raises(DeviceLostError):
        _ = unread.y


def test_without_a_gpu_auto_uses_the_cpu(monkeypatch):
    monkeypatch.setattr(_gpu, "find_device", lambda: None)
    run = sim.solve(eq.decay, (0, 1), 1.0, dt=0.1)
    assert (run.details.device, run.y.dtype) == ("cpu", np.float32)
    assert run.y[0, -1] == pytest.approx(np.exp(-1), abs=1e-6)


@on_both
@pytest.mark.parametrize("members", [5, 3001])
def test_statistics_leave_out_members_that_have_stopped(device, members, where):
    starts = np.random.default_rng(1).normal([2, 1000], 1, (members, 2)).clip(0.1)
    starts[:2] = 3, 1000
    run = sim.solve(
        lambda t, y: [-1, -y[0]],
        (0, 9),
        None,
        dt=0.5,
        sweep={"y0": starts},
        events=event(lambda t, y: y[0] + 1, terminal=True),
        t_eval=[0, 1, 2.5, 9],
        **where,
    )
    read = device.bytes_read
    found = run.mean(), run.std(ddof=1), run.quantile([0, 0.37, 0.5, 1])
    assert device.bytes_read - read < 1000
    reached = run.y[..., :3].astype(np.float64)
    expected = (
        np.nanmean(reached, 0),
        np.nanstd(reached, 0, ddof=1),
        np.nanquantile(reached, [0, 0.37, 0.5, 1], 0),
    )
    for ours, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours[..., :3], wanted, rtol=2e-6, atol=1e-6)
        assert np.isnan(ours[..., 3]).all()


@pytest.mark.parametrize("options", [{}, {"dt": 0.1, "sweep": {"y0": [[1, 0], [2, 0]]}}])
def test_a_solution_can_be_pickled(options):
    landing = event(lambda t, y: y[0], terminal=True)
    run = sim.solve(lambda t, y: eq.falling(t, y), (0, 1), [1, 0], events=landing, **options)
    loaded = pickle.loads(pickle.dumps(run))
    for name in ("t", "y", "status", "t_events", "names", "message"):
        np.testing.assert_array_equal(getattr(loaded, name), getattr(run, name))


def test_names_and_details():
    run = sim.solve(eq.lorenz, (0, 1), [1, 1, 1], method="Tsit5", t_eval=[0, 1])
    assert run.names == ["x", "y", "z"]
    np.testing.assert_array_equal([run["y"], run["state[2]"]], run.y[1:])
    with pytest.raises(KeyError, match="x, y, z"):
        run["w"]
    with pytest.raises(ValueError, match="sweep"):
        run.mean()
    details = run.details
    assert (details.method, details.device, details.rtol, details.atol) == (
        "tsit5",
        "gpu",
        1e-3,
        1e-6,
    )
    assert (details.requested["method"], details.requested["device"]) == ("Tsit5", "auto")
    assert details.seconds > 0
    assert "tsit5 on the GPU" in repr(run)
    named = sim.solve(eq.decay, (0, 1), [1, 2], dt=0.5, names=["a", "b"], sweep={"rate": [1, 2, 3]})
    np.testing.assert_array_equal(named["b"], named.y[:, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"dt": 0.001},
        {"max_step": 0.001},
        {"dt": 0.01, "y0": np.ones(100)},
        {"dt": 0.5, "device": "cpu"},
    ],
)
def test_a_run_reports_progress_and_can_be_stopped(monkeypatch, options):
    shares = []

    def report(bar, share):
        shares.append(share)
        if len(shares) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(_model.ProgressBar, "__call__", report)
    model = sim.Model(**{"f": eq.decay, "t_span": (0, 1e5), "y0": [1], "t_eval": [1], **options})
    with pytest.raises(KeyboardInterrupt):
        model.solve()
    assert 0 < shares[0] < shares[1] < 1
    assert model.solve(t_span=(0, 1)).y[0, 0] == pytest.approx(np.exp(-1), abs=1e-3)


def test_a_kept_model_is_not_traced_again_until_what_it_reads_changes(monkeypatch):
    space = {"np": np, "__name__": "__main__", "table": {"a": [np.ones(2)]}, "k": 1.0}
    source = "def part(by=1.0): return by * k\ndef f(t, y, p): return part() * p[0] * table['a'][0]"
    exec(source, space)
    model = sim.Model(space["f"], (0, 1), [0, 0], dt=1, params={"p": [1.0]}, **GPU)
    traces, trace = [], Equations.trace
    monkeypatch.setattr(Equations, "trace", lambda *given: traces.append(1) or trace(*given))
    edits = [
        "k = 2.0",
        "table['a'][0][:] = 2",
        "table['a'][0] = np.full(2, 4.0)",
        "part.__defaults__ = (2.0,)",
        "part.__code__ = (lambda by: 2 * by * k).__code__",
        "p[0] = 2.0",
        "def part(): return 16.0",
    ]
    for doublings, edit in enumerate(edits, 1):
        for _ in range(4):
            traces.clear()
            model.solve()
        assert not traces
        exec(edit, space, space.update(p=model.params["p"]))
        assert model.solve().y[0, -1] == pytest.approx(2**doublings)


def test_a_kept_model_that_reads_a_file_is_traced_at_every_run(tmp_path):
    path = str(tmp_path / "rate.txt")
    model = sim.Model(lambda t, y: np.loadtxt(path), (0, 1), [0], dt=1, **GPU)
    for rate in [1, 1, 1, 1, 1, 2]:
        np.savetxt(path, [rate])
        assert model.solve().y[0, -1] == pytest.approx(rate)


@pytest.mark.parametrize(
    "options", [{"dt": 1e-5, "t_eval": [3]}, {"rtol": 1e-6}, {"rtol": 1e-6, "t_eval": [3]}]
)
def test_later_runs_of_a_model_follow_its_edits_and_warn_of_its_failures(options, device):
    power = [1.0]
    half = event(lambda t, y: y[0] - 2)

    def f(t, y):
        return y ** power[0]

    model = sim.Model(f, (0, 3), [1], **options, events=None if "dt" in options else half)
    for _ in range(5):
        model.solve()
    device.destroy()
    for run in [model.solve() for _ in range(5)]:
        np.testing.assert_allclose(run.y[0], np.exp(run.t), 1e-4)
        assert "dt" in options or run.t_events[0] == pytest.approx([np.log(2)], 1e-5)
    power[0] = 2.0
    for _ in range(5):
        with pytest.warns(RuntimeWarning, match="may blow up there"):
            assert model.solve().t_final == pytest.approx(1, 1e-3)
    half.terminal = True
    assert "dt" in options or model.solve().t_final == pytest.approx(0.5, 1e-5)


def test_a_steady_model_may_be_edited_into_plain_python():
    scale = [np.abs]
    model = sim.Model(lambda t, y: -scale[0](y), (0, 1), [1], dt=0.05)
    for _ in range(5):
        assert model.solve().details.device == "gpu"
    scale[0] = lambda y: 2 * np.fft.fft(y).real
    with pytest.warns(RuntimeWarning, match="plain Python"):
        assert model.solve().y[0, -1] == pytest.approx(np.exp(-2), 1e-4)
