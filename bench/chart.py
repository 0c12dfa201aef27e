"""A bar chart of each row's sides. A bar's length is its speed beside the row's fastest side."""

from __future__ import annotations

from html import escape
from typing import Any

from bench.rows import OURS

_WIDTH, _NAME_WIDTH, _BAR_START, _BAR_WIDTH, _LINE = 800, 190, 290, 420, 16
_COLOURS = {OURS: "#0b6bcb", "native": "#4a5560"}
_PEER_COLOUR = "#aab4be"


def format_seconds(seconds: float) -> str:
    for unit, scale in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= 0.9995 * scale:
            return f"{seconds / scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def svg(rows: list[dict[str, Any]]) -> str:
    shapes = [_text(8, _LINE, "Speed beside the fastest side (longer is faster), and median time")]
    y = 3 * _LINE
    for row in rows:
        shapes.append(_text(8, y, row["name"]))
        fastest = min(
            (side["median"] for side in row["sides"].values() if "median" in side), default=0
        )
        for name, side in row["sides"].items():
            shapes.append(_text(_NAME_WIDTH, y, name))
            length, label = 0.0, side["status"]
            if "median" in side:
                length, label = (
                    _BAR_WIDTH * fastest / side["median"],
                    format_seconds(side["median"]),
                )
                shapes.append(
                    f'<rect x="{_BAR_START}" y="{y - 11}" width="{length:.1f}" height="13" '
                    f'fill="{_COLOURS.get(name, _PEER_COLOUR)}"/>'
                )
            shapes.append(_text(_BAR_START + length + 6, y, label))
            y += _LINE
        y += _LINE // 2
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {y}" width="{_WIDTH}" '
            'font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _text(x: float, y: float, words: str) -> str:
    return f'<text x="{x:.1f}" y="{y}">{escape(words)}</text>'
