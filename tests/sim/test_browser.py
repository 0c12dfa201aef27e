"""The kernels under the browser's shader compiler, driven by 32-bit Python."""

import inspect
import math

import numpy as np
import pytest
from scipy.integrate import quad

from support import equations as eq
from support.equations import reference


@pytest.fixture(scope="module")
def run(kernel):
    models = (eq.lorenz, eq.robertson, eq.falling, eq.wave, eq.pulse, eq.decay, eq.event)
    kernel.run("import numpy as np\nfrom tablab import sim\nGRAVITY = 9.81")
    kernel.run("\n".join(map(inspect.getsource, models)))
    return kernel.value


def test_a_sweep_and_its_statistics(run):
    names, device, states, mean, median = run("""
        rhos = np.linspace(0, 28, 101)
        sol = sim.solve(lorenz, (0, 1), [1, 1, 1], dt=0.005, sweep={"rho": rhos}, t_eval=[0.5, 1])
        sol.names, sol.details.device, *(a.tolist() for a in (sol.y, sol.mean(), sol.quantile(0.5)))
    """)
    assert (names, device) == (["x", "y", "z"], "gpu")
    np.testing.assert_allclose(
        states[-1], reference(eq.lorenz, (0, 1), [1, 1, 1], [0.5, 1]), atol=2e-4
    )
    np.testing.assert_allclose(mean, np.mean(states, 0), atol=1e-5)
    np.testing.assert_array_equal(median, np.median(states, 0))


def test_one_spoiled_member_is_found_among_many(run):
    device, ends = run("""
        gaps = np.linspace(1, 2, 5000)
        gaps[778] = 1e-4
        sol = sim.solve(
            lambda t, y, gap: (1 - np.cos(gap * t)) / gap**2,
            (0, 1), [0], dt=0.1, sweep={"gap": gaps}, t_eval=[1],
        )
        sol.details.device, sol.y[[0, 778], 0, 0].tolist()
    """)
    assert device == "cpu+gpu"
    np.testing.assert_allclose(ends, [1 - math.sin(1), 1 / 6], 1e-4)


def test_a_power_out_of_range_and_events_at_both_ends(run):
    ends, hits = run("""
        radii = np.linspace(1, 2, 5000)
        radii[778] = 1e-16
        sol = sim.solve(
            lambda t, y, r: (r * r * r) ** (1 / 3), (0, 1), [0], dt=0.5, sweep={"r": radii}
        )
        events = [lambda t, y: t - 0.1, lambda t, y: t - 0.7]
        timed = sim.solve_ivp(decay, (0.1, 0.7), [1], events=events, device="gpu")
        sol.y[[0, 778], 0, -1].tolist(), np.concatenate(timed.t_events).tolist()
    """)
    np.testing.assert_allclose([*ends, *hits], [1, 1e-16, 0.1, 0.7], 1e-5)


def test_stiff_steps_and_events(run):
    states, bounces = run("""
        stiff = sim.solve(
            robertson, (0, 1e4), [1, 0, 0],
            method="rosenbrock", rtol=1e-6, atol=1e-12, t_eval=[1, 1e4],
        )
        floor = event(lambda t, y: y[0], reset=lambda t, y: [y[0], -0.8 * y[1]])
        ball = sim.solve(falling, (0, 2), [1, 0], method="tsit5", events=floor)
        stiff.y.tolist(), ball.t_events[0].tolist()
    """)
    expected = reference(eq.robertson, (0, 1e4), [1, 0, 0], [1, 1e4], "LSODA", atol=1e-18)
    np.testing.assert_allclose(states, expected, rtol=1e-4)
    np.testing.assert_allclose(bounces, 0.4515236 * np.array([1, 2.6, 3.88]), atol=1e-5)


@pytest.mark.parametrize("options", ["dt=0.05", "rtol=1e-6"])
def test_a_field(run, options):
    states = run(f"sim.solve(wave, (0, 2), pulse(16), t_eval=[0.33, 2], {options}).y.tolist()")
    np.testing.assert_allclose(
        states, reference(eq.wave, (0, 2), eq.pulse(16), [0.33, 2]), atol=2e-5
    )


def test_the_shader_compiler_keeps_the_carry_of_a_long_sum(run):
    call = "sim.solve(lambda t, y: 1, (0, 1000), [0], dt=0.001, t_eval=[1000])"
    assert run(f"{call}.y.item()") == pytest.approx(1000, abs=1e-3)


def test_a_model_with_the_gamma_function_compiles(run):
    model = "lambda t, y: [__import__('math').gamma(1 + t)]"
    found = run(f"sim.solve({model}, (0, 1), [0.0], device='gpu').y[0, -1].item()")
    assert found == pytest.approx(quad(math.gamma, 1, 2)[0], rel=1e-3)


def tangled(t, y):
    a = y[0]
    for k in range(12):
        a = (1 + np.sin(y[1] + k) ** 2) / (2 + (a * a) ** 0.7 + (y[1] + 9) % 20)
    return [a - y[0], -y[1]]


@pytest.mark.parametrize("options", ["dt=0.05", "rtol=1e-6"])
def test_a_long_chain_of_quotients_and_functions_compiles(run, options):
    call = f"sim.solve(tangled, (0, 1), [1, 2], t_eval=[1], device='gpu', {options}).y.tolist()"
    states = run(f"{inspect.getsource(tangled)}\n{call}")
    np.testing.assert_allclose(states, reference(tangled, (0, 1), [1, 2], [1]), atol=1e-5)


