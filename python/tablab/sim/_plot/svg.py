"""Draws one pair of axes as SVG."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from html import escape

import numpy as np

from tablab.sim._plot.figure import Caption
from tablab.sim._plot.raster import Scale
from tablab.sim._trace.node import Array

Range = tuple[float, float]

_LEFT, _TOP, _RIGHT, _BOTTOM = 64, 40, 84, 44
_TEXT, _FRAME, _GRID = "#1b1f2a", "#c3c8d3", "#eceef3"
_NOTE = "#855300"
# Wide enough for the letters of most names, at the size of the labels.
_LETTER, _LINE = 7.5, 16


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
    def __init__(
        self, x: Range, y: Range, width: float = 572, height: float = 280, is_framed: bool = True
    ) -> None:
        self._is_framed, self._right = is_framed, float(_RIGHT)
        self._x, self._y, self._width, self._height = x, y, width, height
        self._marks: list[str] = []
        self._notes: list[str] = []

    def line(self, x: Array, y: Array, color: str, opacity: float = 1.0) -> None:
        style = f'fill="none" stroke="{color}" stroke-width="1.4" stroke-opacity="{opacity:.2f}"'
        self._marks.append(f'<path d="{self._path(x, y)}" {style} stroke-linejoin="round"/>')

    def curve(self, x: Array, y: Array, color: str, is_joined: bool) -> None:
        """A line, or where that would cut corners, only its points."""
        if is_joined and len(x) > 1:
            self.line(x, y, color, 0.8)
        else:
            self.dots(x, y, color, 1.5 if len(x) > 1 else 5)

    def label(self, x: Array, y: Array, text: str) -> None:
        self._notes.append(_text(self._across(x), self._down(y) + 4, text, "middle"))

    def dots(self, x: Array, y: Array, color: str, size: float = 5) -> None:
        path = "".join(f"M{a:.1f} {b:.1f}h0" for a, b in self._points(x, y)[0].tolist())
        self._marks.append(
            f'<path d="{path}" stroke="{color}" stroke-width="{size}" stroke-linecap="round"/>'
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
            self._right = max(self._right, 30 + _LETTER * len(label))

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

    def render(self, caption: Caption, x_label: str, y_label: str) -> str:
        width, height = self._width, self._height
        whole_width = _LEFT + width + self._right
        title = textwrap.wrap(caption.title, int((width + 2 * _LEFT) / _LETTER))
        note = textwrap.wrap(caption.note, int((whole_width - _LEFT) / (_LETTER - 1)))
        top = _TOP + _LINE * max(len(title) - 1, 0)
        labels = [
            _text(width / 2, -_LINE * (len(title) - i), line, "middle", ' font-size="14"')
            for i, line in enumerate(title)
        ]
        labels += [
            _text(0, height + _BOTTOM + _LINE * i + 10, line, "start", f' fill="{_NOTE}"')
            for i, line in enumerate(note)
        ]
        labels.append(_text(width / 2, height + 36, x_label, "middle"))
        labels.append(_text(-height / 2, -50, y_label, "middle", ' transform="rotate(-90)"'))
        outer = whole_width, top + height + _BOTTOM + _LINE * len(note)
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{outer[0]:g}" height="{outer[1]:g}" '
            f'viewBox="0 0 {outer[0]:g} {outer[1]:g}" font-family="sans-serif" font-size="12">'
            f'<rect width="100%" height="100%" fill="#fff"/>'
            f'<g transform="translate({_LEFT} {top})" fill="{_TEXT}">'
            f"{self._frame() if self._is_framed else ''}"
            f'<svg width="{width:g}" height="{height:g}">{"".join(self._marks)}</svg>'
            f"{''.join(labels + self._notes)}</g></svg>"
        )

    def _frame(self) -> str:
        width, height = self._width, self._height
        grid, labels = [], []
        for value, label in _ticks(self._x):
            x = self._across(value)
            grid.append(f"M{x:.1f} 0v{height:g}")
            labels.append(_text(x, height + 16, label, "middle"))
        for value, label in _ticks(self._y):
            y = self._down(value)
            grid.append(f"M0 {y:.1f}h{width:g}")
            labels.append(_text(-6, y + 4, label, "end"))
        return (
            f'<path d="{"".join(grid)}" stroke="{_GRID}"/>{"".join(labels)}'
            f'<rect width="{width:g}" height="{height:g}" fill="none" stroke="{_FRAME}"/>'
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
