"""Draws one pair of axes as SVG."""

from __future__ import annotations

import math
from collections.abc import Sequence
from html import escape

import numpy as np

from tablab.sim._plot.raster import Scale
from tablab.sim._trace.node import Array

Range = tuple[float, float]

_LEFT, _TOP, _RIGHT, _BOTTOM = 64, 40, 84, 44
_TEXT, _FRAME, _GRID = "#1b1f2a", "#c3c8d3", "#eceef3"


def range_of(arrays: Sequence[Array], margin: float = 0.0) -> Range:
    finite = np.concatenate([array[np.isfinite(array)] for array in arrays])
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    pad = margin * (high - low) if high > low else abs(low) / 10 or 1.0
    return low - pad, high + pad


def _ticks(ends: Range) -> list[tuple[float, str]]:
    low, high = sorted(ends)
    power = 10.0 ** math.floor(math.log10((high - low) / 7))
    step = next(power * k for k in (1, 2, 5, 10) if power * k >= (high - low) / 7)
    digits = max(math.ceil(math.log10(max(-low, high) / step)) + 1, 5)
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [(k * step, f"{k * step:.{digits}g}") for k in multiples]


class Axes:
    def __init__(self, x: Range, y: Range, width: float = 572, height: float = 280) -> None:
        self._x, self._y, self._width, self._height = x, y, width, height
        self._marks: list[str] = []
        self._notes: list[str] = []

    def line(self, x: Array, y: Array, color: str, opacity: float = 1.0) -> None:
        style = f'fill="none" stroke="{color}" stroke-width="1.4" stroke-opacity="{opacity:.2f}"'
        self._marks.append(f'<path d="{self._path(x, y)}" {style} stroke-linejoin="round"/>')

    def dots(self, x: Array, y: Array, color: str) -> None:
        path = "".join(f"M{a:.1f} {b:.1f}h0" for a, b in self._points(x, y)[0].tolist())
        self._marks.append(
            f'<path d="{path}" stroke="{color}" stroke-width="5" stroke-linecap="round"/>'
        )

    def band(self, x: Array, low: Array, high: Array, color: str) -> None:
        kept = np.isfinite(low + high)
        path = self._path(np.append(x[kept], x[kept][::-1]), np.append(low[kept], high[kept][::-1]))
        self._marks.append(f'<path d="{path}" fill="{color}" fill-opacity="0.16"/>')

    def image(self, png: str) -> None:
        self._marks.append(
            f'<image width="{self._width:g}" height="{self._height:g}" preserveAspectRatio="none" '
            f'href="data:image/png;base64,{png}"/>'
        )

    def legend(self, entries: Sequence[tuple[str, str]]) -> None:
        for i, (label, color) in enumerate(entries):
            x, y = self._width + 8, 10 + 18 * i
            self._notes.append(f'<rect x="{x}" y="{y - 6}" width="10" height="3" fill="{color}"/>')
            self._notes.append(_text(x + 14, y, label, "start"))

    def color_bar(self, scale: Scale) -> None:
        x, last = self._width + 10, len(scale.colors) - 1
        name = "scale" + scale.colors[0][1:]
        stops = [
            f'<stop offset="{i / last}" stop-color="{c}"/>' for i, c in enumerate(scale.colors)
        ]
        self._notes += [
            f'<linearGradient id="{name}" x2="0" y1="1" y2="0">{"".join(stops)}</linearGradient>',
            f'<rect x="{x}" width="12" height="{self._height:g}" fill="url(#{name})"/>',
            _text(x + 16, 10, f"{scale.high:.3g}", "start"),
            _text(x + 16, self._height, f"{scale.low:.3g}", "start"),
        ]

    def render(self, title: str, x_label: str, y_label: str) -> str:
        width, height = self._width, self._height
        grid, labels = [], [_text(width / 2, -16, title, "middle", ' font-size="14"')]
        for value, label in _ticks(self._x):
            x = self._across(value)
            grid.append(f"M{x:.1f} 0v{height:g}")
            labels.append(_text(x, height + 16, label, "middle"))
        for value, label in _ticks(self._y):
            y = self._down(value)
            grid.append(f"M0 {y:.1f}h{width:g}")
            labels.append(_text(-6, y + 4, label, "end"))
        labels.append(_text(width / 2, height + 36, x_label, "middle"))
        labels.append(_text(-height / 2, -50, y_label, "middle", ' transform="rotate(-90)"'))
        outer = _LEFT + width + _RIGHT, _TOP + height + _BOTTOM
        size = f'width="{width:g}" height="{height:g}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{outer[0]:g}" height="{outer[1]:g}" '
            f'viewBox="0 0 {outer[0]:g} {outer[1]:g}" font-family="sans-serif" font-size="12">'
            f'<rect width="100%" height="100%" fill="#fff"/>'
            f'<g transform="translate({_LEFT} {_TOP})" fill="{_TEXT}">'
            f'<path d="{"".join(grid)}" stroke="{_GRID}"/><svg {size}>{"".join(self._marks)}</svg>'
            f'<rect {size} fill="none" stroke="{_FRAME}"/>{"".join(labels + self._notes)}</g></svg>'
        )

    def _across(self, x: Array | float) -> Array:
        return np.asarray((x - self._x[0]) * (self._width / (self._x[1] - self._x[0])))

    def _down(self, y: Array | float) -> Array:
        return np.asarray((self._y[1] - y) * (self._height / (self._y[1] - self._y[0])))

    def _points(self, x: Array, y: Array) -> tuple[Array, Array]:
        """The finite points in pixels, and their places in the input."""
        places = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
        x, y = x[places].astype(np.float64), y[places].astype(np.float64)
        return np.stack([self._across(x), self._down(y)], 1), places

    def _path(self, x: Array, y: Array) -> str:
        points, places = self._points(x, y)
        runs = np.split(points, np.flatnonzero(np.diff(places) > 1) + 1)
        forms = [("M" + "%.1f %.1f " * len(run), run) for run in runs if len(run)]
        return "".join(form % tuple(run.ravel().tolist()) for form, run in forms)


def _text(x: Array | float, y: Array | float, text: str, anchor: str, more: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}"{more}>{escape(text)}</text>'
