"""Large systems, which run parallel over their states."""

import numpy as np
import pytest

from support import equations as eq
from support.equations import CPU, GPU, event, reference
from tablab import sim


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"method": "rk4", "dt": 0.05, **GPU}, 2e-6),
        ({"method": "verlet", "dt": 0.02, **GPU}, 1e-4),
        ({"method": "tsit5", "rtol": 1e-6, "atol": np.full((2, 24, 24), 1e-7), **GPU}, 1e-5),
        ({"method": "rk45", "rtol": 1e-10, "atol": 1e-12, **CPU}, 1e-10),
    ],
)
def test_wave_equation(options, error):
    times, start = [0, 0.33, 1, 1.01, 5], eq.pulse(24)
    run = sim.solve(eq.wave, (0, 5), start, params={"c": 1.5}, t_eval=times, **options)
    expected = reference(eq.wave, (0, 5), start, times, c=1.5)
    assert run.status == 0
    assert abs(run.y - expected).max() < error
    np.testing.assert_array_equal(run.y_final, run.y[..., -1])
    np.testing.assert_array_equal(run["u[3,4]"], run.y[0, 3, 4])
    assert run["v"].shape == (24, 24, 5)


def test_shaders_do_not_grow_with_the_grid_and_a_parameter_compiles_nothing(device):
    def compiled(side, c):
        sources = []
        stop = device.pipelines.subscribe(lambda e: e.kind == "miss" and sources.append(e.source))
        options = {"method": "euler", "dt": 0.1, "params": {"c": c}, "t_eval": [0.2]}
        run = sim.solve(eq.wave, (0, 0.2), eq.pulse(side), **options, **GPU)
        stop()
        first = eq.pulse(side) + 0.1 * np.array(eq.wave(0, eq.pulse(side), c))
        np.testing.assert_allclose(
            run.y[..., 0], first + 0.1 * np.array(eq.wave(0, first, c)), atol=1e-6
        )
        return [source.count("\n") for source in sources if "fn advance" in source]

    assert compiled(50, 1.0) == compiled(700, 1.0) != []
    assert compiled(50, 2.0) == []


def heat(t, u, rate):
    return rate * (np.roll(u, 1) + np.roll(u, -1) - 2 * u) + np.cos(t)


@pytest.mark.parametrize(
    "options", [{"method": "heun", "dt": 0.01}, {"rtol": 1e-5, "max_steps": 60}]
)
def test_each_member_of_a_large_sweep_has_its_own_ending(options):
    start, times = np.sin(np.arange(100) * 0.9), [0, 0.505, 2]
    run = sim.solve(
        heat, (0, 2), start, sweep={"rate": [0.5, 1e4, 2]}, t_eval=times, **options, **GPU
    )
    assert run.status.tolist() == [0, -1, 0]
    assert run.t_final[1] < 0.2
    assert np.isnan(run.y[1, :, 1:]).all()
    for member, rate in ((0, 0.5), (2, 2)):
        np.testing.assert_allclose(
            run.y[member], reference(heat, (0, 2), start, times, rate=rate), atol=1e-4
        )


def test_every_step_backward_in_time():
    start = np.sin(np.arange(100) * 0.1)
    run = sim.solve(heat, (1, 0), start, params={"rate": 0.1}, method="heun", dt=0.007, **GPU)
    np.testing.assert_allclose(run.y, reference(heat, (1, 0), start, run.t, rate=0.1), atol=2e-5)


def test_noise_on_a_grid_is_independent_and_the_same_on_both_devices():
    def run(where):
        return sim.solve(
            eq.decay,
            (0, 4),
            np.zeros(3000),
            noise=lambda t, y: 2,
            dt=0.02,
            seed=5,
            t_eval=[4],
            **where,
        )

    assert run(GPU).y.var() == pytest.approx(2, rel=0.1)
    np.testing.assert_allclose(run(GPU).y, run(CPU).y, atol=5e-3)


def test_statistics_over_a_sweep_of_large_systems():
    rates = np.linspace(0, 2, 40)
    run = sim.solve(
        heat, (0, 1), np.sin(np.arange(100)), sweep={"rate": rates}, method="heun", dt=0.25
    )
    np.testing.assert_allclose(run.mean(), run.y.mean(0), atol=1e-6)
    np.testing.assert_allclose(run.quantile(0.3), np.quantile(run.y, 0.3, 0), atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [{"method": "rosenbrock"}, {"events": event(lambda t, y: y.sum() - 50, terminal=True)}],
)
def test_what_only_the_cpu_can_do_says_so(options):
    with pytest.raises(ValueError, match="states on the GPU"):
        sim.solve(eq.decay, (0, 1), np.ones(100), **options, **GPU)
    with pytest.warns(RuntimeWarning, match="runs on the CPU"):
        run = sim.solve(eq.decay, (0, 1), np.ones(100), **options)
    assert run.details.device == "cpu"
    np.testing.assert_allclose(run.y[0], np.exp(-run.t), rtol=1e-3)
