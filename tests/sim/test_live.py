"""Runs that are advanced piece by piece."""

import numpy as np
import pytest

from support import equations as eq
from support.equations import event
from tablab import gpu, sim


def pushed(t, y, push=0.0):
    return [y[1], push, np.cos(t)]


def test_inputs_change_on_the_way_and_time_goes_on():
    run = sim.Model(pushed, (0, 1), [0, 0, 0], dt=0.05).start()
    first = run.advance(1, params={"push": 2})
    run.advance(1)
    last = run.advance(1, params={"push": -4}, t_eval=[2.5, 3])
    np.testing.assert_allclose(first.y[0], first.t**2, atol=1e-12)
    np.testing.assert_allclose(last.y[0], [5.5, 6])
    np.testing.assert_allclose([run.t, *run.y], [3, 6, 0, np.sin(3)], atol=1e-7)
    run.reset()
    np.testing.assert_allclose(run.advance(1).y_final[:2], 0)


def test_small_pieces_add_up():
    run = sim.Model(lambda t, y: 1e-6 + 0 * y, (0, 1), [300], dt=1).start()
    for _ in range(100):
        run.advance(1)
    assert run.y[0] == pytest.approx(300.0001, abs=1e-8)


def test_ensembles_and_fields_go_on_without_compiling(device):
    rates = np.linspace(0, 2, 5)
    sweep = sim.Model(eq.decay, (0, 1), [1], dt=0.05, sweep={"rate": rates}).start()
    field = sim.Model(lambda t, u: -t * u, (0, 1), np.eye(12), dt=0.05).start()
    for piece in range(3):
        before = gpu.pipelines.stats().misses
        assert {run.advance(0.5).details.device for run in (sweep, field)} == {"gpu"}
        assert piece == 0 or gpu.pipelines.stats().misses == before
    np.testing.assert_allclose(sweep.y[:, 0], np.exp(-1.5 * rates), rtol=1e-5)
    np.testing.assert_allclose(field.y, np.exp(-(1.5**2) / 2) * np.eye(12), rtol=1e-5)


def test_noise_is_fresh_in_each_piece_and_repeats_after_a_reset():
    model = sim.Model(lambda t, y: 0 * y, (0, 1), [0], dt=0.5, noise=lambda t, y: 1 + 0 * y, seed=1)
    run = model.start()
    moves = [np.diff(run.advance(1).y[0]).sum() for _ in range(2)]
    run.reset()
    assert run.advance(1).y_final[0] == moves[0] != pytest.approx(moves[1])


def test_a_terminal_event_ends_the_run():
    ceiling = event(lambda t, y, **_: y[0] - 8, terminal=True)
    run = sim.Model(pushed, (0, 1), [0, 0, 0], params={"push": 1}, events=ceiling).start()
    while run.ending is None:
        run.advance(0.3)
    np.testing.assert_allclose([run.t, *run.y[:2]], [4, 8, 4], rtol=1e-6)
    with pytest.raises(RuntimeError, match="ended by an event"):
        run.advance(1)


def test_a_complex_state_goes_on_and_a_delay_is_refused():
    run = sim.Model(lambda t, y: 1j * y, (0, 1), [1 + 0j], dt=0.01).start()
    run.advance(1)
    assert "Im y[0]" in run.advance(1).plot().svg
    np.testing.assert_allclose(run.y, np.exp(2j), rtol=1e-7)
    with pytest.raises(ValueError, match="delays"):
        sim.Model(lambda t, y, past: -past[0], (0, 1), [1], dt=0.1, delays=[1]).start()
