"""Solves initial equations, for all the members of a sweep at once."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tablab.sim._modelica.syntax import ModelicaError
from tablab.sim._trace.node import Array

_MOST_ITERATIONS = 100
_MOST_HALVINGS = 40


def newton(residuals: Callable[[Array], Array], y: Array, columns: Array) -> Array:
    """Changes as few of the rows `columns` of `y` as it can, the first ones first."""
    y, found = y.copy(), residuals(y)
    slopes = _jacobian(residuals, y, found, columns)
    columns = columns[_independent(slopes[0])]
    for _ in range(_MOST_ITERATIONS):
        slopes = _jacobian(residuals, y, found, columns)
        if not np.isfinite(slopes).all():
            break
        # Each equation is measured by how much a small share of its unknowns would change it.
        sizes = np.maximum(abs(y[columns]), 1e-6)
        scale = np.einsum("mrc,cm->rm", abs(slopes), sizes)
        scale = np.where(scale > 0, scale, 1.0)
        if np.all(abs(found) <= 1e-11 * scale):
            return y
        balanced = slopes * sizes.T[:, None] / scale.T[..., None]
        step = sizes * (np.linalg.pinv(balanced) @ (found / scale).T[..., None])[..., 0].T
        for _ in range(_MOST_HALVINGS):
            trial = y.copy()
            trial[columns] -= step
            after = residuals(trial)
            is_better = ((after / scale) ** 2).sum(0) <= ((found / scale) ** 2).sum(0)
            if is_better.all():
                break
            step = np.where(is_better, step, step / 2)
        if np.array_equal(after, found):
            if np.all(abs(found) <= 1e-6 * scale):
                return y
            break
        y, found = trial, after
    raise ModelicaError(
        "no first state meets the initial equations. They may be too many, or need better "
        "`start` values"
    )


def _jacobian(residuals: Callable[[Array], Array], y: Array, at: Array, columns: Array) -> Array:
    """(members, equations, columns), by differences."""
    if not len(columns):
        return np.zeros((y.shape[1], len(at), 0))
    steps = 1e-7 * np.maximum(abs(y[columns]), 1e-2)
    moved = np.repeat(y[:, None], len(columns), 1)
    moved[columns, np.arange(len(columns))] += steps
    changes = residuals(moved.reshape(len(y), -1)).reshape(len(at), *steps.shape) - at[:, None]
    return np.asarray(np.moveaxis(changes / steps, -1, 0))


def _independent(matrix: Array) -> list[int]:
    """The columns that are no combination of those before them."""
    rest = np.nan_to_num(matrix)
    rest = rest / np.maximum(abs(rest).max(1, keepdims=True, initial=0), 1e-300)
    chosen: list[int] = []
    for i, length in enumerate(np.linalg.norm(rest, axis=0)):
        if len(chosen) < len(rest) and (left := np.linalg.norm(rest[:, i])) > 1e-6 * length:
            chosen.append(i)
            rest[:, i + 1 :] -= np.outer(rest[:, i], rest[:, i] @ rest[:, i + 1 :]) / left**2
    return chosen
