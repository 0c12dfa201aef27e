"""Faults that other solvers have shipped, and input that must be refused before launch."""

import numpy as np
import pytest
from scipy.special import exprel

from support import equations as eq
from support.equations import CPU, GPU, on_both
from tablab import sim


def test_a_million_steps_keep_time_in_bounded_dispatches(device):
    before = device.dispatches
    run = sim.solve(lambda t, y: np.cos(t), (0, 1000), [0], dt=0.001, t_eval=[1000], **GPU)
    assert (run.t[-1], run.t_final, run.steps) == (1000, 1000, 1_000_000)
    assert run.y[0, -1] == pytest.approx(np.sin(1000), abs=2e-4)
    assert device.dispatches - before > 10


def test_the_adaptive_clock_counts_steps_far_below_float32_resolution():
    def f(t, y):
        # From t = 4096, where float32 resolves 5e-4, the second state needs steps under 1e-4.
        return [1, -3e4 * np.clip(y[0], 0, 1e-3) / 1e-3 * y[1] + 1]

    run = sim.solve(f, (0, 4096.125), [-4096, 0], rtol=1e-6, max_step=8, t_eval=[4096.125], **GPU)
    assert run.status == 0
    assert run.steps > 1500
    assert run.y[0, -1] == pytest.approx(0.125, abs=1e-3)


@on_both
@pytest.mark.parametrize("options", [{}, {"method": "tsit5"}, {"dt": 0.001}])
def test_blow_up_ends_with_the_time_reached(options, where):
    run = sim.solve(lambda t, y: y**2, (0, 2), [1], **options, **where)
    assert (run.status, run.success) == (-1, False)
    assert run.t_final == pytest.approx(1, abs=0.005)
    assert f"t = {run.t_final:.7g}" in run.message
    assert run.t[-1] == pytest.approx(run.t_final)
    assert np.isfinite(run.y).all()


@pytest.mark.parametrize(
    ("is_on", "area", "where"),
    [
        (lambda t, start: start <= t < start + 0.1, 0.1, GPU),
        (lambda t, start: abs(t - start) < 0.05, 0.1, CPU),
        (lambda t, start: (t - 3) / 25 % 1 < 0.004, 0.4, CPU),
        (lambda t, start: np.eye(201)[77][int(2 * t)], 0.5, CPU),
        (lambda t, start: np.heaviside(t - start, 1) - np.heaviside(t - start - 0.1, 1), 0.1, CPU),
    ],
)
def test_a_short_pulse_is_not_passed_over(is_on, area, where):
    options = {"sweep": {"start": [37, 61.5]}, "rtol": 1e-5, **where}
    run = sim.solve(lambda t, y, start: 1.0 * is_on(t, start), (0, 100), [0], **options)
    np.testing.assert_allclose(run.y_final, area, rtol=5e-3)


def test_a_pulse_too_short_for_the_budget_is_reported():
    with pytest.warns(RuntimeWarning, match="switches twice within 0.001"):
        sim.solve(lambda t, y: 1.0 * (5 < t < 5.001), (0, 100), [0], **CPU)


def test_a_stiff_problem_ends_with_advice():
    run = sim.solve(eq.van_der_pol, (0, 3000), [2, 0], t_eval=[0, 1, 3000], **GPU)
    assert run.status == -1
    assert run.steps + run.rejected_steps == 100_000
    assert "rosenbrock" in run.message
    assert run.t.tolist() == [0, 1]


@on_both
def test_a_hard_or_nan_member_spoils_no_other(where):
    rates = np.linspace(0.1, 3, 1000)
    rates[[7, 500]] = np.nan, 1e6
    options = {"t_eval": [0, 0.5, 1], "max_steps": 300, **where}
    run = sim.solve(eq.decay, (0, 1), [1], sweep={"rate": rates}, **options)
    assert np.flatnonzero(run.status).tolist() == [7, 500]
    assert "not finite" in run.reason(7)
    assert "max_steps" in run.reason(500)
    assert "998 of 1,000" in run.message
    np.testing.assert_array_equal(run.y[[7, 500], 0], [[1, np.nan, np.nan]] * 2)
    good = run.status == 0
    np.testing.assert_allclose(run.y[good, 0], np.exp(-np.outer(rates[good], run.t)), rtol=3e-3)
    for member in (0, 6, 8, 499, 999):
        solo = sim.solve(eq.decay, (0, 1), [1], sweep={"rate": rates[[member]]}, **options)
        np.testing.assert_allclose(run.y[member], solo.y[0], rtol=1e-14)
        assert run.steps[member] == solo.steps[0]


