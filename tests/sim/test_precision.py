"""Numbers that float32 cannot hold, or can hardly tell apart, still give the right trajectory."""

import dataclasses

import numpy as np
import pytest
from scipy.special import erfc, erfcx, exprel

from support import equations as eq
from support.equations import GPU, on_both
from tablab import sim, torch


@pytest.mark.parametrize(
    ("copies", "options"),
    [
        (1, {"dt": 0.001}),
        (1, {"dt": 0.002}),
        (1, {"dt": 0.002, "t_eval": None}),
        (1, {"max_step": 0.001}),
        (40, {"dt": 0.001}),
        (40, {"dt": 0.004}),
        (40, {"max_step": 0.01}),
    ],
)
def test_changes_below_the_resolution_of_the_state_add_up(copies, options):
    rates = np.tile([0.002, -1, 0], copies)
    options = {"method": "euler" if "dt" in options else "rk45", "t_eval": [1, 2], **options}
    run = sim.solve(lambda t, y: rates, (0, 2), 1000 + 0 * rates, **options, **GPU)
    # One rounding of 1000 is up to 3e-5.
    tolerance = 1e-4 if copies == 1 or options.get("dt") == 0.001 else 2e-4
    np.testing.assert_allclose(run.y, 1000 + np.outer(rates, run.t), atol=tolerance, rtol=0)
    assert (run.y[2] == 1000).all()


@pytest.mark.parametrize("size", [1, 70])
def test_a_run_toward_zero_keeps_the_digits_of_its_time(size):
    run = sim.solve(lambda t, y: -y / t, (0.7, 1e-7), np.ones(size), rtol=1e-6, **GPU)
    np.testing.assert_allclose(run.y_final, 7e6, rtol=1e-4)


def test_a_decay_keeps_its_relative_accuracy():
    run = sim.solve(eq.decay, (0, 60), [1], method="euler", dt=0.5, t_eval=[60], **GPU)
    assert run.y.item() == pytest.approx(0.5**120, rel=1e-5, abs=0)


def orbit(t, state, mu=1.327e20):
    return np.concatenate([state[2:], -mu * state[:2] / np.linalg.norm(state[:2]) ** 3])


def argon_pair(t, state):
    distance, speed = state
    force = 24 * 1.65e-21 * (2 * 3.4e-10**12 / distance**13 - 3.4e-10**6 / distance**7)
    return [speed, force / 3.3e-26]


def outgrowing(t, y):
    return np.stack([10 * y[0], y[0] / np.sqrt(1 + y[0] ** 2)])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("f", "end", "y0"),
    [
        (orbit, 1e9, [6e12, 0, 5e3, 3e3]),
        (argon_pair, 1e-12, [4e-10, 0]),
        (outgrowing, 6, [1, 0]),
        (outgrowing, 6, [[1] * 40, [0] * 40]),
        (lambda t, y: np.array([1e-45, -1e45]) * y[0] * y[::-1], 1e8, [1e-9, 1e36]),
    ],
)
def test_products_may_leave_the_range_of_float32(f, end, y0):
    run = sim.solve(f, (0, end), y0, dt=end / 1000, t_eval=[end], **GPU)
    np.testing.assert_allclose(run.y, eq.reference(f, (0, end), y0, [end], atol=1e-40), rtol=2e-4)


def sphere(r):
    return (r * r * r) ** (1 / 3) / r


# Each is one for any positive `r`, by way of a power that float32 may not hold.
ONES = [
    (sphere, 1e-16),
    (lambda r: np.sqrt(r**6) / r / r / r, 1e-8),
    (lambda r: np.log(r**6) / np.log(r) / 6, 1e-8),
    (lambda r: r**5 * (1 / r) * (1 / r) * (1 / r) * (1 / r) * (1 / r), 1e-9),
    (lambda r: 1.0 * (r**5 < 2 * r**5), 1e-9),
    (lambda r: 1.0 * (r**5 < 2 * r**5), 1e9),
    (lambda r: np.minimum(r**5 / r / r / r / r / r, 3), 1e9),
    (lambda r: np.sqrt(r**4) / r / r, 1e11),
    (lambda r: np.prod(r * np.ones(5)) ** 0.2 / r, 1e-9),
]


