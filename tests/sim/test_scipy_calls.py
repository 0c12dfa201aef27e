"""`solve_ivp` and `odeint` against SciPy's own."""

import pickle

import numpy as np
import pytest
from scipy import integrate, sparse

from support import equations as eq
from support.equations import event
from tablab import sim

METHODS = ("RK23", "RK45", "DOP853", "Radau", "BDF", "LSODA")


@pytest.mark.parametrize("method", ["RK23", "RK45"])
@pytest.mark.parametrize("options", [{}, {"first_step": 0.01, "max_step": 0.1, "atol": [1e-9] * 3}])
def test_the_methods_that_we_share_take_the_same_steps(method, options):
    arguments = {"fun": eq.lorenz, "t_span": (0, 2), "y0": [1, 1, 1], "args": (9, 20), **options}
    ours, theirs = (m.solve_ivp(**arguments, method=method) for m in (sim, integrate))
    assert ours.keys() == theirs.keys()
    for name in ("message", "status", "success", "nfev", "njev", "nlu", "sol", "t_events"):
        assert ours[name] == theirs[name] == getattr(ours, name)
    np.testing.assert_allclose(ours["y"], theirs.y, rtol=1e-8)
    assert pickle.loads(pickle.dumps(ours)).nfev == ours.nfev


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("end", [9, -np.inf])
def test_events_and_dense_output(method, end):
    events = [
        lambda t, y, drive: y[0],
        event(lambda t, y, drive: abs(t) - 7, terminal=True),
        lambda t, y, drive: 1,
    ]
    options = {"events": events, "args": [0.3], "dense_output": True, "rtol": 1e-7, "atol": 1e-9}
    ours = sim.solve_ivp(eq.pendulum, (0, end), [0, 1], method, **options)
    theirs = integrate.solve_ivp(eq.pendulum, (0, end), [0, 1], "DOP853", **options)
    assert (ours.status, ours.message, ours.y.dtype) == (1, theirs.message, np.float64)
    for a, b in zip(ours.t_events + ours.y_events, theirs.t_events + theirs.y_events, strict=True):
        assert a.shape == b.shape
        np.testing.assert_allclose(a, b, atol=1e-5)
    for times in (np.sign(end) * np.array([5, 0.3, 7, 0]), np.sign(end) * 2.5):
        np.testing.assert_allclose(ours.sol(times), theirs.sol(times), atol=1e-5, strict=True)
    np.testing.assert_array_equal(ours.sol(ours.t), ours.y)


def test_lsoda_turns_implicit_only_for_a_stiff_problem():
    assert sim.solve_ivp(eq.lorenz, (0, 5), [1, 1, 1], "LSODA").njev == 0
    times = np.logspace(-3, 6, 10)
    states, report = sim.odeint(eq.robertson, [1, 0, 0], times, tfirst=True, full_output=True)
    expected = integrate.odeint(eq.robertson, [1, 0, 0], times, tfirst=True)
    np.testing.assert_allclose(states, expected, atol=1e-6, strict=True)
    assert report["nfe"][-1] < 5000


def test_odeint_stops_at_critical_times_and_marks_a_failure():
    def pulse(y, t, height):
        return height * (5 < t < 5.01)

    states = sim.odeint(pulse, 0, [0, 10], args=(100,), tcrit=[5, 5.01])
    np.testing.assert_allclose(states, [[0], [1]], atol=1e-5)
    with pytest.warns(RuntimeWarning, match="stopped because"):
        states = sim.odeint(lambda y, t: y**2, [1], [0, 0.5, 2], rtol=1e-4)
    np.testing.assert_allclose(states, [[1], [2], [np.nan]], rtol=1e-3)


@pytest.mark.parametrize("where", [{}, {"device": "cpu"}])
@pytest.mark.parametrize("tfirst", [False, True])
def test_in_odeint_comparisons_of_the_time_add_up(tfirst, where):
    def stairs(first, second):
        t = first if tfirst else second
        return [(t > 1) + (t > 2)]

    ours = sim.odeint(stairs, [0], [0, 3], tfirst=tfirst, **where)
    np.testing.assert_allclose(ours, integrate.odeint(stairs, [0], [0, 3], tfirst=tfirst), 1e-4)


def test_complex_states_vectorized_models_and_empty_spans():
    run = sim.solve_ivp(lambda t, z: -1j * z, (0, 1), [1 + 0j], "BDF", dense_output=True, rtol=1e-6)
    np.testing.assert_allclose([run.y[0, -1], run.sol(0.5)[0]], np.exp([-1j, -0.5j]), atol=1e-5)
    run = sim.solve_ivp(lambda t, y: y[::-1, :], (0, 1), [1, 1], "Radau", vectorized=True)
    np.testing.assert_allclose(run.y[:, -1], np.e, rtol=1e-3)
    assert sim.solve_ivp(eq.decay, (4, 4), [2, 3]).y.tolist() == [[2, 2], [3, 3]]


