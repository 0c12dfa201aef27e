"""Chooses what to draw from a solution, and how."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from tablab.sim._plot import raster, series, space, thinning
from tablab.sim._plot.course import with_course
from tablab.sim._plot.figure import Caption, Figure
from tablab.sim._plot.svg import Axes, Range, range_of
from tablab.sim._trace.node import Array

if TYPE_CHECKING:
    from tablab.sim._solution import Solution

# A state's name, or a function of the state array, which has time as its last axis.
Quantity = str | Callable[[Array], Any]

_MOST_LINES = 12
_MOST_MEMBERS = 24
_PHASE_POINTS = 40_000
_FIELD_SIDE = 512
_ANIMATION_PIXELS = 6_000_000
# The frames are one tall image, and browsers refuse images much taller than this.
_ANIMATION_HEIGHT = 16_000
_DIAGRAM = (420, 858)
_QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)


@dataclass(frozen=True)
class Request:
    solution: Solution
    quantities: Sequence[Quantity]
    member: int | None
    title: str | None
    limits: Range | None
    points: Mapping[str, tuple[Any, Any]]

    @property
    def is_ensemble(self) -> bool:
        return self.solution._is_ensemble and self.member is None

    @property
    def members(self) -> list[int]:
        """The few that a picture can hold."""
        count = self.solution._members
        spread = np.linspace(0, count - 1, min(count, _MOST_MEMBERS)).round().astype(int)
        return [int(each) for each in spread] if self.member is None else [self.member]

    def caption(self, default_title: str = "") -> Caption:
        solution = self.solution
        if self.member is not None and solution._is_ensemble:
            note = solution.reason(self.member) if solution.status[self.member] < 0 else ""
        else:
            note = "" if solution.success else solution.message
        return Caption(self.title or default_title, f"{note} {solution._remark}".strip())

    def values(self, quantity: Quantity, members: Sequence[int] = ()) -> Array:
        """(members, ..., times)."""
        members = members or self.members
        if isinstance(quantity, str):
            return self.solution._values(quantity, members)
        states = self.solution._states[... if self.solution._is_ensemble else None]
        return np.array([self.pick(quantity, states[member]) for member in members])

    def pick(self, quantity: Quantity, states: Array) -> Array:
        if isinstance(quantity, str):
            return np.asarray(states[self.solution._locate(quantity)])
        values = np.asarray(quantity(states))
        if values.shape[-1:] != states.shape[-1:]:
            raise ValueError(
                f"{_label(quantity)} must keep time as its last axis, but it turned shape "
                f"{states.shape} into {values.shape}"
            )
        return values


def plot(request: Request, kind: str | None) -> Figure:
    kind = kind or _default_kind(request)
    if kind not in _KINDS:
        raise ValueError(f"unknown kind {kind!r}; choose from {', '.join(_KINDS)}")
    if request.limits is not None and not 0 < np.ptp(request.limits) < np.inf:
        raise ValueError(f"limits must be (low, high), got {request.limits!r}")
    if request.points and kind not in ("time", "band"):
        raise ValueError(f"a {kind} plot takes no points")
    if kind in ("band", "bifurcation") and not request.is_ensemble:
        raise ValueError(f"a {kind} plot needs all the members of a sweep")
    if not len(request.solution.t) and kind != "bifurcation":
        raise ValueError(f"nothing was saved to plot. {request.solution.message}")
    return _KINDS[kind](request if kind in ("field", "bifurcation") else _whole(request))


def _whole(request: Request) -> Request:
    solution = request.solution
    is_bare = solution._schedule.has_only_ends and len(solution.t) < 3
    return replace(request, solution=with_course(solution)) if is_bare else request


def _sample_title(request: Request) -> str:
    shown, members = len(request.members), request.solution._members
    return f"{shown} of {members:,} members" if request.is_ensemble and shown < members else ""


def _member_name(solution: Solution, member: int) -> str:
    sweep = solution._sweep
    numbers = [(name, row) for name, (row, shape) in sweep.rows.items() if not shape]
    values = [f"{name} = {sweep.table[row][member]:.4g}" for name, row in numbers[:3]]
    return ", ".join([f"member {member}", *values])


def _label(quantity: Quantity) -> str:
    return quantity if isinstance(quantity, str) else getattr(quantity, "__name__", "value")


def _default_kind(request: Request) -> str:
    shape = request.solution._shape
    first = _quantities(request, 1)[0]
    if callable(first):
        return "field" if request.values(first).ndim > 2 else "time"
    if len(shape) > len(request.solution._locate(first)):
        return "field"
    return "band" if request.is_ensemble else "time"


def _quantities(request: Request, count: int) -> Sequence[Quantity]:
    if request.quantities:
        return request.quantities
    solution = request.solution
    is_one_field = solution._shape[0] > _MOST_LINES and not solution._names.parts
    return [solution._names.whole] if is_one_field else solution.names[:count]


def _lines(label: str, values: Array) -> list[tuple[str, Array]]:
    """A quantity with several components gives a line for each."""
    shape = values.shape[1:-1]
    if np.prod(shape) > _MOST_LINES:
        raise ValueError(
            f'{label} has shape {shape}: name some of its entries, or use kind="field"'
        )
    if np.iscomplexobj(values):
        return _lines(f"Re {label}", values.real) + _lines(f"Im {label}", values.imag)
    by_entry = np.moveaxis(values, 0, -2)
    return [
        (f"{label}[{','.join(map(str, index))}]" if index else label, by_entry[index])
        for index in np.ndindex(shape)
    ]


def _time(request: Request) -> Figure:
    found = [
        series.Series(*line)
        for quantity in _quantities(request, _MOST_LINES)
        for line in _lines(_label(quantity), request.values(quantity))
    ]
    solution, caption = request.solution, request.caption(_sample_title(request))
    names = [_member_name(solution, each) for each in request.members if request.is_ensemble]
    return series.draw(solution.t, found, caption, request.limits, request.points, names)


def _band(request: Request) -> Figure:
    solution, found = request.solution, []
    # The caption says how many members are left out.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        quantiles = solution.quantile(_QUANTILES)
        fewest, most = int(solution._moments[0].min()), int(solution._moments[0].max())
        for quantity in _quantities(request, _MOST_LINES):
            if isinstance(quantity, str) and solution._is_state(quantity):
                values = np.array([request.pick(quantity, level) for level in quantiles])
            else:
                each = request.values(quantity, range(solution._members)).astype(np.float64)
                fewest = min(fewest, int((~np.isnan(each)).sum(0).min()))
                values = np.nanquantile(each, _QUANTILES, 0)
            for label, levels in _lines(_label(quantity), values):
                bands = [(levels[0], levels[4]), (levels[1], levels[3])]
                found.append(series.Series(label, levels[2:3], bands))
    count = f"{most:,} members" + (f", falling to {fewest:,}" if fewest < most else "")
    title, note = request.caption(f"Median, middle 50% and middle 90% of {count}")
    if fewest < solution._members and (request.title or not note):
        left = f"As few as {fewest:,} of the {solution._members:,} members remain to be counted."
        note = f"{left} {note}".strip()
    return series.draw(solution.t, found, Caption(title, note), request.limits, request.points)


def _orbits(request: Request, dimensions: int) -> tuple[list[str], Array, bool]:
    """Labels, points as (dimensions, members, times), and whether lines may join those."""
    quantities = _quantities(request, dimensions)
    values = [request.values(quantity) for quantity in quantities]
    if [each.ndim for each in values] != [2] * dimensions or any(map(np.iscomplexobj, values)):
        raise ValueError(f"this plot needs {dimensions} quantities, each one real number at a time")
    curves, t = np.array(values), request.solution.t
    most = _PHASE_POINTS // curves.shape[1]
    kept = thinning.faithful(t, curves.reshape(-1, len(t)), most)
    points = curves[..., :: -(-len(t) // most)] if kept is None else curves[..., kept]
    return [_label(each) for each in quantities], points, kept is not None


def _phase(request: Request) -> Figure:
    if len(request.quantities) == 3:
        return _space(request)
    (x_label, y_label), (across, up), is_joined = _orbits(request, 2)
    axes = Axes(range_of([across], 0.05), request.limits or range_of([up], 0.05), 480, 360)
    for i, (x, y) in enumerate(zip(across, up, strict=True)):
        axes.curve(x, y, series.color_of(i), is_joined)
    caption = request.caption(_sample_title(request))
    return Figure(f"{y_label} against {x_label}", axes.render(caption, x_label, y_label))


def _space(request: Request) -> Figure:
    if request.limits is not None:
        raise ValueError("a 3-D plot takes no limits")
    return space.draw(*_orbits(request, 3), request.caption(_sample_title(request)))


def _field(request: Request) -> Figure:
    quantities, t = _quantities(request, 1), request.solution.t
    if request.is_ensemble:
        raise ValueError("a field is drawn for one member: pass member=0, for example")
    values, label = request.values(quantities[0])[0], _label(quantities[0])
    if len(quantities) > 1 or values.ndim not in (2, 3):
        raise ValueError(
            f"a field plot takes one quantity on a 1-D or 2-D grid; {label} has shape "
            f"{values.shape[:-1]}. Pass a function of y that picks a slice."
        )
    if values.ndim == 2:
        whole = _whole(request)
        return _history(whole, label, whole.values(quantities[0])[0])
    rows, columns = values.shape[:2]
    stride = -(-max(rows, columns) // _FIELD_SIDE)
    values = values[::stride, ::stride]
    height, width = values.shape[:2]
    count = min(len(t), _ANIMATION_PIXELS // (height * width), _ANIMATION_HEIGHT // height)
    chosen = np.linspace(0, len(t) - 1, count).round().astype(int)
    frames = np.moveaxis(values, -1, 0)[chosen]
    scale = raster.choose_scale(frames, request.limits)
    zoom = min(572 / columns, 400 / rows)
    axes = Axes(
        (-0.5, columns - 0.5), (rows - 0.5, -0.5), round(columns * zoom), round(rows * zoom)
    )
    last = raster.encode_png(frames[-1], scale)
    axes.image(last)
    axes.color_bar(scale)
    live = {
        "kind": "field",
        **request.caption(label)._asdict(),
        "t": t[chosen].tolist(),
        "frames": last if count == 1 else raster.encode_png(frames.reshape(-1, width), scale),
        "scale": scale._asdict(),
    }
    title, note = request.caption(label)
    still = axes.render(Caption(f"{title} at t = {t[-1]:.4g}", note), "", "")
    return Figure(f"the field {label}", still, live)


def _history(request: Request, label: str, values: Array) -> Figure:
    """A 1-D field, with time running to the right."""
    t, size = request.solution.t, len(values)
    order = np.argsort(t)
    even = np.linspace(t.min(), t.max(), _FIELD_SIDE)
    nearest = order[np.interp(even, t[order], np.arange(len(t))).round().astype(int)]
    picture = values[:: -(-size // _FIELD_SIDE), nearest][::-1]
    scale = raster.choose_scale(picture, request.limits)
    axes = Axes(range_of([t]), (-0.5, size - 0.5))
    axes.image(raster.encode_png(picture, scale))
    axes.color_bar(scale)
    return Figure(f"{label} over time", axes.render(request.caption(label), "t", "index"))


def _bifurcation(request: Request) -> Figure:
    """A quantity at each hit of the first event, against the first swept parameter."""
    solution, quantity = request.solution, _quantities(request, 1)[0]
    sweep, hits = solution._sweep, solution.y_events
    name = next((name for name, (_, shape) in sweep.rows.items() if not shape), None)
    if hits is None or name is None:
        raise ValueError("a bifurcation diagram needs an event and a swept number")
    y = request.pick(quantity, np.moveaxis(hits[0].reshape(-1, *solution._shape), 0, -1))
    parameter = sweep.table[sweep.rows[name][0]]
    x, seen = parameter.repeat(hits[0].shape[1]), np.isfinite(y)
    across, up = range_of([parameter]), request.limits or range_of([y], 0.03)
    bins = (_DIAGRAM[0], min(_DIAGRAM[1], len(parameter)))
    density = np.log1p(np.histogram2d(y[seen], x[seen], bins, (up, across))[0][::-1])
    darkest = float(np.quantile(density[density > 0], 0.95)) if density.any() else 1.0
    axes = Axes(across, up)
    axes.image(raster.encode_png(density, raster.Scale(0, darkest, raster.INK)))
    label = _label(quantity)
    return Figure(f"{label} against {name}", axes.render(request.caption(), name, label))


_KINDS = {
    "time": _time,
    "band": _band,
    "phase": _phase,
    "3d": _space,
    "field": _field,
    "bifurcation": _bifurcation,
}
