"""A traced model means what it means in NumPy, and one that does not is found out."""

import math

import numpy as np
import pandas as pd
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tablab import sim, torch
from tablab.sim import _tracer
from tablab.sim._trace.array import Traced

START = np.array([0.5, -1.25, 2.75, 3.5])
CPU_EULER = {"method": "euler", "device": "cpu"}
RATES = pd.Series([1.0, 2, 3, 4], index=[3, 2, 1, 0])
LISTS, PAIRS = [[1, 2], [3, 1]], [(0, 1), (1, 0)]


def step(f, start=START, **options):
    """One step of Euler's method, which shows the derivative at t = 1."""
    return sim.solve(f, (1, 2), start, dt=1, **CPU_EULER, **options)


@pytest.fixture
def unchecked(monkeypatch):
    """The comparison would hide a fault of the stand-ins."""
    monkeypatch.setattr(_tracer, "disagreement", lambda *_: "")


def arrays_with_no_axes(t, y):
    slopes, number = -y, y[0]
    names = [np.zeros(()), np.where(t > 0, y[1], 0), slopes[2, ...], y.dot(y), np.asarray(number)]
    for each in names:
        each += 1
    np.atleast_1d(number)[0] = 9
    return slopes + sum(names) + number


def flat_slices(t, y):
    slopes = -y
    slopes.flat[:2][0] = 9
    slopes.flat[2:] += 1
    for i, value in enumerate(slopes[:-1]):
        slopes[i + 1] += value
    return slopes


def rows_of_lists(t, y):
    row = LISTS[int(t)]
    return y[row + row] + sum(2 * row) + y.reshape(2, 2)[PAIRS[int(t)]] + np.array(row)[0]


def integers(t, y):
    whole, signs, floats = y.astype(int), np.where(y > 0, 1, -1), np.zeros(4)
    floats[:] = whole
    whole[0], signs[int(t)], floats[1] = 2.7, -2.5 * y[0], 0.5
    return whole + signs + floats + np.full_like(whole, 1.5) + np.full_like(y, 1) / 2


def kinds_of_number(t, y):
    numbers = [int(t) + 1, math.floor(t), np.argmax(y), int(t) / 2]
    return [isinstance(k, int) + 2 * (type(k) is float) for k in numbers]


def with_a_series(t, y):
    flows = -y * RATES
    return flows + abs(flows)[0] + np.sum(flows) + flows.values[0]


@pytest.mark.parametrize(
    "f",
    [
        arrays_with_no_axes,
        flat_slices,
        rows_of_lists,
        integers,
        kinds_of_number,
        with_a_series,
        lambda t, y: np.diff([y[0] > 0, y[1] > 0]) * y,
    ],
)
def test_what_is_traced_as_numpy_runs_it(f, unchecked):
    run = step(f)
    assert run.details.layout != "plain Python"
    np.testing.assert_allclose(run.y_final, START + f(1.0, START.copy()), rtol=1e-6)


def viewing(view):
    def f(t, y):
        weights = np.ones(4)
        seen = view(weights)
        weights[0] = 3
        return seen.sum() * y

    return f


@pytest.mark.parametrize(
    "f",
    [
        viewing(lambda a: a.view()),
        viewing(lambda a: sliding_window_view(a, 2)),
        lambda t, y: np.logical_or([y[0], 0, 1, y[1]], 0) * 1.0,
        lambda t, y: (y * RATES + RATES.sort_index()).to_numpy(),
        lambda t, y: (y * RATES).std() * y,
    ],
)
def test_what_cannot_be_is_not(f, unchecked):
    np.testing.assert_allclose(step(f).y_final, START + f(1.0, START.copy()), rtol=1e-6)


def misleading(t, y):
    return 2 * y if hasattr(y, "strides") else y


def test_a_trace_that_differs_from_the_model_is_refused_every_time():
    step(lambda t, y: y)  # the same program
    model = sim.Model(misleading, (1, 2), START, method="euler", dt=1)
    for _ in range(3):
        with pytest.warns(RuntimeWarning, match=r"(?s)not true to this model.*def misleading"):
            np.testing.assert_allclose(model.solve().y_final, 3 * START)
    with pytest.raises(sim.TraceError, match="not true"):
        model.solve(device="gpu")


def test_a_difference_that_shows_only_later_or_in_an_event_is_found():
    later = step(lambda t, y: misleading(t, y) if t > 1.5 else y)
    in_an_event = step(lambda t, y: y, events=lambda t, y: misleading(t, y)[0])
    assert later.details.layout == in_an_event.details.layout == "plain Python"


def test_an_edit_that_the_trace_does_not_show_is_checked():
    helpers = [lambda t, y: y]
    model = sim.Model(lambda t, y: helpers[0](t, y), (1, 2), START, dt=1, **CPU_EULER)
    for _ in range(3):
        model.solve()
    helpers[0] = misleading
    np.testing.assert_allclose(model.solve().y_final, 3 * START)


def test_a_fit_is_compared_only_at_its_first_step(monkeypatch):
    calls, rate = [], torch.tensor(1.0, dtype=torch.float64, requires_grad=True)
    monkeypatch.setattr(_tracer, "disagreement", lambda *_: calls.append(1) or "")
    model = sim.Model(lambda t, y, rate: -rate * y, (0, 1), [1], dt=1, params={"rate": rate})
    for _ in range(3):
        model.solve().y.sum().backward()
        rate.data += 0.1
    assert len(calls) == 1


def half_filled(t, y):
    np.full(4, 7.0)
    slopes = np.empty(4)
    slopes[0] = y[1]
    return slopes


@pytest.mark.parametrize(
    "f",
    [
        lambda t, y: (np.exp(1e-18 * y) - 1) * 1e18,
        lambda t, y: y * (np.cumsum(y / 7)[-1] == np.sum(y / 7)),
        lambda t, y: (y.astype(np.float32) / 3 - y / 3) * 1e8,
        lambda t, y: (y - 0.5) / (1 - np.exp(0.5 - y)),
        lambda t, y: y * math.sqrt(1.1 - t),
        half_filled,
    ],
)
def test_rounding_and_domain_errors_refuse_no_trace(f):
    assert step(f).details.layout != "plain Python"


def test_nobody_sees_the_comparison(capsys):
    log, count = [], {"calls": 0}

    def logging(t, y):
        log.append(y)
        count["calls"] += 1
        return -y

    def showing(t, y):
        print("traced" in repr(y))
        return y

    for f in (logging, showing):
        step(f, sweep={"y0": [START, START]})
    assert {type(each) for each in log} == {Traced}
    assert count["calls"] == len(log)
    assert set(capsys.readouterr().out.split()) == {"True"}