def test_a_sweep_runs_on_the_gpu(device):
    rhos, times, before = [14.0, 28.0], [0, 0.5, 1], device.dispatches
    options = {"args": (9, 0), "sweep": {"rho": rhos}, "rtol": 1e-6}
    run = sim.solve_ivp(eq.lorenz, (0, 1), [1, 1, 1], t_eval=times, **options)
    assert (device.dispatches > before, run.y.dtype, run.status.tolist()) == (True, "f4", [0, 0])
    expected = [eq.reference(eq.lorenz, (0, 1), [1, 1, 1], times, sigma=9, rho=r) for r in rhos]
    np.testing.assert_allclose(run.y, expected, atol=1e-3)
    states = sim.odeint(lambda y, t, rate: -rate * y, [1], times, sweep={"rate": [1, 2]})
    np.testing.assert_allclose(states[..., 0], np.exp(-np.outer([1, 2], times)), atol=1e-5)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"method": "rk4"}, ValueError, "must be one of"),
        ({"args": 1}, TypeError, "cannot be unpacked"),
        ({"y0": [[1]]}, ValueError, "1-dimensional"),
        ({"t_eval": [2]}, ValueError, "not within"),
        ({"first_step": 2}, ValueError, "exceeds"),
        ({"sweep": {"rate": [1]}, "dense_output": True}, ValueError, "t_eval"),
        ({"fun": lambda t, y: 1 / 0}, ZeroDivisionError, "division"),
    ],
)
def test_bad_input(changes, error, message):
    with pytest.raises(error, match=message):
        sim.solve_ivp(**{"fun": eq.decay, "t_span": (0, 1), "y0": [1]} | changes)


@pytest.mark.parametrize("kind", ["exact", "sparse", "rough", "constant", "banded"])
def test_a_jacobian_spares_evaluations_and_a_rough_one_does_no_harm(kind):
    size, calls = 12, []
    spread = 400 * (np.eye(size, k=-1) - 2 * np.eye(size) + 0.5 * np.eye(size, k=1))

    def f(t, y, rate):
        calls.append(t)
        return spread @ y - rate * y**3 + np.sin(t)

    def exact(t, y, rate):
        return spread - np.diag(3 * rate * y**2)

    def packed(y, t, rate):
        full = exact(t, y, rate)
        return np.array([np.r_[0, np.diag(full, 1)], np.diag(full), np.r_[np.diag(full, -1), 0]]).T

    def final(use_jac):
        calls.clear()
        if kind == "banded":
            given = {"Dfun": packed, "col_deriv": 1, "ml": 1, "mu": 1} if use_jac else {}
            return sim.odeint(lambda y, t, k: f(t, y, k), start, [0, 3], (50,), **given)[-1]
        forms = {"sparse": lambda *a: sparse.csc_array(exact(*a)), "constant": spread}
        jac = {"exact": exact, "rough": lambda *a: 0.5 * exact(*a), **forms}[kind]
        options = {"args": (50,), "jac": jac if use_jac else None, "rtol": 1e-6, "atol": 1e-9}
        return sim.solve_ivp(f, (0, 3), start, "BDF", **options).y[:, -1]

    start = np.linspace(1, 2, size)
    tight = {"rtol": 1e-9, "atol": 1e-11, "mxstep": 5000}
    expected = integrate.odeint(f, start, [0, 3], (50,), tfirst=True, **tight)[-1]
    np.testing.assert_allclose(final(use_jac=True), expected, atol=1e-7)
    if kind in ("exact", "sparse", "banded"):
        fewer = len(calls)
        final(use_jac=False)
        assert fewer < 0.8 * len(calls)


def test_a_jacobian_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"`jac` must have shape \(2, 2\)"):
        sim.solve_ivp(lambda t, y: -y, (0, 1), [1, 2], "Radau", jac=np.eye(3))


def test_odeint_reports_its_progress_at_each_time():
    calls = []

    def stiff(y, t):
        calls.append(t)
        return -1e4 * (y - np.cos(t))

    times = np.linspace(0, 3, 7)
    _, info = sim.odeint(stiff, 1.0, times, full_output=True)
    assert (info["tcur"] >= times[1:]).all()
    assert (info["tcur"] - info["hu"] < times[1:]).all()
    assert (np.diff(info["nst"]) > 0).all()
    assert info["mused"][-1] == 2
    calls.clear()
    _, info = sim.odeint(lambda y, t: stiff(y, t) / 1e4, 1.0, times, full_output=True)
    assert (info["nfe"][-1], info["nje"][-1], info["mused"][-1]) == (len(calls), 0, 1)


def test_odeint_takes_no_states():
    assert sim.odeint(lambda y, t: -y, [], [0, 1]).shape == (2, 0)


def clamps_and_shifts(t, y):
    y[0] = max(y[0], 0)
    y[1] -= 1
    return np.concatenate([[t - 1], -y[1:]])


@pytest.mark.parametrize(("size", "options"), [(2, {}), (70, {}), (2, {"device": "gpu"})])
def test_odeint_keeps_only_the_first_write_to_the_state(size, options):
    f, times = clamps_and_shifts, [0, 1, 2]
    expected = integrate.odeint(f, np.full(size, 0.1), times, tfirst=True)
    found = sim.odeint(f, np.full(size, 0.1), times, tfirst=True, **options)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("method", ["LSODA", "BDF"])
def test_a_multistep_method_is_not_held_by_a_clamp(method):
    def f(t, y):
        y[y < 0] = 0
        return [t - 1]

    expected, found = (
        library.solve_ivp(f, (0, 2), [-1.0], method, [1, 2], rtol=1e-6).y
        for library in (integrate, sim)
    )
    np.testing.assert_allclose(found, expected, atol=1e-4)