@pytest.mark.filterwarnings("error", "ignore:'r' only moves a switch")
@pytest.mark.parametrize("source", ["sweep", "tensor", "y0", "field"])
@pytest.mark.parametrize(("one", "extreme"), ONES)
def test_a_power_of_one_members_number_may_leave_the_range(one, extreme, source):
    values = np.linspace(2, 3, 5000 if source != "field" else 300)
    values[123] = extreme
    f, y0, given = lambda t, y, r: -one(r) * y, [1.0], {"sweep": {"r": values}}
    if source == "tensor":
        given = {"params": {"r": torch.tensor(extreme, device="cuda", requires_grad=True)}}
    elif source == "y0":
        f, given = lambda t, y: [-one(y[1]) * y[0], 0], {"sweep": {"y0": np.c_[values**0, values]}}
        y0 = None
    elif source == "field":
        y0 = np.ones(100)
    model = sim.Model(f, (0, 1), y0, dt=0.05, t_eval=[1], **given, **GPU)
    for _ in range(5):
        np.testing.assert_allclose(model.solve().y[..., 0, 0].tolist(), np.exp(-1), 1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{"dt": 0.002}, {"rtol": 1e-6, "atol": 1e-30}])
@pytest.mark.parametrize("rate", [-50.0, 50.0])
def test_a_state_may_take_its_square_out_of_the_range(rate, options):
    rates = np.ones(3000)
    rates[1234] = rate

    def f(t, y, a, b):
        return [(a - b) * np.sqrt(y[0] * y[0])]

    # Only their difference shows which member goes far.
    sweep = {"a": np.linspace(100, 400, 3000).round() + rates}
    sweep["b"] = sweep["a"] - rates
    run = sim.solve(f, (0, 1), [1], sweep=sweep, t_eval=[1], **options, **GPU)
    np.testing.assert_allclose(run.y[:, 0, 0], np.exp(rates), 1e-3)


@pytest.mark.parametrize(
    ("one", "usual", "extreme"),
    [
        (lambda r: np.tanh(r**4) / r / r / r / r, 1e-3, 1e-11),
        (lambda r: np.log1p(r**4) / np.log(r) / 4, 1e3, 1e11),
        (lambda r: np.expm1(r) * np.exp(-r), 20, 100),
        (lambda r: np.exp(r / 2) / np.sqrt(2 * np.cosh(r)), 20, 100),
        (lambda r: erfc(r) * np.exp(r * r) / erfcx(r), 2, 10),
    ],
)
def test_a_function_that_leaves_the_range_gives_way_to_float64(one, usual, extreme):
    values = np.linspace(usual, 2 * usual, 3000)
    values[1234] = extreme
    with pytest.warns(RuntimeWarning, match="in 1 of its 3,000 members"):
        run = sim.solve(lambda t, y, r: one(r) * y, (0, 1), [1], dt=0.05, sweep={"r": values})
    np.testing.assert_allclose(run.y[:, 0, -1], np.e, 1e-4)


def test_a_derivative_or_an_event_below_the_range_gives_way_to_float64():
    def f(t, y, r):
        return [r**4, y[0] * 1e11 * 1e11 * 1e11 * 1e11]

    options = {"sweep": {"r": [1e-3, 1e-11]}, "dt": 0.3}
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        assert sim.solve(f, (0, 2), [0, 0], **options).y[:, 1, -1] == pytest.approx([2e32, 2])
    full = eq.event(lambda t, y, r: y[0] ** 5 - r**5)
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        run = sim.solve(lambda t, y, r: [r], (0, 2), [0], events=full, **options)
    np.testing.assert_allclose(run.t_events[0], [[1], [1]], 1e-5)


@pytest.mark.parametrize("rate", [-50, 50])
def test_a_field_may_take_its_square_out_of_the_range(rate):
    options = {"dt": 0.002, "t_eval": [1], **GPU}
    run = sim.solve(lambda t, y: rate * np.sqrt(y * y), (0, 1), np.ones(100), **options)
    np.testing.assert_allclose(run.y, np.exp(rate), 1e-3)


def test_gradients_pass_through_a_power_that_leaves_the_range():
    r = torch.tensor([1.0, 1e-16], device="cuda", requires_grad=True)
    model = sim.Model(lambda t, y, r: (r * r * r) ** (1 / 3), (0, 2), [0], dt=0.5, sweep={"r": r})
    for _ in range(6):
        ends = model.solve().y[:, 0, -1]
        np.testing.assert_allclose(ends.tolist(), [2, 2e-16], 1e-5)
        np.testing.assert_allclose(torch.autograd.grad(ends.sum(), r)[0].tolist(), 2, 1e-5)


