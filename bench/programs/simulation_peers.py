"""The same equations in SciPy, and in float32 in torchdiffeq and diffrax, left on the device."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from bench.programs.kit import Trial, digest
from bench.programs.simulation import DT, START, lorenz, reactor, reactor_start, rhos


def scipy_stiff_line(states: int) -> Trial:
    from scipy.integrate import solve_ivp
    from scipy.sparse import diags

    offsets = [-states // 2, -1, 0, 1, states // 2]
    pattern, start = diags([1.0] * 5, offsets, shape=(states, states)), reactor_start(states)
    return Trial(lambda: solve_ivp(reactor, (0, 10), start, "BDF", jac_sparsity=pattern).y[:, -1])


def torchdiffeq_ensemble(members: int, steps: int, gradient: bool = False) -> Trial:
    from torchdiffeq import odeint

    import torch

    has_cuda = torch.cuda.is_available()
    device = "cuda" if has_cuda else "cpu"
    rho = torch.from_numpy(rhos(members)).to(device).requires_grad_(gradient)
    start = torch.tensor(START, device=device)[:, None].repeat(1, members)
    times = torch.tensor([0, steps * DT], device=device)

    def f(t: Any, state: Any) -> Any:
        return torch.stack(lorenz(t, state, rho))

    def step() -> Any:
        final = odeint(f, start, times, method="rk4", options={"step_size": DT})[-1]
        return members * torch.autograd.grad(final.square().mean(), rho)[0] if gradient else final.T

    wait = torch.cuda.synchronize if has_cuda else lambda: None
    return Trial(step, wait, lambda result: digest(result.cpu().numpy()))


def diffrax_ensemble(members: int, steps: int, gradient: bool = False) -> Trial:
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

    # With one parameter for each member, forward mode needs one pass and no checkpoints.
    options = {"adjoint": diffrax.ForwardMode()} if gradient else {}
    return _diffrax_trial(members, steps * DT, ClassicRK4(), dt0=DT, max_steps=steps + 1, **options)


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

    each = jax.jacfwd(lambda rho: jnp.square(one(rho)).mean()) if "adjoint" in options else one
    run, values = jax.jit(jax.vmap(each)), jnp.asarray(rhos(members))
    on_gpu = float(jax.default_backend() == "gpu")
    return Trial(lambda: run(values).block_until_ready(), notes=lambda: {"on_gpu": on_gpu})
