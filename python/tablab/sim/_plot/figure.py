"""A finished plot."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any, NamedTuple

# web/src/plots reads this type. Saved notebooks hold it, so a change of format needs a new number.
PLOT_MIME = "application/vnd.tablab.plot.v1+json"


class Caption(NamedTuple):
    """`note` goes under the plot. It says what the picture alone would hide, such as a failure."""

    title: str
    note: str = ""


class Figure:
    """Shows itself when it is the last value of a cell, or is passed to `display`."""

    def __init__(self, description: str, svg: str, live: dict[str, Any] | None = None) -> None:
        self.svg = svg
        self._description = description
        self._live = live

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the still image, which is an SVG."""
        if Path(path).suffix.lower() != ".svg":
            raise ValueError(f"a figure is saved as .svg, got {str(path)!r}")
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_mimebundle_(self, **_: object) -> dict[str, Any]:
        live = {PLOT_MIME: {**self._live, "description": self._description}} if self._live else {}
        return {**live, "image/svg+xml": self.svg, "text/plain": repr(self)}

    def __repr__(self) -> str:
        return f"<Figure: {self._description}>"