def test_states_and_times_beyond_float32_go_to_the_cpu():
    with pytest.warns(RuntimeWarning, match="runs on the CPU: it reads t"):
        run = sim.solve(lambda t, y: np.cos(t), (1e6, 1e6 + 1), [0], dt=0.1)
    assert run.y[0, -1] == pytest.approx(np.sin(1e6 + 1) - np.sin(1e6), abs=1e-6)
    with pytest.raises(FloatingPointError, match="float32 loses"):
        sim.solve(lambda t, y: np.cos(t), (1e9, 1e9 + 1), [0], dt=0.1, **GPU)
    far = sim.solve(eq.decay, (1e9, 1e9 + 1), [1], dt=0.1, **GPU)
    assert far.y[0, -1] == pytest.approx(np.exp(-1), abs=1e-6)
    with pytest.warns(RuntimeWarning, match="y0 is beyond"):
        assert sim.solve(eq.decay, (0, 1), [1e50], dt=0.1).y[0, -1] == pytest.approx(1e50 / np.e)
    with pytest.warns(RuntimeWarning, match=r"sweep\['rate'\] is beyond"):
        run = sim.solve(eq.decay, (0, 1e50), [1], sweep={"rate": [1e-50, 0]}, dt=1e49)
    assert run.y[:, 0, -1] == pytest.approx([1 / np.e, 1])


@pytest.mark.parametrize(
    ("copies", "options"),
    [(1, {"method": "rosenbrock", "rtol": 1e-6}), (1, {"rtol": 1e-6}), (40, {"dt": 0.25})],
)
@pytest.mark.parametrize("start", [0.0, 1.0])
def test_a_removable_zero_is_passed_even_from_the_start(start, copies, options):
    def cell(t, y, ratio=lambda x: x / (np.exp(x) - 1)):
        return [-0.25 + 0 * y[0], 13.4 * ratio(y[0] / 13.4) - y[1]]

    y0 = np.outer([start, 0], np.ones(copies))
    run = sim.solve(cell, (0, 8), y0, t_eval=[8], **options, **GPU)
    expected = eq.reference(cell, (0, 8), y0, [8], ratio=lambda x: 1 / exprel(x))
    np.testing.assert_allclose(run.y, expected, rtol=1e-4)


@on_both
def test_a_failure_warns_and_statistics_count_what_they_leave_out(where):
    options = {"sweep": {"y0": [0.1, 1, 0.2]}, "t_eval": [0.5, 2], **where}
    with pytest.warns(RuntimeWarning, match=r"Member 1 stopped because .* at t = (1|0\.99)"):
        run = sim.solve(lambda t, y: y**2, (0, 2), None, **options)
    with pytest.warns(RuntimeWarning, match="leave out up to 1 of 3 members.* t = 2 on"):
        assert run.mean()[0, 1] == pytest.approx((1 / 8 + 1 / 3) / 2, rel=1e-3)


def test_functions_keep_their_edges_and_far_arguments():
    a, b = np.meshgrid(
        [0, -0.5, 1, -1, 3, -7, 0.3, 0.9, 1234.5, -6000.25, np.inf, np.nan],
        [0, 0.25, 2, -3, 0.3, -1.5, 17, np.inf, np.nan],
    )
    a, b = a.astype(np.float32).ravel(), b.astype(np.float32).ravel()

    def f(t, y, a, b):
        values = np.array(
            [a**b, a % b, np.fmod(a, b), a // b, np.sin(a), np.cos(a), np.arctan2(a, b)]
        )
        return np.where(np.isnan(values), 99, np.clip(values, -1e30, 1e30))

    options = {"method": "euler", "dt": 1, "sweep": {"a": a, "b": b}, "dtype": "float32", **GPU}
    found = sim.solve(f, (0, 1), np.zeros(7), **options).y[..., -1]
    with np.errstate(all="ignore"):
        expected = f(0, 0, a.astype(float), b.astype(float)).T
    np.testing.assert_allclose(found, expected, rtol=3e-6, atol=1e-30)


def test_a_software_gpu_leaves_a_bulky_model_to_the_cpu(device, monkeypatch):
    def kuramoto(t, angles):
        return np.sin(angles - angles[:, None]).mean(1)

    monkeypatch.setattr(device, "adapter", dataclasses.replace(device.adapter, is_software=True))
    start = np.linspace(0, 3, 30)
    with pytest.warns(RuntimeWarning, match="only a software GPU"):
        run = sim.solve(kuramoto, (0, 1), start, dt=0.05, t_eval=[1])
    np.testing.assert_allclose(run.y, eq.reference(kuramoto, (0, 1), start, [1]), atol=1e-5)
