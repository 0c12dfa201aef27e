"""Each method has its order, and agrees with SciPy on the classic problems."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from support import equations as eq
from support.equations import CPU, GPU, on_both, reference
from tablab import sim

FORCED = {"drive": 0.7, "damping": 0.2}
ORDERS = {
    "euler": 1,
    "heun": 2,
    "verlet": 2,
    "rk23": 3,
    "rk4": 4,
    "rosenbrock": 4,
    "rk45": 5,
    "tsit5": 5,
}
ADAPTIVE = ("rk23", "rk45", "tsit5", "rosenbrock")


def with_step(method, dt):
    """A tolerance that rejects nothing makes an adaptive method take steps of max_step."""
    held = {"max_step": dt, "rtol": 1e3, "atol": 1e3} if method in ADAPTIVE else {}
    return {"method": method, "dt": dt, **held}


def fitted_order(sizes, errors):
    return np.polyfit(np.log(sizes), np.log(errors), 1)[0]


def quickening_orbit(t, y):
    """Nonlinear and time-dependent. From (1, 0) it has turned by t + t^2 / 2 on the unit circle."""
    speed = (y @ y) * (1 + t)
    return [speed * y[1], -speed * y[0]]


@pytest.mark.parametrize("method", ORDERS)
def test_convergence_order_in_float64(method):
    sizes = (1 / 64 if ORDERS[method] == 5 else 1 / 128) / np.array([1, 2])
    sizes = sizes / 2 if method == "rosenbrock" else sizes
    errors = []
    for dt in sizes:
        run = sim.solve(quickening_orbit, (0, 2), [1, 0], **with_step(method, dt), **CPU)
        errors.append(np.hypot(*(run.y[:, -1] - [np.cos(4), -np.sin(4)])))
    assert fitted_order(sizes, errors) == pytest.approx(ORDERS[method], abs=0.3)


@pytest.mark.parametrize("method", ORDERS)
def test_convergence_order_on_the_gpu(method):
    """The steps must be large for their error to stand above float32's rounding."""
    sizes = {1: 1 / 256, 2: 1 / 8, 3: 1 / 4, 4: 1, 5: 1}[ORDERS[method]] / np.array([1, 2, 4])
    errors = []
    for dt in sizes:
        run = sim.solve(lambda t, y: [y[1], -y[0]], (0, 32), [1, 0], **with_step(method, dt), **GPU)
        errors.append(np.hypot(*(run.y[:, -1] - [np.cos(32), -np.sin(32)])))
    # Tsit5's leading error term is so small that the next one still shows at such steps.
    assert -0.2 < fitted_order(sizes, errors) - ORDERS[method] < (1 if method == "tsit5" else 0.2)


@pytest.mark.parametrize(
    ("method", "order"),
    [
        ("euler", 1),
        ("heun", 2),
        ("verlet", 2),
        ("rk23", 3),
        ("rk4", 3),
        ("rosenbrock", 3),
        ("rk45", 4),
        ("tsit5", 4),
    ],
)
def test_dense_output_order_inside_one_step(method, order):
    sizes, errors = [0.08, 0.04, 0.02], []
    for dt in sizes:
        span, times = (1, 1 + dt), 1 + dt * np.array([0.3, 0.7])
        options = {"params": FORCED, "t_eval": times, **with_step(method, dt)}
        run = sim.solve(eq.pendulum, span, [2, 1], **options, **CPU)
        errors.append(abs(run.y - reference(eq.pendulum, span, [2, 1], times, **FORCED)).max())
    assert fitted_order(sizes, errors) > order + 0.7
    options = {"params": FORCED, "t_eval": [0.3, 0.7], **with_step(method, 1.0)}
    on_gpu, on_cpu = (sim.solve(eq.pendulum, (0, 1), [2, 1], **options, **w) for w in (GPU, CPU))
    np.testing.assert_allclose(on_gpu.y, on_cpu.y, atol=5e-6)


