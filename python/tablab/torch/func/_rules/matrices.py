"""Batching rules for factorizations and Fourier transforms, which take stacks by themselves."""

from __future__ import annotations

from functools import partial
from typing import Any

from tablab._engine.layout import Shape
from tablab.torch import fft
from tablab.torch._batched import Level
from tablab.torch._interception import Op
from tablab.torch._tensor import Tensor
from tablab.torch.func._batching import aligned, rule
from tablab.torch.linalg import _factorizations, _functions, _spectral, _support
from tablab.torch.utils._pytree import tree_map


@rule(_support.factor)
def _factor(
    level: Level, name: str, routine: Op, function: Op, *matrices: Tensor, **options: bool
) -> Any:
    ndim = max(each.ndim for each in matrices)
    stacks = [aligned(level.rows(each), ndim) for each in matrices]
    return tree_map(level.wrap, _support.factor(name, routine, function, *stacks, **options))


@rule(_support.factor_on_host)
def _factor_on_host(level: Level, name: str, function: Op, first: Tensor, *others: Tensor) -> Any:
    if others:
        return NotImplemented
    return tree_map(level.wrap, _support.factor_on_host(name, function, level.rows(first)))


@rule(_support.raise_on_failure)
def _raise_on_failure(level: Level, name: str, info: Tensor, problem: str) -> None:
    _support.raise_on_failure(name, level.rows(info), problem)


@rule(_factorizations._row_order)
def _row_order(level: Level, pivots: Tensor, size: int) -> Tensor:
    return level.wrap(_factorizations._row_order(level.rows(pivots), size))


@rule(_functions.matrix_exp)
def _matrix_exp(level: Level, A: Tensor) -> Tensor:
    _support.require_square("linalg.matrix_exp", A)
    return level.wrap(_functions.matrix_exp(level.rows(A)))


@rule(_spectral.lstsq)
def _lstsq(level: Level, A: Tensor, B: Tensor, *rest: Any, **options: Any) -> Any:
    if A.ndim != 2 or B.ndim not in (1, 2):
        return NotImplemented
    found = _spectral.lstsq(level.rows(A), level.rows(B), *rest, **options)
    # What the driver does not give is an empty vector, with no batch.
    return type(found)([level.wrap(x) if x.shape != (0,) or not level.size else x for x in found])


def _transform(function: Op, level: Level, x: Tensor, dims: Shape, *rest: Any) -> Tensor:
    return level.wrap(function(level.rows(x), tuple(dim + 1 for dim in dims), *rest))


for _function in (fft._complex_to_complex, fft._real_to_complex, fft._complex_to_real):
    rule(_function)(partial(_transform, _function))
