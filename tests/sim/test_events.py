"""Each trajectory has its own events."""

import itertools

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from support import equations as eq
from support.equations import GPU, GRAVITY, event, on_both
from tablab import sim

with_each_stepper = pytest.mark.parametrize(
    "options", [{"dt": 0.01}, {"rtol": 1e-6}, {"method": "rosenbrock", "rtol": 1e-6}]
)


def floor(level=0.0, **attributes):
    return event(lambda t, y: y[0] - level, **attributes)


def bounce(t, y, restitution=0.8):
    return [y[0], -restitution * y[1]]


def bounce_times(height, restitution, count):
    flights = 2 * restitution ** np.arange(count)
    return np.sqrt(2 * height / GRAVITY) * (np.cumsum(flights) - 1)


@on_both
@with_each_stepper
def test_balls_land_separately_and_a_launch_is_no_landing(options, where):
    starts = [[1, 0], [10, 0], [0, 5], [100, 0]]
    run = sim.solve(
        eq.falling,
        (0, 2),
        None,
        sweep={"y0": starts},
        events=floor(terminal=True),
        t_eval=[0, 1, 2],
        **options,
        **where,
    )
    landings = [0.4515236, 1.4278431, 10 / GRAVITY]
    assert run.status.tolist() == [1, 1, 1, 0]
    np.testing.assert_allclose(run.t_events[0][:, 0], [*landings, np.nan], atol=1e-5)
    np.testing.assert_allclose(run.t_final, [*landings, 2], atol=1e-5)
    np.testing.assert_allclose(run.y_events[0][2, 0], [0, -5], atol=1e-4)
    assert np.isnan(run.y[:, 0]).sum(1).tolist() == [2, 1, 1, 0]


@on_both
@with_each_stepper
def test_bouncing_balls(options, where):
    times = np.linspace(0, 2.4, 241)
    run = sim.solve(
        eq.falling,
        (0, 2.4),
        [1, 0],
        sweep={"restitution": [0.8, 0.9]},
        events=floor(direction=-1, reset=bounce),
        t_eval=times,
        **options,
        **where,
    )
    expected = [bounce_times(1, 0.8, 4), [*bounce_times(1, 0.9, 3), np.nan]]
    np.testing.assert_allclose(run.t_events[0], expected, atol=2e-5 if where is GPU else 1e-10)
    assert run["height"].min() > -1e-5
    second_flight = times[50:115] - expected[0][0]
    heights = 0.8 * np.sqrt(2 * GRAVITY) * second_flight - GRAVITY / 2 * second_flight**2
    np.testing.assert_allclose(run["height"][0, 50:115], heights, atol=2e-5)


@on_both
@pytest.mark.parametrize("options", [{"dt": 0.05}, {"rtol": 1e-6}])
@pytest.mark.parametrize("level", [0, 1])
def test_a_ball_that_comes_to_rest_never_falls_through_the_floor(level, options, where):
    hit = floor(level, reset=lambda t, y: bounce(t, y, 0.3))
    run = sim.solve(
        eq.falling, (0, 3), [1 + level, 0], events=hit, max_steps=100, **options, **where
    )
    assert run.status == -1
    assert run.t_final == pytest.approx(bounce_times(1, 0.3, 60)[-1], abs=0.05)
    assert run["height"].min() > level - 1e-5


@on_both
@pytest.mark.parametrize("span", [(0, 12), (12, 0)])
@pytest.mark.parametrize("options", [{"dt": 0.05}, {"rtol": 1e-6, "atol": 1e-8}])
def test_directions_and_counts_are_those_of_scipy(options, span, where):
    events = [
        event(lambda t, y: y[0] - 0.01),
        event(lambda t, y: y[0], direction=1),
        event(lambda t, y: y[0] + 0.3, direction=-1, terminal=2),
    ]
    expected = solve_ivp(eq.pendulum, span, [1, 0], events=events, rtol=1e-11, atol=1e-12)
    run = sim.solve(eq.pendulum, span, [1, 0], events=events, **options, **where)
    assert run.status == expected.status == 1
    for found, wanted in zip(
        run.t_events + run.y_events, expected.t_events + expected.y_events, strict=True
    ):
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted, atol=5e-5)
    assert run.t[-1] == pytest.approx(expected.t[-1], abs=5e-5)
    np.testing.assert_allclose(run.y[:, -1], expected.y[:, -1], atol=5e-5)
    unwatched = sim.solve(eq.pendulum, span, [1, 0], **options, **where)
    assert run.steps < unwatched.steps
    np.testing.assert_allclose(run.y[:, :-1], unwatched.y[:, : len(run.t) - 1], atol=5e-3)


@on_both
@pytest.mark.parametrize("options", [{"dt": 0.25}, {"rtol": 1e-6}])
def test_a_dose_is_given_once_and_a_spike_resets_far_away(options, where):
    dose = event(lambda t, y: t - 1, reset=lambda t, y: y + np.array([2, 0]))
    spike = event(lambda t, y: y[1] - 0.7, reset=lambda t, y: [y[0], 0])
    run = sim.solve(
        lambda t, y: [-y[0], 1], (0, 2), [1, 0], events=[dose, spike], **options, **where
    )
    np.testing.assert_allclose(np.concatenate(run.t_events), [1, 0.7, 1.4], atol=1e-5)
    np.testing.assert_allclose(run.y[:, -1], [np.exp(-2) + 2 * np.exp(-1), 0.6], atol=1e-4)


