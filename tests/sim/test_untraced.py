"""Models that a trace cannot stand for run as plain Python, and give what SciPy gives."""

import contextlib
import itertools
import math
import random
import types

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.interpolate import interp1d
from scipy.optimize import brentq, fsolve

from support import equations as eq
from support.equations import GPU, event
from tablab import sim

IS_ON = False


def in_a_dict():
    state = {"on": False}

    def f(t, y):
        if y[0] > 1:
            state["on"] = True
        return [-1.0 if state["on"] else 1.0]

    return f


def in_a_global():
    globals()["IS_ON"] = False

    def switch():
        global IS_ON
        IS_ON = True

    def f(t, y):
        if y[0] > 1:
            switch()
        return [-1.0 if IS_ON else 1.0]

    return f


def in_an_attribute():
    class Valve:
        __slots__ = ("mode",)

        def __call__(self, t, y):
            rate = {"filling": 1.0, "draining": -1.0}[self.mode]
            if y[0] > 1:
                self.mode = "draining"
            return [rate]

    valve = Valve()
    valve.mode = "filling"
    return valve


def in_an_array():
    def f(t, y, held=types.SimpleNamespace(sign=np.ones(1))):  # noqa: B008
        if y[0] > 1:
            held.sign[0] = -1
        return held.sign

    return f


def in_a_count():
    calls = 0

    def f(t, y):
        nonlocal calls
        calls += 1
        return [1.0 if calls <= 100 else -1.0]

    return f


def in_a_length():
    log = []

    def f(t, y):
        log.append("called")
        return [1.0 if len(log) <= 100 else -1.0]

    return f


def in_a_large_array():
    flags = np.zeros(100_000)

    def f(t, y):
        if y[0] > 1:
            flags[0] = 1
        return 1 - 2 * flags[:1]

    return f


def through_a_varying_row(t, y):
    slopes = -y.reshape(2, 2)
    slopes[int(t) % 2][0] = 1
    return slopes.ravel()


def through_what_may_be_a_view(t, y):
    slopes = -y.reshape(2, 2).T
    slopes.T.ravel()[1] = 1
    return slopes.ravel()


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")
@pytest.mark.parametrize(
    "f",
    [
        through_a_varying_row,
        through_what_may_be_a_view,
        lambda t, y: np.sum([0.1, 0.3] * int(t + 2)) + np.mean([1, 3] * round(t + 2)) - y,
        lambda t, y: np.ravel(y.reshape(2, 2) * np.matrix([[1, 2], [0, 1]])),
        lambda t, y: (y * np.ma.array([1, 2, 3, 4], mask=[0, 1, 0, 0])).sum() - y,
    ],
)
def test_what_a_trace_would_get_wrong_is_plain(f):
    start = np.array([0.5, -1, 2, 3])
    with pytest.warns(RuntimeWarning, match="plain Python"):
        run = sim.solve(f, (0, 1), start, method="euler", dt=1)
    np.testing.assert_allclose(run.y_final, start + f(0.0, start), rtol=1e-6)


def test_a_swept_count_repeats_a_list():
    options = {"dt": 1, "sweep": {"count": [2, 3]}, "device": "cpu"}
    run = sim.solve(lambda t, y, count: np.mean([1, 3] * count), (0, 1), [0], **options)
    assert run.y_final.tolist() == [[2], [2]]


def test_a_large_array_or_an_iterator_is_memory_too():
    options, calls = {"method": "euler", "dt": 0.01, "device": "cpu"}, itertools.count()
    run = sim.solve(in_a_large_array(), (0, 2), [0], sweep={"y0": [0, 0]}, **options)
    np.testing.assert_allclose(run.y_final, 0, atol=0.05)
    run = sim.solve(lambda t, y: 1 - 2 * (next(calls) > 100), (0, 2), [0], **options)
    np.testing.assert_allclose(run.y_final, 0, atol=0.05)


@pytest.mark.parametrize(
    "f",
    [
        lambda t, y: -y if type(y) is np.ndarray else y,
        lambda t, y: {"0": 1.0, "1": 2.0}.get(str(int(t)), 0.0),
        lambda t, y: (math.sin(t) > 0.5) + (float(t) > 1),
    ],
)
def test_where_a_stand_in_is_not_like_a_number(f):
    run = sim.solve(f, (0, 2), [1], dt=0.01, device="cpu")
    assert run.y[0, -1] == pytest.approx(
        solve_ivp(f, (0, 2), [1], max_step=0.01).y[0, -1], abs=0.02
    )


@pytest.mark.parametrize(
    "make", [in_a_dict, in_a_global, in_an_attribute, in_an_array, in_a_count, in_a_length]
)
@pytest.mark.parametrize("sweep", [None, {"y0": [0, 0]}])
def test_a_latch_holds_wherever_it_is_kept(make, sweep):
    with pytest.warns(RuntimeWarning, match=r"(?s)plain Python.*stores a value.*line \d+"):
        run = sim.solve(make(), (0, 2), [0], method="euler", dt=0.01, sweep=sweep)
    np.testing.assert_allclose(run.y[..., [100, 200]].reshape(-1, 2) - [1, 0], 0, atol=0.05)