def test_rk4_is_the_classic_rule():
    k1 = 1.0
    k2 = (1 + k1 / 4) ** 2
    k3 = (1 + k2 / 4) ** 2
    k4 = (1 + k3 / 2) ** 2
    run = sim.solve(lambda t, y: y**2, (0, 0.5), [1], method="RK4", dt=0.5, **GPU)
    assert run.y[0, -1] == pytest.approx(1 + (k1 + 2 * k2 + 2 * k3 + k4) / 12, rel=1e-6)


@on_both
def test_rk45_takes_the_steps_that_scipy_takes(where):
    expected = solve_ivp(eq.lorenz, (0, 2), [1, 1, 1])
    run = sim.solve(eq.lorenz, (0, 2), [1, 1, 1], **where)
    assert (run.status, run.steps, run.t[-1]) == (0, len(expected.t) - 1, 2)
    np.testing.assert_allclose(run.t, expected.t, atol=2e-4 if where is GPU else 1e-11)
    np.testing.assert_allclose(run.y, expected.y, atol=2e-2 if where is GPU else 1e-9)


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"method": "rk4", "dt": 0.002, **GPU}, 1e-4),
        ({"method": "rk45", "rtol": 1e-6, **GPU}, 3e-4),
        ({"method": "tsit5", "rtol": 1e-6, **GPU}, 3e-4),
        ({"method": "rosenbrock", "rtol": 1e-6, **GPU}, 3e-4),
        ({"method": "rk45", "rtol": 1e-11, "atol": 1e-12, **CPU}, 1e-8),
        ({"method": "tsit5", "rtol": 1e-11, "atol": 1e-12, **CPU}, 1e-8),
    ],
)
def test_lorenz(options, error):
    times = np.linspace(0, 3, 47)
    run = sim.solve(eq.lorenz, (0, 3), [1, 1, 1], t_eval=times, **options)
    assert run.y.dtype == options.get("dtype", "float32")
    np.testing.assert_array_equal(run.t, times)
    assert abs(run.y - reference(eq.lorenz, (0, 3), [1, 1, 1], times)).max() < error


@pytest.mark.parametrize(
    ("options", "error"),
    [({"rtol": 1e-6, "atol": 1e-7, **GPU}, 2e-3), ({"rtol": 1e-11, "atol": 1e-12, **CPU}, 1e-8)],
)
@pytest.mark.parametrize("method", ["rk45", "tsit5"])
def test_arenstorf_orbit(method, options, error):
    span = (0, eq.ARENSTORF_PERIOD)
    times = np.linspace(*span, 30)
    run = sim.solve(eq.arenstorf, span, eq.ARENSTORF_START, method=method, t_eval=times, **options)
    expected = reference(eq.arenstorf, span, eq.ARENSTORF_START, times)
    assert abs(run.y - expected)[:2].max() < error


@pytest.mark.parametrize(
    ("options", "error"),
    [({"rtol": 1e-6, **GPU}, 1e-4), ({"rtol": 1e-7, "atol": 1e-9, **CPU}, 2e-6)],
)
def test_van_der_pol_with_mu_1000(options, error):
    times = np.linspace(0, 2000, 9)
    run = sim.solve(eq.van_der_pol, (0, 2000), [2, 0], method="rosenbrock", t_eval=times, **options)
    expected = reference(eq.van_der_pol, (0, 2000), [2, 0], times, "LSODA", 1e-11, 1e-12)
    assert run.status == 0
    assert run.steps < 3000
    assert abs(run.y - expected).max() < error


@pytest.mark.parametrize(
    ("options", "error"), [({"rtol": 1e-6, **GPU}, 1e-4), ({"rtol": 1e-8, **CPU}, 1e-6)]
)
def test_robertson(options, error):
    times = np.logspace(-5, 7, 13)
    atol = [1e-12, 1e-16, 1e-12]
    run = sim.solve(
        eq.robertson, (0, 1e7), [1, 0, 0], method="rosenbrock", t_eval=times, atol=atol, **options
    )
    expected = reference(eq.robertson, (0, 1e7), [1, 0, 0], times, "LSODA", 1e-12, 1e-20)
    np.testing.assert_allclose(run.y, expected, rtol=error, atol=1e-12)


