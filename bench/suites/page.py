"""The notebook page: start-up beside a bare loadPyodide(), and 1,000 cells beside 100."""

from __future__ import annotations

from bench.rows import OURS, Program, Row, Target

DEFAULT = False

_BARE = Program("native", "page:bare_pyodide")


def _long_and_short(entry: str) -> dict[str, Program]:
    return {
        OURS: Program("native", entry, {"cells": 1000}, checks_itself=True),
        "100-cells": Program("native", entry, {"cells": 100}, checks_itself=True),
    }


ROWS = [
    Row(
        "first-cell",
        {OURS: Program("native", "page:first_cell"), "bare-pyodide": _BARE},
        targets=[Target(["bare-pyodide"], 1 / 1.8)],
        reference="bare-pyodide",
        limit=120,
    ),
    Row(
        "import-torch",
        {OURS: Program("native", "page:import_torch"), "bare-pyodide": _BARE},
        targets=[Target(["bare-pyodide"], 1 / 0.3)],
        reference="bare-pyodide",
        limit=120,
    ),
    Row(
        "open-1000-cells",
        _long_and_short("page:open_notebook"),
        targets=[Target(["100-cells"], 1 / 12)],
        reference="100-cells",
        limit=120,
    ),
    # The aim for a key is absolute, under 50 ms, so this row has no ratio to meet.
    Row("type-in-1000-cells", _long_and_short("page:typing"), reference="100-cells", limit=200),
]