def test_a_tolerance_below_float32_is_raised_and_reported():
    with pytest.warns(RuntimeWarning, match="using rtol=1e-06") as caught:
        run = sim.solve(eq.decay, (0, 1), [1], rtol=1e-7, atol=1e-9)
    assert caught[0].filename == __file__
    assert (run.details.requested["rtol"], run.details.rtol) == (1e-7, 1e-6)
    assert run.y[0, -1] == pytest.approx(0.367879, abs=1e-6)


@on_both
@pytest.mark.parametrize("options", [{"rtol": 1e-5}, {"dt": 1e-11}])
def test_a_very_short_span(options, where):
    run = sim.solve(eq.decay, (0, 1e-9), [1], params={"rate": 1e9}, **options, **where)
    assert run.t[-1] == 1e-9
    assert run.y[0, -1] == pytest.approx(np.exp(-1), abs=1e-5)


@on_both
def test_only_the_last_step_is_shortened(where):
    run = sim.solve(eq.decay, (0, 1), [1], method="euler", dt=0.3, **where)
    assert run.t == pytest.approx([0, 0.3, 0.6, 0.9, 1])
    assert run.t[-1] == 1
    assert run.y[0] == pytest.approx([1, 0.7, 0.49, 0.343, 0.343 * 0.9], rel=1e-6)
    assert (run.details.dt, run.details.last_dt) == pytest.approx((0.3, 0.1))
    assert sim.solve(eq.decay, (0, 0.3), [1], method="euler", dt=0.1, **where).steps == 3


@pytest.mark.parametrize("options", [{"dt": 0.5}, {"rtol": 1e-2}])
def test_more_saves_than_one_dispatch_may_write(options):
    times = np.linspace(0, 1, 100_001)
    run = sim.solve(lambda t, y: 2 * t, (0, 1), [0], t_eval=times, **options, **GPU)
    np.testing.assert_allclose(run.y[0], times**2, atol=2e-6)


def test_an_adaptive_run_keeps_every_step_across_dispatches():
    run = sim.solve(eq.decay, (0, 1), [1], max_step=1 / 5000, **GPU)
    assert len(run.t) == run.steps + 1 > 5000
    assert (np.diff(run.t) > 0).all()
    np.testing.assert_allclose(run.y[0], np.exp(-run.t), atol=2e-5)


@pytest.mark.parametrize("t_eval", [None, [8]])
def test_a_step_that_lands_exactly_on_a_removable_singularity_goes_on(t_eval):
    def gate(t, y, ratio=lambda x: x / np.expm1(x)):
        return [1, ratio(y[0] + 40)]

    run = sim.solve(gate, (0, 8), [-44, 0], dt=0.25, t_eval=t_eval, **GPU)
    expected = eq.reference(gate, (0, 8), [-44, 0], [8], ratio=lambda x: 1 / exprel(x))
    assert run.status == 0
    np.testing.assert_allclose(run.y[:, -1:], expected, rtol=1e-4)


def test_a_pendulum_keeps_its_energy_and_sines_are_right_far_from_zero():
    angle, speed = sim.solve(eq.pendulum, (0, 1000), [3, 0], dt=0.01, **GPU).y
    np.testing.assert_allclose(speed**2 / 2 - np.cos(angle), -np.cos(3), atol=1e-5)
    run = sim.solve(
        lambda t, y: np.sin(np.array([1e4, 1e-7]) + t), (0, 1), [0, 0], method="euler", dt=1
    )
    np.testing.assert_allclose(run.y_final, np.sin([1e4, 1e-7]), rtol=1e-6)


@pytest.mark.parametrize("steps", range(1, 11))
def test_any_number_of_steps_between_saves(steps):
    run = sim.solve(
        lambda t, y: y + t, (0, steps), [1], method="euler", dt=1, t_eval=[steps], **GPU
    )
    assert run.y.item() == 2 ** (steps + 1) - steps - 1


