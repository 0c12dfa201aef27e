"""A Modelica model beside the same model in Python."""

from __future__ import annotations

import time

import numpy as np

from bench.programs.kit import Trial, digest
from bench.programs.simulation import WAVE_DT, wave_by_slices
from tablab import sim

_WAVE = """
model Wave
  parameter Integer n = 8;
  Real u[n, n], v[n, n];
initial equation
  for i in 1:n, j in 1:n loop
    u[i, j] = exp(-40 * ((2 * (i - 1) / (n - 1) - 1) ^ 2 + (2 * (j - 1) / (n - 1) - 1) ^ 2));
  end for;
equation
  der(u) = v;
  for i in 1:n, j in 1:n loop
    if i == 1 or i == n or j == 1 or j == n then
      der(v[i, j]) = 0;
    else
      der(v[i, j]) = u[i + 1, j] + u[i - 1, j] + u[i, j + 1] + u[i, j - 1] - 4 * u[i, j];
    end if;
  end for;
end Wave;
"""


def _model(side: int, steps: int, is_modelica: bool) -> sim.Model:
    end = steps * WAVE_DT
    if is_modelica:
        options = {"t_span": (0, end), "dt": WAVE_DT, "t_eval": [end], "device": "gpu"}
        return sim.from_modelica(_WAVE, None, params={"n": side}, **options)
    x = np.linspace(-1, 1, side)
    bump = np.exp(-40 * (x[:, None] ** 2 + x**2))
    return sim.Model(
        wave_by_slices, (0, end), [bump, 0 * bump], dt=WAVE_DT, t_eval=[end], device="gpu"
    )


def wave(side: int, steps: int, is_modelica: bool = False) -> Trial:
    """`compile_seconds` is from the text to the end of a first step, with the parser loaded."""
    if is_modelica:
        sim.from_modelica("model Empty end Empty;")
    started = time.perf_counter()
    assert _model(side, 1, is_modelica).solve().success
    seconds = time.perf_counter() - started
    return Trial(
        _model(side, steps, is_modelica).solve,
        result=lambda solution: digest(solution.y[0, ..., -1]),
        notes=lambda: {"compile_seconds": seconds},
    )


def allowance(rate: int = 1, compile_seconds: float = 0, **size: int) -> Trial:
    """A limit that the user's patience sets, as a side to compare with."""
    return Trial(
        lambda: 1 / rate,
        result=lambda _: [],
        notes=lambda: {"compile_seconds": compile_seconds},
        times_itself=True,
    )
