"""The .ipynb format. What was not edited is written back in the form in which it was read."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from tablab._notebooks import model, pieces
from tablab._notebooks.model import Cell, Notebook, NotebookError

_ABSENT: Any = object()


@dataclass(frozen=True)
class Layout:
    """How a file was stored. The defaults are Jupyter's."""

    stored: dict[str, Any] = field(default_factory=lambda: {"cells": []})
    indent: str | None = " "
    colon: str = ": "
    is_ascii: bool = False
    ending: str = "\n"


class _Form:
    """Watches a text go by, to learn how it is laid out."""

    _EDGE_LENGTH = 1000

    def __init__(self) -> None:
        self._head = self._tail = ""
        self._is_ascii = True

    def watch(self, text: Iterable[str]) -> Iterator[str]:
        for piece in text:
            self._head += piece[: self._EDGE_LENGTH - len(self._head)]
            self._is_ascii &= piece.isascii()
            self._tail = (self._tail + piece[-self._EDGE_LENGTH :])[-self._EDGE_LENGTH :]
            yield piece

    def layout(self, stored: dict[str, Any]) -> Layout:
        indent = re.match(r'\s*\{\n+([ \t]*)"', self._head)
        return Layout(
            stored,
            indent=indent[1] if indent else None,
            colon=": " if re.match(r'\s*\{\s*"[^"]*": ', self._head) else ":",
            is_ascii=self._is_ascii,
            ending=self._tail.rpartition("}")[2],
        )


def parse(text: Iterable[str]) -> tuple[Notebook, Layout, list[str]]:
    """`text` comes in pieces, and is read a second time if it is not JSON."""
    form = _Form()
    try:
        stored = pieces.load(form.watch(text))
    except (ValueError, RecursionError):
        stored = _load_whole("".join(text))
    if not isinstance(stored, dict):
        raise NotebookError("it is JSON, but not a JSON object")
    major = model.version_number(stored, "nbformat") or (4 if "cells" in stored else None)
    if major in (2, 3):
        notice = f"This is an nbformat {major} notebook. Your first edit saves it as nbformat 4."
        return model.normalize(_upgrade(stored, major)), Layout(), [notice]
    if major is None:
        raise NotebookError('it is JSON, but has neither "nbformat" nor "cells"')
    if major != 4:
        raise NotebookError(f"its nbformat is {major!r}, and only 2, 3 and 4 can be read")
    return model.normalize(stored), form.layout(stored), []


def serialize(notebook: Notebook, before: Notebook | None, layout: Layout) -> Iterator[str]:
    """The text, in pieces. `before` is the notebook that was read from `layout.stored`."""
    rest = {**notebook, "cells": []}
    old_rest = {**before, "cells": []} if before and len(layout.stored) > 1 else _ABSENT
    whole = _merge(rest, rest, old_rest, layout.stored)
    comma = ", " if layout.indent is None and layout.colon == ": " else ","
    # A file that is ASCII though its notebook is not was written with escapes.
    escapes = layout.is_ascii and not _is_ascii(before)
    encoder = json.JSONEncoder(
        indent=layout.indent, separators=(comma, layout.colon), ensure_ascii=escapes
    )
    cells = _stored_cells(notebook, before, layout)
    yield from pieces.dump(lambda inner: {**whole, "cells": inner}, cells, encoder.encode)
    yield layout.ending


def _stored_cells(notebook: Notebook, before: Notebook | None, layout: Layout) -> Iterator[Cell]:
    old_cells = before["cells"] if before and layout.stored["cells"] else []
    has_ids = notebook["nbformat_minor"] >= model.FIRST_MINOR_WITH_IDS
    for cell, index in zip(
        notebook["cells"], model.match_cells(notebook["cells"], old_cells), strict=True
    ):
        stored = _ABSENT if index is None else layout.stored["cells"][index]
        old = _ABSENT if index is None else old_cells[index]
        is_kept = _is_kept(cell, old, stored)
        written = dict(stored if is_kept else _merge(cell, model.split_lines(cell), old, stored))
        is_unknown = cell["cell_type"] not in ("code", "markdown", "raw")
        if is_unknown and not cell["source"] and (stored is _ABSENT or "source" not in stored):
            del written["source"]
        if not has_ids:
            written.pop("id", None)
        elif written.get("id") != cell["id"]:
            written = _in_order({**written, "id": cell["id"]}, written)
        yield written


