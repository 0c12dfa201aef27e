"""Differential equations in tablab.sim, and the hand-written kernels that they are held to."""

from __future__ import annotations

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np

from bench.programs import stream
from bench.programs.kit import Trial, digest
from tablab import _gpu, sim

DT = 0.001
START = (1.0, 0.0, 0.0)
# The least that RK4 can move with one pass for each stage, in arrays of the state's size: each
# stage reads its point and writes the next, three read the start, and the last reads two more.
RK4_TRANSFERS = 13
WAVE_DT = 0.25

_STREAM_FLOATS = 1 << 26


def lorenz(t: Any, state: Any, rho: Any) -> Any:
    x, y, z = state
    return [10 * (y - x), x * (rho - z) - y, x * y - 8 / 3 * z]


def rhos(members: int) -> np.ndarray:
    return np.linspace(0, 28, members, dtype=np.float32)


def _final_states(solution: sim.Solution) -> list[float]:
    assert solution.success, solution.message
    return digest(solution.y[..., -1])


def ensemble(members: int, steps: int, keeps_model: bool = True) -> Trial:
    """A model keeps its sweep on the GPU, as the peers do. `solve` uploads it at every call."""
    end = steps * DT
    options: Any = {"dt": DT, "t_eval": [end], "sweep": {"rho": rhos(members)}, "device": "gpu"}
    if keeps_model:
        return Trial(sim.Model(lorenz, (0, end), START, **options).solve, result=_final_states)
    return Trial(lambda: sim.solve(lorenz, (0, end), START, **options), result=_final_states)


def adaptive(members: int, end: float, tolerance: float) -> Trial:
    model = sim.Model(
        lorenz,
        (0, end),
        START,
        method="tsit5",
        rtol=tolerance,
        atol=tolerance,
        t_eval=[end],
        sweep={"rho": rhos(members)},
        device="gpu",
    )
    return Trial(model.solve, result=_final_states)


def gradient(members: int, steps: int) -> Trial:
    """The final states' mean square and its gradient by each member's rho."""
    import torch

    rho = torch.tensor(rhos(members), device="cuda", requires_grad=True)
    end = steps * DT
    model = sim.Model(lorenz, (0, end), START, dt=DT, t_eval=[end], sweep={"rho": rho})

    def step() -> Any:
        states: Any = model.solve().y
        return torch.autograd.grad(states.square().mean(), rho)[0]

    return Trial(step, torch.cuda.synchronize, lambda grad: digest(members * grad.cpu().numpy()))


def reactor(t: Any, state: Any) -> Any:
    """The Brusselator on a line, with both ends held."""
    a, b = np.split(state, 2)
    rate = 0.02 * (len(a) + 1) ** 2
    spread_a = np.diff(np.concatenate([[1.0], a, [1.0]]), 2)
    spread_b = np.diff(np.concatenate([[3.0], b, [3.0]]), 2)
    made = a * a * b
    return np.concatenate([1 + made - 4 * a + rate * spread_a, 3 * a - made + rate * spread_b])


def reactor_start(states: int) -> np.ndarray:
    place = np.arange(1, states // 2 + 1) / (states // 2 + 1)
    return np.concatenate([1 + np.sin(2 * np.pi * place), np.full(states // 2, 3.0)])


def stiff_line(states: int) -> Trial:
    start = reactor_start(states)
    return Trial(lambda: sim.solve_ivp(reactor, (0, 10), start, "BDF").y[:, -1])


def slider(steps: int) -> Trial:
    """One trajectory with a new parameter each time, and all of its steps read back."""
    model = sim.Model(lorenz, (0, steps * DT), START, dt=DT, device="gpu")
    values = itertools.count(28.0, 0.01)
    return Trial(lambda: model.solve(params={"rho": next(values)}).y[:, 1:])


class _HandWritten:
    def __init__(self, values: np.ndarray) -> None:
        self.device = _gpu.get_device()
        source = Path(__file__).with_name("lorenz.wgsl").read_text()
        self._shader = _gpu.Shader("lorenz", source, "ru")
        self._members = len(values)
        self._rhos = self.device.upload(values.data.cast("B"))
        self._states = self.device.allocate(16 * len(values))
        self._dt = int(np.float32(DT).view(np.uint32))

    def advance(self, steps: int, resumes: bool) -> None:
        grid, job = [-(-self._members // 256)], [self._members, steps, self._dt, resumes]
        self.device.dispatch(self._shader, grid, [self._rhos, self._states], job)

    def read(self) -> np.ndarray:
        states = np.empty((self._members, 4), np.float32)
        self.device.read(self._states, states.data.cast("B"))
        return states[:, :3]


def hand_written(members: int, steps: int) -> Trial:
    kernel = _HandWritten(rhos(members))
    return Trial(
        lambda: kernel.advance(steps, resumes=False),
        kernel.device.synchronize,
        lambda _: digest(kernel.read()),
    )


def read_each_step(steps: int) -> Trial:
    kernel = _HandWritten(np.array([28], np.float32))

    def step() -> np.ndarray:
        states = []
        for n in range(steps):
            kernel.advance(1, resumes=n > 0)
            states.append(kernel.read()[0])
        return np.array(states).T

    return Trial(step)


def wave_by_slices(t: Any, state: Any) -> Any:
    u, v = state
    a = np.zeros_like(u)
    a[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1]
    return [v, a]


def _wave_by_rolls(t: Any, state: Any) -> Any:
    u, v = state
    return [v, np.roll(u, 1, 0) + np.roll(u, -1, 0) + np.roll(u, 1, 1) + np.roll(u, -1, 1) - 4 * u]


def wave(side: int, steps: int, periodic: bool) -> Trial:
    """A standing wave, whose exact motion on the grid is the check."""
    number = 2 * math.pi * max(side // 64, 1) / (side if periodic else side - 1)
    line = np.sin(number * np.arange(side))
    shape, end = np.outer(line, line), steps * WAVE_DT
    f = _wave_by_rolls if periodic else wave_by_slices
    model = sim.Model(f, (0, end), [shape, 0 * shape], dt=WAVE_DT, t_eval=[end], device="gpu")

    def check(solution: sim.Solution) -> list[float]:
        exact = shape * math.cos(math.sqrt(8) * math.sin(number / 2) * end)
        np.testing.assert_allclose(solution.y[0, ..., -1], exact, atol=1e-3)
        return []

    return Trial(model.solve, result=check)


def wave_stream(side: int, steps: int, periodic: bool) -> Trial:
    """The time that the copying kernel needs for the wave's bytes, at its rate on 256 MiB."""
    floats = min(_STREAM_FLOATS, 64 * side * side)
    copy = stream.copy("elementwise", [floats])
    copies = round(steps * RK4_TRANSFERS * 2 * side * side / (2 * floats))

    def step() -> None:
        for _ in range(max(copies, 1)):
            copy.step()

    return Trial(step, copy.wait, copy.result)