def test_the_argument_order_of_odeint_is_reported():
    with pytest.warns(RuntimeWarning, match=r"takes \(y, t\)"):
        sim.solve(lambda y, t: -y, (0, 1), [1], dt=0.1)


def test_an_option_with_no_effect_is_reported():
    with pytest.warns(RuntimeWarning, match="rtol has no effect on rk4"):
        sim.solve(eq.decay, (0, 1), [1], dt=0.1, rtol=1e-5)
    model = sim.Model(eq.decay, (0, 1), None, dt=0.1, sweep={"rate": [1, 2], "y0": [3, 4]})
    for changes in ({"params": {"rate": 3}}, {"y0": [1]}):
        with pytest.raises(ValueError, match="is swept"):
            model.solve(**changes)


MILLION = {"rho": np.full(1_000_000, 28.0)}


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"f": lambda t, y: y[:2]}, ValueError, r"returned shape \(2,\), but y0 has shape \(3,\)"),
        ({"f": lambda t, y: None}, TypeError, "returned None"),
        ({"f": lambda t, y: 1j * y}, TypeError, "complex y0"),
        ({"dt": 0}, ValueError, "dt must be positive"),
        ({"dt": -0.1}, ValueError, "reverse t_span"),
        ({"dt": np.nan}, ValueError, "dt must be positive"),
        ({"dt": 1e-12}, ValueError, "steps"),
        ({"dt": None, "method": "rk4"}, ValueError, "needs dt"),
        ({"y0": [1, np.nan, 1]}, ValueError, r"y0\[1\] is nan"),
        ({"y0": [1, 1e300, 1]}, ValueError, "y0 is beyond the range of float32"),
        ({"y0": []}, ValueError, "empty"),
        ({"y0": ["1", 0, 0]}, TypeError, "real numbers"),
        ({"sweep": {"y0": [[1, 1, 1], [1, 1, np.inf]]}}, ValueError, r"\[1, 2\] is inf"),
        ({"sweep": {"y0": [[1, 1]]}}, ValueError, r"needs shape \(1, 3\)"),
        ({"sweep": {"rho": [1, 2], "beta": [1]}}, ValueError, "lengths"),
        ({"sweep": {"rho": 3}}, ValueError, "lengths"),
        ({"sweep": MILLION, "dt": 0.001}, MemoryError, r"12 GB .* t_eval=\[1\]"),
        ({"sweep": MILLION, "dt": 1e-6, **CPU}, MemoryError, "t_eval"),
        ({"t_span": (1, 1)}, ValueError, "two different"),
        ({"t_span": np.linspace(0, 1, 5)}, ValueError, "t_eval"),
        ({"t_eval": [0, 2]}, ValueError, "outside"),
        ({"t_eval": [0.5, 0.2]}, ValueError, "sorted"),
        ({"method": "Radau"}, ValueError, "rosenbrock"),
        ({"method": "verlet"}, ValueError, "positions"),
        ({"method": "euler-maruyama"}, ValueError, "noise"),
        ({"method": "rk45", "atol": [1, 2]}, ValueError, "atol"),
        ({"max_steps": 5}, ValueError, "max_steps is 5"),
        ({"dtype": "float16"}, ValueError, "dtype"),
        ({"dtype": "float64"}, ValueError, "no float64"),
        ({"device": "tpu"}, ValueError, "device"),
        ({"names": ["a", "b"]}, ValueError, "names"),
        ({"events": lambda t, y: y}, ValueError, "one number"),
        ({"dense_output": True}, TypeError, "t_eval"),
        ({"params": (1,)}, TypeError, "params must be a dict"),
        ({"sweep": np.ones(3)}, TypeError, "sweep must be a dict"),
        ({"y0": None}, TypeError, "only when sweep"),
        ({"dt": "0.1"}, TypeError, "dt must hold real numbers"),
        ({"method": "rk45", "rtol": [1, 2]}, ValueError, "rtol must be one number"),
        ({"args": (1,)}, TypeError, "params="),
    ],
)
def test_bad_input_is_refused_before_launch(device, changes, error, message):
    before = device.dispatches
    arguments = {"f": eq.lorenz, "t_span": (0, 1), "y0": [1, 1, 1], "dt": 0.1, **GPU}
    with pytest.raises(error, match=message):
        sim.solve(**arguments | changes)
    assert device.dispatches == before


