"""Takes steps on one tensor. Time is a Python float, so it is float64 on any device."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise
from typing import Any

import tablab.torch as torch
from tablab.sim._methods import Method
from tablab.sim._problem import MAX_FACTOR, MIN_FACTOR, SAFETY
from tablab.torch._tensor import Tensor

Derivative = Callable[[float, Tensor], Tensor]

_FIXED_OPTIONS = {"step_size", "grid_constructor", "interp", "perturb", "norm"}
# `dtype` is that of the clock, which is never less precise here than was asked for.
_ADAPTIVE_OPTIONS = {
    *("first_step", "min_step", "max_step", "max_num_steps", "step_t", "jump_t"),
    *("safety", "ifactor", "dfactor", "norm", "dtype"),
}
# These ask for nothing, whatever the method.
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
        if self.options.get("interp") not in (None, "linear", "cubic"):
            raise ValueError(f"Unknown interpolation method {self.options['interp']}")

    def size(self, name: str) -> float | None:
        value = self.options.get(name)
        if value is not None and not float(value) > 0:
            raise ValueError(f"{name} must be positive, got {value}")
        return None if value is None else float(value)

    def moments(self, name: str) -> set[float]:
        values = self.options.get(name)
        return set() if values is None else set(map(float, values))


@dataclass(frozen=True)
class Step:
    method: Method
    t: float
    h: float
    start: Tensor
    end: Tensor
    slopes: list[Tensor]
    # Gives the slope at the end, to a fixed step that is to be interpolated by a cubic.
    end_slope: Callable[[], Tensor] | None = None

    def at(self, t: float) -> Tensor:
        fraction = (t - self.t) / self.h
        if fraction >= 1 - 1e-12:
            return self.end
        if self.end_slope is not None:
            s, rest = fraction, 1 - fraction
            weights = [s * s * (3 - 2 * s), self.h * s * rest**2, -self.h * s * s * rest]
            terms = [self.end - self.start, self.slopes[0], self.end_slope()]
            return _add(self.start, 1, weights, terms)
        if not self.method.error:  # torchdiffeq joins fixed steps by straight lines
            return _add(self.start, fraction, [1], [self.end - self.start])
        rows = self.method.tables[0].dense
        weights = [sum(c * fraction ** (p + 1) for p, c in enumerate(row)) for row in rows]
        return _add(self.start, self.h, weights, self.slopes)


def steps(solver: Solver, f: Derivative, y: Tensor, times: Sequence[float]) -> Iterator[Step]:
    """The accepted steps from the first time to the last, which may be infinite."""
    if solver.method.error:
        yield from _adaptive_steps(solver, f, y, times)
        return
    size, constructor = solver.size("step_size"), solver.options.get("grid_constructor")
    if constructor is not None:
        if size is not None:
            raise ValueError("step_size and grid_constructor are mutually exclusive arguments.")
        grid = constructor(f, y, torch.tensor(times, dtype=torch.float64)).tolist()
        if max(abs(grid[i] - times[i]) for i in (0, -1)) > 1e-6 * max(map(abs, times)):
            raise ValueError("grid_constructor must keep the first and the last time")
        times = [times[0], *grid[1:-1], times[-1]]
    for t, following in pairwise(_grid(size, times)):
        inner = _within(f, t, following) if solver.options.get("perturb") else f
        step = _take_step(solver.method, inner, t, following - t, y, inner(t, y))
        y = step.end
        if solver.options.get("interp") == "cubic":
            step = replace(step, end_slope=cache(partial(f, following, y)))
        yield step


def _within(f: Derivative, start: float, end: float) -> Derivative:
    """`f`, kept just inside a step so that it never sees the far side of a jump at either end."""

    def inner(t: float, y: Tensor) -> Tensor:
        margin = torch.finfo(y.dtype).eps * max(abs(start), abs(end))
        return f(min(max(t, min(start, end) + margin), max(start, end) - margin), y)

    return inner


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
    solver: Solver, derivative: Derivative, y: Tensor, times: Sequence[float]
) -> Iterator[Step]:
    def f(t: float, y: Tensor) -> Tensor:
        # It may fill and return one tensor at every call. Training spares the copy if it can.
        slope = derivative(t, y)
        return slope if slope.requires_grad and not slope._version else slope.clone()

    method, options, t, end = solver.method, solver.options, times[0], times[-1]
    direction = math.copysign(1, end - t)
    assert method.error is not None
    norm = solver.options.get("norm") or root_mean_square
    floor = torch.finfo(y.dtype).eps
    rtol = solver.rtol.clamp(min=floor) if torch.is_tensor(solver.rtol) else max(solver.rtol, floor)

    def measure(values: Tensor, magnitude: Tensor) -> float:
        return float(norm(values / (magnitude * rtol + solver.atol)))

    slope = f(t, y)
    size = solver.size("first_step") or _first_step(method, f, t, direction, y, slope, measure)
    smallest, largest = float(options.get("min_step") or 0), solver.size("max_step") or math.inf
    jumps = solver.moments("jump_t")
    inside = [s for s in jumps | solver.moments("step_t") if min(t, end) < s < max(t, end)]
    # The next stop, and the next time to save, are the last of these.
    stops, saves = [end, *sorted(inside, reverse=direction > 0)], list(times[:0:-1])
    attempts = 0
    while attempts < int(options.get("max_num_steps") or 2**31 - 1):
        attempts += 1
        remaining = abs(stops[-1] - t)
        size = min(max(size, smallest), largest, remaining)
        if not t + direction * size != t or math.isnan(size):
            raise AssertionError(
                f"underflow in dt {size} at t = {t:.7g}: the solution is stiff or not finite there"
            )
        inner = _within(f, t, stops[-1]) if size >= remaining and stops[-1] in jumps else f
        step = _take_step(method, inner, t, direction * size, y, slope)
        with torch.no_grad():
            magnitude = torch.maximum(y.abs(), step.end.abs())
            error = measure(_weigh(size, method.error, step.slopes), magnitude)
        if error <= 1 or size <= smallest:
            yield step
            t, y = stops.pop() if size >= remaining else t + step.h, step.end
            if not stops:
                return
            # The budget is for each gap between two saved times.
            while saves and direction * (t - saves[-1]) >= 0:
                saves.pop()
                attempts = 0
            if t in jumps:
                slope = _within(f, t, t + step.h)(t, y)
            else:
                slope = step.slopes[-1] if method.reuses_last_stage else f(t, y)
        size *= _growth(solver, error)
    raise AssertionError(f"max_num_steps exceeded at t = {t:.7g}")


def _growth(solver: Solver, error: float) -> float:
    safety = solver.size("safety") or SAFETY
    factor = safety * max(error, 1e-30) ** (-1 / solver.method.order) if error == error else 0
    least = 1 if error < 1 else solver.size("dfactor") or MIN_FACTOR
    return min(max(factor, least), solver.size("ifactor") or MAX_FACTOR)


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
