"""A notebook as the page and `tablab run` use it, and its conversion from and to storage."""

from __future__ import annotations

import re
from collections import defaultdict, deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

Notebook = dict[str, Any]
Cell = dict[str, Any]

# The page holds a notebook as one string while it loads or saves it, and those end near 512 MB.
MAX_BYTES = 400 << 20
MAX_CELLS = 100_000
MAX_DEPTH = 200

FIRST_MINOR_WITH_IDS = 5
_VALID_ID = re.compile(r"[A-Za-z0-9_-]{1,64}")
_CONTAINERS = (dict, list)
_SPLIT_BESIDES_TEXT = ("application/javascript", "image/svg+xml")


class NotebookError(ValueError):
    """A file or value that cannot be used as a notebook. The message names the cause."""


def new_notebook(cells: list[Cell] | None = None) -> Notebook:
    kernel = {"display_name": "Python 3", "language": "python", "name": "python3"}
    return normalize(
        {
            "cells": [{"cell_type": "code"}] if cells is None else cells,
            "metadata": {"kernelspec": kernel, "language_info": {"name": "python"}},
            "nbformat": 4,
            "nbformat_minor": FIRST_MINOR_WITH_IDS,
        }
    )


def normalize(stored: object) -> Notebook:
    """Check an nbformat 4 value, fill in what it lacks and join its lines. It is left unchanged."""
    if not isinstance(stored, dict) or not isinstance(stored.get("cells"), list):
        raise NotebookError('it has no list of "cells"')
    if len(stored["cells"]) > MAX_CELLS:
        raise NotebookError(
            f"it has {len(stored['cells']):,} cells, and the limit is {MAX_CELLS:,}"
        )
    _check_depth(stored)
    cells = [_normalize_cell(cell, number) for number, cell in enumerate(stored["cells"], 1)]
    _mend_ids(cells)
    return {
        **stored,
        "cells": cells,
        "metadata": _field(stored, "metadata", dict, "the notebook"),
        "nbformat": 4,
        "nbformat_minor": version_number(stored, "nbformat_minor") or 0,
    }


def version_number(stored: dict[str, Any], name: str) -> int | None:
    """Notebooks made by hand or by a script also spell it 4.0 or "4"."""
    value = stored.get(name)
    if value is None:
        return None
    if not re.fullmatch(r"[0-9]{1,9}(\.0)?", str(value)):
        raise NotebookError(f'its "{name}" is {value!r:.40}, which is not a whole number')
    return int(float(value))


def split_lines(cell: Cell) -> Cell:
    """The cell with its texts as lists of lines, which is how Jupyter stores them."""

    def split(text: Any, mime: str) -> Any:
        is_text = mime.startswith("text/") or mime in _SPLIT_BESIDES_TEXT
        return text.splitlines(keepends=True) if is_text and isinstance(text, str) else text

    return _map_texts(cell, split)


def match_cells(cells: list[Cell], old_cells: list[Cell]) -> list[int | None]:
    """Where each cell was. Ids cannot always tell, since a file before 4.5 stores none."""
    by_id = {cell["id"]: index for index, cell in enumerate(old_cells)}
    by_source: defaultdict[str, deque[int]] = defaultdict(deque)
    for position, cell in enumerate(old_cells):
        by_source[cell["source"]].append(position)
    matches = []
    for cell in cells:
        index = by_id.get(cell["id"])
        is_edited = index is None or old_cells[index]["source"] != cell["source"]
        if is_edited and by_source[cell["source"]]:
            index = by_source[cell["source"]].popleft()
        matches.append(index)
    return matches


def _join(text: Any, mime: str) -> Any:
    is_json = mime == "application/json" or mime.endswith("+json")
    if not is_json and isinstance(text, list):
        with suppress(TypeError):  # A list that holds more than text is kept as it is.
            return "".join(text)
    return text


def _map_texts(cell: Cell, change: Callable[[Any, str], Any]) -> Cell:
    def bundle(data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return {mime: change(value, mime) for mime, value in data.items()}

    def output(stored: dict[str, Any]) -> dict[str, Any]:
        kind = stored.get("output_type")
        if kind == "stream" and "text" in stored:
            return {**stored, "text": change(stored["text"], "text/plain")}
        if kind in ("display_data", "execute_result") and "data" in stored:
            return {**stored, "data": bundle(stored["data"])}
        return stored

    changed = {**cell, "source": change(cell["source"], "text/plain")}
    if isinstance(cell.get("attachments"), dict):
        changed["attachments"] = {name: bundle(data) for name, data in cell["attachments"].items()}
    if cell["cell_type"] == "code":
        changed["outputs"] = [output(stored) for stored in cell["outputs"]]
    return changed


def _normalize_cell(stored: object, number: int) -> Cell:
    where = f"cell {number}"
    if not isinstance(stored, dict) or not isinstance(stored.get("cell_type"), str):
        raise NotebookError(f'{where} has no "cell_type"')
    cell = {**stored, "metadata": _field(stored, "metadata", dict, where)}
    if cell.get("source") is None:
        cell["source"] = ""
    if cell["cell_type"] == "code":
        cell["outputs"] = _field(stored, "outputs", list, where)
        cell.setdefault("execution_count", None)
        if not all(isinstance(output, dict) for output in cell["outputs"]):
            raise NotebookError(f"an output of {where} is not a JSON object")
    cell = _map_texts(cell, _join)
    if not isinstance(cell["source"], str):
        raise NotebookError(f'the "source" of {where} is not text')
    return cell


def _field(owner: dict[str, Any], name: str, kind: type, where: str) -> Any:
    value = owner.get(name)
    if value is None:
        return kind()
    if not isinstance(value, kind):
        expected = "a JSON object" if kind is dict else "a list"
        raise NotebookError(f'the "{name}" of {where} is not {expected}')
    return value


def _mend_ids(cells: list[Cell]) -> None:
    """New ids depend only on the file, so that opening it twice gives the same ones."""
    taken: set[str] = set()
    lacking = []
    for cell in cells:
        given = cell.get("id")
        if isinstance(given, str) and _VALID_ID.fullmatch(given) and given not in taken:
            taken.add(given)
        else:
            lacking.append(cell)
    names = (f"cell-{number}" for number in range(1, len(cells) + 1))
    for cell, name in zip(lacking, (name for name in names if name not in taken), strict=False):
        cell["id"] = name


def _check_depth(value: dict[str, Any]) -> None:
    level: list[Any] = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, _CONTAINERS)
        ]
        if not level:
            return
    raise too_deep()


def too_deep() -> NotebookError:
    return NotebookError(f"its JSON is nested deeper than the limit of {MAX_DEPTH} levels")


def too_large(size: int) -> NotebookError:
    return NotebookError(f"it is {size >> 20:,} MiB, and the limit is {MAX_BYTES >> 20} MiB")