def test_lost_digits_are_found_among_many_members(run):
    line, ends, dtype = run("""
        import warnings

        def sag(t, y, angle):
            return [1 - np.cos(angle * t)]

        angles = np.geomspace(1e-3, 1, 1500)
        options = dict(dt=0.05, t_eval=np.linspace(0, 1, 9))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            sol = sim.solve(sag, (0, 1), [0], sweep={"angle": angles}, **options)
            close = sim.solve(sag, (0, 1), [0], sweep={"angle": [1, 1 + 1e-9]}, **options)
        str(caught[0].message), sol.y[:, 0, -1].tolist(), close.details.dtype
    """)
    angles = np.geomspace(1e-3, 1, 1500)
    np.testing.assert_allclose(ends, 1 - np.sin(angles) / angles, rtol=3e-3)
    assert (line.splitlines()[-1].strip(), dtype) == ("return [1 - np.cos(angle * t)]", "float64")


def test_failures_noise_and_the_cpu(run):
    status, reached, gap = run("""
        sol = sim.solve(lambda t, y, k: k * y**2, (0, 2), [1], sweep={"k": [-1, 1, np.nan]})
        noisy = dict(noise=lambda t, y: 1, dt=0.01, seed=1, sweep={"rate": [1, 2]})
        a, b = (sim.solve(decay, (0, 1), [1], device=d, **noisy).y for d in ("gpu", "cpu"))
        sol.status.tolist(), sol.t_final.tolist(), float(abs(a - b).max())
    """)
    assert status == [0, -1, -1]
    assert reached == pytest.approx([2, 1, 0], abs=1e-3)
    assert gap < 2e-3


def test_imported_names_and_a_guard_in_a_cell(run):
    reached, message, is_restored = run("""
        import math
        from math import sqrt

        def tank(t, level):
            assert level[0] > 1
            return -sqrt(max(float(level[0]), 0))

        sol = sim.solve(tank, (0, 5), [4], rtol=1e-6)
        sol.t_final, sol.message, sqrt is math.sqrt and "float" not in globals()
    """)
    assert reached == pytest.approx(2, abs=1e-3)
    assert "assert level[0] > 1" in message
    assert is_restored


def test_branches_merge_and_memory_is_seen_in_a_cell(run):
    found = run("""
        import math, warnings

        RAIN, state = [1.0, 2.0, 4.0], {"on": False}

        def doses(t, y):
            rate = math.floor(0.5) + RAIN[int(t)]
            for start in np.arange(0, 3, 0.25):
                if start <= t < start + 0.125:
                    rate += 8
            return [rate + sum([1 if t > edge else 0 for edge in range(5, 15)])]

        def latch(t, y):
            if y[0] > 1:
                state["on"] = True
            return -1 if state["on"] else 1

        def guarded(t, y):
            try:
                return math.sqrt(1 - t)
            except ValueError:
                return 1

        options = dict(method="euler", dt=1 / 64, device="cpu")
        runs = [sim.solve(f, (0, 2), [0], **options) for f in (doses, latch, guarded)]
        [(sol.details.layout, sol.y_final.item()) for sol in runs]
    """)
    layouts, ends = zip(*found, strict=True)
    assert layouts == ("NumPy", "plain Python", "plain Python")
    assert ends == pytest.approx((11, 0, 5 / 3), abs=0.04)


def test_scipys_calls_a_sparse_stiff_line_and_a_gradient(run):
    middle, delayed, gradient = run("""
        import torch

        x = np.arange(1, 200) / 200
        line = lambda t, u: 4e4 * np.diff(u, 2, prepend=0, append=0)
        heat = sim.solve_ivp(line, (0, 0.1), np.sin(np.pi * x), "BDF", dense_output=True, rtol=1e-5)
        lag = sim.solve(lambda t, y, past: -past[0], (0, 3), [1], delays=1, device="cpu")
        rate = torch.tensor(2.0, dtype=torch.float64, requires_grad=True)
        sim.odeint(lambda y, t, rate: -rate * y, 1, [0, 0.5], (rate,))[-1].sum().backward()
        heat.sol(0.05)[99].item(), lag.y_final.item(), rate.grad.item()
    """)
    expected = np.exp(-0.05 * np.pi**2), -1 / 6, -0.5 / np.e
    assert (middle, delayed, gradient) == pytest.approx(expected, abs=1e-4)


def test_torchdiffeq_has_its_own_name(run):
    value, gradient = run("""
        import torch
        from torchdiffeq import odeint, odeint_adjoint

        rate = torch.tensor(2.0, device="cuda", requires_grad=True)
        start, times = torch.ones(1, device="cuda"), torch.tensor([0.0, 0.5])
        end = odeint_adjoint(lambda t, y: -rate * y, start, times, rtol=1e-5, adjoint_params=[rate])
        end[-1].sum().backward()
        end[-1].item(), rate.grad.item()
    """)
    assert (value, gradient) == pytest.approx((np.exp(-1), -0.5 * np.exp(-1)), abs=1e-4)


def test_sliders_start_at_the_parameter_the_default_or_the_middle(run):
    starts, moved = run("""
        def f(t, y, a, b, c=0.25):
            return a + b + c

        ranges = {"a": (0, 1), "b": (0, 10, 2), "c": (0, 1, 0.25)}
        controls = sim.interact(f, (0, 1), [0], dt=0.5, params={"a": 0.125}, sliders=ranges)
        starts = dict(controls.solution.params)
        controls.sliders["a"].value = 0.5
        starts, controls.solution.y_final.item()
    """)
    assert starts == {"a": 0.125, "b": 4, "c": 0.25}
    assert moved == pytest.approx(4.75)
