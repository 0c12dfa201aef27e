"""Curves in three dimensions. web/src/plots/space.ts turns the same scene."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence

import numpy as np

from tablab.sim._plot.figure import Caption, Figure
from tablab.sim._plot.series import color_of, pack
from tablab.sim._plot.svg import Axes, range_of
from tablab.sim._trace.node import Array

_AZIMUTH, _ELEVATION = math.radians(-35), math.radians(22)
_REACH = 1.9
_SIDE = 440


def draw(labels: Sequence[str], curves: Array, is_joined: bool, caption: Caption) -> Figure:
    """`curves` is (3, members, times). Unless `is_joined`, it is too sparse for lines."""
    ends = np.array([range_of([axis]) for axis in curves])
    middle, half = ends.mean(1)[:, None, None], np.ptp(ends, axis=1)[:, None, None] / 2
    scene = np.moveaxis((curves - middle) / half, 1, 0)
    texts = [
        f"{name}: {low:.3g} to {high:.3g}" for name, (low, high) in zip(labels, ends, strict=True)
    ]
    axes = Axes((-_REACH, _REACH), (-_REACH, _REACH), _SIDE, _SIDE, is_framed=False)
    corners = list(itertools.product((-1, 1), repeat=3))
    for pair in itertools.combinations(corners, 2):
        if np.abs(np.subtract(*pair)).sum() == 2:
            axes.line(*_project(np.transpose(pair)), "#c3c8d3", 0.7)
    for i, points in enumerate(scene):
        axes.curve(*_project(points), color_of(i), is_joined)
    for axis, name in enumerate(labels):
        # By the middle of the edge that lies furthest out, and of two such the lower or left one.
        middles = np.insert(list(itertools.product((-1.15, 1.15), repeat=2)), axis, 0, 1)
        x, y = _project(middles.T)
        best = np.argmax(np.hypot(x, y) - 0.01 * (x + 3 * y))
        axes.label(x[best], y[best], name)
    axes.legend([(text, "none") for text in texts])
    live = {
        "kind": "space",
        **caption._asdict(),
        "labels": list(labels),
        "ranges": texts,
        "view": [_AZIMUTH, _ELEVATION],
        "isJoined": is_joined,
        "curves": [{"color": color_of(i), "points": pack(each.T)} for i, each in enumerate(scene)],
    }
    return Figure(f"{', '.join(labels)} in 3-D", axes.render(caption, "", ""), live)


def _project(points: Array) -> tuple[Array, Array]:
    x, y, z = points
    depth = x * math.sin(_AZIMUTH) + y * math.cos(_AZIMUTH)
    across = x * math.cos(_AZIMUTH) - y * math.sin(_AZIMUTH)
    return across, z * math.cos(_ELEVATION) + depth * math.sin(_ELEVATION)
