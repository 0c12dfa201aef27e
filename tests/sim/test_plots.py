"""The still images and the data that plots leave in a notebook."""

import base64
import io
import json
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

from support import equations as eq
from support.equations import event
from tablab import debug, sim
from tablab.sim._plot import series
from tablab.sim._plot.figure import PLOT_MIME, Caption

SVG = "{http://www.w3.org/2000/svg}"


def parts(figure):
    bundle = json.loads(json.dumps(figure._repr_mimebundle_(), allow_nan=False))
    root = ElementTree.fromstring(bundle["image/svg+xml"])
    assert "nan" not in " ".join(path.get("d") for path in root.iter(f"{SVG}path"))
    return root, {text.text for text in root.iter(f"{SVG}text")}, bundle.get(PLOT_MIME)


def numbers(packed, dtype="<f4"):
    return np.frombuffer(base64.b64decode(packed), dtype)


def pixels(packed):
    return np.array(Image.open(io.BytesIO(base64.b64decode(packed.split(",")[-1]))))


def test_a_time_series_keeps_its_extremes_when_it_is_thinned(tmp_path):
    run = sim.solve(eq.lorenz, (0, 50), [1, 1, 1], dt=0.001)
    figure = run.plot(title="a < b & c")
    _, texts, live = parts(figure)
    assert {"x", "y", "z", "t", "a < b & c"} <= texts
    t, z = numbers(live["t"], "<f8"), numbers(live["series"][2]["lines"][0])
    assert len(t) < 4000
    assert (t[0], t[-1], z.max(), z.min()) == (0, 50, run["z"].max(), run["z"].min())
    figure.save(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text(encoding="utf-8") == figure.svg


def test_a_phase_portrait_of_an_oscillator_is_an_ellipse():
    run = sim.solve(lambda t, y: [y[1], -y[0]], (0, 7), [1, 0], dt=0.01, names=["q", "p"])
    root, texts, _ = parts(run.plot(kind="phase"))
    (curve,) = [path for path in root.iter(f"{SVG}path") if path.get("fill") == "none"]
    points = np.array(curve.get("d")[1:].split(), float).reshape(-1, 2)
    np.testing.assert_allclose(np.hypot(*(points / [240, 180] - 1).T), 1 / 1.1, atol=2e-3)
    assert {"q", "p"} <= texts


def test_an_ensemble_is_a_band_whose_members_stay_on_the_gpu(device):
    run = sim.solve(eq.decay, (0, 1), [1], dt=0.1, sweep={"rate": np.linspace(0, 2, 10_001)})
    before = device.bytes_read
    (band,) = parts(run.plot())[2]["series"]
    assert device.bytes_read - before < 2000
    np.testing.assert_allclose(numbers(band["lines"][0]), np.exp(-run.t), atol=1e-5)
    np.testing.assert_allclose(numbers(band["bands"][0][1]), np.exp(-0.1 * run.t), atol=1e-5)
    assert "24 of 10,001 members" in parts(run.plot(kind="time"))[1]
    assert len(parts(run.plot(member=3))[2]["series"][0]["lines"]) == 1


def test_a_field_is_an_animation_over_a_still_of_its_last_frame():
    run = sim.solve(eq.wave, (0, 4), eq.pulse(24), dt=0.05, t_eval=[0, 2, 4])
    root, texts, live = parts(run.plot(limits=(-1, 1)))
    frames = pixels(live["frames"]).reshape(3, 24, 24)
    debug.assert_image_close(frames / 127 - 1, np.moveaxis(run["u"], -1, 0), max_abs_diff=0.005)
    debug.assert_image_close(pixels(next(root.iter(f"{SVG}image")).get("href")), frames[-1])
    assert live["t"] == [0, 2, 4]
    assert "u at t = 4" in texts

    def energy(y):
        return y[1] ** 2

    assert parts(run.plot(energy))[2]["title"] == "energy"
    assert parts(run.plot("u[3,4]", "v[3,4]"))[2]["kind"] == "series"
    assert "index" in parts(run.plot("u[3]"))[1]


def test_a_bifurcation_diagram_inks_each_hit():
    peak = event(lambda t, y: y[1], direction=-1)
    sweep = {"push": np.linspace(1, 2, 50)}
    run = sim.solve(
        lambda t, y, push: [y[1], push - y[0]], (0, 12), [0, 0], dt=0.05, sweep=sweep, events=peak
    )
    root, texts, _ = parts(run.plot("y[0]", kind="bifurcation", limits=(0, 4.2)))
    ink = pixels(next(root.iter(f"{SVG}image")).get("href"))
    np.testing.assert_allclose((420 - ink.argmax(0)) / 100, 2 * sweep["push"], atol=0.011)
    assert "push" in texts


def test_failed_flat_and_backward_runs_can_be_drawn():
    blown = sim.solve(lambda t, y: y**2, (0, 2), None, dt=0.1, sweep={"y0": [0, 1]})
    assert np.isnan(numbers(parts(blown.plot(kind="time"))[2]["series"][0]["lines"][1])).any()
    flat = sim.solve(eq.decay, (1, 0), [0], dt=0.1)
    assert (np.diff(numbers(parts(flat.plot())[2]["t"], "<f8")) > 0).all()
    assert "measured" in parts(flat.plot(points={"measured": ([0.2, 0.4], [1, 2])}))[1]
    for options, message in (
        ({"kind": "pie"}, "unknown kind"),
        ({"kind": "band"}, "sweep"),
        ({"limits": (1, 1)}, "limits"),
    ):
        with pytest.raises(ValueError, match=message):
            flat.plot(**options)


def all_text(figure):
    return " ".join(text.text or "" for text in parts(figure)[0].iter(f"{SVG}text"))


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_an_adaptive_sweep_with_no_t_eval_has_a_true_band(device):
    def swing(t, y, w):
        return [w * y[1], -w * y[0]]

    rates = np.linspace(2, 3, 21)
    ends_only = sim.solve(swing, (0, 6), [0, 1], sweep={"w": rates}, rtol=1e-5, device=device)
    data = parts(ends_only.plot("y[0]"))[2]
    t = np.frombuffer(base64.b64decode(data["t"]))
    (drawn,) = data["series"]
    edges = [np.frombuffer(base64.b64decode(each), "f4") for each in drawn["bands"][0]]
    assert np.diff(t).max() < 0.2 and len(ends_only.t) == 2
    np.testing.assert_allclose(
        edges, np.quantile(np.sin(np.outer(rates, t)), [0.05, 0.95], 0), 0, 1e-3
    )
    with pytest.raises(ValueError, match=r"t_eval=np.linspace\(0, 6, 200\)"):
        pickle.loads(pickle.dumps(ends_only)).plot()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_plot_says_what_it_leaves_out():
    options = {"sweep": {"y0": np.arange(10) / 10 + 0.03}, "device": "cpu"}
    # y0 / (1 - y0 t) blows up before t = 2 if y0 > 0.5.
    blown = sim.solve(lambda t, y: y**2, (0, 2), None, t_eval=np.linspace(0, 2, 9), **options)
    assert "10 members, falling to 5" in all_text(blown.plot())
    assert "5 of the 10" in parts(blown.plot(title="Mine"))[2]["note"]
    assert parts(blown.plot(member=0))[2]["note"] == ""
    assert "Member 9 stopped" in all_text(blown.plot(member=9))
    name = "a_state_with_a_very_long_name"
    failed = sim.solve(lambda t, y: np.log(-y), (0, 1), [1, 1], names=[name, "b"], device="cpu")
    for kind in ("time", "phase"):
        assert "not finite" in all_text(failed.plot(kind=kind))
    assert float(parts(failed.plot())[0].get("width")) > 64 + 572 + 6 * len(name)


@pytest.mark.parametrize("samples_per_turn", [200, 7.3])
def test_a_long_run_is_true_at_any_zoom(samples_per_turn):
    t = np.arange(400_000.0)
    wave = np.sin(2 * np.pi * t / samples_per_turn)
    live = parts(series.draw(t, [series.Series("y", wave[None])], Caption(""), None, {}))[2]
    assert len(json.dumps(live)) < 2e6
    if samples_per_turn == 200:
        times, [line] = numbers(live["detail"]["t"], "<f8"), live["detail"]["series"][0]["lines"]
        np.testing.assert_allclose(np.interp(t, times, numbers(line)), wave, atol=0.02)
    else:
        [[low, high]] = live["series"][0]["bands"]
        assert not live["series"][0]["lines"]
        np.testing.assert_allclose([-numbers(low), numbers(high)], 1, atol=0.01)
        assert "t_eval" in live["note"]


def test_smooth_members_with_jumps_stay_curves():
    t = np.linspace(0, 9.5, 30_000)
    lines = np.array([np.sin(t + phase) + t // 1 for phase in range(24)])
    detail = parts(series.draw(t, [series.Series("y", lines)], Caption(""), None, {}))[2]["detail"]
    times = numbers(detail["t"], "<f8")
    assert len(times) < len(t) / 2
    for line, packed in zip(lines, detail["series"][0]["lines"], strict=True):
        np.testing.assert_allclose(np.interp(t, times, numbers(packed)), line, atol=1e-4)


def test_a_helix_in_three_dimensions():
    run = sim.solve(lambda t, y: [-y[1], y[0], 1], (0, 13), [1, 0, 0], dt=0.01, device="cpu")
    _, texts, live = parts(run.plot(kind="3d"))
    x, y, z = numbers(live["curves"][0]["points"]).reshape(-1, 3).T
    expected = [np.cos(run.t), np.sin(run.t), run.t / 6.5 - 1]
    np.testing.assert_allclose([x, y, z], expected, atol=1e-3)
    assert "y[2]: 0 to 13" in texts
    with pytest.raises(ValueError, match="3 quantities"):
        run.plot("y[0]", "y[1]", kind="3d")