def test_a_log_is_filled_in_one_run_and_keeps_no_sweep_off_the_gpu():
    times = []

    def f(t, y):
        times.append(t)
        return -y

    with pytest.warns(RuntimeWarning, match=r"times.append\(t\)"):
        sim.solve(f, (0, 1), [1], method="euler", dt=0.25)
    assert sorted(set(times)) == [0, 0.25, 0.5, 0.75]
    run = sim.solve(f, (0, 1), None, method="euler", dt=0.25, sweep={"y0": [1, 2]})
    assert (run.details.device, run.y[1, 0, -1]) == ("gpu", 2 * 0.75**4)


@pytest.mark.parametrize("draw", [random.random, np.random.default_rng(0).random])
def test_a_rare_random_kick_is_not_traced_away(draw):
    with pytest.warns(RuntimeWarning, match="noise=g"):
        run = sim.solve(lambda t, y: 1.0 * (draw() < 0.05), (0, 600), [0], method="euler", dt=1)
    assert 5 < run.y_final.item() < 70


TABLE = interp1d([0, 1], [0, 4.0])


def table_that_ends(t, y):
    try:
        return [TABLE(t)]
    except ValueError:
        return [-1.0]


def root_that_ends(t, y):
    try:
        return [max(0.0, math.sqrt(1 - t))]
    except ValueError:
        return [3.0]


def only_a_check(t, y):
    try:
        math.acos(t)
    except ValueError:
        return [0.0]
    return [1.0]


def caught_refusal(t, y):
    try:
        return [{0: 1.0, 1: 2.0, 2: 3.0}[int(t)]]
    except Exception:
        return [0.0]


def suppressed_refusal(t, y):
    with contextlib.suppress(TypeError):
        return [len(range(int(t) + 1))]
    return [0.0]


def test_a_root_finder_prints_no_traceback(capfd):
    def f(t, y):
        return -fsolve(lambda z: 2 * z - y[0], 0.0)

    run = sim.solve(f, (0, 1), [1], dt=0.1, device="cpu")
    assert run.y[0, -1] == pytest.approx(np.exp(-0.5), 1e-6)
    assert "Traceback" not in capfd.readouterr().err


def with_a_root_finder(t, y):
    return [-brentq(lambda z: z**3 + z - y[0], -5, 5)]


@pytest.mark.parametrize(
    "f",
    [
        table_that_ends,
        root_that_ends,
        only_a_check,
        caught_refusal,
        suppressed_refusal,
        with_a_root_finder,
    ],
)
def test_what_cannot_be_traced_gives_the_values_of_scipy(f):
    with pytest.warns(RuntimeWarning, match=rf"(?s)plain Python.*line \d+, in ({f.__name__}|<lam)"):
        run = sim.solve(f, (0, 2), [1], rtol=1e-5, max_step=0.1)
    expected = solve_ivp(f, (0, 2), [1], rtol=1e-9, atol=1e-9, max_step=0.1)
    assert run.y[0, -1] == pytest.approx(expected.y[0, -1], abs=5e-3)


def test_only_the_members_that_meet_an_except_leave_the_gpu():
    def f(t, y, end):
        try:
            return [math.sqrt(end - t)]
        except ValueError:
            return [1.0]

    with pytest.warns(RuntimeWarning, match="In 1 of its runs"):
        run = sim.solve(f, (0, 2), [0], dt=0.01, sweep={"end": [4, 1]}, t_eval=[2])
    assert (run.details.device, run.status.tolist()) == ("cpu+gpu", [0, 0])
    np.testing.assert_allclose(run.y.ravel(), [(8 - 8**0.5) * 2 / 3, 5 / 3], atol=5e-3)


def test_stiff_steps_events_and_resets_need_no_trace():
    def untraceable(f):
        return lambda t, y: f(t, np.array([float(str(value)) for value in y]))

    options = {"method": "rosenbrock", "rtol": 1e-6, "atol": 1e-12, **eq.CPU}
    run = sim.solve(untraceable(eq.robertson), (0, 1e4), [1, 0, 0], t_eval=[1, 1e4], **options)
    expected = eq.reference(eq.robertson, (0, 1e4), [1, 0, 0], [1, 1e4], "LSODA", atol=1e-18)
    assert run.details.layout == "plain Python"
    np.testing.assert_allclose(run.y, expected, rtol=1e-4)
    floor = event(lambda t, y: y[0], reset=lambda t, y: [y[0], -0.8 * y[1]])
    ball = sim.solve(untraceable(eq.falling), (0, 2), [1, 0], events=floor, **eq.CPU)
    np.testing.assert_allclose(ball.t_events[0], 0.4515236 * np.array([1, 2.6, 3.88]), atol=1e-6)


@pytest.mark.filterwarnings("error")
def test_a_mistake_raises_its_own_error_and_the_gpu_is_never_left_unasked():
    with pytest.raises(IndexError, match="index 5"):
        sim.solve(lambda t, y: [y[5]], (0, 1), [1])
    with pytest.raises(sim.TraceError, match="stores a value"):
        sim.solve(in_a_dict(), (0, 1), [0], **GPU)
