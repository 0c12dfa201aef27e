"""Curves over time, with bands and measured points."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tablab.sim._plot import thinning
from tablab.sim._plot.figure import Caption, Figure
from tablab.sim._plot.svg import Axes, Range, range_of
from tablab.sim._trace.node import Array

COLORS = ("#5b6ee8", "#e8743b", "#19a979", "#d6457f", "#13a4b4", "#a463f2", "#b8960c", "#8a8f9c")

# A notebook stores this many numbers for zooming, which take about 1.5 MB.
_MOST_VALUES = 300_000
_RANGES = 1500
_FEW_TIMES = 8


class Series(NamedTuple):
    """One named quantity: a row of `lines` for each curve, and (low, high) for each band."""

    label: str
    lines: Array
    bands: Sequence[tuple[Array, Array]] = ()

    @property
    def curves(self) -> list[Array]:
        return [*(edge for band in self.bands for edge in band), *self.lines]


def color_of(index: int) -> str:
    return COLORS[index % len(COLORS)]


def draw(
    t: Array,
    series: Sequence[Series],
    caption: Caption,
    limits: Range | None,
    points: Mapping[str, tuple[Any, Any]],
    members: Sequence[str] = (),
) -> Figure:
    """`members` names the rows of each quantity's `lines`."""
    if t[0] > t[-1]:
        t, series = t[::-1], [_at(each, slice(None, None, -1)) for each in series]
    curves = np.concatenate([each.curves for each in series])
    kept = thinning.outline(curves)
    shown = [_at(each, kept) for each in series]
    description = f"{', '.join(each.label for each in series)} over time"
    svg = _still(t[kept], shown, caption, limits, points)
    if points:
        return Figure(description, svg)
    data = {"kind": "series", **caption._asdict(), "limits": limits, "members": list(members)}
    if len(kept) == len(t):
        return Figure(description, svg, data | _packed(t, series))
    closer = thinning.faithful(t, curves, _MOST_VALUES // (len(curves) + 2))
    if closer is None:
        return Figure(description, svg, data | _as_ranges(t, series, caption))
    detail = _packed(t[closer], [_at(each, closer) for each in series])
    return Figure(description, svg, data | _packed(t[kept], shown) | {"detail": detail})


def pack(values: Array, dtype: str = "<f4") -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _at(series: Series, places: Array | slice) -> Series:
    bands = [(low[places], high[places]) for low, high in series.bands]
    return Series(series.label, series.lines[:, places], bands)


def _packed(t: Array, series: Sequence[Series]) -> dict[str, object]:
    packed = [
        {
            "label": label,
            "color": color_of(i),
            "lines": [pack(line) for line in lines],
            "bands": [[pack(edge) for edge in band] for band in bands],
        }
        for i, (label, lines, bands) in enumerate(series)
    ]
    return {"t": pack(t, "<f8"), "series": packed}


def _as_ranges(t: Array, series: Sequence[Series], caption: Caption) -> dict[str, object]:
    """Curves that swing too often to be stored become the range that they fill."""
    ranges = []
    for each in series:
        buckets = thinning.in_buckets(np.array(each.curves), _RANGES)
        edges = np.fmin.reduce(buckets, (0, 2)), np.fmax.reduce(buckets, (0, 2))
        ranges.append(Series(each.label, np.empty((0, 0)), [edges]))
    times = thinning.in_buckets(t[None], _RANGES)[0]
    note = (
        f"{caption.note} The curves swing too often to be stored, so this is their range over "
        f"every {times.shape[1]:,} samples. For the waveform, save a shorter stretch with t_eval."
    )
    return _packed(times.mean(1), ranges) | {"note": note.strip()}


def _still(
    t: Array,
    series: Sequence[Series],
    caption: Caption,
    limits: Range | None,
    points: Mapping[str, tuple[Any, Any]],
) -> str:
    dots = {label: np.array(pair, np.float64) for label, pair in points.items()}
    curves = [curve for each in series for curve in each.curves]
    axes = Axes(
        range_of([t, *(x for x, _ in dots.values())]),
        limits or range_of([*curves, *(y for _, y in dots.values())], 0.05),
    )
    for i, (_, lines, bands) in enumerate(series):
        for low, high in bands:
            axes.band(t, low, high, color_of(i))
        for line in lines:
            axes.line(t, line, color_of(i), 1 if len(lines) == 1 else 0.5)
            # Between so few times, the straight lines say little.
            if len(t) <= _FEW_TIMES:
                axes.dots(t, line, color_of(i))
    labels = [each.label for each in series]
    legend = [(label, color_of(i)) for i, label in enumerate(labels)]
    for i, (label, (x, y)) in enumerate(dots.items()):
        axes.dots(x, y, color_of(labels.index(label) if label in labels else len(labels) + i))
        legend += [] if label in labels else [(label, color_of(len(labels) + i))]
    axes.legend(legend)
    return axes.render(caption, "t", "")
