"""Curves over time, with bands and measured points."""

from __future__ import annotations

import base64
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tablab.sim._plot.figure import Figure
from tablab.sim._plot.svg import Axes, Range, range_of
from tablab.sim._trace.node import Array

COLORS = ("#5b6ee8", "#e8743b", "#19a979", "#d6457f", "#13a4b4", "#a463f2", "#b8960c", "#8a8f9c")

_BUCKETS = 600


class Series(NamedTuple):
    """One named quantity: a row of `lines` for each curve, and (low, high) for each band."""

    label: str
    lines: Array
    bands: Sequence[tuple[Array, Array]] = ()


def color_of(index: int) -> str:
    return COLORS[index % len(COLORS)]


def draw(
    t: Array,
    series: Sequence[Series],
    title: str,
    limits: Range | None,
    points: Mapping[str, tuple[Any, Any]],
) -> Figure:
    curves = np.concatenate([[*each.lines, *(e for b in each.bands for e in b)] for each in series])
    kept = _outline(curves)
    kept = kept[::-1] if t[0] > t[-1] else kept
    t = t[kept]
    dots = {label: np.array(pair, np.float64) for label, pair in points.items()}
    axes = Axes(
        range_of([t, *(x for x, _ in dots.values())]),
        limits or range_of([curves, *(y for _, y in dots.values())], 0.05),
    )
    live = []
    for i, (label, lines, bands) in enumerate(series):
        for low, high in bands:
            axes.band(t, low[kept], high[kept], color_of(i))
        for line in lines:
            axes.line(t, line[kept], color_of(i), 1 if len(lines) == 1 else 0.5)
        live.append(
            {
                "label": label,
                "color": color_of(i),
                "lines": [_pack(line[kept], "<f4") for line in lines],
                "bands": [[_pack(edge[kept], "<f4") for edge in band] for band in bands],
            }
        )
    labels = [each.label for each in series]
    legend = [(label, color_of(i)) for i, label in enumerate(labels)]
    for i, (label, (x, y)) in enumerate(dots.items()):
        axes.dots(x, y, color_of(labels.index(label) if label in labels else len(labels) + i))
        legend += [] if label in labels else [(label, color_of(len(labels) + i))]
    axes.legend(legend)
    data = {
        "kind": "series",
        "title": title,
        "t": _pack(t, "<f8"),
        "series": live,
        "limits": limits,
    }
    description = f"{', '.join(labels)} over time"
    return Figure(description, axes.render(title, "t", ""), None if dots else data)


def _outline(curves: Array) -> Array:
    """Fewer times that draw the same picture: the extremes of each curve in each short stretch."""
    count = curves.shape[1]
    if count <= 4 * _BUCKETS:
        return np.arange(count)
    width = -(-count // _BUCKETS)
    padded = np.pad(np.nan_to_num(curves), ((0, 0), (0, -count % width)), "edge")
    buckets = padded.reshape(len(curves), -1, width)
    extremes = np.stack([buckets.argmin(2), buckets.argmax(2)]) + np.arange(0, count, width)
    return np.unique(np.append(extremes.clip(0, count - 1), (0, count - 1)))


def _pack(values: Array, dtype: str) -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(values.astype(dtype).tobytes()).decode()