@on_both
def test_rosenbrock_pivots_and_survives_a_slope_that_is_infinite(where):
    matrix = np.array([[0, 1, 0], [0, 0, 1], [-1e5, -1.01e5, -1.1e3]])

    def f(t, y):
        return [*(matrix @ y[:3]), 1 - np.sqrt(y[3])]

    run = sim.solve(f, (0, 2), [1, 0, 0, 0], method="rosenbrock", rtol=1e-6, t_eval=[1, 2], **where)
    np.testing.assert_allclose(
        run.y, reference(f, (0, 2), [1, 0, 0, 0], [1, 2], "LSODA"), atol=2e-5
    )


def test_verlet_keeps_the_energy_that_rk4_loses():
    def drift(method):
        angle, speed = sim.solve(eq.pendulum, (0, 5000), [2, 0], method=method, dt=0.25, **GPU).y
        energy = speed**2 / 2 - np.cos(angle)
        return abs(energy[-2000:].mean() - energy[:2000].mean())

    assert drift("symplectic") < 1e-3 < 1e-2 < drift("rk4")


@on_both
@pytest.mark.parametrize(
    "options", [{"dt": 0.02}, {"rtol": 1e-6}, {"rtol": 1e-6, "method": "rosenbrock"}]
)
def test_time_runs_backward(options, where):
    times = [3, 2.05, 0.5, -1]
    run = sim.solve(eq.pendulum, (3, -1), [1, 0], params=FORCED, t_eval=times, **options, **where)
    expected = reference(eq.pendulum, (3, -1), [1, 0], times, **FORCED)
    np.testing.assert_allclose(run.y, expected, atol=3e-5)
    assert run.t_final == -1


def geometric_motion(dt, where, members=20_000, seed=3):
    return sim.solve(
        lambda t, y: 1.5 * y,
        (0, 1),
        [1],
        noise=lambda t, y: 0.5 * y,
        dt=dt,
        sweep={"y0": np.ones(members)},
        t_eval=[1],
        seed=seed,
        **where,
    )


def test_euler_maruyama_has_weak_order_one():
    sizes = [1 / 8, 1 / 16, 1 / 32]
    errors = [np.exp(1.5) - geometric_motion(dt, GPU, 200_000).mean().item() for dt in sizes]
    assert fitted_order(sizes, errors) == pytest.approx(1, abs=0.2)


def test_euler_maruyama_has_strong_order_one_half():
    sizes, errors = [1 / 16, 1 / 64, 1 / 256], []
    for dt in sizes:
        # The second state is the Brownian path itself, which gives the exact solution.
        run = sim.solve(
            lambda t, y: 0 * y,
            (0, 1),
            [1, 0],
            noise=lambda t, y: [[y[0]], [1]],
            dt=dt,
            sweep={"y0": [[1, 0]] * 4000},
            t_eval=[1],
            seed=1,
            **GPU,
        )
        value, path = run.y[..., -1].T
        errors.append(abs(value - np.exp(path - 0.5)).mean())
        assert (path.mean(), path.var()) == pytest.approx((0, 1), abs=0.08)
    assert fitted_order(sizes, errors) == pytest.approx(0.5, abs=0.1)


def test_a_seed_means_the_same_paths_on_both_devices():
    first, on_cpu = (geometric_motion(0.01, where, 50) for where in (GPU, CPU))
    np.testing.assert_allclose(first.y, on_cpu.y, rtol=2e-3)
    fresh = geometric_motion(0.01, GPU, 50, seed=None)
    assert not np.allclose(fresh.y, first.y, rtol=0.01)
    np.testing.assert_array_equal(fresh.y, geometric_motion(0.01, GPU, 50, fresh.details.seed).y)
