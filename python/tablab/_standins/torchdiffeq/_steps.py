"""Takes steps on one tensor. Time is a Python float, so it is float64 on any device."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import tablab.torch as torch
from tablab.sim._methods import Method
from tablab.sim._problem import MAX_FACTOR, MIN_FACTOR, SAFETY
from tablab.torch._tensor import Tensor

Derivative = Callable[[float, Tensor], Tensor]

_FIXED_OPTIONS = {"step_size", "norm"}
# `dtype` is that of the clock, which is never less precise here than was asked for.
_ADAPTIVE_OPTIONS = {"first_step", "max_step", "max_num_steps", "norm", "dtype"}
_NEUTRAL_OPTIONS = {"perturb": False, "interp": "linear", "min_step": 0}


def root_mean_square(values: Tensor) -> Tensor:
    result: Tensor = values.abs().pow(2).mean().sqrt()
    return result


@dataclass(frozen=True)
class Solver:
    method: Method
    rtol: Any
    atol: Any
    options: Mapping[str, Any]

    def __post_init__(self) -> None:
        known = _ADAPTIVE_OPTIONS if self.method.error else _FIXED_OPTIONS
        for name, value in self.options.items():
            if name not in known and value is not None and _NEUTRAL_OPTIONS.get(name) != value:
                raise NotImplementedError(f"the option {name!r} is not supported for this method")

    def size(self, name: str) -> float | None:
        value = self.options.get(name)
        if value is not None and not float(value) > 0:
            raise ValueError(f"{name} must be positive, got {value}")
        return None if value is None else float(value)


@dataclass(frozen=True)
class Step:
    method: Method
    t: float
    h: float
    start: Tensor
    end: Tensor
    slopes: list[Tensor]

    def at(self, t: float) -> Tensor:
        fraction = (t - self.t) / self.h
        if fraction >= 1 - 1e-12:
            return self.end
        if not self.method.error:  # torchdiffeq joins fixed steps by straight lines
            return _add(self.start, fraction, [1], [self.end - self.start])
        rows = self.method.tables[0].dense
        weights = [sum(c * fraction ** (p + 1) for p, c in enumerate(row)) for row in rows]
        return _add(self.start, self.h, weights, self.slopes)


def steps(solver: Solver, f: Derivative, y: Tensor, times: Sequence[float]) -> Iterator[Step]:
    """The accepted steps from the first time to the last, which may be infinite."""
    if solver.method.error:
        yield from _adaptive_steps(solver, f, y, times[0], times[-1])
        return
    for t, following in pairwise(_grid(solver.size("step_size"), times)):
        step = _take_step(solver.method, f, t, following - t, y, f(t, y))
        y = step.end
        yield step


def _grid(size: float | None, times: Sequence[float]) -> Iterator[float]:
    if size is None:
        yield from times
        return
    start, end = times[0], times[-1]
    count = 0
    while count == 0 or (count + 1e-6) * size < abs(end - start):
        yield start + math.copysign(count * size, end - start)
        count += 1
    yield end


def _add(y: Tensor, h: float, weights: Sequence[float], slopes: Sequence[Tensor]) -> Tensor:
    result: Tensor = y + _weigh(h, weights, slopes)
    return result


def _weigh(h: float, weights: Sequence[float], slopes: Sequence[Tensor]) -> Tensor:
    terms = [slope * (h * weight) for weight, slope in zip(weights, slopes, strict=True) if weight]
    total: Tensor = sum(terms[1:], terms[0]) if terms else slopes[0] * 0
    return total


def _take_step(method: Method, f: Derivative, t: float, h: float, y: Tensor, slope: Tensor) -> Step:
    table, slopes, point = method.tables[0], [slope], y
    for node, row in zip(method.nodes[1:], table.a[1:], strict=True):
        point = _add(y, h, row, slopes)
        slopes.append(f(t + node * h, point))
    end = point if method.reuses_last_stage else _add(y, h, table.b, slopes)
    return Step(method, t, h, y, end, slopes)


def _adaptive_steps(
    solver: Solver, f: Derivative, y: Tensor, t: float, end: float
) -> Iterator[Step]:
    method, direction = solver.method, math.copysign(1, end - t)
    assert method.error is not None
    norm = solver.options.get("norm") or root_mean_square
    floor = torch.finfo(y.dtype).eps
    rtol = solver.rtol.clamp(min=floor) if torch.is_tensor(solver.rtol) else max(solver.rtol, floor)

    def measure(values: Tensor, magnitude: Tensor) -> float:
        return float(norm(values / (magnitude * rtol + solver.atol)))

    slope = f(t, y)
    size = solver.size("first_step") or _first_step(method, f, t, direction, y, slope, measure)
    largest = solver.size("max_step") or math.inf
    for _ in range(int(solver.options.get("max_num_steps") or 2**31 - 1)):
        remaining = abs(end - t)
        size = min(size, largest, remaining)
        if not t + direction * size != t or math.isnan(size):
            raise AssertionError(
                f"underflow in dt {size} at t = {t:.7g}: the solution is stiff or not finite there"
            )
        step = _take_step(method, f, t, direction * size, y, slope)
        with torch.no_grad():
            magnitude = torch.maximum(y.abs(), step.end.abs())
            error = measure(_weigh(size, method.error, step.slopes), magnitude)
        if error <= 1:
            yield step
            if size >= remaining:
                return
            t, y = t + step.h, step.end
            slope = step.slopes[-1] if method.reuses_last_stage else f(t, y)
        factor = SAFETY * max(error, 1e-30) ** (-1 / method.order) if error == error else 0
        size *= min(max(factor, 1 if error < 1 else MIN_FACTOR), MAX_FACTOR)
    raise AssertionError(f"max_num_steps exceeded at t = {t:.7g}")


def _first_step(
    method: Method,
    f: Derivative,
    t: float,
    direction: float,
    y: Tensor,
    slope: Tensor,
    measure: Callable[[Tensor, Tensor], float],
) -> float:
    """The estimate of Hairer, Norsett and Wanner (1993, section II.4)."""
    with torch.no_grad():
        magnitude = y.abs()
        size, speed = measure(y, magnitude), measure(slope, magnitude)
        trial = 0.01 * size / speed if min(size, speed) >= 1e-5 and speed < math.inf else 1e-6
        h = direction * trial
        largest = max(speed, measure(f(t + h, y + slope * h) - slope, magnitude) / trial)
    if not 1e-15 < largest < math.inf:
        return 1e-6
    return float(min(100 * trial, (0.01 / largest) ** (1 / method.order)))
