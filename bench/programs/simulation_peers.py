"""The same equations in torchdiffeq and diffrax, in float32, with results left on the device."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from bench.programs.kit import Trial, digest
from bench.programs.simulation import DT, START, lorenz, rhos


def torchdiffeq_ensemble(members: int, steps: int) -> Trial:
    from torchdiffeq import odeint

    import torch

    has_cuda = torch.cuda.is_available()
    device = "cuda" if has_cuda else "cpu"
    rho = torch.from_numpy(rhos(members)).to(device)
    start = torch.tensor(START, device=device)[:, None].repeat(1, members)
    times = torch.tensor([0, steps * DT], device=device)

    def f(t: Any, state: Any) -> Any:
        return torch.stack(lorenz(t, state, rho))

    @torch.no_grad()
    def step() -> Any:
        return odeint(f, start, times, method="rk4", options={"step_size": DT})[-1]

    wait = torch.cuda.synchronize if has_cuda else lambda: None
    return Trial(step, wait, lambda final: digest(final.T.cpu().numpy()))


def diffrax_ensemble(members: int, steps: int) -> Trial:
    diffrax = _import_diffrax()

    class ClassicRK4(diffrax.AbstractERK):  # type: ignore[misc, name-defined]
        """diffrax has no RK4 of its own, and its Tsit5 would do six stages for our four."""

        tableau = diffrax.ButcherTableau(
            c=np.array([0.5, 0.5, 1.0]),
            b_sol=np.array([1, 2, 2, 1]) / 6,
            b_error=np.zeros(4),
            a_lower=(np.array([0.5]), np.array([0.0, 0.5]), np.array([0.0, 0.0, 1.0])),
        )
        interpolation_cls = diffrax.ThirdOrderHermitePolynomialInterpolation.from_k

        def order(self, terms: Any) -> int:
            return 4

    return _diffrax_trial(members, steps * DT, ClassicRK4(), dt0=DT, max_steps=steps + 1)


def diffrax_adaptive(members: int, end: float, tolerance: float) -> Trial:
    diffrax = _import_diffrax()
    controller = diffrax.PIDController(rtol=tolerance, atol=tolerance)
    return _diffrax_trial(members, end, diffrax.Tsit5(), dt0=None, stepsize_controller=controller)


def _import_diffrax() -> Any:
    # JAX would otherwise take three quarters of the GPU's memory from the other sides.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import diffrax

    return diffrax


def _diffrax_trial(members: int, end: float, solver: Any, **options: Any) -> Trial:
    import diffrax
    import jax
    import jax.numpy as jnp

    term = diffrax.ODETerm(lambda t, state, rho: jnp.stack(lorenz(t, state, rho)))

    def one(rho: Any) -> Any:
        solution = diffrax.diffeqsolve(
            term, solver, 0, end, y0=jnp.array(START), args=rho, **options
        )
        return solution.ys[-1]

    run, values = jax.jit(jax.vmap(one)), jnp.asarray(rhos(members))
    on_gpu = float(jax.default_backend() == "gpu")
    return Trial(lambda: run(values).block_until_ready(), notes=lambda: {"on_gpu": on_gpu})