@on_both
def test_simultaneous_events_all_reset(where):
    def flip(i):
        return event(
            lambda t, y: y[0, i], reset=lambda t, y: y * [[1, 1], np.where([i, 1 - i], 1, -1)]
        )

    start = [[1, 1], [0, 0]]
    run = sim.solve(eq.falling, (0, 1), start, events=[flip(0), flip(1)], **where)
    assert [len(times) for times in run.t_events] == [1, 1]
    assert run.y[0, :, -1] == pytest.approx(1 - GRAVITY / 2 * (1 - 2 * 0.4515236) ** 2, abs=1e-4)


@on_both
@pytest.mark.parametrize("options", [{"dt": 0.25}, {"rtol": 1e-6}])
@pytest.mark.parametrize(
    ("function", "time"),
    [
        (lambda t, y: 0 if y[0] < 0.5 else 1, np.log(2)),
        (lambda t, y: min(0.5 - y[0], 0), np.log(2)),
        (lambda t, y: t - 2, 2),
    ],
)
def test_a_terminal_event_need_only_reach_zero(function, time, options, where):
    stop = event(function, terminal=True)
    run = sim.solve(eq.decay, (0, 2), [1], events=stop, **options, **where)
    assert run.status == solve_ivp(eq.decay, (0, 2), [1], events=stop).status == 1
    assert run.t_events[0] == pytest.approx([time], abs=1e-4)


@on_both
@pytest.mark.parametrize("options", [{"dt": 0.1}, {"dt": 0.07}, {}, {"max_step": 0.1}])
@pytest.mark.parametrize("span", [(0, 2), (0, 0.3), (0.1, 0.7), (1.3, -0.4), (0.9, 0)])
@pytest.mark.parametrize("terminal", [0, 1])
def test_an_event_at_the_end_is_a_hit(terminal, span, options, where):
    events = [event(lambda t, y: t - span[1], direction=way) for way in (0, 1, -1)]
    events.append(event(lambda t, y: (t - span[1]) * (t - np.mean(span)), terminal=2 * terminal))
    given = {"events": events, "t_eval": span}
    expected = solve_ivp(eq.decay, span, [1], max_step=0.05, rtol=1e-9, **given)
    run = sim.solve(eq.decay, span, [1], **given, **options, **where)
    assert run.status == expected.status == terminal
    forward = span[1] > span[0]
    wanted = [span[1:], span[1:] * forward, span[1:] * (not forward), [np.mean(span), span[1]]]
    for found, times in zip(run.t_events, wanted, strict=True):
        assert found.tolist() == pytest.approx(times, abs=1e-6)
    np.testing.assert_allclose(run.y, expected.y, 2e-3)


@on_both
@pytest.mark.parametrize("options", [{"dt": 0.1}, {"rtol": 1e-6}])
def test_a_dose_at_the_end_of_a_piece_is_given_once(options, where):
    dose = event(lambda t, y: t - 0.5, reset=lambda t, y: y + 2)
    run = sim.Model(eq.decay, (0, 1), [1], events=dose, **options, **where).start()
    assert [len(run.advance(0.5).t_events[0]) for _ in range(2)] == [1, 0]
    assert run.y[0] == pytest.approx(np.exp(-1) + 2 * np.exp(-0.5), 1e-5)


@pytest.mark.parametrize("where", [{}, GPU])
@pytest.mark.parametrize("span", [(0, 1), (0, -1)])
@pytest.mark.parametrize("terminal", [False, True])
def test_the_call_of_scipy_counts_a_zero_at_the_start(terminal, span, where):
    functions = [lambda t, y: t, lambda t, y: y[0], lambda t, y: y[1]]
    for function, way in itertools.product(functions, (0, 1, -1)):
        given = {"events": event(function, direction=way, terminal=terminal)}
        expected = solve_ivp(eq.falling, span, [0, 0], **given)
        run = sim.solve_ivp(eq.falling, span, [0, 0], **given, **where)
        assert run.status == expected.status
        assert run.t_events[0].tolist() == pytest.approx(expected.t_events[0], abs=1e-9)
        np.testing.assert_allclose(run.y[:, -1], expected.y[:, -1], atol=1e-5)


def test_a_start_too_slow_to_leave_zero_at_once_is_no_hit():
    landing = floor(1000, terminal=True)
    with pytest.warns(RuntimeWarning, match="float32 loses"):
        run = sim.solve(eq.falling, (0, 1), [1000, 0.1], dt=1e-4, events=landing, dtype="float32")
    assert run.t_final == pytest.approx(0.2 / GRAVITY, abs=1e-3)


@on_both
def test_hits_that_do_not_fit_are_reported(where):
    run = sim.solve(eq.pendulum, (0, 20), [0.1, 0], events=floor(), max_events=2, **where)
    with pytest.warns(RuntimeWarning, match="max_events=6"):
        assert len(run.t_events[0]) == 2


def test_without_events_there_are_no_times():
    assert sim.solve(eq.decay, (0, 1), [1], dt=0.1).t_events is None


def test_a_model_follows_changes_to_its_events():
    landing = floor(terminal=True)
    model = sim.Model(eq.falling, (0, 1), [1, 0], dt=0.01, events=landing)
    assert model.solve().status == 1
    landing.terminal = False
    assert model.solve().status == 0