@pytest.mark.parametrize(
    ("is_on", "total"),
    [
        (lambda t: np.sin(np.pi * t / 5) > 0.95, 100 * np.arccos(0.95) / np.pi),
        (lambda t: 1 + 2 * np.cos(np.pi * t / 5 + 1) < -0.9, 100 * np.arccos(0.95) / np.pi),
        (lambda t: (t / 24 > 2) & (t / 24 < 2.05), 1.2),
        (lambda t: np.sin(t) > 2, 0),
    ],
)
def test_no_step_passes_over_a_pulse_that_a_wave_or_a_scaled_time_switches(is_on, total):
    run = sim.solve(lambda t, y: 1.0 * is_on(t), (0, 100), [0], rtol=1e-5, **eq.CPU)
    assert run.y[0, -1] == pytest.approx(total, 1e-2)


@pytest.mark.parametrize(
    "pulse",
    [
        lambda t: np.exp(-(((t - 37) / 0.1) ** 2)) / (0.1 * np.sqrt(np.pi)),
        lambda t: np.interp(t, [0, 49, 50, 51, 100], [0, 0, 1, 0, 0]),
        lambda t: max(0, 1 - abs(t - 63)),
        lambda t: (np.tanh(20 * (t - 40)) - np.tanh(20 * (t - 41))) / 2,
    ],
)
def test_adaptive_steps_find_a_smooth_pulse(pulse):
    run = sim.solve(lambda t, y: pulse(t) * y, (0, 100), [1], rtol=1e-5, device="cpu")
    assert run.y_final[0] == pytest.approx(np.e, 2e-3)


@pytest.mark.parametrize(("usual", "odd"), [((1, 1), (1, 0.01)), ((0, 0.02), (-1, 0.02))])
def test_adaptive_steps_find_the_pulse_of_one_member(usual, odd):
    def f(t, y, area, width):
        return [area * np.exp(-(((t - 5.3) / width) ** 2)) / width / np.sqrt(np.pi)]

    areas, widths = np.array([*[usual] * 7, odd, *[usual] * 93], float).T
    run = sim.solve(f, (0, 10), [0], sweep={"area": areas, "width": widths}, rtol=1e-5)
    np.testing.assert_allclose(run.y[:, 0, -1], areas, atol=1e-3)


def test_the_products_of_one_member_may_leave_float32():
    radii = np.ones(5001)
    for radii[4] in (1, 1e20):
        run = sim.solve(
            lambda t, y, r: [np.tanh(np.log(r * r) / 100)], (0, 1), [0], dt=0.5, sweep={"r": radii}
        )
        np.testing.assert_allclose(run.y[:, 0, -1], np.tanh(np.log(radii) / 50), atol=1e-5)


PRICES = np.array([9.0, 20, 41])


@pytest.mark.filterwarnings("ignore:This model runs as plain Python")
@pytest.mark.parametrize(
    ("slope", "values"),
    [
        (lambda n: sum(PRICES[i] for i in range(n)), [0, 1, 3]),
        (lambda n: np.sort(PRICES * n)[n] + (n & 1), np.arange(3)),
        (lambda chosen: np.sort(PRICES[chosen]).sum(), np.array([[0, 2], [1, 1]])),
        (lambda mask: PRICES[mask].sum(), [[True, False, True], [False, False, True]]),
        (lambda mask: PRICES @ ~mask, np.array([[True, False, True], [False, False, True]])),
        (lambda is_on: 1.0 * ~is_on, np.array([True, False])),
        (lambda is_on: is_on + is_on, [True, False]),
    ],
)
def test_swept_counts_and_masks_keep_their_types(slope, values):
    run = sim.solve(lambda t, y, each: [slope(each)], (0, 1), [0], dt=0.5, sweep={"each": values})
    expected = [slope(np.array(each) if np.ndim(each) else each) for each in values]
    np.testing.assert_allclose(run.y[:, 0, -1], expected, 1e-6)
