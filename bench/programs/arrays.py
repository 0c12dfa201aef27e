"""Ordinary NumPy programs. `library` is "numpy" or "tablab.numpy", and the text is the same.

Each step is a whole program: it starts from NumPy data and ends with NumPy data.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

import numpy as np

from bench.programs.kit import Trial, digest, uniform

_BODY_SOFTENING, _TIME_STEP = 0.01, 1e-3


def _whole(library: str, program: Callable[..., Any], *inputs: np.ndarray) -> Trial:
    xp: Any = importlib.import_module(library)

    def fallbacks() -> int:
        return int(importlib.import_module("tablab.gpu").stats().fallbacks)

    before = fallbacks()

    def result(output: np.ndarray) -> list[float]:
        if fallbacks() != before:
            raise RuntimeError("part of the program fell back to NumPy")
        return digest(output)

    return Trial(lambda: np.asarray(program(xp, *map(xp.asarray, inputs))), result=result)


def matmul(library: str, n: int) -> Trial:
    return _whole(library, lambda xp, a, b: a @ b, uniform("a", (n, n)), uniform("b", (n, n)))


def elementwise_chain(library: str, n: int, steps: int) -> Trial:
    def program(xp: Any, x: Any) -> Any:
        y = x
        for _ in range(steps):
            y = 0.5 * xp.sin(y) + xp.exp(-y * y) * 0.25 + xp.sqrt(xp.abs(x) + 1)
        return y

    return _whole(library, program, uniform("x", (n,)))


def reductions(library: str, n: int, steps: int) -> Trial:
    """Sinkhorn's balancing of a positive matrix, and then statistics of its rows and columns."""

    def program(xp: Any, x: Any) -> Any:
        for _ in range(steps):
            x = x / x.sum(axis=1, keepdims=True)
            x = x / x.mean(axis=0)
        return xp.stack([x.std(axis=0), x.max(axis=1), x.min(axis=0)])

    return _whole(library, program, uniform("x", (n, n), 1, 1.5))


def stencil(library: str, n: int, steps: int) -> Trial:
    def program(xp: Any, start: Any) -> Any:
        u = start.copy()
        for _ in range(steps):
            u[1:-1, 1:-1] = 0.25 * (u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:])
        return u

    return _whole(library, program, uniform("u", (n, n), 1, 1))


def n_body(library: str, n: int, steps: int) -> Trial:
    def program(xp: Any, position: Any) -> Any:
        velocity = xp.zeros_like(position)
        for _ in range(steps):
            gap = position[None, :, :] - position[:, None, :]
            pull = ((gap**2).sum(axis=2) + _BODY_SOFTENING) ** -1.5
            velocity = velocity + _TIME_STEP * (gap * pull[:, :, None]).mean(axis=1)
            position = position + _TIME_STEP * velocity
        return velocity

    return _whole(library, program, uniform("position", (n, 3)))


def k_means(library: str, n: int, dimensions: int, clusters: int, steps: int) -> Trial:
    def program(xp: Any, points: Any) -> Any:
        centres = points[:clusters]
        for _ in range(steps):
            distances = ((points[:, None, :] - centres[None, :, :]) ** 2).sum(axis=2)
            members = (distances.argmin(axis=1)[:, None] == xp.arange(clusters)).astype(xp.float32)
            centres = members.T @ points / members.sum(axis=0)[:, None]
        return centres

    means = np.resize(uniform("means", (clusters, dimensions), 2), (n, dimensions))
    return _whole(library, program, means + uniform("points", (n, dimensions)))


def monte_carlo(library: str, n: int, steps: int) -> Trial:
    """Prices an Asian call. The two sides draw different numbers, so they agree only roughly."""

    def program(xp: Any) -> Any:
        generator = xp.random.default_rng(0)
        price, average = xp.full(n, 100, xp.float32), xp.zeros(n, xp.float32)
        for _ in range(steps):
            shock = generator.standard_normal(n, dtype=xp.float32)
            price = price * xp.exp(0.03 / steps + 0.2 * steps**-0.5 * shock)
            average += price / steps
        return xp.maximum(average - 90, 0).mean()

    return _whole(library, program)


def sort(library: str, n: int) -> Trial:
    # The second term parts the values that `uniform` repeats.
    values = uniform("x", (n,)) + np.linspace(0, 1, n, dtype=np.float32)
    return _whole(library, lambda xp, x: xp.sort(x), values)
