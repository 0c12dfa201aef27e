"""Sweeps on a real Dask cluster of local processes."""

import os
import signal

import numpy as np
import pytest
from distributed import Client, LocalCluster

from support import equations as eq
from support.equations import event
from tablab import sim
from tablab.sim import _model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def client():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "scheduler_kwargs": {"dashboard": False},
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=2, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def test_a_worker_killed_midway_changes_nothing(client, monkeypatch):
    options = {
        "sweep": {"rate": np.linspace(0.5, 2, 1001)},
        "noise": lambda t, y: 0.3,
        "events": event(lambda t, y: y[0] + 0.6, terminal=True),
        "dt": 0.002,
        "t_eval": [0, 5, 20],
        "seed": 4,
    }
    alone = sim.solve(eq.decay, (0, 20), [1], **options)
    processes, killed = client.run(os.getpid), []

    def kill_a_busy_worker(bar, share):
        busy = [worker for worker, tasks in client.processing().items() if tasks]
        if busy and not killed:
            os.kill(processes[busy[0]], signal.SIGKILL)
            killed.append(share)

    monkeypatch.setattr(_model.ProgressBar, "__call__", kill_a_busy_worker)
    shared = sim.solve(eq.decay, (0, 20), [1], client=client, **options)
    assert 0 < killed[0] < 1
    assert "Dask" in shared.details.layout
    assert set(alone.status) == {0, 1}
    for name in ("y", "status", "t_final", "y_final", "steps", "t_events", "y_events"):
        np.testing.assert_array_equal(getattr(shared, name), getattr(alone, name))
    np.testing.assert_allclose(shared.mean(), alone.mean(), atol=1e-6)


def test_float64_members_choose_their_own_steps_on_workers(client):
    rates = np.linspace(0, 3, 11)
    run = sim.solve(
        eq.decay,
        (0, 1),
        [1],
        sweep={"rate": rates},
        rtol=1e-10,
        atol=0,
        dtype="float64",
        client=client,
    )
    np.testing.assert_allclose(run.y[:, 0, -1], np.exp(-rates), rtol=1e-9)
    with pytest.raises(ValueError, match="pass a sweep"):
        sim.solve(eq.decay, (0, 1), [1], client=client)


def test_an_error_on_a_worker_reaches_the_caller(client):
    options = {"sweep": {"rate": [1, 2]}, "events": [lambda t, y: y[0]] * 33, "device": "gpu"}
    with pytest.raises(ValueError, match="at most 32 events"):
        sim.solve(eq.decay, (0, 1), [1], client=client, **options)