def same(new: Any, old: Any) -> bool:
    """Equal as far as a trip through JavaScript can tell: it has one number type, and no NaN."""
    if isinstance(new, str):
        return bool(new == old)
    if isinstance(new, dict) and isinstance(old, dict):
        return new.keys() == old.keys() and all(map(same, new.values(), map(old.get, new)))
    if isinstance(new, list) and isinstance(old, list):
        return len(new) == len(old) and all(map(same, new, old))
    if type(old) in (int, float):
        double = float(str(old))  # By way of text, so that a huge integer becomes infinity.
        if type(new) not in (int, float):
            return new is None and not math.isfinite(double)
        return float(str(new)) == double or (math.isnan(double) and new != new)
    return type(new) is type(old) and bool(new == old)


def _merge(new: Any, fresh: Any, old: Any, stored: Any) -> Any:
    """The stored form of `new`: `stored` wherever it still equals `old`, and `fresh` elsewhere."""
    if _is_kept(new, old, stored):
        return stored
    if isinstance(new, dict):
        old, stored = (value if isinstance(value, dict) else {} for value in (old, stored))
        merged = {
            key: _merge(new[key], fresh[key], old.get(key, _ABSENT), stored.get(key, _ABSENT))
            for key in new
        }
        return _in_order(merged, stored)
    if isinstance(new, list):
        olds, storeds = (
            dict(enumerate(value)) if isinstance(value, list) else {} for value in (old, stored)
        )
        return [
            _merge(item, fresh[index], olds.get(index, _ABSENT), storeds.get(index, _ABSENT))
            for index, item in enumerate(new)
        ]
    return fresh


def _is_kept(new: Any, old: Any, stored: Any) -> bool:
    return stored is not _ABSENT and same(new, old) and _is_whole(stored, old)


def _is_whole(stored: Any, old: Any) -> bool:
    """False if reading had to fill in a required field, which an edited file should then gain."""
    if not (isinstance(stored, dict) and isinstance(old, dict)):
        return stored is not None or old is None
    return all(key in stored and (stored[key] is not None or old[key] is None) for key in old)


def _is_ascii(value: Any) -> bool:
    if isinstance(value, str):
        return value.isascii()
    if isinstance(value, dict):
        return all(map(str.isascii, value)) and all(map(_is_ascii, value.values()))
    return not isinstance(value, list) or all(map(_is_ascii, value))


def _in_order(new: dict[str, Any], stored: dict[str, Any]) -> dict[str, Any]:
    if list(stored) == sorted(stored):
        return dict(sorted(new.items()))
    return {key: new[key] for key in (*stored, *new) if key in new}


def _load_whole(text: str) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise NotebookError(_explain(text, error)) from None
    except RecursionError:
        raise model.too_deep() from None
    except ValueError as error:
        raise NotebookError(f"it holds a number that is too long ({error})") from None


def _explain(text: str, error: json.JSONDecodeError) -> str:
    start = text[:1000].lstrip()
    if not text.strip():
        return "it is empty"
    if conflict := re.search(r"^<{7} ", text, re.MULTILINE):
        line = text.count("\n", 0, conflict.start()) + 1
        return f"it has an unresolved merge conflict at line {line}"
    if start.startswith("<"):
        return "it is a web page (HTML): download the raw notebook instead"
    if start.startswith("```"):
        return "it is wrapped in a Markdown fence: delete the lines with ```"
    if start.startswith("version ") and "git-lfs" in start:
        return "it is a Git LFS pointer: run `git lfs pull`"
    if error.pos >= len(text.rstrip()) or error.msg.startswith("Unterminated"):
        return f"it is cut short: the JSON stops at line {error.lineno}"
    problem = error.msg.removesuffix(" at")
    if text[error.pos] in "]}" and text[: error.pos].rstrip().endswith(","):
        problem = "a comma too many before the bracket"
    found = text[error.pos : error.pos + 20].partition("\n")[0]
    return (
        f"it is not valid JSON: {problem} at line {error.lineno}, column {error.colno} ({found!r})"
    )


def _upgrade(stored: dict[str, Any], major: int) -> Any:
    import nbformat  # It is slow to import, and few files need it.

    if not isinstance(stored.get("worksheets"), list):
        raise NotebookError(f'it says nbformat {major}, but has no list of "worksheets"')
    library: Any = nbformat
    try:
        old = library.versions[major].to_notebook_json(
            {"metadata": {}, **stored, "nbformat": major}
        )
        upgraded = json.loads(json.dumps(library.convert(old, 4)))
    except Exception as error:  # The converter fails in many ways on a malformed file.
        raise NotebookError(f"it is not valid nbformat {major}: {error}") from None
    for key in ("orig_nbformat", "orig_nbformat_minor"):
        upgraded["metadata"].pop(key, None)
    for cell in upgraded["cells"]:
        cell.pop("id", None)  # The converter draws them at random.
    return upgraded
